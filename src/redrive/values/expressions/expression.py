"""An expression bound to one snapshot's fields."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc

from redrive.model.outcomes import Outcome, quote
from redrive.model.types import TEXT, Kind, ValueType
from redrive.values.conversion import MOMENTS, Failures, Values, blame, convert
from redrive.values.converted import blank, groups, interleave, mask_of, relocate
from redrive.values.expressions import operands, query
from redrive.values.expressions.database import ExpressionError
from redrive.values.expressions.operands import MOMENT, NUMBER
from redrive.values.expressions.planning import DIVISIONS, RANDOM, Planner
from redrive.values.expressions.scope import Scope
from redrive.values.expressions.syntax import Node, parse
from redrive.values.expressions.terms import Term

if TYPE_CHECKING:
    from redrive.values.reader import Reader

_NULL = "null"


class Expression:
    def __init__(self, source: str, reader: Reader, where: str, want: ValueType | None = None) -> None:
        """`where` is its file and line. `want` is the type that its results are for, if that is known.

        Raises ExpressionError, or IntegrationError if it names a field that the source lacks.
        """
        self._root = parse(source)
        self._want = want
        self._scope = Scope(reader, self._root, where, self._evaluate_part)
        self._plans: dict[tuple[Node, tuple[str, ...]], Term] = {}
        self.reads = tuple(field.name for field in self._scope.fields(self._root))
        self.is_cast = self._root.op in ("cast", "try_cast")
        """Whether the user has said what its type is."""
        self.type = self._own_type()
        """What its results are by themselves. JSON if that differs from record to record."""

    def evaluate(self, table: pa.Table, length: int) -> Values:
        """The result for each of `length` records. The table has the fields in `reads`, which may be none."""
        values = self._evaluate(self._root, self._scope.read(self._root, table), length)
        from_json = self.type.kind is Kind.JSON or any(map(self._scope.is_json, self._root.fields()))
        return replace(values, from_json=from_json)

    def absent(self, table: pa.Table) -> pa.BooleanArray | None:
        """Says which records lack the JSON key that it names. Anything more than a name has a value."""
        return self._scope.absent(self._root, table) if self._root.op == "field" else None

    def _own_type(self) -> ValueType:
        nodes = self._root.fields()
        if self._root.op == "field":
            return self._scope.type_of(self._root)
        kinds = [_NULL if self._scope.is_json(node) else self._scope.type_of(node).kind for node in nodes]
        term = self._plan(self._root, tuple(kinds))
        varies = term.kind in MOMENTS and any(each.use == MOMENT for each in term.inputs)
        if (_NULL in kinds or varies) and not self.is_cast:
            return ValueType(Kind.JSON)
        return TEXT if term.kind is None or term.kind is Kind.OTHER else ValueType(term.kind)

    def _plan(self, node: Node, kinds: tuple[str, ...]) -> Term:
        if (node, kinds) not in self._plans:
            known = {n: None if k == _NULL else Kind(k) for n, k in zip(node.fields(), kinds, strict=True)}
            want = self._want if node == self._root else None
            self._plans[node, kinds] = Planner(self._scope, known).plan(node, want)
        return self._plans[node, kinds]

    def _evaluate_part(self, node: Node, table: pa.Table) -> Values:
        return self._evaluate(node, self._scope.read(node, table), table.num_rows)

    def _evaluate(self, node: Node, fields: Mapping[Node, Values], length: int) -> Values:
        """One plan for each combination of kinds that the JSON values have."""
        if node.op == "field":
            return fields[node]
        notation = self._scope.notation(node)
        if node.op == "string" or not length:
            return Values(pa.repeat(node.text, length), Kind.TEXT, notation.canonical())
        nodes = node.fields()
        positions, parts = [], []
        for kinds, places in groups([self._kinds(each, fields[each]) for each in nodes], length):
            chosen = {each: fields[each].take(places) for each in nodes}
            for rows, part in self._run(node, kinds, chosen, len(places)):
                positions.append(places.take(rows))
                parts.append(part)
        return replace(_combine(positions, parts), notation=notation)

    def _kinds(self, node: Node, values: Values) -> str | pa.Array:
        if not self._scope.is_json(node):
            return self._scope.type_of(node).kind
        return (
            pc.if_else(values.text.is_null(), _NULL, values.kinds) if values.text.null_count else values.kinds
        )

    def _run(
        self, node: Node, kinds: tuple[str, ...], fields: Mapping[Node, Values], length: int
    ) -> Iterator[tuple[pa.Array, Values]]:
        """One query for each combination of types that the operands have."""
        try:
            term = self._plan(node, kinds)
        except ExpressionError as error:
            yield pa.arange(0, length), self._failed(node, fields, pa.arange(0, length), error)
            return
        arrays, types, certain, possible = self._prepare(term, fields, length)
        table = pa.table(arrays | {"_row": pa.arange(0, length)})
        doomed = pc.if_else(mask_of(certain, length), "doomed", "") if certain else ""
        for (is_doomed, *chosen), places in groups([doomed, *types.values()], length):
            if is_doomed:
                failures = dict(enumerate(map(certain.__getitem__, places.to_pylist())))
                yield places, Values(pa.nulls(len(places), pa.string()), failures=failures)
                continue
            columns = {name: name for name in table.column_names}
            columns |= {name: f"cast({name} as {type})" for name, type in zip(types, chosen, strict=True)}
            columns |= {each.name: each.node.op for each in term.inputs if each.name not in types}
            try:
                rows = table if len(places) == length else table.take(places)
                text, kind, broken = query.run(self._scope.database, term, rows, columns)
            except ExpressionError as error:
                yield places, self._failed(node, fields, places, error)
                continue
            indices = pc.indices_nonzero(broken)
            explained = self._explain(node, fields, places.take(indices), possible)
            yield places, Values(text, kind, failures=dict(zip(indices.to_pylist(), explained, strict=True)))

    def _prepare(
        self, term: Term, fields: Mapping[Node, Values], length: int
    ) -> tuple[dict[str, pa.Array], dict[str, str | pa.Array], Failures, Failures]:
        """The inputs and their SQL types, the failures that are certain, and those that may come to pass."""
        arrays, types = {}, {}
        certain: Failures = {}
        possible: Failures = {}
        for each in term.inputs:
            if each.node.op in RANDOM and each.type == RANDOM[each.node.op]:
                continue
            divides = each.node.op in DIVISIONS and each.use == NUMBER
            values = (self._divide if divides else self._evaluate)(each.node, fields, length)
            operand = operands.prepare(values, each.use, each.type)
            failures = (
                blame(operand.converted.faults, values.text, self._scope.name(each.node)) | values.failures
            )
            arrays[each.name], types[each.name] = operand.converted.array, operand.types
            if each.guarded:
                arrays[f"{each.name}_sound"] = pc.invert(mask_of(failures, length)).cast(pa.int32())
                possible = failures | possible
            else:
                certain = failures | certain
        return arrays, types, certain, possible

    def _divide(self, node: Node, fields: Mapping[Node, Values], length: int) -> Values:
        (dividends, failures), (divisors, more) = (
            convert(self._evaluate(child, fields, length), NUMBER, self._scope.name(child))
            for child in node.children
        )
        by_zero = pc.and_(pc.equal(pc.ascii_trim(divisors, "0."), ""), dividends.is_valid())
        places = pc.indices_nonzero(by_zero)
        zeros = self._explain(node, fields, places, {}, "divides by zero")
        pairs = zip(dividends.to_pylist(), blank(divisors, by_zero).to_pylist(), strict=True)
        text = [a and b and operands.quotient(a, b, whole=node.op != "/()") for a, b in pairs]
        failures = dict(zip(places.to_pylist(), zeros, strict=True)) | more | failures
        return Values(pa.array(text, pa.string()), Kind.DECIMAL, failures=failures)

    def _failed(
        self, node: Node, fields: Mapping[Node, Values], places: pa.Array, error: Exception
    ) -> Values:
        outcomes = [
            each._replace(message=f"{each.message} {error}")
            for each in self._explain(node, fields, places, {})
        ]
        return Values(pa.nulls(len(places), pa.string()), failures=dict(enumerate(outcomes)))

    def _explain(
        self,
        node: Node,
        fields: Mapping[Node, Values],
        places: pa.Array,
        known: Failures,
        reason: str = "cannot be worked out",
    ) -> list[Outcome]:
        """An outcome for each place: the known one, or one that shows what went into the expression."""
        shown = {self._scope.name(each): fields[each].text.take(places).to_pylist() for each in node.fields()}
        start = f"{self._scope.name(node)} {reason}"

        def describe(index: int) -> Outcome:
            given = ", ".join(
                f"{n} {'NULL' if v[index] is None else quote(v[index])}" for n, v in shown.items()
            )
            return Outcome(reason, f"{start} for {given}." if given else f"{start}.")

        return [known.get(place) or describe(index) for index, place in enumerate(places.to_pylist())]


def _combine(positions: Sequence[pa.Array], parts: Sequence[Values]) -> Values:
    found = {part.kinds for part in parts if part.text.null_count < len(part.text)} or {Kind.TEXT}
    if len(found) == 1:
        kinds = found.pop()
    else:
        kinds = interleave(positions, [pa.repeat(str(part.kinds), len(part.text)) for part in parts])
    text = interleave(positions, [part.text for part in parts])
    return Values(text, kinds, failures=relocate(positions, [part.failures for part in parts]))
