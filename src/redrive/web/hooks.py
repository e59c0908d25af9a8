"""`POST /hooks/NAME` and `POST /hooks/NAME/TOKEN`."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from http import HTTPStatus

from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from redrive.access.calls import LARGEST_BODY, Call, Refused, too_large, unavailable
from redrive.jobs.worker import Worker
from redrive.web.intake import Intake

MOST_BYTES_HELD = 10 * LARGEST_BODY
BODY_SECONDS = 60
RETRY_SECONDS = 30


def routes(worker: Worker) -> list[Route]:
    """Plain routes: a signature is over the body's bytes, so FastAPI has nothing to parse."""
    intake, bodies = Intake(worker), _Bodies()

    async def hook(request: Request) -> Response:
        flow, _, token = request.path_params["address"].rstrip("/").partition("/")
        try:
            # Every body is read first, so that when the answer comes does not tell which flows exist.
            async with bodies.of(request) as body:
                run = await intake.store(Call(flow, token, dict(request.headers.items()), body))
        except Refused as refused:
            later = refused.status == HTTPStatus.SERVICE_UNAVAILABLE
            headers = {"Retry-After": str(RETRY_SECONDS)} if later else None
            return JSONResponse({"error": str(refused)}, refused.status, headers)
        return Response(b'{"run": %d}' % run, HTTPStatus.ACCEPTED, media_type="application/json")

    return [Route("/hooks/{address:path}", hook, methods=["POST"])]


class _Bodies:
    """Anyone can send a body, so there are limits on each, on its time, and on all of them together."""

    def __init__(self) -> None:
        self._held = 0

    @asynccontextmanager
    async def of(self, request: Request) -> AsyncIterator[bytes]:
        if int(request.headers.get("content-length", 0)) > LARGEST_BODY:
            raise too_large()
        size = 0
        try:
            chunks = []
            async with asyncio.timeout(BODY_SECONDS):
                async for chunk in request.stream():
                    chunks.append(chunk)
                    size += len(chunk)
                    self._held += len(chunk)
                    if size > LARGEST_BODY:
                        raise too_large()
                    if self._held > MOST_BYTES_HELD:
                        raise unavailable("The server is busy.")
            chunks = [b"".join(chunks)]
            yield chunks[0]
        except (TimeoutError, ClientDisconnect):
            raise Refused(HTTPStatus.REQUEST_TIMEOUT, "The body did not arrive whole.") from None
        finally:
            self._held -= size
