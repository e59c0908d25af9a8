from contextlib import closing, contextmanager
from pathlib import Path
from unittest.mock import patch

import pytest

from redrive.connectors import registry
from redrive.connectors.connection import Site
from redrive.definitions.section import Section
from redrive.model.errors import DefinitionError, IntegrationError
from redrive.model.source import Capture
from tests.support.databases import empty_database
from tests.support.proxy import Proxy


@contextmanager
def source(database, **settings):
    section = Section({"url": database.url})
    with closing(registry.connect(registry.scheme_of(section), section, Site(Path(), Path()))) as connection:
        yield connection.source(Section(settings))


def read(database, since=None, **settings):
    with source(database, **settings) as rows:
        return [
            tuple(row.values())
            for piece in rows.read(Capture(since=since))
            for row in piece.values.to_pylist()
        ]


def kinds(database, **settings):
    with source(database, **settings) as rows:
        return [field.type.kind for field in rows.fields()]


@contextmanager
def small_pieces(dialect):
    with patch(f"redrive.connectors.sql.{dialect}.scanner.PIECE_BYTES", 1000):
        yield


def fill(database, count):
    values = ",".join(f"({n}, '{'x' * 50}')" for n in range(count))
    database.run("create table t (n integer primary key, s text)", f"insert into t values {values}")


POSTGRESQL = [
    ("numeric", "12345678901234567890.123456789", "12345678901234567890.123456789"),
    ("real", "1.2345678", "1.2345678"),
    ("float8", "'-Infinity'", "-Infinity"),
    ("boolean", "true", "true"),
    ("char(4)", "'ab'", "ab"),
    ("timestamptz", "'2021-08-05 08:00:00.25+09'", "2021-08-04 23:00:00.25+00:00"),
    ("timestamptz", "'infinity'", "infinity"),
    ("bytea", r"'\x00ff'", r"\x00ff"),
    ("json", """'{"n": 0.12345678901234567891}'""", '{"n": 0.12345678901234567891}'),
    ("text[]", """'{"a,b",NULL}'""", '["a,b",null]'),
    ("int4range[]", """'{"[1,3)"}'""", '["[1,3)"]'),
    ("interval", "'1 mon -2 days'", "1 mon -2 days"),
]
MYSQL = [
    ("decimal(30,9)", "12345678901234567890.123456789", "12345678901234567890.123456789"),
    ("float", "1.2345678", "1.2345678"),
    ("double", "0.1e0 + 0.2e0", "0.30000000000000004"),
    ("bigint unsigned", "18446744073709551615", "18446744073709551615"),
    ("boolean", "2", "2"),
    ("bit(1)", "1", "true"),
    ("bit(9)", "257", "257"),
    ("year", "2021", "2021"),
    ("datetime(3)", "'2021-08-05 08:00:00.250'", "2021-08-05 08:00:00.25"),
    ("datetime", "'0000-00-00'", "0000-00-00 00:00:00"),
    ("time", "'-838:59:59'", "-838:59:59"),
    ("varbinary(4)", "x'00ff'", r"\x00ff"),
    ("varchar(9) character set latin1", "'crème'", "crème"),
    ("set('a','b')", "'a,b'", "a,b"),
]
SQLITE = [
    ("integer", "9007199254740993", "9007199254740993"),
    ("integer", "'many'", "many"),
    ("real", "0.1 + 0.2", "0.30000000000000004"),
    ("boolean", "1", "true"),
    ("blob", "x'00ff'", r"\x00ff"),
    ("blob", r"'\x'", r"\x5c78"),
    ("text", "'a' || char(0) || 'b'", "a\0b"),
    ("", "5", "5"),
]


@pytest.mark.parametrize("origin", [{"table": "t"}, {"query": "select * from t; "}])
def test_values_come_as_exact_canonical_text(database, origin):
    declared, literals, texts = zip(*globals()[database.dialect.upper()], strict=True)
    database.run(
        f"create table t ({', '.join(f'c{n} {type}' for n, type in enumerate(declared))})",
        "insert into t (c0) values (null)",
        f"insert into t values ({', '.join(literals)})",
    )
    assert read(database, **origin) == [(None,) * len(texts), texts]


def test_null_stays_apart_from_any_text(database):
    texts = ["\ufeffa", "", None, " b ", 'c,"d"\r\ne', "NULL", "\\."]
    database.run("create table t (s text)")
    with closing(database.connect()) as connection:
        mark = "?" if database.dialect == "sqlite" else "%s"
        connection.cursor().executemany(f"insert into t values ({mark})", [(text,) for text in texts])
    assert read(database, table="t") == [(text,) for text in texts]


@pytest.mark.parametrize("ending", ["", "; -- it's the end", " -- one; two\n;\n/* a; b */\n-- c\n"])
def test_a_query_may_have_comments_after_its_semicolon(database, ending):
    database.run("create table t (n integer)")
    assert read(database, query=f"select 'a; -- b' as s{ending}") == [("a; -- b",)]


