"""One record's details and edits."""

import re
from collections.abc import Mapping
from http import HTTPStatus
from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, Depends, Form, HTTPException, Request, Response

from redrive.engine.replication.rivals import RIVAL
from redrive.engine.sync.records import FROM
from redrive.history.values import TEXT_FIELD, as_text
from redrive.model.statuses import REPLAYABLE
from redrive.model.types import plain_name
from redrive.model.views import Record
from redrive.web.api.choosing import Id
from redrive.web.console import pages
from redrive.web.guard import AsOperator, AsViewer

router = APIRouter()

_LINE_END = re.compile(r"\r\n?|\n")


async def _typed(request: Request) -> dict[str, str]:
    return {name: text for name, text in (await request.form()).items() if isinstance(text, str)}


@router.get("/runs/{id}/records/{label:path}")
def details(request: Request, project: AsViewer, id: Id, label: str, edit: bool = False) -> Response:
    run = project.show(id)
    if run.replay_of:
        return pages.redirect(request, _address(run.replay_of, label))
    record = project.history.record(id, label)
    return pages.render(
        request,
        "repair/record.html",
        run=run,
        record=record,
        attempts=project.attempts(id, label),
        reached=project.steps(id, label),
        repairable=record.status in REPLAYABLE and record.values is not None,
        editing=edit,
    )


@router.post("/runs/{id}/records/{label:path}")
def save(
    request: Request,
    project: AsOperator,
    id: Id,
    label: str,
    typed: Annotated[dict[str, str], Depends(_typed)],
    edits: Annotated[int, Form()],
    replay: Annotated[bool, Form()] = False,
) -> Response:
    """`edits` is how many the record had when the form was shown."""
    record = project.history.record(id, label)
    changes = _changes(record.values or {}, typed)
    if changes and record.edit and record.edit.count != edits:
        raise HTTPException(
            HTTPStatus.CONFLICT,
            f"{record.edit.by} has edited this record meanwhile. Reload it, and make your change again.",
        )
    edited = project.edit(id, label, changes)
    if replay:
        return pages.redirect(request, pages.link("/replay", run=record.run, record=label))
    message = "Saved. Replay the record to send it." if edited.records else "Nothing was changed."
    return pages.redirect(request, _address(record.run, label), message)


def at_fault(record: Record) -> str | None:
    """The field that the error names. A target's column may be spelt another way."""
    column = plain_name(record.error.column or "") if record.error else ""
    return next((name for name in record.values or () if column and plain_name(name) == column), None)


def fields_in_use(record: Record) -> list[str]:
    """Name the fields to show, without a sync's NULLs for the other side and a colliding record's rival."""
    values = record.values or {}
    if FROM.name not in values:
        return [name for name in values if name != RIVAL.name]
    sides = {name.partition(".")[0] for name, value in values.items() if value is not None}
    return [name for name in values if "." not in name or name.partition(".")[0] in sides]


def _address(run: int, label: str) -> str:
    return f"/runs/{run}/records/{quote(label, safe=':')}"


def _changes(values: Mapping[str, object], typed: Mapping[str, str]) -> dict[str, str]:
    """A browser respells line ends and NULs, so a field counts only if more than that has happened to it."""
    changes = {}
    for position, (name, value) in enumerate(values.items()):
        saved, text = as_text(value), typed.get(f"field-{position}")
        if text is not None and name != TEXT_FIELD and _respelt(text) != _respelt(saved):
            changes[name] = _LINE_END.sub("\r\n" if "\r\n" in saved else "\n", text)
    return changes


def _respelt(text: str) -> str:
    return _LINE_END.sub("\n", text).replace("\0", "\N{REPLACEMENT CHARACTER}")


pages.templates.filters |= {"at_fault": at_fault, "fields_in_use": fields_in_use, "cell": as_text}
