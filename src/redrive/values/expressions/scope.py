"""Finds the names in an expression among a source's fields, and reads them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

import pyarrow as pa

from redrive.model.errors import IntegrationError
from redrive.model.types import TEXT, Field, Form, Kind, ValueType
from redrive.values.conversion import DOCUMENTS, Values
from redrive.values.documents import Path
from redrive.values.expressions.syntax import Node
from redrive.values.notation import Notation
from redrive.values.survey import Survey

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

    from redrive.values.reader import Reader


class Scope:
    def __init__(
        self, reader: Reader, root: Node, where: str, evaluate: Callable[[Node, pa.Table], Values]
    ) -> None:
        self._reader = reader
        self._evaluate = evaluate
        self._places = {node: self._resolve(node.path, where) for node in root.fields()}
        for field, path in self._places.values():
            reader.mention(field, path, where)

    @property
    def database(self) -> DuckDBPyConnection:
        return self._reader.database

    def fields(self, node: Node) -> list[Field]:
        return list(dict.fromkeys(self._places[each][0] for each in node.fields()))

    def name(self, node: Node) -> str:
        """How messages call it."""
        if node.op == "field":
            field, path = self._places[node]
            return str(node) if path else field.name
        text = str(node)
        is_wrapped = node.template[0].startswith("(") and node.template[-1].endswith(")")
        return text[1:-1] if is_wrapped else text

    def type_of(self, node: Node) -> ValueType:
        if self.is_json(node):
            return ValueType(Kind.JSON)
        type = self._reader.type_of(self._places[node][0]) or TEXT
        return TEXT if type.kind is Kind.OTHER else type

    def is_text(self, node: Node) -> bool:
        """Whether the source or `types:` says that a field is text, whatever it looks like."""
        if node.op != "field" or self.is_json(node):
            return False
        type = self._reader.type_of(self._places[node][0])
        return type is not None and type.kind is Kind.TEXT

    def is_json(self, node: Node) -> bool:
        """Whether a field's kind may differ from record to record."""
        if node.op != "field":
            return False
        field, path = self._places[node]
        return bool(path) or (field.form is Form.JSON and not self._reader.is_declared(field))

    def survey(self, node: Node) -> Survey:
        if node.op == "field" and not self._places[node][1]:
            return self._reader.survey(self._places[node][0])
        return self._reader.survey_of(
            f"({node})", self.fields(node), lambda table: self._evaluate(node, table)
        )

    def notation(self, node: Node) -> Notation:
        return self._reader.notation(self.survey(node), self.fields(node))

    def read(self, node: Node, table: pa.Table) -> dict[Node, Values]:
        """The values of each field in it."""
        return {each: self._read(each, table) for each in node.fields()}

    def absent(self, node: Node, table: pa.Table) -> pa.BooleanArray | None:
        return self._reader.absent(*self._places[node], table)

    def _read(self, node: Node, table: pa.Table) -> Values:
        field, path = self._places[node]
        if not path:
            return self._reader.read(field, table)
        return replace(self._reader.read_path(field, path, table), notation=self.notation(node))

    def _resolve(self, path: Path, where: str) -> tuple[Field, Path]:
        """The field that a path starts in, and the rest of the path. A field's own name may have dots."""
        for length in range(len(path), 1, -1):
            name = ".".join(map(str, path[:length]))
            found = [
                each for each in self._reader.candidates(name) if each.name.casefold() == name.casefold()
            ]
            if found:
                return self._inside(self._reader.field(name, where), path[length:], where)
        return self._inside(self._reader.field(str(path[0]), where), path[1:], where)

    def _inside(self, field: Field, path: Path, where: str) -> tuple[Field, Path]:
        type = self._reader.type_of(field) or TEXT
        if path and self._reader.fields and field.form is not Form.JSON and type.kind not in DOCUMENTS:
            raise IntegrationError(
                f'{where}: "{field.name}" has no parts. If it is JSON, set types: {{{field.name}: json}}.'
            )
        return field, path
