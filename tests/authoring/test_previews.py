"""A preview tells what a replay would do with an unsaved text, and leaves no trace."""

import pytest

from redrive.engine.authoring import trials
from redrive.ledger import leases
from tests.support.orders import FIX, ORDERS, start_orders
from tests.support.projects import batches_of, lines

FIXED = f"{ORDERS}      amount: {FIX}\n"


def test_it_foretells_the_replay_and_changes_nothing(bench, editor, db):
    path = start_orders(bench, db)
    before = list(bench.project.runs()), list(bench.project.records()), bench.project.history.jobs()
    trial = editor.preview("orders", FIXED, cause=bench.project.causes()[0].id)
    assert (trial.total, trial.tried, trial.passed) == (4, 4, 2)
    first, negative, _, _ = trial.examples
    assert (first.before, first.mapped["amount"]) == (
        'amount "$20" is not a number. A mapping can replace() the sign.',
        "20.00",
    )
    assert (negative.status, "check" in negative.after.lower()) == ("failed", True)
    assert (list(bench.project.runs()), list(bench.project.records()), bench.project.history.jobs()) == before
    assert (db.run("select id from orders"), path.read_text()) == ([(1,)], ORDERS)
    path.write_text(FIXED)
    assert bench.project.replay().counts.succeeded == trial.passed


def test_an_earlier_replay_is_not_counted_in_a_preview_or_a_dry_run(bench, editor, orders):
    bench.project.replay()
    assert editor.preview("orders", FIXED).tried == bench.project.replay(dry_run=True).counts.total == 4


def test_of_many_records_it_tries_a_sample(bench, editor, orders, monkeypatch):
    monkeypatch.setattr(trials, "MOST_RECORDS", 10)
    run = bench.load(lines("id,code,amount", (f"{n},a,${n}" for n in range(10, 60))), "orders").id
    trial = editor.preview("orders", FIXED, run)
    assert (trial.total, trial.tried, trial.passed) == (50, 10, 10)


def test_what_it_has_no_time_for_is_not_counted_as_failing(bench, editor, orders, monkeypatch):
    monkeypatch.setattr(trials, "SECONDS", 0)
    with batches_of(10):
        run = bench.load(lines("id,code,amount", (f"{n},a,${n}" for n in range(10, 60))), "orders").id
        trial = editor.preview("orders", FIXED, run)
    assert (trial.total, trial.tried, trial.passed, trial.causes) == (50, 10, 10, [])


def test_it_recalls_the_date_order_that_an_earlier_run_settled(bench, editor, lite):
    lite.run("create table t (day date, n integer)")
    bench.imports()
    bench.load("day,n\n23/08/2031,1\n")
    bench.load("day,n\n05/08/2031,x\n")
    text = editor.with_mapping("t", editor.read("t").text, "t", {"n": "0"})
    assert [each.mapped["day"] for each in editor.preview("t", text).examples] == ["2031-08-05"]


def test_it_works_while_the_integration_is_off_and_autoreplay_has_the_records(bench, editor, orders):
    orders.write_text(ORDERS + "autoreplay: {errors: all}\n")
    run = bench.load("id,code,amount\n7,a,$7\n", "orders").id
    bench.project.off("orders")
    assert editor.preview("orders", FIXED, run).passed == 1
    assert (bench.standing(run), bench.project.is_on("orders")) == ({"scheduled": 1}, False)


def test_it_does_not_wait_for_a_long_run(bench, editor, orders, monkeypatch):
    monkeypatch.setattr(trials, "SECONDS", 0)
    with (
        leases.hold(bench.project._ledger, "orders", None),
        pytest.raises(leases.BusyError, match="is running"),
    ):
        editor.preview("orders", FIXED)


def test_it_shows_no_secret_that_a_rule_names(bench, editor, orders):
    bench.write(".env", "PASSWORD=hunter2")
    trial = editor.preview("orders", FIXED.replace("upper(code)", '{constant: "${PASSWORD}"}'))
    assert trial.examples[0].mapped["code"] == "***"


def test_a_flows_step_is_tried_without_any_request(bench, editor, lite, api):
    lite.run("create table deals (amount integer)")
    bench.connect(crm=api)
    write = {"target": {"connection": "db", "table": "deals"}, "mapping": {"amount": "event.amount"}}
    steps = [
        {"name": "deal", "write": write},
        {"name": "tell", "http": {"connection": "crm", "method": "POST", "path": "/t"}},
    ]
    bench.define("shop", kind="flow", trigger={"webhook": {"token": "a-token"}}, steps=steps)
    for amount in (b"$5", b"$6"):
        bench.project.run("shop", event=b'{"amount": "%s"}' % amount)
    assert editor.columns("shop", "deal").fields == ["event.amount"]
    rules = {"amount": "replace(event.amount, '$', '')"}
    trial = editor.preview("shop", editor.with_mapping("shop", editor.read("shop").text, "deal", rules))
    assert [each.mapped["deal.amount"] for each in trial.examples] == ["5", "6"]
    assert (trial.passed, api.writes(), lite.run("select * from deals")) == (2, [], [])
    assert "These steps were not run, so how they would end is not known: tell." in trial.notes
