"""Two keys are taken for the same exactly where the database's `=` says so."""

import random
from itertools import combinations
from string import printable

import pyarrow as pa
import pytest

from redrive.connectors.sql.mysql import collations
from redrive.definitions.folder import Folder
from redrive.definitions.section import Section
from redrive.engine.connections import Connections
from redrive.steps.digests import comparable

LETTERS = [
    *"aAáåßiIıİ?'\\\", \t\u00a0\u200bかカｶがＡաԱكשǆ😀😁한\ufdfa",
    *("a\u0301", "aa", "ch", "CH", "ss", "كَ", "שׁ", "\u1112\u1161\u11ab"),
]
ICU = "create collation loose (provider = icu, locale = '{}', deterministic = false)"


def texts(seed):
    stems = random.Random(seed).sample(LETTERS, 2)
    return list(
        dict.fromkeys(["", *printable, *LETTERS, *(stem + letter for stem in stems for letter in LETTERS)])
    )


def check(bench, db, declared, values, as_stored=str):
    """Compares each pair of the values that the column takes, in the table and by `comparable`."""
    db.run(f"create table t (n integer, k {declared})")
    with db.connect() as connection:
        mark = "?" if db.dialect == "sqlite" else "%s"
        for n, value in enumerate(values):
            if "latin1" not in declared or value.encode("latin1", "ignore").decode("latin1") == value:
                connection.cursor().execute(f"insert into t values ({n}, {mark})", [as_stored(value)])
    stored = {n for (n,) in db.run("select n from t")}
    equal = set(db.run("select a.n, b.n from t a, t b where a.n < b.n and (a.k = b.k) is true"))
    with Connections(Folder(bench.root), dry_run=False) as connections:
        column = connections.target(Section({"connection": "db", "table": "t"})).describe().columns[1]
        keys = comparable(pa.array([*values, None], pa.string()), column).to_pylist()
    alike = {(a, b) for a, b in combinations(range(len(values)), 2) if keys[a] == keys[b] and stored & {a, b}}
    assert {(values[a], values[b], (a, b) in equal) for a, b in alike ^ equal} == set()
    assert keys[-1] is None


@pytest.mark.parametrize(
    ("feature", "collation"),
    [
        (None, "utf8mb4_general_ci"),
        (None, "utf8mb4_unicode_ci"),
        (None, "utf8mb4_unicode_520_ci"),
        (None, "utf8mb4_turkish_ci"),
        (None, "utf8mb4_danish_ci"),
        (None, "utf8mb4_bin"),
        (None, "latin1_german2_ci"),
        (None, "latin1_general_cs"),
        ("MariaDB", "utf8mb4_unicode_nopad_ci"),
        ("MariaDB", "utf8mb4_uca1400_ai_ci"),
        ("MariaDB", "utf8mb4_uca1400_as_ci"),
        ("MariaDB", "utf8mb4_uca1400_ai_cs"),
        ("MariaDB", "utf8mb4_uca1400_nopad_as_cs"),
        ("MariaDB", "utf8mb4_uca1400_nopad_ai_cs"),
        ("MySQL", "utf8mb4_0900_ai_ci"),
        ("MySQL", "utf8mb4_0900_as_cs"),
        ("MySQL", "utf8mb4_ja_0900_as_cs_ks"),
    ],
)
@pytest.mark.parametrize("database", ["mysql"], indirect=True)
def test_text_follows_a_collation_of_mysql(bench, db, feature, collation):
    if feature:
        db.needs(feature)
    check(bench, db, f"varchar(20) collate {collation}", texts(collation))


@pytest.mark.parametrize(
    ("preparation", "declared"),
    [
        (ICU.format("und-u-ks-level1"), "text collate loose"),
        (ICU.format("tr-u-ks-level2"), "varchar(20) collate loose"),
        (ICU.format("und"), "char(20) collate loose"),
        (f"{ICU.format('und-u-ks-level1-ka-shifted')}; create domain name_ as text collate loose", "name_"),
        ("create extension citext", "citext"),
        ("select 1", "char(20)"),
        ("select 1", "text"),
    ],
)
@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
def test_text_follows_a_collation_of_postgresql(bench, db, preparation, declared):
    if "icu" in preparation:
        db.needs("ICU")
    db.run(preparation)
    check(bench, db, declared, texts(declared))


@pytest.mark.parametrize("collation", ["nocase", "rtrim"])
def test_text_follows_a_collation_of_sqlite(bench, lite, collation):
    check(bench, lite, f"text collate {collation}", texts(collation))


