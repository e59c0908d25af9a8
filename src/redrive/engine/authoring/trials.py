"""Dry runs of a draft that answer within seconds, however many records there are."""

import heapq
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic

from redrive.engine.context import Context
from redrive.engine.repairs import replay as replays
from redrive.engine.repairs.refusals import Consent
from redrive.engine.runs import cancelling, dry_runs, starting
from redrive.engine.runs.ending import NOT_REACHED
from redrive.history import causes, records, steps
from redrive.history.values import as_text
from redrive.ledger import groups, leases
from redrive.ledger.chosen import Chosen
from redrive.ledger.ledger import Ledger
from redrive.model.authoring import Example, Trial
from redrive.model.progress import Progress
from redrive.model.refs import Ref
from redrive.model.selection import RunFilter, Selection
from redrive.model.statuses import OPEN, Status
from redrive.model.views import Counts, Record, Run

MOST_RECORDS = 10_000
MOST_RUNS = 100
SECONDS = 5
"""After that long, the batch under way is the last. It is also how long a busy integration is waited for."""

EXAMPLES = dry_runs.SAMPLES
"""Of the first records, and as many again of those that would not pass."""

_NEWEST = "select distinct origin from {groups} order by origin desc limit ?"


def replay(context: Context, name: str, selection: Selection) -> Trial:
    selection = replays.of_originals(context.ledger, selection)
    context.folder.definition(name)
    chosen = Chosen(context.ledger, selection, with_expired=False)
    if not (sample := _sample(chosen, selection)):
        return Trial()
    total = chosen.count()
    with dry_runs.rehearsing(replace(context, patience=SECONDS), [name], sample.runs.ids) as stage:
        # Neither the switch nor Autoreplay has any bearing on whether a record would pass.
        leases.switch(stage.context.ledger, name, enabled=True, actor=context.actor)
        cancelling.cancel(stage.context, sample)
        result = replays.replay(_timed(stage.context), sample, Consent())
        trial = _trial(stage, result.runs, total)
    refusals = dict.fromkeys(f"Some would be refused. {each.message}" for each in result.refused)
    examples = [replace(each, before=_error_now(context.ledger, each)) for each in trial.examples]
    return replace(trial, examples=examples, notes=[*trial.notes, *refusals])


def first_run(context: Context, name: str) -> Trial:
    """On an empty ledger, since the integration has no past."""
    with _scratch(context.ledger) as ledger:
        stage = dry_runs.Rehearsal(replace(context, ledger=ledger))
        run = starting.run(_timed(stage.context), name, False, None)
        return _trial(stage, [run], run.counts.total)


def _sample(chosen: Chosen, selection: Selection) -> Selection | None:
    """The first records of the newest runs."""
    if not (origins := tuple(sorted(row["origin"] for row in chosen.query(_NEWEST, "run", MOST_RUNS)))):
        return None
    parts = groups.merge(chosen.in_pieces(list(chosen.pieces(origins))))
    numbers: dict[str, list[int]] = {}
    objects = {part.piece.object for part in parts}
    for object in objects:
        ascending = heapq.merge(*(part.numbers for part in parts if part.piece.object == object))
        numbers[object] = list(islice(ascending, MOST_RECORDS // len(objects)))
    return replace(selection, runs=RunFilter(origins), records=numbers)


def _trial(stage: dry_runs.Rehearsal, ran: list[Run], total: int) -> Trial:
    ledger, counts = stage.context.ledger, Counts.of(vars(run.counts) for run in ran)
    if not ran:
        return Trial(total)
    tried = Selection(RunFilter(tuple(run.id for run in ran)), frozenset(Status) - {Status.PENDING})
    troubled = replace(tried, statuses=OPEN)
    shown = {
        (record.run, record.object, record.number): record
        for each in (tried, troubled)
        for record in records.page(ledger, each, None, None, EXAMPLES).items
    }
    found = causes.find(ledger, troubled)
    unreached = {cause.id: cause.count for cause in found if cause.reason == NOT_REACHED.reason}
    examples = (each for each in shown.values() if not (each.error and each.error.cause in unreached))
    return Trial(
        total=max(total, counts.total),
        tried=counts.total - counts.pending - sum(unreached.values()),
        passed=counts.total - counts.pending - counts.unresolved,
        examples=[_example(stage, record) for record in examples],
        causes=[cause for cause in found if cause.id not in unreached],
        notes=list(dict.fromkeys(note for run in ran for note in run.notes)),
        error=next((run.error for run in ran if run.error), None),
    )


def _example(stage: dry_runs.Rehearsal, record: Record) -> Example:
    ref, redact = Ref(record.run, record.object, record.number), stage.context.folder.secrets.redact
    mapped = dict(_through_steps(steps.of_record(stage.context.ledger, ref))) or stage.mapped(ref)
    return Example(
        *ref,
        values=record.values or {},
        before=None,
        status=Status.FAILED if record.status is Status.SCHEDULED else record.status,
        after=record.error.message if record.error else None,
        mapped={column: text and redact(text) for column, text in mapped.items()},
    )


def _through_steps(views: Iterable[steps.StepView]) -> Iterator[tuple[str, str | None]]:
    """What each step of a flow was given to send, as `step.column`."""
    for view in views:
        for each in reversed(view.items or [view]):
            given = each.output if view.type == "set" else each.input
            if view.type == "http" and given:
                given = given.get("json", given.get("form"))
            for column, value in given.items() if isinstance(given, dict) else ():
                yield f"{view.name}.{column}", None if value is None else as_text(value)


def _error_now(ledger: Ledger, example: Example) -> str | None:
    one = Selection(RunFilter((example.run,)), records={example.object: [example.number]})
    return next((each.error.message for each in records.find(ledger, one, None) if each.error), None)


def _timed(context: Context) -> Context:
    end = monotonic() + SECONDS
    delivering = False

    def watch(progress: Progress) -> None:
        nonlocal delivering
        delivering = progress.stage == "delivering" and 0 < progress.done < (progress.total or 0)

    return replace(context, watch=watch, stopping=lambda: delivering and monotonic() > end)


@contextmanager
def _scratch(real: Ledger) -> Iterator[Ledger]:
    (place := real.folder / "dry-runs").mkdir(mode=0o700, exist_ok=True)
    with (
        TemporaryDirectory(dir=place) as folder,
        closing(Ledger.open(Path(folder), None, real.clock)) as ledger,
    ):
        yield ledger
