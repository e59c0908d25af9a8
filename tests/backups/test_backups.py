"""A backup is whole and consistent, and a restore is all or nothing."""

import io
import json
import random
import stat
import zipfile
import zlib
from unittest.mock import patch

import pytest

from redrive import Project
from redrive.engine.backups import archive
from redrive.ledger import inventory, leases, schema, transfer, workers
from redrive.ledger.database import Database
from redrive.ledger.ledger import Ledger
from redrive.model.errors import IntegrationError, UsageError
from tests.support.databases import empty_database
from tests.support.doomed import die_at
from tests.support.projects import lines, workbench

ROWS = 3_000


def orders(bad, word="first"):
    """Large enough for files in the snapshot store."""
    return lines("id,n,note", (f"{i},{'x' if i in bad else i},{word} {i}" for i in range(1, ROWS + 1)))


@pytest.fixture
def loaded(bench, lite):
    lite.run("create table t (id integer primary key, n integer, note text)")
    bench.imports(operation="upsert")
    assert bench.load(orders({2, 3})).counts.failed == 2
    return bench


def everything(project):
    return [list(project.runs()), list(project.records(status="all")), project.accounts.users()]


def files_in(root):
    return {
        path: path.read_bytes() for path in root.rglob("*") if path.is_file() and "ledger.db" not in path.name
    }


def test_a_project_comes_back_in_an_empty_folder_without_its_secrets(loaded, lite, vault, tmp_path):
    loaded.write(".env", "KEY=hunter2-hunter2\n")
    loaded.project.edit(1, "t:2", {"n": "2"})
    made = vault.save()
    assert (made.runs, made.missing, stat.S_IMODE(vault.file.stat().st_mode)) == (1, [], 0o600)
    with zipfile.ZipFile(vault.file) as zip:
        assert not any(b"hunter2" in zip.read(name) for name in zip.namelist())
    assert Project.restore(vault.file, tmp_path / "new", clock=loaded.clock).held == []
    with Project.open(tmp_path / "new", clock=loaded.clock) as project:
        assert everything(project) == everything(loaded.project)
        assert project.replay(1).counts.succeeded == 1
    assert lite.run("select n from t where id = 2") == [(2,)]


def test_it_moves_to_postgresql_and_s3_and_back(loaded, vault, s3, tmp_path):
    loaded.project.accounts.add_user("admin", "admin", "a long enough password")
    before = everything(loaded.project)
    with empty_database("postgresql", tmp_path) as ledger:
        vault.save()
        loaded.configure(ledger=ledger.url, snapshots=s3.settings)
        moved = vault.restore()
        assert (moved.ledger, moved.held, moved.lost_runs, moved.next_run) == ("postgresql", [], 0, 2)
        assert everything(loaded.project) == before
        assert b"first 2999" not in loaded.state_bytes()
        assert not (loaded.root / ".redrive/ledger.db").exists()
        assert loaded.project.replay(1).runs[0].id == 2
        before = everything(loaded.project)
        assert vault.save().snapshot_files == len(s3.files()) - 1
        loaded.configure(ledger=None, snapshots=None)
        assert vault.restore(nothing_since=True).held == []
    assert everything(loaded.project) == before
    assert loaded.project.replay(1).runs[0].id == 3


def test_a_bare_settings_file_says_only_where_the_project_goes(loaded, vault, tmp_path):
    vault.save()
    (tmp_path / "new").mkdir()
    (tmp_path / "new/redrive.yaml").write_text("snapshots: ../common\n")
    Project.restore(vault.file, tmp_path / "new", clock=loaded.clock)
    with Project.open(tmp_path / "new", clock=loaded.clock) as project:
        assert project.replay(1).counts.failed == 2
    assert list((tmp_path / "common").rglob("1/*"))
    with pytest.raises(UsageError, match="has snapshots in"):  # A trial must not clear the real one's store.
        (tmp_path / "trial").mkdir()
        (tmp_path / "trial/redrive.yaml").write_text("snapshots: ../common\n")
        Project.restore(vault.file, tmp_path / "trial")
    assert (tmp_path / "trial/redrive.yaml").read_text() == "snapshots: ../common\n"


