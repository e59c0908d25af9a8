"""Keeps an old record from overwriting a newer one, whichever step or task of its integration wrote that.

Age goes by capture, never by when a record was written.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from redrive.engine.delivery import key_matching
from redrive.engine.delivery.key_matching import Probe
from redrive.engine.destinations import Directory, is_lasting
from redrive.engine.turn import Turn
from redrive.ledger import ages, key_series, written_keys
from redrive.ledger.ages import Age
from redrive.ledger.key_series import Series
from redrive.model.batch import Batch
from redrive.model.outcomes import SUPERSEDED, Outcome
from redrive.model.statuses import ErrorKind
from redrive.model.target import Operation, Target
from redrive.steps.digests import SEPARATOR, comparison_of
from redrive.steps.versions import is_at_least
from redrive.steps.writer import Writer

_SETTLE = "Set what is still right in a new run, then dismiss this record."


@dataclass(frozen=True)
class Items:
    """The items of `for_each`. Within one record and step, a later item is the newer."""

    places: Sequence[int] = ()
    """For each row, the place of its item in the list."""
    written: Mapping[tuple[int, int], Mapping[int, int]] = field(default_factory=dict)
    """By run and number, and then by item, the places of the items that earlier attempts have written."""


class _Newer(NamedTuple):
    """A write that a row may be older than."""

    age: Age
    place: int
    columns: frozenset[str] | None
    is_certain: bool
    version: str | None


def series_of(writer: Writer, object: str) -> Series | None:
    """Describes the key files that a writer leaves. Returns None if it has no key."""
    if not (writer.key and writer.digests):
        return None
    deletes, comparison = writer.operation is Operation.DELETE, comparison_of(writer.key_columns)
    return Series(
        object, writer.name, tuple(sorted(writer.key)), deletes, writer.location, comparison, writer.version
    )


def judge(
    turn: Turn,
    writer: Writer,
    batch: Batch,
    object: str,
    items: Items | None = None,
    *,
    in_doubt: bool = False,
) -> dict[int, Outcome]:
    """Returns, by position, why rows must not be written: a newer record has written their key, or may have.

    With `in_doubt`, the user takes a write that may have landed for one that has not.
    """
    if not len(batch) or not (writer.digests if writer.key else writer.columns):
        return {}
    rows = _Rows(turn, writer.target, batch, object, items or Items())
    newer, doubts = defaultdict[int, list[_Newer]](list), dict[int, Outcome]()
    for series in key_series.with_newer_than(turn.lease, rows.floor):
        is_own = (series.object, series.step) == (object, writer.name)
        match = key_matching.match(turn, writer, batch, series, is_own)
        for probe in match.probes:
            for position, write in rows.overtakers(series, probe, is_own):
                if (in_doubt and not write.is_certain) or not _is_as_recent(
                    writer, batch, position, series, write
                ):
                    continue
                if probe.doubt:
                    doubts[position] = _uncomparable(write.age, probe.doubt)
                else:
                    newer[position].append(write)
        if match.unknown:
            newest = key_series.newest(turn.lease, series)
            doubt = _uncomparable(newest, match.doubt)
            doubts |= {position: doubt for position in match.unknown if rows.ranks[position][0] < newest}
    verdicts = {at: _verdict(writer, _unset(writer, batch, at), writes) for at, writes in newer.items()}
    return dict(sorted((doubts | {at: verdict for at, verdict in verdicts.items() if verdict}).items()))


class _Rows:
    """The ages of a batch's rows, which go from old to new."""

    def __init__(self, turn: Turn, target: Target, batch: Batch, object: str, items: Items) -> None:
        self._target, self._object = target, object
        self._turn, self._batch, self._items = turn, batch, items
        self._ages = ages.of_runs(turn.lease.ledger, object, batch.runs.unique().to_pylist())
        number = batch.numbers[0].as_py() - bool(items.written)
        self.floor = self._ages[batch.runs[0].as_py()]._replace(number=number)
        """Only a write that is newer than this can matter."""

    @cached_property
    def ranks(self) -> list[tuple[Age, int]]:
        """Each row's age, and the place of its item."""
        runs, numbers = self._batch.runs.to_pylist(), self._batch.numbers.to_pylist()
        places = self._items.places or [0] * len(runs)
        return [
            (self._ages[run]._replace(number=number), place)
            for run, number, place in zip(runs, numbers, places, strict=True)
        ]

    def overtakers(self, series: Series, probe: Probe, is_own_step: bool) -> Iterator[tuple[int, _Newer]]:
        """Yields each row's position with the newest write of its key, for each set of columns."""
        latest: defaultdict[bytes, dict[object, _Newer]] = defaultdict(dict)
        found = list(
            written_keys.find(self._turn.lease, series, probe.digests, self.floor, self._turn.searches)
        )
        if found:
            elsewhere = self._went_elsewhere(series, {each.age.run for each in found})
            found = [each for each in found if each.age.run not in elsewhere]
        for each in found:
            items = self._items.written.get((each.age.run, each.age.number), {}) if is_own_step else {}
            write = _Newer(
                each.age,
                items.get(each.item, 0),
                _set(each.columns, each.unset),
                each.is_certain,
                each.version,
            )
            known = latest[each.digest].setdefault(write[2:4], write)
            if write[:2] > known[:2]:
                latest[each.digest][write[2:4]] = write
        for position, digest in (
            zip(probe.positions, probe.digests.to_pylist(), strict=True) if latest else ()
        ):
            for write in latest.get(digest, {}).values():
                if write[:2] > self.ranks[position]:
                    yield position, write

    def _went_elsewhere(self, series: Series, runs: set[int]) -> set[int]:
        """Picks the runs in which a series was written to another database or API than the present one."""
        directory = Directory.of(self._turn.lease)
        # The old system of a run that has been moved may be this one under another name.
        if not is_lasting(self._target) or directory.any_moved(self._object, self._ages):
            return set()
        # Another task may know this database by another address.
        route = self._turn.routes.get(series.object) if series.object != self._object else None
        return directory.went_elsewhere(
            [self._target, *(route.targets() if route else ())], series.object, runs
        )


