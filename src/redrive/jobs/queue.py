"""The queue of jobs, on DBOS. A job is only an integration's name, and says: look at the ledger.

So a job may be lost or repeated without harm. The ledger's lease keeps two workers apart, and what a dead
worker left is due again, and gets a new job. That is why nothing here recovers jobs or limits them across
workers: DBOS does not notice a death, and such a limit would count a dead worker's job for ever.
"""

import sqlite3
import uuid
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from dbos import DBOS, DBOSConfig, DBOSPortableJSONSerializer, SetEnqueueOptions
from dbos import error as dbos_errors
from filelock import FileLock
from sqlalchemy import URL
from sqlalchemy.exc import SQLAlchemyError

from redrive.definitions.folder import Folder
from redrive.model.clock import system_clock
from redrive.model.errors import IntegrationError

JOBS_AT_ONCE = 64
"""For each worker. A job that waits for a slow API costs only its thread."""
POLL_SECONDS = 0.5
ABANDONED = timedelta(days=1)

# DBOS passes over, in silence, jobs of another version or name. These three must never change.
_QUEUE, _JOB, _VERSION = "integrations", "drain", "1"
_FINISHED = ["SUCCESS", "ERROR", "CANCELLED", "MAX_RECOVERY_ATTEMPTS_EXCEEDED"]
_PAGE = 500


@dataclass(frozen=True)
class Queue:
    _job: Callable[[str], None]

    def offer(self, integrations: set[str]) -> None:
        """Queues a job for each that has none waiting."""
        waiting = DBOS.list_workflows(status="ENQUEUED", load_input=False, load_output=False)
        for name in integrations - {job.queue_partition_key for job in waiting}:
            with SetEnqueueOptions(queue_partition_key=name):
                DBOS.enqueue_workflow(_QUEUE, self._job, name)
        DBOS.wake_queue(_QUEUE)

    def prune(self) -> None:
        """Forgets finished jobs, and those of workers long dead."""
        for statuses, before in ((_FINISHED, system_clock()), (["PENDING"], system_clock() - ABANDONED)):
            while jobs := DBOS.list_workflows(
                status=statuses, end_time=before.isoformat(), limit=_PAGE, load_input=False, load_output=False
            ):
                DBOS.delete_workflows([job.workflow_id for job in jobs])


@contextmanager
def opened(folder: Folder, drain: Callable[[str], None]) -> Iterator[Queue]:
    """Meanwhile `drain` is called with each job, on a thread of its own. A process can have one queue."""
    try:
        yield _launch(folder, drain)
    finally:
        DBOS.destroy(destroy_registry=True)


def _launch(folder: Folder, drain: Callable[[str], None]) -> Queue:
    url, file = folder.ledger_url(), folder.state / "jobs.db"

    @DBOS.workflow(name=_JOB, max_recovery_attempts=1)
    def job(integration: str) -> None:
        drain(integration)

    try:
        DBOS(config=_config(url.replace("postgres://", "postgresql://", 1) if url else _sqlite_url(file)))
        DBOS.launch()
        DBOS.register_queue(
            _QUEUE,
            worker_concurrency=JOBS_AT_ONCE,
            partition_worker_concurrency=1,
            polling_interval_sec=POLL_SECONDS,
        )
    except (dbos_errors.DBOSException, SQLAlchemyError, sqlite3.Error) as error:
        fault = folder.secrets.redact(str(error).splitlines()[0])
        hint = "" if url else f" {file} holds nothing that must be kept: stop every worker, and delete it."
        raise IntegrationError(f"The queue of jobs cannot be opened: {fault}.{hint}") from None
    return Queue(job)


def _config(url: str) -> DBOSConfig:
    return DBOSConfig(
        name="redrive",
        system_database_url=url,
        dbos_system_schema="redrive_jobs",
        sys_db_pool_size=4,
        use_listen_notify=False,
        application_version=_VERSION,
        executor_id=uuid.uuid4().hex,
        serializer=DBOSPortableJSONSerializer(),
        enable_otlp=False,
        log_level="ERROR",
    )


def _sqlite_url(file: Path) -> str:
    # SQLite does not wait its turn to change the journal mode, so two first workers need a lock.
    with FileLock(file.with_name("start.lock"), mode=0o600):
        if not file.exists():
            file.touch(mode=0o600)
            with closing(sqlite3.connect(file)) as database:
                database.execute("pragma journal_mode = wal")
    return URL.create("sqlite", database=str(file)).render_as_string()
