"""serve, worker, tick and autoreplay: the work that nobody starts by hand."""

from contextlib import closing, suppress
from typing import Annotated

from typer import Argument, Option

from redrive.cli import completion, exits, screen
from redrive.cli.display import integrations, runs, workers
from redrive.cli.exits import ExitCode
from redrive.cli.group import Group
from redrive.cli.options import Call, Listing
from redrive.cli.progress import watched
from redrive.model.errors import IntegrationError
from redrive.model.statuses import AutoreplaySwitch
from redrive.model.views import Tick
from redrive.model.workers import JOBS, Worker

group = Group("Unattended")

Jobs = Annotated[int, Option(metavar="N", min=1, max=1_000, help="How many integrations to work on at once.")]

_SWITCH = {
    AutoreplaySwitch.DEFAULT: "Autoreplay is at its default: it serves the integrations that ask for it.",
    AutoreplaySwitch.ON: "Autoreplay is on, for every integration that does not say autoreplay: false.",
    AutoreplaySwitch.OFF: "Autoreplay is off for all. Scheduled attempts are cancelled as they come due.",
}


@group.command("serve")
def serve(
    call: Call,
    host: Annotated[str, Option(metavar="ADDRESS", help="Where to listen.")] = "127.0.0.1",
    port: Annotated[int, Option(metavar="N", min=0, max=65_535, help="0 takes any that is free.")] = 8000,
    jobs: Jobs = JOBS,
) -> None:
    """Serve the console, the API and webhooks, and do all work as it comes due.

    Ctrl-C or SIGTERM stops it once the batches under way have ended. The next start goes on from there.
    """
    from redrive.cli.service import until_signalled

    with until_signalled() as signals:
        from redrive.definitions.folder import find_root
        from redrive.jobs.projects import Projects
        from redrive.jobs.worker import working
        from redrive.web import server

        with (
            closing(Projects(find_root(call.folder))) as projects,
            server.listen(host, port) as listener,
            working(projects, jobs, lambda: signals.put(0)) as worker,
            server.serving(listener, worker, host),
        ):
            url = server.url_of(listener)
            if call.json:
                screen.json({"root": str(projects.root), "url": url})
            else:
                screen.say(f"Serving {projects.root} at ", (url, "cyan"), wrap=False)
            # A server that is up must not end over a hint, should the ledger be away just now.
            with suppress(IntegrationError), projects.borrow() as project:
                integrations.tell_of_unpublished(project.differences(), call)
                if not project.accounts.users():
                    screen.tell("Nobody can log in yet. In another terminal, add a user and get a link:")
                    screen.tell(("  " + call.spell("user", "add", "admin", "--role", "admin"), "cyan"))
                    screen.tell(("  " + call.spell("user", "link", "admin", "--url", url), "cyan"))
            signals.get()


@group.command("worker")
def work(call: Call, jobs: Jobs = JOBS) -> None:
    """Do all work as it comes due, without taking webhooks.

    It can run beside a server and other workers, and stops as a server does.
    """
    from redrive.cli.service import until_signalled

    with until_signalled() as signals:
        from redrive.definitions.folder import find_root
        from redrive.jobs.projects import Projects
        from redrive.jobs.worker import working

        with (
            closing(Projects(find_root(call.folder))) as projects,
            working(projects, jobs, lambda: signals.put(0)),
        ):
            if call.json:
                screen.json({"root": str(projects.root)})
            else:
                screen.say(f"Working for {projects.root}.", wrap=False)
            with suppress(IntegrationError), projects.borrow() as project:
                integrations.tell_of_unpublished(project.differences(), call)
            signals.get()


@group.command("workers")
def list_workers(call: Listing) -> None:
    """List the live workers and servers, and what waits for them."""
    with call.project() as project:
        if call.wants_data:
            call.export(Worker, project.workers())
        else:
            workers.show(project.workers(), project.backlog())


@group.command("publish")
def publish(
    call: Call,
    names: Annotated[
        list[str] | None,
        Argument(
            metavar="[NAME]...",
            help="Leave it out for all that this folder has.",
            autocompletion=completion.integrations,
        ),
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only list how this folder differs.")] = False,
) -> None:
    """Put this folder's definitions in force on every machine.

    With the ledger on PostgreSQL, a change to a file has no effect until it is published.
    """
    with call.project() as project:
        differences = project.publish(*names or (), dry_run=dry_run)
        kept = [] if names else [each.name for each in project.differences() if each.change == "deleted"]
    if call.json:
        screen.json_lines(differences)
    elif not differences:
        screen.say("This folder's definitions are in force.")
    for each in () if call.json else differences:
        screen.say(f"{each.name} {'would be' if dry_run else 'is'} {each.change}.")
    if kept:
        screen.tell(("Still in force, though this folder lacks them: ", "yellow"), ", ".join(kept))
        screen.tell("To delete them, name them: ", (call.spell("publish", *kept), "cyan"))


@group.command("tick")
def tick(call: Call) -> ExitCode:
    """Do all that is due, and exit. For cron.

    That is schedules, queued runs, Autoreplay's attempts, delays, expiry and notices.
    """
    with call.project() as project:
        done = watched(lambda watch: project.tick(watch=watch))
        integrations.tell_of_unpublished(project.differences(), call)
    if call.json:
        screen.json(done)
    elif done != Tick():
        runs.tick(done)
    elif screen.can_ask():  # Cron mails whatever is printed.
        screen.say("Nothing is due.")
    return exits.of_runs(done.runs)


@group.command("autoreplay")
def autoreplay(
    call: Call,
    position: Annotated[
        str | None,
        Argument(
            metavar="[on|off|default]",
            help="Leave it out to see where it stands.",
            autocompletion=completion.one_of(*AutoreplaySwitch),
        ),
    ] = None,
) -> None:
    """Set the project's Autoreplay switch, or show it."""
    with call.project() as project:
        switch = project.autoreplay(position)
    if call.json:
        screen.json({"autoreplay": switch})
    else:
        screen.say(_SWITCH[switch])
