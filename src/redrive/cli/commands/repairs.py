"""replay, edit, dismiss, cancel and purge."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from redrive.cli import exits, screen
from redrive.cli.display import layout, repairs, runs
from redrive.cli.exits import ExitCode
from redrive.cli.group import Group
from redrive.cli.options import Background, Call, Choice, DryRun, RunId, RunIds, Yes
from redrive.cli.progress import watched
from redrive.model.errors import UsageError
from redrive.model.statuses import RefusalReason
from redrive.model.views import Scope
from redrive.model.words import plural

if TYPE_CHECKING:
    from redrive.project import Project

group = Group("Repairs")


@group.command("replay")
def replay(
    call: Call,
    choice: Choice,
    run: RunIds = None,
    dry_run: DryRun = False,
    in_doubt: Annotated[
        bool, Option("--in-doubt", help="Also send records that may have been written already.")
    ] = False,
    from_start: Annotated[
        bool, Option("--from-start", help="Run every step again, though its effects will repeat.")
    ] = False,
    new_target: Annotated[
        bool, Option("--new-target", help="Allow another database or API than the run's own.")
    ] = False,
    background: Background = False,
    yes: Yes = False,
) -> ExitCode:
    """Send saved records through the current definition.

    Takes failed and skipped records unless told otherwise, and never reads the source.
    """
    ids = run or ()
    with call.project() as project:
        scope = project.scope(
            *ids, in_doubt=in_doubt, from_start=from_start, new_target=new_target, **choice.filters
        )
        # The replay begins by asking the target, so only then is it known which doubts remain.
        scope = replace(scope, refused=[r for r in scope.refused if r.reason is not RefusalReason.IN_DOUBT])
        if not _agreed("Replay", scope, yes or dry_run):
            return ExitCode.REFUSED
        result = watched(
            lambda watch: project.replay(
                *ids,
                dry_run=dry_run,
                in_doubt=in_doubt,
                from_start=from_start,
                new_target=new_target,
                background=background,
                watch=watch,
                **choice.filters,
            )
        )
        repairs.later_cautions(scope, result)
        if call.json:
            screen.json(result)
        elif dry_run and result.runs:
            repairs.replay(result)
            consent = (
                ["--in-doubt"] * in_doubt + ["--from-start"] * from_start + ["--new-target"] * new_target
            )
            in_earnest = call.spell("replay", *ids, *choice.words(), *consent)
            layout.next_steps(("Nothing was changed. To replay them", in_earnest))
        elif not (result.runs or result.refused) and (held := _scheduled(project, ids, choice)):
            screen.say(f"Nothing was replayed: Autoreplay has {plural(held, 'record')}.")
            layout.next_steps(("To replay by hand, first", call.spell("cancel", *ids, *choice.words())))
        elif not result.runs and len(ids) == 1 and runs.saved_nothing(only := project.show(ids[0])):
            screen.say(f"There is nothing to replay: run {only.id} failed before it had saved its source.")
            layout.next_steps(*runs.next_steps(call, only))
        elif not (result.runs or result.refused or choice.status) and (
            halted := _halted(project, ids, choice)
        ):
            screen.say(f"Nothing was replayed: {plural(halted, 'record')} halted, and none is unresolved.")
            layout.next_steps(
                ("Replay what halted", call.spell("replay", *ids, *choice.words(), "--status", "halted"))
            )
        else:
            failing = [each.replay_of for each in result.runs if each.replay_of and each.counts.failed]
            causes = project.causes(*failing) if failing else []
            repairs.replay(result, causes)
            layout.next_steps(*repairs.next_steps(call, result, causes))
    return exits.of_replay(result)


@group.command("edit")
def edit(
    call: Call,
    run: RunId,
    record: Annotated[str | None, Argument(metavar="[OBJECT:NUMBER]", help="The record.")] = None,
    changes: Annotated[list[str] | None, Argument(metavar="[FIELD=VALUE]...", help="Its new values.")] = None,
    null: Annotated[
        list[str] | None, Option(metavar="FIELD", help="Set this field to NULL. Can be repeated.")
    ] = None,
    file: Annotated[
        Path | None, Option("--from", metavar="FILE", help="Take a corrected export of records --csv.")
    ] = None,
) -> None:
    """Correct saved values before a replay.

    The values as they were captured are kept too.
    """
    values = dict(map(_assignment, changes or ())) | dict.fromkeys(null or ())
    with call.project() as project:
        if file and not (record or values):
            edited = project.edit_from(run, file)
        elif record and values and not file:
            edited = project.edit(run, record, values)
        else:
            raise UsageError(
                f"Give a record and its values, as in: edit {run} orders:12 amount=9.50, or --from FILE."
            )
    if call.json:
        screen.json(edited)
    elif not edited.records:
        screen.say("Nothing differs from the saved values.")
    else:
        screen.say(f"Changed {plural(edited.values, 'value')} in {plural(edited.records, 'record')}.")
        only = ("--record", record) if record else ()
        layout.next_steps(("Replay", call.spell("replay", edited.run, *only)))


def _assignment(text: str) -> tuple[str, str | None]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise UsageError(
            f'"{text}" sets no field. Write FIELD=VALUE, in quotes if it has a space: "Unit price=9.50".'
        )
    return name, value


@group.command("dismiss")
def dismiss(
    call: Call, choice: Choice, run: RunIds = None, dry_run: DryRun = False, yes: Yes = False
) -> ExitCode:
    """Give records up, so that they no longer count as unresolved.

    They stay saved, and replay --status dismissed still sends them.
    """
    with call.project() as project:
        scope = project.dismiss(*run or (), dry_run=True, **choice.filters)
        if not _agreed("Dismiss", scope, yes or dry_run):
            return ExitCode.REFUSED
        if not dry_run:
            scope = project.dismiss(*run or (), **choice.filters)
    if call.json:
        screen.json(scope)
    else:
        repairs.dismissal(scope, dry_run)
        if scope.records and not dry_run:
            layout.next_steps(("See them", call.spell("records", *run or (), "--status", "dismissed")))
    return exits.of_scope(scope)


@group.command("cancel")
def cancel(call: Call, choice: Choice, run: RunIds = None, yes: Yes = False) -> ExitCode:
    """Stop runs, and take records back from Autoreplay.

    What has been written stays. The other records can then be replayed by hand.
    """
    with call.project() as project:
        if not (run or confirmed("No run is named. Cancel every one that matches?", yes)):
            return ExitCode.REFUSED
        cancelled = project.cancel(*run or (), **choice.filters)
    if call.json:
        screen.json(cancelled)
    else:
        repairs.cancellation(cancelled)
        if cancelled.runs or cancelled.records:
            layout.next_steps(
                ("See what is left", call.spell("records", *run or (), *replace(choice, status=None).words()))
            )
    return ExitCode.DONE


@group.command("purge")
def purge(call: Call, run: RunId, yes: Yes = False) -> ExitCode:
    """Erase a run's saved values now.

    Its counts stay, but its records can no longer be replayed.
    """
    with call.project() as project:
        snapshot = project.show(run).snapshot
        if snapshot and snapshot.counts.unresolved:
            left = plural(snapshot.counts.unresolved, "unresolved record")
            screen.warn(f"The {left} of run {run} cannot be replayed after this.")
            if not confirmed("Purge it?", yes):
                return ExitCode.REFUSED
        purged = project.purge(run)
    if call.json:
        screen.json(purged)
    else:
        screen.say(f"Erased the saved values of run {purged.replay_of or purged.id}. Its counts stay.")
    return ExitCode.DONE


def _halted(project: "Project", ids: Sequence[int], choice: Choice) -> int:
    return project.scope(*ids, **replace(choice, status="halted").filters).records


def _scheduled(project: "Project", ids: Sequence[int], choice: Choice) -> int:
    """How many of the chosen records a replay passes over because Autoreplay has them."""
    if choice.status:
        return 0
    scope = project.scope(*ids, **replace(choice, status="scheduled").filters)
    return sum(each.records for each in scope.refused)


def _agreed(verb: str, scope: Scope, yes: bool) -> bool:
    if scope.records:
        screen.tell(f"Chose {repairs.extent(scope)}.")
    repairs.cautions(scope.refused, scope.warnings)
    return not scope.records or confirmed(f"{verb} {'it' if scope.records == 1 else 'them'}?", yes)


def confirmed(question: str, yes: bool) -> bool:
    if yes or not screen.can_ask() or screen.ask(question):
        return True
    screen.tell("Nothing was changed.")
    return False
