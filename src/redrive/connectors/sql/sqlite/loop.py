"""Writing rows one at a time, by a temporary trigger on the stage.

Each row is one statement, so one that fails undoes itself. Its position is the stage's row id, which
`last_insert_rowid()` still tells after the error, and even after a rollback.
"""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from typing import TYPE_CHECKING

import pyarrow as pa

from redrive.connectors.sql import faults
from redrive.connectors.sql.faults import Fault
from redrive.connectors.sql.session import Refusal
from redrive.connectors.sql.sqlite import catalogue, ddl
from redrive.connectors.sql.table import Table, listed, quoted
from redrive.connectors.sql.writer import STAGE, Job, Restart, Result
from redrive.model.target import Operation

if TYPE_CHECKING:
    from redrive.connectors.sql.sqlite.writer import SqliteWriter

_LOG = "_redrive_log"
_FOREIGN_KEY = "FOREIGN KEY constraint failed"


def run(writer: SqliteWriter, job: Job, rows: pa.Table) -> Result:
    session, program = writer.session, _Program(writer, job)
    writer.empty_stage(rows)
    outputs = [f"r{index}" for index in range(len(job.returning))]
    session.run(f"drop table if exists temp.{_LOG}")
    session.run(
        f"create temporary table {_LOG} ({', '.join(['pos integer primary key', 'matched', *outputs])})"
    )
    body = "".join(f"{step};\n" for step in program.steps())
    session.run(f"create temporary trigger {STAGE} after insert on {STAGE} begin {body} end")

    result = Result()
    with session.for_each(f"insert into {STAGE} values ({', '.join('?' * rows.num_columns)})") as write:
        for position, words in _refusals(writer, write, rows):
            result.faults[position] = program.raised.get(words) or _explain(writer.table, words)
            if not session.in_transaction():
                job.known.update(result.faults)
                raise Restart
    if job.key:
        absent = "or not matched" if job.operation is Operation.UPDATE else ""
        for position, matched in session.rows(f"select pos, matched from {_LOG} where matched > 1 {absent}"):
            result.faults[position] = faults.SEVERAL if matched else faults.MISSING
    if outputs:
        result.returned.update({row[0]: row[2:] for row in session.rows(f"select * from {_LOG}")})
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
                stop = bisect_left(positions, position, start)
                if positions[stop : stop + 1] != [position]:
                    raise
                yield position, refusal.words
            if undo:
                undo()
                write(rows.slice(start, stop - start))
        start = stop + 1


