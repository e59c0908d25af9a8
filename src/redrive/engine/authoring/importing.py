"""`redrive import`, where it needs the history: to know a false start, and what that left behind."""

from pathlib import Path

from redrive.definitions import scaffold
from redrive.definitions.folder import Folder
from redrive.engine.authoring.connections import address_of
from redrive.engine.context import Context
from redrive.history import runs
from redrive.ledger import audit
from redrive.model.selection import RunFilter
from redrive.model.statuses import RunStatus

_ADDED = "connection.create"
_LATEST = 100


def add(
    context: Context, file: Path, url: str, table: str, key: tuple[str, ...], encoding: str | None
) -> str:
    folder, ledger = context.folder, context.ledger

    def is_false_start(name: str) -> bool:
        ends = {
            (run.status, run.counts.total) for run in runs.find(ledger, RunFilter(integration=name), None)
        }
        return ends == {(RunStatus.FAILED, 0)}

    before = _urls(Folder(folder.root))
    noted = {(row["subject"], row["detail"]) for row in audit.entries(ledger, None, _ADDED, None, _LATEST)}
    added = {name for name, url in before.items() if (name, address_of(url)) in noted}
    name = scaffold.add_import(folder, file, url, table, key, is_false_start, added)
    if encoding:
        scaffold.set_encoding(Folder(folder.root), name, encoding)
    for connection, written in _urls(Folder(folder.root)).items() - before.items():
        audit.note(ledger, context.actor, _ADDED, connection, address_of(written))
    audit.note(ledger, context.actor, "definition.create", name)
    return name


def _urls(folder: Folder) -> dict[str, str]:
    """Of the connections that are a URL and no more."""
    return {name: given for name, given in folder.connections.items() if isinstance(given, str)}
