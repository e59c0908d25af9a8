"""Takes an export of records back, as corrections."""

from collections.abc import Iterator
from pathlib import Path

from redrive.connectors import registry
from redrive.connectors.connection import Site
from redrive.definitions.section import Section
from redrive.engine.context import Context
from redrive.engine.editing import Correction, Corrections
from redrive.history import export
from redrive.history.values import as_cell
from redrive.ledger import runs
from redrive.ledger.snapshots import Snapshot
from redrive.model.errors import IntegrationError, UsageError
from redrive.model.selection import LARGEST_NUMBER, parse_record
from redrive.model.source import Capture
from redrive.model.types import plain_name


def corrections_in(context: Context, run: int, file: Path) -> Corrections:
    origin = runs.get(context.ledger, run).origin
    snapshots = Snapshot.of_run(context.ledger, origin).items()
    fields = {object: {plain_name(field.name) for field in snapshot.fields} for object, snapshot in snapshots}
    # An export of several objects has the columns of all of them.
    foreign = {object: set().union(*fields.values()) - own for object, own in fields.items()}
    corrections = {}
    for row in _rows(context, file):
        if missing := [name for name in export.IDENTITY if name not in row]:
            raise UsageError(f"{file} has no column {missing[0]}. Start from: redrive records {origin} --csv")
        of, object, number = (export.unguarded(row[name]).strip() for name in export.IDENTITY)
        if of != str(origin):
            raise UsageError(f'{file} has a record of run "{of}", and you are editing run {origin}.')
        values = {
            export.field_under(heading): export.unguarded(cell)
            for heading, cell in row.items()
            if heading not in export.ABOUT and plain_name(heading) not in foreign.get(object, ())
        }
        edits = row.get(export.EDITS, "").strip()
        exported_after = int(edits) if edits.isdecimal() and len(edits) < 10 else LARGEST_NUMBER
        corrections[parse_record(f"{object}:{number}")] = Correction(values, exported_after)
    return corrections


def _rows(context: Context, file: Path) -> Iterator[dict[str, str]]:
    """Through the same reader as any source, so it may come back as a spreadsheet saves it."""
    connection = registry.connect("file", Section({}), Site(file.parent, context.folder.state))
    try:
        for piece in connection.source(Section({"file": file.name})).read(Capture()):
            for position, fault in (piece.unreadable or {}).items():
                raise UsageError(f"{file} line {piece.lines and piece.lines[position]}: {fault.message}")
            for row in piece.values.to_pylist():
                cells = zip(piece.fields, row.values(), strict=True)
                yield {field.name.strip(): as_cell(field, text) for field, text in cells}
    except IntegrationError as error:
        what = str(error).partition(" Set ")[0]  # A source's options cannot be set here.
        raise UsageError(f"{what} Save the file as CSV in UTF-8, or as a workbook.") from None
