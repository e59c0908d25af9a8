"""Records, their attempts and their causes."""

from collections.abc import Sequence

from redrive.cli import screen
from redrive.cli.display import layout, words
from redrive.cli.display.layout import Cell, Column
from redrive.model.views import Attempt, Cause, Record

LONGEST_MESSAGE = 400
LONGEST_VALUE = 2_000


def label(record: Record) -> str:
    return f"{record.object}:{record.number}"


def table(records: Sequence[Record]) -> None:
    columns = [
        Column("Run", "number"),
        Column("Record"),
        Column("Line", "number"),
        Column("Status"),
        Column("Next attempt"),
        Column("Details", "prose"),
    ]
    rows: list[list[Cell]] = [
        [
            str(record.run),
            label(record),
            str(record.line or ""),
            words.status(record.status),
            words.moment(record.next_attempt_at) if record.next_attempt_at else "",
            _gist(record),
        ]
        for record in records
    ]
    layout.table(columns, rows)


def details(record: Record, attempts: Sequence[Attempt]) -> None:
    screen.say((f"Record {label(record)} of run {record.run}", "bold"), ": ", words.status(record.status))
    screen.say()
    error, edit = record.error, record.edit
    layout.facts(
        [
            ("From", " ".join(filter(None, [record.file, f"line {record.line}" if record.line else None]))),
            ("Error", error.message if error else None),
            ("Cause", error.cause + (f" ({error.kind})" if error.kind else "") if error else None),
            ("Edited", f"{words.moment(edit.at)} by {edit.by}" if edit else None),
            ("Next attempt", words.moment(record.next_attempt_at) if record.next_attempt_at else None),
            ("Values", "no longer saved" if record.values is None else None),
        ]
    )
    if record.values:
        screen.say()
        original = edit.original if edit else {}
        layout.table(
            [Column("Field"), Column("Value", "prose"), Column("Was", "prose")],
            [
                [name, _value(value), _value(original[name]) if name in original else ""]
                for name, value in record.values.items()
            ],
        )
    if attempts:
        screen.say()
        _attempts(attempts)


def causes(found: Sequence[Cause]) -> None:
    columns = [Column("Records", "number"), Column("Cause"), Column("Object"), Column("For example", "prose")]
    several = len({cause.integration for cause in found}) > 1
    rows: list[list[Cell]] = [
        [
            (f"{cause.count:,}", "bold"),
            cause.id,
            f"{cause.integration}/{cause.object}" if several else cause.object,
            words.shorten(cause.example or cause.reason, LONGEST_MESSAGE),
        ]
        for cause in found
    ]
    layout.table(columns, rows)


def _attempts(attempts: Sequence[Attempt]) -> None:
    columns = [
        Column("When"),
        Column("Run", "number"),
        Column("By"),
        Column("Status"),
        Column("Error", "prose"),
    ]
    rows: list[list[Cell]] = [
        [
            words.moment(attempt.at),
            str(attempt.run or ""),
            attempt.by or "",
            words.status(attempt.status),
            attempt.error.message if attempt.error else "",
        ]
        for attempt in attempts
    ]
    layout.table(columns, rows)


def _gist(record: Record) -> Cell:
    if record.error:
        edited = " (edited)" if record.edit else ""
        return [words.shorten(record.error.message, LONGEST_MESSAGE), (edited, "dim")]
    return (words.values(record.values or {}, 100), "dim")


def _value(given: object) -> Cell:
    shown = words.value(given)
    return words.shorten(shown, LONGEST_VALUE) if isinstance(shown, str) else shown
