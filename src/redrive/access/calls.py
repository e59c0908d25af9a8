"""A call to a webhook as it came, and its refusal."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from http import HTTPStatus

from redrive.model.errors import RedriveError

LARGEST_BODY = 10 * 2**20


@dataclass(frozen=True)
class Call:
    flow: str
    token: str = field(repr=False)
    """What follows the flow's name in the URL, if anything does."""
    headers: Mapping[str, str] = field(repr=False)
    """By their names in lower case."""
    body: bytes = field(repr=False)


class Refused(RedriveError):
    """The call is not stored. The text is for its sender, and `reason` for the server's log."""

    def __init__(self, status: HTTPStatus, message: str, reason: str | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.reason = reason or message


def stranger(reason: str | None = None) -> Refused:
    """The one answer to all who cannot prove themselves, so that it does not tell which flows exist."""
    return Refused(HTTPStatus.UNAUTHORIZED, "The flow's name, the token or the signature is wrong.", reason)


def too_large() -> Refused:
    return Refused(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"The body is over {LARGEST_BODY // 2**20} MiB.")


def unavailable(message: str) -> Refused:
    return Refused(HTTPStatus.SERVICE_UNAVAILABLE, f"{message} Send the event again later.")
