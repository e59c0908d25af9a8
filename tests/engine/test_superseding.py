import pytest

from tests.support.projects import batches_of, tally

TABLE = "create table t (id integer primary key, price integer check (price <> 13), name text)"


def test_a_later_write_supersedes_a_failed_record(bench, db):
    db.run(TABLE)
    bench.imports(operation="upsert")
    old = bench.load("id,price\n4,$10\n5,$10\n")
    bench.load("id,price\n4,12\n")
    assert bench.statuses(old.id) == ["superseded", "failed"]

    bench.imports(operation="upsert", mapping={"price": "ltrim(price, '$')"})
    bench.project.replay(old.id)

    assert db.run("select id, price from t order by id") == [(4, 12), (5, 10)]


def test_a_later_delete_supersedes_it_too(bench, db):
    db.run(TABLE, "insert into t (id, price) values (4, 1)")
    bench.imports(operation="upsert")
    old = bench.load("id,price\n4,$10\n")
    bench.imports(operation="delete")
    bench.load("id\n4\n")

    bench.imports(operation="upsert", mapping={"price": "ltrim(price, '$')"})
    bench.project.replay(old.id)

    assert (db.run("select * from t"), bench.statuses(old.id)) == ([], ["superseded"])


@pytest.mark.usefixtures("any_ledger")
@pytest.mark.parametrize("saved", [True, False])
def test_a_key_that_only_the_fix_reveals_is_superseded_as_well(bench, lite, saved):
    lite.run(TABLE)
    bench.imports(operation="upsert")
    old = bench.load("id,price\n#4,10\n")
    bench.imports(operation="upsert", options={"replays": {"enabled": saved}})
    bench.load("id,price\n4,12\n")

    bench.imports(operation="upsert", mapping={"id": "ltrim(id, '#')"})

    assert tally(bench.project.replay(old.id).counts) == {"superseded": 1}
    assert lite.run("select price from t") == [(12,)]


@pytest.mark.parametrize("size", [1, 100])
def test_within_a_run_the_later_record_is_the_newer(bench, lite, size):
    lite.run(TABLE)
    bench.imports(operation="upsert")
    with batches_of(size):
        run = bench.load("id,price\n4,13\n4,12\n4,13\n")
    assert tally(run.counts) == {"succeeded": 1, "failed": 2}
    assert bench.statuses(run.id) == ["superseded", "succeeded", "failed"]


def test_age_goes_by_capture_and_not_by_when_a_record_was_written(bench, lite):
    lite.run(TABLE)
    bench.imports(operation="upsert")
    old, new = bench.load("id,price\n4,$10\n"), bench.load("id,price\n4,$12\n")
    bench.imports(operation="upsert", mapping={"price": "ltrim(price, '$')"})

    bench.project.replay(old.id)
    bench.project.replay(new.id)

    assert lite.run("select price from t") == [(12,)]


def test_a_newer_record_that_failed_supersedes_nothing(bench, lite):
    lite.run(TABLE)
    bench.imports(operation="upsert")
    old = bench.load("id,price\n4,$10\n")
    bench.load("id,price\n4,13\n")
    assert bench.statuses(old.id) == ["failed"]


@pytest.mark.parametrize(
    ("newer", "on_null"), [("id,price\n4,12\n", "overwrite"), ("id,price,name\n4,12,\n", "keep")]
)
def test_a_newer_write_of_fewer_columns_makes_a_conflict(bench, lite, newer, on_null):
    lite.run(TABLE)
    bench.imports(operation="upsert", on_null=on_null)
    old = bench.load("id,price,name\n4,$10,lamp\n")
    bench.load(newer)
    bench.project.edit(old.id, "t:1", {"price": "10"})

    bench.project.replay(old.id)

    (record,) = bench.project.records(old.id)
    assert (record.error.kind, "did not set name" in record.error.message) == ("conflict", True)
    assert lite.run("select price, name from t") == [(12, None)]