def test_a_machine_with_an_empty_folder_saves_the_definitions_in_force(bench, lite, vault, tmp_path):
    with empty_database("postgresql", tmp_path) as ledger, workbench(tmp_path / "bare") as bare:
        for each in (bench, bare):
            each.configure(ledger=ledger.url, snapshots=str(tmp_path / "shared"))
        bench.imports(target={"create": True})
        bench.load("id\n1\n")
        bare.project.backup(vault.file)
    with workbench(tmp_path / "new") as new:
        Project.restore(vault.file, new.root)
        assert new.load("id\n2\n").counts.succeeded == 1


def test_every_table_with_files_is_in_the_inventory(loaded):
    ledger = loaded.project._ledger
    tables = ledger.database.rows(
        "select t.name from sqlite_master t, pragma_table_info(t.name) c where c.name = 'content'"
    )
    assert {row["name"] for row in tables} == set(inventory.TABLES)
    assert sorted(inventory.files(ledger)) == sorted(ledger.store.names())


def test_a_snapshot_that_is_erased_during_a_backup_is_erased_in_it(loaded, any_ledger, vault):
    loaded.close()
    run, copy_out, purges = loaded.load(orders({5}, "second")).id, transfer.copy_out, []

    def copy_and_purge(*arguments):
        copy = copy_out(*arguments)
        purges.append(purges or loaded.project.purge(run))
        return copy

    with patch.object(transfer, "copy_out", copy_and_purge):
        assert vault.save().missing == []
    vault.restore()
    assert loaded.project.show(run).snapshot.state == "expired"


def test_a_lost_file_is_named_and_the_rest_is_saved(loaded, vault):
    (lost,) = (loaded.root / ".redrive/snapshots/1").iterdir()
    lost.unlink()
    assert vault.save().missing == [f"1/{lost.name}"]


def test_a_failed_backup_leaves_the_former_one_and_nothing_else(loaded, vault):
    vault.save()
    former = vault.file.read_bytes()
    with (
        patch.object(archive, "seal", side_effect=OSError("disk full")),
        pytest.raises(OSError, match="full"),
    ):
        vault.save()
    assert files_in(vault.file.parent) == {vault.file: former}
    with pytest.raises(UsageError, match="is not a backup"):
        loaded.project.backup(loaded.root / "redrive.yaml")


def with_flipped_bit(sound, member):
    """Damage one file of an archive. Some flips do not, as deflate can spell zeros in many ways."""
    start = member.header_offset + 30 + len(member.filename)
    for at in range(start + member.compress_size // 2, start + member.compress_size):
        flipped = sound[:at] + bytes([sound[at] ^ 4]) + sound[at + 1 :]
        try:
            zipfile.ZipFile(io.BytesIO(flipped)).read(member.filename)
        except (zipfile.BadZipFile, zlib.error):
            return flipped
    raise AssertionError(f"No flipped bit changes {member.filename}.")


def test_a_damaged_backup_is_refused_before_anything_is_changed(loaded, vault, tmp_path):
    vault.save()
    sound, chance = vault.file.read_bytes(), random.Random(7)
    with zipfile.ZipFile(vault.file) as zip:
        flipped = [with_flipped_bit(sound, each) for each in zip.filelist]
    cut = [sound[:end] for end in (0, len(sound) - 1, *chance.sample(range(len(sound)), 10))]
    for damaged in (*cut, *flipped):
        vault.file.write_bytes(damaged)
        with pytest.raises(UsageError, match="damaged, cut short or not a backup"):
            Project.restore(vault.file, tmp_path / "new")
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"format": 2}, "newer Redrive"),
        ({"definitions": {"integrations/../../x.yaml": 0}}, "no backup holds"),
    ],
)
def test_a_backup_that_is_not_of_this_format_is_refused(loaded, vault, tmp_path, change, complaint):
    vault.save()
    with zipfile.ZipFile(vault.file) as zip, zipfile.ZipFile(tmp_path / "other", "w") as other:
        other.writestr("backup.json", json.dumps(json.loads(zip.read("backup.json")) | change))
    with pytest.raises(UsageError, match=complaint):
        Project.restore(tmp_path / "other", tmp_path / "new")


def test_a_backup_of_an_older_ledger_is_upgraded(bench, any_ledger, vault, tmp_path, monkeypatch):
    old = Ledger.open(tmp_path / "old", None, bench.clock)
    (later := tmp_path / "later.sql").write_text("alter table runs add later text default 'upgraded';")
    monkeypatch.setattr(schema, "MIGRATIONS", [*schema.MIGRATIONS, later])
    run = {"integration": "t", "kind": "original", "status": "failed", "started_at": 1, "started_by": "cron"}
    old.database.insert("runs", run)
    old.close()
    with archive.creating(vault.file) as zip:
        zip.write(tmp_path / "old/ledger.db", archive.LEDGER)
        zip.writestr("definitions/redrive.yaml", "")
        archive.seal(zip, archive.Manifest(1, bench.clock(), [], {"redrive.yaml": 0}))
    assert vault.restore(replace=False).ledger == any_ledger
    assert bench.project.show(1).started_by == "cron"


