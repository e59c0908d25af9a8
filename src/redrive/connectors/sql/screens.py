"""Queries that find, among the staged rows, those that a constraint may refuse."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from redrive.connectors.sql.table import Check, ForeignKey, Table, Unique, quoted
from redrive.connectors.sql.writer import STAGE, Job, Writer
from redrive.model.types import Kind

_EXACT = (Kind.INTEGER, Kind.DATE, Kind.TIMESTAMP, Kind.INSTANT, Kind.UUID, Kind.BYTES, Kind.TEXT)
_WITHOUT_EQUALITY = (Kind.JSON, Kind.ARRAY, Kind.OTHER)
_COMPARISONS = re.compile(
    r"(?:[-\s(),.<=>!\d]|::(?:integer|bigint|numeric)\b|\b(?:and|or|not|is|null|between|in)\b)*",
    re.IGNORECASE,
)


class Suspects(NamedTuple):
    """The staged rows that one constraint may refuse."""

    positions: set[int]
    columns: Sequence[str]
    names: tuple[str, ...]
    """What a fault may call the constraint."""
    certain: bool
    """The query means exactly what the constraint does, so the database would refuse each of these rows."""


def checks(writer: Writer, job: Job) -> list[Check]:
    """Those that the written columns alone decide."""
    return [check for check in writer.table.checks if _written(job, check.columns)]


def foreign_keys(writer: Writer, job: Job) -> list[ForeignKey]:
    return [key for key in writer.table.foreign_keys if key.readable and _written(job, key.columns)]


def violations(writer: Writer, job: Job) -> Iterator[Suspects]:
    """Find the rows that seem to break each check and each foreign key."""
    for check in checks(writer, job):
        named = ", ".join(f"{writer.value(name)} as {quoted(name)}" for name in check.columns)
        row = f"(select s.pos as _redrive_pos, {named} from {STAGE} s) as {quoted(writer.table.name.name)}"
        found = _positions(writer, f"select _redrive_pos from {row} where not ({check.expression})")
        yield Suspects(set(found), check.columns, (check.name,), _only_compares_numbers(writer.table, check))
    for key in foreign_keys(writer, job):
        pairs = zip(key.parent_columns, key.columns, strict=True)
        match = " and ".join(f"p.{quoted(theirs)} = {writer.value(ours)}" for theirs, ours in pairs)
        orphans = (
            f"select s.pos from {STAGE} s left join {key.parent.sql} p on {match} "
            f"where p.{quoted(key.parent_columns[0])} is null and {_present(writer, key.columns)}"
        )
        yield Suspects(set(_positions(writer, orphans)), key.columns, (key.name,), key.plain)


def _only_compares_numbers(table: Table, check: Check) -> bool:
    """Tell whether a check means the same in a query as in its table.

    Any other check may depend on how its text is spelled in the catalogue, or on a value's padding,
    collation or precision as it is stored.
    """
    rest = check.expression
    for name in check.columns:
        if table.columns[name].type.kind not in (Kind.INTEGER, Kind.DECIMAL):
            return False
        rest = re.sub(rf"""(?<!\w)(["`]?){re.escape(name)}\1(?![\w(])""", " ", rest, flags=re.IGNORECASE)
    return _COMPARISONS.fullmatch(rest) is not None


def duplicates(unique: Unique, positions: Iterable[int]) -> Suspects:
    """Describe rows whose values in a plain unique key belong to another row."""
    return Suspects(set(positions), unique.columns, (unique.name, ", ".join(unique.columns)), certain=True)


def unchanged(writer: Writer, job: Job, names: Sequence[str]) -> list[int]:
    """At least the rows whose stored row has their values in these columns already."""
    same = [
        f"({writer.matches([name])} or t.{quoted(name)} is null and s.{writer.table.slots[name]} is null)"
        for name in names
        if writer.table.columns[name].type.kind not in _WITHOUT_EQUALITY
    ]
    condition = " and ".join(same or ["true"])
    return _positions(writer, f"select s.pos from {STAGE} s join {_join(writer, job.key)} where {condition}")


def may_repeat(writer: Writer, rows: pa.Table, names: Sequence[str]) -> bool:
    """False if one of the columns plainly holds no value twice, which spares the database a sort."""
    for name in names:
        column, values = writer.table.columns[name], rows[writer.table.slots[name]]
        exact = column.type.kind in _EXACT and not (
            column.collation or column.ignores_case or column.ignores_padding
        )
        if exact and _are_distinct(values.drop_null()):
            return False
    return True


def _are_distinct(values: pa.ChunkedArray) -> bool:
    """Keys tend to come in order, which is far quicker to see."""
    return bool(pc.all(pc.less(values[:-1], values[1:])).as_py()) or len(pc.unique(values)) == len(values)


def repeats(writer: Writer, rows: pa.Table, names: Sequence[str]) -> list[int]:
    """The rows that equal an earlier row in these columns."""
    if not may_repeat(writer, rows, names):
        return []
    turn = f"row_number() over (partition by {', '.join(map(writer.value, names))} order by s.pos)"
    return _positions(
        writer,
        f"select pos from (select s.pos, {turn} as turn from {STAGE} s where {_present(writer, names)}) x "
        "where turn > 1",
    )


def stored(writer: Writer, names: Sequence[str]) -> list[int]:
    """The rows that equal a stored row in these columns."""
    return _positions(writer, f"select s.pos from {STAGE} s join {_join(writer, names)}")


def holders(
    writer: Writer, names: Sequence[str], key: Sequence[str], unless: Sequence[str]
) -> dict[int, object]:
    """For each row that equals a stored row in `names` but not in `unless`: the stored row's key."""
    found = writer.session.rows(
        f"select s.pos, {', '.join(map(writer.text, key))} from {STAGE} s join {_join(writer, names)} "
        f"where ({writer.matches(unless)}) is not true"
    )
    return {row[0]: row[1:] for row in found}


def absent(writer: Writer, key: Sequence[str]) -> list[int]:
    query = f"select s.pos from {STAGE} s left join {_join(writer, key)} where t.{quoted(key[0])} is null"
    return _positions(writer, query)


def ambiguous(writer: Writer, key: Sequence[str]) -> list[int]:
    if writer.table.is_unique(key):
        return []
    query = f"select s.pos from {STAGE} s join {_join(writer, key)} group by s.pos having count(*) > 1"
    return _positions(writer, query)


def _written(job: Job, names: Sequence[str]) -> bool:
    return bool(names) and set(names) <= set(job.columns)


def _join(writer: Writer, names: Sequence[str]) -> str:
    return f"{writer.table.name.sql} t on {writer.join(names)}"


def _present(writer: Writer, names: Iterable[str]) -> str:
    return " and ".join(f"s.{writer.table.slots[name]} is not null" for name in names)


def _positions(writer: Writer, query: str) -> list[int]:
    return [position for (position,) in writer.session.rows(query)]
