"""Integrations with their health, and what a check found."""

from collections.abc import Sequence

from redrive.cli import screen
from redrive.cli.display import layout, words
from redrive.cli.display.layout import Cell, Column
from redrive.cli.options import Call
from redrive.model.views import Check, Integration
from redrive.model.workers import Difference


def table(integrations: Sequence[Integration]) -> None:
    columns = [
        Column("Integration", "prose"),
        Column("Folder", "prose"),
        Column("Owner", "prose"),
        Column("State"),
        Column("Last run"),
        Column("Result"),
        Column("Unresolved", "number"),
        Column("Next run"),
    ]
    rows: list[list[Cell]] = [
        [
            each.name,
            each.folder,
            each.owner or "",
            words.status("broken" if each.error else "on" if each.enabled else "off"),
            words.moment(each.last_run.started_at) if each.last_run else ("never", "dim"),
            words.status(each.last_run.shown_status) if each.last_run else "",
            words.figure(each.unresolved, "unresolved"),
            words.moment(each.next_run_at) if each.next_run_at else "",
        ]
        for each in integrations
    ]
    layout.table(columns, rows)
    for each in integrations:
        if each.error:
            screen.say()
            screen.say(("Error: ", "bold red"), each.error)
    for error in dict.fromkeys(each.notify_error for each in integrations if each.notify_error):
        screen.say()
        screen.say(("Notices cannot go out: ", "bold red"), error)


def tell_of_unpublished(differences: Sequence[Difference], call: Call) -> bool:
    """Warn of the folder's definitions that are not in force, and return whether there are any."""
    if names := [each.name for each in differences if each.change != "deleted"]:
        screen.tell(
            ("Not published, and so not in force as this folder has them: ", "yellow"), ", ".join(names)
        )
        screen.tell("If this folder is up to date, run: ", (call.spell("publish"), "cyan"))
    return bool(names)


def checks(found: Sequence[Check]) -> None:
    for check in found:
        verdict = "ok" if check.ok else "broken" if check.definition_errors else "failed"
        screen.say((check.integration, "bold"), ": ", words.status(verdict))
        for error in (*check.definition_errors, *check.connection_errors):
            screen.say(("  Error: ", "red"), error)
        for note in check.notes:
            screen.say(("  Note: ", "dim"), note)
