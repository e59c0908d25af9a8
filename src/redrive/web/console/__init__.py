"""The console: pages rendered on the server, a module for each screen."""

from fastapi import APIRouter

from redrive.web.console import (
    accounts,
    assets,
    fix,
    history,
    imports,
    inbox,
    integration,
    jobs,
    model,
    monitor,
    overview,
    records,
    replays,
    runs,
    settings,
    snapshots,
)

router = APIRouter()
for screen in (
    accounts,
    assets,
    fix,
    history,
    imports,
    inbox,
    integration,
    jobs,
    model,
    monitor,
    overview,
    records,
    replays,
    runs,
    settings,
    snapshots,
):
    router.routes += screen.router.routes
