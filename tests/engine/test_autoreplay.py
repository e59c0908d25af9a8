import pytest

from tests.support.api import Api, Reply
from tests.support.projects import batches_of, lines, tally
from tests.support.proxy import Proxy


class Shop:
    """An import into an API that is down until the test says otherwise. It is 13:00."""

    def __init__(self, bench, api):
        self.bench, self.api = bench, api
        bench.connect(crm=api.url)
        api.misbehave(Reply(503))
        self.define(autoreplay=True)

    def define(self, task=None, **options):
        task = {"name": "t", "source": {"file": "t.csv"}, "target": {"connection": "crm", "path": "/t"}} | (
            task or {}
        )
        self.bench.define("t", kind="import", tasks=[task], **options)

    def fail(self):
        return self.bench.load("n\n1\n", again=True).id

    def tick(self, **later):
        self.bench.clock.advance(**later)
        return self.bench.project.tick().runs

    def record(self, run):
        (record,) = self.bench.project.records(run, status="all")
        return record

    def next_attempt(self, run):
        due = self.record(run).next_attempt_at
        return due and f"{due:%H:%M}"

    def notices(self):
        return len(self.mail.received)


@pytest.fixture
def shop(bench, mail):
    with Api() as api:
        shop = Shop(bench, api)
        shop.mail = mail
        bench.configure(notify=[mail.url])
        yield shop


def test_five_attempts_follow_an_error_at_13_00_and_then_one_notice(any_ledger, shop, bench):
    run, attempts = shop.fail(), []
    assert tally(bench.project.show(run).counts) == {"scheduled": 1}
    while due := shop.record(run).next_attempt_at:
        assert (bench.project.show(run).snapshot.state, shop.notices()) == ("scheduled", 0)
        assert shop.tick(seconds=(due - bench.clock.now).total_seconds() - 1) == []
        attempts += shop.tick(seconds=1)

    assert [f"{each.started_at:%H:%M}" for each in attempts] == ["13:05", "13:35", "14:35", "17:35", "23:35"]
    assert {(each.kind, each.replay_of) for each in attempts} == {("autoreplay", run)}
    assert (shop.record(run).status, shop.record(run).attempts) == ("failed", 6)
    assert (shop.tick(days=1), shop.notices()) == ([], 1)


def test_after_a_success_there_is_no_further_attempt_and_no_notice(shop):
    run = shop.fail()
    shop.api.behave()
    assert [each.status for each in shop.tick(minutes=5)] == ["succeeded"]
    assert (shop.tick(days=1), shop.record(run).status, shop.notices()) == ([], "succeeded", 0)
    assert len(shop.api.records("t")) == 1


@pytest.mark.parametrize(
    ("switch", "served"),
    [("default", [True, False, False]), ("on", [True, True, False]), ("off", [False, False, False])],
)
def test_the_projects_switch_and_the_integrations_own_decide_together(shop, bench, switch, served):
    assert bench.project.autoreplay() == "default"
    bench.project.autoreplay(switch)
    statuses = []
    for options in ({"autoreplay": True}, {}, {"autoreplay": False}):
        shop.define(**options)
        statuses.append(shop.record(shop.fail()).status)
    assert statuses == ["scheduled" if each else "failed" for each in served]


@pytest.mark.parametrize(
    ("answer", "errors", "status"),
    [(422, "temporary", "failed"), (422, "all", "scheduled"), (500, "all", "failed")],
    ids=["data", "data on request", "never in doubt"],
)
def test_only_some_errors_start_it(shop, answer, errors, status):
    shop.api.behave()
    shop.api.misbehave(Reply(answer))
    shop.define(autoreplay={"errors": errors})
    assert shop.record(shop.fail()).status == status


def test_a_filtered_record_never_starts_it(shop):
    shop.define({"where": "n > 5"}, autoreplay={"errors": "all"})
    assert shop.record(shop.fail()).status == "filtered"


def test_schedule_changes_the_waits(shop):
    shop.define(autoreplay={"schedule": ["1m", "2h"]})
    run = shop.fail()
    seen = [shop.next_attempt(run), shop.tick(minutes=1) and shop.next_attempt(run)]
    assert [*seen, shop.tick(hours=2) and shop.next_attempt(run)] == ["13:01", "15:01", None]


def test_a_scheduled_record_cannot_be_replayed_by_hand_until_it_is_cancelled(shop, bench):
    run = shop.fail()
    assert [each.reason for each in bench.project.replay(run, records=["t:1"]).refused] == ["scheduled"]

    assert bench.project.cancel(run).records == 1

    assert (shop.record(run).status, "503" in shop.record(run).error.message, shop.notices()) == (
        "failed",
        True,
        1,
    )
    shop.api.behave()
    assert shop.tick(days=1) == []
    assert tally(bench.project.replay(run).counts) == {"succeeded": 1}


def test_each_attempt_uses_the_definition_as_it_is_then(shop):
    shop.fail()
    shop.tick(minutes=5)
    shop.api.behave()
    shop.define({"mapping": {"twice": "n * 2"}}, autoreplay=True)
    shop.tick(minutes=30)
    assert shop.api.records("t")[0]["twice"] == 2


