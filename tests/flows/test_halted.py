"""An event that a lookup has halted is not shown as done, and each interface leads to its replay."""

import pytest

from redrive.cli import main
from tests.flows.building import lookup, write
from tests.support.pages import listed_runs, words
from tests.support.site import site  # noqa: F401


@pytest.fixture
def halted(shop, lite):
    """Run 1, a payment for an account that is not there yet."""
    lite.run("create table accounts (id integer primary key)", "create table payments (account integer)")
    account = lookup("account", "accounts", {"id": "event.account"})
    shop.steps(account, write("pay", "payments", {"account": "account.id"}))
    return shop.send({"account": 7})


def test_a_snapshot_is_halted_until_its_record_is_replayed(bench, lite, halted):
    assert halted.snapshot.state == "halted"
    assert [run.id for run in bench.project.runs(state="halted")] == [1]
    assert not list(bench.project.runs(state="resolved"))

    lite.run("insert into accounts values (7)")
    bench.project.replay(1, status="halted")

    assert (bench.project.show(1).snapshot.state, lite.run("select * from payments")) == ("resolved", [(7,)])


@pytest.mark.parametrize(
    ("line", "advice"),
    [("runs", "show 1"), *((line, "replay 1 --status halted") for line in ("show 1", "replay 1"))],
)
def test_the_command_line_says_that_it_halted_and_what_to_do(
    bench, halted, capsys, monkeypatch, line, advice
):
    monkeypatch.chdir(bench.root)
    main(line.split())
    said = capsys.readouterr().out
    assert "halted" in said
    assert advice in said
    assert " resolved" not in said


def test_history_says_that_it_halted_and_leads_to_the_replay(halted, site):  # noqa: F811
    operator = site.api("operator")
    history = operator.get("/runs?state=halted")
    assert listed_runs(history) == [1]
    for page in (history, operator.get("/runs/1")):
        assert "Halted" in words(page)
        assert 'href="/runs/1/snapshot?status=halted"' in page.text
    snapshot = operator.get("/runs/1/snapshot", follow_redirects=True)
    assert "has no match in accounts" in words(snapshot)
    assert 'name="status" value="halted"' in snapshot.text
    assert operator.get("/api/runs/1").json()["snapshot"]["state"] == "halted"
