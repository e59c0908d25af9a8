"""Reading a table's description from SQLite's pragmas."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import groupby

from redrive.connectors.sql.session import Session
from redrive.connectors.sql.sqlite import ddl, types
from redrive.connectors.sql.table import ForeignKey, Storage, Table, TableName, Unique
from redrive.model.types import Column


def read_table(session: Session, name: TableName) -> Table | None:
    found = session.rows(
        f"select name, type, strict from pragma_table_list({session.literal(name.name)}) "
        f"where schema = 'main' and schema = lower({session.literal(name.schema or 'main')})"
    )
    if not found:
        return None
    own, sort, strict = found[0]
    sql = definition(session, own) if sort == "table" else ""
    collations = ddl.collations(sql)
    uniques = list(_uniques(session, own, collations))
    primary_key = _primary_key(session, own)
    indexed = session.rows(f"select 1 from pragma_index_list({session.literal(own)}) where origin = 'pk'")
    row_id = primary_key if not indexed else ()
    if row_id:
        uniques.insert(0, Unique("primary key", row_id))

    columns, storage = {}, {}
    query = f"""select name, type, "notnull", dflt_value is not null, hidden
                from pragma_table_xinfo({session.literal(own)}) where hidden <> 1"""
    for column, declared, required, default, computed in session.rows(query):
        collation = collations.get(column)
        columns[column] = Column(
            column,
            types.value_type(declared),
            nullable=not (required or column in row_id),
            has_default=bool(default or computed) or column in row_id,
            computed=bool(computed),
            ignores_case=collation == "NOCASE",
            only_ascii_case=collation == "NOCASE",
            ignores_padding=collation == "RTRIM",
        )
        storage[column] = Storage(
            types.affinity(declared, strict), collation, "rowid" if column in row_id else None
        )

    clauses = ddl.conflict_clauses(sql) - {"ABORT"}
    table = Table(
        name=TableName(own, "main"),
        columns=columns,
        storage=storage,
        primary_key=primary_key,
        uniques=tuple(uniques),
        checks=tuple(ddl.checks(sql, columns)),
        foreign_keys=tuple(foreign_keys(session, own)),
        view=sort == "view",
        reacts=sort != "table" or bool(clauses) or has_triggers(session, own),
    )
    note = f"{own} is declared ON CONFLICT REPLACE, so a record that clashes with a row takes its place."
    return replace(table, notes=(note,)) if "REPLACE" in clauses else table


def definition(session: Session, name: str) -> str:
    query = f"select sql from sqlite_schema where name = {session.literal(name)} and type <> 'trigger'"
    return str(session.rows(query)[0][0])


def has_triggers(session: Session, table: str) -> bool:
    name = session.literal(table)
    return bool(
        session.rows(
            f"select 1 from sqlite_schema where type = 'trigger' and tbl_name = {name} collate nocase"
        )
    )


def _primary_key(session: Session, table: str) -> tuple[str, ...]:
    query = f"select name from pragma_table_info({session.literal(table)}) where pk order by pk"
    return tuple(name for (name,) in session.rows(query))


def _columns(session: Session, table: str) -> list[str]:
    return [
        name for (name,) in session.rows(f"select name from pragma_table_xinfo({session.literal(table)})")
    ]


def _uniques(session: Session, table: str, collations: Mapping[str, str]) -> Iterator[Unique]:
    indexes = f'select name, partial from pragma_index_list({session.literal(table)}) where "unique"'
    for index, partial in session.rows(indexes):
        parts = session.rows(
            f"select name, upper(coll) from pragma_index_xinfo({session.literal(index)}) where key"
        )
        if all(name for name, _ in parts):
            plain = all(collation == collations.get(name, "BINARY") for name, collation in parts)
            yield Unique(index, tuple(name for name, _ in parts), not partial, plain and not partial)
        else:
            on = definition(session, index).partition("(")[2]
            yield Unique(index, ddl.mentioned(on, _columns(session, table)), whole=False, plain=False)


def foreign_keys(session: Session, table: str) -> Iterator[ForeignKey]:
    query = f"""select k.id, coalesce(p.name, k."table"), k."from", k."to"
                from pragma_foreign_key_list({session.literal(table)}) k
                left join sqlite_schema p on p.type = 'table' and p.name = k."table" collate nocase
                order by k.id desc, k.seq"""
    for (_, parent), parts in groupby(session.rows(query), lambda row: row[:2]):
        _, _, ours, theirs = zip(*parts, strict=True)
        theirs = theirs if all(theirs) else _primary_key(session, parent)
        name = f"{table} ({', '.join(ours)})"
        yield ForeignKey(name, ours, TableName(parent, "main"), theirs, readable=len(ours) == len(theirs))


def referrers(session: Session, table: TableName) -> Iterator[tuple[str, ForeignKey]]:
    """The foreign keys that point to a table, each with the name of its own."""
    query = f"""select distinct t.name from sqlite_schema t, pragma_foreign_key_list(t.name) k
                where t.type = 'table' and k."table" = {session.literal(table.name)} collate nocase"""
    for (child,) in session.rows(query):
        yield from ((child, key) for key in foreign_keys(session, child) if key.parent == table)
