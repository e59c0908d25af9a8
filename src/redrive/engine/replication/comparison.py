"""Compares a source with its replica, by key and content, as the replica would hold the source's values."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc
from pyroaring import BitMap

from redrive.definitions.section import Section
from redrive.engine.cursors.fingerprints import as_set, chosen
from redrive.engine.cursors.spool import PieceSpool, Spool, columns_of, shares
from redrive.engine.replication import keys
from redrive.engine.replication.claims import spellings
from redrive.engine.replication.flagging import FLAG
from redrive.engine.replication.keyless import ROW
from redrive.engine.replication.replica import Key, Replica
from redrive.model.outcomes import quote
from redrive.model.source import Piece
from redrive.model.target import Operation, Shape
from redrive.model.types import Column, Form, Kind
from redrive.steps.digests import SEPARATOR, md5
from redrive.steps.mapping import Mapping
from redrive.steps.rules import as_batch
from redrive.values.conversion import DOCUMENTS
from redrive.values.converted import blank, each, mask_of, whole
from redrive.values.documents import canonical
from redrive.values.reader import Reader
from redrive.values.text import canonical_text
from redrive.values.verbatim import is_padded

EXAMPLES = 5
"""Of each sort of difference."""

_COLUMNS_SHOWN = 5

_NULL = "\ufdd2"
"""A Unicode noncharacter, as `SEPARATOR` is."""


@dataclass
class Differences:
    missing: BitMap = field(default_factory=BitMap)
    """Positions in the source, as `different` are."""
    different: BitMap = field(default_factory=BitMap)
    extra: BitMap = field(default_factory=BitMap)
    """Positions in the replica."""
    examples: list[str] = field(default_factory=list)


def compare(source: PieceSpool, replica: Replica, key: Key, later_wins: bool) -> Differences:
    """Find the differences. With `later_wins`, a record does not count if its key comes again."""
    found, folder = Differences(), source.folder
    with (
        ThreadPoolExecutor(1, thread_name_prefix="compare") as thread,  # A closed spool ends its work.
        PieceSpool(folder) as stored,
        Spool(folder) as ours,
        Spool(folder) as theirs,
    ):
        if not source.fields:  # An API with no records does not say what fields it has.
            source.add(Piece.empty(replica.contents.fields() if replica.shape else ()))
        if not source.fields:
            return found
        mapping, columns = replica.mapping(source, key)
        if replica.may_have_rows:
            unplaced = [field.name for field in replica.unplaced(source, key)]
            meanwhile = thread.submit(_digest, source, mapping, columns, unplaced, ours)
            stored.extend(keys.stored(replica, [column.name for column in mapping.columns]))
            _digest(stored, _mirror(mapping, columns, stored), columns, (), theirs)
            meanwhile.result()
            for one, other in shares(ours, theirs):
                _compare_share(_last_of_each(one) if later_wins else one, other, found)
        else:
            found.missing.add_range(0, source.rows)
        shown = _first_columns(mapping) if replica.by_content else columns
        named = mapping.only(shown).reads
        found.examples += _examples("missing", source, named, found.missing)
        found.examples += _examples("different", source, named, found.different)
        found.examples += _examples("extra", stored, shown, found.extra)
    return found


def _first_columns(mapping: Mapping) -> Key:
    """By which a person can find a row that has no key."""
    names = (column.name for column in mapping.columns if column.name not in (ROW.name, FLAG.name))
    return tuple(names)[:_COLUMNS_SHOWN]


def _mirror(mapping: Mapping, key: Key, stored: PieceSpool) -> Mapping:
    """Takes the replica's own rows to the same columns."""
    nothing = Section({})
    return Mapping(
        mapping.name,
        nothing,
        Reader(stored, nothing),
        Shape(mapping.columns),
        target="the replica",
        operation=Operation.UPSERT,
        key=key,
        keep_on_null=False,
    )


def _digest(pieces: PieceSpool, mapping: Mapping, key: Key, unplaced: Sequence[str], into: Spool) -> None:
    """`content` is NULL for a record that the table could not hold as it is, and which so equals no row."""
    for piece in pieces:
        values = columns_of(piece, [*mapping.reads, *unplaced])
        outcomes, count = mapping.apply(as_batch(values)), len(values)
        rows: pa.Table = outcomes.output
        columns = sorted(mapping.columns, key=lambda column: column.name)
        texts = (_comparable(rows[column.name], column) for column in columns)
        content = md5(
            pc.binary_join_element_wise(*texts, SEPARATOR, null_handling="replace", null_replacement=_NULL)
        )
        unfit = mask_of({**outcomes.exceptions, **(piece.unreadable or {})}, count)
        for name in unplaced:
            unfit = pc.or_(unfit, whole(values[name]).is_valid())
        spelling = spellings(rows, mapping.only(key).columns).fill_null("")
        into.add_digests(
            keys.key_digests(mapping, key, values), content=blank(content, unfit), spelling=spelling
        )


def _comparable(values: pa.ChunkedArray, column: Column) -> pa.Array:
    """Without what a database may respell: trailing zeros, padding, and the layout of JSON."""
    kind = column.type.kind
    if kind is Kind.FLOAT:
        values = pc.add(values.cast(pa.float32()) if column.type.bits == 32 else values, 0)  # -0 is 0.
    text = canonical_text(values, column.type)
    if kind is Kind.DECIMAL:
        return pc.replace_substring_regex(text, r"(\.[0-9]*[1-9])0+$|\.0+$", r"\1")
    if kind in DOCUMENTS:
        return each(canonical, pa.string())(text).array
    return pc.utf8_rtrim(text, " ") if is_padded(column.type) else text


def _last_of_each(source: pa.Table) -> pa.Table:
    source = source.take(pa.arange(len(source) - 1, -1, -1))
    digest = whole(source["digest"])
    exact = pc.binary_join_element_wise(
        digest.cast(pa.binary()), whole(source["spelling"]).cast(pa.binary()), b""
    )
    is_last = pc.equal(pc.index_in(exact, exact), pa.arange(0, len(source)))
    return source.filter(pc.or_(is_last, pc.equal(digest, keys.NO_KEY)))


def _compare_share(source: pa.Table, stored: pa.Table, found: Differences) -> None:
    keyed = stored.filter(pc.not_equal(stored["digest"], keys.NO_KEY))
    places = pc.index_in(source["digest"], whole(keyed["digest"]))
    same = pc.equal(source["content"], keyed["content"].take(places)).fill_null(False)
    found.missing |= as_set(source["row"].filter(places.is_null()))
    found.different |= as_set(source["row"].filter(pc.and_not(places.is_valid(), same)))
    found.extra |= as_set(stored["row"]) - as_set(keyed["row"].take(places))


def _examples(sort: str, pieces: PieceSpool, key: Sequence[str], positions: BitMap) -> Iterable[str]:
    for piece in chosen(pieces, positions[:EXAMPLES]) if positions else ():
        as_written = {each.name for each in piece.fields if each.form is Form.JSON}
        for row in piece.values.to_pylist():
            texts = ((name, row.get(name)) for name in key)
            shown = (
                f"{n} {'(empty)' if t is None else t[:80] if n in as_written else quote(t)}" for n, t in texts
            )
            yield f"{sort}: {', '.join(shown)}"
