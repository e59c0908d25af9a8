"""Queries that find, among the staged rows, those that a constraint may refuse."""

from collections.abc import Iterable, Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from redrive.connectors.sql.table import Check, ForeignKey, quoted
from redrive.connectors.sql.writer import STAGE, Job, Writer
from redrive.model.types import Kind

_EXACT = (Kind.INTEGER, Kind.DATE, Kind.TIMESTAMP, Kind.INSTANT, Kind.UUID, Kind.BYTES, Kind.TEXT)
_WITHOUT_EQUALITY = (Kind.JSON, Kind.ARRAY, Kind.OTHER)


def checks(writer: Writer, job: Job) -> list[Check]:
    """Those that the written columns alone decide."""
    return [check for check in writer.table.checks if _written(job, check.columns)]


def foreign_keys(writer: Writer, job: Job) -> list[ForeignKey]:
    return [key for key in writer.table.foreign_keys if key.readable and _written(job, key.columns)]


def violations(writer: Writer, job: Job) -> Iterator[tuple[Sequence[str], list[int]]]:
    """For each check and foreign key, its columns and the rows that break it."""
    for check in checks(writer, job):
        named = ", ".join(f"{writer.value(name)} as {quoted(name)}" for name in check.columns)
        row = f"(select s.pos as _redrive_pos, {named} from {STAGE} s) as {quoted(writer.table.name.name)}"
        yield (
            check.columns,
            _positions(writer, f"select _redrive_pos from {row} where not ({check.expression})"),
        )
    for key in foreign_keys(writer, job):
        pairs = zip(key.parent_columns, key.columns, strict=True)
        match = " and ".join(f"p.{quoted(theirs)} = {writer.value(ours)}" for theirs, ours in pairs)
        orphans = (
            f"select s.pos from {STAGE} s left join {key.parent.sql} p on {match} "
            f"where p.{quoted(key.parent_columns[0])} is null and {_present(writer, key.columns)}"
        )
        yield key.columns, _positions(writer, orphans)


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
        exact = column.type.kind in _EXACT and not (column.ignores_case or column.ignores_padding)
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
