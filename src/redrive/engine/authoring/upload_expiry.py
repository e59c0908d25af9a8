"""How long an uploaded file stays. It holds the same values as its snapshot, so it does not outlast that."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from redrive.definitions.folder import Folder
from redrive.engine.context import Context
from redrive.ledger import erasure
from redrive.model.errors import DefinitionError

FOLDER = ".redrive/uploads"
"""Among Redrive's own files, where no mask of a project meets them, and nothing else is there to delete."""

UNUSED_LASTS = timedelta(days=1)

_NAMED = re.compile(rf"{re.escape(FOLDER)}/([\w.-]+)")


def readers(folder: Folder) -> Mapping[str, set[str]]:
    """The integrations that name each upload."""
    found: dict[str, set[str]] = {}
    for integration in folder.files:
        with suppress(DefinitionError):
            for upload in _NAMED.findall(folder.text(integration)):
                found.setdefault(upload, set()).add(integration)
    return found


def sweep(context: Context) -> None:
    """Deletes those whose snapshots have been erased, and those that no integration has come to name."""
    with suppress(OSError):  # There may be no folder. Otherwise the next round tries again.
        files = list((context.folder.root / FOLDER).iterdir())
        named = readers(context.folder) if files else {}
        for file in files:
            if _is_spent(context, file, named.get(file.name, set())):
                file.unlink()


def _is_spent(context: Context, file: Path, integrations: set[str]) -> bool:
    stored_at = datetime.fromtimestamp(file.stat().st_mtime, UTC)
    if not integrations:
        return context.ledger.clock() - stored_at > UNUSED_LASTS
    return all(erasure.any_since(context.ledger, name, stored_at) for name in integrations)
