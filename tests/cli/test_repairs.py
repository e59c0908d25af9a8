import sqlite3
from contextlib import closing
from pathlib import Path

from redrive.cli.display import repairs
from redrive.model.statuses import RefusalReason
from redrive.model.views import Refusal
from tests.support.proxy import Proxy


def ids(shop):
    return [id for (id,) in shop.sql("select id from orders order by id")]


def test_a_replay_exits_3_until_every_record_has_passed(redrive, after_a_run):
    after_a_run.fix_mapping()
    first = redrive("replay 1")
    assert first.code == 3
    assert "3 records of run 1" in first.err
    assert "Run 1 now has 5 records: 4 succeeded, 1 failed" in first.out

    assert redrive("edit 1 orders:5 amount=50").out.endswith("redrive replay 1 --record orders:5\n")
    second = redrive("replay 1 --record orders:5 --json")
    assert (second.code, second.json["runs"][0]["kind"]) == (0, "replay")
    assert ids(after_a_run) == [1, 2, 3, 4, 5]
    assert vars(redrive("replay")) == {"code": 0, "out": "There is nothing to replay.\n", "err": ""}


def test_a_replay_into_another_database_needs_its_flag(redrive, after_a_run):
    after_a_run.fix_mapping()
    with closing(sqlite3.connect(after_a_run.root / "live.db")) as live:
        live.execute("create table orders (id integer primary key, amount numeric)")
    (after_a_run.root / "redrive.yaml").write_text("connections: {shop: 'sqlite:///live.db'}\n")

    refused = redrive("replay 1")
    assert (refused.code, "replay with --new-target" in refused.err) == (2, True)
    assert redrive("replay 1 --new-target --dry-run").out.endswith("redrive replay 1 --new-target\n")
    assert "3 records: 3 succeeded" in redrive("replay 1 --new-target").out


def test_a_replay_of_a_run_that_saved_nothing_says_to_run_again(redrive, shop):
    (shop.root / "redrive.yaml").write_text("connections: {shop: 'sqlite:///no/such/folder.db'}\n")
    assert redrive("run orders").code == 1
    assert redrive("replay 1").out.endswith("After a fix: redrive run orders\n")


def test_a_doubt_that_the_replay_itself_settles_is_not_called_a_refusal(redrive, shop, postgresql):
    postgresql.run("create table orders (id integer, amount text)")
    with Proxy(postgresql.url) as proxy:
        (shop.root / "redrive.yaml").write_text(f"connections: {{shop: '{proxy.url}'}}\n")
        proxy.drop_commit_answer(then_refuse=True)
        assert redrive("run orders").code == 1
        assert "Refused 5 records of run 1" in redrive("replay 1").err
        proxy.restore()

        assert vars(redrive("replay 1")) == {"code": 0, "out": "There is nothing to replay.\n", "err": ""}
    assert postgresql.run("select count(*) from orders") == [(5,)]


def test_an_edit_that_only_vouches_for_a_line_says_to_replay_it(redrive, shop):
    shop.orders("1,10", "2,20,extra", "3,30")
    redrive("run orders")
    assert redrive("edit 1 orders:2 amount=20").out.endswith("redrive replay 1 --record orders:2\n")


def test_a_dry_replay_changes_nothing(redrive, after_a_run):
    after_a_run.fix_mapping()
    answer = redrive("replay 1 --status failed --dry-run")
    assert answer.code == 3
    assert "2 succeeded, 1 failed" in answer.out
    assert answer.out.endswith("redrive replay 1 --status failed\n")
    assert (ids(after_a_run), len(redrive("runs --json").lines)) == ([1, 3], 1)


def test_a_replay_of_many_runs_is_summed_up(redrive, shop):
    for number in range(1, 6):
        shop.orders(f"{number},$1")
        redrive("run orders")
    shop.fix_mapping()
    answer = redrive("replay --integration orders")
    assert answer.code == 0
    assert answer.out.startswith("Replay of 5 runs\n5 records: 5 succeeded\n")


def test_a_wholly_refused_replay_exits_2_and_still_prints_its_json(redrive, after_a_run):
    redrive("off orders")
    answer = redrive("replay 1 --json")
    assert (answer.code, answer.json["runs"]) == (2, [])
    (refusal,) = answer.json["refused"]
    assert (refusal["reason"], refusal["records"]) == ("off", 3)
    assert answer.err.count(refusal["message"]) == 1


def test_a_refusal_that_stands_for_many_runs_counts_them_all(capsys):
    repairs.cautions([Refusal(7, RefusalReason.OFF, 600, "It is off.", runs=60)], [])
    assert capsys.readouterr().err == "Refused 600 records of 60 runs: It is off.\n"


def test_a_partly_refused_replay_exits_3(redrive, after_a_run):
    after_a_run.fix_mapping()
    answer = redrive("replay 1 --record orders:1 --record orders:2")
    assert answer.code == 3
    assert "Refused: 1 succeeded" in answer.out
    assert ids(after_a_run) == [1, 2, 3]


def test_a_terminal_is_asked_first_unless_yes_is_given(terminal, after_a_run):
    after_a_run.fix_mapping()
    declined = terminal("replay 1", typing="n\n")
    assert declined.out.index("3 records of run 1") < declined.out.index("Replay them?")
    assert (declined.code, ids(after_a_run)) == (2, [1, 3])

    accepted = terminal("replay 1 --record orders:2", typing="y\n")
    assert (accepted.code, ids(after_a_run)) == (0, [1, 2, 3])
    assert "Delivering orders" in accepted.out

    unasked = terminal("replay 1 --record orders:4 --yes", typing="n\n")
    assert (unasked.code, ids(after_a_run)) == (0, [1, 2, 3, 4])


def test_a_corrected_export_is_taken_back(redrive, after_a_run):
    Path("failed.csv").write_text(redrive("records 1 --csv").out.replace(",$", ","), newline="")
    assert redrive("edit 1 --from failed.csv --json").json == {"run": 1, "records": 2, "values": 2}
    redrive("replay 1")
    assert ids(after_a_run) == [1, 2, 3, 4]


def test_a_value_may_hold_an_equals_sign_or_be_null(redrive, after_a_run):
    redrive("edit 1 orders:2 id=a=b --null amount")
    assert redrive("show 1 orders:2 --json").json["values"] == {"id": "a=b", "amount": None}


def test_dismissed_records_no_longer_count_as_unresolved(redrive, after_a_run):
    assert "Would dismiss 3 records" in redrive("dismiss 1 --dry-run").out
    assert redrive("dismiss 1 --record orders:1").code == 2
    assert redrive("dismiss 1 --record orders:1 --record orders:2").code == 3
    answer = redrive("dismiss 1 --json")
    assert (answer.code, answer.json["records"]) == (0, 2)
    assert redrive("show 1 --json").json["snapshot"]["state"] == "resolved"


def test_purge_warns_of_unresolved_records_and_keeps_the_counts(redrive, terminal, after_a_run):
    assert terminal("purge 1", typing="\n").code == 2
    assert "$20" in redrive("records 1").out

    answer = redrive("purge 1 --json")
    assert "3 unresolved records" in answer.err
    assert (answer.json["snapshot"]["state"], answer.json["counts"]["failed"]) == ("expired", 3)
    assert "erased" in redrive("show 1").out
    assert redrive("replay 1").code == 2