class _Program:
    """The statements of the trigger, and the fault behind each error that they raise themselves."""

    def __init__(self, writer: SqliteWriter, job: Job) -> None:
        self.writer = writer
        self.job = job
        self.table = writer.table
        self.name = quoted(writer.table.name.name)
        self.raised: dict[str, Fault] = {}
        session, name = writer.session, writer.table.name.name
        self.definition = catalogue.definition(session, name)
        # OR ABORT spares a restart and gives a reason, but it would reach into triggers and overrule REPLACE.
        overrule = "REPLACE" not in ddl.conflict_clauses(self.definition) and not catalogue.has_triggers(
            session, name
        )
        self.mode = "or abort" if overrule else ""

    def steps(self) -> Iterator[str]:
        job = self.job
        if job.operation is Operation.INSERT:
            if job.returning:
                yield f"insert into {_LOG} (pos, matched) values (new.pos, 0)"
            yield from self._insert("true")
        else:
            yield from self._by_key()
        yield from self._foreign_keys()

    def _by_key(self) -> Iterator[str]:
        job, match = self.job, self._match(self.job.key)
        matched = f"(select matched from {_LOG} where pos = new.pos)"
        yield f"insert into {_LOG} (pos, matched) select new.pos, count(*) from {self.name} where {match}"
        yield f"select raise(ignore) where {matched} {'>' if job.operation is Operation.UPSERT else '<>'} 1"
        if job.operation is Operation.DELETE:
            yield f"delete from {self.name} where {match}"
            yield from self._unless_dropped("true")
            return
        if job.changing:
            value = "coalesce({1}, {0})" if job.keep_on_null else "{1}"
            changes = ", ".join(
                f"{quoted(n)} = {value.format(quoted(n), self._new(n))}" for n in job.changing
            )
            yield f"update {self.mode} {self.name} set {changes} where {match}"
            yield from self._unless_dropped(f"{matched} = 1")
        yield from self._return(match)
        if job.operation is Operation.UPSERT:
            yield from self._insert(f"{matched} = 0")

    def _insert(self, when: str) -> Iterator[str]:
        names = self.job.columns
        values = ", ".join(map(self._new, names))
        yield f"insert {self.mode} into {self.name} ({listed(names)}) select {values} where {when}"
        yield from self._unless_dropped(when)
        if self.table.view or re.search(r"without\s+rowid", self.definition, re.IGNORECASE):
            yield from self._return(f"{when} and {self._match(self.job.key or names, 'is')}")
        else:
            yield from self._return(f"{when} and _rowid_ = last_insert_rowid()")

    def _unless_dropped(self, when: str) -> Iterator[str]:
        if self.table.reacts and not self.table.view:  # Writes to a view are never counted.
            yield self._raise(faults.DROPPED, f"changes() = 0 and {when}")

    def _return(self, where: str) -> Iterator[str]:
        if returning := self.job.returning:
            outputs = ", ".join(f"r{index}" for index in range(len(returning)))
            stored = f"select {', '.join(map(self.writer.text, returning))} from {self.name} t where {where}"
            yield f"update {_LOG} set ({outputs}) = ({stored}) where pos = new.pos and exists ({stored})"

    def _foreign_keys(self) -> Iterator[str]:
        """SQLite's own error names no key, and for a deferred key it comes only at COMMIT."""
        job, table = self.job, self.table
        for key in table.foreign_keys if job.operation is not Operation.DELETE else ():
            if key.readable and set(key.columns) <= set(job.columns):
                pairs = zip(key.parent_columns, key.columns, strict=True)
                match = " and ".join(f"{quoted(theirs)} = {self._new(ours)}" for theirs, ours in pairs)
                present = " and ".join(f"{self._new(name)} is not null" for name in key.columns)
                absent = f"not exists (select 1 from {key.parent.sql} where {match})"
                yield self._raise(faults.orphan(table, key, _FOREIGN_KEY), f"{present} and {absent}")
        spelling = {name.lower(): name for name in job.key}
        for child, key in self.writer.referrers if job.operation is Operation.DELETE else ():
            ours = [spelling.get(name.lower(), "") for name in key.parent_columns]
            if key.readable and all(ours):
                pairs = zip(ours, key.columns, strict=True)
                match = " and ".join(f"{self._new(name)} = {quoted(theirs)}" for name, theirs in pairs)
                fault = faults.still_needed(table, child, key.name, _FOREIGN_KEY)
                yield self._raise(fault, f"exists (select 1 from {quoted(child)} where {match})")
        if self.writer.wary:
            broken = "select count(*) from pragma_foreign_key_check"
            yield self._raise(
                _explain(table, _FOREIGN_KEY), f"({broken}) > {self.writer.session.rows(broken)[0][0]}"
            )

    def _raise(self, fault: Fault, when: str) -> str:
        words = f"redrive fault {len(self.raised)}"
        self.raised[words] = fault
        return f"select raise(abort, '{words}') where {when}"

    def _new(self, name: str) -> str:
        return f"new.{self.table.slots[name]}"

    def _match(self, names: Sequence[str], operator: str = "=") -> str:
        return " and ".join(f"{quoted(name)} {operator} {self._new(name)}" for name in names)


def _explain(table: Table, words: str) -> Fault:
    if words == _FOREIGN_KEY:
        return Fault("breaks a foreign key", words=words, early=table.refers_to_itself)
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
