"""The Inbox: unresolved records of all runs, by cause."""

from fastapi import APIRouter, Request, Response

from redrive.model.outcomes import AWAITS_PARENT, SYNC_CONFLICTS
from redrive.model.statuses import ErrorKind
from redrive.model.views import Cause
from redrive.web.console import pages
from redrive.web.console.selections import Chosen
from redrive.web.guard import AsViewer

router = APIRouter()

CAUSES_ON_A_PAGE = 25


@router.get("/inbox")
def inbox(request: Request, project: AsViewer, chosen: Chosen, after: str = "") -> Response:
    history = project.history
    causes = history.causes(*chosen.run, after=after or None, limit=CAUSES_ON_A_PAGE, **chosen.filters)
    return pages.render(request, "repair/inbox.html", chosen=chosen, causes=causes, choices=history.choices())


@router.get("/inbox/{id}")
def cause(
    request: Request, project: AsViewer, id: str, chosen: Chosen, search: str = "", after: str = ""
) -> Response:
    """Records of expired runs are left out, as they are in the Inbox: nothing can repair them."""
    chosen = chosen.model_copy(update={"cause": id, "state": chosen.state or "unresolved,scheduled"})
    found = next(iter(project.history.causes(*chosen.run, limit=1, **chosen.filters).items), None)
    return pages.render(
        request,
        "repair/cause.html",
        chosen=chosen,
        cause=found,
        latest=found and project.show(found.last_run),
        records=project.history.records(*chosen.run, search=search, after=after or None, **chosen.filters),
    )


def remedy(cause: Cause) -> str:
    """What puts its records right: `parent`, `resolve`, or the way that goes with its kind of error."""
    if cause.reason == AWAITS_PARENT:
        return "parent"
    if cause.reason in SYNC_CONFLICTS:
        return "resolve"
    return cause.kind or ErrorKind.TEMPORARY


pages.templates.filters["remedy"] = remedy
pages.templates.tests["awaiting_parent"] = lambda cause: cause.reason == AWAITS_PARENT
