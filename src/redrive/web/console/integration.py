"""An integration's frame, with its switch and its tabs Log and Replays."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Form, Request, Response

from redrive.model.errors import NotFoundError
from redrive.model.views import Integration
from redrive.project import Project
from redrive.web.api.choosing import Text
from redrive.web.console import pages
from redrive.web.console.filters import Filters, RunFilters
from redrive.web.guard import AsOperator, AsViewer

router = APIRouter(prefix="/integrations/{name}")


def frame(project: Project, name: str) -> dict[str, Any]:
    """What integration.html needs. An integration whose file is gone is known by its history."""
    try:
        return {"integration": project.integration(name), "deleted": False}
    except NotFoundError:
        if not (last := next(project.runs(integration=name, limit=1), None)):
            raise
    gone = Integration(
        name, None, last.owner, last.folder, False, None, last_run=last, next_run_at=None, unresolved=0
    )
    return {"integration": gone, "deleted": True}


@router.get("/log")
def log(request: Request, project: AsViewer, name: Text, filters: Filters) -> Response:
    return _listed(request, project, "log.html", name, filters)


@router.get("/replays")
def replays(request: Request, project: AsViewer, name: Text, filters: Filters) -> Response:
    return _listed(request, project, "replays.html", name, filters, kind="original")


@router.post("/switch")
def switch(
    request: Request,
    project: AsOperator,
    name: Text,
    position: Annotated[Literal["on", "off"], Form()],
    back: pages.Back = "/",
) -> Response:
    (project.on if position == "on" else project.off)(name)
    return pages.redirect(request, back, f"{name} is {position}.")


def _listed(
    request: Request, project: Project, template: str, name: str, filters: RunFilters, kind: str | None = None
) -> Response:
    values = frame(project, name)
    chosen: dict[str, Any] = filters.for_runs(pages.zone_of(request)) | {"integration": name, "kind": kind}
    page = project.history.runs(after=filters.after or None, **chosen)
    return pages.render(request, template, page=page, filters=filters, chosen=chosen, **values)
