"""Puts the routes together."""

from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.errors import ServerErrorMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from redrive.access.throttle import Throttle
from redrive.jobs.worker import Worker
from redrive.web import api, console, failures, health, hooks, login, metrics, password
from redrive.web.door import Door


def build(worker: Worker, host: str) -> ASGIApp:
    """Webhooks and `/healthz` have apps of their own: they take any Host header, and pass no door."""
    behind_the_door, webhooks = site(worker, host), hooks.app(worker)
    healthz = Starlette(routes=health.routes(worker), exception_handlers={HTTPException: _as_json})

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["path"].startswith(hooks.PREFIX):
            await webhooks(scope, receive, send)
        else:
            await (healthz if scope["path"] == "/healthz" else behind_the_door)(scope, receive, send)

    return app


def site(worker: Worker, host: str) -> FastAPI:
    """The console and the API. `host` is the name or address that the server was told to listen on."""
    app = FastAPI(
        openapi_url=None,
        redirect_slashes=False,
        middleware=[Middleware(Door), Middleware(ServerErrorMiddleware, handler=failures.answer)],
        # Traces would hold URLs, and so tokens, and an environment variable could send them away.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.worker, app.state.host, app.state.throttle = worker, host, Throttle(worker.projects.clock)
    for error in failures.EXPECTED:
        app.add_exception_handler(error, failures.answer)
    for part in (api, console, login, password, metrics):
        app.router.routes += part.router.routes  # Including them would build each a second time.
    return app


async def _as_json(request: Request, error: Any) -> Response:
    return JSONResponse({"error": f"{error.detail}."}, error.status_code, error.headers)
