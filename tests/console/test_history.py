import pytest

from redrive.model.events import Event
from tests.support.api import Reply
from tests.support.pages import exports, listed_runs, next_page, words
from tests.support.site import served, site  # noqa: F401


@pytest.fixture
def three_days(bench, lite):
    """Runs 1 and 3 of `orders` and run 2 of `people`, each at 13:00 UTC, from 5 August on."""
    lite.run("create table orders (n integer)", "create table people (n integer)")
    bench.imports("orders", options={"owner": "ops"})
    bench.imports("people")
    (bench.root / "integrations/crm").mkdir()
    (bench.root / "integrations/people.yaml").rename(bench.root / "integrations/crm/people.yaml")
    for table, content in [("orders", "n\n1\nx\n"), ("people", "n\ny\n"), ("orders", "n\n2\n")]:
        bench.load(content, table)
        bench.clock.advance(days=1)


def test_each_filter_is_in_the_url_and_an_export_takes_the_same(three_days, site):  # noqa: F811
    viewer = site.api("viewer")
    for query, runs in {
        "name=&status=&job=&since=": [3, 2, 1],
        "name=ord": [3, 1],
        "integration=people": [2],
        "status=partial,failed": [2, 1],
        "state=resolved": [3],
        "owner=ops&status=partial": [1],
        "folder=crm": [2],
        "app=nothing": [],
        "since=2031-08-06T00:00Z&until=2031-08-06T23:00Z": [2],
    }.items():
        assert listed_runs(page := viewer.get(f"/runs?{query}")) == runs, query
        if runs:
            assert [[int(row["id"]) for row in rows] for rows in exports(viewer, page)] == [runs, runs]
    for query in ("status=odd", "since=soon", "until=9999-12-31", "after=x", "job=0", "select=all&state=odd"):
        assert site.api("operator").get(f"/runs?{query}").status_code in (200, 400), query
    assert '"odd" is not a run status' in words(viewer.get("/runs?status=odd"))


def test_days_and_times_are_those_of_the_viewers_zone(three_days, site):  # noqa: F811
    def sixth(zone):
        cookie = {"Cookie": f"redrive_zone={zone}"}
        return site.api("viewer").get("/runs?since=2031-08-06&until=2031-08-06", headers=cookie)

    assert listed_runs(sixth("America/New_York")) == [2]
    assert "6 Aug, 09:00" in words(sixth("America/New_York"))
    assert listed_runs(sixth("Pacific/Auckland")) == [1]
    assert "6 Aug, 01:00" in words(sixth("Pacific/Auckland"))
    for unknown in ("Nowhere/Land", "Europe", "../x", ""):
        assert sixth(unknown).status_code == 200


def test_select_all_reaches_past_the_page(bench, lite):
    lite.run("create table t (n integer)")
    write = {"target": {"connection": "db", "table": "t"}, "mapping": {"n": "event.n"}}
    bench.define(
        "shop", kind="flow", trigger={"webhook": {"token": "t"}}, steps=[{"name": "w", "write": write}]
    )
    bench.project.receive("shop", [Event(b'{"n": "x"}')] * 60 + [Event(b'{"n": 1}')])
    bench.project.tick()

    with served(bench) as site:  # noqa: F811
        first = site.api("operator").get("/runs?status=partial&select=all")
        assert "Replay 60 runs" in words(first)
        assert '<input type="hidden" name="run_status" value="partial">' in first.text
        second = site.api("operator").get(next_page(first))
        assert listed_runs(first) + listed_runs(second) == list(range(60, 0, -1))
        assert "Replay 60 runs" in words(second)
        assert "Select" not in words(site.api("viewer").get("/runs?select=all"))


def test_a_scheduled_run_shows_its_next_attempt_and_its_steps(bench, api, site):  # noqa: F811
    api.misbehave(Reply(503), when=lambda call: call.path == "/deals")
    bench.connect(crm=api)
    steps = [
        {"name": name, "http": {"connection": "crm", "path": f"/{name}", "json": {"ref": "event.ref"}}}
        for name in ("contacts", "deals")
    ]
    bench.define("shop", kind="flow", trigger={"webhook": {"token": "t"}}, steps=steps, autoreplay=True)
    bench.project.run("shop", event=b'{"ref": [9007199254740993123, "<b>=1</b>"]}')
    operator = site.session("operator")
    operator.cookies["redrive_zone"] = "UTC"

    assert "Scheduled Next attempt 5 Aug, 13:05" in words(operator.get("/runs"))
    details = words(operator.get("/runs/1"))
    assert "next attempt is on 5 Aug, 13:05" in details
    assert "contacts http Succeeded Input" in details
    assert '[ 9007199254740993123, "<b>=1</b>" ]' in details

    operator.post("/autoreplay", data={"position": "off"})
    assert bench.project.autoreplay() == "off"
    operator.post("/runs/1/cancel")
    assert bench.standing(1) == {"failed": 1}
