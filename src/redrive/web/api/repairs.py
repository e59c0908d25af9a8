"""Editing, replaying, dismissing, cancelling and resolving."""

from http import HTTPStatus
from typing import Annotated, Any, Literal

from fastapi import Header, Query, Request, Response, UploadFile
from pydantic import Field

from redrive.model.views import Cancelled, Edited, Job, Page, Replay, Scope
from redrive.web import corrections
from redrive.web.api import routing
from redrive.web.api.choosing import LARGEST_PAGE, Id, Number, Selection, Text, filters
from redrive.web.api.records import Label
from redrive.web.api.routing import Given
from redrive.web.guard import AsOperator, AsViewer

router = routing.router("Repairs")


class ScopeRequest(Selection):
    in_doubt: bool = False
    """Take records whose write may have happened."""
    from_start: bool = False
    """Run all of a flow's steps again, so that their effects repeat."""
    new_target: bool = False
    """Allow another database or API than the run's own. The run is meant for that one from then on."""


class ReplayRequest(ScopeRequest):
    dry_run: bool = False


class DismissRequest(Selection):
    dry_run: bool = False


class ResolveRequest(Selection):
    keep: Literal["source", "target"]


class JobQuery(Given):
    after: Number | None = None
    limit: int = Field(50, ge=1, le=LARGEST_PAGE)


class EditRequest(Given):
    values: dict[str, Any]
    """By field. A name such as `customer.email` leads into JSON."""


@router.patch("/runs/{run}/records/{record:path}")
def edit_record(project: AsOperator, run: Id, record: Label, body: EditRequest) -> Edited:
    """Corrects saved values for the next replay. The originals are kept."""
    return project.edit(run, record, body.values)


@router.post("/runs/{run}/edits")
def edit_from_export(project: AsOperator, run: Id, file: UploadFile) -> Edited:
    """Takes the corrections in an export of the run's records, as CSV or as an .xlsx workbook."""
    return corrections.take(project, run, file)


@router.post("/scope")
def get_scope(project: AsOperator, body: ScopeRequest) -> Scope:
    """What a replay would take now, what it would refuse, and its warnings. It changes nothing."""
    return project.scope(
        *body.runs or (),
        in_doubt=body.in_doubt,
        from_start=body.from_start,
        new_target=body.new_target,
        **filters(body),
    )


@router.post(
    "/replays", responses={HTTPStatus.ACCEPTED.value: {"model": Replay, "description": "It is queued."}}
)
def replay(
    request: Request,
    response: Response,
    project: AsOperator,
    body: ReplayRequest,
    idempotency_key: Annotated[Text | None, Header()] = None,
) -> Replay:
    """Queues a replay; `Location` is its job. It answers 200 for a dry run, and if nothing was queued."""
    result = project.replay(
        *body.runs or (),
        dry_run=body.dry_run,
        in_doubt=body.in_doubt,
        from_start=body.from_start,
        new_target=body.new_target,
        background=True,
        once=idempotency_key,
        **filters(body),
    )
    if result.runs and not body.dry_run:
        routing.queued(
            request, response, f"/api/jobs/{result.job}", *{run.integration for run in result.runs}
        )
    return result


@router.get("/jobs")
def list_jobs(project: AsViewer, query: Annotated[JobQuery, Query()]) -> Page[Job]:
    """Requests to replay, newest first, with their progress."""
    jobs = project.history.jobs(query.limit, before=query.after)
    return Page(jobs, str(jobs[-1].id) if len(jobs) == query.limit else None, None)


@router.get("/jobs/{job}")
def get_job(project: AsViewer, job: Id) -> Job:
    return project.history.job(job)


@router.post("/dismissals")
def dismiss(project: AsOperator, body: DismissRequest) -> Scope:
    """Gives records up. They stay saved, and can still be replayed on request."""
    return project.dismiss(*body.runs or (), dry_run=body.dry_run, **filters(body))


@router.post("/cancellations")
def cancel(project: AsOperator, body: Selection) -> Cancelled:
    """Stops queued and running runs, and takes scheduled records back from Autoreplay."""
    return project.cancel(*body.runs or (), **filters(body))


@router.post("/resolutions")
def resolve(project: AsOperator, body: ResolveRequest) -> Replay:
    """Settles a sync's conflicts in favour of one side. It answers when that is done."""
    return project.resolve(*body.runs or (), keep=body.keep, **filters(body))
