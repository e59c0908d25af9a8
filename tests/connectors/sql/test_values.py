"""Values reach a table unchanged, or their record fails."""

from datetime import UTC, date, datetime, time
from decimal import Decimal
from itertools import product

import pyarrow as pa
import pytest

from redrive.model.errors import IntegrationError
from redrive.model.target import Operation, Write
from redrive.model.types import TEXT, Column, Kind, ValueType
from tests.connectors.sql.driving import arrow_type, batch, opened, reasons, write

ID = Column("id", ValueType(Kind.INTEGER))
TEXTS = ["007", "1.50", "", "NULL", "\\N", "\\.", 'it\'s \\ "so",\r\n\t%s ', "Ł😀", "a ", "A"]
SAMPLES = [
    (TEXT, {text: text for text in TEXTS}),
    (ValueType(Kind.INTEGER), {2**63 - 1: "9223372036854775807", -(2**63): "-9223372036854775808"}),
    (ValueType(Kind.INTEGER, bits=16), {-32768: "-32768"}),
    (ValueType(Kind.DECIMAL, precision=6, scale=2), {Decimal("-18.37"): "-18.37", Decimal("0.01"): "0.01"}),
    (
        ValueType(Kind.DECIMAL, precision=38, scale=21),
        {
            Decimal(text): text
            for text in ("12345678901234567.891000000000000000001", "0.000000000000000000001")
        },
    ),
    (ValueType(Kind.DECIMAL), {text: text for text in ["1" * 30 + "." + "2" * 30]}),
    (ValueType(Kind.FLOAT), {0.1 + 0.2: "0.30000000000000004", -1.5: "-1.5"}),
    (ValueType(Kind.BOOLEAN), {True: "true", False: "false"}),
    (ValueType(Kind.DATE), {date(1066, 8, 5): "1066-08-05"}),
    (ValueType(Kind.TIME), {time(8, 0, 0, 250000): "08:00:00.25", time(0, 0, 10): "00:00:10"}),
    (ValueType(Kind.TIMESTAMP), {datetime(2031, 8, 5, 8, 0, 0, 1): "2031-08-05 08:00:00.000001"}),
    (ValueType(Kind.INSTANT), {datetime(2051, 8, 5, 23, tzinfo=UTC): "2051-08-05 23:00:00+00:00"}),
    (ValueType(Kind.BYTES), {b"\x00\xff'": "\\x00ff27", b"": "\\x"}),
    (ValueType(Kind.UUID), {text: text for text in ["123e4567-e89b-12d3-a456-426614174000"]}),
    (ValueType(Kind.JSON), {text: text for text in ('{"a": 9007199254740993}', "1.50")}),
    (ValueType(Kind.ARRAY, item=TEXT), {text: text for text in ('["a,\\"}",null,"NULL"]', "[]")}),
]


@pytest.mark.parametrize("rounds", [1, 10], ids=["loop", "sets"])
@pytest.mark.parametrize("operation", ["insert", "upsert"])
def test_a_created_table_holds_every_kind_unchanged(database, operation, rounds):
    columns = [Column(f"v{index}", wanted) for index, (wanted, _) in enumerate(SAMPLES)]
    names = [column.name for column in columns]
    cases = [[*samples.items(), (None, None)] for _, samples in SAMPLES]
    pairs = [[case[row % len(case)] for case in cases] for row in range(len(TEXTS) + 1)]
    with opened(database.url) as target:
        assert target.describe() is None
        target.create([ID, *columns], ["id"])
        shape = target.describe()
        assert [column.type.kind for column in shape.columns[1:]] == [column.type.kind for column in columns]
        assert shape.primary_key == ("id",)
        rows = [(index, *(value for value, _ in row)) for index, row in enumerate(pairs)]
        if operation == "upsert":
            target.write(batch(target, "id", [(index,) for index in range(0, len(rows), 2)]))
        for start in range(0, len(rows), rounds):
            some = rows[start : start + rounds]
            assert not target.write(batch(target, ["id", *names], some, operation, key=("id",))).exceptions
        found = target.find(pa.table({"id": range(len(rows))}), names)
    for index, name in enumerate(names):
        assert found[name].to_pylist() == [row[index][1] for row in pairs]


