"""What a target gave back for the records that it took, such as the ids that their children need."""

from collections.abc import Iterator

import pyarrow as pa
from pyroaring import BitMap

from redrive.ledger.changes import pack
from redrive.ledger.leases import Lease
from redrive.ledger.ledger import Ledger
from redrive.ledger.pieces import file_name
from redrive.model.refs import Part, Parts


def add(lease: Lease, intent: str, step: str, parts: Parts, output: pa.Table | None) -> None:
    """`output` has a row for each record."""
    rows, position = [], 0
    for piece, numbers in parts:
        own = None if output is None else output.slice(position, len(numbers))
        position += len(numbers)
        rows.append(
            {
                "intent": intent,
                "origin": piece.run,
                "object": piece.object,
                "piece": piece.number,
                "step": step,
                "has_output": own is not None,
                "numbers": pack(numbers),
                "content": None
                if own is None
                else lease.ledger.store.put(file_name(piece, f"-{intent}"), own),
            }
        )
    with lease.transaction():
        lease.ledger.database.insert("passes", *rows)


def of_part(ledger: Ledger, part: Part, step: str) -> Iterator[tuple[Part, pa.Table | None]]:
    """Read the writes that took any of these records, each with all its records and their output."""
    sql = (
        "select intent, numbers, has_output, content from passes"
        " where origin = ? and object = ? and piece = ? and step = ?"
    )
    for intent, packed, has_output, content in ledger.database.tuples(sql, *part.piece, step):
        if (numbers := BitMap.deserialize(packed)).intersect(part.numbers):
            output = ledger.store.get(file_name(part.piece, f"-{intent}"), content) if has_output else None
            yield Part(part.piece, numbers), output
