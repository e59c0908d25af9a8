"""Reading a table's description. SHOW is used where it can be, since only SHOW sees temporary tables."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

from redrive.connectors.sql.mysql import collations, types
from redrive.connectors.sql.mysql.footprints import MysqlCatalogue
from redrive.connectors.sql.mysql.session import MysqlSession
from redrive.connectors.sql.session import Rejected
from redrive.connectors.sql.table import Check, ForeignKey, Storage, Table, TableName, Unique, quoted
from redrive.model.types import Column, Kind
from redrive.values.conversion import NUMBERS

AUTO_INCREMENT = "auto_increment"
ADDED_KEY = "_redrive_added_key"
"""The column that a dry run adds to its copy of a table, where the server insists on a primary key."""
_NO_SUCH_TABLE = 1146


def read_table(session: MysqlSession, name: TableName) -> Table | None:
    name = TableName(name.name, name.schema or session.database)
    try:
        described = session.rows(f"show full columns from {name.sql} where Field <> '{ADDED_KEY}'")
    except Rejected as error:
        if error.code == _NO_SUCH_TABLE:
            return None
        raise
    view, transactional = next(iter(_about(session, name, _ENGINE)), (False, True))
    triggers = _about(session, name, _TRIGGERS)
    is_unsure = not (view or MysqlCatalogue(session).sees_triggers(name))
    notes = [_hidden_triggers_note(name)] if is_unsure else []
    notes += _dry_run_notes(session, name, bool(triggers or view)) if session.dry_run else ()
    filling = " ".join(source or "" for before, source in triggers if before)
    checks = tuple(_checks(session, name, [row[0] for row in described]))
    uniques = tuple(_uniques(session, name))

    columns, storage = {}, {}
    for column, native, collation, nullable, _, default, extra, _, comment in described:
        found = types.value_type(native, comment)
        json = f"json_valid({quoted(column)})"  # All that MariaDB's JSON type is.
        if found.kind is Kind.TEXT and any(check.expression.replace("`", '"') == json for check in checks):
            found = replace(found, kind=Kind.JSON)
        drawn = re.fullmatch(r"nextval\((.*)\)", default or "") if found.kind in NUMBERS else None
        counter = drawn[1] if drawn else AUTO_INCREMENT if AUTO_INCREMENT in extra else None
        computed = bool(re.search("(VIRTUAL|STORED|PERSISTENT) GENERATED", extra))
        filled = re.search(rf"\bnew\s*\.\s*[`\"]?{re.escape(column)}[`\"]?\s*:?=", filling, re.IGNORECASE)
        is_char = types.base_name(native) == "char"
        columns[column] = Column(
            column,
            found,
            nullable=nullable == "YES" or bool(filled),
            has_default=default is not None or bool(counter or computed or filled),
            computed=computed,
            ignores_case=bool(collation) and collation.endswith("_ci"),
            ignores_padding=bool(collation) and (is_char or not re.search("nopad|0900", collation)),
            collation=collations.of_column(session, native, collation)
            if found.kind is not Kind.JSON
            else None,
        )
        moves = not drawn or session.may(f"do setval({counter}, 1)")
        is_key = any(column in unique.columns for unique in uniques)
        uuid = _uuid(default) if is_key and "DEFAULT_GENERATED" in extra else None
        storage[column] = Storage(types.base_name(native), collation, counter, uuid, counter_moves=moves)

    return Table(
        name=name,
        columns=columns,
        storage=storage,
        primary_key=next((unique.columns for unique in uniques if unique.name == "PRIMARY"), ()),
        uniques=uniques,
        checks=checks,
        foreign_keys=tuple(_foreign_keys(session, name)),
        view=bool(view),
        reacts=bool(triggers) or is_unsure,
        readable=session.may(f"select * from {name.sql}"),
        transactional=bool(transactional),
        notes=tuple(notes),
    )


_ENGINE = """
    select table_type = 'VIEW', coalesce(transactions, 'YES') = 'YES'
    from information_schema.tables left join information_schema.engines using (engine)
    where table_schema = {schema} and table_name = {table}
"""
_TRIGGERS = """
    select action_timing = 'BEFORE' and event_manipulation = 'INSERT', action_statement
    from information_schema.triggers where event_object_schema = {schema} and event_object_table = {table}
