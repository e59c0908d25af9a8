"""runs, show, records and causes: the commands that only read."""

from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from redrive.cli import screen
from redrive.cli.display import layout, records, runs, steps
from redrive.cli.group import Group
from redrive.cli.options import Call, Choice, History, Limit, Listing, RunId, RunIds, RunStatuses
from redrive.model.errors import UsageError
from redrive.model.events import EVENTS
from redrive.model.statuses import REPLAYABLE, SnapshotState
from redrive.model.views import Cause, Run

if TYPE_CHECKING:
    from redrive.project import Project

group = Group("History")

LAST_REPLAYS = 10


@group.command("runs")
def list_runs(call: Listing, history: History, status: RunStatuses = None, limit: Limit = None) -> None:
    """List runs, newest first."""
    with call.project() as project:
        if call.wants_data:
            call.export(Run, project.runs(status=status, limit=limit, **history.filters))
            return
        page, more = layout.first_page(project.runs(status=status, **history.filters), limit)
    if not page:
        screen.tell("No runs match." if status or any(history.filters.values()) else "There are no runs yet.")
        return
    runs.table(page)
    if more:
        layout.more_after(page)
    states = (SnapshotState.UNRESOLVED, SnapshotState.HALTED)
    waiting = (run for state in states for run in page if run.snapshot and run.snapshot.state == state)
    notable = next(waiting, page[0])
    layout.next_steps(("Look at one", call.spell("show", notable.replay_of or notable.id)))


@group.command("show")
def show(
    call: Call,
    run: RunId,
    record: Annotated[str | None, Argument(metavar="[OBJECT:NUMBER]", help="One of its records.")] = None,
) -> None:
    """Show a run with its replays, or a record with its attempts."""
    with call.project() as project:
        if record:
            _show_record(call, project, run, record)
        else:
            _show_run(call, project, run)


def _show_run(call: Call, project: "Project", number: int) -> None:
    run = project.show(number)
    one_event = run.snapshot and run.snapshot.counts.total == 1 and EVENTS in run.snapshot.objects
    taken = project.steps(run.replay_of or run.id) if one_event else []
    if call.json:
        screen.json(vars(run) | {"steps": taken} if one_event else run)
        return
    replays = run.snapshot.replays if run.snapshot and not run.replay_of else []
    runs.details(run, [project.show(each) for each in replays[-LAST_REPLAYS:]])
    if run.snapshot and len(replays) > LAST_REPLAYS:
        screen.say((f"These are the last {LAST_REPLAYS} of {run.snapshot.replay_count:,} replays.", "dim"))
    steps.table(taken)
    causes = project.causes(run.replay_of or run.id) if run.snapshot and not taken else []
    if not run.replay_of:
        runs.top_causes(causes)
    layout.next_steps(*runs.next_steps(call, run, causes))


def _show_record(call: Call, project: "Project", run: int, name: str) -> None:
    record = next(project.records(run, records=[name]), None)
    if not record:
        raise UsageError(f"Run {run} has no record {name}. List them with: {call.spell('records', run)}")
    attempts = project.attempts(record.run, name)
    taken = project.steps(record.run, name) if record.object == EVENTS else []
    if call.json:
        screen.json(vars(record) | {"history": attempts, "steps": taken})
        return
    records.details(record, attempts)
    steps.table(taken)
    if record.status in REPLAYABLE and record.values is not None:
        column = (record.error and record.error.column) or ""
        field = next((each for each in record.values if each.lower() == column.lower()), "FIELD")
        layout.next_steps(
            ("Correct it", call.spell("edit", record.run, name, f"{field}=VALUE")),
            ("Replay it", call.spell("replay", record.run, "--record", name)),
        )


@group.command("records")
def list_records(
    call: Listing,
    choice: Choice,
    run: RunIds = None,
    search: Annotated[str | None, Option(metavar="TEXT", help="Records that hold this text.")] = None,
    limit: Limit = None,
) -> None:
    """List failed and skipped records, or those asked for.

    Of a replay run, it lists that replay's results. A corrected CSV can be taken back with edit --from.
    """
    if call.csv and limit:
        raise UsageError("--csv prints every chosen record, so leave out --limit.")
    with call.project() as project:
        if call.csv:
            screen.chunks(project.history.export_records(*run or (), search=search, **choice.filters))
            return
        found = project.records(*run or (), search=search, **choice.filters)
        if call.json:
            screen.json_lines(islice(found, limit))
            return
        page, more = layout.first_page(found, limit)
    if not page:
        every_status = choice.status or choice.records
        screen.tell("No records match." if every_status else "No unresolved records match. Try --status all.")
        return
    records.table(page)
    if more:
        layout.more_after(page)
    layout.next_steps(("Look at one", call.spell("show", page[0].run, records.label(page[0]))))


@group.command("causes")
def causes(call: Listing, choice: Choice, run: RunIds = None) -> None:
    """Group unresolved records by cause, largest first."""
    with call.project() as project:
        found = project.causes(*run or (), **choice.filters)
    if call.wants_data:
        call.export(Cause, found)
    elif not found:
        screen.tell("No unresolved records match.")
    else:
        records.causes(found)
        largest = (*(run or ()), *replace(choice, cause=found[0].id).words())
        layout.next_steps(
            ("See the records", call.spell("records", *largest)),
            ("After a fix", call.spell("replay", *largest)),
        )
