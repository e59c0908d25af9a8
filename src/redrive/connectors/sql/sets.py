"""Writing rows as sets, with the result of writing them one at a time.

A row that depends on no earlier row of its batch can be moved to the front without changing anything. So
those rows go first, as one set, and the few others follow one at a time. Whatever the screens did not
foresee makes the database refuse the set, and then the whole batch goes through the loop.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence

import pyarrow as pa

from redrive.connectors.sql import screens
from redrive.connectors.sql.faults import MISSING, SEVERAL, Fault
from redrive.connectors.sql.screens import Suspects
from redrive.connectors.sql.session import Rejected
from redrive.connectors.sql.table import Unique
from redrive.connectors.sql.writer import Job, Result, Writer, only, without
from redrive.model.target import Operation

Faults = dict[int, Fault]
Path = Callable[[Writer, Job, pa.Table], Faults | None]
"""Gives None where it cannot vouch for the result."""

FEW_ROWS = 8
"""Up to here, screening costs more than the loop."""

_TRIAL_ROWS = 1000


def write_rows(writer: Writer, job: Job, rows: pa.Table, hopeful: bool) -> Result:
    """Takes the fastest path that works. `hopeful` says that the rows are likely to be all good."""
    if not len(rows):
        return Result()
    for path in _paths(writer, job, len(rows), hopeful):
        if (faults := attempt(path, writer, job, rows)) is not None:
            return Result(faults)
    return writer.loop(job, rows)


def attempt(path: Path, writer: Writer, job: Job, rows: pa.Table) -> Faults | None:
    """Takes a path, and undoes all that it did if it is refused or cannot vouch for the result."""
    try:
        with writer.session.savepoint("redrive_set") as undo:
            if (faults := path(writer, job, rows)) is None:
                undo()
            return faults
    except Rejected as error:  # Even a missing right or column may be one that only a screen needs.
        if error.temporary or not writer.session.in_transaction():
            raise
        return None


def _paths(writer: Writer, job: Job, count: int, hopeful: bool) -> list[Path]:
    table = writer.table
    if job.returning or job.in_turn or not table.predictable:
        return []
    paths: list[Path] = []
    if job.operation is Operation.INSERT and hopeful and writer.checks_foreign_keys:
        paths.append(_load)
    upserts = job.operation is Operation.UPSERT and table.is_unique(job.key) and table.readable
    if upserts and count > FEW_ROWS and writer.fills is not False and writer.checks_foreign_keys:
        paths.append(_fill)
    if upserts and count > FEW_ROWS and hopeful and writer.merges(job):
        paths.append(_merge)
    if count > FEW_ROWS and table.readable and writer.stages:
        paths.append({Operation.INSERT: _insert, Operation.DELETE: _delete}.get(job.operation, _update))
    return paths


def _load(writer: Writer, job: Job, rows: pa.Table) -> Faults:
    # Bad rows seldom come alone, so a small first part often spares loading and undoing all the rest.
    first = len(rows) if writer.has_loaded else _TRIAL_ROWS
    writer.has_loaded = False
    writer.load(rows.slice(0, first))
    if len(rows) > first:
        writer.load(rows.slice(first))
    writer.has_loaded = True
    return {}


def _fill(writer: Writer, job: Job, rows: pa.Table) -> Faults | None:
    """Upserts into a table that was empty are most likely inserts. Its unique key refuses any that is not."""
    filling = writer.fills or not writer.session.rows(f"select 1 from {writer.table.name.sql} limit 1")
    writer.fills = False
    if not filling:
        return None
    _load(writer, job, rows)
    writer.fills = True
    return {}


def _merge(writer: Writer, job: Job, rows: pa.Table) -> Faults:
    writer.merge(job, rows)
    return {}


def _insert(writer: Writer, job: Job, rows: pa.Table) -> Faults | None:
    uniques, hidden = _uniques(writer, job)
    writer.stage(_screened(writer, job, rows, uniques))
    dependent = {position for u in uniques for position in screens.repeats(writer, rows, u.columns)}
    if dependent and hidden:
        return None
    found = _apart_from(dependent, _refused(writer, job, uniques))
    if (faults := _confirmed(writer, job, rows, found)) is None:
        return None
    if len(good := without(rows, dependent | faults.keys())):
        writer.load(good)
    if len(dependent) > FEW_ROWS:  # Most likely each repeats a row that is stored by now.
        writer.stage(_screened(writer, job, only(rows, dependent), uniques))
        if _all(found := _refused(writer, job, uniques)) == dependent:
            late = _confirmed(writer, job, rows, found)
            return None if late is None else faults | late
    late = _one_at_a_time(writer, job, rows, dependent)
    if len(late) < len(dependent) and writer.table.generates_ids(job.columns):
        return None
    return faults | late


def _refused(writer: Writer, job: Job, uniques: Sequence[Unique]) -> list[Suspects]:
    """Find, for each constraint, the staged rows whose insert it may refuse now."""
    stored = (screens.duplicates(unique, screens.stored(writer, unique.columns)) for unique in uniques)
    return [*screens.violations(writer, job), *stored]


def _update(writer: Writer, job: Job, rows: pa.Table) -> Faults | None:
    """An update or an upsert."""
    uniques, hidden = _uniques(writer, job)
    if hidden or any(writer.table.storage[name].fixed for name in job.changing):
        return None
    merges = writer.merges(job)
    writer.stage(_screened(writer, job, rows, uniques) if merges else rows)
    doubtful, broken = _screen_updates(writer, job, rows, uniques)
    absent = set(screens.absent(writer, job.key))
    if job.operation is Operation.UPDATE:
        broken = _apart_from(absent, broken)
    left = doubtful | _all(broken)
    new = absent - left
    if merges:
        writer.merge(job, without(rows, left))
    else:
        if job.changing and len(new) + len(left) < len(rows):
            writer.update(job, _leaving(left))
        if new and job.operation is Operation.UPSERT:
            writer.load(only(rows, new))
    overtaken: set[int] = set()  # If these are inserted after all, they get their ids too late.
    if new and doubtful and job.operation is Operation.UPSERT and writer.table.generates_ids(job.columns):
        overtaken = doubtful.intersection(screens.absent(writer, job.key))
    if (faults := _confirmed(writer, job, rows, broken)) is None:
        return None
    if job.operation is Operation.UPDATE:
        faults |= dict.fromkeys(new, MISSING)
    faults |= _one_at_a_time(writer, job, rows, doubtful)
    return faults if overtaken <= faults.keys() else None


def _screen_updates(
    writer: Writer, job: Job, rows: pa.Table, uniques: Sequence[Unique]
) -> tuple[set[int], list[Suspects]]:
    """The rows that must be tried in turn, and for each constraint those of the rest that it may refuse."""
    doubtful = {*screens.repeats(writer, rows, job.key), *screens.ambiguous(writer, job.key)}
    broken: list[Suspects] = []
    for unique in uniques:
        doubtful.update(screens.repeats(writer, rows, unique.columns))
        if takers := screens.holders(writer, unique.columns, job.key, unless=job.key):
            # Whether a value is free by then depends on the row that gives it up. With none, it is not.
            givers = screens.holders(writer, job.key, job.key, unless=unique.columns)
            contested = set(takers.values()) & set(givers.values())
            doubtful.update(at for at, holder in (*takers.items(), *givers.items()) if holder in contested)
            broken.append(screens.duplicates(unique, takers))
    for found in screens.violations(writer, job):
        if job.keep_on_null:
            doubtful.update(found.positions)
        elif found.positions:  # An update may be let off a constraint that the stored row breaks already.
            broken.append(found)
            doubtful.update(found.positions.intersection(screens.unchanged(writer, job, found.columns)))
    return doubtful, _apart_from(doubtful, broken)


def _delete(writer: Writer, job: Job, rows: pa.Table) -> Faults | None:
    if not writer.checks_foreign_keys:
        return None
    writer.stage(rows)
    ambiguous = screens.ambiguous(writer, job.key)
    writer.delete(job, _leaving(ambiguous))
    return dict.fromkeys(ambiguous, SEVERAL)


def _uniques(writer: Writer, job: Job) -> tuple[list[Unique], bool]:
    """The unique keys on which rows may clash and that can be screened, and whether there are others."""
    screened, hidden = [], False
    for unique in writer.table.uniques:
        names = set(unique.columns)
        if not unique.plain or any(writer.table.columns[name].computed for name in names):
            hidden = True
        elif names.isdisjoint(job.columns) or (job.key and names.issuperset(job.key)):
            continue
        elif names.issubset(job.columns) and not (job.keep_on_null and len(names) > 1):
            screened.append(unique)
        else:
            hidden = True
    return screened, hidden


def _screened(writer: Writer, job: Job, rows: pa.Table, uniques: Sequence[Unique]) -> pa.Table:
    """Just the columns that the screens look at."""
    constraints = (uniques, screens.checks(writer, job), screens.foreign_keys(writer, job))
    names = set(job.key).union(*(each.columns for some in constraints for each in some))
    return rows.select(["pos", *(writer.table.slots[name] for name in job.columns if name in names)])


def _confirmed(writer: Writer, job: Job, rows: pa.Table, found: Sequence[Suspects]) -> Faults | None:
    """Return the faults of the suspects, or None if the database takes one of them after all.

    The database judges each suspect itself, unless it is certain to fail. Rows that are certain to break
    the same constraints share the words that one of them gets, if those name one of these constraints.
    """
    uncertain = _all([each for each in found if not each.certain])
    broken: dict[int, int] = defaultdict(int)  # A bit for each constraint.
    for bit, each in enumerate(found):
        for position in each.positions - uncertain:
            broken[position] |= 1 << bit
    samples = {bits: position for position, bits in broken.items()}
    asked = uncertain.union(samples.values())
    faults = _one_at_a_time(writer, job, rows, asked)
    if len(faults) < len(asked):
        return None
    shared = {
        bits: faults[sample]
        for bits, sample in samples.items()
        if any(faults[sample].constraint in each.names for each in found if sample in each.positions)
    }
    faults |= {position: shared[bits] for position, bits in broken.items() if bits in shared}
    rest = broken.keys() - faults.keys()
    faults |= _one_at_a_time(writer, job, rows, rest)
    return faults if rest <= faults.keys() else None


def _all(found: Sequence[Suspects]) -> set[int]:
    return set[int]().union(*(each.positions for each in found))


def _apart_from(positions: set[int], found: Sequence[Suspects]) -> list[Suspects]:
    return [each._replace(positions=each.positions - positions) for each in found]


def _one_at_a_time(writer: Writer, job: Job, rows: pa.Table, positions: Collection[int]) -> Faults:
    return writer.loop(job, only(rows, positions)).faults if positions else {}


def _leaving(positions: Collection[int]) -> str:
    return f"s.pos not in ({','.join(map(str, positions))})" if positions else "true"
