"""Sees to it that all machines use one snapshot store, and that a changed setting strands nothing."""

from collections.abc import Iterator
from contextlib import contextmanager

from redrive.ledger import gaps
from redrive.ledger.ledger import Ledger
from redrive.ledger.shelf import FolderShelf
from redrive.ledger.store import MARK
from redrive.model.errors import IntegrationError
from redrive.model.selection import LARGEST_NUMBER


class ElsewhereError(IntegrationError):
    """The project's snapshots are not where this machine would look for them."""


def settle(ledger: Ledger) -> None:
    """Raises ElsewhereError, or makes this machine's store the project's if it has had none."""
    store, known = ledger.store, ledger.database.rows("select snapshots from ledger")[0]["snapshots"]
    if known is None:
        _found(ledger)
    elif known == store.address and not isinstance(store.shelf, FolderShelf):
        return  # A bucket's address means the same on every machine.
    elif store.read(MARK) not in (stamp(ledger), b""):  # An empty one is a person's word that this is it.
        raise _elsewhere(ledger, known)
    elif known != store.address:  # It has been moved, or is mounted at another path here.
        ledger.database.run("update ledger set snapshots = ?", store.address)


def stamp(ledger: Ledger) -> bytes:
    """For the store's mark. Each restore changes it, so a store that it left behind cannot pass for moved."""
    return gaps.namespaces(ledger)(LARGEST_NUMBER).encode()


@contextmanager
def restamping(ledger: Ledger) -> Iterator[None]:
    """Keep the store the project's through a block that changes the stamp, even if it is cut off."""
    is_marked = ledger.database.row("select 1 from ledger where snapshots is not null")
    if is_marked:
        ledger.store.shelf.write(MARK, b"")
    yield
    if is_marked:
        ledger.store.shelf.write(MARK, stamp(ledger))


def _found(ledger: Ledger) -> None:
    store, beside = ledger.store, FolderShelf(ledger.folder / "snapshots")
    if store.is_named and beside.names(""):
        raise _elsewhere(ledger, beside.address())
    # Until a machine has written a file of its own, it does no harm that they would differ.
    if not store.is_named and (ledger.database.is_sqlite or not beside.folder.exists()):
        return
    with ledger.database.transaction():
        sql = "update ledger set snapshots = ? where snapshots is null returning 1"
        if is_first := ledger.database.row(sql, store.address):
            store.shelf.write(MARK, stamp(ledger))
    if not is_first:
        settle(ledger)


def _elsewhere(ledger: Ledger, known: str) -> ElsewhereError:
    here = ledger.store.address
    if known == here and ledger.store.is_named:
        problem, advice = f"The snapshot store is not at {here}.", "Check that it is mounted."
    else:
        where = "another machine's " + known if known == here else known
        problem = f"This project's snapshots are in {where}, but this machine would use {here}."
        advice = (
            "Set snapshots in redrive.yaml to one place for every machine. "
            "To change the place, stop all workers and move everything in the old one into the new one."
        )
    return ElsewhereError(f"{problem} {advice}", temporary=True)
