"""Rewrites an expression to take each cell already converted for its use.

DuckDB is never left to cast a cell, because its casts round, and drop offsets.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from itertools import islice, product

from redrive.model.types import TEXT, Kind, ValueType
from redrive.values.conversion import MOMENTS, NUMBERS
from redrive.values.expressions import operands, uses
from redrive.values.expressions.database import ExpressionError
from redrive.values.expressions.operands import BOOLEAN, MOMENT, NUMBER, TIME, use_of
from redrive.values.expressions.scope import Scope
from redrive.values.expressions.syntax import Node
from redrive.values.expressions.terms import NULL, Input, Term, align, bind, inputs_of, literal_as

DIVISIONS = ("/()", "//()", "divide()")
RANDOM = {
    "uuid()": "UUID",
    "uuidv4()": "UUID",
    "uuidv7()": "UUID",
    "gen_random_uuid()": "UUID",
    "random()": "DOUBLE",
}

_CHOICES = ("CASE_EXPR", "OPERATOR_COALESCE", "if()")
_MOST_ATTEMPTS = 200


class Planner:
    def __init__(self, scope: Scope, kinds: Mapping[Node, Kind | None]) -> None:
        """`kinds` has the kind of every field in the records to be planned for, or None where it is NULL."""
        self._scope = scope
        self._kinds = kinds
        self._inputs: dict[tuple[Node, ValueType, bool], Input] = {}
        self._planned: dict[tuple[Node, bool], Term] = {}

    def plan(self, node: Node, want: ValueType | None) -> Term:
        """`want` is what the result is for. It settles a choice between text and something else."""
        return self._choice(node, want, False) if node.op in _CHOICES else self._own(node, False)

    def _own(self, node: Node, guarded: bool) -> Term:
        """The node as the type that it has by itself."""
        if (node, guarded) not in self._planned:
            self._planned[node, guarded] = self._rewrite(node, guarded)
        return self._planned[node, guarded]

    def _rewrite(self, node: Node, guarded: bool) -> Term:
        if node.op == "field":
            kind = self._kinds[node]
            term = self._input(node, use_of(kind or Kind.TEXT) or TEXT, guarded)
            return term if kind else replace(term, type=NULL)
        if node.op in RANDOM:
            return self._input(node, operands.value_type(RANDOM[node.op]), False)
        if node.op == "LAMBDA" or _has_variables(node):
            parts = [self._own(child, guarded) for child in node.children]
            return Term(node.render([part.sql for part in parts]), "LAMBDA", inputs_of(parts))
        if node.op in _CHOICES:
            return self._choice(node, None, guarded)
        if node.op.startswith("COMPARE_") or node.op in ("nullif()", *uses.EXTREMES):
            return self._comparison(node, guarded)
        if node.op.startswith("CONJUNCTION_") or node.op == "OPERATOR_NOT":
            return self._logic(node, guarded)
        if node.op in ("cast", "try_cast"):
            return self._cast(node, guarded)
        if node.op in DIVISIONS and (quotient := self._division(node, guarded)):
            return quotient
        return self._call(node, guarded or node.op == "OPERATOR_TRY")

    def _as(self, node: Node, use: ValueType, guarded: bool) -> Term:
        """The node converted for a use."""
        if node.op == "field":
            return self._input(node, use, guarded)
        if node.op == "string" and use != TEXT:
            return literal_as(node, use) or self._input(node, use, guarded)
        term = self._choice(node, use, guarded) if node.op in _CHOICES else self._own(node, guarded)
        if term.kind is None:
            return (
                self._bind(f"cast({term.sql} as {operands.sql_type(use)})", [term]) if term.inputs else term
            )
        if use in (use_of(term.kind), operands.value_type(term.type)):
            return term
        if term.kind in NUMBERS and use in (NUMBER, operands.DOUBLE):
            return term
        return self._input(node, use, guarded)

    def _input(self, node: Node, use: ValueType, guarded: bool) -> Term:
        if (node, use, guarded) not in self._inputs:
            type = operands.sql_type(use)
            if use == MOMENT:
                kind = self._kinds.get(node)
                has_clock = kind is not Kind.DATE if kind in MOMENTS else self._scope.survey(node).has_clocks
                type = "TIMESTAMP" if has_clock else "DATE"
            self._inputs[node, use, guarded] = Input(f"_input{len(self._inputs)}", node, use, type, guarded)
        found = self._inputs[node, use, guarded]
        return Term(found.sql, found.type, (found,))

    def _bind(self, sql: str, parts: Sequence[Term]) -> Term:
        return bind(self._scope.database, sql, parts)

    def _join(self, node: Node, parts: Sequence[Term]) -> Term:
        return self._bind(node.render([part.sql for part in parts]), parts)

    def _kinds_of(self, nodes: Sequence[Node]) -> uses.Operands:
        return [(node, self._own(node, True).kind) for node in nodes]

    def _part(self, node: Node, use: ValueType | None, guarded: bool) -> Term:
        return self._as(node, use, guarded) if use else self._own(node, guarded)

    def _logic(self, node: Node, guarded: bool) -> Term:
        parts = [self._as(child, BOOLEAN, guarded or index > 0) for index, child in enumerate(node.children)]
        if node.op == "OPERATOR_NOT":
            return self._join(node, parts)
        # DuckDB works out both sides of AND, but in `n <> 'n/a' and n > 0` the left guards the right.
        decisive = "false" if node.op == "CONJUNCTION_AND" else "true"
        cases = " ".join(f"when ({part.sql}) = {decisive} then {decisive}" for part in parts)
        return self._bind(f"(case {cases} else {node.render([part.sql for part in parts])} end)", parts)

    def _comparison(self, node: Node, guarded: bool) -> Term:
        use = uses.in_comparison(self._scope, node.op, self._kinds_of(node.children))
        parts = [self._part(child, use, guarded) for child in node.children]
        return self._join(node, align(parts) if node.op in uses.EXTREMES else parts)

    def _choice(self, node: Node, want: ValueType | None, guarded: bool) -> Term:
        """CASE, `if` and `coalesce`, whose branches must come to one type."""
        count = len(node.children)
        tests = {"CASE_EXPR": range(0, count - 1, 2), "if()": range(min(count, 1))}.get(node.op, range(0))
        branches = {index: child for index, child in enumerate(node.children) if index not in tests}
        use = uses.in_choice(self._scope, self._kinds_of(list(branches.values())), want)
        results = [self._part(branch, use, guarded or index > 0) for index, branch in branches.items()]
        parts = dict(zip(branches, align(results), strict=True))
        parts |= {index: self._as(node.children[index], BOOLEAN, guarded or index > 0) for index in tests}
        return self._join(node, [parts[index] for index in range(count)])

    def _cast(self, node: Node, guarded: bool) -> Term:
        (child,) = node.children
        lenient = node.op == "try_cast"
        type = operands.value_type(self._bind(f"cast(null as {node.text})", []).type)
        if node.text.strip('"').upper() in ("DECIMAL", "NUMERIC"):
            term = self._as(child, NUMBER, guarded or lenient)  # DuckDB would take it for three places.
        elif use_of(type.kind) is None:
            term = self._join(node, [self._own(child, guarded)])
        else:
            use = MOMENT if type.kind in MOMENTS else type
            if (
                child.op == "string"
                and not lenient
                and type.kind is not Kind.BYTES
                and not literal_as(child, use)
            ):
                raise ExpressionError(f"{child} cannot be read as {type.kind}.")
            # Asking for the date or the time of a moment is asking to drop the rest.
            is_moment = type == TIME and child.op != "string" and self._is_moment(child, guarded)
            term = self._join(node, [self._as(child, MOMENT if is_moment else use, guarded or lenient)])
        return replace(term, sql=f"try({term.sql})") if lenient else term

    def _is_moment(self, node: Node, guarded: bool) -> bool:
        kind = self._own(node, guarded).kind
        return kind in MOMENTS or (kind is Kind.TEXT and uses.holds(self._scope, node) is Kind.TIMESTAMP)

    def _division(self, node: Node, guarded: bool) -> Term | None:
        """Of exact numbers, which we divide ourselves. Floats and intervals are left to DuckDB."""
        kinds = [self._own(child, guarded).kind for child in node.children]
        if len(kinds) != 2 or any(
            kind not in (None, Kind.TEXT, Kind.INTEGER, Kind.DECIMAL) for kind in kinds
        ):
            return None
        dividend, divisor = node.children
        if node.op == "/()" and divisor.op == "constant" and re.fullmatch("10{1,9}", divisor.text):
            term = self._as(dividend, NUMBER, guarded)  # Cents to units is common, and needs no Python.
            return self._bind(f"({term.sql} * {1 / Decimal(divisor.text):f})", [term])
        return self._input(node, NUMBER, guarded)

    def _call(self, node: Node, guarded: bool) -> Term:
        """Tries uses for the arguments until DuckDB has a function that takes them."""
        errors = []
        options = dict(enumerate(self._uses(node, child, guarded) for child in node.children))
        options |= {index: [use] for index, use in uses.in_format(node).items() if index in options}
        for chosen in _combinations(list(options.values())):
            try:
                pairs = zip(node.children, chosen, strict=True)
                parts = [self._part(child, use, guarded) for child, use in pairs]
                return self._join(node, align(parts) if node.op == "list_value()" else parts)
            except ExpressionError as error:
                errors.append(error)
        raise errors[0]

    def _uses(self, call: Node, argument: Node, guarded: bool) -> list[ValueType | None]:
        if argument.op == "string" and call.op in ("+()", "-()", "*()", "%()"):
            return [use for use in (NUMBER, MOMENT) if literal_as(argument, use)] or [None]
        term = self._own(argument, guarded)
        if not term.inputs or term.type == "LAMBDA":
            return [None]
        return uses.in_call(self._scope, call.op, argument, self._kinds.get(argument, term.kind))


def _combinations(options: Sequence[Sequence[ValueType | None]]) -> Iterator[list[ValueType | None]]:
    """One option for each argument: the plainest first, and for long calls, the same for all."""
    yield [each[0] for each in options]
    indices = islice(product(*(range(len(each)) for each in options)), 1, 10_000)
    for chosen in sorted(indices, key=sum)[:_MOST_ATTEMPTS]:
        yield [each[index] for each, index in zip(options, chosen, strict=True)]
    for use in (NUMBER, operands.BIGINT, TEXT):
        yield [use if use in each else each[0] for each in options]


def _has_variables(node: Node) -> bool:
    """Whether it uses a variable of a lambda around it, and so means nothing alone."""
    children = (child for child in node.children if child.op != "LAMBDA")
    return node.op == "variable" or any(map(_has_variables, children))
