import pytest

from tests.support.api import Reply
from tests.support.doomed import die_at

BAD = "id,n\na,card-4111\n"


@pytest.fixture
def on_failure(alerting, api):
    """Defines a failure flow that posts each event's run to a collection of its own name."""
    alerting.connect(desk=api)

    def define(name, **more):
        post = {"connection": "desk", "method": "POST", "path": f"/{name}", "json": {"run": "event.run"}}
        flow = {"trigger": {"failure": {}}, "steps": [{"name": "post", "http": post}]}
        alerting.define(name, kind="flow", **flow | more)

    return define


def posted(api, name):
    return [each["run"] for each in api.records(name)]


def test_each_failure_flow_gets_each_event_once(alerting, any_ledger, on_failure, api):
    on_failure("first")
    on_failure("second")
    runs = [alerting.load(BAD).id, alerting.load(BAD).id]
    alerting.load("id,n\nb,1\n")

    alerting.project.tick()
    alerting.project.tick()

    assert sorted(posted(api, "first")) == sorted(posted(api, "second")) == runs


def test_an_event_describes_the_run_and_holds_no_record_value(alerting, on_failure):
    on_failure("first")
    run = alerting.load(BAD)
    alerting.project.tick()

    (record,) = alerting.project.records(integration="first", status="all")
    event = {name: record.values[name] for name in ("integration", "run", "status", "error", "link")}
    link = f"https://redrive.example.com/runs/{run.id}"
    assert event == {"integration": "t", "run": run.id, "status": "partial", "error": None, "link": link}
    assert record.values["counts"]["failed"] == 1
    (cause,) = record.values["causes"]
    assert (cause["column"], cause["reason"], cause["count"]) == ("n", "is not a number", 1)
    assert "card-4111" not in str(record.values)


def test_a_failure_flow_that_fails_sends_a_notice_but_starts_no_failure_flow(alerting, on_failure, api, mail):
    on_failure("broken")
    on_failure("sound")
    api.misbehave(Reply(422), when=lambda call: call.path == "/broken")
    run = alerting.load(BAD)

    for _ in range(3):
        alerting.project.tick()

    assert posted(api, "sound") == [run.id]
    assert [subject.split()[1] for subject in mail.subjects] == ["t:", "broken:"]


def test_a_failure_flow_needs_no_mail(alerting, on_failure, api, mail):
    on_failure("first")
    mail.down = True
    first = alerting.load(BAD)
    alerting.configure(notify=[])
    second = alerting.load(BAD)
    alerting.project.tick()
    assert sorted(posted(api, "first")) == [first.id, second.id]


def test_a_failure_flow_that_is_off_or_new_gets_no_earlier_events(alerting, on_failure, api):
    on_failure("off")
    alerting.project.off("off")
    alerting.load(BAD)
    alerting.project.on("off")
    on_failure("new")
    assert (alerting.project.tick().runs, api.calls) == ([], [])


def test_a_failure_flow_whose_file_is_broken_keeps_its_events(alerting, on_failure, api):
    on_failure("first")
    before = alerting.load(BAD)
    alerting.project.tick()
    alerting.write("integrations/first.yaml", "trigger: {failure: {}")
    meanwhile = alerting.load(BAD)
    alerting.project.tick()
    assert posted(api, "first") == [before.id]

    on_failure("first")
    alerting.project.replay(integration="first")

    assert posted(api, "first") == [before.id, meanwhile.id]


def test_a_crash_while_feeding_repeats_no_event(alerting, on_failure, api):
    on_failure("first")
    on_failure("second")
    alerting.write("t.csv", BAD)
    die_at(alerting, "after engine.unattended.queue:receive")
    alerting.project.tick()
    assert posted(api, "first") == posted(api, "second") == [1]


def test_warnings_start_no_failure_flow(alerting, on_failure, api, mail):
    alerting.imports(options={"expect_every": "1d"})
    alerting.load(BAD)
    on_failure("first")
    alerting.clock.advance(days=58)
    assert (alerting.project.tick().notices, api.calls) == (2, [])


@pytest.fixture
def retrying(alerting, on_failure, api):
    """Run 1 has met a busy API, and Autoreplay has its record."""
    on_failure("first")
    api.misbehave(Reply(503, headers={"Retry-After": "0"}), when=lambda call: call.path == "/t")
    target = {"connection": "desk", "method": "POST", "path": "/t"}
    task = {"name": "t", "source": {"file": "t.csv"}, "target": target}
    alerting.define("t", kind="import", tasks=[task], autoreplay=True)
    return alerting


def test_nobody_is_told_while_attempts_remain_and_everybody_once_after_the_last(
    retrying, any_ledger, api, mail
):
    retrying.load("n\n1\n")
    for minutes in (5, 30, 60, 180, 360):
        retrying.project.tick()
        assert (mail.connections, posted(api, "first")) == (0, [])
        retrying.clock.advance(minutes=minutes)

    retrying.project.tick()
    retrying.clock.advance(days=1)
    retrying.project.tick()

    assert mail.subjects == ["[Redrive] t: run 6 (an Autoreplay attempt of run 1) left 1 unresolved record"]
    assert "was answered 503" in mail.received[0].text and "redrive replay 1\n" in mail.received[0].text
    assert posted(api, "first") == [6]


def test_nobody_is_told_after_an_attempt_that_succeeds(retrying, api, mail):
    retrying.load("n\n1\n")
    api.behave()
    retrying.clock.advance(minutes=5)
    retrying.project.tick()
    assert (len(api.records("t")), mail.connections, posted(api, "first")) == (1, 0, [])


def test_a_cancelled_schedule_sends_the_notice_that_it_held_back(retrying, api, mail):
    retrying.project.cancel(retrying.load("n\n1\n").id)
    retrying.project.tick()

    (notice,) = mail.received
    assert "1 record: 1 failed." in notice.text
    assert posted(api, "first") == [1]