def _is_as_recent(writer: Writer, batch: Batch, position: int, series: Series, write: _Newer) -> bool:
    """Tells whether a write counts. One with a lower version does not, and the target then decides."""
    if not (
        writer.version and writer.digests and write.version is not None and series.version == writer.version
    ):
        return True
    column = next(each for each in writer.columns if each.name == writer.version)
    return is_at_least(write.version, str(batch.outputs[writer.digests]["version"][position].as_py()), column)


def _unset(writer: Writer, batch: Batch, position: int) -> str | None:
    digests = batch.outputs[writer.digests] if writer.digests else None
    return digests["unset"][position].as_py() if digests and "unset" in digests.column_names else None


def _set(columns: frozenset[str] | None, unset: str | None) -> frozenset[str] | None:
    return columns - set(unset.split(SEPARATOR)) if columns and unset else columns


def _verdict(writer: Writer, unset: str | None, newer: Sequence[_Newer]) -> Outcome | None:
    """Returns None if the row would change nothing that the newer writes have set."""
    own = _set(writer.changes, unset) or frozenset[str]()
    if certain := [each.columns for each in newer if each.is_certain]:
        partial = [columns for columns in certain if columns is not None]
        if len(partial) < len(certain) or not own.difference(*partial):
            return SUPERSEDED
    clashing = [
        each
        for each in newer
        if writer.sets is None or each.columns is None or not own.isdisjoint(each.columns)
    ]
    if not clashing:
        return None
    age, _, _, is_certain, _ = max(clashing, key=lambda each: (each.is_certain, each.age))
    rival = f"Record {age.number} of run {age.run} has the same key and is newer"
    if not is_certain:
        return Outcome(
            "a newer record with its key may have been written",
            f"{rival}, and its target has yet to say whether it was written. "
            "Replay this record after that one, or with --in-doubt to send it regardless.",
            kind=ErrorKind.TEMPORARY,
        )
    left = own.difference(*(columns or () for columns in certain))
    return Outcome(
        "a newer record with its key set only some of its columns",
        f"{rival}, but did not set {', '.join(sorted(left))}. {_SETTLE}",
        kind=ErrorKind.CONFLICT,
    )


def _uncomparable(age: Age, why: str) -> Outcome:
    return Outcome(
        "may be overtaken by a run that used another key",
        f"Run {age.run} is newer, and {why}, so it may have written this record's row. {_SETTLE}",
        kind=ErrorKind.CONFLICT,
    )
