"""`/healthz`, for load balancers and supervisors. It needs no login, and so tells no details."""

from http import HTTPStatus

from fastapi import APIRouter
from fastapi.responses import JSONResponse

from redrive.jobs.worker import Worker


def router(worker: Worker) -> APIRouter:
    routes = APIRouter()

    @routes.api_route("/healthz", methods=["GET", "HEAD"], include_in_schema=False)
    async def health() -> JSONResponse:
        if worker.is_healthy():
            return JSONResponse({"status": "ok"})
        return JSONResponse({"status": "stalled"}, HTTPStatus.SERVICE_UNAVAILABLE)

    return routes
