"""Takes an export of records back, as corrections."""

from collections.abc import Iterator
from pathlib import Path

from redrive.connectors import registry
from redrive.connectors.connection import Site
from redrive.definitions.section import Section
from redrive.engine.context import Context
from redrive.engine.repairs.editing import Correction, Corrections
from redrive.history import export
from redrive.history.values import as_text, shown
from redrive.ledger import runs
from redrive.ledger.snapshots import Snapshot
from redrive.model.errors import IntegrationError, UsageError
from redrive.model.selection import LARGEST_NUMBER, parse_record
from redrive.model.source import Capture
from redrive.model.types import plain_name

_ROWS_AT_ONCE = 5_000


def corrections_in(context: Context, run: int, file: Path) -> Iterator[Corrections]:
    """Some at a time, since an export may be as large as its run."""
    origin = runs.get(context.ledger, run).origin
    snapshots = Snapshot.of_run(context.ledger, origin).items()
    fields = {object: {plain_name(field.name) for field in snapshot.fields} for object, snapshot in snapshots}
    # An export of several objects has the columns of all of them.
    foreign = {object: set().union(*fields.values()) - own for object, own in fields.items()}
    for rows in _rows(context, file):
        headings = list(rows[0])
        if missing := [name for name in export.IDENTITY if name not in headings]:
            raise UsageError(f"{file} has no column {missing[0]}. Start from: redrive records {origin} --csv")
        names = {object: _names(headings, others) for object, others in foreign.items()}
        corrections = {}
        for row in rows:
            of, object, number = (export.unguarded(row[name]).strip() for name in export.IDENTITY)
            if of != str(origin):
                raise UsageError(f'{file} has a record of run "{of}", and you are editing run {origin}.')
            values = {name: export.unguarded(row[heading]) for heading, name in names.get(object, ())}
            edits = row.get(export.EDITS, "").strip()
            exported_after = int(edits) if edits.isdecimal() and len(edits) < 10 else LARGEST_NUMBER
            corrections[parse_record(f"{object}:{number}")] = Correction(values, exported_after)
        yield corrections


def _names(headings: list[str], foreign: set[str]) -> list[tuple[str, str]]:
    """Each heading that stands for one of an object's fields, with that field's name."""
    own = (each for each in headings if each not in export.ABOUT and plain_name(each) not in foreign)
    return [(heading, export.field_under(heading)) for heading in own]


def _rows(context: Context, file: Path) -> Iterator[list[dict[str, str]]]:
    """Through the same reader as any source, so it may come back as a spreadsheet saves it."""
    connection = registry.connect("file", Section({}), Site(file.parent, context.folder.state))
    try:
        for piece in connection.source(Section({"file": file.name})).read(Capture()):
            for position, fault in (piece.unreadable or {}).items():
                raise UsageError(f"{file} line {piece.lines and piece.lines[position]}: {fault.message}")
            headings = [field.name.strip() for field in piece.fields]
            for start in range(0, piece.values.num_rows, _ROWS_AT_ONCE):
                rows = shown(piece.fields, piece.values.slice(start, _ROWS_AT_ONCE))
                yield [dict(zip(headings, map(as_text, row.values()), strict=True)) for row in rows]
    except IntegrationError as error:
        what = str(error).partition(" Set ")[0]  # A source's options cannot be set here.
        raise UsageError(f"{what} Save the file as CSV in UTF-8, or as a workbook.") from None
