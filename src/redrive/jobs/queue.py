"""The queue of jobs, on DBOS. A job is only an integration's name, and says: look at the ledger.

So a job may be lost or repeated without harm. The ledger's lease keeps two workers apart, and what a dead
worker left is due again, and gets a new job. That is why nothing here recovers jobs or limits them across
workers: DBOS does not notice a death, and such a limit would count a dead worker's job for ever.
"""

import logging
import sqlite3
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from dbos import DBOS, DBOSConfig, DBOSPortableJSONSerializer, SetEnqueueOptions
from dbos import error as dbos_errors
from filelock import FileLock
from sqlalchemy import URL, Engine
from sqlalchemy.exc import SQLAlchemyError

from redrive.definitions.folder import Folder
from redrive.model.clock import system_clock
from redrive.model.errors import IntegrationError

POLL_SECONDS = 0.5
ABANDONED = timedelta(days=1)

# DBOS passes over, in silence, jobs of another version or name. These two must never change.
_JOB, _VERSION = "drain", "1"
_FINISHED = ["SUCCESS", "ERROR", "CANCELLED", "MAX_RECOVERY_ATTEMPTS_EXCEEDED"]
_PAGE = 500
_CONNECTIONS = 4
_FAULTS = (dbos_errors.DBOSException, SQLAlchemyError, sqlite3.Error)


@dataclass(frozen=True)
class Queue:
    _name: str
    _job: Callable[[str], None]

    def offer(self, integrations: set[str]) -> None:
        """Queues a job for each that has none waiting."""
        waiting = DBOS.list_workflows(
            status="ENQUEUED", queue_name=self._name, load_input=False, load_output=False
        )
        for name in integrations - {job.queue_partition_key for job in waiting}:
            with SetEnqueueOptions(queue_partition_key=name):
                DBOS.enqueue_workflow(self._name, self._job, name)
        DBOS.wake_queue(self._name)

    def prune(self) -> None:
        """Forgets finished jobs, and those of workers long dead."""
        now = system_clock()
        for statuses, before in ((_FINISHED, now), (["PENDING", "ENQUEUED"], now - ABANDONED)):
            while jobs := DBOS.list_workflows(
                status=statuses, end_time=before.isoformat(), limit=_PAGE, load_input=False, load_output=False
            ):
                DBOS.delete_workflows([job.workflow_id for job in jobs])


@contextmanager
def opened(folder: Folder, jobs: int, drain: Callable[[str], None]) -> Iterator[Queue]:
    """Meanwhile `drain` is called with each job, on a thread of its own. A process can have one queue."""
    logging.getLogger("dbos").addFilter(_is_news)
    with ExitStack() as stack:
        engine = None
        if url := folder.ledger_url():
            from redrive.jobs import postgresql

            # A worker that freezes while it takes a job must let go of it as soon as of a lease.
            engine = postgresql.engine(url, folder.takeover_after(), _CONNECTIONS)
            stack.callback(engine.dispose)
        stack.callback(DBOS.destroy, destroy_registry=True)
        yield _launch(folder, engine, jobs, drain)


def _is_news(record: logging.LogRecord) -> bool:
    """DBOS logs a traceback for each fault of its database, which the worker reports in its own words."""
    return not (record.exc_info and isinstance(record.exc_info[1], _FAULTS))


def _launch(folder: Folder, engine: Engine | None, jobs: int, drain: Callable[[str], None]) -> Queue:
    file = folder.state / "jobs.db"
    # DBOS keeps a queue's limit in its database, for all workers. So each limit has a queue of its own.
    name = f"integrations-{jobs}"

    @DBOS.workflow(name=_JOB, max_recovery_attempts=1)
    def job(integration: str) -> None:
        drain(integration)

    try:
        config = _config(None if engine else _sqlite_url(file))
        DBOS(config=config | DBOSConfig(system_database_engine=engine))
        DBOS.listen_queues([name])
        DBOS.launch()
        DBOS.register_queue(
            name,
            worker_concurrency=jobs,
            partition_worker_concurrency=1,
            polling_interval_sec=POLL_SECONDS,
        )
    except _FAULTS as error:
        fault = folder.secrets.redact(str(error).splitlines()[0])
        hint = "" if engine else f" {file} holds nothing that must be kept: stop every worker, and delete it."
        raise IntegrationError(f"The queue of jobs cannot be opened: {fault}.{hint}") from None
    return Queue(name, job)


def _config(url: str | None) -> DBOSConfig:
    return DBOSConfig(
        name="redrive",
        system_database_url=url,
        dbos_system_schema="redrive_jobs",
        sys_db_pool_size=_CONNECTIONS,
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
