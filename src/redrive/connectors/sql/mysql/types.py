"""MySQL's types as ours, and ours as MySQL's."""

import re
from collections.abc import Sequence
from dataclasses import replace

from redrive.connectors.sql.creation import check_names, definition, sized
from redrive.connectors.sql.mysql.session import MysqlSession
from redrive.connectors.sql.table import TableName, quoted
from redrive.model.types import Column, Kind, ValueType

_BITS = {"tinyint": 8, "smallint": 16, "mediumint": 24, "int": 32, "bigint": 64, "year": 16}
_TIMES = {"time": Kind.TIME, "datetime": Kind.TIMESTAMP, "timestamp": Kind.INSTANT}
_LENGTHS = {"tiny": 2**8 - 1, "": 2**16 - 1, "medium": 2**24 - 1, "long": None}
_SIMPLE = {"date": Kind.DATE, "json": Kind.JSON, "uuid": Kind.UUID}
_KEY_BYTES = 3072
"""The most that InnoDB indexes."""

_MARKED = {f"redrive:{kind}": kind for kind in (Kind.INSTANT, Kind.UUID, Kind.JSON, Kind.ARRAY)}
"""Kinds that have no type of their own, or none that is roomy, are marked by the column's comment."""


def value_type(native: str, comment: str = "") -> ValueType:
    found = _unmarked(native)
    return replace(found, kind=_MARKED.get(comment, found.kind), native=native)


def base_name(native: str) -> str:
    return re.split(r"[( ]", native)[0]


def _unmarked(native: str) -> ValueType:
    name, sizes = base_name(native), [int(size) for size in re.findall(r"(?<=[(,])\d+", native)]
    if name == "enum":
        labels = re.findall(r"'((?:[^']|'')*)'", native)
        return ValueType(Kind.TEXT, labels=tuple(s.replace("''", "'").replace("\\\\", "\\") for s in labels))
    if native in ("tinyint(1)", "bit(1)"):
        return ValueType(Kind.BOOLEAN)
    if name in _BITS or name == "bit":
        return ValueType(
            Kind.INTEGER, bits=_BITS.get(name) or sizes[0], unsigned="unsigned" in native or name == "bit"
        )
    if name in ("decimal", "float", "double"):
        if len(sizes) == 2:  # A float with a scale rounds to it.
            return ValueType(Kind.DECIMAL, precision=sizes[0], scale=sizes[1])
        return ValueType(Kind.FLOAT, bits=32 if name == "float" else 64)
    if name in _TIMES:
        return ValueType(_TIMES[name], scale=sum(sizes))
    if name in ("char", "varchar", "binary", "varbinary"):
        return ValueType(Kind.TEXT if "char" in name else Kind.BYTES, length=sizes[0])
    if name.endswith(("text", "blob")):
        return ValueType(Kind.TEXT if "text" in name else Kind.BYTES, length=_LENGTHS[name[:-4]])
    if name.startswith("geom") or name.endswith(("point", "linestring", "polygon")):
        return ValueType(Kind.BYTES)
    return ValueType(_SIMPLE.get(name, Kind.OTHER))


def declare(wanted: ValueType, room: int | None) -> str:
    """`room` is how many bytes the column may take, if it is part of a key."""
    match wanted.kind:
        case Kind.INTEGER:
            name = next(name for name, bits in _BITS.items() if bits >= wanted.bits)
            return f"{name} unsigned" if wanted.unsigned else name
        case Kind.DECIMAL if wanted.precision is None:
            return "decimal(65,30)"
        case Kind.DECIMAL if (wanted.precision or 0) <= 65 and (wanted.scale or 0) <= 30:
            return sized("decimal", wanted.precision, wanted.scale)
        case Kind.FLOAT:
            return "float" if wanted.bits == 32 else "double"
        case Kind.BOOLEAN | Kind.DATE:
            return wanted.kind.value
        case Kind.TIME | Kind.TIMESTAMP | Kind.INSTANT:  # MySQL's own timestamp ends in 2038.
            scale = 6 if wanted.scale is None else min(wanted.scale, 6)
            return sized("time" if wanted.kind is Kind.TIME else "datetime", scale)
        case Kind.UUID:
            return "char(36)"
        case Kind.JSON | Kind.ARRAY:  # MySQL's own JSON type rounds long numbers.
            return "longtext"
        case Kind.BYTES:
            return (
                sized("varbinary", min(wanted.length or room, room))
                if room
                else _bounded(wanted, "varbinary", "blob")
            )
    return (
        sized("varchar", min(wanted.length or room, room // 4))
        if room
        else _bounded(wanted, "varchar", "text")
    )


def _bounded(wanted: ValueType, short: str, long: str) -> str:
    """Longer ones would soon use up the 65,535 bytes of a row."""
    return sized(short, wanted.length) if 0 < (wanted.length or 0) <= 255 else f"long{long}"


def create_table(
    session: MysqlSession, name: TableName, columns: Sequence[Column], key: Sequence[str]
) -> None:
    check_names(name, columns, _flaw, fold=str.lower)
    wide = [c for c in columns if c.name in key and c.type.kind in (Kind.TEXT, Kind.BYTES, Kind.OTHER)]
    room = (_KEY_BYTES - 144 * (len(key) - len(wide))) // max(1, len(wide))

    def declared(column: Column) -> str:
        return _marked(column.type, room if column.name in key else None)

    # Under any other collation, keys that differ in case, accents or trailing spaces would be one.
    collation = "utf8mb4_nopad_bin" if session.mariadb else "utf8mb4_0900_bin"
    session.run(
        f"create {'temporary' if session.dry_run else ''} table if not exists {name.sql} "
        f"{definition(columns, key, declared)} engine = InnoDB character set utf8mb4 collate {collation}"
    )
    if session.dry_run:
        session.shadows.add(TableName(name.name, name.schema or session.database))


def add_column(session: MysqlSession, name: TableName, column: Column) -> None:
    check_names(name, [column], _flaw)
    session.run(f"alter table {name.sql} add column {quoted(column.name)} {_marked(column.type, None)}")


def _marked(wanted: ValueType, room: int | None) -> str:
    mark = f"redrive:{wanted.kind}"
    return declare(wanted, room) + (f" comment '{mark}'" if mark in _MARKED else "")


def _flaw(name: str) -> str | None:
    if name.endswith(" ") or max(name) > "\uffff":
        return "ends in a space, or holds a character that MySQL does not take in a name"
    return "is longer than 64 characters" if len(name) > 64 else None


def as_text(stored: str, wanted: ValueType) -> str:
    """The SQL for a value's canonical text."""
    if wanted.kind is Kind.BOOLEAN:
        return f"case when {stored} then 'true' when not {stored} then 'false' end"
    if wanted.kind is Kind.BYTES:
        return f"concat('\\\\x', lower(hex({stored})))"
    text = f"cast({stored}{' + 0' if wanted.kind is Kind.INTEGER else ''} as char)"
    if wanted.kind in _TIMES.values() and wanted.scale:
        text = f"trim(trailing '.' from trim(trailing '0' from {text}))"
    return f"concat({text}, '+00:00')" if wanted.kind is Kind.INSTANT else text
