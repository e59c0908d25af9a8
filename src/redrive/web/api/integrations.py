"""Integrations: their health, switches and LastSyncTime."""

from dataclasses import dataclass

from redrive.model.replicas import Cursor, Reconciliation
from redrive.model.statuses import AutoreplaySwitch
from redrive.model.views import Check, Integration, Page
from redrive.web.api import routing
from redrive.web.api.choosing import Text, whole
from redrive.web.api.routing import Given
from redrive.web.guard import AsAdmin, AsOperator, AsViewer

router = routing.router("Integrations")


@dataclass(frozen=True)
class Switch:
    integration: str
    enabled: bool


@dataclass(frozen=True)
class Autoreplay:
    autoreplay: AutoreplaySwitch


class CheckRequest(Given):
    integration: Text | None = None
    """Default: all."""


class CursorMove(Given):
    value: Text | None
    """Null makes the next run read everything."""
    object: Text | None = None
    """Default: all."""


class ReconcileRequest(Given):
    repair: bool = False
    """Deliver the differences, as a run."""


@router.get("/integrations")
def list_integrations(project: AsViewer) -> Page[Integration]:
    return whole(project.integrations())


@router.get("/integrations/{name}")
def get_integration(project: AsViewer, name: str) -> Integration:
    return project.integration(name)


@router.post("/integrations/{name}/on")
def switch_on(project: AsOperator, name: str) -> Switch:
    project.on(name)
    return Switch(name, enabled=True)


@router.post("/integrations/{name}/off")
def switch_off(project: AsOperator, name: str) -> Switch:
    """Refuses its runs, replays and webhooks until it is switched on."""
    project.off(name)
    return Switch(name, enabled=False)


@router.post("/checks")
def check(project: AsOperator, body: CheckRequest | None = None) -> Page[Check]:
    """Validates definitions and tries their connections, without changing anything."""
    return whole(project.check(body.integration if body else None))


@router.get("/integrations/{name}/cursors")
def list_cursors(project: AsViewer, name: str) -> Page[Cursor]:
    """Each object's LastSyncTime."""
    return whole(project.cursors(name))


@router.put("/integrations/{name}/cursors")
def move_cursors(project: AsAdmin, name: str, body: CursorMove) -> Page[Cursor]:
    return whole(project.set_cursor(name, body.value, object=body.object))


@router.post("/integrations/{name}/reconcile")
def reconcile(project: AsOperator, name: str, body: ReconcileRequest | None = None) -> Reconciliation:
    """Compares a replication's source and target by key and content. It answers when that is done."""
    return project.reconcile(name, repair=bool(body and body.repair))


@router.get("/autoreplay")
def get_autoreplay(project: AsViewer) -> Autoreplay:
    return Autoreplay(project.autoreplay())


@router.put("/autoreplay")
def set_autoreplay(project: AsOperator, body: Autoreplay) -> Autoreplay:
    return Autoreplay(project.autoreplay(body.autoreplay))
