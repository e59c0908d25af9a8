"""Decides what a cell is used as. It is text until its place, or its column, asks for more."""

from __future__ import annotations

import re
from collections.abc import Sequence

from redrive.model.types import TEXT, Kind, ValueType
from redrive.values.conversion import DOCUMENTS, NUMBERS
from redrive.values.expressions.database import ExpressionError
from redrive.values.expressions.operands import (
    BIGINT,
    BOOLEAN,
    DOUBLE,
    INTEGER,
    LIST,
    MOMENT,
    NUMBER,
    TIME,
    use_of,
)
from redrive.values.expressions.scope import Scope
from redrive.values.expressions.syntax import Node
from redrive.values.expressions.terms import literal_as

EXTREMES = ("greatest()", "least()")

_PLACEHOLDERS = {"printf()": r"%[^a-zA-Z]*([a-zA-Z])", "format()": r"{(?::[^}]*?([a-z]?))?}"}
_FORMATTED = dict.fromkeys("dixo", BIGINT) | dict.fromkeys("feg", DOUBLE)

Operands = Sequence[tuple[Node, Kind | None]]
"""Each with the kind that it has by itself, or None if it is NULL."""


def holds(scope: Scope, node: Node) -> Kind | None:
    """What the texts of a field or an expression look like over the snapshot."""
    return Kind.TEXT if scope.is_text(node) else scope.survey(node).holds


def in_comparison(scope: Scope, op: str, operands: Operands) -> ValueType | None:
    """One use for all the operands. None leaves them as they are."""
    strings = [node for node, _ in operands if node.op == "string"]
    typed = [(node, kind) for node, kind in operands if kind and kind is not Kind.TEXT]
    if not typed:
        is_ordered = op in EXTREMES or any(word in op for word in ("LESS", "GREATER", "BETWEEN"))
        return _between_texts(
            scope, [node for node, _ in operands if node.op != "string"], strings, is_ordered
        )
    leader, kind = typed[0]
    use = use_of(kind)
    unfit = [string for string in strings if use and not literal_as(string, use)]
    if unfit and not any(map(scope.is_json, leader.fields())):
        raise ExpressionError(f"{leader} cannot be compared with {unfit[0]}.")
    return TEXT if unfit else use


def _between_texts(
    scope: Scope, cells: Sequence[Node], strings: Sequence[Node], is_ordered: bool
) -> ValueType:
    # In `code = '12'` the quotes say that text is meant, but a date has no other way to be written.
    quoted_digits = any(string.text.isdigit() for string in strings)
    for kind, use in ((Kind.TIMESTAMP, MOMENT), (Kind.DECIMAL, NUMBER), (Kind.TIME, TIME)):
        if strings and not is_ordered and (use == NUMBER or quoted_digits):
            continue
        if not cells or not all(literal_as(string, use) for string in strings):
            continue
        holding = [holds(scope, cell) is kind for cell in cells]
        # As text, 9 would come after 10 without a word. As a number, what is not one fails its record.
        if is_ordered and any(holding):
            return use
        if all(holding) and not any(scope.survey(cell).has_codes for cell in cells):
            return use
    return TEXT


def in_choice(scope: Scope, branches: Operands, want: ValueType | None) -> ValueType | None:
    """One use for all the branches of a CASE or `coalesce`, whose result is for `want` if that is known."""
    typed = [kind for _, kind in branches if kind and kind is not Kind.TEXT]
    texts = [node for node, kind in branches if kind is Kind.TEXT]
    if not typed:
        return TEXT
    use = use_of(typed[0])
    if use is None or not texts:
        return use
    if want is not None:
        return use if _agree(want.kind, use) else TEXT

    def fits(text: Node) -> bool:
        if text.op == "string":
            return literal_as(text, use) is not None
        if scope.is_json(text) or scope.survey(text).has_codes:
            return False
        return use == BOOLEAN or _agree(holds(scope, text) or use.kind, use)

    return use if all(map(fits, texts)) else TEXT


def _agree(kind: Kind, use: ValueType) -> bool:
    return use_of(kind) == use or (kind in NUMBERS and use.kind in NUMBERS)


def in_call(scope: Scope, op: str, argument: Node, kind: Kind | None) -> list[ValueType | None]:
    """The uses to try for an argument of a function or operator, the plainest first. None is as it is."""
    if kind in DOCUMENTS and argument.op == "field":
        if op in ("len()", "length()"):
            return [LIST]  # The length of its text would pass for a count.
        takes_text = kind is Kind.JSON or op.startswith(("json", "->", "concat", "||", "~~", "OPERATOR_IS"))
        return [TEXT, LIST] if takes_text else [LIST, TEXT]
    if op == "round()" and kind in (None, Kind.TEXT, Kind.DECIMAL):
        return [NUMBER, DOUBLE, INTEGER]  # Only a float can be rounded to a number of places that varies.
    if kind in NUMBERS:
        return [None, BIGINT, INTEGER, TEXT, MOMENT]
    if kind not in (None, Kind.TEXT):
        return [None, TEXT]
    if op in ("+()", "-()"):
        use = use_of(holds(scope, argument) or Kind.TEXT)
        return [use] if use in (MOMENT, TIME) else [NUMBER, INTEGER, MOMENT]
    if op in ("hour()", "minute()", "second()", "date_part()") and holds(scope, argument) is Kind.TIME:
        return [TIME]
    return [TEXT, NUMBER, BIGINT, INTEGER, MOMENT, BOOLEAN, *([LIST] if kind is None else [])]


def in_format(call: Node) -> dict[int, ValueType]:
    """By position, the arguments of `printf` or `format` that its pattern writes as numbers."""
    if call.op not in _PLACEHOLDERS or not call.children or call.children[0].op != "string":
        return {}
    letters = re.findall(_PLACEHOLDERS[call.op], re.sub("%%|{{|}}", "", call.children[0].text))
    return {index: _FORMATTED[letter] for index, letter in enumerate(letters, 1) if letter in _FORMATTED}
