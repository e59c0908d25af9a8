"""Writing the staged rows one at a time, in a PL/pgSQL block that catches each row's error."""

from __future__ import annotations

import secrets
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

import pyarrow as pa

from redrive.connectors.sql import faults
from redrive.connectors.sql.faults import Fault
from redrive.connectors.sql.postgresql.session import RUN_STATES
from redrive.connectors.sql.table import Table, quoted
from redrive.connectors.sql.writer import STAGE, Job, Result
from redrive.model.target import Operation
from redrive.model.types import Kind

if TYPE_CHECKING:
    from redrive.connectors.sql.postgresql.writer import PostgresqlWriter

_LOG = "_redrive_log"
_OWN_STATES = {
    "RD001": faults.MISSING,
    "RD002": faults.SEVERAL,
    "RD003": faults.DROPPED,
    "RD005": faults.STALE,
}
_BLOCK = """
#variable_conflict use_variable
declare
    s pg_temp.{stage}; matched bigint; stale boolean; returned text[];
    named text; written bigint;
    trying text; constraint_ text; column_ text; table_ text;
    as_declared text; tries boolean[] := array[false]; deferring boolean;
begin
    {plan_tries}
    for s in select {stage}.* from {stage} {in_order} loop
        foreach deferring in array tries loop
            begin
                if deferring then execute as_declared; end if;
                {write}
                if deferring then set constraints all immediate; end if;
                {keep}
                exit;
            exception when others or assert_failure then
                if sqlstate ^@ any(array{run_states}) and sqlerrm not like 'new row violates row-level%'
                    and (trying is null or sqlstate not in ('3F000', '42P01')) -- From a regclass value.
                then
                    raise;
                end if;
                continue when not deferring and true = any(tries) and sqlstate like '23%';
                get stacked diagnostics
                    constraint_ = constraint_name, column_ = column_name, table_ = table_name;
                insert into {log}
                values (s.pos, null, array[sqlstate, sqlerrm, constraint_, column_, table_, trying]);
                exit;
            end;
        end loop;
    end loop;
end
"""
# Constraints are immediate in our transactions, and no statement puts them back as they were declared, so
# this puts one together. A row that passes with immediate keys would also pass with deferred ones. That does
# not hold for a deferred trigger.
_PLAN_TRIES = """
    if exists (select from pg_constraint where condeferred) then
        select 'set constraints all deferred' || coalesce('; set constraints ' || string_agg(
                   format('%I.%I', nspname, conname), ', ') filter (where not condeferred)
                   || ' immediate', ''),
               case when {at_once} or bool_or(condeferred and contype = 't') then array[true]
                    else array[false, true] end
        into as_declared, tries
        from pg_constraint join pg_namespace n on n.oid = connamespace
        where condeferred or condeferrable and has_schema_privilege(n.oid, 'usage') and nspname !~ '^pg_temp';
    end if;
"""


class _Error(NamedTuple):
    state: str
    words: str
    constraint: str
    column: str
    table: str
    trying: str | None
    """The column whose value was being read as its type."""


def run(writer: PostgresqlWriter, job: Job, rows: pa.Table) -> Result:
    """Write the rows, which are staged."""
    in_order = "order by pos"
    if job.order:
        positions = ",".join(map(str, rows["pos"].to_pylist()))
        in_order = (
            f"join unnest('{{{positions}}}'::int[]) with ordinality o(pos, turn) using (pos) order by turn"
        )
    block = _BLOCK.format(
        stage=STAGE,
        in_order=in_order,
        log=_LOG,
        run_states=list(RUN_STATES),
        plan_tries=_plan_tries(writer, job),
        write=_unless_stale(writer, job) + _trials(writer, job) + _write(writer, job),
        keep=f"insert into {_LOG} values (s.pos, returned);" if job.returning else "",
    )
    tag = f"$block_{secrets.token_hex(8)}$"
    writer.session.defer(
        f"drop table if exists pg_temp.{_LOG};"
        f"create temporary table {_LOG} (pos integer, returned text[], error text[]) on commit drop;"
        f"do {tag}{block}{tag}"
    )
    explain = cache(lambda error: _explain(writer.table, job, _Error(*error)))
    result = Result()
    logged = writer.session.rows(f"select * from {_LOG}")
    if any(error and error[0].startswith(("0A", "42", "55")) for *_, error in logged):
        _try_without_rows(writer, job)
    for position, returned, error in logged:
        if error:
            result.faults[position] = explain(tuple(error))
        else:
            result.returned[position] = returned
    return result


