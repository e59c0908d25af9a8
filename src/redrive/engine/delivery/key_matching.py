"""Works out under which digests a series of key files would hold a batch's rows.

The series may be another step's. It may have gone to another target, by another key, or at a time when the
target compared keys in another way.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from redrive.engine.turn import Turn
from redrive.ledger.key_series import Series
from redrive.model.batch import Batch
from redrive.model.errors import IntegrationError, RedriveError
from redrive.model.location import Location
from redrive.model.target import Operation
from redrive.model.types import Column, plain_name
from redrive.steps.digests import comparison_of, digests_as, key_digests
from redrive.steps.writer import KEY_PREFIX, Writer
from redrive.values.conversion import Values, attempt
from redrive.values.converted import whole


@dataclass(frozen=True)
class Probe:
    """Digests to look for, each with the position of its row."""

    positions: Sequence[int]
    digests: pa.Array
    doubt: str = ""
    """Why a write that is found is not certain to be of the same row, if it is not."""

    def only(self, mask: Sequence[bool]) -> "Probe":
        """Keeps the digests that the mask marks."""
        positions = [position for position, is_kept in zip(self.positions, mask, strict=True) if is_kept]
        return replace(self, positions=positions, digests=self.digests.filter(pa.array(mask, pa.bool_())))


@dataclass(frozen=True)
class Match:
    probes: Sequence[Probe] = ()
    unknown: Sequence[int] = ()
    """The positions of the rows that the series may have written under a digest which cannot be known."""
    doubt: str = ""
    """Why it cannot, as a clause about the newer run."""


def match(turn: Turn, writer: Writer, batch: Batch, series: Series, is_own: bool) -> Match:
    """Says how to find the rows of a batch in a series. `is_own` says that the same step wrote that."""
    if not ((writer.key or series.deletes) and (is_own or _shares_target(turn, writer, series))):
        return Match()
    if not writer.key:  # An insert with no key overwrites nothing, but could undo a delete.
        return _by_own_values(writer, batch, series, range(len(batch)))
    if sorted(writer.key) == list(series.key):
        found = _by_same_key(writer, batch, series)
        return _if_stored(writer, batch, found) if _has_moved(writer, series) else found
    if is_own:
        return _unknown(writer, range(len(batch)), _other_key(series))
    shape = writer.target.describe()
    if shape and not shape.open:
        return _by_other_columns(writer, batch, series, shape.columns)
    return _by_other_names(writer, batch, series)


def _shares_target(turn: Turn, writer: Writer, series: Series) -> bool:
    """Tells whether another step's writes went to the rows that this one writes."""
    own = writer.location

    def overlaps(theirs: Location) -> bool:
        deletes = writer.operation is Operation.DELETE
        return (
            own.has_path_of(theirs)
            or (deletes and own.contains(theirs))
            or (series.deletes and theirs.contains(own))
        )

    if series.location and overlaps(series.location) == own.shares_system(series.location):
        return overlaps(series.location)
    # The table may have been renamed or the server replaced, so the step is asked where it leads now.
    now = _present_location(turn, series)
    return now is not None and own.shares_system(now) and overlaps(now)


def _present_location(turn: Turn, series: Series) -> Location | None:
    try:
        route = turn.routes.get(series.object)
        target = route.target_of(series.step) if route else None
        return target.location() if target else None
    except RedriveError as error:
        if isinstance(error, IntegrationError) and error.temporary:
            raise
        return None


def _has_moved(writer: Writer, series: Series) -> bool:
    """Tells whether the series went to a table or server of another name, which may be another one."""
    then, now = series.location, writer.location
    return then is not None and not series.deletes and not (now.shares_system(then) and now.has_path_of(then))


def _if_stored(writer: Writer, batch: Batch, found: Match) -> Match:
    """Leaves out the rows that the target lacks, since what was written to them must have gone elsewhere."""
    if (stored := _stored(writer, batch, writer.key)) is None:
        return found
    present = set(stored.column(0).to_pylist())
    probes = [probe.only([position in present for position in probe.positions]) for probe in found.probes]
    return replace(
        found, probes=probes, unknown=[position for position in found.unknown if position in present]
    )


def _by_same_key(writer: Writer, batch: Batch, series: Series) -> Match:
    assert writer.digests
    everyone, key = range(len(batch)), writer.key_columns
    if series.comparison == comparison_of(key):
        return Match([Probe(everyone, whole(batch.outputs[writer.digests]["key"]))])
    return _by_values(writer, series, everyone, batch.outputs[writer.rows], key)


