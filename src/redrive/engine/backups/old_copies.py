"""Notices a ledger that is older than its targets, as when a copy of it has been put back by hand.

The ledger knows the last turn in which each integration began a write, and a database's receipts tell the
last in which one landed. A receipt from a later turn shows that the ledger has missed it.
"""

from collections.abc import Iterable, Sequence

from redrive.engine.plans.route import Route
from redrive.engine.turn import Turn
from redrive.ledger import gaps, home, leases
from redrive.ledger.gaps import Gap
from redrive.ledger.ledger import Ledger
from redrive.model import write_ids
from redrive.model.errors import IntegrationError


def require_current(turn: Turn, routes: Sequence[Route]) -> None:
    """Raise if the ledger has missed writes. Each integration's next turn then goes as after a restore."""
    lease = turn.lease
    if turn.context.dry_run:
        return
    known = leases.last_write(lease)
    if (latest := _latest_turn(turn, routes)) > known:
        _open_gaps(lease.ledger, turn.context.folder.files, latest)
    elif known <= lease.number:  # Otherwise it was noticed earlier in this turn.
        return
    raise IntegrationError(
        "The ledger is older than what it has written, as when a copy of .redrive is put back, so nothing "
        "was sent. Try again: whatever may have been written since is now held as in doubt.",
        temporary=True,
    )


def _latest_turn(turn: Turn, routes: Sequence[Route]) -> int:
    """Ask each database once in a turn, however many of its tables are targets."""
    series, latest = write_ids.series_of(turn.lease.ledger.id, turn.lease.integration), 0
    for target in (target for route in routes for target in route.targets()):
        if target.identity() not in turn.asked and (found := target.latest_turn(series, ())) is not None:
            turn.asked.add(target.identity())
            latest = max(latest, found)
    return latest


def _open_gaps(ledger: Ledger, integrations: Iterable[str], latest: int) -> None:
    """Open a gap for every integration, since those that write to APIs have no receipts to notice by."""
    with home.restamping(ledger), ledger.database.transaction():
        leases.register(ledger, integrations)
        last_run = gaps.last_run(ledger)
        for row in ledger.database.rows("select * from integrations"):
            # The copy may have been made in the middle of a turn.
            first_turn = row["last_write"] + (not row["holder"])
            gaps.add(ledger, row["integration"], Gap(max(first_turn, 1), last_run, quiet=False, strays=[]))
        gaps.start_namespace(ledger, last_run)
        ledger.database.run("update integrations set last_write = ?", leases.past_lost_turns([latest]))
