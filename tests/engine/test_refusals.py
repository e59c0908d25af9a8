import pytest

from tests.support.projects import batches_of, tally


@pytest.fixture
def run(bench, lite):
    """One record succeeded and two failed, and the mapping has since been fixed."""
    lite.run("create table t (id integer primary key, amount integer not null)")
    bench.imports()
    run = bench.load("id,amount\n1,5\n2,\n3,\n")
    bench.imports(mapping={"amount": "coalesce(amount, 0)"})
    return run.id


def refused(bench, run, **selection):
    expected = bench.project.scope(run, **selection).refused
    result = bench.project.replay(run, **selection)
    assert result.refused == expected
    return [(refusal.reason, refusal.records) for refusal in result.refused], tally(result.counts)


def test_off(bench, run):
    bench.project.off("t")
    assert refused(bench, run) == ([("off", 2)], {})
    bench.project.on("t")
    assert refused(bench, run) == ([], {"succeeded": 2})


def test_deleted(bench, run):
    (bench.root / "integrations/t.yaml").unlink()
    assert refused(bench, run) == ([("deleted", 2)], {})
    assert len(bench.errors(run)) == 2


def test_changed_when_the_object_is_gone(bench, run):
    bench.imports(name="other")
    assert refused(bench, run) == ([("changed", 2)], {})


def test_changed_when_the_source_is_of_another_kind(bench, run):
    bench.connect(api="http://127.0.0.1:1")
    task = {"source": {"connection": "api", "path": "/t"}, "target": {"connection": "db", "table": "t"}}
    bench.define("t", kind="import", tasks=[task])
    assert refused(bench, run) == ([("changed", 2)], {})


def test_expired(bench, run):
    bench.clock.advance(days=60)
    assert refused(bench, run) == ([("expired", 2)], {})


def test_not_saved_even_after_replays_are_enabled(bench, run):
    bench.imports(options={"replays": {"enabled": False}})
    unsaved = bench.load("id,amount\n4,\n").id
    bench.imports()
    assert refused(bench, unsaved) == ([("not_saved", 1)], {})


def test_succeeded_while_the_rest_go_ahead(bench, run):
    assert refused(bench, run, records=["t:1", "t:2"]) == ([("succeeded", 1)], {"succeeded": 1})


def test_superseded(bench, run):
    bench.load("id,amount\n2,9\n")
    assert refused(bench, run, records=["t:2"]) == ([("superseded", 1)], {})


def test_pending(bench, run):
    seen = []

    def watch(progress):
        if progress.stage == "delivering" and progress.done == 1:
            seen.extend(bench.project.scope(run + 1, records=["t:2"]).refused)

    with batches_of(1):
        bench.load("id,amount\n7,1\n8,1\n", watch=watch)
    assert [(refusal.reason, refusal.records) for refusal in seen] == [("pending", 1)]
