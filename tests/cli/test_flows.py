import csv
import io
import json
from pathlib import Path

import pytest

from tests.support.api import Reply, api  # noqa: F401


@pytest.fixture
def crm(redrive, api):  # noqa: F811
    """A flow that makes a contact and then a deal, and an event for it."""
    steps = [
        {"name": "contact", "http": {"path": "/contacts", "json": {"email": "event.email"}}},
        {"name": "deal", "http": {"path": "/deals", "json": {"amount": "event.amount"}}},
    ]
    for step in steps:
        step["http"] |= {"connection": "crm", "method": "POST"}
    flow = {"kind": "flow", "trigger": {"webhook": {"token": "sesame"}}, "steps": steps}
    Path("integrations").mkdir()
    Path("integrations/sales.yaml").write_text(json.dumps(flow))
    Path("redrive.yaml").write_text(json.dumps({"connections": {"crm": api.url}}))
    Path("event.json").write_text('{"email": "buyer@example.com", "amount": 12345678901234567.891}')
    return api


def refuse_deals(crm, status):
    refusal = Reply(status, {"error": "no deals today"}, {"Retry-After": "0"})
    crm.misbehave(refusal, when=lambda call: call.path == "/deals")


def test_show_gives_each_step_of_an_event(redrive, crm):
    refuse_deals(crm, 422)
    assert redrive("run sales --event event.json").code == 3
    for shown in (redrive("show 1"), redrive("show 1 events:1")):
        rows = [line.split()[:2] for line in shown.out.splitlines()]
        assert ["contact", "succeeded"] in rows
        assert ["deal", "failed"] in rows
        assert "no deals today" in shown.out
        assert "12345678901234567.891" in shown.out
    contact, deal = redrive("show 1 --json").json["steps"]
    assert (contact["output"]["body"]["id"], deal["status"]) == (1, "failed")


@pytest.mark.parametrize(("file", "complaint"), [("absent.json", "No such file"), ("bad.json", "valid JSON")])
def test_an_event_that_cannot_be_read_makes_no_run(redrive, crm, file, complaint):
    Path("bad.json").write_text("{")
    refused = redrive(f"run sales --event {file}")
    assert (refused.code, file in refused.err, complaint in refused.err) == (2, True, True)
    assert redrive("runs --json").lines == []


def test_a_replay_from_the_start_warns_and_repeats_effects(redrive, crm):
    assert redrive("run sales --event event.json").code == 0
    again = redrive("replay 1 --from-start")
    assert (again.code, "effects they had will be repeated" in again.err) == (0, True)
    assert [call.path for call in crm.calls] == ["/contacts", "/deals"] * 2


def test_scheduled_records_show_their_next_attempt_until_they_are_cancelled(redrive, crm):
    assert redrive("autoreplay --json").json == {"autoreplay": "default"}
    assert redrive("autoreplay onn").code == 2
    assert redrive("autoreplay on").out.startswith("Autoreplay is on")
    refuse_deals(crm, 429)
    run = redrive("run sales --event event.json")
    assert (run.code, "Autoreplay tries again at" in run.out, "redrive cancel 1" in run.out) == (
        3,
        True,
        True,
    )
    assert "NEXT ATTEMPT" in redrive("records 1").out
    assert "Next attempt" in redrive("show 1").out
    assert "next attempt" in redrive("runs").out
    assert redrive("cancel 1").out.startswith("Took 1 record back from Autoreplay.")
    assert redrive("records 1 --json").json["status"] == "failed"
    assert redrive("cancel --json").json == {"runs": [], "records": 0}


def test_runs_and_replays_in_the_background_wait_for_a_tick(redrive, shop):
    queued = redrive("run orders --background")
    assert (queued.code, queued.out.splitlines()[0]) == (0, "Run 1 of orders: queued")
    assert shop.sql("select * from orders") == []
    ticked = redrive("tick")
    assert (ticked.code, "partial" in ticked.out) == (3, True)

    shop.fix_mapping()
    queued = redrive("replay 1 --record orders:2 --background --json")
    assert (queued.code, queued.json["runs"][0]["status"]) == (0, "queued")
    assert redrive("tick").code == 0
    assert shop.sql("select id from orders") == [(1,), (2,), (3,)]


def test_a_queued_run_can_be_cancelled(redrive, shop):
    redrive("run orders --background")
    assert redrive("cancel 1").out.startswith("Cancelled run 1.")
    assert redrive("tick").out == ""
    assert redrive("show 1 --json").json["status"] == "cancelled"


def test_runs_export_as_csv_in_which_text_stays_text(redrive, after_a_run):
    Path("integrations/orders.yaml").rename("integrations/=1+1.yaml")
    Path("orders.csv").unlink()
    redrive("run =1+1")
    broken, first = csv.DictReader(io.StringIO(redrive("runs --csv").out))
    assert (broken["integration"], broken["status"]) == ("'=1+1", "failed")
    assert [first[name] for name in ("id", "total", "failed", "state")] == ["1", "5", "3", "unresolved"]
