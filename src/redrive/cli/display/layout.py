"""Tables, lists of facts and next steps. On a terminal they fit its width; elsewhere nothing is cut."""

import sys
from collections.abc import Iterable, Iterator, Sequence, Sized
from dataclasses import dataclass
from itertools import islice
from typing import Literal, TypeVar

from redrive.cli import screen
from redrive.cli.screen import Part

PAGE = 20

Item = TypeVar("Item")
Cell = Part | list[Part]


@dataclass(frozen=True)
class Column:
    title: str = ""
    holds: Literal["word", "number", "prose"] = "word"
    """Numbers stand to the right. Prose is wrapped to make room for the rest."""


def table(columns: Sequence[Column], rows: Iterable[Sequence[Cell]]) -> None:
    """A column in which every cell is empty is left out."""
    cells = [[cell if isinstance(cell, list) else [cell] for cell in row] for row in rows]
    used = [index for index in range(len(columns)) if any(screen.plain(row[index]) for row in cells)]
    if any(column.title for column in columns):
        cells.insert(0, [[(column.title.upper(), "dim")] for column in columns])
    lay_out = _fitted if sys.stdout.isatty() else _plain
    lay_out([columns[index] for index in used], [[row[index] for index in used] for row in cells])


def facts(pairs: Iterable[tuple[str, Cell | None]]) -> None:
    table([Column(), Column(holds="prose")], [[(name, "dim"), fact] for name, fact in pairs if fact])


def next_steps(*steps: tuple[str, str]) -> None:
    """Each is a purpose and the command that serves it."""
    if steps:
        screen.say()
    width = max((len(purpose) for purpose, _ in steps), default=0) + 2
    for purpose, command in steps:
        screen.say((f"{purpose}:".ljust(width), "dim"), (command, "cyan"), wrap=False)


def first_page(items: Iterator[Item], limit: int | None) -> tuple[list[Item], bool]:
    """And whether there are more."""
    return list(islice(items, limit or PAGE)), next(items, None) is not None


def more_after(page: Sized) -> None:
    hint = f"These are the first {len(page):,}. See more with --limit N, or all with --csv or --json."
    screen.tell((hint, "dim"))


def _plain(columns: Sequence[Column], rows: Sequence[Sequence[list[Part]]]) -> None:
    texts = [[screen.plain(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*texts, strict=True)]
    for row in texts:
        padded = (
            text.rjust(width) if column.holds == "number" else text.ljust(width)
            for text, width, column in zip(row, widths, columns, strict=True)
        )
        screen.say("  ".join(padded).rstrip())


def _fitted(columns: Sequence[Column], rows: Sequence[Sequence[list[Part]]]) -> None:
    from rich.table import Table

    grid = Table.grid(padding=(0, 2))
    for column in columns:
        prose = column.holds == "prose"
        grid.add_column(
            justify="right" if column.holds == "number" else "left",
            no_wrap=not prose,
            max_width=None if prose else 32,
            overflow="fold" if prose else "ellipsis",
        )
    for row in rows:
        grid.add_row(*map(screen.styled, row))
    screen.draw(grid, sys.stdout)
