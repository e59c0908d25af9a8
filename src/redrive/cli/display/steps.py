"""What each step of a flow did for one record."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from redrive.cli import screen
from redrive.cli.display import layout, words
from redrive.cli.display.layout import Cell, Column
from redrive.model.views import to_json

if TYPE_CHECKING:
    from redrive.history.steps import StepView

LONGEST_DOCUMENT = 400
FIRST_ITEMS = 10


def table(steps: Sequence["StepView"]) -> None:
    rows = []
    for step in steps:
        rows += _rows(step.name, step)
        # Items that went wrong are shown wherever they are in the list.
        shown = sorted(enumerate(step.items, 1), key=lambda each: not each[1].error)[:FIRST_ITEMS]
        for number, item in sorted(shown, key=lambda each: each[0]):
            rows += _rows(f"  item {number}", item)
        if more := len(step.items) - len(shown):
            rows.append(["", "", "", (f"and {more:,} more: see them with --json", "dim")])
    if rows:
        screen.say()
        layout.table([Column("Step"), Column("Status"), Column(), Column("Details", "prose")], rows)


def _rows(name: str, step: "StepView") -> list[list[Cell]]:
    documents = {} if step.items else {"in": step.input, "out": step.output}
    details: list[tuple[Cell, Cell]] = [
        ((label, "dim"), words.shorten(to_json(document), LONGEST_DOCUMENT))
        for label, document in documents.items()
        if document is not None
    ]
    if step.error:
        details.append((("error", "red"), step.error))
    first, *others = details or [("", "")]
    return [
        [name, words.status(step.status.replace("_", " ")), *first],
        *(["", "", *each] for each in others),
    ]
