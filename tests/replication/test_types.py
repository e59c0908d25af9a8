"""Each pair of databases, judged by what their own drivers read."""

import json
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from itertools import product
from time import tzset
from uuid import UUID

import pytest

DIALECTS = ("postgresql", "mysql", "sqlite")
ID = "0f8fad5b-d9cb-469f-a165-70867728950e"
DOCUMENT = '{"b": [9007199254740993, 0.12345678901234567891], "a": "é"}'


def instant(value):
    value = wall(value)
    return value if value.tzinfo else value.replace(tzinfo=UTC)


def wall(value):
    return datetime.fromisoformat(value) if isinstance(value, str) else value


def clock(value):
    return (datetime.min + value).time() if isinstance(value, timedelta) else time.fromisoformat(str(value))


def decimal(value):
    return Decimal(str(value))


def document(text):
    return json.loads(text, parse_float=Decimal)


def single(value):
    return f"{value:.6g}"  # MySQL shows no more, so `reconcile` vouches for the rest.


# The type in each dialect, the literal, how to read it back, and what that must give.
COLUMNS = {
    "small": (("smallint",) * 3, "-32768", int, -32768),
    "big": (("bigint",) * 3, "9223372036854775807", int, 2**63 - 1),
    "huge": (("numeric(20)", "bigint unsigned", "unsigned_text"), f"'{2**64 - 1}'", int, 2**64 - 1),
    "money": (("decimal(12,2)",) * 3, "-1234567890.10", decimal, Decimal("-1234567890.1")),
    "fine": (
        ("numeric", "decimal(45,20)", "decimal_text"),
        "'1234567890123456789012345.12345678901234567891'",
        decimal,
        Decimal("1234567890123456789012345.12345678901234567891"),
    ),
    "single": (("real", "float", "real"), "1.2345678", single, "1.23457"),
    "twice": (("float8", "double", "real"), "3.0000000000000004e-300", float, 3.0000000000000004e-300),
    "flag": (("boolean",) * 3, "true", bool, True),
    "code": (("varchar(8)",) * 3, "'007 '", str, "007 "),
    "blank": (("text",) * 3, "''", str, ""),
    "words": (("text",) * 3, "'Zoë \"🙂\",\r\n\t'", str, 'Zoë "🙂",\r\n\t'),
    "mood": (("mood", "enum('sad','glad')", "text"), "'glad'", str, "glad"),
    "day": (("date",) * 3, "'1066-10-14'", lambda value: date.fromisoformat(str(value)), date(1066, 10, 14)),
    "clock": (("time", "time(6)", "time"), "'23:59:59.999999'", clock, time.max),
    "wall": (
        ("timestamp", "datetime(6)", "timestamp"),
        "'2021-08-05 08:00:00'",
        wall,
        datetime(2021, 8, 5, 8),
    ),
    "instant": (
        ("timestamptz", "timestamp(6) null", "timestamptz"),
        ("'2021-08-05 08:00:00.25+09:00'", "from_unixtime(1628118000.25)", "'2021-08-05T08:00:00.25+09:00'"),
        instant,
        datetime(2021, 8, 4, 23, 0, 0, 250000, UTC),
    ),
    "bytes": (("bytea", "blob", "blob"), (r"'\x00ff5c'", "x'00ff5c'", "x'00ff5c'"), bytes, b"\0\xff\\"),
    "uuid": (("uuid", "char(36)", "uuid"), f"'{ID}'", lambda value: UUID(str(value)), UUID(ID)),
    "doc": (("jsonb", "json", "json"), f"'{DOCUMENT}'", document, document(DOCUMENT)),
    "list": (
        ("int[]", "json", "json"),
        ("'{{1,NULL},{3,4}}'", "'[[1,null],[3,4]]'", "'[[1,null],[3,4]]'"),
        lambda value: json.loads(value) if isinstance(value, str) else value,
        [[1, None], [3, 4]],
    ),
}


@pytest.fixture
def elsewhere(monkeypatch):
    """This process is in a zone of its own."""
    monkeypatch.setenv("TZ", "America/St_Johns")
    tzset()
    yield
    monkeypatch.undo()
    tzset()


