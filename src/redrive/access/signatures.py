"""Checks that a call was signed with the webhook's secret. Every scheme is an HMAC with SHA-256."""

import hmac
from base64 import b64encode
from dataclasses import dataclass
from datetime import datetime
from http import HTTPStatus

from redrive.access.calls import Call, Refused, stranger
from redrive.definitions.webhook import Sender, Webhook


@dataclass(frozen=True)
class _Claim:
    """What a call's headers say."""

    signatures: list[str]
    """Several while the sender changes its secret."""
    preamble: str = ""
    """What was signed before the body."""
    timestamp: str | None = None


def verify(webhook: Webhook, secret: str, call: Call, now: datetime) -> None:
    header = call.headers.get(webhook.signed_in)
    if not header:
        raise stranger(f"It has no {webhook.signed_in} header.")
    if webhook.scheme is Sender.STANDARD:
        claim, keys = _standard(header, call), webhook.standard_keys()
    else:
        claim, keys = (_stripe if webhook.scheme is Sender.STRIPE else _plain)(header), [secret.encode()]
    if not any(_is_true(claim, key, call.body) for key in keys):
        raise stranger(f"Its {webhook.signed_in} header does not match the secret.")
    if claim.timestamp is not None:
        _check_time(claim.timestamp, now, webhook.tolerance.total_seconds())


def _standard(header: str, call: Call) -> _Claim:
    """`v1,BASE64 v1,BASE64`, over `ID.TIMESTAMP.BODY`."""
    id, timestamp = (call.headers.get(name, "") for name in ("webhook-id", "webhook-timestamp"))
    return _Claim(_after("v1,", header.split()), f"{id}.{timestamp}.", timestamp)


def _stripe(header: str) -> _Claim:
    """`t=TIMESTAMP,v1=HEX,v1=HEX`, over `TIMESTAMP.BODY`."""
    parts = [part.strip() for part in header.split(",")]
    timestamp = next(iter(_after("t=", parts)), "")
    return _Claim(_after("v1=", parts), f"{timestamp}.", timestamp)


def _plain(header: str) -> _Claim:
    """Over the body alone: GitHub's `sha256=HEX`, Shopify's `BASE64`, and their like."""
    return _Claim([header.removeprefix("sha256=")])


def _after(prefix: str, parts: list[str]) -> list[str]:
    return [part.removeprefix(prefix) for part in parts if part.startswith(prefix)]


def _is_true(claim: _Claim, key: bytes, body: bytes) -> bool:
    digest = hmac.digest(key, claim.preamble.encode("latin-1") + body, "sha256")
    in_hex, in_base64 = digest.hex().encode(), b64encode(digest)
    return any(
        hmac.compare_digest(given.lower(), in_hex) or hmac.compare_digest(given, in_base64)
        for given in map(str.encode, claim.signatures)
    )


def _check_time(timestamp: str, now: datetime, tolerance: float) -> None:
    """Only one who has a true signature comes this far, and so may be told what is wrong."""
    readable = timestamp.isdecimal() and len(timestamp) < 20
    if not readable or abs(now.timestamp() - int(timestamp)) > tolerance:
        raise Refused(
            HTTPStatus.UNAUTHORIZED,
            f"The signature's timestamp is not within {tolerance:g} seconds of the server's clock.",
        )