def _plan_tries(writer: PostgresqlWriter, job: Job) -> str:
    """Give the code that decides whether deferred constraints wait for a row's triggers and cascades.

    Each check of them reads through all that the transaction has deferred so far, so where that may be much,
    a row is first tried without. In a real run, a second try must not use up the ids that triggers draw.
    """
    has_triggers = writer.table.reacts or writer.table.view
    if not (has_triggers or job.operation is Operation.DELETE):
        return ""
    return _PLAN_TRIES.format(at_once=has_triggers and not writer.session.dry_run)


def _try_without_rows(writer: PostgresqlWriter, job: Job) -> None:
    """Raise the error of a statement that the server takes for no row at all, such as one on a plain view."""
    table, match = f"{writer.table.name.sql} t", writer.matches(job.key)
    statement = f"select from {table}, {STAGE} s where {match}"
    if job.operation is Operation.INSERT:
        statement = f"{writer.insert(job.columns)} from {STAGE} s"
    elif job.operation is Operation.DELETE:
        statement = f"delete from {table} using {STAGE} s where {match}"
    elif job.changing and writer.table.view:
        changes = writer.assignments(job, job.changing)
        statement = f"update {table} set {changes} from {STAGE} s where {match}"
    writer.session.run(f"explain {statement}")


def _trials(writer: PostgresqlWriter, job: Job) -> str:
    """Reads each doubtful value alone, since an error in reading a value does not name its column."""
    trials = []
    for name in job.columns:
        wanted, slot = writer.table.columns[name].type, writer.table.slots[name]
        kept = writer.table.storage[name]
        domain = wanted.native.partition("(")[0] != kept.base
        if wanted.kind in (Kind.OTHER, Kind.ARRAY, Kind.JSON) or domain or kept.base == "money":
            trials.append(
                f"if s.{slot} is not null then trying := {writer.session.literal(name)};"
                f"declare tried {wanted.native} := {writer.value(name)};"
                f"begin {_unless_rounded(writer, name) if kept.rounds else ''} end; end if;"
            )
    return "\n".join([*trials, "trying := null;"]) if trials else ""


def _unless_rounded(writer: PostgresqlWriter, name: str) -> str:
    base = writer.table.storage[name].base
    if base.removesuffix("[]") in ("interval", "time with time zone"):
        differs = f"tried <> {writer.value(name)}"
    else:  # A composite cannot be read without its sizes, so it must be spelled as it will be stored.
        text = "text[]" if base.endswith("[]") else "text"
        differs = f"tried::{text} <> s.{writer.table.slots[name]}::{text}"
    return f"if {differs} then raise 'it would be stored as %', tried; end if;"


def _unless_stale(writer: PostgresqlWriter, job: Job) -> str:
    """Counts, locks and compares the stored row in one statement, so that no other writer gets between."""
    if not job.version:
        return ""
    higher = writer.outranks(job.version, writer.value(job.version))
    stored = f"select {higher} as higher from {writer.table.name.sql} t where {writer.matches(job.key)}"
    return (
        f"select count(*), bool_or(x.higher) into matched, stale from ({stored} {writer.locking}) x;"
        "if matched = 1 and stale then raise sqlstate 'RD005'; end if;"
    )


def _output(writer: PostgresqlWriter, job: Job) -> str:
    return f"array[{', '.join(map(writer.text, job.returning))}]"


def _static(writer: PostgresqlWriter, job: Job, statement: str) -> str:
    ending = f"returning {_output(writer, job)} into returned" if job.returning else ""
    return f"{statement} {ending}; if not found then raise sqlstate 'RD003'; end if;"


def _dynamic(writer: PostgresqlWriter, job: Job, text: str, ending: str = "") -> str:
    """Runs a statement that is put together for the row, which it finds as `s` again.

    Only a statement that does not name a column gets its default through a view, and spares its triggers.
    """
    returning = f" returning {_output(writer, job)}" if job.returning else ""
    rest = writer.session.literal(f" from (select ($1).*) s {ending}{returning}")
    return (
        f"execute {text} || {rest} {'into returned' if job.returning else ''} using s;"
        "get diagnostics written = row_count; if written = 0 then raise sqlstate 'RD003'; end if;"
    )