SWITCHES = {
    "integration": (lambda project: project.off("t"), lambda project: project.on("t")),
    "autoreplay": (lambda project: project.autoreplay("off"), lambda project: project.autoreplay("default")),
}


@pytest.mark.parametrize("switch", SWITCHES)
def test_off_when_due_cancels_all_attempts_and_sends_the_notice_held_back(shop, bench, switch):
    off, on = SWITCHES[switch]
    run = shop.fail()
    off(bench.project)

    assert (shop.tick(minutes=5), shop.record(run).status, shop.notices()) == ([], "failed", 1)

    on(bench.project)
    assert (shop.tick(days=1), shop.notices()) == ([], 1)


@pytest.mark.parametrize("switch", SWITCHES)
def test_off_and_on_again_between_attempts_changes_nothing(shop, bench, switch):
    off, on = SWITCHES[switch]
    run = shop.fail()
    off(bench.project)
    shop.tick(minutes=2)
    on(bench.project)
    assert (len(shop.tick(minutes=3)), shop.next_attempt(run)) == (1, "13:35")


def test_after_a_restart_an_overdue_attempt_runs_once_and_later_waits_count_from_it(shop, bench):
    run = shop.fail()
    bench.close()
    assert (len(shop.tick(hours=3)), shop.next_attempt(run)) == (1, "16:30")


def test_scheduled_records_keep_their_snapshot_until_they_settle(shop, bench):
    shop.define(autoreplay={"schedule": ["2h"]}, replays={"retention": "1h"})
    run = shop.fail()
    shop.tick(minutes=90)
    assert shop.record(run).values == {"n": "1"}
    shop.api.behave()
    shop.tick(minutes=30)
    assert (shop.record(run).status, bench.project.show(run).snapshot.state) == ("succeeded", "expired")


def test_what_stays_failed_beside_scheduled_records_is_told_once_they_are_through(shop, bench):
    shop.define({"mapping": {"n": "n + 0"}}, autoreplay=True)
    run = bench.load("n\n1\nx\n")
    assert (tally(run.counts), shop.notices()) == ({"scheduled": 1, "failed": 1}, 0)
    shop.api.behave()
    shop.tick(minutes=5)
    assert shop.notices() == 1


def test_records_of_one_run_can_be_due_at_different_times(shop, bench):
    shop.define({"mapping": {"n": "n + 0"}}, autoreplay=True)
    run = bench.load("n\n1\nx\n").id
    bench.clock.advance(minutes=2)
    shop.define(autoreplay=True)
    bench.project.replay(run)

    assert [tally(each.counts) for each in shop.tick(minutes=3)] == [{"scheduled": 1}]
    records = bench.project.records(run, status="all")
    assert [f"{each.next_attempt_at:%H:%M}" for each in records] == ["13:35", "13:07"]


@pytest.fixture
def remote(bench, postgresql, mail):
    with Proxy(postgresql.url) as proxy:
        postgresql.run("create table t (n integer)")
        bench.connect(db=proxy)
        bench.configure(notify=[mail.url])
        bench.imports(options={"autoreplay": {"schedule": ["5m", "5m"]}})
        bench.write("t.csv", lines("n", range(6)))
        yield proxy


def later(bench):
    bench.clock.advance(minutes=5)
    return [(run.kind, run.status) for run in bench.project.tick().runs]


@pytest.mark.parametrize("back", [True, False])
def test_records_skipped_by_an_outage_go_along(bench, postgresql, remote, mail, back):
    with batches_of(2):
        run = bench.project.run("t", watch=lambda p: p.stage == "delivering" and p.done and remote.refuse())
    assert (run.status, tally(run.counts)) == ("failed", {"succeeded": 2, "scheduled": 4})
    assert (later(bench), mail.received) == ([("autoreplay", "failed")], [])

    if back:
        remote.restore()
    later(bench)

    assert bench.standing(run.id) == ({"succeeded": 6} if back else {"succeeded": 2, "skipped": 4})
    assert (len(mail.received), later(bench)) == (0 if back else 1, [])


@pytest.mark.parametrize("back", [True, False])
def test_a_run_that_failed_before_delivery_is_run_again(bench, postgresql, remote, mail, back):
    remote.refuse()
    assert f"{bench.project.run('t').next_attempt_at:%H:%M}" == "13:05"
    assert bench.project.run("t").next_attempt_at is None
    assert (later(bench), mail.received) == ([("autoreplay", "failed")], [])

    if back:
        remote.restore()

    assert later(bench) == [("autoreplay", "succeeded" if back else "failed")]
    assert (len(mail.received), later(bench)) == (0 if back else 1, [])
    assert len(postgresql.run("select * from t")) == (6 if back else 0)


def test_a_run_that_failed_for_a_lasting_reason_is_not(bench, remote, mail):
    (bench.root / "t.csv").unlink()
    assert (bench.project.run("t").next_attempt_at, len(mail.received)) == (None, 1)
