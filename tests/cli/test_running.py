import json
import signal
import time
from contextlib import closing

import pytest


def test_a_clean_run_exits_0(redrive, shop):
    shop.orders("1,10")
    answer = redrive("run orders")
    assert (answer.code, answer.err) == (0, "")
    assert "1 record: 1 succeeded" in answer.out


def test_a_partial_run_exits_3_with_its_causes_and_the_next_command(redrive, shop):
    answer = redrive("run orders")
    assert (answer.code, answer.err) == (3, "")
    assert "5 records: 2 succeeded, 3 failed" in answer.out
    assert "$20" in answer.out
    assert answer.out.endswith("redrive replay 1\n")


def test_the_next_command_names_the_same_project(redrive, shop, monkeypatch):
    monkeypatch.chdir(shop.root.parent)
    assert redrive(f"-C {shop.root.name} run orders").out.endswith(f"redrive replay 1 -C {shop.root.name}\n")


def test_a_failed_run_exits_1_and_is_printed(redrive, shop):
    (shop.root / "orders.csv").unlink()
    answer = redrive("run orders --json")
    assert (answer.code, answer.json["status"]) == (1, "failed")
    assert answer.json["error"] in redrive("show 1").out


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run order", 'Did you mean "orders"'),
        ("run", "Missing argument"),
        ("rum orders", "Did you mean"),
        ("show 7", "7"),
        (f"show {2**70}", "no run"),
        ("runs --since yesterday", "is not a date"),
        ("records --status faild", 'Did you mean "failed"'),
        ("records --csv --json", "--csv"),
        ("replay --record orders:1", "exactly one run"),
        ("edit 1 orders:2 amount", "FIELD=VALUE"),
        ("edit 1", "--from"),
        ("list -C nowhere", "redrive init"),
    ],
)
def test_bad_usage_exits_2_with_a_message_and_no_result(redrive, shop, line, message):
    answer = redrive(line)
    assert (answer.code, answer.out) == (2, "")
    assert message in answer.err


def test_a_bad_definition_exits_2_with_its_line(redrive, shop):
    shop.define("maping: {}")
    for command in ("run orders", "check"):
        answer = redrive(command)
        assert answer.code == 2
        assert "orders.yaml line 2" in answer.out + answer.err
    listed = redrive("list")
    assert listed.code == 0
    assert "broken" in listed.out


def test_check_tells_a_missing_source_from_a_bad_definition(redrive, shop):
    assert redrive("check").code == 0
    (shop.root / "orders.csv").unlink()
    answer = redrive("check orders --json")
    assert (answer.code, answer.json["ok"]) == (1, False)


def test_a_dry_run_exits_as_the_real_one_would_and_changes_nothing(redrive, shop):
    answer = redrive("run orders --dry-run")
    assert answer.code == 3
    assert "2 succeeded, 3 failed" in answer.out
    assert answer.out.endswith("redrive run orders\n")
    assert (shop.sql("select * from orders"), redrive("runs --json").lines) == ([], [])


@pytest.mark.parametrize("options", ["", "--json", "--dry-run"])
def test_a_file_that_is_passed_over_points_to_the_replay(redrive, after_a_run, options):
    answer = redrive(f"run orders {options}")
    assert answer.code == 3
    assert (answer.err if options == "--json" else answer.out).endswith("redrive replay 1\n")


def test_again_loads_a_file_once_more(redrive, after_a_run):
    after_a_run.sql("delete from orders")
    assert redrive("run orders --again --json").json["counts"]["succeeded"] == 2


def test_an_integration_that_is_off_does_not_run(redrive, shop):
    assert redrive("off orders --json").json == {"integration": "orders", "enabled": False}
    assert redrive("run orders").code == 2
    assert redrive("on orders").code == 0
    assert redrive("run orders").code == 3
    assert redrive("list --json").json["unresolved"] == 3


def test_tick_is_silent_for_cron_when_nothing_is_due(redrive, shop):
    assert vars(redrive("tick")) == {"code": 0, "out": "", "err": ""}
    assert redrive("tick --json").json == {"settled": [], "expired": [], "runs": [], "notices": 0}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_cancels_a_run_and_its_result_is_printed(redrive, start, shop, postgresql, number):
    postgresql.run("create table orders (id integer primary key, amount integer)")
    (shop.root / "redrive.yaml").write_text(f"connections: {{shop: '{postgresql.url}'}}")
    shop.orders(*(f"{n},1" + " " * 1000 for n in range(10_000)))  # More than one batch.
    with closing(postgresql.connect()) as blocker, blocker.transaction():
        blocker.execute("lock table orders in share mode")
        process = start("run orders --json", preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
        while not blocker.execute(
            "select from pg_locks where not granted and relation = 'orders'::regclass"
        ).rowcount:
            assert process.poll() is None
            time.sleep(0.02)
        process.send_signal(number)
    out, err = process.communicate(timeout=60)

    run = json.loads(out)
    assert (process.returncode, run["status"], err) == (1, "cancelled", b"")
    assert redrive("replay 1").code == 0
    assert postgresql.run("select count(*) from orders") == [(10_000,)]
