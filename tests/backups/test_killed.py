"""A backup that is killed leaves no copy of the records behind."""

import os
import signal

import pytest

from redrive import Project
from redrive.engine.backups import drafts
from tests.support.doomed import arm
from tests.support.forking import exit_code_of


def back_up_until_killed(root, file, has_unnamed_files):
    if not has_unnamed_files:
        del os.O_TMPFILE
    arm("engine.backups.archive:seal", "before", 1)
    Project.open(root).backup(file)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "backups").mkdir()
    return tmp_path / "backups"


def test_nothing_stays_beside_the_destination_nor_after_a_tick_in_the_project(bench, folder):
    assert exit_code_of(back_up_until_killed, bench.root, folder / "monday", True) == -signal.SIGKILL
    assert not list(folder.iterdir())
    bench.project.tick()
    assert not (bench.root / ".redrive/backup").exists()


def test_where_a_draft_needs_a_name_the_next_backup_removes_it_but_not_a_live_one(bench, folder, monkeypatch):
    assert exit_code_of(back_up_until_killed, bench.root, folder / "monday", False) == -signal.SIGKILL
    assert len(list(folder.iterdir())) == 1
    monkeypatch.delattr(os, "O_TMPFILE")
    with drafts.replacing(folder / "another"):
        bench.project.backup(folder / "tuesday")
    assert sorted(path.name for path in folder.iterdir()) == ["another", "tuesday"]
