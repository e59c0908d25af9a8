import pytest

from tests.support.databases import Database

CONTACTS = "create table contacts (id integer primary key, name text, version integer)"


@pytest.fixture
def sides(redrive, tmp_path):
    """Two databases, of which the first has two contacts."""
    here, there = (Database("sqlite", f"sqlite:///{tmp_path}/{name}.db") for name in ("here", "there"))
    (tmp_path / "redrive.yaml").write_text(f"connections: {{here: '{here.url}', there: '{there.url}'}}")
    (tmp_path / "integrations").mkdir()
    here.run(CONTACTS, "insert into contacts values (1, 'one', 10), (2, 'two', 20)")
    return here, there


def define(tmp_path, kind):
    (tmp_path / "integrations/copy.yaml").write_text(
        f"kind: {kind}\nsource: {{connection: here}}\ntarget: {{connection: there}}\n"
        "objects: [{table: contacts, key: [id], cursor: version}]\n"
    )


def test_a_cursor_is_shown_set_and_reset(redrive, sides, tmp_path):
    define(tmp_path, "replication")
    assert redrive("run copy").code == 0
    assert redrive("cursor copy").out.splitlines()[1].split() == ["contacts", "20"]
    assert redrive("cursor copy --set 15 --object contacts --json").json["last_sync_time"] == "15"
    assert redrive("cursor copy --set 15 --reset").code == 2
    assert "the next run reads everything" in redrive("cursor copy --reset").out
    assert redrive("cursor copy --json").json["last_sync_time"] is None


def test_reconcile_reports_differences_and_repairs_them_when_asked(redrive, sides, tmp_path):
    define(tmp_path, "replication")
    redrive("run copy")
    _, there = sides
    there.run("delete from contacts where id = 1", "update contacts set name = 'changed'")
    report = redrive("reconcile copy")
    assert (report.code, report.out.splitlines()[1].split()[:4]) == (0, ["contacts", "1", "0", "1"])
    assert report.out.endswith("redrive reconcile copy --repair\n")
    assert redrive("reconcile copy --repair --json").json["run"]["counts"]["succeeded"] == 2
    assert redrive("reconcile copy").out.endswith("The target equals the source.\n")


@pytest.mark.parametrize("side", ["source", "target"])
def test_resolve_settles_a_conflict_for_the_side_that_is_kept(redrive, sides, tmp_path, side):
    define(tmp_path, "sync")
    here, there = sides
    there.run(CONTACTS)
    assert redrive("run copy").code == 0
    here.run("update contacts set name = 'source', version = 30 where id = 1")
    there.run("update contacts set name = 'target', version = 30 where id = 1")
    assert redrive("run copy").code == 3
    assert redrive("resolve 2 --keep both").code == 2
    assert redrive(f"resolve 2 --keep {side}").code == 0
    assert [each.run("select name from contacts where id = 1") for each in sides] == [[(side,)]] * 2
    assert redrive(f"resolve --keep {side}").out == "There is no conflict to resolve.\n"


def test_after_a_conflict_the_next_command_is_resolve(redrive, sides, tmp_path):
    define(tmp_path, "sync")
    _, there = sides
    there.run(CONTACTS, "insert into contacts values (1, 'uno', 10), (2, 'dos', 20)")
    for command in (
        "run copy",
        "show 1",
        "replay 1",
        "show 2",
        "resolve 1 --record contacts:1 --keep source",
    ):
        out = redrive(command).out
        assert out.endswith("redrive resolve 1 --keep target\n")
        assert "redrive replay" not in out
