"""`redrive import`, where it needs the history: to know a false start, and what that left behind."""

from dataclasses import replace
from pathlib import Path

from redrive.definitions import document, scaffold
from redrive.definitions.folder import Folder
from redrive.engine.authoring.connections import address_of
from redrive.engine.context import Context
from redrive.engine.machines import publishing
from redrive.engine.machines.publishing import Comparison
from redrive.history import runs
from redrive.ledger import audit
from redrive.model.selection import RunFilter
from redrive.model.statuses import RunStatus

_ADDED = "connection.create"
_LATEST = 100


def add(
    context: Context,
    file: Path,
    url: str,
    table: str,
    key: tuple[str, ...],
    encoding: str | None,
    publish: bool,
) -> str:
    """Write an import, and name it. On a shared ledger, publish it and its connection, and nothing else."""
    if context.ledger.database.is_sqlite:
        return _write(context, file, url, table, key, encoding)
    before = publishing.compare(Folder(context.folder.root), context.ledger)
    folder = before.view(before.own.keys() - before.current.keys())
    name = _write(replace(context, folder=folder), file, url, table, key, encoding)
    after = publishing.compare(Folder(folder.root), context.ledger)
    if publish and (chosen := _to_publish(name, before, after)):
        publishing.publish(context, chosen)
    return name


def _to_publish(name: str, before: Comparison, after: Comparison) -> list[str]:
    """List what the import has just written, and what it needs that is not in force in any version."""
    written = {name} if before.own.get(name) != after.own.get(name) else set()
    old, new = before.folder.connections, after.folder.connections
    written |= {f"connections/{each}" for each in {*old, *new} if old.get(each) != new.get(each)}
    text = after.view(written | (after.own.keys() - after.current.keys())).text(name)
    connection = document.parse(text, name).values["tasks"][0]["target"]["connection"]
    needed = {name, f"connections/{connection}"} - after.current.keys()
    return [each for each in after.changes if each in written | needed]


def _write(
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
        scaffold.set_encoding(folder, name, encoding)
    for connection, written in _urls(Folder(folder.root)).items() - before.items():
        audit.note(ledger, context.actor, _ADDED, connection, address_of(written))
    audit.note(ledger, context.actor, "definition.create", name)
    return name


def _urls(folder: Folder) -> dict[str, str]:
    """Of the connections that are a URL and no more."""
    return {name: given for name, given in folder.connections.items() if isinstance(given, str)}
