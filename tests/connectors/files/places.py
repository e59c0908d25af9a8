"""The three kinds of store behind one face, so that one test runs on each."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass
class Place:
    connect: Callable
    put: Callable
    remove: Callable
    files: Callable
    """The content of every file by its path, hidden files included."""


def folder_place(connect, root):
    def put(path, content):
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(content)

    def files():
        return {str(path.relative_to(root)): path.read_bytes() for path in root.rglob("*") if path.is_file()}

    return Place(connect, put, lambda path: (root / path).unlink(), files)


def bucket_place(connect, bucket):
    return Place(
        connect,
        bucket.put,
        lambda key: bucket.client.delete_object(Bucket=bucket.name, Key=key),
        bucket.files,
    )
