"""What a replay or a dismissal is about to take, and what came of it."""

from collections import defaultdict
from collections.abc import Sequence

from redrive.cli import screen
from redrive.cli.display import layout, runs, words
from redrive.cli.options import Call
from redrive.model.statuses import RefusalReason, RunStatus
from redrive.model.views import Cancelled, Cause, Refusal, Replay, Scope
from redrive.model.words import plural

FEW_RUNS = 3


def extent(scope: Scope) -> str:
    return f"{plural(scope.records, 'record')} of {words.runs(scope.runs)}"


def cautions(refused: Sequence[Refusal], warnings: Sequence[str]) -> None:
    """A reason is given once, however many runs it holds for."""
    for alike in _by_reason(refused).values():
        records, in_all = sum(each.records for each in alike), sum(each.runs for each in alike)
        where = words.runs([each.run for each in alike]) if in_all == len(alike) else plural(in_all, "run")
        screen.tell((f"Refused {plural(records, 'record')} of {where}: ", "yellow"), alike[0].message)
    for warning in warnings:
        screen.warn(warning)


def later_cautions(scope: Scope, result: Replay) -> None:
    """Those that came up only once the replay had started."""
    told = {*scope.refused, *scope.warnings}
    cautions(
        [each for each in result.refused if each not in told],
        [each for each in result.warnings if each not in told],
    )


def replay(result: Replay, causes: Sequence[Cause] = ()) -> None:
    if not result.runs:
        screen.say("Nothing was replayed." if result.refused else "There is nothing to replay.")
    elif len(result.runs) <= FEW_RUNS:
        _each_run(result)
    else:
        _many_runs(result)
    refusals(result.refused)
    runs.top_causes(causes)


def next_steps(call: Call, result: Replay, causes: Sequence[Cause] = ()) -> list[tuple[str, str]]:
    if len(result.runs) == 1:
        return runs.next_steps(call, result.runs[0], causes)
    if any(run.status == RunStatus.QUEUED for run in result.runs):
        return [("Follow them", call.spell("runs", "--status", "queued,running"))]
    return [("See what is left", call.spell("causes"))] if result.counts.unresolved else []


def dismissal(scope: Scope, dry_run: bool) -> None:
    if scope.records:
        screen.say(f"{'Would dismiss' if dry_run else 'Dismissed'} {extent(scope)}.")
    else:
        screen.say("Nothing was dismissed." if scope.refused else "There is nothing to dismiss.")
    refusals(scope.refused)


def cancellation(cancelled: Cancelled) -> None:
    if cancelled.runs:
        screen.say(f"Cancelled {words.runs(cancelled.runs)}.")
    if cancelled.records:
        screen.say(f"Took {plural(cancelled.records, 'record')} back from Autoreplay.")
    if not (cancelled.runs or cancelled.records):
        screen.say("There is nothing to cancel.")


def refusals(refused: Sequence[Refusal]) -> None:
    if refused:
        totals = (
            f"{sum(e.records for e in each):,} {reason}" for reason, each in _by_reason(refused).items()
        )
        screen.say(("Refused: ", "yellow"), ", ".join(totals))


def _each_run(result: Replay) -> None:
    for index, run in enumerate(result.runs):
        if index:
            screen.say()
        runs.result(run)
        if run.finished_at and run.id and run.snapshot:
            screen.say(f"Run {run.replay_of} now has ", *words.tally(run.snapshot.counts))


def _many_runs(result: Replay) -> None:
    dry_run = not result.runs[0].id
    screen.say((f"{'Dry run' if dry_run else 'Replay'} of {len(result.runs):,} runs", "bold"))
    screen.say(*words.tally(result.counts))
    if not dry_run:
        screen.say()
        runs.table(result.runs[: layout.PAGE])
        if len(result.runs) > layout.PAGE:
            screen.say((f"and {len(result.runs) - layout.PAGE:,} more", "dim"))
    for error in dict.fromkeys(run.error for run in result.runs if run.error):
        screen.say(("Error: ", "bold red"), error)


def _by_reason(refused: Sequence[Refusal]) -> dict[RefusalReason, list[Refusal]]:
    reasons = defaultdict(list)
    for refusal in refused:
        reasons[refusal.reason].append(refusal)
    return reasons
