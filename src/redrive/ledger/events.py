"""Runs of one event. Each is kept as the JSON object that came, since a table costs more than it does."""

import zlib
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

import msgspec
import pyarrow as pa
from pyroaring import BitMap

from redrive.ledger import changes
from redrive.ledger.fragments import listed
from redrive.ledger.leases import Lease
from redrive.ledger.ledger import Ledger
from redrive.model.events import EVENTS
from redrive.model.refs import Part, Ref
from redrive.model.source import MAX_RECORD_BYTES
from redrive.model.types import Form

_SMALL = 64 * 2**10
_AT_ONCE = 200


def store(lease: Lease, source_kind: str, events: Mapping[int, tuple[str, Sequence[str]]]) -> None:
    """Gives each new run its one pending record: an event's text, with its keys."""
    database = lease.ledger.database
    with lease.transaction():
        database.insert_many(
            "objects",
            ("origin", "object", "position", "source_kind", "fields"),
            [(run, EVENTS, 0, source_kind, _fields(*keys)) for run, (_, keys) in events.items()],
        )
        database.insert_many(
            "pieces",
            ("origin", "object", "piece", "records", "event"),
            [(run, EVENTS, 1, 1, text) for run, (text, _) in events.items()],
        )
        parts = (Part(Ref(run, EVENTS, 1), BitMap([1])) for run in events)
        changes.enlist(lease, parts, {run: run for run in events})


@lru_cache(maxsize=16)  # A sender's events mostly have the same keys.
def _fields(*keys: str) -> str:
    return msgspec.json.encode([{"name": key, "form": Form.JSON} for key in keys]).decode()


def unedited(ledger: Ledger, runs: Sequence[int]) -> Iterator[str | None]:
    """For each run, its event as it came, if it has one that nobody has edited.

    Small ones are read many at a time, and large ones as they are needed.
    """
    sql = (
        "select origin, case when length(event) <= ? then event end as event from pieces where origin in ({})"
        " and event is not null and not exists (select 1 from edits where origin = pieces.origin)"
    )

    def read(some: Sequence[int], longest: int) -> dict[int, str | None]:
        return dict(ledger.database.tuples(sql.format(listed(some)), longest))

    for start in range(0, len(runs), _AT_ONCE):
        found = read(some := runs[start : start + _AT_ONCE], _SMALL)
        for run in some:
            yield (found[run] or read([run], MAX_RECORD_BYTES).get(run)) if run in found else None


def texts(ledger: Ledger, runs: Sequence[int]) -> pa.Table:
    """`run` and `text`, in rows that together hold the event and every error that it has had, as JSON.

    Other runs have no row, and neither has one whose event is large or has been edited.
    """
    rows = ledger.database.rows(
        "select origin, event || coalesce(column_name, '') || coalesce(reason, '') as text, messages"
        " from pieces join outcomes using (origin, object, piece)"
        f" where origin in ({listed(runs)}) and length(event) <= {_SMALL}"
        " and not exists (select 1 from edits where edits.origin = pieces.origin)"
    )
    said = (zlib.decompress(row["messages"]).decode() if row["messages"] else "" for row in rows)
    whole = [row["text"] + messages for row, messages in zip(rows, said, strict=True)]
    origins = [row["origin"] for row in rows]
    return pa.table({"run": pa.array(origins, pa.int64()), "text": pa.array(whole, pa.large_string())})
