"""Which rows of a table that refers to itself must be written before which."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace

import pyarrow as pa

from redrive.connectors.sql.table import Table
from redrive.connectors.sql.texts import as_text
from redrive.model.target import Operation, Precedence

Texts = Mapping[str, str | None]


def precedences(
    table: Table,
    operation: Operation,
    rows: pa.Table,
    key: Sequence[str],
    find: Callable[[pa.Table, Sequence[str]], pa.Table],
) -> list[Precedence]:
    """Say for each row what it needs of other rows: its parents, or for a delete, that its children go."""
    spelled = {name.lower(): name for name in table.columns}  # SQLite gives a parent's columns as typed.
    own_keys = [
        replace(
            each,
            parent_columns=tuple(
                n if n in table.columns else spelled[n.lower()] for n in each.parent_columns
            ),
        )
        for each in table.foreign_keys
        if each.parent == table.name and each.readable
    ]
    linked = sorted({name for each in own_keys for name in (*each.columns, *each.parent_columns)})
    if not (own_keys and (names := [name for name in rows.column_names if name in linked or name in key])):
        return []
    texts: list[Texts] = pa.table({n: as_text(rows[n].combine_chunks()) for n in names}).to_pylist()
    if operation is Operation.DELETE:
        for stored in find(rows.select(key), linked).to_pylist():
            texts[stored["_position"]] = {**stored, **texts[stored["_position"]]}

    # A column that child and parent share, such as a tenant, may be left to the same default in both.
    shared = {
        a for each in own_keys for a, b in zip(each.columns, each.parent_columns, strict=False) if a == b
    }

    def of(row: Texts) -> Precedence:
        row = {**row, **{name: row.get(name) or "" for name in shared}}
        parents = {_mark(table, row, each.columns, each.parent_columns) for each in own_keys} - {None}
        itself = {_mark(table, row, each.parent_columns, each.parent_columns) for each in own_keys} - {None}
        needs, meets = (itself, parents) if operation is Operation.DELETE else (parents, itself)
        return Precedence(frozenset(needs), frozenset(meets), _mark(table, row, key, key))

    return list(map(of, texts))


def _mark(table: Table, row: Texts, names: Sequence[str], theirs: Sequence[str]) -> Hashable | None:
    """Name the row that has, in the columns `theirs`, the values that this one has in `names`."""
    values = [row.get(name) for name in names]
    if not values or None in values:
        return None
    loose = (table.columns[name].ignores_case for name in names)
    return (*theirs, *(str(v).casefold() if folds else v for v, folds in zip(values, loose, strict=True)))
