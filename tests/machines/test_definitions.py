"""What is published counts on every machine. A folder's own files change nothing until then."""

import shutil

import pytest

from redrive import DefinitionError, UsageError
from redrive.cli import main
from redrive.engine.backups import restoring
from redrive.model.workers import Difference
from tests.support.projects import lines


def define(machine, owner, name="f", **options):
    flow = {"trigger": {"webhook": {"token": "${TOKEN}"}}, "steps": [{"name": "all", "filter": "true"}]}
    machine.define(name, kind="flow", owner=owner, **flow | options)


def owners(machine):
    return {each.name: each.owner for each in machine.project.integrations()}


@pytest.fixture(autouse=True)
def first_version(machines, bench, monkeypatch):
    monkeypatch.setenv("TOKEN", "sesame")
    define(bench, "v1")
    assert owners(bench) == {"f": "v1"}


def published(machine):
    """The audit trail's entries for publishing, oldest first."""
    entries = machine.project._ledger.database.rows(
        "select * from audit where action = 'publish' order by id"
    )
    return [(row["made_by"], row["subject"], row["detail"]) for row in entries]


def test_an_edit_a_revert_and_a_deletion_reach_the_other_machines_when_published(machines, bench):
    other, bench.publishes = machines.copy("other"), False
    for before, owner in (("v1", "v2"), ("v2", "v1")):
        define(bench, owner)
        assert owners(bench) == owners(other) == {"f": before}
        assert bench.project.publish(dry_run=True) == bench.project.publish() == [Difference("f", "replaced")]
        assert owners(bench) == owners(other) == {"f": owner}
    (bench.root / "integrations/f.yaml").unlink()
    assert bench.project.publish() == []
    assert bench.project.publish("f") == [Difference("f", "deleted")]
    assert owners(bench) == owners(other) == {}
    define(bench, "v1", "team/f")
    bench.project.publish()
    assert other.project.integrations()[0].folder == "team"
    changes = ("replaced", "replaced", "deleted", "added")
    assert published(bench)[1:] == [("tester", "f", change) for change in changes]
    with pytest.raises(UsageError, match='Did you mean "f"'):
        bench.project.publish("ff")


def test_no_command_in_a_checkout_of_a_branch_puts_the_branch_in_force(machines, bench, lite, capsys):
    lite.run("create table t (id integer primary key)")
    lite.run("insert into t values (1)")
    branch, before = machines.copy("branch"), machines.ledger.run("table publications")
    owners(branch)
    define(branch, "edited")
    branch.configure(notify="json://127.0.0.1:1/")
    file = branch.write("t.csv", "id\n1\n")
    branch.imports(
        source={"file": str(file)}, operation="delete", key="id", options={"schedule": {"every": "1m"}}
    )
    for line in (
        "check",
        "list",
        "runs",
        "tick",
        "run t",
        "run t --dry-run --unpublished",
        "publish --dry-run",
    ):
        main([*line.split(), "-C", str(branch.root)])
    main(["import", str(file), "--to", "db", "--table", "u", "--dry-run", "-C", str(branch.root)])
    branch.project.backup(branch.root / "backup")
    assert bench.project.tick().runs == []
    assert lite.run("select * from t") == [(1,)]
    assert machines.ledger.run("table publications") == before
    said = capsys.readouterr()
    assert "integrations/t.yaml is not published" in said.err
    assert "t: ok" in said.out


def test_check_judges_the_folders_files_and_says_which_are_not_in_force(machines, bench):
    branch = machines.copy("branch")
    define(branch, "v2", stepz=[])
    define(branch, "v1", "new")
    broken, new = branch.project.check()
    assert "stepz" in broken.definition_errors[0]
    assert new.ok
    assert "redrive publish" in new.notes[0]
    assert [(each.ok, each.notes) for each in machines.bare("bare").project.check()] == [(True, [])]


def test_an_import_publishes_itself_and_its_connection_and_nothing_else(machines, bench, tmp_path):
    branch, url = machines.copy("branch"), f"sqlite:///{tmp_path}/shop.db"
    define(branch, "edited")
    branch.connect(other="sqlite:///other.db")
    for file in (branch.write("a.csv", "id\n1\n"), branch.write("b.csv", "id\n2\n")):
        assert branch.project.add_import(file, url, "t", publish=False) == "t"
        assert branch.project.add_import(file, url, "t") == "t"
        assert file.name in bench.project.definitions().text("t")
    assert [entry[1:] for entry in published(bench)[1:]] == [
        ("connections/shop", "added"),
        ("t", "added"),
        ("t", "replaced"),
    ]


def test_a_connection_that_the_folder_points_elsewhere_is_not_used_unnoticed(machines, bench, lite, caplog):
    lite.run("create table t (id integer primary key)")
    bench.imports(source={"file": str(file := bench.write("t.csv", "id\n1\n"))})
    owners(bench)
    branch = machines.copy("branch")
    branch.connect(db="sqlite:///trial.db")
    with pytest.raises(UsageError, match="redrive publish connections/db"):
        branch.project.add_import(file, "db", "u")
    branch.project.run("f", event={})
    assert not caplog.messages
    branch.project.run("t", dry_run=True)
    assert "redrive publish connections/db" in caplog.text
    assert machines.bare("bare").project.add_import(file, "db", "u") == "u"


