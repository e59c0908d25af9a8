"""History: the runs of all integrations, with the Autoreplay switch."""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from redrive.web.console import pages
from redrive.web.console.filters import Filters
from redrive.web.guard import AsOperator, AsViewer

router = APIRouter()

_AUTOREPLAY_SERVES = {
    "default": "the integrations that ask for it",
    "on": "all integrations but those that refuse it",
    "off": "no integration",
}


@router.get("/runs")
def history(request: Request, project: AsViewer, filters: Filters) -> Response:
    zone = pages.zone_of(request)
    selects_all = filters.select == "all" and request.state.user.may("operator")
    return pages.render(
        request,
        "history.html",
        page=project.history.runs(after=filters.after or None, **filters.for_runs(zone)),
        everything=project.scope(**filters.for_records(zone)) if selects_all else None,
        filters=filters,
        zone=zone,
        choices=project.history.choices(),
        autoreplay=project.autoreplay(),
        serves=_AUTOREPLAY_SERVES,
    )


@router.post("/autoreplay")
def switch_autoreplay(
    request: Request, project: AsOperator, position: Annotated[str, Form()], back: pages.Back = "/runs"
) -> Response:
    serves = _AUTOREPLAY_SERVES[project.autoreplay(position)]
    return pages.redirect(request, back, f"Autoreplay now serves {serves}.")
