"""An original run's snapshot: where its records stand now, and what can be done to it as a whole."""

from fastapi import APIRouter, Request, Response, UploadFile

from redrive.model.statuses import SnapshotState
from redrive.model.views import SnapshotView
from redrive.model.words import plural
from redrive.web import corrections
from redrive.web.api.choosing import Id
from redrive.web.console import pages
from redrive.web.console.replays import TOP_CAUSES
from redrive.web.guard import AsAdmin, AsOperator, AsViewer

router = APIRouter()


@router.get("/runs/{id}/snapshot")
def snapshot(
    request: Request,
    project: AsViewer,
    id: Id,
    object: str = "",
    status: str = "",
    cause: str = "",
    search: str = "",
    after: str = "",
) -> Response:
    run = project.show(id)
    if run.replay_of:
        return pages.redirect(request, f"/runs/{run.replay_of}/snapshot")
    if not run.snapshot:
        return pages.render(request, "repair/snapshot.html", run=run)
    if run.snapshot.state is SnapshotState.HALTED and not request.query_params:
        return pages.redirect(request, f"/runs/{id}/snapshot?status=halted")
    object = object or _most_in_need(run.snapshot, status)
    records = project.history.records(
        id,
        object=object or None,
        status=status or None,
        cause=cause or None,
        search=search,
        after=after or None,
    )
    return pages.render(
        request,
        "repair/snapshot.html",
        run=run,
        object=object,
        records=records,
        causes=project.history.causes(id, limit=TOP_CAUSES),
        last_replay=project.show(run.snapshot.replays[-1]) if run.snapshot.replays else None,
    )


@router.post("/runs/{id}/corrections")
def take_corrections(request: Request, project: AsOperator, id: Id, file: UploadFile) -> Response:
    edited = corrections.take(project, id, file)
    changed = f"Changed {plural(edited.values, 'value')} in {plural(edited.records, 'record')}."
    message = f"{changed} Replay to send them." if edited.values else "Nothing differs from the saved values."
    return pages.redirect(request, f"/runs/{edited.run}/snapshot", message)


@router.post("/runs/{id}/purge")
def purge(request: Request, project: AsAdmin, id: Id) -> Response:
    project.purge(id)
    return pages.redirect(request, f"/runs/{id}/snapshot", "The saved values are erased.")


def _most_in_need(snapshot: SnapshotView, status: str) -> str:
    """The first object with records of that status, or else with failed ones, or else with any to repair."""
    wanted = (status, "failed", "skipped", "scheduled", "total")
    found = (name for each in wanted for name, counts in snapshot.objects.items() if vars(counts).get(each))
    return next(found, next(iter(snapshot.objects), ""))
