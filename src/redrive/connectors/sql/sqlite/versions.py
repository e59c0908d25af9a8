"""Orders versions, although SQLite keeps times and long numbers as text in any spelling."""

from redrive.connectors.sql.faults import Fault
from redrive.model.types import Kind


def rank(value: str, kind: Kind) -> str:
    """Gives SQL that compares as the value's meaning does, or as NULL if it is not of that kind."""
    if kind in (Kind.DATE, Kind.TIMESTAMP, Kind.INSTANT):
        # julianday() rounds to milliseconds, so the fraction of a second is compared apart.
        seconds = f"julianday(substr({value}, 1, 19) || ltrim(substr({value}, 20), '.0123456789'))"
        return f"({seconds}, iif(substr({value}, 20, 1) = '.', cast(substr({value}, 20) as real), 0))"
    if kind in (Kind.INTEGER, Kind.DECIMAL, Kind.FLOAT):
        # The digits settle what is too fine for a float.
        number = f"cast({value} as numeric)"
        return f"(iif({number} = {value}, {number}, null), rtrim({value}, '.0'))"
    return value


def incomparable(name: str) -> Fault:
    return Fault("cannot be compared with the stored version, which is not of the column's type", (name,))
