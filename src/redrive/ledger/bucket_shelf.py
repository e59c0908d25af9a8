"""The snapshot store's files in a bucket."""

import posixpath
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass

from redrive.bucket import Bucket, checked_body


@dataclass(frozen=True)
class BucketShelf:
    bucket: Bucket
    folder: str

    def address(self, name: str = "") -> str:
        return self.bucket.address(self._path(name))

    def names(self, folder: str) -> list[str]:
        own, prefix = self.bucket.key(self._path("")), self.bucket.key(self._path(folder, ""))
        with self.bucket.session("list", self._path(folder)) as client:
            pages = client.get_paginator("list_objects_v2").paginate(Bucket=self.bucket.name, Prefix=prefix)
            return [found["Key"].removeprefix(own) for page in pages for found in page.get("Contents", ())]

    def read(self, name: str) -> bytes | None:
        path = self._path(name)
        with (
            self.bucket.session("read", path, expected=404) as client,
            closing(client.get_object(**self.bucket.object(path))["Body"]) as body,
        ):
            return bytes(body.read())
        return None

    def write(self, name: str, content: bytes) -> None:
        path = self._path(name)
        with self.bucket.session("write", path) as client:
            client.put_object(**self.bucket.object(path), **checked_body(content))

    def remove(self, names: Iterable[str]) -> None:
        for path in map(self._path, names):
            file = self.bucket.object(path)
            with self.bucket.session("delete", path, expected=404) as client:
                # In a bucket that keeps versions, a plain delete would only hide the values.
                while version := client.head_object(**file).get("VersionId"):
                    client.delete_object(**file, VersionId=version)
                client.delete_object(**file)

    def close(self) -> None:
        self.bucket.close()

    def _path(self, *names: str) -> str:
        return posixpath.join(self.folder, *names)
