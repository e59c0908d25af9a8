"""Writing rows one at a time, by a temporary trigger on the stage.

Each row is one statement, so one that fails undoes itself. Its position is the stage's row id, which
`last_insert_rowid()` still tells after the error, and even after a rollback.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from itertools import groupby
from typing import TYPE_CHECKING

import pyarrow as pa

from redrive.connectors.sql import faults
from redrive.connectors.sql.faults import Fault
from redrive.connectors.sql.session import Refusal
from redrive.connectors.sql.sqlite.program import FOREIGN_KEY, LOG, SEEN, Program, some_foreign_key
from redrive.connectors.sql.table import Table
from redrive.connectors.sql.writer import STAGE, Job, Restart, Result
from redrive.model.target import Operation

if TYPE_CHECKING:
    from redrive.connectors.sql.sqlite.writer import SqliteWriter


def run(writer: SqliteWriter, job: Job, rows: pa.Table) -> Result:
    if not (job.absent and _sees_named_columns(writer)):
        return _run(writer, job, rows)
    result, start = Result(), 0
    lacked = (mask.take(rows["pos"]).to_pylist() for mask in job.absent.values())
    for _, alike in groupby(zip(*lacked, strict=True)):
        some = rows.slice(start, sum(1 for _ in alike))
        try:
            part = _run(writer, *writer.narrowed(job, some))
        except Restart:
            job.known.update(result.faults)
            raise
        result.faults.update(part.faults)
        result.returned.update(part.returned)
        start += len(some)
    return result


def _sees_named_columns(writer: SqliteWriter) -> bool:
    """Tells whether a trigger may fire by which columns a statement names, so that none may be added."""
    table = writer.session.literal(writer.table.name.name)
    query = f"select sql from sqlite_schema where type = 'trigger' and tbl_name = {table} collate nocase"
    return any(re.search(r"\bof\b", sql, re.IGNORECASE) for (sql,) in writer.session.rows(query))


def _run(writer: SqliteWriter, job: Job, rows: pa.Table) -> Result:
    session, program = writer.session, Program(writer, job)
    writer.empty_stage(rows)
    session.run(f"drop table if exists temp.{LOG}")
    logged = ", ".join(["pos integer primary key", "matched", *program.log_columns])
    session.run(f"create temporary table {LOG} ({logged})")
    if job.returning and writer.table.view:
        session.run(f"drop table if exists temp.{SEEN}")
        session.run(f"create temporary table {SEEN} ({', '.join(program.outputs)}, times)")
    body = "".join(f"{step};\n" for step in program.steps())
    session.run(f"create temporary trigger {STAGE} after insert on {STAGE} begin {body} end")

    result = Result()
    with (
        program.deferred.watching() if program.deferred else nullcontext(),
        session.for_each(f"insert into {STAGE} values ({', '.join('?' * rows.num_columns)})") as write,
    ):
        for position, words in _refusals(writer, write, rows):
            result.faults[position] = program.raised.get(words) or _explain(writer.table, words)
            if not session.in_transaction():
                job.known.update(result.faults)
                raise Restart
    if job.key:
        absent = "or not matched" if job.operation is Operation.UPDATE else ""
        for position, matched in session.rows(f"select pos, matched from {LOG} where matched > 1 {absent}"):
            result.faults[position] = faults.SEVERAL if matched else faults.MISSING
    if job.returning:
        returned = session.rows(f"select pos, {', '.join(program.outputs)} from {LOG}")
        result.returned.update({row[0]: row[1:] for row in returned})
    return result


def _refusals(
    writer: SqliteWriter, write: Callable[[pa.Table], None], rows: pa.Table
) -> Iterator[tuple[int, str]]:
    session, positions = writer.session, rows["pos"].to_pylist()
    # FAIL, unlike ABORT, keeps what the statement had done so far.
    untidy = bool(session.rows("select 1 from sqlite_schema where sql like '%fail%'"))
    start = 0
    while start < len(rows):
        with session.savepoint("redrive_run") if untidy else nullcontext() as undo:
            try:
                write(rows.slice(start))
                return
            except Refusal as refusal:
                position = session.rows("select last_insert_rowid()")[0][0]
                stop = next((at for at in range(start, len(rows)) if positions[at] == position), None)
                if stop is None:
                    raise
                yield position, refusal.words
            if undo:
                undo()
                write(rows.slice(start, stop - start))
        start = stop + 1


def _explain(table: Table, words: str) -> Fault:
    if words == FOREIGN_KEY:
        return some_foreign_key(table)
    sort, _, subject = words.partition(" constraint failed: ")
    qualified = {f"{table.name.name}.{name}": name for name in table.columns}
    if sort == "NOT NULL" and subject in qualified:
        return faults.empty(qualified[subject], words)
    for unique in table.uniques if sort == "UNIQUE" else ():
        if subject in (f"index '{unique.name}'", ", ".join(f"{table.name.name}.{n}" for n in unique.columns)):
            return faults.duplicate(", ".join(unique.columns), unique.columns, words)
    for check in table.checks if sort == "CHECK" else ():
        if subject == check.name:
            return faults.broken_check(subject, check.columns, words)
    return faults.refused(words)
