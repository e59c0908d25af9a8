"""The dialogs that replay or dismiss a selection, and what came of a replay."""

import secrets
from collections.abc import Sequence
from itertools import groupby
from typing import Annotated, Any, Literal, NamedTuple

from fastapi import APIRouter, Form, Request, Response

from redrive.model.statuses import RefusalReason
from redrive.model.views import Cause, Refusal, Replay, Run, Scope
from redrive.model.words import plural
from redrive.project import Project
from redrive.web.api.choosing import Id, Text
from redrive.web.console import pages
from redrive.web.console.selections import Chosen, Confirmed, Selection
from redrive.web.guard import AsOperator, AsViewer

router = APIRouter()

TOP_CAUSES = 5
_RUNS_LOOKED_AT = 50


class Refused(NamedTuple):
    records: int
    runs: int
    first_run: int


@router.get("/replay")
@router.post("/replay/review")
def review_replay(request: Request, project: AsOperator, chosen: Chosen) -> Response:
    scope = project.scope(*chosen.run, **_request(chosen))
    return _review(request, project, "replay", chosen, scope)


@router.post("/replay/take-back")
def take_back(request: Request, project: AsOperator, chosen: Confirmed) -> Response:
    """From Autoreplay, so that the dialog can offer to replay them now."""
    project.cancel(*chosen.run, **chosen.filters | {"status": "scheduled"})
    return review_replay(request, project, chosen)


@router.post("/replay")
def replay(
    request: Request, project: AsOperator, chosen: Confirmed, once: Annotated[Text, Form()]
) -> Response:
    """`once` is new in each dialog, so that a second click gets the first one's replay."""
    started = project.replay(*chosen.run, background=True, once=once, **_request(chosen))
    for name in {run.integration for run in started.runs}:
        request.app.state.worker.dispatcher.nudge(name)
    return _to_results(request, chosen, started, "There was nothing left to replay.")


@router.get("/dismiss")
@router.post("/dismiss/review")
def review_dismissal(request: Request, project: AsOperator, chosen: Chosen) -> Response:
    scope = project.dismiss(*chosen.run, dry_run=True, **chosen.stated.filters)
    return _review(request, project, "dismiss", chosen, scope)


@router.post("/dismiss")
def dismiss(request: Request, project: AsOperator, chosen: Confirmed) -> Response:
    scope = project.dismiss(*chosen.run, **chosen.filters)
    done = f"Dismissed {plural(scope.records, 'record')}."
    return pages.redirect(
        request, _home(chosen), done if scope.records else "There was nothing left to dismiss."
    )


@router.post("/resolve")
def resolve(
    request: Request,
    project: AsOperator,
    chosen: Confirmed,
    keep: Annotated[Literal["source", "target"], Form()],
) -> Response:
    resolved = project.resolve(*chosen.run, keep=keep, **chosen.filters)
    refused = " ".join(dict.fromkeys(each.message for each in resolved.refused))
    return _to_results(request, chosen, resolved, f"Nothing was resolved. {refused}")


@router.get("/runs/{id}/records")
def outcomes(
    request: Request, project: AsViewer, id: Id, object: str = "", status: str = "", after: str = ""
) -> Response:
    """A replay's results, with the records behind one of its numbers."""
    run = project.show(id)
    if not run.replay_of:
        return pages.redirect(request, pages.link(f"/runs/{id}/snapshot", object=object, status=status))
    records = project.history.records(id, object=object or None, status=status or None, after=after or None)
    return pages.render(request, "repair/results.html", run=run, records=records, causes=None)


def results(request: Request, project: Project, run: Run) -> Response:
    """The page of a replay run. Its causes are what the original still has to repair."""
    assert run.replay_of
    causes = project.history.causes(run.replay_of, limit=TOP_CAUSES) if run.finished_at else None
    return pages.render(request, "repair/results.html", run=run, records=None, causes=causes)


def _review(request: Request, project: Project, verb: str, chosen: Selection, scope: Scope) -> Response:
    runs = [project.show(id) for id in chosen.run[:_RUNS_LOOKED_AT]]
    causes = project.history.causes(cause=chosen.cause, limit=1).items if chosen.cause else []
    return pages.render(
        request,
        "repair/review.html" if pages.is_partial(request) else "repair/review_page.html",
        verb=verb,
        chosen=chosen.stated,
        scope=scope,
        refused=_by_reason(scope.refused),
        run=runs[0] if len(runs) == 1 else None,
        cause=next(iter(causes), None),
        of_flows=verb == "replay" and _only_flows(project, chosen, [*runs, *causes]),
        once=secrets.token_urlsafe(),
        home=_home(chosen),
    )


def _request(chosen: Selection) -> Any:
    """The same keyword arguments count a replay and start it."""
    return chosen.stated.filters | chosen.model_dump(include={"in_doubt", "from_start", "new_target"})


def _only_flows(project: Project, chosen: Selection, named: Sequence[Run | Cause]) -> bool:
    names = {chosen.integration} if chosen.integration else {each.integration for each in named}
    return bool(names) and names <= {each.name for each in project.integrations() if each.kind == "flow"}


def _by_reason(refusals: Sequence[Refusal]) -> dict[RefusalReason, Refused]:
    totals = {}
    for reason, alike in groupby(sorted(refusals, key=lambda each: each.reason), lambda each: each.reason):
        found = list(alike)
        totals[reason] = Refused(
            sum(each.records for each in found), sum(each.runs for each in found), found[0].run
        )
    return totals


def _to_results(request: Request, chosen: Selection, replay: Replay, otherwise: str) -> Response:
    if not replay.runs:
        return pages.redirect(request, _home(chosen), otherwise)
    url = f"/runs/{replay.runs[0].id}" if len(replay.runs) == 1 else f"/runs?job={replay.job}"
    return pages.redirect(request, url if replay.runs[-1].finished_at else f"{url}#notifications")


def _home(chosen: Selection) -> str:
    return f"/runs/{chosen.run[0]}/snapshot" if len(chosen.run) == 1 else "/inbox"