@pytest.mark.parametrize(("source", "target"), list(product(DIALECTS, repeat=2)))
def test_every_common_type_arrives_unchanged(between, elsewhere, source, target):
    copying, which = between(source, target), DIALECTS.index(source)
    for database, zone in ((copying.source, "Asia/Kathmandu"), (copying.target, "America/Lima")):
        if database.dialect == "postgresql":
            name = database.url.rpartition("/")[2]
            database.run(
                "create type mood as enum ('sad', 'glad')", f"alter database {name} set timezone = '{zone}'"
            )
    declared = ", ".join(f'"{name}" {types[which]}' for name, (types, *_) in COLUMNS.items())
    if copying.source.has("MySQL"):  # Its own JSON type would round the document's long number.
        declared = declared.replace('"doc" json', "\"doc\" longtext comment 'redrive:json'")
    literals = (each if isinstance(each, str) else each[which] for _, each, *_ in COLUMNS.values())
    copying.source.run(
        f"create table t (id integer primary key, {declared})",
        f"insert into t values (1, {', '.join(literals)})",
        "insert into t (id) values (2)",
    )
    copying.define("t")

    assert copying.run() == {"succeeded": 2}

    names = ", ".join(
        "cast(doc as text)" if (n, target) == ("doc", "postgresql") else f'"{n}"' for n in COLUMNS
    )
    full, empty = copying.target.run(f"select {names} from t order by id")
    for (name, (_, _, read, expected)), value in zip(COLUMNS.items(), full, strict=True):
        assert read(value) == expected, name
    assert set(empty) == {None}
    assert copying.differences() == [(0, 0, 0)]


def test_postgresql_keeps_its_own_types_and_its_odd_values(between):
    copying = between("postgresql", "postgresql")
    copying.source.run(
        """create table t (a smallint, b varchar(5), c numeric(6,2), d timestamptz(3), e date, f interval,
           g inet, h text[], i real, j int4range, k json, primary key (b, a))""",
        """insert into t values (1, 'x', 'NaN', 'infinity', '0044-03-15 BC', '1 mon -2 days', '10.0.0.0/8',
           '{"a,b"}', 'NaN', '[1,3)', '{"a":  1}'),
           (2, 'x', 1.5, now(), now(), null, null, '{}', 0, null, null)""",
    )
    copying.define("t")
    assert copying.run() == {"succeeded": 2}
    for query in (
        "select t::text from t order by a",
        "select format_type(atttypid, atttypmod) from pg_attribute"
        " where attrelid = 't'::regclass order by attnum",
        "select indkey::text from pg_index where indrelid = 't'::regclass",
    ):
        assert copying.target.run(query) == copying.source.run(query)
    assert copying.differences() == [(0, 0, 0)]


def test_a_type_that_only_has_the_name_of_postgresqls_is_still_converted_exactly(between):
    copying = between("sqlite", "postgresql")
    copying.source.run(
        "create table t (id integer primary key, n numeric(6,2))",
        "insert into t values (1, 1.555), (2, 'NaN')",
    )
    copying.define("t")
    assert copying.run() == {"failed": 2}


@pytest.mark.parametrize(
    ("source", "target", "type", "value", "shown"),
    [
        ("postgresql", "mysql", "timestamp", "'infinity'", "infinity"),
        ("postgresql", "mysql", "date", "'-infinity'", "infinity"),
        ("postgresql", "mysql", "float8", "'NaN'", "NaN"),
        ("postgresql", "mysql", "numeric", "1e-31", "0.0000000000000000000000000000001"),
        ("postgresql", "sqlite", "float8", "'NaN'", "NaN"),
        ("mysql", "postgresql", "date", "'0000-00-00'", "0000-00-00"),
        ("mysql", "postgresql", "time", "'100:00:00'", "100:00:00"),
        ("mysql", "postgresql", "boolean", "2", "2"),
        ("sqlite", "postgresql", "integer", "'many'", "many"),
        ("sqlite", "postgresql", "text", "char(0)", r"\x00"),
        ("sqlite", "mysql", "varchar(2)", "'abc'", "abc"),
    ],
)
def test_a_value_that_the_target_cannot_hold_fails_alone(between, source, target, type, value, shown):
    copying = between(source, target)
    copying.source.run(
        f"create table t (id integer primary key, odd {type})",
        f"insert into t values (1, {value}), (2, null)",
    )
    copying.define("t")

    assert copying.run() == {"succeeded": 1, "failed": 1}
    (record,) = copying.project.records(copying.last.id)
    assert (record.error.column, shown in record.error.message) == ("odd", True)
    assert copying.differences() == [(1, 0, 0)]
