import pytest

from redrive import DefinitionError, Interrupted, UsageError
from tests.support.projects import batches_of, lines, tally

TABLE = "create table t (id integer primary key, n integer check (n > 0))"


def test_a_bad_record_fails_alone_and_says_where_and_why(bench, db):
    db.run(TABLE)
    bench.imports()
    run = bench.load("id,n,extra\n1,5,a\n2,12.3x4,b\n3,0,c\n4,6,d\n")

    assert (run.status, tally(run.counts)) == ("partial", {"succeeded": 2, "failed": 2})
    value, constraint = bench.project.records(run.id)
    assert (value.object, value.number, value.file, value.line) == ("t", 2, "t.csv", 3)
    assert value.values == {"id": "2", "n": "12.3x4", "extra": "b"}
    assert (value.error.kind, value.error.column, value.error.step) == ("data", "n", None)
    assert constraint.error.cause != value.error.cause
    assert ["extra" in note for note in run.notes] == [True]
    assert db.run("select id from t order by id") == [(1,), (4,)]


@pytest.mark.parametrize(
    ("task", "complaint"),
    [
        ({"source": {"file": "gone.csv"}}, "gone.csv"),
        ({"target": {"table": "gone"}}, "does not exist"),
        ({"mapping": {"n": "gone + 1"}}, "gone"),
    ],
)
def test_a_fault_found_before_delivery_writes_nothing_and_keeps_nothing(bench, lite, task, complaint):
    lite.run(TABLE, "create table first (id integer, n integer)")
    bench.write("t.csv", "id,n\n1,777123\n")
    good = {"source": {"file": "t.csv"}, "target": {"connection": "db", "table": "first"}}
    bad = good | task | {"name": "bad", "target": {"connection": "db", "table": "t"} | task.get("target", {})}
    bench.define("t", kind="import", tasks=[good, bad])

    run = bench.project.run("t")

    assert (run.status, run.counts.total, run.snapshot) == ("failed", 0, None)
    assert complaint in run.error
    assert lite.run("select * from first") == []
    assert b"777123" not in bench.state_bytes()
    bench.define("t", kind="import", tasks=[good])
    assert tally(bench.project.run("t").counts) == {"succeeded": 1}


def test_a_required_column_with_no_source_is_a_definition_error_and_a_failed_run(bench, lite):
    lite.run("create table t (id integer, needed text not null)")
    bench.imports()
    with pytest.raises(DefinitionError, match=r"integrations/t.yaml line \d+: .*needed"):
        bench.load("id\n1\n")
    assert next(bench.project.runs()).status == "failed"


def test_an_integration_that_is_off_does_not_run(bench, lite):
    bench.imports()
    bench.project.off("t")
    with pytest.raises(UsageError, match="redrive on t"):
        bench.project.run("t")


@pytest.mark.parametrize("size", [1, 3, 100])
@pytest.mark.parametrize("limit", [2, "25%"])
def test_max_failures_stops_at_the_same_record_whatever_the_batch(bench, db, size, limit):
    db.run(TABLE)
    bench.imports(options={"max_failures": limit})
    with batches_of(size):
        run = bench.load("id,n\n1,1\n2,x\n3,0\n4,1\n5,0\n6,1\n7,x\n8,1\n")

    assert (run.status, "max_failures" in run.error) == ("failed", True)
    assert bench.statuses(run.id) == [
        "succeeded",
        "failed",
        "failed",
        "succeeded",
        "failed",
        *["skipped"] * 3,
    ]
    assert db.run("select id from t order by id") == [(1,), (4,)]


def test_ctrl_c_cancels_and_a_replay_delivers_the_rest(bench, db):
    db.run("create table t (n integer)")
    bench.imports()

    def interrupt(progress):
        if progress.stage == "delivering" and progress.done == 4:
            raise KeyboardInterrupt

    with batches_of(2), pytest.raises(Interrupted) as interrupted:
        bench.load(lines("n", range(10)), watch=interrupt)

    run = interrupted.value.result
    assert (run.status, tally(run.counts)) == ("cancelled", {"succeeded": 4, "skipped": 6})
    bench.project.replay(run.id)
    assert db.run("select n from t order by n") == [(n,) for n in range(10)]


def test_parents_are_written_first_and_deleted_last(bench, db):
    db.run(
        "create table parent (id integer primary key)",
        "create table child (id integer primary key, foreign key (id) references parent (id))",
    )
    bench.write("ids.csv", "id\n1\n2\n")
    for operation, tables in [("insert", ["child", "parent"]), ("delete", ["parent", "child"])]:
        tasks = [
            {
                "source": {"file": "ids.csv"},
                "target": {"connection": "db", "table": table},
                "operation": operation,
            }
            for table in tables
        ]
        bench.define("family", kind="import", tasks=tasks)
        assert tally(bench.project.run("family").counts) == {"succeeded": 4}


@pytest.mark.parametrize("size", [1, 2, 100])
@pytest.mark.parametrize("options", [{}, {"max_failures": 1}])
def test_a_record_whose_parent_comes_later_is_tried_again(bench, db, size, options):
    db.run("create table t (id integer primary key, boss integer, foreign key (boss) references t (id))")
    bench.imports(options=options)
    with batches_of(size):
        run = bench.load("id,boss\n1,2\n2,3\n9,99\n3,\n")

    assert bench.statuses(run.id) == ["succeeded", "succeeded", "failed", "succeeded"]
    assert (run.status, tally(run.counts)) == ("partial", {"succeeded": 3, "failed": 1})


def test_a_created_table_takes_its_key_and_its_mapped_columns(bench, db):
    bench.imports(
        target={"create": True}, operation="upsert", key="E-Mail", mapping={"via": {"constant": "web"}}
    )
    bench.load("email,n\na@example.com,1\n")
    bench.load("email,n\na@example.com,2\n")
    assert db.run("select email, n, via from t") == [("a@example.com", 2, "web")]


def test_history_is_filtered_by_what_the_run_was_part_of(bench, lite):
    lite.run(TABLE)
    bench.imports(options={"owner": "sales"})
    (bench.root / "integrations/eu/de").mkdir(parents=True)
    (bench.root / "integrations/t.yaml").rename(bench.root / "integrations/eu/de/t.yaml")
    good = bench.load("id,n\n1,1\n").id
    bench.clock.advance(days=3)
    bad = bench.load("id,n\n2,x\n").id

    def found(**filters):
        return [run.id for run in bench.project.runs(**filters)]

    assert found() == found(owner="sales", folder="eu", app="db") == found(app="sqlite") == [bad, good]
    assert found(status="partial") == found(state="unresolved") == found(since="2031-08-07") == [bad]
    assert found(until="2031-08-06") == [good]
    assert found(folder="e") == found(owner="ops") == found(app="d") == found(integration="u") == []

    bench.write("integrations/eu/de/t.yaml", "kind: [")
    with pytest.raises(DefinitionError):
        bench.project.run("t")
    assert found(owner="sales", folder="eu", app="db", status="failed") == [bad + 1]


def test_an_upsert_can_keep_stored_values_and_never_alters_its_table(bench, lite):
    lite.run("create table t (id integer primary key, a text, b text)", "insert into t values (1, 'a', 'b')")
    bench.imports(target={"create": True}, operation="upsert", on_null="keep", where="id < 3")

    run = bench.load("id,a,b,extra\n1,,B,x\n2,A,,x\n3,A,B,x\n")

    assert bench.statuses(run.id) == ["succeeded", "succeeded", "filtered"]
    assert lite.run("select * from t") == [(1, "a", "B"), (2, "A", None)]
