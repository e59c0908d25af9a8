"""Selects one stream in the catalog that a tap has discovered."""

import json
from decimal import Decimal
from typing import Any

from redrive.model.errors import IntegrationError, suggest


def select(discovered: bytes, stream: str, tap: str) -> tuple[dict[str, Any], set[str]]:
    """The catalog to run with, and the names under which the stream's records may come.

    Raises ValueError if the text is not a catalog.
    """
    try:
        catalog = json.loads(discovered, parse_float=Decimal)
        entries = catalog["streams"]
        chosen = [entry for entry in entries if entry.get("tap_stream_id") == stream]
        chosen = chosen or [entry for entry in entries if entry.get("stream") == stream]
        for entry in entries:
            _mark(entry, selected=any(entry is one for one in chosen))
    except (KeyError, TypeError, AttributeError, RecursionError) as error:
        raise ValueError from error
    if len(chosen) != 1:
        known = [str(entry.get("tap_stream_id") or entry.get("stream")) for entry in chosen or entries]
        many = "several streams" if chosen else "no stream"
        raise IntegrationError(f'{tap} has {many} called "{stream}".{suggest(stream, known)}')
    names = {stream, chosen[0].get("stream"), chosen[0].get("tap_stream_id")}
    return catalog, {name for name in names if isinstance(name, str)}


def _mark(entry: dict[str, Any], *, selected: bool) -> None:
    items = entry["metadata"] = entry.get("metadata") or []
    if all(item["breadcrumb"] for item in items):
        items.append({"breadcrumb": [], "metadata": {}})
    for item in items:
        metadata = item["metadata"]
        if not item["breadcrumb"]:
            metadata["selected"] = selected
            # Database taps refuse to run until a method is chosen.
            if selected and not (
                entry.get("replication_method") or metadata.get("forced-replication-method")
            ):
                metadata.setdefault("replication-method", "FULL_TABLE")
        elif selected and metadata.get("inclusion") != "unsupported":
            metadata["selected"] = True
    # Taps from before metadata look for it here.
    entry.setdefault("schema", {})["selected"] = selected
