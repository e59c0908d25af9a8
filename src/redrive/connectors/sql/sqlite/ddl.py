"""What only the text of a CREATE TABLE tells: its checks, collations and conflict clauses."""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

from redrive.connectors.sql.table import Check

_TOKEN = re.compile(
    r"""--[^\n]*|/\*.*?\*/|'(?:[^']|'')*'|"(?:[^"]|"")*"|`(?:[^`]|``)*`|\[[^\]]*\]|[\w$]+|\S""", re.DOTALL
)


def _terms(sql: str) -> Iterator[str]:
    """The words of some SQL, with all between a pair of parentheses as one."""
    depth = start = 0
    for token in _TOKEN.finditer(sql):
        if depth == 0:
            start = token.start()
        depth += (token[0] == "(") - (token[0] == ")")
        if depth == 0 and not token[0].startswith(("--", "/*")):
            yield sql[start : token.end()]


def _definitions(sql: str) -> list[list[str]]:
    """The terms of each column and each table constraint."""
    body = next((term[1:-1] for term in _terms(sql) if term[0] == "("), "")
    definitions: list[list[str]] = [[]]
    for term in _terms(body):
        if term == ",":
            definitions.append([])
        else:
            definitions[-1].append(term)
    return definitions


def _name(term: str) -> str:
    return term[1:-1].replace(term[0] * 2, term[0]) if term[0] in "\"'`[" else term


def mentioned(sql: str, columns: Iterable[str]) -> tuple[str, ...]:
    names = {_name(token).lower() for token in _TOKEN.findall(sql) if token[0] != "'"}
    return tuple(column for column in columns if column.lower() in names)


def has_keyword(sql: str, keyword: str) -> bool:
    """Tell whether the word stands in some SQL outside of its comments, texts and quoted names."""
    return any(token.lower() == keyword for token in _TOKEN.findall(sql))


def checks(sql: str, columns: Iterable[str]) -> Iterator[Check]:
    """Each under the name that SQLite's errors give it."""
    for terms in _definitions(sql):
        name = None
        for term, following in pairwise(terms):
            if term.lower() == "constraint":
                name = _name(following)
            elif term.lower() == "check":
                expression = following[1:-1].strip()
                # SQLite takes a leading quoted name for the whole, and unquotes it.
                unnamed = _name(next(_terms(expression))) if expression[0] in "\"'`[" else expression
                yield Check(name or unnamed, mentioned(expression, columns), f"{expression}\n")


def collations(sql: str) -> dict[str, str]:
    return {
        _name(terms[0]): _name(following).upper()
        for terms in _definitions(sql)
        for term, following in pairwise(terms)
        if term.lower() == "collate"
    }


def conflict_clauses(sql: str) -> set[str]:
    return {
        following.upper()
        for terms in _definitions(sql)
        for on, conflict, following in zip(terms, terms[1:], terms[2:], strict=False)
        if (on.lower(), conflict.lower()) == ("on", "conflict")
    }
