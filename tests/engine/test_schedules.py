import os
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from redrive import Project

NIGHTLY = {"cron": "30 2 * * *", "timezone": "Europe/Berlin"}


@pytest.fixture
def plan(bench, lite):
    """Saves the integration `t` with a schedule, at the time that the bench's clock shows."""
    lite.run("create table t (id integer primary key)")
    bench.write("t.csv", "id\n1\n")

    def save(**schedule):
        bench.imports(operation="upsert", options={"schedule": schedule or None})
        os.utime(bench.root / "integrations/t.yaml", (bench.clock.now.timestamp(),) * 2)

    return save


def fires(bench, **span):
    bench.clock.advance(**span)
    return len(bench.project.tick().runs)


def starts(bench, ticks, **span):
    """When runs started, in UTC, over that many ticks."""
    for _ in range(ticks):
        fires(bench, **span)
    return sorted(f"{run.started_at:%d %H:%M}" for run in bench.project.runs())


def test_a_cron_schedule_fires_once_at_its_time_in_its_zone(bench, any_ledger, plan):
    plan(cron="30 15 * * *", timezone="Europe/Berlin")
    assert [fires(bench), fires(bench, minutes=29, seconds=59), fires(bench, seconds=1)] == [0, 0, 1]
    bench.close()
    assert [fires(bench), fires(bench, hours=23), fires(bench, hours=1)] == [0, 0, 1]
    assert {(run.status, run.started_by) for run in bench.project.runs()} == {("succeeded", "schedule")}


@pytest.mark.parametrize(
    ("eve", "expected"),
    [
        (datetime(2031, 3, 29, tzinfo=UTC), ["29 01:30", "30 01:00", "31 00:30"]),
        (datetime(2031, 10, 25, tzinfo=UTC), ["25 00:30", "26 00:30", "27 01:30"]),
    ],
    ids=["forward", "back"],
)
def test_a_daily_schedule_fires_once_on_the_day_when_clocks_change(bench, plan, eve, expected):
    bench.clock.now = eve
    plan(**NIGHTLY)
    assert starts(bench, 4 * 52, minutes=15) == expected


def test_a_tick_that_comes_late_in_the_repeated_hour_fires_once(bench, plan):
    bench.clock.now = datetime(2031, 10, 26, 0, 10, tzinfo=UTC)
    plan(**NIGHTLY)
    assert [fires(bench), fires(bench, hours=1), fires(bench), fires(bench, minutes=30)] == [0, 1, 0, 0]


def test_an_hourly_schedule_keeps_firing_through_the_repeated_hour(bench, plan):
    bench.clock.now = datetime(2031, 10, 25, 23, 30, tzinfo=UTC)
    plan(cron="@hourly", timezone="Europe/Berlin")
    assert starts(bench, 6, minutes=30) == ["26 00:00", "26 01:00", "26 02:00"]


def test_an_interval_starts_at_once_and_does_not_drift(bench, plan):
    plan(every="10m")
    assert fires(bench) == 1
    assert starts(bench, 10, minutes=3) == ["05 13:00", "05 13:12", "05 13:21", "05 13:30"]


def test_a_new_interval_counts_from_the_last_run(bench, plan):
    plan(every="1h")
    bench.project.run("t")
    assert [fires(bench, minutes=59), fires(bench, minutes=1)] == [0, 1]


def test_an_interval_fires_each_time_that_cron_ticks_at_the_same_interval(bench, plan):
    plan(every="1h")
    assert [fires(bench, seconds=3), fires(bench, hours=1, seconds=-2), fires(bench, hours=1)] == [1, 1, 1]


@pytest.mark.parametrize(
    ("saved", "seen", "runs"),
    [("13:00", "13:30", 1), ("13:00", "14:15", 1), ("13:31", "13:32", 0), ("13:00", "18:00", 0)],
)
def test_a_schedule_first_seen_just_after_its_time_fires_if_it_was_saved_before(
    bench, plan, saved, seen, runs
):
    bench.clock.now = datetime.fromisoformat(f"2031-08-05T{saved}Z")
    plan(cron="30 13 * * *")
    bench.clock.now = datetime.fromisoformat(f"2031-08-05T{seen}:02Z")
    assert [fires(bench), fires(bench)] == [runs, 0]


