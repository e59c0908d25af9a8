"""The body of the trigger that writes one staged row."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from redrive.connectors.sql import faults
from redrive.connectors.sql.faults import Fault
from redrive.connectors.sql.sqlite import catalogue, ddl, versions
from redrive.connectors.sql.sqlite.deferred import DeferredKeys
from redrive.connectors.sql.table import ForeignKey, Table, listed, quoted
from redrive.connectors.sql.writer import Job
from redrive.model.target import Operation

if TYPE_CHECKING:
    from redrive.connectors.sql.sqlite.writer import SqliteWriter

LOG = "_redrive_log"
"""A row for each staged one: `pos`, how many rows its key `matched`, and `Program.log_columns`."""

SEEN = "_redrive_seen"
"""What the rows of a view that look like the next one would return, and how many `times`."""

FOREIGN_KEY = "FOREIGN KEY constraint failed"
_LAST_ROW = "_rowid_ = last_insert_rowid()"


def some_foreign_key(table: Table) -> Fault:
    return Fault("breaks a foreign key", words=FOREIGN_KEY, early=table.refers_to_itself)


class Program:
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
        replaces = "REPLACE" in ddl.conflict_clauses(self.definition)
        self.mode = "" if replaces or catalogue.has_triggers(session, name) else "or abort"
        self.outputs = [f"output{index}" for index in range(len(job.returning))]
        self.referrers = [(child, key) for child, key in writer.referrers if self._may_orphan(key)]
        referred = sorted({name for _, key in self.referrers for name in key.parent_columns})
        self.remembered = {name: f"old{index}" for index, name in enumerate(referred)}
        self.has_row_ids = not (self.table.view or re.search(r"(?i)without\s+rowid", self.definition))
        # With no row id, only the key finds a new row again, so its defaults are worked out beforehand.
        drawn = self.table.primary_key if job.returning and not self.has_row_ids else ()
        self.new_key = {name: f"key{index}" for index, name in enumerate(drawn)}
        reaches_others = self.table.reacts or (job.key and writer.referrers)
        self.deferred = DeferredKeys(session) if reaches_others else None
        self.log_columns = [*self.outputs, *self.remembered.values(), *self.new_key.values()]

    def _may_orphan(self, key: ForeignKey) -> bool:
        changing = {name.lower() for name in self.job.changing} if self.job.key else set()
        touched = any(name.lower() in changing for name in key.parent_columns)
        return key.readable and (touched or self.job.operation is Operation.DELETE)

    def steps(self) -> Iterator[str]:
        job = self.job
        if job.operation is Operation.INSERT:
            if job.returning:
                yield f"insert into {LOG} (pos, matched) values (new.pos, 0)"
            yield from self._insert("true")
        else:
            yield from self._by_key()
        yield from self._foreign_keys()

    def _by_key(self) -> Iterator[str]:
        job, match = self.job, self._match(self.job.key)
        matched = f"(select matched from {LOG} where pos = new.pos)"
        into = ", ".join(["pos", "matched", *self.remembered.values()])
        before = ", ".join(["new.pos", "count(*)", *map(quoted, self.remembered)])
        yield f"insert into {LOG} ({into}) select {before} from {self.name} where {match}"
        yield f"select raise(ignore) where {matched} {'>' if job.operation is Operation.UPSERT else '<>'} 1"
        if job.operation is Operation.DELETE:
            yield f"delete from {self.name} where {match}"
            yield from self._unless_dropped("true")
            return
        if name := job.version:
            stored = f"select 1 from {self.name} t where {match} and t.{quoted(name)} is not null"
            higher = self.writer.outranks(name, self._new(name))
            yield self._raise(faults.STALE, f"exists ({stored} and {higher})")
            yield self._raise(versions.incomparable(name), f"exists ({stored} and ({higher}) is null)")
        if job.changing:
            changes = ", ".join(
                f"{quoted(n)} = {self.writer.updated(job, n, quoted(n), self._new(n), 'new.pos')}"
                for n in job.changing
            )
            yield f"update {self.mode} {self.name} set {changes} where {match}"
            yield from self._unless_dropped(f"{matched} = 1")
        yield from self._return(match)
        if job.operation is Operation.UPSERT:
            yield from self._insert(f"{matched} = 0")

    def _insert(self, when: str) -> Iterator[str]:
        job, writer = self.job, self.writer
        values = {name: writer.inserted(job, name, "new") for name in job.columns}
        for name, logged in self.new_key.items():
            value = values.get(name) or writer.defaults.get(name, "null")
            yield f"update {LOG} set {logged} = {value} where pos = new.pos"
            values[name] = f"(select {logged} from {LOG} where pos = new.pos)"
        into = f"{self.name} ({listed(values)})"
        insert = f"insert {self.mode} into {into} select {', '.join(values.values())} where {when}"
        if self.table.view and job.returning:
            yield from self._insert_into_view(insert, when)
            return
        yield insert
        yield from self._unless_dropped(when)
        key = _equal(self.new_key, map(values.__getitem__, self.new_key))
        yield from self._return(f"{when} and {key or _LAST_ROW}")

    def _insert_into_view(self, insert: str, when: str) -> Iterator[str]:
        """Find the new row as the one among its lookalikes that was not there before."""
        job, outputs = self.job, ", ".join(self.outputs)
        match = self._match(job.key or [name for name in job.columns if name not in job.absent], "is")
        texts = ", ".join(
            f"{self.writer.text(n)} as {o}" for n, o in zip(job.returning, self.outputs, strict=True)
        )
        rows = f"{self.name} t where {when} and {match or 'true'}"
        alike = f"select {texts}, count(*) from {rows} group by {outputs}"
        new = f"({alike} except select * from {SEEN})"
        yield f"delete from {SEEN}"
        yield f"insert into {SEEN} {alike}"
        yield insert
        yield self._raise(faults.UNIDENTIFIED, f"{when} and (select count(*) from {new}) <> 1")
        yield f"update {LOG} set ({outputs}) = (select {outputs} from {new}) where pos = new.pos and {when}"

    def _unless_dropped(self, when: str) -> Iterator[str]:
        if self.table.reacts and not self.table.view:  # Writes to a view are never counted.
            yield self._raise(faults.DROPPED, f"changes() = 0 and {when}")

    def _return(self, where: str) -> Iterator[str]:
        if returning := self.job.returning:
            outputs = ", ".join(self.outputs)
            stored = f"select {', '.join(map(self.writer.text, returning))} from {self.name} t where {where}"
            yield f"update {LOG} set ({outputs}) = ({stored}) where pos = new.pos and exists ({stored})"

    def _foreign_keys(self) -> Iterator[str]:
        """SQLite's own error names no key, and for a deferred key it comes only at COMMIT."""
        job, table = self.job, self.table
        for key in table.foreign_keys if job.operation is not Operation.DELETE else ():
            if key.readable and set(key.columns) <= set(job.columns):
                match = _equal(key.parent_columns, map(self._new, key.columns))
                present = " and ".join(f"{self._new(name)} is not null" for name in key.columns)
                absent = f"not exists (select 1 from {key.parent.sql} where {match})"
                orphaned = f"{present} and {absent} and {self._still_has(key.columns)}"
                yield self._raise(faults.orphan(table, key, FOREIGN_KEY), orphaned)
        for child, key in self.referrers:
            old = [
                f"(select {self.remembered[n]} from {LOG} where pos = new.pos)" for n in key.parent_columns
            ]
            needed = f"exists (select 1 from {quoted(child)} where {_equal(key.columns, old)})"
            gone = f"not exists (select 1 from {self.name} where {_equal(key.parent_columns, old)})"
            yield self._raise(
                faults.still_needed(table, child, key.name, FOREIGN_KEY), f"{gone} and {needed}"
            )
        if self.deferred:
            yield from (self._raise(some_foreign_key(table), each) for each in self.deferred.breaches())
            yield from self.deferred.clearing()
        if self.writer.wary:
            broken = "select count(*) from pragma_foreign_key_check"
            yield self._raise(
                some_foreign_key(table), f"({broken}) > {self.writer.session.rows(broken)[0][0]}"
            )

    def _still_has(self, names: Sequence[str]) -> str:
        """Give the condition that no trigger has changed these values of the row that was just written."""
        if not self.table.reacts:
            return "true"
        row = self._match(self.job.key) or (_LAST_ROW if self.has_row_ids else "true")
        return f"exists (select 1 from {self.name} where {row} and {self._match(names)})"

    def _raise(self, fault: Fault, when: str) -> str:
        words = f"redrive fault {len(self.raised)}"
        self.raised[words] = fault
        return f"select raise(abort, '{words}') where {when}"

    def _new(self, name: str) -> str:
        return f"new.{self.table.slots[name]}"

    def _match(self, names: Sequence[str], operator: str = "=") -> str:
        return _equal(names, map(self._new, names), operator)


def _equal(names: Iterable[str], values: Iterable[str], operator: str = "=") -> str:
    return " and ".join(
        f"{quoted(name)} {operator} {value}" for name, value in zip(names, values, strict=True)
    )
