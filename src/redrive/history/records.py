"""Records with their values and errors, by run, then by object, then by number."""

import json
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import repeat
from typing import Any

from pyroaring import BitMap

from redrive.history import paging
from redrive.history.errors import Span, Standings, errors
from redrive.history.search import walk, walk_from
from redrive.history.stretches import Place, Stretch
from redrive.history.values import TEXT_FIELD, of_event, shown
from redrive.ledger import groups, runs
from redrive.ledger.chosen import Chosen
from redrive.ledger.groups import Group
from redrive.ledger.ledger import Ledger
from redrive.ledger.messages import Messages
from redrive.ledger.snapshots import Saved, Snapshot, read_many
from redrive.model.outcomes import SYNC_CONFLICTS, ConflictMemo
from redrive.model.refs import Ref
from redrive.model.selection import RunFilter, Selection, parse_record
from redrive.model.statuses import Status
from redrive.model.views import Attempt, Edit, Page, Record, Versions

SEARCH_SECONDS = 0.04
"""After this long, a page of a search ends where it has got to."""

_UNTRIED = (Status.PENDING, Status.SKIPPED)

_Content = tuple[str | None, int | None, dict[str, Any] | None, Edit | None]
"""A record's file, line, values and edit."""


def find(ledger: Ledger, selection: Selection, search: str | None) -> Iterator[Record]:
    """A bad selection raises now, and not at the first record."""
    found = walk(Chosen(ledger, selection), search)
    return (record for some in found for record in _records(ledger, some))


def page(
    ledger: Ledger, selection: Selection, search: str | None, after: str | None, limit: int
) -> Page[Record]:
    chosen, start = Chosen(ledger, selection), Place(*paging.place(after, 3) if after else ())
    stretches, following = _filled(chosen, search, start, paging.checked(limit))
    items = list(_records(ledger, stretches))
    total = len(items) if not (after or following) else None if search else chosen.count()
    return Page(items, paging.mark(*following) if following else None, total)


def locate(ledger: Ledger, run: int, record: str) -> Ref:
    """Raises UsageError if the run has no such record."""
    original, (object, number) = runs.get(ledger, runs.get(ledger, run).origin), parse_record(record)
    groups.check_names(original, Selection(RunFilter((original.id,)), records={object: [number]}))
    return Ref(original.id, object, number)


def attempts(ledger: Ledger, selection: Selection) -> list[Attempt]:
    original = RunFilter((runs.get(ledger, selection.runs.ids[0]).origin,))
    history = [
        (group, numbers)
        for current, numbers in Chosen(ledger, Selection(original, records=selection.records)).groups()
        for group in groups.history(ledger, current.piece)
        if numbers[0] in group.numbers and group.status is not Status.PENDING
    ]
    messages = Messages(ledger, (group for group, _ in history))
    return [
        Attempt(group.run, group.made_at, group.made_by, group.status, errors(messages, group, numbers)[0])
        for group, numbers in history
    ]


def _filled(
    chosen: Chosen, search: str | None, start: Place, room: int
) -> tuple[list[Stretch], Place | None]:
    """The stretches of a page, and where the next one starts."""
    taken: list[Stretch] = []
    deadline = time.monotonic() + SEARCH_SECONDS
    for some in walk_from(chosen, search, start, room + 1):
        if isinstance(some, Place):
            if time.monotonic() >= deadline:
                return taken, some
            continue
        for stretch in some:
            numbers = stretch.part.numbers
            if len(numbers) > room:
                return taken + ([stretch.only(numbers[:room])] if room else []), stretch.place(numbers[room])
            taken.append(stretch)
            room -= len(numbers)
    return taken, None


def _records(ledger: Ledger, stretches: Sequence[Stretch]) -> Iterator[Record]:
    if not stretches:
        return
    standings = Standings(ledger, stretches)
    loaded = read_many(ledger, [(each.snapshot, each.part) for each in stretches])
    for stretch, spans, saved in zip(stretches, standings.spans, loaded, strict=True):
        snapshot, versions = stretch.snapshot, _versions(ledger, spans)
        tries = _tries(standings.histories[stretch.part.piece], stretch.part.numbers, spans)
        standing = {
            number: (group, error)
            for numbers, group, fault in spans
            for number, error in zip(numbers, errors(standings.messages, fault, numbers), strict=True)
        }
        for number, content in zip(stretch.part.numbers, _contents(snapshot, saved), strict=False):
            (file, line, values, edit), (group, error) = content, standing[number]
            due = group.due if number in group.live else None
            place = (snapshot.run, snapshot.object, number, file, line)
            yield Record(*place, group.status, values, error, tries[number], due, edit, versions.get(number))


def _versions(ledger: Ledger, spans: list[Span]) -> dict[int, Versions]:
    return {
        number: Versions(**ConflictMemo(*json.loads(memo)).versions)
        for numbers, _, fault in spans
        if fault and fault.step and fault.reason in SYNC_CONFLICTS
        for number, memo in groups.memos(ledger, fault.piece, fault.step).items()
        if number in numbers
    }


def _tries(history: list[Group], chosen: BitMap, spans: list[Span]) -> Counter[int]:
    """How often each record had been tried by the time that it got the status which is shown."""
    until = {number: group.id for numbers, group, _ in spans for number in numbers}
    tried = (past for past in history if past.run and (past.was or past.status) not in _UNTRIED)
    return Counter(number for past in tried for number in past.numbers & chosen if past.id <= until[number])


def _contents(snapshot: Snapshot, saved: Saved | str | None) -> Iterator[_Content]:
    if not isinstance(saved, Saved):
        yield from repeat((None, None, None if saved is None else of_event(saved), None))
        return
    rows = zip(
        saved.files.to_pylist(), saved.lines.to_pylist(), shown(snapshot.fields, saved.values), strict=True
    )
    for position, (file, line, values) in enumerate(rows):
        edit = None
        if stored := saved.edits.get(position):
            (captured,) = shown(snapshot.fields, saved.captured.slice(position, 1))
            edit = Edit(
                len(stored.steps), stored.by, stored.at, {name: captured[name] for name in stored.values}
            )
        if fault := saved.unreadable.get(position):
            values[TEXT_FIELD] = fault.text
        yield file, line, values, edit
