"""Finds the newer records that have written some keys.

A write leaves a key file, which costs it next to nothing, and a search reads the files. Once a file has been
searched so often that indexing it would have been cheaper, its keys go into the table `written_keys`. So a
bulk replay takes linear time, however small its batches and those of the writes that followed it were.
"""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from redrive.ledger import ages, key_files
from redrive.ledger.ages import Age
from redrive.ledger.key_files import KeyFile
from redrive.ledger.key_series import Series
from redrive.ledger.leases import Lease

_KEYS_A_SEARCH = 50
"""Indexing so many keys costs about as much as searching one file."""
_AGE = ", ".join(Age._fields)


class Written(NamedTuple):
    """A record, or an item of one, that has written a key."""

    digest: bytes
    columns: frozenset[str] | None
    """Those that its write set, or None where that decided the whole row."""
    unset: str
    """The digest of those among them that the record left alone."""
    item: int
    age: Age
    version: str | None
    is_certain: bool = True
    """False while its target has yet to say whether the write landed."""


def find(
    lease: Lease, series: Series, digests: pa.Array, age: Age, searches: Counter[str]
) -> Iterator[Written]:
    """Yields the writes of these keys that are newer than that age, and maybe some older ones.

    `searches` counts how often each file has been searched.
    """
    for file in key_files.unindexed(lease, series, age):
        searches[file.intent] += 1
        if file.is_settled and searches[file.intent] * _KEYS_A_SEARCH >= file.written.num_rows:
            _index(lease, series, file)
        else:
            hits = file.written.filter(pc.is_in(file.written["key"], digests, skip_nulls=True))
            yield from _written(lease, series, file, hits)
    yield from _indexed(lease, series, digests, age)


def _written(lease: Lease, series: Series, file: KeyFile, rows: pa.Table) -> Iterator[Written]:
    if not rows.num_rows:
        return
    age_of = ages.of_runs(lease.ledger, series.object, pc.unique(rows["run"]).to_pylist())
    for row in rows.to_pylist():
        # The ledger of a preview holds only the runs that are tried.
        capture, _, position, _ = age_of.get(row["run"], file.newest)
        age = Age(capture, row["run"], position, row["number"])
        version = None if row.get("version") is None else str(row["version"])
        yield Written(
            row["key"], file.columns, row.get("unset", ""), row.get("item", 0), age, version, file.is_settled
        )


def _index(lease: Lease, series: Series, file: KeyFile) -> None:
    keyed = file.written.filter(file.written["key"].is_valid())
    # A file's records go from old to new, so the last of those that are alike stays.
    newest = {each[:4]: each for each in _written(lease, series, file, keyed)}
    rows = [
        (
            lease.integration,
            series.id,
            each.digest,
            *_coverage(each.columns, each.unset),
            each.item,
            *each.age,
            each.version,
        )
        for each in newest.values()
    ]
    new, old = (
        ", ".join(f"{table}.{each}" for each in Age._fields) for table in ("excluded", "written_keys")
    )
    with lease.transaction():
        lease.ledger.database.insert_many(
            "written_keys",
            ("integration", "series", "digest", "coverage", "column_names", "item", *Age._fields, "version"),
            rows,
            f"on conflict (series, digest, coverage, item)"
            f" do update set ({_AGE}, version) = ({new}, excluded.version) where ({new}) > ({old})",
        )
        key_files.mark_indexed(lease, file)


def _indexed(lease: Lease, series: Series, digests: pa.Array, age: Age) -> Iterator[Written]:
    database, newer = lease.ledger.database, f"series = ? and ({_AGE}) > (?, ?, ?, ?)"
    if not database.row(f"select 1 from written_keys where {newer} limit 1", series.id, *age):
        return
    sought = [[digest] for digest in digests.drop_null().unique().to_pylist()]
    for row in database.with_values(
        "select * from written_keys where series = ? and digest in ({values})", sought, series.id
    ):
        names, unset = json.loads(row["column_names"])
        columns = None if names is None else frozenset(names)
        found = Age(*(row[name] for name in Age._fields))
        yield Written(bytes(row["digest"]), columns, unset, row["item"], found, row["version"])


@lru_cache(maxsize=64)
def _coverage(columns: frozenset[str] | None, unset: str) -> tuple[bytes, str]:
    """Returns a digest with the names, since those of a wide table would not fit into an index."""
    names = json.dumps([None if columns is None else sorted(columns), unset])
    return hashlib.sha256(names.encode()).digest()[:16], names
