"""SQLite's declared types as ours, and ours as declared types whose affinity changes no value."""

import re
from collections.abc import Sequence
from dataclasses import replace

from redrive.connectors.sql import creation
from redrive.connectors.sql.creation import check_names, definition, digits, sized
from redrive.connectors.sql.session import Session
from redrive.connectors.sql.table import TableName, quoted
from redrive.model.types import Column, Kind, ValueType

EXACT_DIGITS = 15
"""A double holds every decimal of this many digits."""

_KINDS = {
    r"BOOL(EAN)?": Kind.BOOLEAN,
    r"DATE": Kind.DATE,
    r"TIME": Kind.TIME,
    r"TIMESTAMPTZ|DATETIMEOFFSET|TIMESTAMP WITH TIME ZONE": Kind.INSTANT,
    r"DATETIME2?|TIMESTAMP( WITHOUT TIME ZONE)?": Kind.TIMESTAMP,
    r"DEC(IMAL)?(_TEXT)?|NUM(ERIC|BER)?|MONEY": Kind.DECIMAL,
    r"UUID(_TEXT)?": Kind.UUID,
    r"JSONB?(_TEXT)?": Kind.JSON,
    r"ARRAY_TEXT": Kind.ARRAY,
    r"UNSIGNED_TEXT|(.* )?(U|TINY|SMALL|MEDIUM|BIG)?INT(EGER|\d+)?( .*)?": Kind.INTEGER,
    r".*BLOB|(VAR)?BINARY|BYTEA": Kind.BYTES,
    r"REAL|FLOAT\d*|DOUBLE( PRECISION)?": Kind.FLOAT,
}
_AFFINITIES = {"INT": "INTEGER", "CHAR|CLOB|TEXT": "TEXT", "BLOB|^$": "BLOB", "REAL|FLOA|DOUB": "REAL"}
_DECLARED = {
    Kind.FLOAT: "REAL",
    Kind.BOOLEAN: "BOOLEAN",
    Kind.DATE: "DATE",
    Kind.TIME: "TIME",
    Kind.TIMESTAMP: "TIMESTAMP",
    Kind.INSTANT: "TIMESTAMPTZ",
    Kind.BYTES: "BLOB",
    Kind.UUID: "UUID_TEXT",
    Kind.JSON: "JSON_TEXT",
    Kind.ARRAY: "ARRAY_TEXT",
    Kind.OTHER: "TEXT",
}


def affinity(declared: str, strict: bool) -> str:
    if strict and declared.upper() == "ANY":
        return "BLOB"
    return next((name for part, name in _AFFINITIES.items() if re.search(part, declared.upper())), "NUMERIC")


def value_type(declared: str) -> ValueType:
    """SQLite ignores a declared size. We hold to it, since it says what the table's owner meant."""
    name = " ".join(re.sub(r"\(.*\)", " ", declared.upper()).split())
    sizes = [int(size) for size in re.findall(r"-?\d+", declared.partition("(")[2])]
    kind = next((kind for pattern, kind in _KINDS.items() if re.fullmatch(pattern, name)), Kind.TEXT)
    found = ValueType(kind, unsigned=name == "UNSIGNED_TEXT", native=declared)
    if kind in (Kind.TIME, Kind.TIMESTAMP, Kind.INSTANT):
        return replace(found, scale=max(0, min([*sizes, 6])))
    if not sizes or sizes[0] < 1:
        return found
    if kind is Kind.DECIMAL:
        return replace(found, precision=sizes[0], scale=sum(sizes[1:]))
    return replace(found, length=sizes[0]) if kind in (Kind.TEXT, Kind.BYTES) else found


def declare(wanted: ValueType) -> str:
    match wanted.kind:
        case Kind.TEXT:
            return f"VARCHAR({wanted.length})" if wanted.length else "TEXT"
        case Kind.INTEGER:
            return "UNSIGNED_TEXT" if wanted.unsigned and wanted.bits == 64 else "INTEGER"
        case Kind.DECIMAL:
            precision, scale = digits(wanted)
            fits = precision is not None and precision <= EXACT_DIGITS
            return sized("DECIMAL" if fits else "DECIMAL_TEXT", precision, scale)
    return _DECLARED[wanted.kind]


def create_table(session: Session, name: TableName, columns: Sequence[Column], key: Sequence[str]) -> None:
    check_names(name, columns, fold=lambda name: name.encode().lower())  # SQLite folds only ASCII.
    session.run(
        f"create table if not exists {name.sql} {definition(columns, key, lambda c: declare(c.type))}"
    )


def add_column(session: Session, name: TableName, column: Column) -> None:
    check_names(name, [column])
    session.run(f"alter table {name.sql} add column {quoted(column.name)} {declare(column.type)}")


def unique_index(table: TableName, names: Sequence[str]) -> str:
    return creation.unique_index(TableName(table.name), names)  # SQLite takes no schema after ON.


def as_text(stored: str, kind: Kind) -> str:
    """The SQL for a value's canonical text. Any column may hold any type."""
    truths = f"when {stored} = 1 then 'true' when {stored} = 0 then 'false'" if kind is Kind.BOOLEAN else ""
    short = f"printf('%!.15g', {stored})"
    medium = f"printf('%!.16g', {stored})"
    return f"""case {truths}
        when typeof({stored}) = 'blob' then '\\x' || lower(hex({stored}))
        when typeof({stored}) <> 'real' then cast({stored} as text)
        when abs({stored}) = 9e999 then iif({stored} < 0, '-Infinity', 'Infinity')
        when cast({short} as real) = {stored} then {short}
        when cast({medium} as real) = {stored} then {medium}
        else printf('%!.17g', {stored}) end"""
