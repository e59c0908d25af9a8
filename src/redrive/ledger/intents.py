"""Writes that have been started. An intent outlives a crash, and says which target to ask about what."""

import json
from dataclasses import dataclass
from typing import Any

import msgspec
from pyroaring import BitMap

from redrive.ledger.changes import pack
from redrive.ledger.leases import Lease
from redrive.model.refs import Part, Parts, Ref
from redrive.model.types import Kind


@dataclass(frozen=True)
class Tracing:
    """What it takes to turn the outcomes of a flow's write into traces."""

    rows: list[tuple[int, int, int]]
    """For each row: the position of its record, its trace's item, and that item's place in its list."""
    kinds: dict[str, Kind]
    """Of the columns that the target gives back."""
    is_chunk: bool = False
    """Its records have further items, which go in other writes."""


@dataclass(frozen=True)
class Intent:
    id: str
    object: str
    step: str
    target: str
    """The target's identity. Any other database would truthfully deny having seen the write."""
    parts: Parts
    doubted: bool = False
    """Its records have been marked as in doubt."""
    tracing: Tracing | None = None
    """Of a flow's step, where a record may have several rows."""

    @property
    def rows(self) -> int:
        return len(self.tracing.rows if self.tracing else self.parts)


def begin(lease: Lease, intent: Intent) -> None:
    parts = msgspec.msgpack.encode([(piece, pack(numbers)) for piece, numbers in intent.parts])
    tracing = intent.tracing and msgspec.msgpack.encode(intent.tracing)
    columns = {"integration": lease.integration, "parts": parts, "tracing": tracing}
    with lease.transaction():
        lease.ledger.database.insert("intents", vars(intent) | columns)


def log(lease: Lease, intent: str, entry: Any) -> None:
    with lease.transaction():
        lease.ledger.database.insert("intent_logs", {"intent": intent, "entry": json.dumps(entry)})


def read_log(lease: Lease, intent: str) -> list[Any]:
    rows = lease.ledger.database.rows("select entry from intent_logs where intent = ? order by id", intent)
    return [json.loads(row["entry"]) for row in rows]


def doubt(lease: Lease, intent: str) -> None:
    with lease.transaction():
        lease.ledger.database.run("update intents set doubted = 1 where id = ?", intent)


def close(lease: Lease, intent: str) -> None:
    with lease.transaction():
        lease.ledger.database.run("delete from intents where id = ?", intent)
        lease.ledger.database.run("delete from intent_logs where intent = ?", intent)


def unsettled(lease: Lease) -> list[Intent]:
    return [
        Intent(
            row["id"],
            row["object"],
            row["step"],
            row["target"],
            parts=Parts(
                Part(Ref(*piece), BitMap.deserialize(numbers))
                for piece, numbers in msgspec.msgpack.decode(row["parts"])
            ),
            doubted=bool(row["doubted"]),
            tracing=row["tracing"] and msgspec.msgpack.decode(row["tracing"], type=Tracing),
        )
        for row in lease.ledger.database.rows(
            "select * from intents where integration = ?", lease.integration
        )
    ]
