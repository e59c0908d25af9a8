"""Puts the routes together."""

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from redrive.jobs.worker import Worker
from redrive.web import health, hooks


def build(worker: Worker) -> FastAPI:
    app = FastAPI(
        title="Redrive",
        openapi_url=None,
        redirect_slashes=False,
        exception_handlers={HTTPException: _as_json},
        # Traces would hold URLs, and so tokens, and an environment variable could send them away.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.router.routes += hooks.routes(worker)
    app.include_router(health.router(worker))
    return app


async def _as_json(request: Request, error: HTTPException) -> Response:
    return JSONResponse({"error": f"{error.detail}."}, error.status_code, error.headers)
