"""Says which of a task's records find which others, through its lookups and relations to itself."""

from collections.abc import Container, Iterable, Iterator

import pyarrow as pa

from redrive.engine.imports.relation import RelationRule
from redrive.model.batch import Batch
from redrive.model.target import Precedence
from redrive.model.types import Column, plain_name
from redrive.steps.lookup import LookupRule, Sought, joined
from redrive.steps.mapping import Mapping
from redrive.values.converted import whole

Link = LookupRule | RelationRule


def precedences(
    links: Iterable[Link], mapping: Mapping, linked: Container[str], batch: Batch
) -> list[Precedence]:
    """Give what each record seeks, and what it can be found by. `linked` has the columns that links fill."""
    needs, meets = [], []
    for link in links:
        if own := _own_values(link, mapping, linked, batch):
            needs.append(joined(Sought.of(link.match, batch).columns).to_pylist())
            meets.append(joined(own).to_pylist())
    return list(map(Precedence, _marks(needs), _marks(meets)))


def _own_values(link: Link, mapping: Mapping, linked: Container[str], batch: Batch) -> dict[Column, pa.Array]:
    """Give the values by which a link finds the records, unless only writing them would tell."""
    columns = [each.column for each in link.match]
    if isinstance(link, RelationRule):
        return link.parent.matched(columns, batch.values)
    known = {column.name for column in mapping.columns if plain_name(column.name) not in linked}
    if not known.issuperset(column.name for column in columns):
        return {}
    rows = mapping.only(column.name for column in columns).apply(batch).output
    assert rows is not None
    return {column: whole(rows[column.name]) for column in columns}


def _marks(by_link: list[list[str | None]]) -> Iterator[frozenset[tuple[int, str]]]:
    for values in zip(*by_link, strict=True):
        yield frozenset((link, value) for link, value in enumerate(values) if value is not None)