@pytest.mark.parametrize(
    ("declared", "values"),
    [
        ("numeric", ["1", "1.0", "1.00", "10", "-1", "0", "0.0"]),
        ("inet", ["::1", "0:0::1", "::1/128", "::1/64", "10.0.0.1"]),
        ("macaddr", ["08:00:2b:01:02:03", "08-00-2B-01-02-03", "08:00:2b:01:02:04"]),
        ("interval", ["1 day", "24:00:00", "1 mon", "30 days", "1 mon -1 day", "29 days", "25:00:00"]),
        ("int4range", ["[1,3)", "[1,2]", "(0,3)", "[1,3]"]),
        (
            "jsonb",
            ['{"a":1,"b":2}', '{"b": 2, "a": 1.0}', '{"a":-1,"b":2}', '{"a":10,"b":2}', '"1.0"', '"1"'],
        ),
        ("numeric[]", ["[1,2]", "[1.0,2]", "[2,1]", "[-1,2]"]),
    ],
)
@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
def test_other_values_follow_their_type(bench, db, declared, values):
    braces = str.maketrans("[]", "{}") if declared.endswith("[]") else {}
    check(bench, db, declared, values, lambda value: value.translate(braces))


@pytest.mark.parametrize("database", ["mysql"], indirect=True)
def test_an_address_follows_its_type_on_mariadb(bench, db):
    db.needs("MariaDB")
    check(bench, db, "inet6", ["::1", "0:0::1", "::A", "::a", "::ffff:10.0.0.1", "::ffff:a00:1"])


@pytest.mark.parametrize("database", ["mysql", "postgresql"], indirect=True)
def test_a_newer_record_supersedes_an_older_one_in_any_script(bench, db):
    if db.dialect == "postgresql":
        db.needs("ICU")
        db.run(ICU.format("und-u-ks-level1"))
    collation = "loose" if db.dialect == "postgresql" else "utf8mb4_unicode_ci"
    db.run(f"create table t (name varchar(9) collate {collation} primary key, n integer)")
    bench.imports(operation="upsert")
    old = bench.load("name,n\nかな,$1\nكَتَبَ,$1\nＡ１,$1\nかに,$1\n")
    bench.load("name,n\nカナ,2\nكتب,2\na1,2\n")
    bench.imports(operation="upsert", mapping={"n": "ltrim(n, '$')"})

    bench.project.replay(old.id)

    assert bench.statuses(old.id) == ["superseded"] * 3 + ["succeeded"]
    assert db.run("select count(*) from t where n = 2") == [(3,)]


@pytest.mark.parametrize("database", ["mysql"], indirect=True)
def test_an_ordinary_load_sends_no_keys_to_be_compared(bench, db, monkeypatch):
    db.run("create table t (name varchar(9) primary key)")
    bench.imports(operation="upsert")
    bench.load("name\nfirst\n")
    asked, real = [], collations._query
    monkeypatch.setattr(
        collations, "_query", lambda *given: asked.append(given[-1].to_pylist()) or real(*given)
    )

    bench.load("name\nAnn\nRené\nO'Neil\n")

    assert asked == [["René"]]


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
def test_a_key_that_the_type_cannot_read_fails_alone(bench, db):
    db.run("create table t (address inet primary key, n integer)")
    bench.imports(operation="upsert")
    run = bench.load("address,n\n::1,$1\nnowhere,1\n0::1,2\n")
    assert bench.statuses(run.id) == ["superseded", "failed", "succeeded"]


@pytest.mark.parametrize(
    ("before", "after", "status"),
    [("varchar(9) collate utf8mb4_bin", "varchar(9)", "failed"), ("integer", "varchar(9)", "superseded")],
)
@pytest.mark.parametrize("database", ["mysql"], indirect=True)
def test_a_key_whose_column_has_changed_is_not_overwritten(bench, db, before, after, status):
    db.run(f"create table t (id {before} primary key, n integer)")
    bench.imports(operation="upsert")
    old = bench.load("id,n\n#4,$1\n")
    bench.load("id,n\n4,2\n")
    db.run(f"alter table t modify id {after}")
    bench.imports(operation="upsert", mapping={"id": "ltrim(id, '#')", "n": "ltrim(n, '$')"})

    bench.project.replay(old.id)

    assert (bench.statuses(old.id), db.run("select n from t")) == ([status], [(2,)])
