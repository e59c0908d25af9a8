"""Text to dates, times of day, wall times and instants, without losing a time or an offset."""

from __future__ import annotations

from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import partial
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.compute as pc

from redrive.model.types import Kind, ValueType
from redrive.values.converted import Converted, Fault, each, split
from redrive.values.dates import DAY, has_remainder, read_clocks, read_moments
from redrive.values.notation import Notation

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_FIRST, _LAST = ((end.replace(tzinfo=UTC) - _EPOCH) // _MICROSECOND for end in (datetime.min, datetime.max))  # noqa: DTZ901

_OUT_OF_RANGE = Fault("is not in the years 1 to 9999")
_HAS_TIME = Fault("has a time of day, which would be lost", "A mapping can cast it to date.")
_HAS_OFFSET = Fault(
    "has an offset, which would be lost", "Set timezone on the source to store it as the time in that zone."
)


def to_time(text: pa.Array, type: ValueType, notation: Notation) -> Converted:
    return _limit_fraction(read_clocks(text), type).map(lambda micros: micros.cast(pa.time64("us")))


def to_moment(text: pa.Array, type: ValueType, notation: Notation) -> Converted:
    """To a date, a wall time or an instant."""
    place = _as_instants if type.kind is Kind.INSTANT else _as_walls
    result = read_moments(text, notation).then(partial(place, timezone=notation.timezone))
    ends = pc.min_max(result.array).as_py()
    if ends["min"] is not None and not _FIRST <= ends["min"] <= ends["max"] <= _LAST:
        result = result.refuse(
            pc.or_(pc.less(result.array, _FIRST), pc.greater(result.array, _LAST)), _OUT_OF_RANGE
        )
    if type.kind is Kind.DATE:
        result = result.refuse(has_remainder(result.array, DAY), _HAS_TIME)
        return result.map(lambda micros: pc.divide(micros, DAY).cast(pa.int32()).cast(pa.date32()))
    arrow = pa.timestamp("us", "UTC" if type.kind is Kind.INSTANT else None)
    return _limit_fraction(result, type).map(lambda micros: micros.cast(arrow))


def _limit_fraction(result: Converted, type: ValueType) -> Converted:
    if type.scale is None or type.scale >= 6:
        return result
    reason = f"has more than {type.scale} decimal places in its seconds"
    fault = Fault(reason if type.scale else "has a fraction of a second, which would be lost")
    return result.refuse(has_remainder(result.array, 10 ** (6 - type.scale)), fault)


def _as_instants(moments: pa.Array, timezone: str | None) -> Converted:
    micros, shifted = moments.flatten()
    if timezone in (None, "UTC"):
        return Converted(micros)
    return split(micros, shifted.is_valid(), Converted, partial(_shift, _to_utc, ZoneInfo(timezone)))


def _as_walls(moments: pa.Array, timezone: str | None) -> Converted:
    micros, shifted = moments.flatten()
    if timezone is None:
        return Converted(micros).refuse(shifted, _HAS_OFFSET)
    return split(micros, shifted.is_null(), Converted, partial(_shift, _to_wall, ZoneInfo(timezone)))


def _shift(step: Callable[[int, ZoneInfo], int | Fault], zone: ZoneInfo, micros: pa.Array) -> Converted:
    """Adds to each time its step. Only the times near a change of the clocks are looked at one by one.

    Arrow has kernels for this, but they depend on the machine's zone files, and stop their rules at 2037.
    """

    def checked(micros: int) -> int | Fault:
        try:
            return step(micros, zone)
        except OverflowError:
            return _OUT_OF_RANGE

    def steady(day: int) -> int | None:
        steps = {checked(edge * DAY) for edge in (day - 1, day, day + 1)}
        return only if isinstance(only := steps.pop(), int) and not steps else None

    by_day = each(steady, pa.int64())
    is_steady = by_day(pc.divide(micros, DAY)).array.is_valid()
    steps = split(micros, is_steady, lambda micros: by_day(pc.divide(micros, DAY)), each(checked, pa.int64()))
    return steps.map(partial(pc.add, micros))


def _to_utc(wall: int, zone: ZoneInfo) -> int | Fault:
    time = _EPOCH.replace(tzinfo=zone) + wall * _MICROSECOND
    before, after = ((time.replace(fold=fold).utcoffset() or timedelta()) // _MICROSECOND for fold in (0, 1))
    if before < after:
        return Fault(f"does not exist in {zone.key}, where the clocks went forward")
    if before > after:
        return Fault(f"happens twice in {zone.key}, where the clocks went back", "Give it an offset.")
    return -before


def _to_wall(instant: int, zone: ZoneInfo) -> int | Fault:
    time = (_EPOCH + instant * _MICROSECOND).astimezone(zone)
    if time.replace(fold=0).utcoffset() != time.replace(fold=1).utcoffset():
        return Fault(f"falls in an hour that happens twice in {zone.key}, so its offset would be lost")
    return (time.utcoffset() or timedelta()) // _MICROSECOND
