"""Reads a source to its end, and lays out what came."""

from dataclasses import dataclass

from redrive.connectors.connection import Site
from redrive.connectors.files import local
from redrive.definitions.section import Section
from redrive.model.source import Capture
from redrive.model.types import SHEET_NUMBER


@dataclass
class Result:
    pieces: list
    notes: list

    @property
    def names(self):
        return list(dict.fromkeys(field.name for piece in self.pieces for field in piece.fields))

    @property
    def records(self):
        return [record for piece in self.pieces for record in piece.values.to_pylist()]

    @property
    def rows(self):
        return [list(record.values()) for record in self.records]

    @property
    def lines(self):
        return [line for piece in self.pieces for line in piece.lines.to_pylist()]

    @property
    def unreadable(self):
        """By position among all the records."""
        found, start = {}, 0
        for piece in self.pieces:
            found |= {start + position: fault for position, fault in (piece.unreadable or {}).items()}
            start += piece.values.num_rows
        return found


def connect(folder, **site):
    return local.connect(Section({}), Site(folder, folder / ".state", **site))


def read_source(connection, file, wants=lambda file: True, **options):
    notes = []
    source = connection.source(Section({"file": file, **options}))
    return Result(list(source.read(Capture(wants, notes.append))), notes)


def number(digits):
    return SHEET_NUMBER + digits