"""
_MARIADB_CHECKS = """
    select constraint_name, check_clause from information_schema.check_constraints
    where constraint_schema = {schema} and table_name = {table}
"""
_MYSQL_CHECKS = """
    select constraint_name, check_clause
    from information_schema.table_constraints
    join information_schema.check_constraints using (constraint_schema, constraint_name)
    where table_schema = {schema} and table_name = {table} and enforced = 'YES'
"""
_FOREIGN_KEYS = """
    select constraint_name, referenced_table_name, referenced_table_schema,
           column_name, referenced_column_name
    from information_schema.key_column_usage
    where table_schema = {schema} and table_name = {table} and referenced_table_name is not null
    order by constraint_name, ordinal_position
"""
_REFERRERS = """
    select 1 from information_schema.key_column_usage
    where table_schema = {schema} and referenced_table_name = {table}
"""


def _about(session: MysqlSession, name: TableName, query: str) -> list[tuple[str, ...]]:
    return session.rows(
        query.format(schema=session.literal(name.schema or ""), table=session.literal(name.name))
    )


def _hidden_triggers_note(name: TableName) -> str:
    return (
        f"This user cannot see whether {name.name} has triggers, so its rows are written as if it had. "
        "Grant TRIGGER on it for faster updates, upserts and deletes."
    )


def _dry_run_notes(session: MysqlSession, name: TableName, reacts: bool) -> Iterator[str]:
    start = f"The dry run writes to a temporary copy of {name.name}, and does not try"
    if reacts:
        yield f"{start} its triggers."
    if _about(session, name, _REFERRERS):
        yield f"{start} whether other tables still refer to a row that it deletes or changes."


def _checks(session: MysqlSession, name: TableName, columns: list[str]) -> Iterator[Check]:
    for check, expression in _about(session, name, _MARIADB_CHECKS if session.mariadb else _MYSQL_CHECKS):
        expression = expression if session.mariadb else _unescaped(expression)
        named = expression.replace("`", '"').lower()
        yield Check(check, tuple(column for column in columns if quoted(column).lower() in named), expression)


def _unescaped(expression: str) -> str:
    """Undo what MySQL's catalogue does to an expression: it escapes it, and takes its bytes for Latin-1."""
    return re.sub(r"\\(.)", r"\1", expression).encode("latin-1", "replace").decode(errors="replace")


def _uuid(default: str) -> str | None:
    """Return a default that draws a UUID, if it names no column and its texts are plain."""
    expression = _unescaped(default)
    is_plain = re.fullmatch(r"[-\w\s(),']+", expression, re.ASCII)
    return expression if is_plain and re.search(r"\buuid(_short)?\(\)", expression) else None


def _uniques(session: MysqlSession, name: TableName) -> Iterator[Unique]:
    own = f"not Column_name <=> '{ADDED_KEY}'"
    indexed = session.rows(f"show index from {name.sql} where not Non_unique and {own}")
    for index, group in groupby(indexed, lambda row: row[2]):
        parts = [(row[4], row[7]) for row in group]  # The column, and the length of its indexed prefix.
        whole = all(column for column, _ in parts)
        plain = whole and not any(prefix for _, prefix in parts)
        yield Unique(index, tuple(column for column, _ in parts if column), whole, plain)


def _foreign_keys(session: MysqlSession, name: TableName) -> Iterator[ForeignKey]:
    for (key, table, schema), group in groupby(_about(session, name, _FOREIGN_KEYS), lambda row: row[:3]):
        ours, theirs = zip(*(row[3:] for row in group), strict=True)
        parent = TableName(table, schema)
        yield ForeignKey(key, ours, parent, theirs, session.may(f"select * from {parent.sql}"))


def may_keep(session: MysqlSession, name: TableName) -> bool:
    uses = (
        f"select id from {name.sql}",
        f"insert into {name.sql} (id) values ('')",
        f"update {name.sql} set id = ''",
        f"delete from {name.sql}",
    )
    if not all(map(session.may, uses)):
        return False
    present = _about(session, TableName(name.name, name.schema or session.database), _ENGINE)
    return bool(present) or session.may(f"create table {name.sql} (id integer)")
