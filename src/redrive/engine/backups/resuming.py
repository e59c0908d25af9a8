"""Readies a backup's ledger to go on after a time of which it knows nothing.

A *witness* is a later state of the same ledger: the one that the restore replaces.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from redrive.ledger import gaps, leases, transfer
from redrive.ledger.database import Row
from redrive.ledger.gaps import Gap
from redrive.ledger.ledger import Ledger
from redrive.model import write_ids

_NEVER_RAN: Row = {"lease": 0, "holder": None}


@dataclass(frozen=True)
class Resumption:
    next_run: int
    lost_runs: int | None
    purged: list[int]


def prepare(
    copy: Ledger, replaced: Sequence[Ledger], integrations: Iterable[str], nothing_since: bool
) -> Resumption:
    last_run = gaps.last_run(copy)
    witnesses = [each for each in replaced if each.id == copy.id and gaps.last_run(each) >= last_run]
    with copy.database.transaction():
        names = {*integrations, *(name for each in (copy, *replaced) for name in _leases(each))}
        for name in names:
            gaps.add(copy, name, _gap(copy, witnesses, name, nothing_since))
        _fence(copy, replaced, names)
        copy.database.run("delete from tickets")  # A session or a link may have been ended since.
        gaps.start_namespace(copy, last_run)
        if witnesses or nothing_since:
            skipped_to = max(map(gaps.last_run, (copy, *witnesses)))
        else:  # Links to lost runs should lead nowhere, and not to other runs. Their number is a guess.
            skipped_to = (2 * last_run // 1_000 + 2) * 1_000
        transfer.set_last_id(copy.database, "runs", skipped_to)
        purged = sorted({run for each in witnesses for run in _expire_like(copy, each)})
    lost = max((_runs_after(each, last_run) for each in witnesses), default=None)
    return Resumption(skipped_to + 1, lost, purged)


def _gap(copy: Ledger, witnesses: Sequence[Ledger], name: str, nothing_since: bool) -> Gap:
    own = _leases(copy).get(name, _NEVER_RAN)
    theirs = [_leases(each).get(name, _NEVER_RAN)["lease"] for each in witnesses]
    is_vouched_for = nothing_since or own["lease"] in theirs
    quiet = is_vouched_for and not own["holder"] and all(lease <= own["lease"] for lease in theirs)
    first_turn = own["lease"] if own["holder"] else own["lease"] + 1
    if not quiet:  # A later turn may have settled an open write, and forgotten its receipt.
        authors = (write_ids.author_of(id) for _, id in _open_writes(copy, name))
        first_turn = min([first_turn, *(author.turn if author else 0 for author in authors)])
    strays = [write for each in (copy, *witnesses) for write in _open_writes(each, name)]
    return Gap(first_turn, gaps.last_run(copy), quiet, strays)


def _fence(copy: Ledger, replaced: Sequence[Ledger], names: Iterable[str]) -> None:
    known = (row["lease"] for each in (copy, *replaced) for row in _leases(each).values())
    lease, database = leases.past_lost_turns(known), copy.database
    leases.register(copy, names)
    database.run(
        "update integrations set lease = ?, last_write = ?, holder = null, held_until = null", lease, lease
    )
    database.run("delete from workers")


def _expire_like(copy: Ledger, witness: Ledger) -> list[int]:
    """Values that were erased after the backup do not come back."""
    now = copy.clock()
    sql = "update runs set expires_at = ? where id = ? and started_at = ? and expires_at > ? returning id"
    return [
        row["id"]
        for run in witness.database.rows("select id, started_at from runs where erased = 1")
        for row in copy.database.rows(sql, now, run["id"], run["started_at"], now)
    ]


def _leases(ledger: Ledger) -> dict[str, Row]:
    return {row["integration"]: row for row in ledger.database.rows("select * from integrations")}


def _open_writes(ledger: Ledger, name: str) -> list[tuple[str, str]]:
    rows = ledger.database.rows("select target, id from intents where integration = ?", name)
    return [(row["target"], row["id"]) for row in rows]


def _runs_after(ledger: Ledger, run: int) -> int:
    return int(ledger.database.rows("select count(*) as runs from runs where id > ?", run)[0]["runs"])
