"""Makes a finished file appear, leaving a log from which a later process can tell whether it did.

The content is staged, the attempt is logged, the content is committed, and the result is logged. After a
crash between the two entries, the staged content is either still there or has been used up.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import IO, Literal, TypedDict

from redrive.connectors.files.store import Store, digest_of
from redrive.model.errors import InDoubtError, IntegrationError


class Attempt(TypedDict):
    state: Literal["staged", "published", "withdrawn"]
    path: str
    token: str
    digest: str


def publish(
    store: Store, content: IO[bytes], path: str, replace: bool, log: Callable[[Attempt], None]
) -> bool:
    """False if the name is taken and `replace` is off."""
    if not replace and store.stamp(path):
        return False
    digest = digest_of(content)
    attempt = Attempt(state="staged", path=path, token=store.stage(content, path), digest=digest)
    log(attempt)
    failure = None
    try:
        published = store.commit(attempt["token"], path, replace=replace)
    except IntegrationError as error:
        failure = error
        try:
            published = was_published(store, attempt)
        except IntegrationError:
            raise InDoubtError(f"{path} may or may not have been published. {error}") from error
    log(attempt | {"state": "published" if published else "withdrawn"})
    if not published:
        _discard(store, attempt)
        if failure:
            raise failure
    return published


def was_published(store: Store, attempt: Attempt) -> bool:
    """Raises IntegrationError if that cannot be known."""
    if attempt["state"] != "staged":
        return attempt["state"] == "published"
    path = attempt["path"]
    if store.is_staged(attempt["token"], path):
        return False
    if _is_in_place(store, attempt):
        return True
    raise IntegrationError(
        f"{path} was being published when the run was cut off, and is now gone or different. "
        "Find out whether it was collected before you replay its records."
    )


def withdraw_unless_published(store: Store, attempt: Attempt) -> bool:
    """Like `was_published`, but after a no, a process that was given up for dead has nothing to commit."""
    if attempt["state"] == "staged" and store.is_staged(attempt["token"], attempt["path"]):
        store.discard(attempt["token"], attempt["path"])
        return _is_in_place(store, attempt)  # It may have woken just now.
    published = was_published(store, attempt)
    _discard(store, attempt)
    return published


def _is_in_place(store: Store, attempt: Attempt) -> bool:
    if not store.stamp(attempt["path"]):
        return False
    with store.open(attempt["path"]) as stream:
        return digest_of(stream) == attempt["digest"]


def _discard(store: Store, attempt: Attempt) -> None:
    """Content that stays behind is hidden and harmless, so failing to drop it is no reason to stop."""
    with suppress(IntegrationError):
        store.discard(attempt["token"], attempt["path"])