@pytest.mark.parametrize("schedule", [{"cron": "0 * * * *"}, {"every": "1h"}])
def test_after_downtime_there_is_one_run_and_no_backlog(bench, plan, schedule):
    plan(**schedule)
    fires(bench)
    assert [fires(bench, days=3, minutes=10), fires(bench, minutes=49), fires(bench, minutes=1)] == [1, 0, 1]


@pytest.mark.parametrize("watched", [True, False], ids=["ticking", "down"])
@pytest.mark.parametrize("schedule", [{"cron": "0 * * * *"}, {"every": "1h"}])
def test_an_integration_that_is_off_neither_fires_nor_catches_up(bench, plan, schedule, watched):
    plan(**schedule)
    fires(bench)
    bench.project.off("t")
    bench.clock.advance(hours=2, minutes=30)
    assert not watched or fires(bench) == 0
    bench.project.on("t")
    assert [fires(bench), fires(bench, minutes=30)] == [0, 1]


def test_a_tick_missed_after_it_was_switched_on_again_still_fires(bench, plan):
    plan(cron="0 * * * *")
    fires(bench)
    bench.project.off("t")
    bench.clock.advance(minutes=90)
    bench.project.on("t")
    assert fires(bench, minutes=45) == 1


def test_a_changed_schedule_takes_effect_and_a_removed_one_stops(bench, any_ledger, plan):
    plan(cron="0 14 * * *")
    fires(bench)
    plan(cron="20 13 * * *")
    assert [fires(bench, minutes=20), fires(bench, minutes=40)] == [1, 0]
    plan()
    assert fires(bench, days=2) == 0
    plan(cron="20 13 * * *")
    assert fires(bench) == 0


def test_a_change_does_not_repeat_a_tick_that_has_fired(bench, plan):
    plan(cron="30 13 * * *")
    assert fires(bench, minutes=30) == 1
    bench.clock.advance(minutes=-5)  # The new file comes from a machine where it was saved earlier.
    plan(cron="30 13,18 * * *")
    assert fires(bench, minutes=6) == 0


def test_a_file_that_breaks_keeps_its_schedule_so_that_its_runs_fail_visibly(bench, plan):
    plan(every="1h")
    fires(bench)
    bench.write("integrations/t.yaml", "kind: [")
    bench.write("integrations/never_good.yaml", "kind: [")
    assert fires(bench, hours=1) == 1
    run = next(bench.project.runs())
    assert run.status == "failed" and "t.yaml line 1" in run.error


def test_workers_that_race_fire_a_tick_once(bench, any_ledger, plan):
    plan(every="1h")
    bench.project.publish()
    together = threading.Barrier(4)

    def work(project):
        together.wait()
        project.tick()

    projects = [Project.open(bench.root, clock=bench.clock) for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        for _ in range(3):
            list(pool.map(work, projects))
            bench.clock.advance(hours=1)
    for project in projects:
        project.close()
    assert len(list(bench.project.runs())) == 3


@pytest.mark.parametrize(
    ("schedule", "complaint"),
    [
        ({"timezone": "UTC"}, "schedule: give either cron"),
        ({"cron": "@daily", "every": "1h"}, "schedule: give either cron"),
        ({"cron": "0 30 2 * * *"}, 'cron: "0 30 2 * * *" does not have five fields'),
        ({"cron": "0 25 * * *"}, 'cron: "0 25 * * *" has a bad hour'),
        ({"cron": "0 0 30 2 *"}, "has a bad day-of-month"),
        ({"cron": "0 0 */31 * 1#2"}, "names a day that never comes"),
        ({"cron": "@daily", "timezone": "Berlin"}, 'timezone: "Berlin" is not a time zone'),
        ({"every": "1h", "timezone": "UTC"}, "timezone goes with cron"),
        ({"every": "0s"}, "every: it must be at least 1s"),
        ({"every": "hourly"}, 'every: "hourly" is not a duration'),
    ],
)
def test_a_bad_schedule_is_refused_with_its_line(bench, plan, schedule, complaint):
    plan(**schedule)
    (error,) = bench.project.check("t")[0].definition_errors
    assert error.startswith("integrations/t.yaml line ") and complaint in error
