"""Parses an expression with DuckDB's own parser."""

from __future__ import annotations

import json
import re
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

from redrive.values.documents import Path
from redrive.values.expressions.database import ExpressionError, connect, literal
from redrive.values.expressions.limits import check_construct, check_function
from redrive.values.numbers import MAX_PRECISION

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

Tree = dict[str, Any]

_QUOTING = "Text goes in single quotes, and a name with spaces or one that SQL reserves in double quotes."
CLOCKS = {"current_date", "current_time", "current_timestamp", "localtime", "localtimestamp"}
_BARE_TEXT = re.compile(r"0[0-9]+|[0-9]{4}-[0-9]{2}-[0-9]{2}")
"""A code or a date that stands alone. SQL would make 7 of 007, and 2018 of 2031-08-05."""
_HOLE = "\ufdd1"
_lock = threading.Lock()


@dataclass(frozen=True)
class Node:
    op: str
    """`field`, `variable`, `string`, `constant`, `cast`, `try_cast`, DuckDB's word for an operator in upper
    case, or a function's name followed by `()`."""
    template: tuple[str, ...]
    """The SQL before, between and after the children."""
    children: tuple[Node, ...] = ()
    path: Path = ()
    """Of a field."""
    text: str = ""
    """A constant's value, or the type of a cast."""

    def render(self, children: Sequence[str]) -> str:
        return self.template[0] + "".join(a + b for a, b in zip(children, self.template[1:], strict=True))

    def walk(self) -> Iterator[Node]:
        yield self
        for child in self.children:
            yield from child.walk()

    def fields(self) -> list[Node]:
        """The distinct fields in it, from left to right."""
        return list(dict.fromkeys(each for each in self.walk() if each.op == "field"))

    def __str__(self) -> str:
        return self.render([str(child) for child in self.children])


@lru_cache(maxsize=1024)
def parse(source: str) -> Node:
    """Raises ExpressionError."""
    with _lock:
        parsed = _serialize(literal(source) if _BARE_TEXT.fullmatch(source) else source)
        if parsed["error"]:
            raise ExpressionError(f"{parsed['error_message']}. {_QUOTING}")
        query = parsed["statements"][0]["node"]
        chosen = query.get("select_list", ())
        others = _without_positions(query | {"select_list": []})
        if len(parsed["statements"]) != 1 or len(chosen) != 1 or others != _empty_query():
            raise ExpressionError("it must be one expression.")
        if chosen[0].get("alias"):
            raise ExpressionError(
                'it must be one expression. Put a name with spaces in double quotes: "Unit Price".'
            )
        try:
            return _node(chosen[0], frozenset())
        except RecursionError:
            raise ExpressionError("it is nested too deeply.") from None


@cache
def _parser() -> DuckDBPyConnection:
    return connect()


def _call(function: str, argument: str) -> str:
    return str(_parser().execute(f"select {function}({literal(argument)})").fetchall()[0][0])


def _serialize(source: str) -> Tree:
    if "\0" in source or _HOLE in source:
        raise ExpressionError("it has a character that is not allowed.")
    return dict(json.loads(_call("json_serialize_sql", f"select {source}\n")))


@cache
def _empty_query() -> Any:
    return _without_positions(_serialize("1")["statements"][0]["node"] | {"select_list": []})


def _without_positions(tree: Any) -> Any:
    if isinstance(tree, dict):
        return {key: _without_positions(value) for key, value in tree.items() if "query_location" not in key}
    return tree


def _sql(tree: Tree) -> str:
    query = _empty_query() | {"select_list": [tree | {"alias": ""}]}
    statements = {"error": False, "statements": [{"node": query, "named_param_map": []}]}
    return _call("json_deserialize_sql", json.dumps(statements)).removeprefix("SELECT ")


def _node(tree: Tree, variables: frozenset[str]) -> Node:
    kind = tree["class"]
    check_construct(kind)
    if kind == "CONSTANT":
        return _constant(tree)
    if kind == "COLUMN_REF":
        names = tuple(tree["column_names"])
        if names[0].lower() in variables:
            return Node("variable", (_sql(tree),))
        return Node("constant", names) if len(names) == 1 and names[0].lower() in CLOCKS else _field(names)
    if kind == "LAMBDA" and tree["syntax_type"] == "LAMBDA_KEYWORD":
        names = tuple(each["column_names"][0].lower() for each in _found(tree["lhs"], "COLUMN_REF"))
        head = ", ".join('"' + name.replace('"', '""') + '"' for name in names)
        return Node("LAMBDA", (f"lambda {head}: ", ""), (_node(tree["expr"], variables | set(names)),))
    node = _composite(tree, variables)
    if kind == "FUNCTION":
        check_function(_parser(), tree, node.render(["null"] * len(node.children)))
    return _as_path(node) or node