def _listed(writer: PostgresqlWriter, job: Job, texts: dict[str, str], otherwise: dict[str, str]) -> str:
    """Gives the SQL that joins each column's text with commas, or `otherwise` where the row lacks it."""
    literal = writer.session.literal
    chosen = (
        writer.unless_absent(job, n, literal(text), literal(otherwise[n]) if n in otherwise else "null")
        for n, text in texts.items()
    )
    return f"array_to_string(array[{', '.join(chosen)}], ', ')"


def _insert(writer: PostgresqlWriter, job: Job) -> str:
    if not job.absent:
        return _static(writer, job, writer.insert(job.columns))
    values, stand_ins = writer.inserted(job.columns), writer.inserted(())
    names = _listed(writer, job, {n: quoted(n) for n in values}, {n: quoted(n) for n in stand_ins})
    text = (
        f"{writer.session.literal(f'insert into {writer.table.name.sql} as t ')}"
        " || coalesce('(' || nullif(named, '') || ') overriding system value', '')"
        f" || ' select ' || {_listed(writer, job, values, stand_ins)}"
    )
    return f"named := {names}; {_dynamic(writer, job, text)}"


def _update(writer: PostgresqlWriter, job: Job, names: list[str]) -> str:
    table, match = f"{writer.table.name.sql} t", writer.matches(job.key)
    unchanged = (
        f"select {_output(writer, job)} into returned from {table} where {match};" if job.returning else ""
    )
    if not names:
        return unchanged
    if not job.absent:
        return _static(writer, job, f"update {table} set {writer.assignments(job, names)} where {match}")
    whole = replace(job, absent={})
    changes = _listed(writer, job, {name: writer.assignments(whole, [name]) for name in names}, {})
    update = _dynamic(
        writer, job, f"{writer.session.literal(f'update {table} set ')} || named", f"where {match}"
    )
    return f"named := {changes}; if named = '' then {unchanged} else {update} end if;"


def _write(writer: PostgresqlWriter, job: Job) -> str:
    if job.operation is Operation.INSERT:
        return _insert(writer, job)

    table, match = f"{writer.table.name.sql} t", writer.matches(job.key)
    fixed = [name for name in job.changing if writer.table.storage[name].fixed]
    changing = [name for name in job.changing if name not in fixed]
    present = "".join(
        f"if exists (select from {table} where {match} and t.{quoted(name)} <> {writer.value(name)}) then "
        f"raise sqlstate 'RD004' using column = {writer.session.literal(name)}; end if;"
        for name in fixed
    )
    if job.operation is Operation.DELETE:
        present = _static(writer, job, f"delete from {table} where {match}")
    else:
        present += _update(writer, job, changing)
    absent = {Operation.UPSERT: _insert(writer, job), Operation.UPDATE: "raise sqlstate 'RD001';"}
    count = "" if job.version else f"select count(*) into matched from {table} where {match};"
    return f"""
        {count}
        if matched > 1 then raise sqlstate 'RD002';
        elsif matched = 1 then {present}
        else {absent.get(job.operation, "")}
        end if;"""


def _explain(table: Table, job: Job, error: _Error) -> Fault:
    if error.state in _OWN_STATES:
        return _OWN_STATES[error.state]
    if error.state == "RD004":
        return Fault("differs from the stored id, which cannot be updated", (error.column,))
    if error.trying:
        return faults.unfit(error.trying, error.words)
    if error.table and (fault := _constraint_fault(table, job, error)):
        return fault
    return faults.refused(error.words)


def _constraint_fault(table: Table, job: Job, error: _Error) -> Fault | None:
    name = error.constraint
    # A partition speaks under its own names, which would split one cause into many.
    words = error.words.replace(f'"{error.table}"', f'"{table.name.name}"')
    if error.state == "23502" and error.column in table.columns:
        return faults.empty(error.column, error.words)
    for unique in table.uniques:
        if error.state in ("23505", "23P01") and name in (unique.name, *unique.aliases):
            clash = faults.duplicate if error.state == "23505" else faults.excluded
            return clash(unique.name, unique.columns, words.replace(f'"{name}"', f'"{unique.name}"'))
    for check in table.checks:
        if error.state == "23514" and name == check.name:
            return faults.broken_check(name, check.columns, words)
    if error.state not in ("23503", "23001"):
        return None
    if job.operation is Operation.DELETE or error.words.startswith("update or delete"):
        return faults.still_needed(table, error.table, name, error.words)
    return next((faults.orphan(table, key, words) for key in table.foreign_keys if key.name == name), None)