def test_a_query_keeps_its_order_and_its_types(database):
    database.run(
        "create table t (n integer, d decimal(6,2))", "insert into t values (1, 1.25), (3, 0.75), (2, 2.25)"
    )
    query = "select n + 1 as m, d, '100%' as s from t order by n desc -- last first"
    assert read(database, query=query) == [
        ("4", "0.75", "100%"),
        ("3", "2.25", "100%"),
        ("2", "1.25", "100%"),
    ]
    assert read(database, query="select n from t order by n desc limit 1") == [("3",)]
    assert kinds(database, query=query) == ["integer", "decimal", "text"]


def test_an_empty_table_still_has_its_fields(database):
    database.run("create table t (n integer)")
    with source(database, table="t") as rows:
        assert [(piece.fields[0].name, len(piece.values)) for piece in rows.read(Capture())] == [("n", 0)]


def test_a_long_table_comes_in_pieces_as_of_one_moment(database):
    if database.dialect == "sqlite":
        database.run("pragma journal_mode = wal")
    fill(database, 2000)
    with small_pieces(database.dialect), source(database, table="t") as rows, rows.frozen():
        sizes = [len(piece.values) for piece in rows.read(Capture())]
        if database.dialect != "sqlite":  # Two copies of SQLite in one process must not share a file.
            database.run("delete from t")
        assert sum(len(piece.values) for piece in rows.read(Capture(), ["n"])) == 2000
    assert sum(sizes) == 2000
    assert max(sizes) <= 256


def test_a_read_that_is_left_half_way_lets_go(database):
    fill(database, 2000)
    with small_pieces(database.dialect), source(database, table="t") as rows:
        pieces = rows.read(Capture())
        next(pieces)
        pieces.close()
        assert sum(len(piece.values) for piece in rows.read(Capture())) == 2000


@pytest.mark.parametrize("dialect", ["postgresql", "mysql"])
def test_a_read_that_breaks_never_ends_as_if_complete(dialect, tmp_path):
    with empty_database(dialect, tmp_path) as database, Proxy(database.url) as proxy, small_pieces(dialect):
        fill(database, 2000)
        with source(proxy, query="select a.* from t a, t b") as rows:
            pieces = rows.read(Capture())
            next(pieces)
            proxy.cut()
            with pytest.raises(IntegrationError, match="was lost") as raised:
                list(pieces)
    assert raised.value.temporary


def test_a_query_that_fails_half_way_is_an_error(database):
    fill(database, 2000)
    failing = {
        "postgresql": "1 / (1500 - n)",
        "mysql": "(select n from t u where u.n in (t.n, 1500) and t.n >= 1500)",
        "sqlite": "cast(json(iif(n = 1500, '{', '1')) as text)",
    }
    with pytest.raises(IntegrationError, match="Cannot read the query"):
        read(database, query=f"select {failing[database.dialect]} as x from t")


def test_a_source_cannot_write(postgresql):
    postgresql.run("create sequence s")
    with pytest.raises(IntegrationError, match="read-only"):
        read(postgresql, query="select nextval('s')")


def test_bytes_that_are_no_text_fail_their_own_record(sqlite):
    sqlite.run("create table t (s text)", "insert into t values ('a'), (cast(x'e8' as text))")
    with source(sqlite, table="t") as rows:
        (piece,) = rows.read(Capture())
    assert {at: fault.message for at, fault in piece.unreadable.items()} == {
        1: r's "\xe8" is not UTF-8 text.'
    }


@pytest.mark.parametrize(
    ("type", "low", "high", "since"),
    [
        ("integer", "4", "5", "5"),
        ("date", "'2021-08-03'", "'2021-08-05'", "2021-08-05"),
        ("timestamp null", "'2021-08-05 09:00:00'", "'2021-08-05 10:00:00'", "2021-08-05T10:00:00"),
        ("varchar(30)", "'2021-08-03T10:00Z'", "'2021-08-04T23:00-11:00'", "2021-08-05T10:00:00+00:00"),
    ],
)
def test_the_database_leaves_out_what_is_below_the_cursor(database, type, low, high, since):
    database.run(
        f"create table t (n integer, c {type})", f"insert into t values (1, {low}), (2, {high}), (3, null)"
    )
    assert sorted(row[0] for row in read(database, since, table="t", cursor="C")) == ["2", "3"]


@pytest.mark.parametrize(
    ("settings", "error", "words"),
    [
        ({}, DefinitionError, 'either "table" or "query"'),
        ({"table": "orders", "overlap": "5m"}, DefinitionError, 'needs a "cursor"'),
        ({"table": "orders", "cursor": "n", "overlap": "soon"}, DefinitionError, "neither a duration"),
        ({"table": "oders"}, IntegrationError, 'no such table.*Did you mean "orders"'),
        ({"table": "orders", "cursor": "changd"}, IntegrationError, 'Did you mean "changed"'),
        ({"query": "select nothing_there from orders"}, IntegrationError, "nothing_there"),
        ({"query": "delete from orders"}, IntegrationError, "(?i)syntax"),
        ({"query": "select n, n from orders"}, IntegrationError, "two columns|Duplicate column"),
    ],
)
def test_a_mistake_is_named(database, settings, error, words):
    database.run("create table orders (n integer, changed integer)")
    with pytest.raises(error, match=words):
        read(database, **settings)
