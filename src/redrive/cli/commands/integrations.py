"""list, check, run, on and off."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from redrive.cli import completion, exits, screen
from redrive.cli.display import integrations, layout, runs
from redrive.cli.exits import ExitCode
from redrive.cli.group import Group
from redrive.cli.options import Background, Call, DryRun, Listing, Name
from redrive.cli.progress import watched
from redrive.model.errors import UsageError
from redrive.model.views import Integration

if TYPE_CHECKING:
    from redrive.project import Project

group = Group("Integrations")

Again = Annotated[bool, Option("--again", help="Load files and rows that were loaded before.")]

_NONE_YET = "There are no integrations yet. Describe one in integrations/, or see: redrive import --help"


@group.command("list")
def list_integrations(call: Listing) -> None:
    """List the integrations with their health."""
    with call.project() as project:
        found = project.integrations()
        unpublished = integrations.tell_of_unpublished(project.differences(), call)
    if call.wants_data:
        call.export(Integration, found)
    elif found:
        integrations.table(found)
        if any(each.unresolved for each in found):
            layout.next_steps(("See what is unresolved", call.spell("causes")))
    elif not unpublished:
        screen.tell(_NONE_YET)


@group.command("check")
def check(
    call: Call,
    name: Annotated[
        str | None,
        Argument(
            metavar="[NAME]", help="One integration. Default: all.", autocompletion=completion.integrations
        ),
    ] = None,
) -> ExitCode:
    """Validate definitions, and try their connections."""
    with call.project() as project:
        found, unpublished = project.check(name), _is_unpublished(project)
    if call.json:
        for each in found:
            screen.json(each)
    elif not found:
        screen.tell(_NONE_YET)
    else:
        integrations.checks(found)
        if unpublished and all(each.ok for each in found):
            layout.next_steps(("Put this folder in force", call.spell("publish")))
        elif len(found) == 1 and found[0].ok:
            layout.next_steps(("Run it", call.spell("run", found[0].integration)))
    return exits.of_checks(found)


@group.command("run")
def run(
    call: Call,
    name: Name,
    dry_run: DryRun = False,
    again: Again = False,
    event: Annotated[
        Path | None, Option(metavar="FILE", help="Give a flow this JSON event. - is standard input.")
    ] = None,
    background: Background = False,
    unpublished: Annotated[
        bool, Option("--unpublished", help="With --dry-run, try this folder's files and not those in force.")
    ] = False,
) -> ExitCode:
    """Run an integration.

    Records that fail are kept for a replay, and the others go on. Ctrl-C stops after settling what has
    been written, and keeps the rest too.
    """
    with call.project() as project:
        return run_and_report(call, project, name, dry_run, again, event, background, unpublished)


def run_and_report(
    call: Call,
    project: "Project",
    name: str,
    dry_run: bool,
    again: bool,
    event: Path | None = None,
    background: bool = False,
    unpublished: bool = False,
) -> ExitCode:
    body = _read_event(event) if event else None
    result = watched(
        lambda watch: project.run(
            name,
            dry_run=dry_run,
            again=again,
            event=body,
            background=background,
            unpublished=unpublished,
            watch=watch,
        )
    )
    if call.json:
        screen.json(result)
        if result.passed_over:
            screen.tell("Earlier runs have unresolved records: ", call.spell("replay", *result.passed_over))
    elif dry_run and not (result.passed_over or result.error):
        runs.result(result)
        options = [*["--again"] * again, *(["--event", event] if event else [])]
        command = call.spell("run", name, *options)
        if unpublished and _is_unpublished(project):
            command = f"{call.spell('publish')} && {command}"
        layout.next_steps(("Nothing was changed. To run it", command))
    else:
        causes = project.causes(result.id) if result.id and result.counts.failed else []
        runs.result(result, causes)
        layout.next_steps(*runs.next_steps(call, result, causes))
    return exits.of_run(result)


def _is_unpublished(project: "Project") -> bool:
    return any(each.change != "deleted" for each in project.differences())


def _read_event(file: Path) -> bytes:
    """As a webhook would take it."""
    from redrive.access import bodies, calls

    try:
        return bodies.from_json(sys.stdin.buffer.read() if str(file) == "-" else file.read_bytes())
    except OSError as error:
        raise UsageError(f"{file}: {error.strerror}.") from None
    except calls.Refused as refused:
        raise UsageError(f"{file}: {refused}") from None


@group.command("on")
def on(call: Call, name: Name) -> None:
    """Switch an integration on."""
    with call.project() as project:
        project.on(name)
    if call.json:
        screen.json({"integration": name, "enabled": True})
    else:
        screen.say(f"{name} is on.")
        layout.next_steps(("Run it", call.spell("run", name)))


@group.command("off")
def off(call: Call, name: Name) -> None:
    """Switch an integration off, to refuse its runs and calls."""
    with call.project() as project:
        project.off(name)
    if call.json:
        screen.json({"integration": name, "enabled": False})
    else:
        screen.say(f"{name} is off. Its runs, replays and webhooks are refused.")
        layout.next_steps(("Switch it on", call.spell("on", name)))
