"""Files in a bucket of Amazon S3, or of any service that speaks its protocol."""

import posixpath
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from itertools import chain
from typing import IO

from redrive.bucket import Bucket, checked_body
from redrive.connectors.connection import Connection, Site
from redrive.connectors.files.connection import FileConnection
from redrive.connectors.files.store import Entry, Stamp, scratch_file
from redrive.definitions.section import Section
from redrive.model.errors import IntegrationError

PART_BYTES = 32 * 2**20
"""An upload has at most 10,000 parts."""


def connect(settings: Section, site: Site) -> Connection:
    return FileConnection(S3Store(Bucket(settings, site.conceal), site), site)


class S3Store:
    """Content is staged as a multipart upload, which no listing shows and no event announces."""

    def __init__(self, bucket: Bucket, site: Site) -> None:
        self._bucket = bucket
        self._site = site

    def address(self, path: str) -> str:
        return self._bucket.address(path)

    def check(self) -> None:
        with self._bucket.session("list", "") as client:
            client.list_objects_v2(Bucket=self._bucket.name, Prefix=self._bucket.key(""), MaxKeys=1)

    def entries(self, folder: str) -> list[Entry]:
        prefix = posixpath.join(self._bucket.key(folder), "")
        entries = []
        with self._bucket.session("list", folder) as client:
            listing = client.get_paginator("list_objects_v2")
            for page in listing.paginate(Bucket=self._bucket.name, Prefix=prefix, Delimiter="/"):
                entries += [Entry(found["Key"][len(prefix) :], False) for found in page.get("Contents", ())]
                entries += [
                    Entry(f["Prefix"][len(prefix) : -1], True) for f in page.get("CommonPrefixes", ())
                ]
        return [entry for entry in entries if entry.name]

    def stamp(self, path: str) -> Stamp | None:
        with self._bucket.session("read", path, expected=404) as client:
            head = client.head_object(**self._bucket.object(path))
            return Stamp(head["ContentLength"], head["LastModified"].timestamp(), head["ETag"])
        return None

    @contextmanager
    def open(self, path: str) -> Iterator[IO[bytes]]:
        with scratch_file(self._site.state) as copy:
            with self._bucket.session("read", path) as client:
                with closing(client.get_object(**self._bucket.object(path))["Body"]) as body:
                    copy.writelines(body.iter_chunks(2**20))
                copy.seek(0)
            yield copy

    def stage(self, content: IO[bytes], path: str) -> str:
        with self._bucket.session("write", path) as client:
            token: str = client.create_multipart_upload(**self._bucket.object(path))["UploadId"]
            try:
                # Even an empty file needs one part.
                parts = chain([content.read(PART_BYTES)], iter(lambda: content.read(PART_BYTES), b""))
                for number, part in enumerate(parts, 1):
                    client.upload_part(
                        **self._bucket.object(path), UploadId=token, PartNumber=number, **checked_body(part)
                    )
            except BaseException:
                with suppress(IntegrationError):
                    self.discard(token, path)
                raise
        return token

    def commit(self, token: str, path: str, *, replace: bool) -> bool:
        upload = {**self._bucket.object(path), "UploadId": token}
        condition = {} if replace else {"IfNoneMatch": "*"}
        with self._bucket.session("write", path, expected=412) as client:
            listed = client.get_paginator("list_parts").paginate(**upload).search("Parts[]")
            parts = [{"ETag": part["ETag"], "PartNumber": part["PartNumber"]} for part in listed]
            client.complete_multipart_upload(**upload, **condition, MultipartUpload={"Parts": parts})
            return True
        if self.is_staged(token, path):
            return False
        # The library repeats a request whose answer is lost, so the file in the way may be our own.
        raise IntegrationError(f"{self.address(path)} appeared while it was being written.", temporary=True)

    def is_staged(self, token: str, path: str) -> bool:
        with self._bucket.session("read", path, expected=404) as client:
            client.list_parts(**self._bucket.object(path), UploadId=token, MaxParts=1)
            return True
        return False

    def discard(self, token: str, path: str) -> None:
        with self._bucket.session("write", path, expected=404) as client:
            client.abort_multipart_upload(**self._bucket.object(path), UploadId=token)

    def close(self) -> None:
        self._bucket.close()
