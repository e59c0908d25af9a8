"""Asks a database which values of a column are equal, since each collation and type has rules of its own."""

from collections.abc import Callable
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from redrive.connectors.sql.session import Refusal, Session
from redrive.model.types import Collation

Query = Callable[[pa.Array], pa.Array]
"""Gives a text for each of some texts, none of which is NULL. It raises Refusal if any is unfit."""


def asking(session: Session, name: str, query: Query) -> Collation:
    """Returns a collation that runs the query whenever it is used."""
    return Collation(name, partial(_keys, session, query))


def _keys(session: Session, query: Query, texts: pa.Array) -> pa.Array:
    present = texts.drop_null()
    if not len(present):
        return texts
    keys = session.read(lambda: _answers(session, query, present))
    return pc.replace_with_mask(texts, texts.is_valid(), keys) if texts.null_count else keys


def _answers(session: Session, query: Query, texts: pa.Array) -> pa.Array:
    try:
        with session.savepoint("redrive_keys"):
            return query(texts)
    except Refusal:
        if len(texts) == 1:  # The column cannot hold it, so it equals no key that was written.
            return pc.binary_join_element_wise("unfit", texts, " ")
    half = len(texts) // 2
    return pa.concat_arrays([_answers(session, query, part) for part in (texts[:half], texts[half:])])
