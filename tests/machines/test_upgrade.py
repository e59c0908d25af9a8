"""A ledger in an older format, with work waiting in it, meets a newer worker."""

from contextlib import closing
from datetime import timedelta

import pytest
from dbos import DBOS, SetEnqueueOptions

from redrive.definitions.folder import Folder
from redrive.jobs import queue
from redrive.ledger import leases, runs, schema
from redrive.ledger.ledger import Ledger
from redrive.model.clock import system_clock
from tests.support.api import Reply
from tests.support.machines import posts
from tests.support.projects import FakeClock
from tests.support.serving import eventually, serve  # noqa: F401


def add_a_migration(folder, monkeypatch):
    """To this process and to those that it starts, which are then of a newer version."""
    later = folder / "later.sql"
    later.write_text("alter table runs add later integer; update runs set later = id;")
    (folder / "sitecustomize.py").write_text(
        "from pathlib import Path\nfrom redrive.ledger import schema\n"
        f"schema.MIGRATIONS.append(Path({str(later)!r}))\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(folder))
    monkeypatch.setattr(schema, "MIGRATIONS", [*schema.MIGRATIONS, later])


def leave_jobs(folder, **queues):
    """In DBOS, as a worker does that stops before it has taken them."""
    url = folder.ledger_url() or queue._sqlite_url(folder.state / "jobs.db")
    try:
        job = DBOS.workflow(name="drain")(lambda integration: None)
        unprepared = {"db_engine_kwargs": {"connect_args": {"prepare_threshold": None}}}  # For a pooler.
        DBOS(config=queue._config(url) | (unprepared if folder.ledger_url() else {}))
        DBOS.listen_queues([])
        DBOS.launch()
        for integration, name in queues.items():
            DBOS.register_queue(name, partition_worker_concurrency=1)
            with SetEnqueueOptions(queue_partition_key=integration):
                DBOS.enqueue_workflow(name, job, integration)
        assert len(DBOS.list_workflows(status="ENQUEUED")) == len(queues)
    finally:
        DBOS.destroy(destroy_registry=True)


def test_no_queued_job_run_or_attempt_is_stranded(any_ledger, bench, api, serve, monkeypatch, tmp_path):  # noqa: F811
    bench.clock = FakeClock(system_clock() - timedelta(hours=1))
    bench.connect(api=api.url)
    posts(bench, "a", autoreplay=True)
    posts(bench, "b")
    api.misbehave(Reply(503))
    assert bench.project.run("a").counts.unresolved == 2
    bench.project.run("b", background=True)
    api.behave()
    leave_jobs(Folder(bench.root), a="integrations", b="integrations-3")

    add_a_migration(tmp_path, monkeypatch)
    serve("worker", "--jobs", "3")
    eventually(lambda: len(list(bench.project.runs(status="succeeded"))) == 2)
    assert bench.standing(1) == bench.standing(2) == {"succeeded": 2}
    with closing(Ledger.of(Folder(bench.root), system_clock)) as ledger:
        assert ledger.database.rows("select later from runs where id = 2") == [{"later": 2}]


def test_a_run_under_way_can_change_nothing_once_the_ledger_is_upgraded(any_ledger, bench):
    with (
        closing(Ledger.of(Folder(bench.root), system_clock)) as ledger,
        leases.hold(ledger, "t", None) as lease,
    ):
        ledger.database.run("update ledger set version = version + 1")
        with pytest.raises(schema.OutdatedError, match="Upgrade Redrive"):
            runs.start(lease, "tester")
