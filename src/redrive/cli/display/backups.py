"""What a backup holds, and what a restore leaves for a person to decide."""

from collections.abc import Iterator

from redrive.cli import screen
from redrive.cli.display import layout, words
from redrive.cli.options import Call
from redrive.model.backups import Backup, Hold, Restore
from redrive.model.words import plural

_LEDGERS = {"sqlite": "SQLite", "postgresql": "PostgreSQL"}


def backup(made: Backup) -> None:
    contents = plural(made.runs, "run")
    if made.snapshot_files:  # Small snapshots are inside the ledger.
        contents += f" and {plural(made.snapshot_files, 'snapshot file')}"
    size = f"{made.bytes / 1e3:.0f} kB" if made.bytes < 1e6 else f"{made.bytes / 1e6:,.1f} MB"
    screen.say(f"Saved {contents} in {made.file} ({size}). Keep .env safe apart from it.")
    if made.missing:
        lost = plural(len(made.missing), "file")
        screen.say((f"The snapshot store has lost {lost}, such as {made.missing[0]}.", "red"))


def restore(restored: Restore, call: Call) -> None:
    screen.say(f"Restored {plural(restored.runs, 'run')}, as of {words.moment(restored.made_at)}.")
    layout.facts(
        [
            ("Ledger", _LEDGERS[restored.ledger]),
            ("Snapshots", restored.snapshots),
            ("Next run", str(restored.next_run)),
            ("Lost", (restored.lost_runs and f"{plural(restored.lost_runs, 'run')} made since") or None),
            ("Erased again", words.runs(restored.purged) if restored.purged else None),
            ("Replaced definitions", restored.set_aside),
            ("Yours to delete", restored.left_behind),
        ]
    )
    screen.say()
    for hold in restored.held:
        for line in _about(hold):
            screen.say((f"{hold.integration}: ", "yellow"), line)
    if not restored.held:
        screen.say("Nothing is held: nothing that waits can have been written since the backup.")
    elif name := next((hold.integration for hold in restored.held if hold.records or hold.next_run), None):
        screen.say(
            "Compare held records with their target. One that is sent may repeat or undo a later write."
        )
        layout.next_steps(
            ("See them", call.spell("records", "--integration", name)),
            ("Give up those that are there", call.spell("dismiss", "RUN", "--record", "OBJECT:NUMBER")),
            ("Send the rest", call.spell("replay", "--integration", name, "--in-doubt")),
        )


def _about(hold: Hold) -> Iterator[str]:
    if hold.unanswered:
        yield f"it delivers nothing until its targets can say what was written since. {hold.unanswered}"
    if hold.records:
        yield f"it may have written since the backup. In doubt: {plural(hold.records, 'record')}."
    if hold.next_run:
        yield f"its next run may read again what was delivered, so it will hold {', '.join(hold.next_run)}."
