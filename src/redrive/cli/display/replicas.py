"""Cursors, and how a target compares with its source."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from redrive.cli import screen
from redrive.cli.display import layout
from redrive.cli.display.layout import Column

if TYPE_CHECKING:
    from redrive.model.replicas import Compared, Cursor


def cursors(found: Sequence["Cursor"]) -> None:
    unset = ("none: the next run reads everything", "dim")
    layout.table(
        [Column("Object"), Column("Side"), Column("Last sync time", "prose")],
        [[each.object, each.side or "", each.last_sync_time or unset] for each in found],
    )


def differs(compared: "Compared") -> bool:
    return bool(compared.missing or compared.extra or compared.different)


def comparison(objects: Sequence["Compared"]) -> None:
    counts = [Column(title, "number") for title in ("Missing", "Extra", "Different")]
    layout.table(
        [Column("Object"), *counts, Column("For example", "prose")],
        [
            [
                each.object,
                *(f"{n:,}" for n in (each.missing, each.extra, each.different)),
                "; ".join(each.examples),
            ]
            for each in objects
        ],
    )
    if not any(map(differs, objects)):
        screen.say(("The target equals the source.", "green"))
