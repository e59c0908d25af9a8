"""Reads the answer to a `find`. A match that is missed becomes a duplicate, so any doubt is an error."""

from typing import NamedTuple

from redrive.connectors.http.endpoints import Find
from redrive.connectors.http.exchange import MULTI_STATUS, Response
from redrive.connectors.http.expressions import BodyPath
from redrive.connectors.json_text import Json, JsonError, items_of, scalar_text, value_at, wrapped_lists

_NO_ERROR = (None, "", "false", "0", "[]", "{}")


class Match(NamedTuple):
    id: str
    item: Json
    """The stored record, as far as it can be told from the rest of the body."""


async def matches_in(response: Response, find: Find) -> list[Match]:
    """Raises JsonError if the body is not what `id:` expects."""
    if response.status in (204, 404):
        return []
    if response.status == MULTI_STATUS:
        raise JsonError("has the status 207, so a part of the search may have failed.")
    body = response.document()
    lists = wrapped_lists(body)
    if not isinstance(find.id, BodyPath):
        found = await find.id.value(response)
        return [] if found is None else [Match(found, body)]
    steps = find.id.steps
    if "1" in steps:
        index = steps.index("1")
        listed, field = value_at(body, ".".join(steps[:index])), ".".join(steps[index + 1 :])
        items = items_of(listed)
        # Some APIs leave an empty list out, so its absence counts only when records are elsewhere.
        is_list = listed is not None and bytes(listed).lstrip().startswith(b"[")
        if is_list and not items:
            return []
        misplaced = not is_list and bool(
            listed or lists or items_of(body) or (field and value_at(body, field))
        )
        if not (is_list or misplaced) and _tells_of_an_error(body):
            raise JsonError(f"tells of an error, and has no list for {find.id.text}.")
    else:
        item, field = value_at(body, ".".join(steps[:-1])), "".join(steps[-1:])
        items = [item] if item is not None and bytes(item).strip() not in (b"{}", b"[]", b"null") else []
        misplaced = not items and bool(lists or items_of(body))
    ids = [scalar_text(value_at(item, field)) for item in items]
    if misplaced or None in ids:
        raise JsonError(f"holds records, but nothing at {find.id.text}.")
    return [Match(str(found), item) for found, item in zip(ids, items, strict=True)]


def _tells_of_an_error(body: bytes) -> bool:
    return any(scalar_text(value_at(body, key)) not in _NO_ERROR for key in ("error", "errors"))
