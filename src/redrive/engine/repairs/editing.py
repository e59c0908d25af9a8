"""Corrects records' saved values."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, partial

import msgspec

from redrive.engine.chores import take_turn
from redrive.engine.context import Context
from redrive.engine.repairs import refusals
from redrive.history.values import TEXT_FIELD, as_cell, as_text
from redrive.ledger import edits, groups, runs
from redrive.ledger.chosen import Chosen
from redrive.ledger.edits import Values
from redrive.ledger.runs import StoredRun
from redrive.ledger.snapshots import Saved, Snapshot
from redrive.model.errors import UsageError, suggest
from redrive.model.refs import Ref
from redrive.model.selection import RunFilter, Selection
from redrive.model.types import ABSENT, Field, Form
from redrive.model.views import Edited
from redrive.steps.matching import alike

_NESTING = ("[", "{")


@dataclass(frozen=True)
class Correction:
    values: Mapping[str, object]
    """By field, as a person would type them."""
    exported_after: int | None = None
    """For a row of an export: how many edits the record had by then. What differs from that counts."""


Corrections = Mapping[tuple[str, int], Correction]
"""By object and number."""

_Place = tuple[Field, list[str]]
"""A field, and for a name such as `customer.email` the keys that lead into its JSON."""


def edit(context: Context, run: int, corrections: Iterable[Corrections]) -> Edited:
    """All of them or none. They come some at a time, and a record's last one counts."""
    named = runs.get(context.ledger, run)
    with take_turn(context, named.integration) as turn:
        original = runs.get(context.ledger, named.origin)
        if reason := refusals.for_snapshot(original):
            raise UsageError(
                f"Run {original.id} has no saved values to edit. "
                + refusals.explain(reason, original.integration, original.id)
            )
        news: dict[Ref, Values] = {}
        for some in filter(None, corrections):
            for object, number in some:
                news.pop(Ref(original.id, object, number), None)
            news.update(_edits(context, original, some))
        edits.add(turn.lease, news, context.actor)
    return Edited(original.id, len(news), sum(map(len, news.values())))


def _edits(context: Context, run: StoredRun, corrections: Corrections) -> Iterator[tuple[Ref, Values]]:
    named: dict[str, list[int]] = {}
    for object, number in corrections:
        named.setdefault(object, []).append(number)
    snapshots = Snapshot.of_run(context.ledger, run.id)
    found = Chosen(context.ledger, Selection(RunFilter((run.id,)), records=named)).groups()
    closed = [(group, numbers) for group, numbers in found if refusals.for_status(group)]
    for part in groups.merge(found):
        snapshot = snapshots[part.piece.object]
        saved, place = snapshot.read(part), cache(partial(_place, snapshot))
        for position, captured in enumerate(saved.captured.to_pylist()):
            number = part.numbers[position]
            correction = corrections[snapshot.object, number]
            changed = _differences(place, saved, position, captured, correction)
            if changed and snapshot.source_kind == "sync":
                from redrive.engine.sync.records import require_own_fields

                require_own_fields(f"{snapshot.object}:{number}", captured, changed)
            # Naming an unreadable record vouches for its values, even where they stay as they are.
            if changed or (position in saved.unreadable and correction.exported_after is None):
                for group, numbers in closed:
                    if group.piece == part.piece and number in numbers:
                        raise UsageError(
                            f"{snapshot.object}:{number} cannot be edited: it is {group.status}."
                        )
                yield Ref(run.id, snapshot.object, number), changed


def _differences(
    place: Callable[[str], _Place], saved: Saved, position: int, captured: Values, correction: Correction
) -> Values:
    earlier = saved.edits.get(position)
    seen = {**captured, **(earlier.as_of(correction.exported_after) if earlier else {})}
    now = {**captured, **(earlier.values if earlier else {})}
    changed: dict[str, str | None] = {}
    for name, value in correction.values.items():
        text = _typed(name, value)
        if name == TEXT_FIELD and name not in captured:
            if text and position in saved.unreadable and text != saved.unreadable[position].text:
                raise UsageError(f"{TEXT_FIELD} only shows the line as it was. Correct the record's fields.")
            continue
        field, path = place(name)
        if path:
            changed[field.name] = _with_member(changed.get(field.name, now[field.name]), path, text, name)
            continue
        # An export cannot tell an absent key from null, but a caller who says None means null.
        clears = value is None and correction.exported_after is None
        if clears and field.form is Form.JSON and now[field.name] == ABSENT:
            changed[field.name] = None
        elif text != as_cell(field, seen[field.name]) and text != as_cell(field, now[field.name]):
            changed[field.name] = (
                _as_json(name, text, now[field.name]) if field.form is Form.JSON else text or None
            )
    return changed


def _typed(name: str, value: object) -> str:
    try:
        return as_text(value).encode().decode()
    except (TypeError, UnicodeError):
        raise UsageError(f"The value of {name} must be UTF-8 text, a number or JSON.") from None


def _place(snapshot: Snapshot, name: str) -> _Place:
    fields = {field.name: field for field in snapshot.fields}
    head, *path = name.split(".")
    if name not in fields and path and head in fields and fields[head].form is Form.JSON:
        return fields[head], path
    if len(found := alike(name, fields)) != 1:
        raise UsageError(f'{snapshot.object} has no field "{name}".{suggest(name, fields)}')
    return fields[found[0]], []


def _with_member(document: str | None, path: list[str], text: str, name: str) -> str | None:
    """The other members keep their text, and so every digit."""
    if not path:
        return _as_json(name, text, document)
    try:
        members = msgspec.json.decode(document or "{}", type=dict[str, msgspec.Raw])
    except msgspec.DecodeError:
        raise UsageError(
            f"{name} leads through a value that is not an object. Set that whole value."
        ) from None
    before = bytes(members.get(path[0], b"null")).decode()
    after = _with_member(None if before == "null" else before, path[1:], text, name)
    return msgspec.json.encode(members | {path[0]: msgspec.Raw(after or "null")}).decode()


def _as_json(name: str, text: str, before: str | None) -> str | None:
    """Nothing means NULL. A string stays a string; any other value may become any."""
    if not text:
        return None
    if not (before or "").startswith('"') or text.startswith('"'):
        try:
            msgspec.json.decode(text, type=msgspec.Raw)
            return None if text.strip() == "null" else text.strip()
        except (msgspec.DecodeError, RecursionError) as error:
            # A slip in a list or an object would otherwise turn it into a string, and for good.
            if (before or "").startswith(_NESTING) and text.lstrip().startswith(_NESTING):
                raise UsageError(f"The new value of {name} is not sound JSON: {error}.") from None
    return msgspec.json.encode(text).decode()
