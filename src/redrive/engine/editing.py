"""What a person does to records by hand: correcting their values, or giving them up."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import groupby
from pathlib import Path

import msgspec
from pyroaring import BitMap

from redrive.connectors import registry
from redrive.connectors.connection import Site
from redrive.definitions.section import Section
from redrive.engine import refusals, replay
from redrive.engine.chores import take_turn
from redrive.engine.context import Context
from redrive.engine.refusals import Choice
from redrive.history import export
from redrive.history.values import as_cell
from redrive.ledger import changes, edits, groups, runs
from redrive.ledger.changes import Change
from redrive.ledger.edits import Values
from redrive.ledger.runs import StoredRun
from redrive.ledger.snapshots import Snapshot
from redrive.model.errors import IntegrationError, UsageError, suggest
from redrive.model.outcomes import Outcome
from redrive.model.refs import Part, Ref
from redrive.model.selection import RunFilter, Selection, parse_record
from redrive.model.source import Capture
from redrive.model.statuses import ErrorKind, Status
from redrive.model.types import Field, Form, plain_name
from redrive.model.views import Edited, Scope

Corrections = Mapping[tuple[str, int], Values]
"""By object and number, then by field, as a person would type them."""


def edit(context: Context, run: int, corrections: Corrections, *, only_changes: bool = False) -> Edited:
    """All of them or none. With `only_changes`, a record whose values are all as saved is left alone."""
    stored = runs.get(context.ledger, runs.get(context.ledger, run).origin)
    with take_turn(context, stored.integration) as turn:
        stored = runs.get(context.ledger, stored.id)
        if reason := refusals.for_snapshot(stored):
            raise UsageError(
                f"Run {stored.id} has no saved values to edit. {refusals.explain(reason, stored)}"
            )
        news = dict(_differences(context, stored, corrections, only_changes))
        edits.add(turn.lease, news, context.actor)
    return Edited(stored.id, len(news), sum(map(len, news.values())))


def edit_from(context: Context, run: int, file: Path) -> Edited:
    origin = runs.get(context.ledger, run).origin
    snapshots = Snapshot.of_run(context.ledger, origin)
    known = {plain_name(field.name) for snapshot in snapshots.values() for field in snapshot.fields}
    corrections = {}
    for row in _rows(context, file):
        if missing := [name for name in export.IDENTITY if name not in row]:
            raise UsageError(f"{file} has no column {missing[0]}. Start from: redrive records {origin} --csv")
        of, object, number = (export.unguarded(row[name]).strip() for name in export.IDENTITY)
        if of != str(origin):
            raise UsageError(f'{file} has a record of run "{of}", and you are editing run {origin}.')
        own = {plain_name(field.name) for field in snapshots[object].fields} if object in snapshots else set()
        corrections[parse_record(f"{object}:{number}")] = {
            name: export.unguarded(cell)
            for name, cell in row.items()
            if name not in export.COLUMNS and plain_name(name) not in known - own
        }
    return edit(context, origin, corrections, only_changes=True) if corrections else Edited(origin, 0, 0)


def dismiss(context: Context, selection: Selection, dry_run: bool) -> Scope:
    ledger, choices = context.ledger, []
    selection = replay.of_originals(
        ledger, replace(selection, statuses=selection.statuses - {Status.DISMISSED})
    )
    for name in replay.integrations_in(ledger, selection):
        with take_turn(context, name) as turn:
            choices.append(choice := Choice())
            news = []
            for run in replay.originals(ledger, selection, name):
                judged = [
                    (g, numbers, refusals.for_status(g))
                    for g, numbers in groups.select(ledger, run, selection)
                ]
                choice.add(run, judged)
                # A dismissal settles no doubt, so a later replay must still ask for --in-doubt.
                news += [
                    Change(Part(group.piece, numbers), Outcome(kind=kind, status=Status.DISMISSED))
                    for group, numbers, reason in judged
                    for kind in [group.kind if group.kind is ErrorKind.IN_DOUBT else None]
                    if not reason
                ]
            if not dry_run:
                changes.record(turn.lease, news, {}, context.actor)
    return refusals.scope_of(choices)


def _rows(context: Context, file: Path) -> Iterator[dict[str, str]]:
    """Through the same reader as any source, so it may come back as a spreadsheet saves it."""
    connection = registry.connect("file", Section({}), Site(file.parent, context.folder.state))
    try:
        for piece in connection.source(Section({"file": file.name})).read(Capture()):
            for position, fault in (piece.unreadable or {}).items():
                raise UsageError(f"{file} line {piece.lines and piece.lines[position]}: {fault.message}")
            for row in piece.values.to_pylist():
                yield {
                    f.name.strip(): as_cell(f, text)
                    for f, text in zip(piece.fields, row.values(), strict=True)
                }
    except IntegrationError as error:
        raise UsageError(str(error)) from None


def _differences(
    context: Context, run: StoredRun, corrections: Corrections, only_changes: bool
) -> Iterator[tuple[Ref, Values]]:
    named = {
        object: [n for _, n in records]
        for object, records in groupby(sorted(corrections), key=lambda r: r[0])
    }
    snapshots = Snapshot.of_run(context.ledger, run.id)
    for group, numbers in groups.select(context.ledger, run, Selection(RunFilter((run.id,)), records=named)):
        snapshot = snapshots[group.piece.object]
        saved = snapshot.read(Part(group.piece, BitMap(numbers)))
        for position, (number, before) in enumerate(zip(numbers, saved.values.to_pylist(), strict=True)):
            typed = {
                _field(snapshot, name): text for name, text in corrections[snapshot.object, number].items()
            }
            changed = {
                field.name: _as_saved(field, text, before[field.name])
                for field, text in typed.items()
                if (text or "") != as_cell(field, before[field.name])
            }
            # Naming an unreadable record vouches for its values, even where they stay as they are.
            if changed or (position in saved.unreadable and not only_changes):
                if refusals.for_status(group):
                    raise UsageError(f"{snapshot.object}:{number} cannot be edited: it is {group.status}.")
                yield Ref(run.id, snapshot.object, number), changed


def _field(snapshot: Snapshot, name: str) -> Field:
    exact = [field for field in snapshot.fields if field.name == name]
    alike = exact or [field for field in snapshot.fields if plain_name(field.name) == plain_name(name)]
    if len(alike) != 1:
        names = (field.name for field in snapshot.fields)
        raise UsageError(f'{snapshot.object} has no field "{name}".{suggest(name, names)}')
    return alike[0]


def _as_saved(field: Field, text: str | None, before: str | None) -> str | None:
    """Nothing means NULL. A JSON string stays a string; any other JSON value may become any."""
    if not text:
        return None
    if field.form is not Form.JSON:
        return text
    if not (before or "").startswith('"') or text.startswith('"'):
        with suppress(msgspec.DecodeError):
            msgspec.json.decode(text, type=msgspec.Raw)
            return None if text.strip() == "null" else text.strip()
    return msgspec.json.encode(text).decode()
