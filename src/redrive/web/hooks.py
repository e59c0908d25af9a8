"""`POST /hooks/NAME` and `POST /hooks/NAME/TOKEN`."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from http import HTTPStatus

from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from redrive.access.calls import LARGEST_BODY, Call, Refused, too_large, unavailable
from redrive.jobs.worker import Worker
from redrive.web.intake import Intake

PREFIX = "/hooks/"
MOST_BYTES_HELD = 10 * LARGEST_BODY
BODY_SECONDS = 60
RETRY_SECONDS = 30


def app(worker: Worker) -> ASGIApp:
    """For the paths under `PREFIX`. A router and its middleware would cost more than storing the event."""
    intake, bodies = Intake(worker), _Bodies()

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        response = await answer(Request(scope, receive))
        await response(scope, receive, send)

    async def answer(request: Request) -> Response:
        if request.method != "POST":
            refusal = {"error": "Method Not Allowed."}
            return JSONResponse(refusal, HTTPStatus.METHOD_NOT_ALLOWED, {"Allow": "POST"})
        flow, _, token = request["path"].removeprefix(PREFIX).rstrip("/").partition("/")
        try:
            # Every body is read first, so that when the answer comes does not tell which flows exist.
            async with bodies.of(request) as body:
                run = await intake.store(Call(flow, token, dict(request.headers.items()), body))
        except Refused as refused:
            later = refused.status == HTTPStatus.SERVICE_UNAVAILABLE
            headers = {"Retry-After": str(RETRY_SECONDS)} if later else None
            return JSONResponse({"error": str(refused)}, refused.status, headers)
        return Response(b'{"run": %d}' % run, HTTPStatus.ACCEPTED, media_type="application/json")

    return serve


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
