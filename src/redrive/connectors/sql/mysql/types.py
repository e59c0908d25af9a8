"""MySQL's types as ours, and ours as MySQL's."""

import re
from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa

from redrive.connectors.sql.creation import check_names, definition, digits, sized
from redrive.connectors.sql.mysql import vectors
from redrive.connectors.sql.mysql.session import MysqlSession
from redrive.connectors.sql.table import TableName, quoted
from redrive.model.types import Column, Kind, ValueType
from redrive.values.text import canonical_text

_BITS = {"tinyint": 8, "smallint": 16, "mediumint": 24, "int": 32, "bigint": 64, "year": 16}
_TIMES = {"time": Kind.TIME, "datetime": Kind.TIMESTAMP, "timestamp": Kind.INSTANT}
_LENGTHS = {"tiny": 2**8 - 1, "": 2**16 - 1, "medium": 2**24 - 1, "long": None}
_SIMPLE = {
    "date": ValueType(Kind.DATE),
    "json": ValueType(Kind.JSON),
    "uuid": ValueType(Kind.UUID),
    "vector": vectors.TYPE,
}
_KEY_BYTES = 3072
"""The most that InnoDB indexes."""
_ROW_BYTES, _PAGE_BYTES = 65_535, 8_126
"""The most in a row's columns, and in the part of it that InnoDB keeps on its page."""
_ESCAPES = {"\\0": "\0", "\\n": "\n", "\\r": "\r"}

_MARKED = {f"redrive:{kind}": kind for kind in (Kind.INSTANT, Kind.UUID, Kind.JSON, Kind.ARRAY)}
"""Kinds that have no type of their own, or none that is roomy, are marked by the column's comment."""


def value_type(native: str, comment: str = "") -> ValueType:
    found = _unmarked(native)
    return replace(found, kind=_MARKED.get(comment, found.kind), native=native)


def base_name(native: str) -> str:
    return re.split(r"[( ]", native)[0]


def labels(native: str) -> tuple[str, ...]:
    """Of an enum or a set."""
    return tuple(
        re.sub(r"''|\\.", lambda escape: _ESCAPES.get(escape[0], escape[0][1]), label)
        for label in re.findall(r"'((?:[^']|'')*)'", native)
    )


def _unmarked(native: str) -> ValueType:
    name, sizes = base_name(native), [int(size) for size in re.findall(r"(?<=[(,])\d+", native)]
    if name == "enum":
        return ValueType(Kind.TEXT, labels=labels(native))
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
    return _SIMPLE.get(name, ValueType(Kind.OTHER))


def declare(wanted: ValueType, room: int | None) -> str:
    """`room` is how many bytes the column may take, if it is part of a key."""
    match wanted.kind:
        case Kind.INTEGER:
            name = next(name for name, bits in _BITS.items() if bits >= wanted.bits)
            return f"{name} unsigned" if wanted.unsigned else name
        case Kind.DECIMAL if wanted.precision is None:
            return "decimal(65,30)"
        case Kind.DECIMAL:
            precision, scale = digits(wanted)
            if (precision or 0) <= 65 and scale <= 30:
                return sized("decimal", precision, scale)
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
    short, long, width = (
        ("varbinary", "longblob", 1) if wanted.kind is Kind.BYTES else ("varchar", "longtext", 4)
    )
    if room:
        return sized(short, min(wanted.length or room, room // width))
    return sized(short, wanted.length) if _is_short(wanted) else long


def _is_short(wanted: ValueType) -> bool:
    """Longer ones would soon use up a row."""
    return 0 < (wanted.length or 0) <= 255


def _fit_a_row(columns: Sequence[Column]) -> bool:
    """Whether they may all keep their lengths. Any other column takes 40 bytes at most."""
    sizes = [4 * (column.type.length or 0) + 2 if _is_short(column.type) else 40 for column in columns]
    on_page = (size if size <= 257 else 40 for size in sizes)
    return sum(sizes) + _KEY_BYTES < _ROW_BYTES and sum(on_page) + _KEY_BYTES < _PAGE_BYTES


def create_table(
    session: MysqlSession, name: TableName, columns: Sequence[Column], key: Sequence[str]
) -> None:
    check_names(name, columns, _flaw, fold=str.lower)
    wide = [c for c in columns if c.name in key and c.type.kind in (Kind.TEXT, Kind.BYTES, Kind.OTHER)]
    room = (_KEY_BYTES - 144 * (len(key) - len(wide))) // max(1, len(wide))

    fit = _fit_a_row(columns)

    def declared(column: Column) -> str:
        if column.name in key:
            return _marked(column.type, room)
        return _marked(column.type if fit else replace(column.type, length=None), None)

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
    if vectors.is_vector(wanted):
        return f"hex({stored})"
    # Arithmetic drops the zeros of ZEROFILL, and keeps the server from printing a float with six digits.
    plain = {Kind.INTEGER: " + 0", Kind.DECIMAL: " + 0", Kind.FLOAT: " + 0e0"}.get(wanted.kind, "")
    text = f"cast({stored}{plain} as char)"
    if wanted.kind in _TIMES.values() and wanted.scale:
        text = f"trim(trailing '.' from trim(trailing '0' from {text}))"
    return f"concat({text}, '+00:00')" if wanted.kind is Kind.INSTANT else text


def respelled(texts: pa.Array, wanted: ValueType) -> pa.Array:
    """Turn what `as_text` gave into canonical text. SQL cannot spell a vector, or a float but as a double."""
    if vectors.is_vector(wanted):
        return vectors.from_hex(texts)
    if wanted.kind is not Kind.FLOAT:
        return texts
    return canonical_text(
        texts.cast(pa.float64()).cast(pa.float32() if wanted.bits == 32 else pa.float64()), wanted
    )
