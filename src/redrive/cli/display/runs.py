"""Runs: one that has just ended, one from the history, and a list."""

from collections.abc import Mapping, Sequence

from redrive.cli import screen
from redrive.cli.display import layout, records, words
from redrive.cli.display.layout import Cell, Column
from redrive.cli.options import Call
from redrive.model.statuses import ErrorKind, RunKind, RunStatus, SnapshotState, Status
from redrive.model.views import Cause, Counts, Preview, Run, SnapshotView, Tick
from redrive.model.words import plural

TOP_CAUSES = 5


def result(run: Run, causes: Sequence[Cause] = ()) -> None:
    took = f"  {words.duration(run.started_at, run.finished_at)}" if run.finished_at else ""
    screen.say(*_title(run), (took, "dim"))
    if run.counts.total or not (run.error or run.status == RunStatus.QUEUED):
        screen.say(*words.tally(run.counts))
    if run.next_attempt_at and run.status != RunStatus.QUEUED:
        screen.say(f"Autoreplay tries again at {words.moment(run.next_attempt_at)}.")
    _objects(run.objects)
    _remarks(run)
    if run.preview:
        _samples(run.preview)
    top_causes(run.preview.causes if run.preview else causes)


def details(run: Run, replays: Sequence[Run]) -> None:
    screen.say(*_title(run))
    screen.say()
    snapshot = run.snapshot
    layout.facts(
        [
            ("Started", f"{words.moment(run.started_at)} by {run.started_by}"),
            ("Took", words.duration(run.started_at, run.finished_at) if run.finished_at else None),
            ("Revision", run.revision),
            ("Result", words.tally(run.counts)),
            ("Now", words.tally(snapshot.counts) if snapshot and snapshot.counts != run.counts else None),
            (_waiting_for(run), words.moment(run.next_attempt_at) if run.next_attempt_at else None),
            ("Snapshot", _keeping(snapshot) if snapshot else None),
        ]
    )
    _objects(snapshot.objects if snapshot and not run.replay_of else run.objects)
    _remarks(run)
    if replays:
        screen.say()
        table(replays)


def table(runs: Sequence[Run]) -> None:
    columns = [
        Column("Run", "number"),
        Column("Integration", "prose"),
        Column("Started"),
        Column("Status"),
        Column("Records", "number"),
        Column("Failed", "number"),
        Column("Now"),
    ]
    rows: list[list[Cell]] = [
        [
            str(run.id),
            run.integration,
            words.moment(run.started_at),
            words.status(run.shown_status),
            f"{run.counts.total:,}",
            words.figure(run.counts.failed, "failed"),
            _now(run),
        ]
        for run in runs
    ]
    layout.table(columns, rows)


def tick(done: Tick) -> None:
    if done.runs:
        table(done.runs[: layout.PAGE])
    if len(done.runs) > layout.PAGE:
        screen.say((f"and {len(done.runs) - layout.PAGE:,} more", "dim"))
    for error in dict.fromkeys(f"{run.integration}: {run.error}" for run in done.runs if run.error):
        screen.say(("Error in ", "bold red"), error)
    if done.settled:
        screen.say(f"Settled {words.runs(done.settled)}, whose process had died.")
    if done.expired:
        screen.say(f"Erased the expired values of {words.runs(done.expired)}.")
    if done.notices:
        screen.say(f"Sent {plural(done.notices, 'notice')}.")


def top_causes(causes: Sequence[Cause]) -> None:
    if causes:
        screen.say()
        records.causes(causes[:TOP_CAUSES])
    if len(causes) > TOP_CAUSES:
        screen.say((f"and {plural(len(causes) - TOP_CAUSES, 'smaller cause')}", "dim"))


