"""Each database's own types, at the edges where it would change a value without an error."""

import csv
import io
from decimal import Decimal
from random import Random

import pyarrow as pa

from redrive.definitions.section import Section
from redrive.model.source import Capture
from redrive.model.types import Column, Kind, ValueType
from tests.connectors.sql.driving import connected, opened, write

# By type: the texts that must read back as they were written, and those whose record must fail.
EDGES = {
    "postgresql": {
        "money": (["1234.50", "-92233720368547758.08"], ["1.005", "92233720368547758.08"]),
        "real": (["7.038531e-26", "3.4028235e+38"], ["16777217"]),
        "name": (["é" * 31], ["é" * 32]),
        '"char"': (["a", "\\351"], ["é", "ab"]),
        "oid": (["4294967295"], ["-1"]),
        "xid": (["12"], ["abc"]),
        "interval": (["1 day 00:00:01.000001"], ["0.0000001 s"]),
        "interval(0)": (["00:00:01"], ["1.5 s"]),
        "interval year": (["1 year"], ["14 months"]),
        "interval(0)[]": (['["00:00:01"]'], ['["1.5 s"]']),
        "timetz": (["08:00:00.25+09"], ["08:00:00"]),
        "timetz(0)": (["08:00:00-03:30"], ["08:00:00.5+09"]),
        "daterange": (["[2031-01-01,infinity)", "empty"], ["[01/02/2031,)", "[2031-01-01 08:00,)"]),
        "tsmultirange": (['{["0044-03-15 08:00:00 BC",)}'], ["{[2031-01-01 08:00+09,)}"]),
        "tstzrange": (["(,)"], ["[2031-01-01 08:00,)"]),
        "pair": (["(1.2,a)"], ["(1.25,a)"]),
        "pair[]": (['["(1.2,a)"]'], ['["(1.25,a)"]']),
        "json": (['"\\u0000"'], []),
        "box[]": (['["(3,4),(1,2)","(3,5),(1,2)"]'], []),
    },
    "mysql": {
        "float": (["7.038531e-26", "3.4028235e+38", "16777216"], ["16777217"]),
        "float(12,2)": (["1234.50"], ["123456789.12"]),
        "double(30,5)": (["0.10000"], ["123456789012345.12345"]),
        "decimal(6,2) zerofill": (["1.50"], ["-1"]),
        "year": (["0", "2155"], ["31", "1900"]),
        "set('a','b')": (["a,b"], ["3", "c"]),
        r"enum('x\ny','2','it''s \\')": (["x\ny", "2", "it's \\"], ["1"]),
        "tinytext": (["é" * 127], ["é" * 127 + "  "]),
    },
    "sqlite": {
        "decimal(15,15)": (["0.123456789012345"], ["1"]),
        "decimal(15,2)": (["9999999999999.99", "0.07"], ["0.001"]),
        "decimal(3,-2)": (["12300"], ["12345"]),
        "decimal(0)": (["1.5"], []),
    },
}


def read(database, table):
    with connected(database.url) as connection:
        pieces = connection.source(Section({"table": table})).read(Capture())
        return [row for piece in pieces for row in piece.values.to_pylist()]


def test_a_value_reads_back_as_it_was_written_or_its_record_fails(bench, db):
    edges = {f"v{index}": edge for index, edge in enumerate(EDGES[db.dialect].items())}
    if db.dialect == "postgresql" and not db.has("PostgreSQL 14"):
        edges = {name: edge for name, edge in edges.items() if "multirange" not in edge[0]}
    if db.dialect == "postgresql" and not db.has("PostgreSQL 15"):
        edges |= {name: (type, (["a"], ["\\351"])) for name, (type, _) in edges.items() if type == '"char"'}
    good = [(name, text) for name, (_, (texts, _)) in edges.items() for text in texts]
    bad = [(name, text) for name, (_, (_, texts)) in edges.items() for text in texts]
    declared = ", ".join(f"{name} {type}" for name, (type, _) in edges.items())
    if db.dialect == "postgresql":
        db.run("create type pair as (n numeric(3,1), label text)")
    db.run(f"create table t (id integer primary key, {declared})")
    file = io.StringIO()
    rows = csv.DictWriter(file, ["id", *edges])
    rows.writeheader()
    rows.writerows({"id": id, name: text} for id, (name, text) in enumerate(good + bad))

    bench.imports(source={"trim": False, "decimal": "."})
    run = bench.load(file.getvalue())

    stored = [(name, text) for row in read(db, "t") for name, text in row.items() if text and name != "id"]
    assert stored == good
    assert [record.error.column for record in bench.project.records(run.id)] == [name for name, _ in bad]