def test_each_kind_is_loaded_unchanged_on_its_own(database):
    """A column of bytes, or of texts that are not text, changes the format for all the others."""
    for index, (wanted, samples) in enumerate(SAMPLES):
        with opened(database.url, f"t{index}") as target:
            target.create([ID, Column("v", wanted)], [])
            assert not target.write(batch(target, "id v", list(enumerate([*samples, None])))).exceptions
            found = target.find(pa.table({"id": range(len(samples) + 1)}), ["v"])
        assert found["v"].to_pylist() == [*samples.values(), None]


def test_a_created_key_tells_apart_what_differs_in_case_or_padding(database):
    with opened(database.url) as target:
        target.create([Column("k")], ["k"])
        assert not target.write(batch(target, "k", [("a",), ("A",), ("a ",), ("á",)])).exceptions


def test_names_that_the_database_would_confuse_are_refused(database):
    names = ["x" * 70] if database.dialect == "postgresql" else ["Tag", "tag"]
    with opened(database.url) as target:
        with pytest.raises(IntegrationError, match="cannot be created"):
            target.create([Column(name) for name in names], [])
        assert target.describe() is None


def test_declared_limits_are_described(database):
    database.run(
        "create table parent (id integer primary key)",
        "create table t (id integer primary key, code varchar(4) not null unique,"
        " amount decimal(6,2) default 1, p integer, twice integer generated always as (p * 2) stored,"
        " foreign key (p) references parent (id))",
    )
    with opened(database.url) as target, opened(database.url, "parent") as parent:
        shape = target.describe()
        assert parent.name in shape.parents
    _, code, amount, _, twice = shape.columns
    assert (code.type.length, code.nullable, code.has_default) == (4, False, False)
    assert (amount.type.precision, amount.type.scale, amount.has_default) == (6, 2, True)
    assert code.type.holds_nul == (database.dialect != "postgresql")
    assert code.ignores_case == (database.dialect == "mysql")
    assert twice.computed
    assert set(shape.unique_keys) == {("id",), ("code",)}
    assert shape.notes == ()


def test_sqlite_affinity_changes_no_value(sqlite):
    sqlite.run("create table t (d decimal, s string, f real)")
    rows = [
        ("12345678901234567.891", None, None),
        ("12345678901234567.00", "12", None),
        ("1.5", "007", None),
        ("0.30000000000000004", "x", 1.5),
        (None, None, float("nan")),
        (None, "0e999999999999999999999", None),
    ]
    assert {p: column for p, (column, _) in reasons(write(sqlite, "d s f", rows)).items()} == {
        0: "d",
        2: "s",
        4: "f",
        5: "s",
    }
    assert sqlite.run("select * from t") == [(12345678901234567, 12, None), (0.30000000000000004, "x", 1.5)]


def test_postgresql_judges_domains_arrays_and_its_own_types(postgresql):
    postgresql.run(
        "create type mood as enum ('sad', 'glad')",
        "create domain positive as integer check (value > 0)",
        "create table t (ip inet, n positive, tags varchar(2)[], bits bit(3), m mood,"
        " docs jsonb[], at time(2))",
    )
    good = ("10.0.0.1", 1, '["ab"]', "101", "glad", '[{"a": [1.10]}, "x"]')
    bad = ["nowhere", 0, '["abc"]', "1011"]
    rows = [
        good,
        *((*good[:index], value, *good[index + 1 :]) for index, value in enumerate(bad)),
        ("\0", *good[1:]),
    ]
    exceptions = write(postgresql, "ip n tags bits m docs", rows)
    assert {p: outcome.column for p, outcome in exceptions.items()} == {
        1: "ip",
        2: "n",
        3: "tags",
        4: "bits",
        5: "ip",
    }
    assert "nowhere" in exceptions[1].message and "nowhere" not in exceptions[1].reason
    assert postgresql.run("select to_json(docs)::text from t") == [('[{"a": [1.10]},"x"]',)]
    with opened(postgresql.url) as target:
        *_, mood, _, at = target.describe().columns
        assert (mood.type.labels, at.type.scale) == (("sad", "glad"), 2)
        assert target.find(pa.table({"ip": ["nowhere", "10.0.0.1"]}), ["m"]).to_pydict()["_position"] == [1]