def _by_values(
    writer: Writer, series: Series, positions: Sequence[int], rows: pa.Table, key: Sequence[Column]
) -> Match:
    """Digests the rows as the series did. `key` has the series' names, and `positions` goes with `rows`."""
    why = "its target compared keys in another way"
    if series.comparison is not None:
        digests = digests_as(series.comparison, rows, key)
        return _unknown(writer, positions, why) if digests is None else Match([Probe(positions, digests)])
    # The first format folded case and padding by itself, and with them some letters beyond ASCII.
    probe = Probe(positions, key_digests(rows, [replace(column, collation=None) for column in key]))
    folded = [whole(rows[column.name]) for column in key if column.collation and column.ignores_case]
    foreign = (pc.invert(pc.string_is_ascii(texts)).fill_null(False) for texts in folded)
    unknown = probe.only(reduce(pc.or_, foreign, pa.repeat(False, len(rows))).to_pylist()).positions
    return replace(_unknown(writer, unknown, why), probes=[probe])


def _by_other_columns(writer: Writer, batch: Batch, series: Series, columns: Sequence[Column]) -> Match:
    """Finds the series' key for each row: in the stored row, or in the record if its row is gone."""
    everyone, why = range(len(batch)), _other_key(series)
    key = [column for column in columns if column.name in series.key]
    if len(key) < len(series.key) or (stored := _stored(writer, batch, [each.name for each in key])) is None:
        return _unknown(writer, everyone, why)
    positions, *texts = map(whole, stored.columns)
    values = {
        each.name: attempt(Values(text, each.type.kind), each.type).array
        for each, text in zip(key, texts, strict=True)
    }
    found = _by_values(writer, series, positions.to_pylist(), pa.table(values), key)
    # A key that is not unique stands for several rows, of which the newer write may have had only some.
    counts, probes = Counter(positions.to_pylist()), []
    for probe in found.probes:
        probes.append(probe.only([counts[position] == 1 for position in probe.positions]))
        probes.append(replace(probe.only([counts[position] > 1 for position in probe.positions]), doubt=why))
    absent = [position for position in everyone if position not in counts]
    if not (series.deletes and absent) or writer.operation is Operation.DELETE:
        return replace(found, probes=probes)
    gone = _by_own_values(writer, batch, series, absent)
    return Match([*probes, *gone.probes], [*found.unknown, *gone.unknown], gone.doubt or found.doubt)


def _by_own_values(writer: Writer, batch: Batch, series: Series, positions: Sequence[int]) -> Match:
    """Takes the series' key from the records at these positions, if they have its columns."""
    rows = batch.outputs[writer.rows]
    key = [each for each in writer.columns if each.name in series.key and each.name in rows.column_names]
    if len(key) < len(series.key):
        return _unknown(writer, positions, _other_key(series))
    return _by_values(writer, series, positions, rows.take(pa.array(positions, pa.int64())), key)


def _by_other_names(writer: Writer, batch: Batch, series: Series) -> Match:
    """Pairs the parts of two keys at an API, where one step may say `id` and another `event.contact.id`."""
    own, theirs = ({_field(name): name for name in names} for names in (writer.key, series.key))
    is_same_path = series.location is None or series.location.has_path_of(writer.location)
    if not is_same_path or len(writer.key) != len(series.key):
        return Match()
    is_paired = own.keys() == theirs.keys() and len(own) == len(writer.key)
    if not is_paired and len(writer.key) > 1:
        return Match()
    names = {name: theirs[field] if is_paired else series.key[0] for field, name in own.items()}
    rows = batch.outputs[writer.rows].select(list(names)).rename_columns(list(names.values()))
    key = [replace(column, name=names[column.name]) for column in writer.key_columns]
    found = _by_values(writer, series, range(len(batch)), rows, key)
    return Match([replace(probe, doubt="" if is_paired else _other_key(series)) for probe in found.probes])


def _field(name: str) -> str:
    return plain_name(name.removeprefix(KEY_PREFIX).rpartition(".")[2])


def _stored(writer: Writer, batch: Batch, returning: Sequence[str]) -> pa.Table | None:
    """Looks up the rows that have the batch's keys. Returns None if the target cannot be looked up in."""
    shape = writer.target.describe()
    if shape is None or shape.open:
        return None
    try:
        return writer.target.find(batch.outputs[writer.rows].select(list(writer.key)), returning)
    except IntegrationError as error:
        if error.temporary:
            raise
        return None


def _unknown(writer: Writer, positions: Sequence[int], why: str) -> Match:
    """An insert overwrites nothing, so it need not wait on a doubt."""
    return Match() if writer.operation is Operation.INSERT else Match(unknown=positions, doubt=why)


def _other_key(series: Series) -> str:
    return f"wrote by the key {', '.join(name.removeprefix(KEY_PREFIX) for name in series.key)}"