def test_a_save_in_the_console_publishes_one_file_and_erases_no_unpublished_edit(machines, bench):
    server = machines.copy("server")
    define(server, "draft", "g")
    draft = server.project.editor.read("f")
    saved = server.project.editor.save("f", draft.text.replace("v1", "v2"), draft.version)
    assert owners(bench) == {"f": "v2"}
    assert published(bench)[1:] == [("tester", "f", "replaced")]
    define(server, "draft")
    with pytest.raises(UsageError, match="never published"):
        server.project.editor.save("f", saved.text.replace("v2", "v3"), saved.version)


def test_publish_names_what_stays_in_force_though_the_folder_lacks_it(bench, capsys):
    (bench.root / "integrations/f.yaml").unlink()
    assert main(["publish", "-C", str(bench.root)]) == 0
    assert "redrive publish f" in capsys.readouterr().err
    assert owners(bench) == {"f": "v1"}


def test_an_old_folder_that_is_first_to_look_after_a_restore_undoes_nothing(machines, bench, tmp_path):
    define(bench, "v1", "gone")
    old = machines.copy("old")
    owners(bench)
    define(bench, "v2")
    (bench.root / "integrations/gone.yaml").unlink()
    bench.project.publish("gone")
    bench.project.backup(tmp_path / "backup")
    restoring.restore(tmp_path / "backup", bench.root, bench.clock, replacing=True, nothing_since=True)
    assert owners(old) == owners(bench) == {"f": "v2"}


def test_an_import_from_an_empty_folder_replaces_nothing_that_is_in_force(machines, bench, tmp_path):
    file = bench.write("t.csv", "id\n1\n")
    urls = [f"sqlite:///{tmp_path}/{folder}/shop.db" for folder in ("live", "trial")]
    assert bench.project.add_import(file, urls[0], "t") == "t"
    owners(bench)
    bare = machines.bare("bare")
    assert [bare.project.add_import(file, url, "t") for url in urls] == ["t", "t-2"]
    with pytest.raises(UsageError, match="not the one in force"):
        bare.project.add_import(tmp_path / "other.csv", urls[0], "t")
    assert set(owners(bare)) == {"f", "t", "t-2"}
    assert bench.project.publish(dry_run=True) == []


@pytest.mark.parametrize("emptied", [False, True], ids=["gone", "emptied"])
def test_a_folder_that_goes_missing_deletes_nothing(bench, sqlite, emptied):
    define(bench, "v1", "g")
    bench.connect(db=sqlite)
    owners(bench)
    shutil.rmtree(bench.root / "integrations")
    if emptied:
        (bench.root / "integrations").mkdir()
    del bench.settings["connections"]
    bench.configure()
    assert owners(bench) == {"f": "v1", "g": "v1"}
    assert list(bench.project.definitions().connections) == ["db"]


def test_a_broken_file_is_broken_everywhere_until_it_is_mended(machines, bench):
    bench.write("integrations/f.yaml", "kind: flow\nstepz: []")
    owners(bench)
    bare = machines.bare("bare")
    assert bare.project.integrations()[0].error.startswith("integrations/f.yaml line 2")
    define(bench, "v2")
    assert owners(bench) == owners(bare) == {"f": "v2"}


def test_a_bare_machine_replays_with_the_shared_connection_and_its_own_secret(machines, bench, postgresql):
    postgresql.run("create table t (id integer primary key, note text not null)")
    bench.connect(db="${TARGET}")
    bench.write(".env", f"TARGET={postgresql.url}")
    bench.imports()
    run = bench.load(lines("id,note", (f"{id}," for id in range(5_000))))
    bench.imports(mapping={"note": {"constant": "none"}})
    owners(bench)
    bare = machines.bare("bare")
    with pytest.raises(DefinitionError, match="TARGET is not set"):
        bare.project.replay(run.id)
    bare.write(".env", f"TARGET={postgresql.url}")
    assert bare.project.replay(run.id).counts.succeeded == 5_000


def test_secrets_that_are_written_out_stay_on_their_machine(machines, bench):
    define(bench, "v2", trigger={"webhook": {"token": "open-sesame"}})
    bench.connect(db="postgresql://app:hunter2@127.0.0.1:1/shop")
    bench.configure(notify="json://127.0.0.1:1/hush-hush")
    assert bench.project.run("f", event=b"{}").status == "succeeded"
    stored = str(machines.ledger.run("select * from publications") + machines.ledger.run("table revisions"))
    assert "v2" in stored
    assert not [secret for secret in ("open-sesame", "hunter2", "hush-hush") if secret in stored]
    assert owners(machines.copy("copy")) == {"f": "v2"}
    assert "${NAME}" in machines.bare("bare").project.integrations()[0].error


def test_a_machine_with_an_old_schedule_keeps_to_the_new_one(machines, bench):
    old = machines.copy("old")
    define(bench, "v2", trigger={"schedule": {"every": "1h"}})
    owners(bench)
    assert [run.status for run in old.project.tick().runs] == ["succeeded"]
    assert bench.project.tick().runs == old.project.tick().runs == []