def test_the_bulk_loaders_keep_money_and_the_year_zero(postgresql, mysql):
    for database, type, value, text in ((postgresql, "money", 5, "5.00"), (mysql, "year", 0, "0")):
        database.run(f"create table t (v {type})")
        assert not write(database, "v", [(value,)])
        assert read(database, "t") == [{"v": text}]


def test_a_decimal_reaches_sqlite_as_the_nearest_double(sqlite):
    sqlite.run("create table t (v decimal(15,7))")
    values = [Decimal(Random(seed).randrange(-(10**15) + 1, 10**15)).scaleb(-7) for seed in range(2000)]
    assert not write(sqlite, "v", [(value,) for value in values])
    assert sqlite.run("select v from t") == [(float(value),) for value in values]


def test_an_array_that_json_cannot_hold_is_not_read_as_json(postgresql):
    postgresql.run(
        "create table t (n int[], docs jsonb[], codes char(3)[])",
        """insert into t values ('[0:1]={1,2}', '{{1},{2}}', '{a}'), ('{{1},{2}}', '{"null"}', null)""",
    )
    assert [list(row.values()) for row in read(postgresql, "t")] == [
        ["[0:1]={1,2}", "{{1},{2}}", '["a"]'],
        ["[[1],[2]]", '{"null"}', None],
    ]


def test_a_table_is_created_for_any_scale_and_any_number_of_short_texts(database):
    odd = {"big": (3, -2), "small": (2, 5)}
    columns = [Column(name, ValueType(Kind.DECIMAL, precision=p, scale=s)) for name, (p, s) in odd.items()]
    columns += [Column(f"v{n}", ValueType(Kind.TEXT, length=255 if n % 2 else 60)) for n in range(140)]
    with opened(database.url) as target:
        target.create(columns, [])
        big, small, *_ = (column.type for column in target.describe().columns)
    assert (big.precision - big.scale, small.scale) == (5, 5)


def test_a_type_of_a_later_postgresql_becomes_text_in_an_earlier_one(postgresql):
    with opened(postgresql.url) as target:
        target.create([Column("v", ValueType(Kind.OTHER, native="int4multirange"))], [])
        (column,) = target.describe().columns
    assert column.type.native == ("int4multirange" if postgresql.has("PostgreSQL 14") else "text")


def test_added_columns_can_be_made_unique(database):
    database.run("create table t (n integer)")
    with opened(database.url) as target:
        target.extend([Column("k", ValueType(Kind.INTEGER))], unique=["k"])
        assert target.describe().unique_keys == (("k",),)


def test_a_mysql_float_is_a_key_and_is_looked_up_with_all_its_digits(mysql):
    mysql.run("create table t (k float primary key, v float)", "insert into t values (0.1, 0)")
    assert not write(mysql, "k v", [(0.1, 16777216)], "upsert", key=("k",))
    with opened(mysql.url) as target:
        assert target.find(pa.table({"k": [0.1]}), ["v"])["v"].to_pylist() == ["16777216"]


def test_values_that_overfill_a_mysql_packet_together_fail_their_record(mysql):
    mysql.run("create table t (a longblob, b longblob, c longblob)")
    third = b"x" * (mysql.run("select @@max_allowed_packet")[0][0] // 3)
    assert list(write(mysql, "a b c", [(third, third, third), (b"", None, b"c")])) == [0]
