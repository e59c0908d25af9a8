"""Turns a target's answer for a flow's rows into traces, and into outcomes for their records."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

import pyarrow as pa

from redrive.engine.flows.secrecy import hider_for
from redrive.engine.turn import Turn
from redrive.ledger import traces
from redrive.ledger.intents import Intent, Tracing
from redrive.ledger.traces import Ending
from redrive.model.outcomes import SKIPPED, SUPERSEDED, Outcome, Outcomes
from redrive.model.statuses import ErrorKind, Status
from redrive.steps.document import rows_as_json
from redrive.steps.step import public_name

_GRAVITY = (ErrorKind.IN_DOUBT, ErrorKind.CONFLICT, ErrorKind.TEMPORARY, ErrorKind.DATA, None)
"""A record must not be sent again unasked if one item is in doubt, and should be if one may pass later."""


def end(turn: Turn, intent: Intent, outcomes: Outcomes) -> None:
    assert intent.tracing
    step, hider, endings = str(public_name(intent.step)), hider_for(turn), []
    documents = outputs(intent.tracing, outcomes.output)
    for row, (position, item, _) in enumerate(intent.tracing.rows):
        piece, number = intent.parts.locate(position)
        key = (piece.run, number, step, item)
        outcome = outcomes.exceptions.get(row)
        if outcome == SUPERSEDED:
            endings.append(Ending(Status.SUPERSEDED, hider.hide(documents[row]), None, None, *key))
        elif outcome:
            error = turn.redact(outcome.message) or None
            endings.append(Ending(outcome.status, None, error, outcome.memo, *key))
        else:
            endings.append(Ending(Status.SUCCEEDED, hider.hide(documents[row]), None, None, *key))
    traces.end(turn.lease, endings)


def outputs(tracing: Tracing, returned: pa.Table | None) -> list[str | None]:
    """For each row, the JSON that later steps see."""
    if returned is None:
        return [None] * len(tracing.rows)
    return rows_as_json(returned, tracing.kinds)


def by_record(tracing: Tracing, exceptions: Mapping[int, Outcome]) -> dict[int, Outcome]:
    """By position. Rows that were superseded or never tried say nothing about their record.

    Nor do those of a chunk, since a later chunk may fail more gravely. But doubt must be recorded at once.
    """
    found: defaultdict[int, list[tuple[int, Outcome]]] = defaultdict(list)
    for row, outcome in exceptions.items():
        if outcome not in (SKIPPED, SUPERSEDED) and (
            not tracing.is_chunk or outcome.kind is ErrorKind.IN_DOUBT
        ):
            position, _, place = tracing.rows[row]
            found[position].append((place, outcome))
    return {position: gravest(items) for position, items in found.items()}


def gravest(items: Iterable[tuple[int, Outcome]]) -> Outcome:
    """The outcome of a record, from those of its items by their places. Place 0 is the record itself."""
    place, outcome = min(items, key=lambda each: (each[1] == SKIPPED, _GRAVITY.index(each[1].kind), each[0]))
    message = f"Item {place}: {outcome.message}" if place and outcome.message else outcome.message
    return outcome._replace(message=message, early=False, memo=None)
