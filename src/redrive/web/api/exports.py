"""Whole lists, streamed, as CSV or as one JSON object a line."""

from collections.abc import Iterable, Iterator
from typing import Annotated, Any

from fastapi import Query
from fastapi.responses import StreamingResponse
from pydantic import Field

from redrive.history.pages import Format
from redrive.model.access import AuditEntry, Token, User
from redrive.model.views import Cause, Integration, Run
from redrive.model.workers import Worker
from redrive.project import Project
from redrive.web.api import routing
from redrive.web.api.accounts import AuditChoice
from redrive.web.api.choosing import Choice, Number, Text, filters
from redrive.web.api.routing import Given
from redrive.web.api.runs import RunChoice
from redrive.web.guard import AsAdmin, AsViewer

MEDIA_TYPES = {"csv": "text/csv", "jsonl": "application/x-ndjson"}

router = routing.router("Exports")
router.default_response_class = StreamingResponse
router.responses[200] = {"content": {kind: {} for kind in MEDIA_TYPES.values()}}


class Export(Given):
    format: Format = "csv"


class RunExport(Export, RunChoice):
    pass


class CauseExport(Export, Choice):
    run: list[Number] = Field(default_factory=list)


class RecordExport(CauseExport):
    search: Text | None = None


class AuditExport(Export, AuditChoice):
    pass


Plain = Annotated[Export, Query()]


@router.get("/exports/integrations")
def export_integrations(project: AsViewer, query: Plain) -> StreamingResponse:
    return _listing(project, "integrations", Integration, project.integrations(), query)


@router.get("/exports/runs")
def export_runs(project: AsViewer, query: Annotated[RunExport, Query()]) -> StreamingResponse:
    return _listing(project, "runs", Run, project.runs(**filters(query)), query)


@router.get("/exports/records")
def export_records(project: AsViewer, query: Annotated[RecordExport, Query()]) -> StreamingResponse:
    """One run's CSV can be corrected, and sent back to `/api/runs/{run}/edits`."""
    chunks = project.history.export_records(
        *query.run, format=query.format, search=query.search, **filters(query)
    )
    return _download(f"run-{query.run[0]}-records" if len(query.run) == 1 else "records", chunks, query)


@router.get("/exports/causes")
def export_causes(project: AsViewer, query: Annotated[CauseExport, Query()]) -> StreamingResponse:
    return _listing(project, "causes", Cause, project.causes(*query.run, **filters(query)), query)


@router.get("/exports/workers")
def export_workers(project: AsViewer, query: Plain) -> StreamingResponse:
    return _listing(project, "workers", Worker, project.workers(), query)


@router.get("/exports/users")
def export_users(project: AsAdmin, query: Plain) -> StreamingResponse:
    return _listing(project, "users", User, project.accounts.users(), query)


@router.get("/exports/tokens")
def export_tokens(project: AsAdmin, query: Plain) -> StreamingResponse:
    return _listing(project, "tokens", Token, project.accounts.tokens(), query)


@router.get("/exports/audit")
def export_audit(project: AsAdmin, query: Annotated[AuditExport, Query()]) -> StreamingResponse:
    entries = project.accounts.whole_audit(by=query.by, action=query.action)
    return _listing(project, "audit", AuditEntry, entries, query)


def _listing(
    project: Project, name: str, kind: type[Any], items: Iterable[object], query: Export
) -> StreamingResponse:
    return _download(name, project.history.export(kind, items, query.format), query)


def _download(name: str, chunks: Iterator[str], query: Export) -> StreamingResponse:
    """`name` goes into a header, so it is the server's own word and never a user's."""
    headers = {"Content-Disposition": f'attachment; filename="{name}.{query.format}"'}
    return StreamingResponse(chunks, headers=headers, media_type=MEDIA_TYPES[query.format])
