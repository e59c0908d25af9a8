"""Writing under a server's limit on the time of a statement: the rows go in portions that fit it."""

from collections.abc import Callable
from itertools import count

import pyarrow as pa

from redrive.connectors.sql.faults import Fault
from redrive.connectors.sql.session import Overtime
from redrive.connectors.sql.writer import Result, Writer
from redrive.model.errors import IntegrationError

TOO_SLOW = Fault("takes longer than the server allows for a statement")

_SHRINKING = 4
_PORTIONS_BEFORE_GROWING = 8
"""Portions must grow again after a passing delay, but each try that is too large wastes the whole limit."""
_MOST_SLOW_ROWS = 3
"""When this many rows in succession are too slow, it is the server that is."""


def write_in_portions(writer: Writer, rows: pa.Table, write: Callable[[pa.Table], Result]) -> Result:
    """Write the rows in order: all at once, unless a statement on this table has run out of time."""
    session, table = writer.session, writer.table.name
    if not writer.table.transactional:  # What is cut off cannot be undone, so it must not be repeated.
        return write(rows)
    result, fitted, slow = Result(), 0, 0
    for attempt in count():
        if not len(rows):
            break
        portion = rows.slice(0, session.portions.get(table))
        try:
            with session.savepoint(f"redrive_portion{attempt}"):
                written = write(portion)
            fitted += 1
        except Overtime:
            session.portions[table], fitted = max(1, len(portion) // _SHRINKING), 0
            if len(portion) > 1:
                continue
            written = _last_try(writer, portion, write)
        slow = slow + 1 if len(portion) == 1 and TOO_SLOW in written.faults.values() else 0
        if slow == _MOST_SLOW_ROWS:
            raise IntegrationError(
                f"{session.address} cannot write even one row within its time limit for a statement. "
                "Raise the limit for this user, or look for a slow trigger or a key with no index.",
                temporary=True,
            )
        if fitted == _PORTIONS_BEFORE_GROWING:
            session.portions[table], fitted = session.portions[table] * 2, 0
        result.faults.update(written.faults)
        result.returned.update(written.returned)
        rows = rows.slice(len(portion))
    return result


def _last_try(writer: Writer, row: pa.Table, write: Callable[[pa.Table], Result]) -> Result:
    """Find out whether a row is slow, which fails it, or was waiting for a lock, which stops the run."""
    try:
        with writer.session.savepoint("redrive_last_try"), writer.session.without_lock_waits():
            return write(row)
    except Overtime:
        return Result({row["pos"][0].as_py(): TOO_SLOW})
