"""Sixteen bytes that stand for a record's key, or for the whole record, without keeping its values."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import pyarrow as pa
import pyarrow.compute as pc

from redrive.model.batch import Batch
from redrive.model.outcomes import Outcomes
from redrive.model.target import absences
from redrive.model.types import Column, Kind, plain_name
from redrive.values import expressions
from redrive.values.converted import whole
from redrive.values.text import canonical_text

DIGEST = pa.binary(16)
SEPARATOR = "\ufdd1"
"""A Unicode noncharacter, so that ("a", "bc") and ("ab", "c") differ."""

_INTEGER = "integer"
_WORTH_LOADING_DUCKDB = 20_000
_duckdb = cache(expressions.connect)
"""Starting one takes longer than digesting a batch. Each caller takes a cursor of its own."""


@dataclass(frozen=True)
class Digests:
    """A step whose output has `key`, `row`, `unset` and `version`, each only where it is asked for."""

    name: str
    mapping: str
    """The step whose output holds the key."""
    key: tuple[Column, ...]
    row: tuple[str, ...] = ()
    """The saved fields that make a record a repeat of another."""
    optional: tuple[str, ...] = ()
    """Columns that a NULL leaves as they are. `unset` names those that a record leaves or lacks."""
    version: str | None = None
    """The column whose value `version` holds as it is, since a digest has no order."""

    def apply(self, batch: Batch) -> Outcomes:
        mapped, digests = batch.outputs[self.mapping], {}
        if self.key:
            digests["key"] = key_digests(mapped, self.key)
        if self.row:
            digests["row"] = row_digests(batch.values, self.row)
        unset = absences(mapped) | {name: mapped[name].is_null() for name in self.optional}
        if self.key and unset:
            digests["unset"] = _joined([pc.if_else(mask, name, "") for name, mask in unset.items()])
        if self.version:
            digests["version"] = mapped[self.version]
        return Outcomes(output=pa.table(digests))


def row_digests(values: pa.Table, names: Sequence[str]) -> pa.Array:
    """Digests these saved fields of each record."""
    cells = [values[name] for name in sorted(names, key=plain_name)]
    return md5(_joined([pc.utf8_trim_whitespace(cell).fill_null("") for cell in cells]))


def key_digests(rows: pa.Table, key: Sequence[Column]) -> pa.Array:
    """Digests each row's key. A digest is NULL where any part of the key is."""
    if comparison_of(key) == _INTEGER:
        return _integer_digests(whole(rows[key[0].name]))
    ordered = sorted(key, key=lambda column: column.name)
    return md5(_joined([comparable(whole(rows[column.name]), column) for column in ordered]))


def comparison_of(key: Sequence[Column]) -> str:
    """Names the way in which `key_digests` treats a key. Digests can be compared only within one way."""
    if len(key) == 1 and key[0].type.kind is Kind.INTEGER:
        return _INTEGER
    return "|".join(_comparison(column) for column in sorted(key, key=lambda column: column.name))


def _comparison(column: Column) -> str:
    if column.collation:
        return f"as {column.collation.name}"
    flags = {"case": column.ignores_case, "ascii": column.only_ascii_case, "padding": column.ignores_padding}
    return " ".join(name for name, is_set in flags.items() if is_set)


def digests_as(comparison: str, rows: pa.Table, key: Sequence[Column]) -> pa.Array | None:
    """Digests keys in a way that `comparison_of` has named. Returns None if that way is no longer known."""
    if comparison == (own := comparison_of(key)):
        return key_digests(rows, key)
    if len(key) > 1:
        return None
    text = canonical_text(whole(rows[key[0].name]), key[0].type)
    if comparison == _INTEGER:
        return _integer_digests(
            pc.if_else(pc.match_substring_regex(text, r"^(0|-?[1-9]\d{0,19})$"), text, None)
        )
    return md5(text) if own == _INTEGER and not comparison else None


def _integer_digests(values: pa.Array) -> pa.Array:
    """A hash would not hide a number from anyone who can count."""
    return values.cast(pa.decimal128(38)).view(DIGEST)


def comparable(values: pa.Array, column: Column) -> pa.Array:
    """Returns texts that are equal wherever the target takes two values for the same key. It may ask it."""
    text = canonical_text(values, column.type)
    if column.collation:
        return column.collation.keys(text)
    if column.type.kind is Kind.DECIMAL:
        text = pc.replace_substring_regex(text, r"(\.[0-9]*[1-9])0+$|\.0+$", r"\1")
    if column.type.kind in (Kind.DECIMAL, Kind.FLOAT):
        text = pc.replace_substring_regex(text, r"^-(0(\.0)?)$", r"\1")
    if column.ignores_case:
        text = pc.ascii_lower(text) if column.only_ascii_case else pc.utf8_lower(text)
    return pc.utf8_rtrim(text, " ") if column.ignores_padding else text


def _joined(texts: Sequence[pa.Array]) -> pa.Array:
    return pc.binary_join_element_wise(*texts, SEPARATOR)


def md5(texts: pa.Array) -> pa.Array:
    if len(texts) < _WORTH_LOADING_DUCKDB:
        encoded = texts.cast(pa.binary()).to_pylist()
        digests = [
            None if text is None else hashlib.md5(text, usedforsecurity=False).digest() for text in encoded
        ]
        return pa.array(digests, DIGEST)
    with _duckdb().cursor() as database:
        table = database.from_arrow(pa.table({"text": texts})).select("md5_number(text)").to_arrow_table()
    return table.column(0).combine_chunks().view(DIGEST)
