"""The texts that PostgreSQL cannot be sent, or would change without an error."""

import pyarrow as pa
import pyarrow.compute as pc

from redrive.connectors.sql.faults import Fault, marked
from redrive.model.types import Column, Kind

_DAY = r"\d{4,}-\d\d-\d\d"
_CLOCK = r"\d\d?:\d\d(:\d\d(\.\d{1,6}0*)?)?"
_OFFSET = r" ?(Z|[-+]\d\d(:?\d\d){0,2})"
_BOUNDS = {
    "date": (_DAY, "2031-08-05"),
    "ts": (rf"{_DAY}([ T]{_CLOCK})?", "2031-08-05 08:00:00"),
    "tstz": (rf"{_DAY}[ T]{_CLOCK}{_OFFSET}", "2031-08-05 08:00:00+02"),
}
_SPELLINGS = {
    # The server would drop a time or an offset, or supply its own zone and order of day and month.
    **{
        f"{prefix}{sort}": (
            rf"""([][(){{}},"\s]|empty|-?infinity|{bound}( BC)?)*""",
            f"is not a range with bounds like {example}",
        )
        for prefix, (bound, example) in _BOUNDS.items()
        for sort in ("range", "multirange")
    },
    "time with time zone": (_CLOCK + _OFFSET, "is not a time with an offset, like 08:00:00+02"),
    "interval": (r"[^.]*(\.\d{0,6}0*([^.\d][^.]*)?)*", "has more than six decimal places"),
    '"char"': (r"[\x01-\x7f]?|\\[0-3][0-7]{2}", "is longer than 1 byte"),
    **dict.fromkeys(("oid", "xid", "xid8", "cid"), (r"0|[1-9]\d*", "is not a whole number from 0 up")),
}
"""By type: what a text must look like, and the reason if it does not."""


def unfit(column: Column, base: str, values: pa.Array, version: int) -> dict[int, Fault]:
    """Find the values that this major version of PostgreSQL would not keep as they are."""
    found: dict[int, Fault] = {}
    if base == '"char"' and version < 15:  # It would store the backslash of an octal escape alone.
        found = marked(pc.greater(pc.binary_length(values), 1), column.name, _SPELLINGS[base][1])
    elif base in _SPELLINGS:
        pattern, reason = _SPELLINGS[base]
        found = marked(pc.invert(pc.match_substring_regex(values, f"(?i)^({pattern})$")), column.name, reason)
    elif base == "name":
        found = marked(pc.greater(pc.binary_length(values), 63), column.name, "is longer than 63 bytes")
    if column.type.kind in (Kind.ARRAY, Kind.OTHER):  # A NUL here would spoil the staging of every row.
        reason = "holds a NUL character, which PostgreSQL cannot store"
        found |= marked(pc.match_substring(values, "\0"), column.name, reason)
    return found
