"""Has PostgreSQL give the same text for the values of a column that it takes for equal."""

from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from redrive.connectors.sql import collations
from redrive.connectors.sql.postgresql import arrays
from redrive.connectors.sql.session import Session
from redrive.model.types import Collation, Kind, ValueType

_HOLDS_DECIMALS = ("jsonb", "numeric", "numrange", "nummultirange")
"""As types or as the items of arrays. They print 1.0 and 1.00 apart, which are equal."""


def of_column(session: Session, type: ValueType, base: str, loose: str | None) -> Collation | None:
    """Returns None where equal values have the same canonical text.

    `loose` is the column's collation, if that is not deterministic.
    """
    value, item, name = f"v::{base}", base.removesuffix("[]").rpartition(".")[2], base
    if item == "citext":  # It compares like this, whatever the column's collation.
        key = f'lower({value}::text collate "default")'
    elif loose:
        # The hash of a char(n) would count its padding.
        texts = "text[]" if type.kind is Kind.ARRAY else "text"
        key = _hashes(f"{value}::{texts} collate {loose}")
        sql = f"select pg_collation_actual_version({session.literal(loose)}::regcollation)"
        name = f"{loose} {session.rows(sql)[0][0]}"  # Another version of ICU has other sort keys.
    elif item in _HOLDS_DECIMALS and type.kind is not Kind.DECIMAL:
        # The hash of a number leaves out its sign, so it would not do alone.
        key = f"translate({value}::text, '0.', '') || {_hashes(value)}"
    elif base.startswith("interval") and type.kind is Kind.OTHER:
        key = f"justify_interval({value})::text"
    elif type.kind in (Kind.OTHER, Kind.ARRAY):
        key = f"{value}::text"
    else:
        return None
    return collations.asking(
        session,
        name,
        partial(_query, session, key, type, base),
        is_additive=item == "citext" and type.kind is not Kind.ARRAY,
    )


def _hashes(value: str) -> str:
    """Returns SQL for 128 bits of the hash that the server's own joins use, which follows the collation."""
    return " || ' ' || ".join(f"hash_array_extended(array[{value}], {seed})" for seed in (1, 2))


def _query(session: Session, key: str, type: ValueType, base: str, texts: pa.Array) -> pa.Array:
    if type.kind is Kind.ARRAY:
        texts = arrays.all_from_json(texts, type, base)
    given = f"unnest({session.literal(arrays.column_literal(texts))}::text[]) with ordinality given(v, n)"
    # One long text crosses into Python far faster than its rows would.
    encoded = f"encode(convert_to({key}, 'utf8'), 'hex')"
    ((keys,),) = session.rows(f"select string_agg({encoded}, ',' order by n) from {given}")
    return pc.split_pattern(pa.array([keys]), ",").flatten()