def test_a_run_that_wrote_by_another_key_is_not_overwritten(bench, lite):
    lite.run(TABLE)
    bench.imports(operation="upsert")
    old = bench.load("id,price,name\n#4,10,lamp\n")
    bench.load("id,price,name\n4,12,lamp\n")
    bench.imports(operation="upsert", key="name", mapping={"id": "ltrim(id, '#')"})

    bench.project.replay(old.id)

    assert "by the key id" in bench.errors(old.id)[1]
    assert lite.run("select price from t") == [(12,)]


def test_what_an_unsaved_run_left_out_is_not_read_again_over_a_newer_record(bench, lite):
    lite.run(TABLE)
    task = {"operation": "upsert", "source": {"file": "t*.csv"}, "options": {"replays": {"enabled": False}}}
    bench.imports(**task)
    bench.load("id,price\n#4,10\n5,#10\n")
    bench.write("t2.csv", "id,price\n4,12\n")
    bench.project.run("t")
    bench.imports(**task, mapping={"id": "ltrim(id, '#')", "price": "ltrim(price, '#')"})

    run = bench.project.run("t")

    assert "might now overwrite" in run.notes[0]
    assert lite.run("select id, price from t") == [(4, 12), (5, 10)]


def test_keys_compare_as_the_target_compares_them(bench, lite):
    lite.run("create table t (email text collate nocase primary key, n integer)")
    bench.imports(operation="upsert")
    old = bench.load("email,n\nA@example.com,x\nÉ@example.com,x\n")
    bench.load("email,n\na@EXAMPLE.com,2\né@example.com,2\n")
    assert bench.statuses(old.id) == ["superseded", "failed"]


@pytest.mark.parametrize(
    ("database", "collation", "overtaken"),
    [
        ("mysql", "utf8mb4_general_ci", "Ann René Jörg Maß"),
        ("mysql", "utf8mb4_unicode_ci", "Ann René Jörg Straße"),
        ("mysql", "latin1_swedish_ci", "Ann René"),
        ("postgresql", "bare", "Ann René Jörg Straße"),
    ],
    indirect=["database"],
)
def test_accents_part_two_keys_only_where_the_collation_says_so(bench, db, collation, overtaken):
    if db.dialect == "postgresql":
        db.run("create collation bare (provider = icu, locale = 'und-u-ks-level1', deterministic = false)")
    db.run(f"create table t (name varchar(9) collate {collation} primary key, n integer)")
    bench.imports(operation="upsert")
    names = ["Ann", "René", "Jörg", "Maß", "Straße", "Þór"]
    old = bench.load("name,n\n" + "".join(f"{name},$1\n" for name in names))
    bench.load("name,n\nANN,2\nRENE,2\njorg,2\nmas,2\nstrasse,2\npor,2\n")

    bench.imports(operation="upsert", mapping={"n": "ltrim(n, '$')"})
    bench.project.replay(old.id)

    statuses = ["superseded" if name in overtaken.split() else "succeeded" for name in names]
    assert bench.statuses(old.id) == statuses
    assert db.run("select count(*) from t where n = 2") == [(6,)]


def test_a_dismissed_record_cannot_come_back_over_a_newer_one(bench, lite):
    lite.run(TABLE)
    bench.imports(operation="upsert")
    old = bench.load("id,price\n4,$10\n")
    bench.project.dismiss(old.id)
    bench.load("id,price\n4,12\n")
    bench.project.edit(old.id, "t:1", {"price": "10"})

    assert tally(bench.project.replay(old.id, status="dismissed").counts) == {"superseded": 1}


def test_keys_are_dropped_once_nothing_older_is_left(bench, lite):
    lite.run(TABLE)
    bench.imports(operation="upsert")
    old = bench.load("id,price\n0,x\n")
    bench.load("id,price\n" + "".join(f"{id},1\n" for id in range(1, 5000)))
    keys = bench.root / ".redrive/snapshots/keys"
    assert list(keys.iterdir())

    bench.project.purge(old.id)

    assert not list(keys.iterdir())
