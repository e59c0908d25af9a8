"""Files in a bucket of Amazon S3, or of any service that speaks its protocol."""

import posixpath
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from itertools import chain
from typing import IO, Any

import botocore.session
from botocore import UNSIGNED
from botocore.config import Config
from botocore.exceptions import (
    BotoCoreError,
    ClientError,
    ConnectionError,
    HTTPClientError,
    IncompleteReadError,
    NoCredentialsError,
)

from redrive.connectors.connection import Connection, Site
from redrive.connectors.files.connection import FileConnection
from redrive.connectors.files.store import Entry, Stamp, scratch_file
from redrive.definitions.section import Section, Settings
from redrive.model.errors import IntegrationError

PART_BYTES = 32 * 2**20
"""An upload has at most 10,000 parts."""


class S3Settings(Settings):
    url: str
    endpoint: str | None = None
    region: str | None = None
    access_key: str | None = None
    secret_key: str | None = None
    session_token: str | None = None
    profile: str | None = None
    instance_role: bool = False
    anonymous: bool = False


def connect(settings: Section, site: Site) -> Connection:
    parsed = settings.parse(S3Settings)
    bucket, _, prefix = parsed.url.partition("://")[2].partition("/")
    if not re.fullmatch(r"[\w.-]+", bucket):
        raise settings.error(
            "url must be like s3://bucket/folder. Keys go in access_key and secret_key.", "url"
        )
    if bool(parsed.access_key) != bool(parsed.secret_key):
        raise settings.error("access_key and secret_key go together.")
    if parsed.endpoint and not re.match(r"https?://[^/@]+(/|$)", parsed.endpoint):
        raise settings.error("endpoint must be like https://s3.example.com.", "endpoint")
    for secret in filter(None, [parsed.secret_key, parsed.session_token]):
        site.conceal(secret)
    return FileConnection(S3Store(parsed, bucket, prefix, site), site)


class S3Store:
    """Content is staged as a multipart upload, which no listing shows and no event announces."""

    def __init__(self, settings: S3Settings, bucket: str, prefix: str, site: Site) -> None:
        self._settings = settings
        self._bucket = bucket
        self._prefix = prefix
        self._site = site
        self._client: Any = None

    def address(self, path: str) -> str:
        endpoint = f" at {self._settings.endpoint}" if self._settings.endpoint else ""
        return f"s3://{self._bucket}/{self._key(path)}{endpoint}"

    def check(self) -> None:
        with self._session("list", "") as client:
            client.list_objects_v2(Bucket=self._bucket, Prefix=self._key(""), MaxKeys=1)

    def entries(self, folder: str) -> list[Entry]:
        prefix = posixpath.join(self._key(folder), "")
        entries = []
        with self._session("list", folder) as client:
            listing = client.get_paginator("list_objects_v2")
            for page in listing.paginate(Bucket=self._bucket, Prefix=prefix, Delimiter="/"):
                entries += [Entry(found["Key"][len(prefix) :], False) for found in page.get("Contents", ())]
                entries += [
                    Entry(f["Prefix"][len(prefix) : -1], True) for f in page.get("CommonPrefixes", ())
                ]
        return [entry for entry in entries if entry.name]

    def stamp(self, path: str) -> Stamp | None:
        with self._session("read", path, expected=404) as client:
            head = client.head_object(**self._object(path))
            return Stamp(head["ContentLength"], head["LastModified"].timestamp(), head["ETag"])
        return None

    @contextmanager
    def open(self, path: str) -> Iterator[IO[bytes]]:
        with scratch_file(self._site.state) as copy:
            with self._session("read", path) as client:
                with closing(client.get_object(**self._object(path))["Body"]) as body:
                    copy.writelines(body.iter_chunks(2**20))
                copy.seek(0)
            yield copy

    def stage(self, content: IO[bytes], path: str) -> str:
        with self._session("write", path) as client:
            token: str = client.create_multipart_upload(**self._object(path))["UploadId"]
            try:
                # Even an empty file needs one part.
                parts = chain([content.read(PART_BYTES)], iter(lambda: content.read(PART_BYTES), b""))
                for number, part in enumerate(parts, 1):
                    client.upload_part(**self._object(path), UploadId=token, PartNumber=number, Body=part)
            except BaseException:
                with suppress(IntegrationError):
                    self.discard(token, path)
                raise
        return token

    def commit(self, token: str, path: str, *, replace: bool) -> bool:
        upload = {**self._object(path), "UploadId": token}
        condition = {} if replace else {"IfNoneMatch": "*"}
        with self._session("write", path, expected=412) as client:
            listed = client.get_paginator("list_parts").paginate(**upload).search("Parts[]")
            parts = [{"ETag": part["ETag"], "PartNumber": part["PartNumber"]} for part in listed]
            client.complete_multipart_upload(**upload, **condition, MultipartUpload={"Parts": parts})
            return True
        if self.is_staged(token, path):
            return False
        # The library repeats a request whose answer is lost, so the file in the way may be our own.
        raise IntegrationError(f"{self.address(path)} appeared while it was being written.", temporary=True)

    def is_staged(self, token: str, path: str) -> bool:
        with self._session("read", path, expected=404) as client:
            client.list_parts(**self._object(path), UploadId=token, MaxParts=1)
            return True
        return False

    def discard(self, token: str, path: str) -> None:
        with self._session("write", path, expected=404) as client:
            client.abort_multipart_upload(**self._object(path), UploadId=token)

    def close(self) -> None:
        if self._client:
            self._client.close()
        self._client = None

    def _key(self, path: str) -> str:
        return posixpath.join(self._prefix, path.removeprefix("./")).lstrip("/")

    def _object(self, path: str) -> dict[str, str]:
        return {"Bucket": self._bucket, "Key": self._key(path)}

    @contextmanager
    def _session(self, verb: str, path: str, expected: int | None = None) -> Iterator[Any]:
        """An answer with the expected status ends the block quietly."""
        failed = f"Cannot {verb} {self.address(path)}"
        try:
            self._client = self._client or _make_client(self._settings)
            yield self._client
        except ClientError as error:
            status = error.response["ResponseMetadata"]["HTTPStatusCode"]
            if status != expected:
                words = error.response["Error"].get("Message") or error
                temporary = status >= 500 or status in (408, 409, 429)
                raise IntegrationError(f"{failed}: {words} ({status})", temporary=temporary) from error
        except NoCredentialsError:
            advice = "Set access_key and secret_key, profile, instance_role: true or anonymous: true."
            raise IntegrationError(f"{failed}: there are no credentials. {advice}") from None
        except (BotoCoreError, OSError, ValueError) as error:
            temporary = isinstance(error, ConnectionError | HTTPClientError | IncompleteReadError)
            raise IntegrationError(f"{failed}: {error}", temporary=temporary) from error


def _make_client(settings: S3Settings) -> Any:
    session = botocore.session.Session(profile=settings.profile)
    if not settings.instance_role:
        # Left in, it calls the cloud's metadata address whenever no other credentials are found.
        session.get_component("credential_provider").remove("iam-role")
    config = Config(
        signature_version=UNSIGNED if settings.anonymous else None,
        connect_timeout=10,
        retries={"mode": "standard", "total_max_attempts": 2},
        # Many compatible services refuse the checksums that Amazon added in 2025.
        request_checksum_calculation="when_required",
    )
    return session.create_client(
        "s3",
        endpoint_url=settings.endpoint,
        region_name=settings.region,
        aws_access_key_id=settings.access_key,
        aws_secret_access_key=settings.secret_key,
        aws_session_token=settings.session_token,
        config=config,
    )