def test_a_project_is_replaced_only_when_told_and_keeps_its_former_definitions(loaded, vault):
    vault.save()
    loaded.define("later", kind="import")
    loaded.load(orders({}, "second"))
    with pytest.raises(UsageError, match=r"a ledger that is in use.*other definitions.*--replace"):
        vault.restore(replace=False)
    restored = vault.restore()
    assert (restored.lost_runs, restored.next_run) == (1, 3)
    assert [each.name for each in loaded.project.integrations()] == ["t"]
    assert (loaded.root / "integrations.replaced-1/later.yaml").exists()
    assert not (loaded.root / ".redrive/snapshots/2").exists()


def test_a_restore_that_fails_leaves_another_project_as_it_was(loaded, lite, vault, tmp_path):
    vault.save()
    with workbench(tmp_path / "other") as other:
        other.connect(db=lite)
        other.imports(operation="upsert", where="true")
        other.load(orders({9}, "other"))
        before, files, copy_in = everything(other.project), files_in(other.root), transfer.copy_in

        def fail(*arguments):
            copy_in(*arguments)
            raise KeyboardInterrupt

        with patch.object(transfer, "copy_in", fail), pytest.raises(KeyboardInterrupt):
            Project.restore(vault.file, other.root, replace=True)
        assert everything(other.project) == before
        assert {path: content for path, content in files_in(other.root).items() if content} == {
            path: content for path, content in files.items() if content
        }
        Project.restore(vault.file, other.root, replace=True, clock=other.clock)
        other.close()
        assert [record.values["note"] for record in other.project.records(1)] == ["first 2", "first 3"]


@pytest.mark.parametrize(
    "moment",
    [
        "after ledger.transfer:copy_in",
        "before engine.backups.restoring:_clear_away",
        "before engine.backups.holding:close_gap",
    ],
)
def test_a_move_that_is_killed_can_be_run_again(loaded, lite, vault, tmp_path, moment):
    loaded.project.edit(1, "t:2", {"n": "2"})
    before = everything(loaded.project)
    vault.save()
    with empty_database("postgresql", tmp_path) as ledger:
        loaded.configure(ledger=ledger.url, snapshots=str(tmp_path / "share"))
        die_at(loaded, moment, command="restore", name=vault.file)
        assert vault.restore().held == []
        assert everything(loaded.project) == before
        assert loaded.project.replay(1).counts.succeeded == 1
        assert b"first 2999" not in loaded.state_bytes()
        loaded.close()


def test_a_snapshot_that_is_saved_right_after_a_restore_is_kept(loaded, vault):
    vault.save()
    scrub = Database.scrub

    def run_meanwhile(database):
        with patch.object(Database, "scrub", scrub):
            loaded.load(orders({7}, "second"))

    with patch.object(Database, "scrub", run_meanwhile):
        vault.restore()
    assert [record.values["note"] for record in loaded.project.records(2)] == ["second 7"]


def test_a_project_in_use_is_refused_and_a_frozen_process_is_fenced(bench, any_ledger, loaded, vault):
    vault.save()
    with Project.open(bench.root) as other:
        ledger = other._ledger
        workers.report(ledger, 1, {})
        with pytest.raises(UsageError, match="in use by process"):
            vault.restore()
        workers.leave(ledger)
        with leases.hold(ledger, "t", None) as lease:
            with pytest.raises(UsageError, match="in use by a command on t"):
                vault.restore()
            ledger.database.run("update integrations set held_until = 0")
            vault.restore()
            with pytest.raises(IntegrationError, match="taken over"), lease.transaction():
                pass


def test_values_that_were_purged_or_have_expired_since_do_not_come_back(loaded, vault):
    loaded.clock.advance(days=50)
    loaded.load(orders({5}, "second"))
    vault.save()
    loaded.project.purge(2)
    loaded.clock.advance(days=11)
    assert vault.restore().purged == [2]
    assert [run.snapshot.state for run in loaded.project.runs()] == ["expired", "expired"]
    assert not loaded.project._ledger.store.names("1") + loaded.project._ledger.store.names("2")
