"""Records as CSV, safe to open in a spreadsheet and fit to come back as edits."""

import csv
import re
from typing import TextIO

from redrive.history import records
from redrive.history.values import as_text
from redrive.ledger import groups
from redrive.ledger.ledger import Ledger
from redrive.ledger.snapshots import Snapshot
from redrive.model.selection import Selection

IDENTITY = ("_run", "_object", "_number")
EDITS = "_edits"
ABOUT = (*IDENTITY, "_line", "_status", "_cause", "_error", EDITS)
"""The columns before the records' own fields."""

# A leading apostrophe is guarded too, so that taking one off again is always right.
_FORMULA = re.compile(r"(?![-+][0-9.,]+\Z)\s*[-+=@']|[\t\r]")


def write(ledger: Ledger, selection: Selection, search: str | None, file: TextIO) -> None:
    found, names = records.find(ledger, selection, search), _field_names(ledger, selection)
    writer = csv.writer(file)
    writer.writerow([*ABOUT, *(f"'{name}" if name in ABOUT else guarded(name) for name in names)])
    for record in found:
        values, error = record.values or {}, record.error
        about = (record.run, guarded(record.object), record.number, record.line, record.status)
        cause = (error.cause, guarded(error.message)) if error else (None, None)
        cells = [guarded(as_text(values.get(name))) for name in names]
        writer.writerow([*about, *cause, record.edit.count if record.edit else 0, *cells])


def field_under(heading: str) -> str:
    return heading[1:] if heading[1:] in ABOUT and heading.startswith("'") else unguarded(heading)


def guarded(text: str) -> str:
    """With an apostrophe before what a spreadsheet would run as a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def unguarded(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text, 1) else text


def _field_names(ledger: Ledger, selection: Selection) -> list[str]:
    names: dict[str, None] = {}
    for run in records.chosen_runs(ledger, selection):
        objects = {group.piece.object for group, _ in groups.select(ledger, run, selection)}
        for object, snapshot in Snapshot.of_run(ledger, run.origin).items() if objects else ():
            if object in objects:
                names |= dict.fromkeys(field.name for field in snapshot.fields)
    return list(names | {records.TEXT_FIELD: None})
