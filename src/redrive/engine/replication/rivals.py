"""Records that must not be written, because their row in the table is that of another record: their rival."""

import json
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from redrive.model.batch import Batch
from redrive.model.outcomes import Outcome, Outcomes, quote
from redrive.model.types import Column, Field, Form
from redrive.steps.digests import key_digests
from redrive.values.conversion import Values, attempt
from redrive.values.text import canonical_text

COLLISIONS = "collisions"
"""The label of such records."""

RIVAL = Field("_redrive_rival", Form.TYPED)
"""Holds the rival's key, as a JSON object of canonical texts by the table's columns."""

KeyTexts = dict[str, str]


@dataclass(frozen=True)
class Rivalry:
    """A step that fails each record for as long as the table takes its key for its rival's."""

    mapping: str
    key: tuple[Column, ...]
    name: str = ":key"

    def apply(self, batch: Batch) -> Outcomes:
        rows = batch.outputs[self.mapping]
        rivals: list[KeyTexts] = [_parsed(text) for text in batch.values[RIVAL.name].to_pylist()]
        theirs = {}
        for column in self.key:
            texts = pa.array([rival.get(column.name) for rival in rivals], pa.string())
            theirs[column.name] = attempt(Values(texts, column.type.kind), column.type).array
        collides = pc.equal(key_digests(rows, self.key), key_digests(pa.table(theirs), self.key))
        own = pa.table({c.name: canonical_text(rows[c.name], c.type) for c in self.key}).to_pylist()
        positions = pc.indices_nonzero(collides.fill_null(False)).to_pylist()
        return Outcomes({at: _failure(own[at], rivals[at]) for at in positions})


def _parsed(text: str | None) -> KeyTexts:
    """Read a saved rival. A person who has edited it into something else has waived the check."""
    try:
        rival = json.loads(text or "")
    except ValueError:
        return {}
    return {name: str(value) for name, value in rival.items()} if isinstance(rival, dict) else {}


def _failure(own: KeyTexts, rival: KeyTexts) -> Outcome:
    column = ", ".join(own)
    if own == rival:
        return Outcome(
            "is also the key of another row of the source",
            f"{_shown(own)} is also the key of another row of the source, and the table has room for one. "
            'Make it unique there, or choose a "key" that is. The next run then delivers the row.',
            column,
        )
    return Outcome(
        "is the same as another key to the target",
        f"{_shown(own)} is the same to the target as {_shown(rival)}, which is another record's key. "
        "Give the column a collation that tells them apart, then replay this record.",
        column,
    )


def _shown(key: KeyTexts) -> str:
    return ", ".join(f"{name} {quote(text)}" for name, text in key.items())