def next_steps(call: Call, run: Run, causes: Sequence[Cause] = ()) -> list[tuple[str, str]]:
    steps = []
    if run.status == RunStatus.QUEUED:
        steps += [("Follow it", call.spell("show", run.id)), ("If no worker runs", call.spell("tick"))]
    elif run.snapshot and run.snapshot.counts.unresolved and run.snapshot.state != SnapshotState.EXPIRED:
        original = run.replay_of or run.id
        steps.append(("See the records", call.spell("records", original)))
        if run.snapshot.counts.unresolved == run.snapshot.counts.scheduled:
            steps.append(("Take them back", call.spell("cancel", original)))
        elif run.snapshot.saved:
            conflicts = sum(cause.count for cause in causes if _is_resolvable(cause))
            for side in ("source", "target") if conflicts else ():
                steps.append((f"Keep the {side}'s", call.spell("resolve", original, "--keep", side)))
            if conflicts < run.snapshot.counts.unresolved:
                purpose = "After a fix" if run.snapshot.counts.failed > conflicts else "Send the rest"
                steps.append((purpose, call.spell("replay", original)))
    elif saved_nothing(run):
        steps.append(("After a fix", call.spell("run", run.integration)))
    steps += steps_for_halted(call, run)
    if run.passed_over:
        steps.append(("Send what is unresolved", call.spell("replay", *run.passed_over)))
    return steps


def steps_for_halted(call: Call, run: Run) -> list[tuple[str, str]]:
    """List the commands for a run's halted records, which a replay takes only when asked to."""
    snapshot, chosen = run.snapshot, (run.replay_of or run.id, "--status", "halted")
    if (
        not (snapshot and snapshot.counts.halted and snapshot.saved)
        or snapshot.state == SnapshotState.EXPIRED
    ):
        return []
    return [
        ("See why it halted", call.spell("records", *chosen)),
        ("Replay what halted", call.spell("replay", *chosen)),
    ]


def saved_nothing(run: Run) -> bool:
    """Then only a new run can mend it."""
    return run.status == RunStatus.FAILED and not run.snapshot


def _is_resolvable(cause: Cause) -> bool:
    """An import has conflicts too, between an old record and a newer one, but no side to keep."""
    return cause.kind == ErrorKind.CONFLICT and "redrive resolve" in cause.example


def _title(run: Run) -> list[screen.Part]:
    name = f"Run {run.id}" if run.id else "Dry run"
    replay = "Autoreplay's attempt at" if run.kind == RunKind.AUTOREPLAY else "a replay of"
    replaying = f", {replay} run {run.replay_of}" if run.replay_of else ""
    return [(f"{name} of {run.integration}", "bold"), f"{replaying}: ", words.status(run.shown_status)]


def _waiting_for(run: Run) -> str:
    return "Due" if run.status == RunStatus.QUEUED else "Next attempt"


def _objects(objects: Mapping[str, Counts]) -> None:
    if len(objects) > 1:
        screen.say()
        layout.table(
            [Column("Object", "prose"), Column("Records", "number"), *(Column(s, "number") for s in Status)],
            [
                [name, f"{counts.total:,}", *(words.figure(counts[each], each) for each in Status)]
                for name, counts in objects.items()
            ],
        )


def _remarks(run: Run) -> None:
    if run.error or run.notes:
        screen.say()
    if run.error:
        screen.say(("Error: ", "bold red"), run.error)
    for note in run.notes:
        screen.say(("Note: ", "dim"), note)


def _samples(preview: Preview) -> None:
    if preview.samples:
        screen.say()
        layout.table(
            [Column("Record"), Column("Mapped to", "prose")],
            [[f"{each.object}:{each.number}", words.values(each.mapped, 400)] for each in preview.samples],
        )


def _keeping(snapshot: SnapshotView) -> Cell:
    if snapshot.state == SnapshotState.EXPIRED:
        return "expired: its values are erased"
    kept = f"kept until {words.moment(snapshot.expires_at)}" if snapshot.saved else "with no saved values"
    return [words.status(snapshot.state), f", {kept}"]


def _now(run: Run) -> Cell:
    if run.replay_of:
        return (f"{run.kind} of {run.replay_of}", "dim")
    if run.next_attempt_at:
        return (f"{_waiting_for(run).lower()} {words.moment(run.next_attempt_at)}", words.colour("scheduled"))
    if not run.snapshot:
        return ""
    state = run.snapshot.state
    waiting = {
        SnapshotState.UNRESOLVED: run.snapshot.counts.unresolved,
        SnapshotState.HALTED: run.snapshot.counts.halted,
    }
    return (f"{waiting[state]:,} {state}", words.colour(state)) if state in waiting else words.status(state)