def _constant(tree: Tree) -> Node:
    kind, text = tree["literal"]["kind"], tree["literal"]["text"]
    if kind not in ("INTEGER", "NUMERIC") or not re.fullmatch(r"-?[\d_.]+([eE][+-]?\d{1,3})?", text):
        return Node("string" if kind == "STRING" else "constant", (_sql(tree),), text=text)
    # DuckDB would make a float of `1.1e0`, and of any number with too many digits.
    exact = format(Decimal(text), "f")
    if sum(map(str.isdigit, exact.lstrip("-0"))) > MAX_PRECISION:
        raise ExpressionError(f"{text} has more than {MAX_PRECISION} digits, too many to calculate with.")
    return Node("constant", (f"({exact})" if exact.startswith("-") else exact,), text=exact)


def _found(tree: Any, kind: str) -> Iterator[Tree]:
    if isinstance(tree, dict) and tree.get("class") == kind:
        yield tree
    elif isinstance(tree, dict | list):
        for part in tree.values() if isinstance(tree, dict) else tree:
            yield from _found(part, kind)


def _composite(tree: Tree, variables: frozenset[str]) -> Node:
    """DuckDB prints the node with a hole for each child, so that no operator needs code of its own here."""
    if tree["type"] == "STRUCT_EXTRACT":  # It cannot be printed without its key.
        parts = tuple(_node(child, variables) for child in tree["children"])
        return Node("STRUCT_EXTRACT", ("struct_extract(", ", ", ")"), parts)
    children: list[Node] = []

    def hollow(part: Any) -> Any:
        if isinstance(part, list):
            return [hollow(each) for each in part]
        if not isinstance(part, dict) or part.get("class") == "TYPE":
            return part
        if part is tree or "class" not in part:
            return {key: hollow(value) for key, value in part.items()}
        children.append(_node(part, variables))
        name = f"{_HOLE} {len(children) - 1}"
        return {
            "class": "COLUMN_REF",
            "type": "COLUMN_REF",
            "alias": part.get("alias", ""),
            "column_names": [name],
        }

    pieces = re.split(f'"{_HOLE} (\\d+)"', _sql(hollow(tree)))
    template, ordered = tuple(pieces[::2]), tuple(children[int(index)] for index in pieces[1::2])
    if tree["class"] == "CAST":
        type = template[1].removeprefix(" AS ").removesuffix(")")
        return Node("try_cast" if tree["try_cast"] else "cast", template, ordered, text=type)
    op = f"{tree['function_name'].lower()}()" if tree["class"] == "FUNCTION" else tree["type"]
    return Node(op, template, ordered)


def _field(path: Path) -> Node:
    steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)
    return Node("field", ("".join(steps)[1:],), path=path)


def _as_path(node: Node) -> Node | None:
    """`a.b[1].c` and `a ->> 'b'` as one field, so that DuckDB never parses the JSON."""
    if len(node.children) != 2 or node.children[0].op != "field":
        return None
    parent, step = node.children
    if node.op in ("STRUCT_EXTRACT", "ARRAY_EXTRACT"):
        if step.op == "string":
            return _field((*parent.path, step.text))
        if re.fullmatch(r"-?\d+", step.text) and step.op == "constant":
            return _field((*parent.path, int(step.text)))
    if node.op in ("->>()", "->()", "LAMBDA", "json_extract()", "json_extract_string()"):
        # These count positions from 0.
        if step.op == "constant" and step.text.isdigit():
            return _field((*parent.path, int(step.text) + 1))
        if step.op == "string" and re.fullmatch(r"\$(\.\w+|\[\d+\])+", step.text):
            steps = re.findall(r"\.(\w+)|\[(\d+)\]", step.text)
            return _field((*parent.path, *(key or int(index) + 1 for key, index in steps)))
        if step.op == "string" and not step.text.startswith(("$", "/")):
            return _field((*parent.path, step.text))
    return None
