"""Reads one snapshot's saved text by the source's current options."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

import pyarrow as pa
import pyarrow.compute as pc

from redrive.definitions.reading import Reading
from redrive.definitions.section import Section
from redrive.model.batch import Snapshot
from redrive.model.errors import IntegrationError, suggest
from redrive.model.types import SHEET_NUMBER, Field, Form, Kind, ValueType, plain_name
from redrive.values import documents
from redrive.values.conversion import Values, blame, convert
from redrive.values.converted import Converted, Fault, blank, may_contain, trim, whole
from redrive.values.expressions import connect
from redrive.values.notation import Notation
from redrive.values.paths import Documents
from redrive.values.survey import Survey, uses_decimal_commas
from redrive.values.text import canonical_text

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

T = TypeVar("T")

FILE = Field("_file", Form.TYPED)

_SHEET_ERRORS = (
    "#N/A #DIV/0! #NAME? #NULL! #NUM! #REF! #VALUE! #SPILL! #CALC! #FIELD! #BLOCKED! #CONNECT! #BUSY! "
    "#UNKNOWN! #GETTING_DATA #ERROR!"
)
_SHEET_ERROR = Fault("is a spreadsheet error", "If it means that there is no value, list it under nulls.")


class Reader:
    def __init__(self, snapshot: Snapshot, reading: Section) -> None:
        self.snapshot = snapshot
        self.fields = snapshot.fields
        self.columns = snapshot.fields
        """The fields that map to a target's columns by name."""
        self.options = reading.parse(Reading)
        self._section = reading
        self._surveys: dict[str, Survey] = {}
        self._paths: defaultdict[Field, set[documents.Path]] = defaultdict(set)
        self._opened: tuple[pa.Table | None, dict[Field, Documents]] = (None, {})
        self._exact = {field.name: field for field in (FILE, *self.fields)}
        self._alike: dict[str, list[Field]] = {}
        for field in self.fields:
            self._alike.setdefault(plain_name(field.name), []).append(field)
        self._is_json = any(field.form is Form.JSON for field in self.fields)
        for name in self.options.types if self._is_json else ():
            if not self.candidates(name):  # JSON leaves out keys that have no value, perhaps in every record.
                self._exact[name] = Field(name, Form.JSON)
        self._types = self._by_field("types", self.options.types)
        self._decimals = self._by_field("decimal", self.options.decimal)
        self._date_formats = self._by_field("date_format", self.options.date_format)

    def over(self, view: Snapshot) -> Reader:
        """A reader of a view of the snapshot. Options by column still apply to the fields that it keeps."""
        kept = set(view.fields) & set(self.fields)
        options = dict(self._section.values)
        for option in ("types", "decimal", "date_format"):
            if isinstance(by_name := options.get(option), Mapping):
                options[option] = {
                    n: v for n, v in by_name.items() if kept.issuperset(self.candidates(str(n)))
                }
        return Reader(view, replace(self._section, values=options))

    def candidates(self, name: str) -> list[Field]:
        """The field of exactly this name, or else those that differ only in case, spaces and punctuation."""
        if name in self._exact:
            return [self._exact[name]]
        return self._alike.get(plain_name(name), []) if plain_name(name) else []

    def spellings(self, name: str) -> list[Field]:
        """The candidates, and with a JSON key its other spellings, which other records may use."""
        found = self.candidates(name)
        return self._alike.get(plain_name(name), found) if found and found[0].form is Form.JSON else found

    def field(self, name: str, where: str) -> Field:
        """The one field that a name at this place in a definition means. Raises IntegrationError."""
        found = self.candidates(name)
        if len(found) == 1:
            return found[0]
        if found:
            names = " and ".join(f'"{field.name}"' for field in found)
            raise IntegrationError(
                f'{where}: "{name}" could mean {names}. Write one exactly, in double quotes.'
            )
        if not self.fields:
            return Field(name)  # A source with no records may not know its fields, and none will be read.
        hint = suggest(name, (field.name for field in self.fields))
        if self._is_json:
            hint += " If it is a key that all records may lack, list it under the source's types."
        raise IntegrationError(f'{where}: the source has no column "{name}".{hint}')

    def mention(self, field: Field, path: documents.Path, where: str) -> None:
        """Told of each place that a rule or an expression reads."""
        if path:
            self._paths[field].add(path)

    def type_of(self, field: Field) -> ValueType | None:
        """The type that `types:` or the source gives to a field."""
        return self._types.get(field.name, field.type if field.form is Form.TYPED else None)

    def is_declared(self, field: Field) -> bool:
        return field.name in self._types

    def read(self, field: Field, table: pa.Table) -> Values:
        """The field's values in a batch or in a piece of the snapshot."""
        values = self._untyped(field, table)
        if (type := self._types.get(field.name)) is None:
            return values
        array, failures = convert(values, type, field.name)
        return Values(canonical_text(array, type), type.kind, values.notation, failures, values.from_json)

    def read_path(self, field: Field, path: documents.Path, table: pa.Table) -> Values:
        """The values at a path inside a field that holds JSON. Their notation is left to the caller."""
        opened = self._documents(field, table)
        found = opened.at(path)
        values = self._from_json(found.array, field.name, Notation())
        return replace(values, failures=values.failures | blame(found.faults, opened.texts, field.name))

    def absent(self, field: Field, path: documents.Path, table: pa.Table) -> pa.BooleanArray | None:
        """Says which records lack a JSON key, or one on a path inside it. Other fields are never absent."""
        if field.form is not Form.JSON:
            return None
        if field.name not in table.column_names:
            return pa.repeat(True, table.num_rows)
        lacks = documents.is_absent(self._saved(field, table))
        return (
            pc.or_(lacks, documents.is_absent(self._documents(field, table).at(path).array))
            if path
            else lacks
        )

    def _documents(self, field: Field, table: pa.Table) -> Documents:
        # The rules of a mapping come one after another, and often look into the same field.
        latest, opened = self._opened
        if latest is not table:
            _, opened = self._opened = (table, {})
        if field not in opened:
            is_json = field.form is Form.JSON
            saved = (
                documents.absent_as_null(self._saved(field, table))
                if is_json
                else self._untyped(field, table).text
            )
            opened[field] = Documents(saved, self._paths[field])
        return opened[field]

    def survey(self, field: Field) -> Survey:
        return self.survey_of(field.name, [field], lambda table: self._untyped(field, table))

    def survey_of(self, subject: str, fields: Sequence[Field], read: Callable[[pa.Table], Values]) -> Survey:
        """The survey of whatever `read` makes of these fields, kept under the name `subject`."""

        def texts() -> Iterator[pa.Array]:
            for table in self.scan(fields):
                yield from (text for kind, _, text in read(table).by_kind() if kind is Kind.TEXT)

        if subject not in self._surveys:
            self._surveys[subject] = Survey(self.snapshot, subject, texts, lambda: self._has_decimal_commas)
        return self._surveys[subject]

    def notation(self, survey: Survey, fields: Sequence[Field]) -> Notation:
        """Of text that comes from these fields. An option set for them applies where they agree on it."""

        def option(by_field: Mapping[str, str], general: object) -> str | None:
            found = {by_field[field.name] for field in fields if field.name in by_field}
            return general if isinstance(general, str) else found.pop() if len(found) == 1 else None

        return Notation(
            self.options.timezone,
            option(self._decimals, self.options.decimal),
            option(self._date_formats, self.options.date_format),
            mark=lambda: survey.mark,
            order=lambda: survey.order,
            saw_point=survey.note_point,
        )

    def scan(self, fields: Sequence[Field]) -> Iterator[pa.Table]:
        if not self.fields:
            return iter(())
        return self.snapshot.scan([field.name for field in fields] or [self.fields[0].name])

    @cached_property
    def database(self) -> DuckDBPyConnection:
        """Where this snapshot's expressions are worked out."""
        return connect(self.options.timezone or "UTC")

    def _by_field(self, option: str, value: Mapping[str, T] | str | None) -> dict[str, T]:
        if not isinstance(value, Mapping):
            return {}
        return {
            self.field(name, self._section.where(option, name)).name: each for name, each in value.items()
        }

    def _saved(self, field: Field, table: pa.Table) -> pa.Array:
        if field.name not in table.column_names:
            return pa.nulls(table.num_rows, pa.string())
        text = whole(table[field.name])
        return text if text.type == pa.string() else text.cast(pa.string())

    def _untyped(self, field: Field, table: pa.Table) -> Values:
        text = self._saved(field, table)
        notation = self.notation(self.survey(field), [field])
        if field.form is Form.JSON:
            return self._from_json(text, field.name, notation)
        if field.form is Form.TYPED:
            if field.type.kind is Kind.TEXT:
                return Values(self._without_nulls(text), Kind.TEXT, notation)
            # What only its own database understands is read like any text.
            return Values(text, Kind.TEXT if field.type.kind is Kind.OTHER else field.type.kind, notation)
        if field.form is Form.CELL:
            return Values(self._cells(text), Kind.TEXT, notation)
        kinds = Kind.TEXT
        if may_contain(text, SHEET_NUMBER):
            is_number = pc.starts_with(text, SHEET_NUMBER).fill_null(False)
            kinds = pc.if_else(is_number, Kind.DECIMAL.value, Kind.TEXT.value)
            text = pc.utf8_ltrim(text, SHEET_NUMBER)
        text = self._cells(text)
        checked = Converted(text).refuse(pc.is_in(text, pa.array(_SHEET_ERRORS.split())), _SHEET_ERROR)
        return Values(
            checked.array, kinds, notation, blame(checked.faults, text, field.name), among_texts=True
        )

    def _cells(self, text: pa.Array) -> pa.Array:
        if self.options.trim:
            text = trim(text)
        return self._without_nulls(blank(text, pc.equal(pc.binary_length(text), pa.scalar(0, pa.int32()))))

    def _without_nulls(self, text: pa.Array) -> pa.Array:
        return blank(text, pc.is_in(text, pa.array(self.options.nulls))) if self.options.nulls else text

    def _from_json(self, saved: pa.Array, name: str, notation: Notation) -> Values:
        text, kinds = documents.unpack(saved)
        failures = blame(text.faults, saved, name)
        return Values(
            self._without_nulls(text.array), kinds, notation, failures, from_json=True, among_texts=True
        )

    @cached_property
    def _has_decimal_commas(self) -> bool:
        """In a file that has them anywhere, `1.234` may well be a thousand and more."""
        cells = [field for field in self.fields if field.form in (Form.CELL, Form.SHEET)]
        with_commas: set[Field] = set()
        for table in self.scan(cells) if cells else ():
            with_commas.update(field for field in cells if may_contain(self._saved(field, table), ","))
        return any(
            uses_decimal_commas(self._untyped(field, table).text for table in self.scan([field]))
            for field in with_commas
        )
