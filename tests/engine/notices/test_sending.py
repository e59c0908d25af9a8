import io
import logging
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import pytest

from redrive import Project
from redrive.engine.notices import pacing, sending
from redrive.model.errors import DefinitionError
from tests.support.api import Reply
from tests.support.doomed import die_at
from tests.support.mail import MailServer

BAD = "id,n\na,x\n"


@pytest.fixture
def log():
    """All that reaches the root logger, as a server's handler would get it."""
    handler = logging.StreamHandler(io.StringIO())
    logging.root.addHandler(handler)
    yield handler.stream.getvalue
    logging.root.removeHandler(handler)


def fail(bench, times=1):
    for _ in range(times):
        bench.load(BAD, again=True)


def fail_unheard(bench, times=1):
    """As if each command had died before it sent its notice."""
    with patch.object(sending, "send_due"):
        fail(bench, times)


def test_an_integrations_own_destinations_replace_the_projects(alerting, mail):
    alerting.imports(options={"notify": [mail.url_for("owner@example.com")]})
    fail(alerting)
    alerting.imports(options={"notify": []})
    fail(alerting)
    assert [each.to for each in mail.received] == [["owner@example.com"]]


def test_a_notice_that_had_nowhere_to_go_is_not_sent_once_there_is_somewhere(alerting, mail):
    alerting.configure(notify=[])
    fail(alerting)
    alerting.configure(notify=[mail.url])
    assert alerting.project.tick().notices == 0


@pytest.mark.parametrize("breakage", ['"tasks": 1', '"tasks": [', '"owner": "${UNSET}"'])
def test_a_broken_definition_still_reaches_its_own_destination(alerting, mail, breakage):
    own = mail.url_for("owner@example.com")
    alerting.imports(options={"notify": own})
    alerting.load("id,n\na,1\n")
    alerting.write("integrations/t.yaml", f'{{"kind": "import", "notify": "{own}", {breakage}}}')

    with pytest.raises(DefinitionError, match=r"t\.yaml line 1"):
        alerting.project.run("t")

    (notice,) = mail.received
    assert notice.to == ["owner@example.com"] and "t.yaml line 1" in notice.text


def test_a_notice_outlasts_a_mail_outage_and_is_retried_ever_more_slowly(alerting, any_ledger, mail, log):
    mail.down = True
    fail(alerting)
    for _ in range(120):
        alerting.project.duties.send_notices()
        alerting.clock.advance(seconds=1)
    assert mail.connections == 6
    assert "A notice of t could not be sent to destination 1 (mailto)" in log()
    assert "closed" in log()
    assert "is failing" in alerting.project.integration("t").notify_error

    mail.down = False
    alerting.close()
    alerting.clock.advance(minutes=10)

    assert [alerting.project.duties.send_notices(), alerting.project.duties.send_notices()] == [1, 0]
    assert len(mail.received) == 1


def test_a_dead_destination_neither_holds_up_nor_repeats_the_others(alerting, any_ledger, mail):
    with MailServer() as other:
        other.down = True
        alerting.configure(notify=[other.url, mail.url])
        fail(alerting, 2)
        alerting.clock.advance(minutes=10)
        alerting.project.tick()
        assert (len(mail.received), len(other.received)) == (2, 0)

        other.down = False
        alerting.clock.advance(minutes=10)
        alerting.project.tick()
        assert other.subjects == mail.subjects and len(mail.received) == 2


def test_a_dead_destination_is_tried_once_a_round_however_many_share_it(alerting, mail):
    mail.down = True
    for name in "abc":
        alerting.imports(name)
        alerting.project.run(name)
    before = mail.connections
    alerting.project.duties.send_notices()
    assert mail.connections == before + 1


def test_a_destination_that_fails_for_a_week_is_given_up(alerting, mail, log):
    mail.down = True
    fail(alerting)
    alerting.clock.advance(days=7)
    alerting.project.tick()
    mail.down = False
    alerting.clock.advance(days=1)

    assert alerting.project.tick().notices == 0
    assert "Gave up sending 1 of the notices of t" in log()


def test_a_week_of_downtime_loses_no_notice(alerting, mail):
    fail_unheard(alerting)
    alerting.clock.advance(days=8)
    mail.down = True
    alerting.project.duties.send_notices()
    mail.down = False
    assert alerting.project.duties.send_notices() == 1


def test_nothing_runs_while_nobody_would_hear_of_its_failure(alerting, lite, mail):
    alerting.write(".env", "")
    with pytest.raises(DefinitionError, match="ALERT_URL is not set"):
        alerting.load("id,n\na,1\n")
    assert lite.run("select * from t") == []
    assert alerting.project.run("t", dry_run=True).counts.succeeded == 1
    assert "ALERT_URL is not set" in alerting.project.integration("t").notify_error
    assert not alerting.project.check("t")[0].ok

    alerting.write(".env", f"ALERT_URL={mail.url}")
    alerting.clock.advance(minutes=1)
    assert alerting.project.tick().notices == 1


