"""What a machine lacks for an integration: a secret, a file or a module. It leaves that one to the others."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from redrive.definitions.folder import Folder
from redrive.definitions.section import Section
from redrive.engine.context import Context
from redrive.engine.notices import recipients
from redrive.ledger import queue, workers
from redrive.model.errors import UsageError

_SQLITE = "sqlite:///"


def lacking(context: Context) -> dict[str, str]:
    """By integration. On SQLite all workers have one folder."""
    names = () if context.ledger.database.is_sqlite else context.folder.files
    return {name: lack for name in names if (lack := _lack(context.folder, name))}


def is_for_another(context: Context, name: str) -> bool:
    """Whether a live worker may have what this machine lacks. If none has, the run fails here and says why.

    A worker's word counts only if it gave it after the work came due, since a file may have just arrived.
    """
    if name not in context.folder.files or not _lack(context.folder, name):
        return False
    due_since = queue.due_integrations(context.ledger).get(name)
    return any(
        name not in other.lacks or (due_since and other.seen_at < due_since)
        for other in workers.alive(context.ledger, but_this=True)
    )


def _lack(folder: Folder, name: str) -> str | None:
    try:
        definition = folder.definition(name)
        recipients.require(folder, definition.settings)
        section = definition.section
        missing = next(
            (path for path in _needs(folder, section, section.values) if not _exists(folder, path)), None
        )
    except UsageError as error:
        return folder.secrets.redact(str(error))
    return missing and folder.secrets.redact(f"This machine has no {missing}.")


def _needs(folder: Folder, section: Section, value: Any, key: str = "") -> Iterator[str]:
    """The paths of local files, or masks for them. Raises if a connection cannot be had."""
    if isinstance(value, list):
        for item in value:
            yield from _needs(folder, section, item, key)
    if not isinstance(value, Mapping):
        return
    if isinstance(connection := value.get("connection"), str) and key not in ("mapping", "json", "set"):
        url = str(folder.connection(connection, section).values.get("url"))
        if url.startswith(_SQLITE):
            yield url.removeprefix(_SQLITE)
    elif key in ("source", "poll") and isinstance(value.get("file"), str):
        yield value["file"]
    if key == "steps" and (function := re.match(r"[\w.]+(?=:)", str(value.get("python")))):
        module = function[0].replace(".", "/")
        yield module if (folder.root / module).is_dir() else f"{module}.py"
    for inner, item in value.items():
        yield from _needs(folder, section, item, inner)


def _exists(folder: Folder, mask: str) -> bool:
    path = Path.home() / mask[2:] if mask.startswith("~/") else folder.root / mask
    try:
        return path.exists() or any(Path(path.anchor).glob(str(path.relative_to(path.anchor))))
    except (OSError, ValueError):
        return False
