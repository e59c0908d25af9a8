"""Unresolved records, grouped by what went wrong. Largest first."""

from redrive.history import paging
from redrive.history.errors import said
from redrive.ledger import groups, runs
from redrive.ledger.chosen import Chosen
from redrive.ledger.database import Row
from redrive.ledger.fragments import listed
from redrive.ledger.ledger import Ledger
from redrive.ledger.messages import Messages
from redrive.model.selection import Selection
from redrive.model.views import Cause, Page
from redrive.steps.step import public_name

_MOST = 2**62
_TALLIES = """
    select * from (
        select cause, sum({records}) as records, count(distinct origin) as runs, min(origin) as first_run,
        max(origin) as last_run, min(id) as example, count(*) over () as causes
        from {groups} and cause is not null group by cause
    ) tallies
    where records < ? or records = ? and example > ? order by records desc, example limit ?
"""


def find(ledger: Ledger, selection: Selection) -> list[Cause]:
    chosen = _chosen(ledger, selection)
    rows = chosen.query(_TALLIES, "cause", _MOST, _MOST, 0, _MOST)
    starts = range(0, len(rows), paging.PAGE)
    return [cause for start in starts for cause in _causes(chosen, rows[start : start + paging.PAGE])]


def page(ledger: Ledger, selection: Selection, after: str | None, limit: int) -> Page[Cause]:
    chosen, (records, example) = _chosen(ledger, selection), paging.place(after, 2) if after else (_MOST, 0)
    rows = chosen.query(_TALLIES, "cause", records, records, example, paging.checked(limit) + 1)
    last = rows[limit - 1] if len(rows) > limit else None
    following = paging.mark(int(last["records"]), last["example"]) if last else None
    total = rows[0]["causes"] if rows else None if after else 0
    return Page(_causes(chosen, rows[:limit]), following, total)


def _chosen(ledger: Ledger, selection: Selection) -> Chosen:
    """An expired run counts only where it is asked for, since nothing can repair it."""
    return Chosen(ledger, selection, with_expired=bool(selection.runs.states))


def _causes(chosen: Chosen, rows: list[Row]) -> list[Cause]:
    """A replay may just have emptied an example's group. Then any of its records will do."""
    found = groups.where(chosen.ledger, f"id in ({listed(row['example'] for row in rows)})")
    examples = {group.id: (group, (chosen.numbers(group) or group.numbers)[:1]) for group in found}
    messages = Messages(chosen.ledger, (group for group, _ in examples.values()))
    originals = runs.get_many(chosen.ledger, [row["first_run"] for row in rows])
    integrations = {run.id: run.integration for run in originals}
    return [
        Cause(
            id=row["cause"],
            integration=integrations[row["first_run"]],
            object=group.piece.object,
            step=public_name(group.step),
            column=group.column,
            kind=group.kind,
            reason=group.reason or "",
            count=int(row["records"]),
            runs=row["runs"],
            first_run=row["first_run"],
            last_run=row["last_run"],
            example=said(messages, group, first)[0],
        )
        for row in rows
        if row["example"] in examples
        for group, first in [examples[row["example"]]]
    ]
