"""Shares definitions through a PostgreSQL ledger, so that no machine's old folder can undo a change.

A folder publishes the changes that it sees happen to its own files. How it merely differs from the others,
it publishes only when told to.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from redrive.definitions import memory, sharing
from redrive.definitions.folder import Folder
from redrive.definitions.memory import Seen
from redrive.definitions.sharing import Entry, SharedFolder, is_setting
from redrive.engine.context import Context
from redrive.ledger import published
from redrive.ledger.ledger import Ledger
from redrive.ledger.published import Publication
from redrive.model.errors import NotFoundError, suggest
from redrive.model.workers import Difference


@dataclass(frozen=True)
class _Look:
    """A folder's own files, beside what it remembers and what the ledger has."""

    folder: Folder
    entries: dict[str, Entry]
    before: dict[str, Seen] | None
    now: dict[str, Seen]
    current: dict[str, Publication]

    def has_news(self) -> bool:
        return self.folder.is_sound and (
            self.now != self.before or not self.entries.keys() <= self.current.keys()
        )

    def own(self, name: str) -> str | None:
        return self.now[name].digest if name in self.entries else None

    def differing(self) -> list[str]:
        names = {*self.entries, *self.current}
        return sorted(n for n in names if n not in self.current or self.current[n].digest != self.own(n))


def in_force(folder: Folder, ledger: Ledger) -> Folder:
    """The project's definitions, once this folder's changes are published."""
    look = _look(folder, ledger)
    if look.has_news():
        look = _publish(folder, ledger)
    differing = look.differing()
    shared = {
        name: each.entry if name in differing else look.entries[name]
        for name, each in look.current.items()
        if each.digest
    }
    return SharedFolder(look.folder, shared, differing)


def publish(context: Context, names: Sequence[str] = (), dry_run: bool = False) -> list[Difference]:
    """Puts this folder's version of each in force, or of all that it has. Only a named one is deleted."""
    if context.ledger.database.is_sqlite:
        return []
    look = _look(Folder(context.folder.root), context.ledger)
    known = sorted({*look.entries, *look.current})
    if unknown := set(names).difference(known):
        raise NotFoundError(f'There is no definition "{min(unknown)}".{suggest(min(unknown), known)}')
    chosen = [name for name in look.differing() if (name in names if names else name in look.entries)]
    if not dry_run:
        _publish(look.folder, context.ledger, chosen)
    return [Difference(name, _change(look, name)) for name in chosen]


def start_over(folder: Folder, ledger: Ledger) -> None:
    """Puts this folder's definitions in force, as after a restore, and deletes the other integrations."""
    entries = sharing.entries(folder)
    for name in published.current(ledger).keys() - entries.keys():
        if not is_setting(name):
            published.delete(ledger, name)
    for name, entry in entries.items():
        published.add(ledger, name, memory.look_at(entry, ledger.id, None).digest, entry)


def _change(look: _Look, name: str) -> str:
    if name not in look.entries:
        return "deleted"
    return "replaced" if name in look.current and look.current[name].digest else "added"


def _publish(folder: Folder, ledger: Ledger, ordered: Collection[str] = ()) -> _Look:
    with ledger.database.transaction():
        ledger.database.lock("publishing")
        # Files that were read before another process published a later edit would pass for a revert.
        look = _look(Folder(folder.root), ledger)
        changed = [name for name in look.differing() if name in ordered or _is_change(ledger, look, name)]
        for name in changed:
            if entry := look.entries.get(name):
                published.add(ledger, name, look.own(name), entry)
            else:
                published.delete(ledger, name)
    try:
        memory.keep(folder, ledger.id, look.now)
    except OSError as error:
        sharing.log.warning("Cannot write to %s: %s.", folder.state, error.strerror)
    before = look.before or {}
    sharing.warn_of([n for n in look.differing() if n not in changed and look.now.get(n) != before.get(n)])
    return replace(look, current=published.current(ledger))


def _is_change(ledger: Ledger, look: _Look, name: str) -> bool:
    """Whether the way in which this folder differs is something that a person has just done to it."""
    if not (current := look.current.get(name)):
        return True
    if look.before is None or (was := look.before.get(name)) == (own := look.now.get(name)):
        return False
    if (was and was.digest) == current.digest:
        return True  # It was in step, so this is an edit, a revert or a deletion.
    # It was behind, and may only be catching up.
    return bool(
        own
        and not published.has_seen(ledger, name, own.digest)
        and look.entries[name].saved_at > current.entry.saved_at
    )


def _look(folder: Folder, ledger: Ledger) -> _Look:
    before = memory.recall(folder, ledger.id)
    entries = sharing.entries(folder)
    now = {name: memory.look_at(each, ledger.id, (before or {}).get(name)) for name, each in entries.items()}
    return _Look(folder, entries, before, _missing(folder, before or {}) | now, published.current(ledger))


def _missing(folder: Folder, before: dict[str, Seen]) -> dict[str, Seen]:
    """What is gone because the folder is incomplete, and so does not count as deleted."""
    files = {name: seen for name, seen in before.items() if not is_setting(name)}
    has_files = folder.files or (len(files) == 1 and (folder.root / "integrations").is_dir())
    has_settings = "connections" in folder.settings.values or not any(
        name.startswith("connections/") for name in before
    )
    return {name: seen for name, seen in before.items() if not (has_files if name in files else has_settings)}
