"""cursor, reconcile and resolve: the commands of replications and syncs."""

from enum import StrEnum
from typing import Annotated

from typer import Option

from redrive.cli import exits, screen
from redrive.cli.commands.repairs import confirmed
from redrive.cli.display import layout, repairs, replicas, runs
from redrive.cli.exits import ExitCode
from redrive.cli.group import Group
from redrive.cli.options import Call, Choice, Name, RunIds, Yes
from redrive.cli.progress import watched
from redrive.model.errors import UsageError

group = Group("Replication and sync")


class Side(StrEnum):
    SOURCE = "source"
    TARGET = "target"


@group.command("cursor")
def cursor(
    call: Call,
    name: Name,
    value: Annotated[str | None, Option("--set", metavar="VALUE", help="Read on from this value.")] = None,
    reset: Annotated[bool, Option("--reset", help="Read everything again.")] = False,
    object: Annotated[str | None, Option(metavar="NAME", help="Only this object. Default: all.")] = None,
) -> None:
    """Show, set or reset each object's LastSyncTime."""
    if reset and value is not None:
        raise UsageError("Choose one of --set and --reset.")
    moving = reset or value is not None
    with call.project() as project:
        found = (
            project.set_cursor(name, value, object=object) if moving else project.cursors(name, object=object)
        )
    if call.json:
        screen.json_lines(found)
        return
    replicas.cursors(found)
    if moving:
        layout.next_steps(("Read from there", call.spell("run", name)))


@group.command("reconcile")
def reconcile(
    call: Call,
    name: Name,
    repair: Annotated[bool, Option("--repair", help="Deliver the differences, as a run.")] = False,
) -> ExitCode:
    """Compare a replication's source and target by key and content."""
    with call.project() as project:
        result = watched(lambda watch: project.reconcile(name, repair=repair, watch=watch))
        if call.json:
            screen.json(result)
        else:
            replicas.comparison(result.objects)
            if result.run:
                screen.say()
                runs.result(result.run, project.causes(result.run.id))
                layout.next_steps(*runs.next_steps(call, result.run))
            elif not repair and any(map(replicas.differs, result.objects)):
                layout.next_steps(("Repair the target", call.spell("reconcile", name, "--repair")))
    return exits.of_run(result.run) if result.run else ExitCode.DONE


@group.command("resolve")
def resolve(
    call: Call,
    choice: Choice,
    keep: Annotated[Side, Option(metavar="source|target", help="The side whose version wins.")],
    run: RunIds = None,
    yes: Yes = False,
) -> ExitCode:
    """Settle a sync's conflicts in favour of one side."""
    with call.project() as project:
        if not (
            run
            or confirmed(f"No run is named. Keep the {keep}'s version in every conflict that matches?", yes)
        ):
            return ExitCode.REFUSED
        result = watched(
            lambda watch: project.resolve(*run or (), keep=keep.value, watch=watch, **choice.filters)
        )
        originals = [each.replay_of for each in result.runs if each.replay_of]
        causes = project.causes(*originals) if originals else []
    repairs.cautions(result.refused, result.warnings)
    if call.json:
        screen.json(result)
    elif result.runs or result.refused:
        repairs.replay(result, causes)
        layout.next_steps(*repairs.next_steps(call, result, causes))
    else:
        screen.say("There is no conflict to resolve.")
    return exits.of_replay(result)
