"""Decides what each cell in an expression is used as, and rewrites the expression to take it converted.

A cell is text until its place asks for more: a number beside `*`, a date in `year()`, a boolean after `not`.
DuckDB is never left to cast one, because its casts round, and drop offsets.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from itertools import islice, product

import pyarrow as pa

from redrive.model.types import TEXT, Kind, ValueType
from redrive.values.conversion import DOCUMENTS, MOMENTS, NUMBERS, Values
from redrive.values.expressions import operands
from redrive.values.expressions.database import ExpressionError, literal
from redrive.values.expressions.operands import BIGINT, BOOLEAN, INTEGER, LIST, MOMENT, NUMBER, TIME, use_of
from redrive.values.expressions.syntax import Node
from redrive.values.expressions.terms import NULL, Fields, Input, Term, bind, inputs_of
from redrive.values.notation import Notation

DIVISIONS = ("/()", "//()", "divide()")
RANDOM = {
    "uuid()": "UUID",
    "uuidv4()": "UUID",
    "uuidv7()": "UUID",
    "gen_random_uuid()": "UUID",
    "random()": "DOUBLE",
}

_CHOICES = ("CASE_EXPR", "OPERATOR_COALESCE", "if()")
_EXTREMES = ("greatest()", "least()")
_MOST_ATTEMPTS = 300


class Planner:
    def __init__(self, fields: Fields, kinds: Mapping[Node, Kind | None]) -> None:
        """`kinds` has the kind of every field in the records to be planned for, or None where it is NULL."""
        self._fields = fields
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
        if node.op.startswith("COMPARE_") or node.op in ("nullif()", *_EXTREMES):
            return self._comparison(node, guarded)
        if node.op.startswith("CONJUNCTION_") or node.op == "OPERATOR_NOT":
            return self._logic(node, guarded)
        if node.op in ("cast", "try_cast"):
            return self._cast(node, guarded)
        if node.op in DIVISIONS and (term := self._division(node, guarded)):
            return term
        return self._call(node, guarded or node.op == "OPERATOR_TRY")

    def _as(self, node: Node, use: ValueType, guarded: bool) -> Term:
        """The node converted for a use."""
        if node.op == "field":
            return self._input(node, use, guarded)
        if node.op == "string" and use != TEXT:
            return self._literal(node, use) or self._input(node, use, guarded)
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
                has_clock = kind is not Kind.DATE if kind in MOMENTS else self._fields.survey(node).has_clocks
                type = "TIMESTAMP" if has_clock else "DATE"
            self._inputs[node, use, guarded] = Input(f"_input{len(self._inputs)}", node, use, type, guarded)
        found = self._inputs[node, use, guarded]
        return Term(found.sql, found.type, (found,))

    def _literal(self, node: Node, use: ValueType) -> Term | None:
        operand = operands.prepare(Values(pa.array([node.text]), notation=Notation().canonical()), use)
        if operand.converted.faults or use.kind in (Kind.ARRAY, Kind.BYTES):
            return None
        text = operand.converted.array.cast(pa.string())[0].as_py()
        return Term(f"cast({literal(text)} as {operand.types})", operand.types)

    def _bind(self, sql: str, parts: Sequence[Term]) -> Term:
        return bind(self._fields.database, sql, parts)

    def _join(self, node: Node, parts: Sequence[Term]) -> Term:
        return self._bind(node.render([part.sql for part in parts]), parts)

    def _holds(self, node: Node) -> Kind | None:
        return Kind.TEXT if self._fields.is_text(node) else self._fields.survey(node).holds

    def _logic(self, node: Node, guarded: bool) -> Term:
        parts = [self._as(child, BOOLEAN, guarded or index > 0) for index, child in enumerate(node.children)]
        if node.op == "OPERATOR_NOT":
            return self._join(node, parts)
        # DuckDB works out both sides of AND, but in `n <> 'n/a' and n > 0` the left is there to guard the right.
        decisive = "false" if node.op == "CONJUNCTION_AND" else "true"
        cases = " ".join(f"when ({part.sql}) = {decisive} then {decisive}" for part in parts)
        return self._bind(f"(case {cases} else {node.render([part.sql for part in parts])} end)", parts)

    def _comparison(self, node: Node, guarded: bool) -> Term:
        use = self._common_use(node, [self._own(child, guarded).kind for child in node.children])
        parts = [
            self._as(child, use, guarded) if use else self._own(child, guarded) for child in node.children
        ]
        return self._join(node, _align(parts) if node.op in _EXTREMES else parts)

    def _common_use(self, node: Node, kinds: Sequence[Kind | None]) -> ValueType | None:
        strings = [child for child in node.children if child.op == "string"]
        others = [
            (child, kind) for child, kind in zip(node.children, kinds, strict=True) if child.op != "string"
        ]
        if typed := [(child, kind) for child, kind in others if kind not in (None, Kind.TEXT)]:
            use = use_of(typed[0][1] or Kind.TEXT)
            unfit = [each for each in strings if use and not self._literal(each, use)]
            if unfit and not any(self._fields.is_json(part) for part in typed[0][0].walk()):
                raise ExpressionError(f"{typed[0][0]} cannot be compared with {unfit[0]}.")
            return TEXT if unfit else use
        ordered = node.op in _EXTREMES or any(word in node.op for word in ("LESS", "GREATER", "BETWEEN"))
        for kind, use in ((Kind.TIMESTAMP, MOMENT), (Kind.DECIMAL, NUMBER), (Kind.TIME, TIME)):
            # In `code = '12'` the quotes say that text is meant, but a date has no other way to be written.
            if strings and not ordered and (use == NUMBER or any(each.text.isdigit() for each in strings)):
                continue
            if others and all(self._literal(each, use) for each in strings):
                holding = [self._holds(child) is kind for child, _ in others]
                if any(holding) if ordered else all(holding) and not self._are_codes([c for c, _ in others]):
                    return use
        return TEXT

    def _are_codes(self, nodes: Sequence[Node]) -> bool:
        return any(self._fields.survey(node).has_codes for node in nodes)

    def _choice(self, node: Node, want: ValueType | None, guarded: bool) -> Term:
        """CASE, `if` and `coalesce`, whose branches must come to one type."""
        count = len(node.children)
        tests = {"CASE_EXPR": range(0, count - 1, 2), "if()": range(1)}.get(node.op, range(0))
        lazy = [guarded or index > 0 for index in range(count)]
        branches = {index: child for index, child in enumerate(node.children) if index not in tests}
        use = self._branch_use(list(branches.values()), want)
        results = [self._as(b, use, lazy[i]) if use else self._own(b, lazy[i]) for i, b in branches.items()]
        parts = dict(zip(branches, _align(results), strict=True))
        parts |= {index: self._as(node.children[index], BOOLEAN, lazy[index]) for index in tests}
        return self._join(node, [parts[index] for index in range(count)])

    def _branch_use(self, branches: Sequence[Node], want: ValueType | None) -> ValueType | None:
        kinds = [self._own(branch, True).kind for branch in branches]
        typed = [kind for kind in kinds if kind and kind is not Kind.TEXT]
        texts = [branch for branch, kind in zip(branches, kinds, strict=True) if kind is Kind.TEXT]
        if not typed:
            return TEXT
        use = use_of(typed[0])
        if use is None or not texts or (want and use_of(want.kind) == use):
            return use
        if want and want.kind in NUMBERS and use.kind in NUMBERS:
            return use

        def fits(text: Node) -> bool:
            if text.op == "string":
                return self._literal(text, use) is not None
            if self._fields.is_json(text) or self._are_codes([text]):
                return False
            return use == BOOLEAN or use_of(self._holds(text) or use.kind) in (
                use,
                NUMBER if use.kind in NUMBERS else use,
            )

        return use if want is None and all(map(fits, texts)) else TEXT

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
                and not self._literal(child, use)
            ):
                raise ExpressionError(f"{child} cannot be read as {type.kind}.")
            # Asking for the date or the time of a moment is asking to drop the rest.
            is_moment = type == TIME and child.op != "string" and self._is_moment(child, guarded)
            term = self._join(node, [self._as(child, MOMENT if is_moment else use, guarded or lenient)])
        return replace(term, sql=f"try({term.sql})") if lenient else term

    def _is_moment(self, node: Node, guarded: bool) -> bool:
        kind = self._own(node, guarded).kind
        return kind in MOMENTS or (kind is Kind.TEXT and self._holds(node) is Kind.TIMESTAMP)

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
        """Tries the readings of the arguments, the plainest first, until DuckDB has a function for them."""
        options = [self._readings(node, child, guarded) for child in node.children]
        indices = islice(product(*(range(len(each)) for each in options)), 100 * _MOST_ATTEMPTS)
        errors = []
        for chosen in sorted(indices, key=sum)[:_MOST_ATTEMPTS]:
            uses = [each[index] for each, index in zip(options, chosen, strict=True)]
            try:
                pairs = zip(node.children, uses, strict=True)
                return self._join(
                    node, [self._as(c, u, guarded) if u else self._own(c, guarded) for c, u in pairs]
                )
            except ExpressionError as error:
                errors.append(error)
        raise errors[0]

    def _readings(self, call: Node, argument: Node, guarded: bool) -> list[ValueType | None]:
        term = self._own(argument, guarded)
        if argument.op == "string" and call.op in ("+()", "-()", "*()", "%()"):
            return [use for use in (NUMBER, MOMENT) if self._literal(argument, use)] or [None]
        if not term.inputs or term.type == "LAMBDA":
            return [None]
        if self._kinds.get(argument) in DOCUMENTS:
            is_list = self._kinds[argument] is Kind.ARRAY and not call.op.startswith(
                ("json", "->", "concat", "||", "~~")
            )
            return (
                [LIST, TEXT] if is_list else [TEXT, LIST] if call.op not in ("len()", "length()") else [LIST]
            )
        if term.kind in NUMBERS:
            return [None, BIGINT, INTEGER, TEXT, MOMENT]
        if term.kind not in (None, Kind.TEXT):
            return [None, TEXT]
        if call.op in ("+()", "-()"):
            holds = use_of(self._holds(argument) or Kind.TEXT)
            return [holds] if holds in (MOMENT, TIME) else [NUMBER, INTEGER, MOMENT]
        if (
            call.op in ("hour()", "minute()", "second()", "date_part()")
            and self._holds(argument) is Kind.TIME
        ):
            return [TIME]
        return [TEXT, NUMBER, BIGINT, INTEGER, MOMENT, BOOLEAN, *([LIST] if term.kind is None else [])]


def _has_variables(node: Node) -> bool:
    """Whether it uses a variable of a lambda around it, and so means nothing alone."""
    return node.op == "variable" or any(
        child.op != "LAMBDA" and _has_variables(child) for child in node.children
    )


def _align(terms: Sequence[Term]) -> list[Term]:
    """Gives decimals one scale. Where DuckDB must choose a type for wide decimals it rounds, but a sum does not."""
    decimals = [term for term in terms if term.kind is Kind.DECIMAL]
    if len(decimals) < 2 or not inputs_of(decimals):
        return list(terms)
    by_type = {term.sql if term.inputs else term.type: term for term in decimals}
    zero = " + ".join(f"(case when false then {term.sql} else 0 end)" for term in by_type.values())
    return [replace(term, sql=f"({term.sql} + {zero})") if term in decimals else term for term in terms]
