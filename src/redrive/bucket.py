"""A bucket of Amazon S3, or of any service that speaks its protocol, for connectors and snapshots alike."""

import base64
import hashlib
import posixpath
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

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

from redrive.definitions.section import Section, Settings
from redrive.model.errors import IntegrationError


class S3Settings(Settings):
    url: str
    """`s3://bucket/folder`."""
    endpoint: str | None = None
    """The address of a service other than Amazon's."""
    region: str | None = None
    """The bucket's region."""
    access_key: str | None = None
    """Without it, the usual `AWS_` variables and `~/.aws` files are used."""
    secret_key: str | None = None
    """The secret that goes with `access_key`."""
    session_token: str | None = None
    """The token that goes with temporary keys."""
    profile: str | None = None
    """A profile in the `~/.aws` files."""
    instance_role: bool = False
    """Lets Redrive ask the EC2 metadata service for credentials."""
    anonymous: bool = False
    """Signs no request, for a public bucket."""


class Bucket:
    """Paths start at the URL's prefix. Nothing is opened until it is used."""

    def __init__(self, settings: Section, conceal: Callable[[str], None]) -> None:
        self._settings = parsed = settings.parse(S3Settings)
        self.name, _, self._prefix = parsed.url.partition("://")[2].partition("/")
        if not re.fullmatch(r"[\w.-]+", self.name):
            raise settings.error(
                "url must be like s3://bucket/folder. Keys go in access_key and secret_key.", "url"
            )
        if bool(parsed.access_key) != bool(parsed.secret_key):
            raise settings.error("access_key and secret_key go together.")
        if parsed.endpoint and not re.match(r"https?://[^/@]+(/|$)", parsed.endpoint):
            raise settings.error("endpoint must be like https://s3.example.com.", "endpoint")
        for secret in filter(None, [parsed.secret_key, parsed.session_token]):
            conceal(secret)
        self._client: Any = None

    def address(self, path: str) -> str:
        endpoint = f" at {self._settings.endpoint}" if self._settings.endpoint else ""
        return f"s3://{self.name}/{self.key(path)}{endpoint}"

    def key(self, path: str) -> str:
        return posixpath.join(self._prefix, path.removeprefix("./")).lstrip("/")

    def object(self, path: str) -> dict[str, str]:
        return {"Bucket": self.name, "Key": self.key(path)}

    def close(self) -> None:
        if self._client:
            self._client.close()
        self._client = None

    @contextmanager
    def session(self, verb: str, path: str, expected: int | None = None) -> Iterator[Any]:
        """An answer with the expected status ends the block quietly."""
        failed = f"Cannot {verb} {self.address(path)}"
        try:
            self._client = self._client or _make_client(self._settings)
            yield self._client
        except ClientError as error:
            status = error.response["ResponseMetadata"]["HTTPStatusCode"]
            if status != expected:
                words = error.response["Error"].get("Message") or error
                temporary = _may_pass_later(status, error.response["Error"].get("Code"))
                raise IntegrationError(f"{failed}: {words} ({status})", temporary=temporary) from error
        except NoCredentialsError:
            advice = "Set access_key and secret_key, profile, instance_role: true or anonymous: true."
            raise IntegrationError(f"{failed}: there are no credentials. {advice}") from None
        except (BotoCoreError, OSError, ValueError) as error:
            temporary = isinstance(error, ConnectionError | HTTPClientError | IncompleteReadError)
            raise IntegrationError(f"{failed}: {error}", temporary=temporary) from error


def checked_body(content: bytes) -> dict[str, Any]:
    """Return the arguments that upload content with its MD5, without which Object Lock refuses it."""
    digest = hashlib.md5(content, usedforsecurity=False).digest()
    return {"Body": content, "ContentMD5": base64.b64encode(digest).decode()}


def _may_pass_later(status: int, code: str | None) -> bool:
    """S3 answers a stalled upload with 400, and a feature that a compatible service lacks with 501."""
    return code == "RequestTimeout" or status in (408, 409, 429) or (status >= 500 and status != 501)


def _make_client(settings: S3Settings) -> Any:
    session = botocore.session.Session(profile=settings.profile)
    if not settings.instance_role:
        # Left in, it calls the cloud's metadata address whenever no other credentials are found.
        session.get_component("credential_provider").remove("iam-role")
    config = Config(
        signature_version=UNSIGNED if settings.anonymous else None,
        connect_timeout=10,
        retries={"mode": "standard", "total_max_attempts": 2},
        # Many compatible services refuse the checksums that Amazon added in 2025. All take an MD5.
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
