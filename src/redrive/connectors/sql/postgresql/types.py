"""PostgreSQL's types as ours, and ours as PostgreSQL's."""

import re
from collections.abc import Sequence
from dataclasses import replace

from redrive.connectors.sql.creation import check_names, definition, digits, sized
from redrive.connectors.sql.postgresql.session import PostgresqlSession
from redrive.connectors.sql.table import TableName, quoted
from redrive.model.types import TEXT, Column, Kind, ValueType

_SIMPLE = {
    "int2": ValueType(Kind.INTEGER, bits=16),
    "int4": ValueType(Kind.INTEGER, bits=32),
    "int8": ValueType(Kind.INTEGER),
    "float4": ValueType(Kind.FLOAT, bits=32),
    "float8": ValueType(Kind.FLOAT),
    "bool": ValueType(Kind.BOOLEAN),
    "date": ValueType(Kind.DATE),
    "bytea": ValueType(Kind.BYTES),
    "uuid": ValueType(Kind.UUID),
    "json": ValueType(Kind.JSON),
    "jsonb": ValueType(Kind.JSON),
    "text": TEXT,
    "citext": TEXT,
    "name": ValueType(Kind.TEXT, length=63),
    "char": TEXT,
}
_TIMES = {"time": Kind.TIME, "timestamp": Kind.TIMESTAMP, "timestamptz": Kind.INSTANT}
_DECLARED = {
    Kind.BOOLEAN: "boolean",
    Kind.DATE: "date",
    Kind.BYTES: "bytea",
    Kind.UUID: "uuid",
    Kind.OTHER: "text",
}
_BUILT_IN = re.compile(
    r"(interval|time(\(\d\))? with time zone|bit)[a-z \d()]*|(int4|int8|num|ts|tstz|date)(multi)?range"
    r"|inet|cidr|macaddr8?|xml|tsvector|tsquery|point|line|lseg|box|path|polygon|circle"
)
"""Types of no kind of ours that every server has, so that a copy of such a column can keep its own."""
_SYSTEM_COLUMNS = ("tableoid", "xmin", "cmin", "xmax", "cmax", "ctid")


def value_type(name: str, modifier: int) -> ValueType:
    """For a type that is no domain, enum or array, by its name in pg_type."""
    size = modifier - 4 if modifier >= 4 else None
    if name in _TIMES:
        found = ValueType(_TIMES[name], scale=modifier if modifier >= 0 else 6)
    elif name in ("interval", "timetz") and modifier >= 0:
        found = ValueType(Kind.OTHER, scale=min(modifier & 0xFFFF, 6))
    elif name in ("varchar", "bpchar"):
        found = ValueType(Kind.TEXT, length=size)
    elif name == "numeric" and size is not None:
        found = ValueType(Kind.DECIMAL, precision=size >> 16, scale=((size & 0x7FF) ^ 1024) - 1024)
    elif name == "numeric":
        found = ValueType(Kind.DECIMAL)
    else:
        found = _SIMPLE.get(name, ValueType(Kind.OTHER))
    return replace(found, holds_nul=name in ("bytea", "json"))


def is_rounded(type: ValueType) -> bool:
    """Whether the server rounds it to a size: an interval, a timetz or a composite that has one."""
    type = type.item or type
    return type.kind is Kind.OTHER and type.scale is not None


def declare(wanted: ValueType, version: int) -> str:
    """Name the type that holds such values in that major version of PostgreSQL."""
    match wanted.kind:
        case Kind.TEXT:
            return f"varchar({wanted.length})" if 0 < (wanted.length or 0) <= 10_485_760 else "text"
        case Kind.INTEGER:
            bits = wanted.bits + wanted.unsigned
            sizes = ((16, "smallint"), (32, "integer"), (64, "bigint"))
            return next((name for most, name in sizes if bits <= most), "numeric(20,0)")
        case Kind.DECIMAL if wanted.precision and wanted.precision <= 1000:
            return sized("numeric", *((wanted.precision, wanted.scale) if version >= 15 else digits(wanted)))
        case Kind.DECIMAL:
            return "numeric"
        case Kind.FLOAT:
            return "real" if wanted.bits == 32 else "double precision"
        case Kind.JSON:
            return "json" if wanted.native == "json" else "jsonb"
        case Kind.OTHER if _BUILT_IN.fullmatch(wanted.native):
            return "text" if version < 14 and "multirange" in wanted.native else wanted.native
        case Kind.ARRAY:
            return f"{declare(wanted.item or TEXT, version)}[]"
        case Kind.TIME | Kind.TIMESTAMP | Kind.INSTANT:
            name = next(name for name, kind in _TIMES.items() if kind is wanted.kind)
            return sized(name, wanted.scale if wanted.scale in range(6) else None)
    return _DECLARED[wanted.kind]


def create_table(
    session: PostgresqlSession, name: TableName, columns: Sequence[Column], key: Sequence[str]
) -> None:
    check_names(name, columns, _flaw)
    declared = definition(columns, key, lambda column: declare(column.type, session.version))
    session.run(f"create table if not exists {name.sql} {declared}")


def add_column(session: PostgresqlSession, name: TableName, column: Column) -> None:
    check_names(name, [column], _flaw)
    declared = declare(column.type, session.version)
    session.run(f"alter table {name.sql} add column {quoted(column.name)} {declared}")


def _flaw(name: str) -> str | None:
    if name in _SYSTEM_COLUMNS:
        return "is one of PostgreSQL's own"
    return "is longer than 63 bytes" if len(name.encode()) > 63 else None


def as_text(stored: str, type: ValueType) -> str:
    """The SQL for a value's canonical text."""
    match type.kind:
        case Kind.ARRAY:
            return _array_as_text(stored, type.item or TEXT)
        case Kind.INSTANT:  # The session keeps the server's zone, which defaults and triggers rely on.
            offset = f"case when isfinite({stored}) then '+00:00' else '' end"
            return f"({stored} at time zone 'UTC')::text || {offset}"
        case Kind.DECIMAL:  # Money has a currency sign until then.
            return f"{stored}::numeric::text"
        case Kind.OTHER:  # A cast would add /32 to an address.
            return f"case when {stored}::text is not null then concat({stored}) end"
    return f"{stored}::text"  # A char(n) loses its padding, which is no part of its value.


def _array_as_text(stored: str, item: ValueType) -> str:
    """JSON, unless that would lose something. Then PostgreSQL's own text, which no array column takes."""
    lossy = f"replace(array_dims({stored}), '[1:', '') like '%[%'"
    if item.kind is Kind.JSON:
        lossy += f" or array_ndims({stored}) > 1 or 'null' = any({stored}::text[])"
    items = f"{stored}::text[]" if item.kind in (Kind.TEXT, Kind.OTHER) else stored
    return f"case when {lossy} then {stored}::text else to_json({items})::text end"
