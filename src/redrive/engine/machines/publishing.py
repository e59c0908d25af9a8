"""Shares definitions through a PostgreSQL ledger, which holds the ones that are in force on all machines.

A folder's files are drafts until someone publishes them. Reading the definitions never changes them.
"""

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from redrive.definitions import sharing
from redrive.definitions.folder import Folder
from redrive.definitions.sharing import Entry, SharedFolder, is_setting
from redrive.engine.context import Context
from redrive.ledger import audit, published
from redrive.ledger.ledger import Ledger
from redrive.ledger.published import Publication
from redrive.model.errors import NotFoundError, suggest
from redrive.model.workers import Difference


@dataclass(frozen=True)
class Comparison:
    """A folder's own definitions, beside those in force."""

    folder: Folder
    own: dict[str, Entry]
    current: dict[str, Publication]
    changes: dict[str, str]
    """For each definition that differs, what publishing it would do: see `Difference.change`."""

    def view(self, preferring: Collection[str] = ()) -> Folder:
        """Return the definitions in force, with the folder's own version of those that are preferred."""
        drafts = {name: self.own[name] for name in preferring if name in self.own}
        # The folder's copy of a published version still has the secrets that were written out in it.
        shared = {
            name: each.entry if name in self.changes else replace(each.entry, text=self.own[name].text)
            for name, each in self.current.items()
        }
        return SharedFolder(self.folder, shared | drafts, self.changes.keys() - drafts.keys())


def compare(folder: Folder, ledger: Ledger) -> Comparison:
    """Compare the files of a folder with the definitions in force."""
    own, current, changes = sharing.entries(folder), published.current(ledger), {}
    for name in sorted({*own, *current}):
        if name not in own:
            changes[name] = "deleted"
        elif name not in current:
            changes[name] = "added"
        elif not _is_same(ledger, own[name], current[name]):
            changes[name] = "replaced"
    return Comparison(folder, own, current, changes)


def differences(folder: Folder, ledger: Ledger) -> list[Difference]:
    """List how a folder differs from the definitions in force. On SQLite the folder is what is in force."""
    changes = {} if ledger.database.is_sqlite else compare(folder, ledger).changes
    return [Difference(*each) for each in changes.items()]


def with_drafts(context: Context) -> Context:
    """Return a context that goes by the folder's own files, as if all of them had been published."""
    if context.ledger.database.is_sqlite:
        return context
    comparison = compare(Folder(context.folder.root), context.ledger)
    return replace(context, folder=comparison.view(comparison.own))


def has_draft(folder: Folder, ledger: Ledger, name: str) -> bool:
    """Tell whether the folder holds a version of a definition that has never been published."""
    own = None if ledger.database.is_sqlite else sharing.entries(folder).get(name)
    return own is not None and not published.has_seen(ledger, name, _digest(ledger, own))


def publish(context: Context, names: Sequence[str] = (), dry_run: bool = False) -> list[Difference]:
    """Put the folder's version of each named definition in force, or of all that it has, and audit each.

    A definition that the folder lacks is deleted only if it is named, since a folder may be incomplete.
    """
    ledger = context.ledger
    if ledger.database.is_sqlite:
        return []
    with ledger.database.transaction():
        ledger.database.lock("publishing")
        comparison = compare(Folder(context.folder.root), ledger)
        known = sorted({*comparison.own, *comparison.current})
        if unknown := set(names).difference(known):
            raise NotFoundError(f'There is no definition "{min(unknown)}".{suggest(min(unknown), known)}')
        chosen = [
            Difference(*each) for each in comparison.changes.items() if each[0] in (names or comparison.own)
        ]
        for each in () if dry_run else chosen:
            if entry := comparison.own.get(each.name):
                # A schedule counts from here, so that it does not fire for a time when it was only a draft.
                published.add(
                    ledger, each.name, _digest(ledger, entry), replace(entry, saved_at=ledger.clock())
                )
            else:
                published.delete(ledger, each.name)
            audit.note(ledger, context.actor, "publish", each.name, each.change)
    return chosen


def start_over(folder: Folder, ledger: Ledger) -> None:
    """Put the definitions of a restored folder in force, and delete the other integrations."""
    entries = sharing.entries(folder)
    for name in published.current(ledger).keys() - entries.keys():
        if not is_setting(name):
            published.delete(ledger, name)
    for name, entry in entries.items():
        published.add(ledger, name, _digest(ledger, entry), entry)


def _is_same(ledger: Ledger, own: Entry, current: Publication) -> bool:
    """The ledger's text lacks any secret that was written out, and then only the digest can tell."""
    return _content(own) == _content(current.entry) or _digest(ledger, own) == current.digest


def _content(entry: Entry) -> str:
    return ascii((entry.file, entry.text, entry.error))


def _digest(ledger: Ledger, entry: Entry) -> str:
    return _stretched(hashlib.sha256(_content(entry).encode()).hexdigest(), ledger.id)


@lru_cache(maxsize=4096)
def _stretched(quick: str, salt: str) -> str:
    """The hash is slow, since a definition may hold a password that could otherwise be guessed."""
    return hashlib.pbkdf2_hmac("sha256", quick.encode(), salt.encode(), 20_000, 16).hex()
