import json
import sqlite3
from contextlib import closing

from redrive.ledger import pieces
from tests.support.projects import batches_of, lines, tally

KEYLESS = "create table t (name text, n integer)"


def test_an_insert_passes_over_a_file_that_it_has_captured(bench, lite):
    lite.run(KEYLESS)
    bench.imports()
    first = bench.load("name,n\na,1\nb,x\n")

    second = bench.project.run("t")

    assert (second.status, second.counts.total, second.passed_over) == ("succeeded", 0, [first.id])
    assert f"t.csv, which run {first.id} captured" in second.notes[0]
    bench.project.dismiss(first.id)
    assert bench.project.run("t").passed_over == []
    assert lite.run("select count(*) from t") == [(1,)]


def test_an_upsert_reads_its_one_file_every_time_but_a_mask_reads_each_once(bench, lite):
    lite.run(KEYLESS)
    bench.imports(operation="upsert", key="name")
    bench.load("name,n\na,1\n")
    assert bench.project.run("t").counts.total == 1

    bench.imports(operation="upsert", key="name", source={"file": "t*.csv"})
    bench.write("t2.csv", "name,n\nb,1\n")
    bench.write("t3.csv", "name,n\nb,1\n")
    assert [record.file for record in bench.project.records(bench.project.run("t").id, status="all")] == [
        "t2.csv"
    ]


def test_small_files_share_a_piece_and_each_record_keeps_its_own_file(bench, lite):
    lite.run(KEYLESS)
    bench.imports(source={"file": "t*.csv"}, mapping={"name": "_file"})
    for at, text in enumerate(["name,n\na,1\n", "n,name\n2,b\nx,c\n", "name,n\nd\ne,5\n"]):
        bench.write(f"t{at}.csv", text)
    run = bench.project.run("t")

    assert lite.run("select * from t") == [("t0.csv", 1), ("t1.csv", 2), ("t2.csv", 5)]
    assert [(each.file, each.line) for each in bench.project.records(run.id)] == [
        ("t1.csv", 3),
        ("t2.csv", 2),
    ]
    with closing(sqlite3.connect(bench.root / ".redrive/ledger.db")) as ledger:
        assert ledger.execute("select records from pieces").fetchall() == [(5,)]
    bench.write("t1.csv", "name,n\nc,3\n")
    assert bench.project.run("t").passed_over == [run.id]
    assert "twice" in bench.project.scope(run.id).warnings[0]


def test_small_files_with_other_keys_each_share_no_piece_that_is_mostly_gaps(bench, lite, monkeypatch):
    monkeypatch.setattr(pieces, "_SHARED_BYTES", 1_000)
    lite.run(KEYLESS)
    bench.imports(source={"file": "t*.jsonl"})
    bench.write("t1.jsonl", json.dumps({f"k{at}": 1 for at in range(40)}))
    bench.write("t2.jsonl", '{"n": 1}\n' * 30)

    assert bench.project.run("t").counts.total == 31
    with closing(sqlite3.connect(bench.root / ".redrive/ledger.db")) as ledger:
        assert ledger.execute("select records from pieces order by piece").fetchall() == [(1,), (30,)]


def test_a_file_with_one_cell_fixed_is_stopped_before_it_doubles_the_table(bench, lite):
    lite.run(KEYLESS)
    bench.imports()
    first = bench.load("name,n\na,1\nb,2\nc,x\n")

    second = bench.load("N;Name\r\n1;a\r\n2;b\r\n3;c\r\n")

    assert (second.status, second.counts.total) == ("failed", 0)
    assert f"redrive replay {first.id}" in second.error
    assert lite.run("select count(*) from t") == [(2,)]


def test_a_table_that_has_been_dropped_is_loaded_afresh(bench, lite):
    bench.imports(target={"create": True})
    bench.load("name,n\na,1\n")
    lite.run("drop table t")
    assert tally(bench.project.run("t").counts) == {"succeeded": 1}


def test_a_few_repeats_are_loaded_and_noted(bench, lite):
    lite.run(KEYLESS)
    bench.imports()
    bench.load("name,n\na,1\n")
    run = bench.load("name,n\na,1\nb,2\nc,3\nd,4\n")
    assert (run.counts.succeeded, "25%" in run.notes[0]) == (4, True)


def test_repeats_are_seen_in_large_files_too(bench, lite):
    lite.run(KEYLESS)
    bench.imports()
    bench.load(lines("name,n", (f"é,{n}" for n in range(30_000))))
    assert bench.load(lines("name,n", (f"é,{n}" for n in range(100)))).status == "failed"


def test_again_and_repeats_allow_override_both_and_a_replay_then_warns(bench, lite):
    lite.run(KEYLESS)
    bench.imports()
    first = bench.load("name,n\na,1\nb,x\n")
    bench.project.run("t", again=True)
    bench.imports(repeats="allow")
    bench.project.run("t")

    assert lite.run("select count(*) from t") == [(3,)]
    assert "twice" in bench.project.scope(first.id).warnings[0]


def test_a_replay_warns_once_its_file_has_been_changed_and_loaded(bench, lite):
    lite.run(KEYLESS)
    bench.imports()
    first = bench.load("name,n\na,x\n")
    assert bench.project.scope(first.id).warnings == []
    bench.load("name,n\na,1\n")
    assert "twice" in bench.project.scope(first.id).warnings[0]


def test_with_replays_disabled_the_same_file_delivers_what_was_left_out(bench, lite):
    lite.run(KEYLESS)
    options = {"replays": {"enabled": False}}
    bench.imports(options=options)
    with batches_of(2):
        bench.load("name,n\na,1\nb,$2\nc,3\nd,#4\ne,5,5\n")
        bench.imports(options=options, mapping={"n": "ltrim(n, '$')"})
        assert tally(bench.project.run("t").counts) == {"succeeded": 1, "failed": 2}
        bench.imports(options=options, mapping={"n": "ltrim(n, '$#')"})
        assert tally(bench.project.run("t").counts) == {"succeeded": 1, "failed": 1}

    assert lite.run("select * from t order by n") == [("a", 1), ("b", 2), ("c", 3), ("d", 4)]


def test_each_file_of_a_mask_brings_again_only_what_it_left_out(bench, lite):
    lite.run(KEYLESS)
    task = {"options": {"replays": {"enabled": False}}, "source": {"file": "t*.csv"}}
    bench.imports(**task)
    for at, rows in enumerate(["a,$1\nb,2\n", "c,3\n", "", "d,4\ne,$5\n", "f,$6\n"]):
        bench.write(f"t{at}.csv", f"name,n\n{rows}")
    bench.project.run("t")

    bench.imports(**task, mapping={"n": "ltrim(n, '$')"})
    again = bench.project.run("t")

    assert tally(again.counts) == {"succeeded": 3}
    assert lite.run("select n from t order by n") == [(n,) for n in range(1, 7)]


def test_rows_are_known_again_after_their_source_has_lost_a_column(bench, lite):
    lite.run(KEYLESS)
    bench.imports()
    bench.load("name,n,note\na,1,x\nb,2,y\nc,oops,z\n")
    assert "100% of the rows repeat rows that run 1 loaded" in bench.load("name,n\na,1\nb,2\n").error
    assert bench.load("name,n\nc,3\nd,4\n").counts.succeeded == 2
