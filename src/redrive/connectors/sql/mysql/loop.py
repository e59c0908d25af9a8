"""Writing rows one at a time, from the client."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc

from redrive.connectors.sql import faults
from redrive.connectors.sql.faults import Fault
from redrive.connectors.sql.mysql import literals, types
from redrive.connectors.sql.mysql.catalogue import AUTO_INCREMENT
from redrive.connectors.sql.mysql.inserted import Inserter
from redrive.connectors.sql.mysql.literals import NULL, Row, equations
from redrive.connectors.sql.session import Refusal
from redrive.connectors.sql.table import Table, listed, quoted
from redrive.connectors.sql.writer import Job, Result
from redrive.model.target import Operation

if TYPE_CHECKING:
    from redrive.connectors.sql.mysql.writer import MysqlWriter

_ORPHAN = "Cannot add or update a child row: a foreign key constraint fails"


class _Failed(Refusal):
    def __init__(self, fault: Fault) -> None:
        super().__init__(fault.words)
        self.fault = fault


def run(writer: MysqlWriter, job: Job, rows: pa.Table) -> Result:
    result, positions = Result(), rows["pos"].to_pylist()
    columns = [literals.literals(column.combine_chunks()) for column in rows.columns[1:]]
    absent = {name: mask.to_pylist() for name, mask in job.absent.items()}
    together = job.operation is Operation.INSERT and writer.table.transactional and writer.checks_foreign_keys
    together = together and (writer.session.mariadb or not job.returning)
    indexes = _not_inserted(writer, job, rows, result) if together else range(len(rows))
    # Without transactions nothing can be undone, so the cut is made on the way.
    careful = not writer.table.transactional
    kept = job.cut_after({}) if careful else None
    inserter = Inserter(writer, job.returning)
    for index in indexes:
        position = positions[index]
        if kept is not None and position >= kept:
            break
        row = {name: column[index].as_py() for name, column in zip(job.columns, columns, strict=True)}
        row = {name: text for name, text in row.items() if not (name in absent and absent[name][position])}
        try:
            with nullcontext() if writer.checks_foreign_keys else writer.session.savepoint("redrive_row"):
                result.returned[position] = _write(writer, job, row, inserter)
        except Refusal as error:
            result.faults[position] = (
                error.fault if isinstance(error, _Failed) else _explain(writer.table, error)
            )
            kept = job.cut_after(result.faults) if careful else None
    return result


def values_of(table: Table, job: Job, rows: pa.Table) -> pa.Array:
    """Gives each row as it stands after VALUES, with the default of each column that it lacks."""
    columns = {name: literals.literals(rows[table.slots[name]].combine_chunks()) for name in job.columns}
    for name, mask in job.absent.items():
        if table.storage[name].counter != AUTO_INCREMENT:  # There DEFAULT would store 0, and NULL counts.
            columns[name] = pc.if_else(mask.take(rows["pos"].combine_chunks()), "DEFAULT", columns[name])
    return literals.in_tuples(list(columns.values()))


def _not_inserted(writer: MysqlWriter, job: Job, rows: pa.Table, result: Result) -> Iterator[int]:
    """Inserts runs of rows, and yields in turn the indexes of those to try alone.

    One INSERT takes its rows in order, each with its triggers and foreign keys, and is undone as a whole.
    """
    texts = values_of(writer.table, job, rows)
    statement = f"insert into {writer.table.name.sql} ({listed(job.columns)}) values ".encode()
    ending, positions = _returning(writer.table, job).encode(), rows["pos"].to_pylist()
    start, size = 0, 16
    while start < len(texts):
        run = next(literals.runs(texts[start : start + size], literals.STATEMENT_BYTES))
        if len(run) == 1:
            yield start
        else:
            try:
                returned = writer.session.rows(statement + literals.concatenated(run, ",") + ending)
            except Refusal:
                size = max(1, len(run) // 4)
                continue
            if job.returning:
                result.returned.update(zip(positions[start : start + len(run)], returned, strict=True))
        # Refusals tend to come together, and a run that holds one is a wasted statement.
        start, size = start + len(run), 1 if positions[start] in result.faults else len(run) * 2


def _write(writer: MysqlWriter, job: Job, row: Row, inserter: Inserter) -> Sequence[str | None]:
    session, table = writer.session, writer.table.name.sql
    if job.operation is Operation.INSERT:
        return _insert(writer, job, row, inserter)
    match = equations(job.key, row)
    is_stale = writer.outranks(job.version, row[job.version]) if job.version else "false"
    matched = session.rows(f"select {is_stale} from {table} t where {match} limit 2 for update")
    if len(matched) > 1:
        raise _Failed(faults.SEVERAL)
    if matched and matched[0][0]:
        raise _Failed(faults.STALE)
    if job.operation is Operation.DELETE:
        session.run(f"delete from {table} where {match}")
        return ()
    if not matched and job.operation is Operation.UPDATE:
        raise _Failed(faults.MISSING)
    if not matched:
        return _insert(writer, job, row, inserter)
    if changing := [n for n in job.changing if n in row and not (job.keep_on_null and row[n] == NULL)]:
        session.run(
            f"update {table} set {', '.join(f'{quoted(n)} = {row[n]}' for n in changing)} where {match}"
        )
        _check_parents(writer, row)
    return _stored(writer, job, match)


def _insert(writer: MysqlWriter, job: Job, row: Row, inserter: Inserter) -> Sequence[str | None]:
    session, table = writer.session, writer.table
    if job.returning and not session.mariadb:
        returned = inserter.insert(row)
    else:
        returned = next(
            iter(session.rows(literals.insert_statement(table.name, row) + _returning(table, job))), ()
        )
    if returned is None:
        raise _Failed(faults.UNIDENTIFIED)
    _check_parents(writer, row)
    return returned


def _returning(table: Table, job: Job) -> str:
    wanted = (types.as_text(quoted(name), table.columns[name].type) for name in job.returning)
    return f" returning {', '.join(wanted)}" if job.returning else ""


def _stored(writer: MysqlWriter, job: Job, match: str) -> Sequence[str | None]:
    if not job.returning:
        return ()
    wanted = ", ".join(map(writer.text, job.returning))
    query = f"select {wanted} from {writer.table.name.sql} t where {match} limit 1"
    return next(iter(writer.session.rows(query)), [None] * len(job.returning))


def _check_parents(writer: MysqlWriter, row: Row) -> None:
    for key in () if writer.checks_foreign_keys else writer.table.foreign_keys:
        theirs = {
            parent: row.get(name, NULL) for parent, name in zip(key.parent_columns, key.columns, strict=True)
        }
        query = f"select 1 from {key.parent.sql} where {equations(key.parent_columns, theirs)} limit 1"
        if key.readable and NULL not in theirs.values() and not writer.session.rows(query):
            raise _Failed(faults.orphan(writer.table, key, _ORPHAN))


def _explain(table: Table, error: Refusal) -> Fault:
    words = re.sub(r" at row \d+$", "", error.words)
    names = [name for _, name in re.findall(r"""([`'"])(.*?)\1""", words)]
    if error.code in (1062, 1586):  # The entry that it quotes may be made of stored values.
        index = words.rpartition(" for key ")[2].strip("'").removeprefix(f"{table.name.name}.")
        columns = next((unique.columns for unique in table.uniques if unique.name == index), ())
        return faults.duplicate(index, columns, f"Duplicate entry for key '{index}'")
    if error.code in (1451, 1217):
        return faults.still_needed(
            table, "".join(names[1:2]) or "another table", "".join(names[2:3]) or None, words
        )
    for key in table.foreign_keys if error.code == 1452 else ():
        if key.name in names[2:3]:
            return faults.orphan(table, key, _ORPHAN)
    for check in table.checks if error.code in (4025, 3819) else ():
        if names[0] in (check.name, f"{table.name.name}.{check.name}"):
            return faults.broken_check(check.name, check.columns, words)
    if error.code not in (1643, 1644) and names and names[-1] in table.columns:
        return (faults.empty if error.code in (1048, 1364) else faults.unfit)(names[-1], words)
    return faults.refused(words)