def test_the_servers_zone_changes_no_time(postgresql):
    postgresql.set_default("timezone = 'Asia/Tokyo'")
    postgresql.run("create table t (wall timestamp, instant timestamptz)")
    with opened(postgresql.url) as target:
        assert postgresql.run("show timezone") == [("Asia/Tokyo",)]
        row = (datetime(2031, 8, 5, 8), datetime(2031, 8, 4, 23, tzinfo=UTC))
        output = target.write(batch(target, "wall instant", [row], returning=("instant",))).output
    assert output["instant"].to_pylist() == ["2031-08-04 23:00:00+00:00"]
    assert postgresql.run("select * from t") == [row]


@pytest.mark.parametrize("padding", [0, 20], ids=["loop", "sets"])
@pytest.mark.parametrize("operation", ["insert", "upsert"])
def test_mysql_bends_no_value(mysql, operation, padding):
    mysql.run(
        "create table t (id integer primary key, code varchar(4), latin text character set latin1, y year,"
        " f double, at timestamp null, flags set('a', 'b'))"
    )
    good = ("port", "é", 2031, 1.5, datetime(2031, 1, 1, tzinfo=UTC), "a")
    bad = ["harbour", "Ł", 5, float("inf"), datetime(1960, 1, 1, tzinfo=UTC), "c"]
    rows = [(index, *good[:index], value, *good[index + 1 :]) for index, value in enumerate(bad)]
    rows += [(10 + index, *good) for index in range(padding + 1)]
    names = ["code", "latin", "y", "f", "at", "flags"]
    exceptions = write(mysql, ["id", *names], rows, operation, key=("id",))
    assert [outcome.column for outcome in exceptions.values()] == names
    assert mysql.run("select count(*), min(id), min(latin) from t") == [(padding + 1, 10, "é")]


def test_mysql_json_keeps_every_digit_or_fails(mysql):
    mysql.run("create table t (id integer, doc json, flags bit(9))")
    documents = ['["0.12345678901234567891", 0.5, 9007199254740993]', "[0.12345678901234567891]"]
    failed = write(mysql, "id doc flags", [(index, text, 300) for index, text in enumerate(documents)])
    kept = [text for index, text in enumerate(documents) if index not in failed]
    assert 0 not in failed
    assert mysql.run("select doc, flags + 0 from t order by id") == [(text, 300) for text in kept]


def test_a_table_of_many_columns_and_a_large_value_work(database):
    columns = [Column(f"v{index}", ValueType(Kind.INTEGER, bits=16)) for index in range(990)]
    names = ["id", "body", *(column.name for column in columns)]
    with opened(database.url) as target:
        target.create([ID, Column("body"), *columns], ["id"])
        for number, count in ((1, 2), (2, 12)):
            rows = [(n, "é'" * (400_000 if n == 1 else 1), *[number] * 990) for n in range(count)]
            assert not target.write(batch(target, names, rows, "upsert", key=("id",))).exceptions
        assert not target.write(batch(target, names, [])).exceptions
    assert database.run("select sum(v989) from t") == [(24,)]
    assert database.run("select body from t where id = 1") == [("é'" * 400_000,)]


@pytest.mark.parametrize("other", [Kind.TEXT, Kind.UUID])
def test_no_mix_of_special_characters_confuses_a_loader(database, other):
    alphabet = "'\",\\\n\rN." + ("" if database.dialect == "postgresql" else "\0")
    texts = ["".join(letters) for size in range(4) for letters in product(alphabet, repeat=size)]
    with opened(database.url) as target:
        target.create([Column("a"), ID, Column("other", ValueType(other)), Column("z")], [])
        rows = [(text, index, None, text) for index, text in enumerate(texts)]
        assert not target.write(batch(target, "a id other z", rows)).exceptions
    assert database.run("select * from t order by id") == rows


@pytest.mark.parametrize("operation", ["insert", "upsert"])
def test_postgresql_takes_scales_outside_the_precision(postgresql, operation):
    postgresql.needs("PostgreSQL 15")
    postgresql.run("create table t (id integer primary key, big numeric(3,-2), small numeric(2,5))")
    big, small = Decimal("12300"), Decimal("0.00012")
    with opened(postgresql.url) as target:
        columns = target.describe().columns
        values = [[1], *(pa.array([str(v)]).cast(pa.decimal128(20, 5)) for v in (big, small))]
        rows = pa.table(values, names=["id", "big", "small"]).cast(
            pa.schema((column.name, arrow_type(column.type)) for column in columns)
        )
        assert not target.write(Write("id", Operation(operation), columns, rows, ("id",))).exceptions
    assert postgresql.run("select * from t") == [(1, big, small)]