def test_an_event_that_comes_while_notify_lacks_its_secret_is_kept_for_a_replay(alerting, mail):
    alerting.write(".env", "")
    alerting.define(
        "f", kind="flow", trigger={"webhook": {"token": "sesame"}}, steps=[{"name": "all", "filter": "true"}]
    )
    run = alerting.project.run("f", event={"n": 1}, background=True)
    assert [each.status for each in alerting.project.tick().runs] == ["failed"]
    alerting.write(".env", f"ALERT_URL={mail.url}")
    assert alerting.project.replay(run.id).counts.succeeded == 1


@pytest.mark.parametrize("setting", ["ALERT_URL=slak://hunter2", "ALERT_URL=hunter2"])
def test_notices_wait_for_a_wrong_destination_to_be_put_right(alerting, mail, log, setting):
    alerting.write(".env", setting)
    fail(alerting)
    assert "of t" in log() and "hunter2" not in log()
    assert "is failing" in alerting.project.integration("t").notify_error
    assert not alerting.project.check("t")[0].ok

    alerting.write(".env", f"ALERT_URL={mail.url}")
    alerting.clock.advance(minutes=1)

    assert alerting.project.tick().notices == 1
    assert alerting.project.integration("t").notify_error is None


def test_no_part_of_a_url_reaches_the_ledger_or_the_log(alerting, api, log):
    api.misbehave(lambda call: Reply(500, call.target.encode()))
    url = api.url.replace("http://", "json://alice:hunter2@") + "/t0ken-of-the-hook"
    alerting.write(".env", f"ALERT_URL={url}")
    fail(alerting)

    assert "500" in log()
    for secret in ("hunter2", "t0ken-of-the-hook"):
        assert secret not in log() and secret.encode() not in alerting.state_bytes()


@pytest.mark.parametrize("moment", ["before engine.notices.sending:send_due", "after ledger.outbox:claim"])
def test_a_notice_survives_a_crash(alerting, mail, moment):
    alerting.write("t.csv", BAD)
    die_at(alerting, moment)
    assert mail.received == []

    alerting.clock.now += sending.CLAIM

    assert [alerting.project.tick().notices, alerting.project.tick().notices] == [1, 0]


def test_a_second_process_leaves_a_notice_to_the_one_that_is_sending_it(alerting, any_ledger, mail):
    sent_by_other = []
    with Project.open(alerting.root, clock=alerting.clock) as other:
        mail.before_accepting = lambda: sent_by_other.append(other.duties.send_notices())
        fail(alerting)
        alerting.clock.advance(hours=1)
        assert (sent_by_other, other.duties.send_notices(), len(mail.received)) == ([0], 0, 1)


def test_workers_that_race_send_each_notice_once(alerting, any_ledger, mail):
    fail_unheard(alerting, 3)
    alerting.clock.advance(minutes=1)
    together = threading.Barrier(4)

    def work(_):
        with Project.open(alerting.root, clock=alerting.clock) as project:
            together.wait()
            return project.duties.send_notices()

    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(work, range(4))) == 3
    assert len(set(mail.subjects)) == len(mail.subjects) == 3


def test_a_burst_becomes_a_digest_after_the_first_few(alerting, any_ledger, mail):
    fail(alerting, pacing.BURST + 12)
    assert len(mail.received) == pacing.BURST

    alerting.clock.now += pacing.PACE
    assert alerting.project.tick().notices == 1

    digest = mail.received[-1]
    assert digest.subject == "[Redrive] t: 12 runs with failures"
    for line in (
        "- run 17 left 1 unresolved record",
        "- and 2 earlier",
        "12 records: 12 failed.",
        "- 12 in t: n is not a number",
        "Replay: redrive replay --integration t",
        "https://redrive.example.com/runs?integration=t",
    ):
        assert line in digest.text.splitlines()
    alerting.clock.advance(hours=1)
    fail(alerting, 2)
    assert len(mail.received) == pacing.BURST + 3


def test_one_integrations_burst_does_not_hold_back_anothers_notice(alerting, mail):
    fail(alerting, pacing.BURST + 1)
    alerting.imports("u")
    alerting.project.run("u")
    assert mail.subjects[-1].startswith("[Redrive] u:")


def test_apprise_is_not_loaded_until_there_is_something_to_send(alerting):
    alerting.write("t.csv", "id,n\na,1\n")
    script = "import sys, redrive; redrive.Project.open().run('t'); print('apprise' in sys.modules)"
    done = subprocess.run([sys.executable, "-c", script], cwd=alerting.root, capture_output=True, text=True)
    assert done.stdout == "False\n", done.stderr
