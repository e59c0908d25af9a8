"""Driving a SQL target as the engine does."""

import uuid
from contextlib import closing, contextmanager
from importlib import import_module
from pathlib import Path

import pyarrow as pa

from redrive.connectors.connection import Site
from redrive.definitions.section import Section
from redrive.model.target import Operation, Write
from redrive.model.types import Kind

ARROW_TYPES = {
    Kind.FLOAT: pa.float64(),
    Kind.BOOLEAN: pa.bool_(),
    Kind.DATE: pa.date32(),
    Kind.TIME: pa.time64("us"),
    Kind.TIMESTAMP: pa.timestamp("us"),
    Kind.INSTANT: pa.timestamp("us", "UTC"),
    Kind.BYTES: pa.binary(),
}


def arrow_type(wanted):
    if wanted.kind is Kind.INTEGER:
        return pa.uint64() if wanted.unsigned and wanted.bits == 64 else pa.int64()
    if wanted.kind is Kind.DECIMAL and wanted.precision and wanted.precision <= 38:
        return pa.decimal128(wanted.precision, wanted.scale)
    return ARROW_TYPES.get(wanted.kind, pa.string())


def connected(url, dry_run=False, root=Path(), **settings):
    module = import_module(f"redrive.connectors.sql.{url.partition(':')[0]}")
    return closing(module.connect(Section({"url": url, **settings}), Site(root, root, dry_run)))


def target_of(connection, table="t"):
    return connection.target(Section({"table": table}))


@contextmanager
def opened(url, table="t", **settings):
    with connected(url, **settings) as connection:
        yield target_of(connection, table)


def batch(target, names, rows, operation="insert", **options):
    """`names` is a list, or the names with spaces between them."""
    names = names.split() if isinstance(names, str) else names
    known = {column.name: column for column in target.describe().columns}
    columns = tuple(known[name] for name in names)
    values = {c.name: pa.array([row[i] for row in rows], arrow_type(c.type)) for i, c in enumerate(columns)}
    return Write(uuid.uuid4().hex, Operation(operation), columns, pa.table(values), **options)


def write(database, names, rows, operation="insert", table="t", **options):
    """The exceptions of one write on a connection of its own."""
    with opened(database.url, table) as target:
        return target.write(batch(target, names, rows, operation, **options)).exceptions


def reasons(exceptions):
    return {position: (outcome.column, outcome.reason) for position, outcome in exceptions.items()}


def add_refusing_trigger(database, mode="abort"):
    """On inserts into `t`: refuses a negative `n`, and names it where the database can."""
    database.run(
        *{
            "sqlite": [
                f"create trigger refuse before insert on t when new.n < 0 "
                f"begin select raise({mode}, 'n is too low'); end"
            ],
            "postgresql": [
                "create function refuse() returns trigger language plpgsql as $$ begin "
                "if new.n < 0 then raise 'n % is too low', new.n; end if; return new; end $$",
                "create trigger refuse before insert on t for each row execute function refuse()",
            ],
            "mysql": [
                "create trigger refuse before insert on t for each row if new.n < 0 then "
                "set @why = concat('n ', new.n, ' is too low'); "
                "signal sqlstate '45000' set message_text = @why; end if"
            ],
        }[database.dialect]
    )


def generated_id(database):
    return {
        "sqlite": "id integer primary key",
        "postgresql": "id integer generated always as identity primary key",
        "mysql": "id integer auto_increment primary key",
    }[database.dialect]
