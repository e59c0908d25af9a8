from tests.support.projects import batches_of, tally

TABLE = "create table t (id integer primary key, n integer check (n > 0))"


def test_a_dry_run_predicts_the_run_and_leaves_no_trace(bench, db):
    db.run(TABLE, "insert into t values (1, 1)")
    bench.imports(mapping={"n": "n * 2"})
    with batches_of(2):
        dry = bench.load("id,n,spare\n1,1,a\n2,4,b\n3,x,c\n4,0,d\n2,5,e\n", dry_run=True)

    assert tally(dry.counts) == {"succeeded": 1, "failed": 4}
    assert (dry.preview.samples[1].values, dry.preview.samples[1].mapped) == (
        {"id": "2", "n": "4", "spare": "b"},
        {"id": "2", "n": "8"},
    )
    assert [cause.count for cause in dry.preview.causes] == [2, 1, 1]
    assert (db.run("select * from t"), list(bench.project.runs())) == ([(1, 1)], [])
    assert bench.project.run("t").counts == dry.counts


def test_a_dry_run_creates_no_table(bench, db):
    bench.imports(target={"create": True})
    assert tally(bench.load("id\n1\n", dry_run=True).counts) == {"succeeded": 1}
    bench.imports()
    assert "does not exist" in bench.project.run("t").error


def test_a_dry_replay_shows_what_a_fix_would_do(bench, lite, any_ledger):
    lite.run(TABLE)
    bench.imports()
    run = bench.load("id,n\n" + "".join(f"{id},$1\n" for id in range(5000)) + "5000,x\n")
    bench.imports(mapping={"n": "ltrim(n, '$')"})

    dry = bench.project.replay(run.id, dry_run=True)

    assert tally(dry.counts) == {"succeeded": 5000, "failed": 1}
    assert dry.runs[0].preview.samples[0].mapped == {"id": "0", "n": "1"}
    assert (list(bench.project.runs()), lite.run("select * from t")) == ([run], [])
    assert bench.project.replay(run.id).counts == dry.counts
