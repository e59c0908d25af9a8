from unittest.mock import patch

import pytest

from redrive.engine.repairs import scopes
from redrive.ledger import pasts
from redrive.ledger.database import Database
from redrive.model.errors import NotFoundError
from tests.support.projects import tally


def test_a_request_is_one_job_whose_progress_adds_up_its_runs(bench, any_ledger, hooks):
    first, second, third = hooks("x", "y", "z")
    project = bench.project
    project.edit(first, "events:1", {"a": "1"})
    project.purge(third)

    started = project.replay(background=True)
    job = project.history.job(started.job)
    assert (job.finished, job.runs, job.runs_done, tally(job.counts)) == (False, 2, 0, {"pending": 2})
    assert [(run.id, run.replay_of) for run in started.runs] == [(job.first_run, first), (5, second)]
    assert len(list(project.runs(status="queued", owner="bo", folder="web", app="db"))) == 2

    project.tick()
    (job,) = project.history.jobs()
    assert (job.finished, job.runs_done, tally(job.counts)) == (True, 2, {"succeeded": 1, "failed": 1})
    assert (job.started_by, [(each.run, each.reason) for each in job.refused]) == (
        "tester",
        [(third, "expired")],
    )
    with pytest.raises(NotFoundError):
        project.history.job(job.id + 1)


def test_a_record_that_two_named_replays_had_is_counted_once(bench, any_ledger, hooks):
    hooks("x", "y")
    project = bench.project
    replays = [run.id for _ in range(2) for run in project.replay().runs]
    assert project.history.records(*replays, limit=1).total == len(list(project.records(*replays))) == 2
    assert [cause.count for cause in project.causes(*replays)] == [2]


def test_a_repeated_request_starts_nothing_and_a_dry_run_is_no_job(bench, hooks):
    hooks("x")
    assert bench.project.replay(dry_run=True).job is None
    first, again, other = (bench.project.replay(background=True, once=once) for once in "aab")
    assert first == again
    assert [job.id for job in bench.project.history.jobs()] == [other.job, first.job]


def test_many_runs_that_are_refused_for_one_reason_share_a_refusal(bench, hooks):
    runs = hooks("x", "y", "z")
    bench.project.off("Hooks")
    assert [(each.run, each.records, each.runs) for each in bench.project.scope().refused] == [
        (run, 1, 1) for run in runs
    ]
    with patch.object(scopes, "MOST_NAMED", 2):
        (refusal,) = bench.project.replay().refused
    assert (refusal.run, refusal.reason, refusal.records, refusal.runs) == (runs[0], "off", 3, 3)


def test_a_scope_is_the_same_whether_its_runs_are_looked_up_or_scanned(busy):
    scope = busy.project.scope(status="all")
    assert scope.records + sum(each.records for each in scope.refused) == 3 * (13 + 7 + 8)
    assert {each.reason for each in scope.refused} == {"expired", "succeeded"}
    with patch.object(pasts, "_FEW", 0):
        assert busy.project.scope(status="all") == scope


def test_no_list_or_scope_asks_the_ledger_more_often_for_more_runs(bench, hooks):
    project, history = bench.project, bench.project.history
    asks = [project.integrations, project.scope, history.runs, history.records, history.causes]
    asks += [history.outcomes, lambda: list(history.export_records(search="x"))]

    def queries():
        with patch.object(Database, "rows", autospec=True, side_effect=Database.rows) as rows:
            for ask in asks:
                ask()
        return rows.call_count

    hooks("x", "x")
    for_two = queries()
    hooks(*"x" * 30)
    assert queries() == for_two
