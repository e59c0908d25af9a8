"""All outbound HTTP: credentials, pace and redirects, on a private event loop behind a synchronous face."""

from __future__ import annotations

import asyncio
import ssl
import sys
import threading
from collections.abc import Coroutine
from concurrent.futures import Future
from datetime import UTC, datetime
from functools import cached_property, lru_cache
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from yarl import URL

from redrive.connectors.connection import Site
from redrive.connectors.files.local import locate
from redrive.connectors.http.exchange import (
    Answer,
    NoAnswer,
    Request,
    Response,
    backoff,
    may_pass_later,
    pause_asked,
    redirected,
    same_origin,
)
from redrive.connectors.http.locations import of_account
from redrive.connectors.http.oauth2 import Tokens, basic_credentials
from redrive.connectors.http.pace import Pace
from redrive.connectors.http.settings import Auth, Basic, HttpSettings
from redrive.connectors.http.sharing import shared_by
from redrive.connectors.http.wording import SECRET_NAME, Wording
from redrive.model.errors import IntegrationError

if TYPE_CHECKING:
    from redrive.connectors.http.wire import Wire

T = TypeVar("T")

_MAX_REDIRECTS = 10
_READ_TRIES = 3
_READ_TRIES_WHEN_THROTTLED = 8
"""Their waits add up to over a minute, which is the window of most rate limits."""


class Watch(Protocol):
    """Told exactly when a request is at risk, which it is not while it waits for its turn or for a token."""

    async def leaving(self) -> None: ...

    def bounced(self) -> None:
        """It came back unapplied, and may leave again."""


class Client:
    """Coroutines run on the client's own loop: hand them to `run` or `start`."""

    def __init__(self, settings: HttpSettings, site: Site) -> None:
        url = URL(settings.url)
        self.base = url.with_user(None).with_fragment(None)
        self.host = str(self.base.host_port_subcomponent)
        self.location = of_account(settings, site)
        self.concurrency = settings.concurrency
        self.wording = Wording(site)
        self._timeout = settings.timeout.total_seconds()
        self._headers = _fixed_headers(settings, url, self.wording)
        self._proxy = URL(settings.proxy) if settings.proxy else None
        self.wording.hide(self._proxy.password if self._proxy else None)
        self._trust = _trusting(site.root, settings.ca_file) if settings.ca_file else None
        shared = shared_by(site.state, settings)
        self._tokens = None
        if oauth2 := settings.auth and settings.auth.oauth2:
            self._tokens = Tokens(
                oauth2, site.state, shared, self.wording, lambda request: self._wire.exchange(request)
            )
        self._pace = Pace(self.host, settings.spacing.total_seconds(), site.state, shared)
        self._slots = shared.slots
        self._starting = threading.Lock()
        self._loop: asyncio.AbstractEventLoop | None = None

    def start(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        with self._starting:
            if self._loop is None:
                self._loop = _new_loop()
                self._thread = threading.Thread(target=self._loop.run_forever, name="http", daemon=True)
                self._thread.start()
        return asyncio.run_coroutine_threadsafe(work, self._loop)

    def run(self, work: Coroutine[Any, Any, T]) -> T:
        future = self.start(work)
        try:
            return future.result()
        finally:
            future.cancel()

    def check(self) -> None:
        self.run(self._check())

    def close(self) -> None:
        if loop := self._loop:
            self.run(self._close())
            loop.call_soon_threadsafe(loop.stop)
            self._thread.join()
            loop.close()
            self._loop = None

    def url(self, path: str) -> URL:
        """The address of an encoded path, with its query, below the connection's own."""
        return _below(self.base, path)

    async def send(self, request: Request, watch: Watch | None = None) -> Answer:
        """Follows redirects and renews a refused token, but retries nothing else.

        Raises IntegrationError, with nothing applied, if no token is to be had or the server wants a
        long pause.
        """
        renewed, redirects = False, 0
        async with self._slots:
            while True:
                answer, token = await self._send_once(request, watch)
                if isinstance(answer, NoAnswer) or answer.ok:
                    return answer
                self._pace.pause(pause_asked(answer, datetime.now(UTC)))
                if answer.status == 401 and self._tokens and token and not renewed:
                    self._tokens.refused(token)
                    renewed = True
                elif redirects < _MAX_REDIRECTS and (moved := redirected(request, answer)):
                    request, redirects = moved, redirects + 1
                else:
                    return answer
                if watch:
                    watch.bounced()

    async def read(self, url: URL, what: str, *, may_be_absent: bool = False) -> Response:
        """A successful GET, or else IntegrationError with a message that starts with `what`."""
        for tries in count(1):
            answer = await self.send(Request("GET", url))
            if isinstance(answer, Response) and (answer.ok or (may_be_absent and answer.status == 404)):
                return answer
            if isinstance(answer, Response) and answer.throttled and tries < _READ_TRIES_WHEN_THROTTLED:
                self.back_off(answer, tries)
            elif tries >= _READ_TRIES or not may_pass_later(answer):
                break
        raise IntegrationError(f"{what} {self.wording.of(answer)}", temporary=may_pass_later(answer))

    def back_off(self, throttle: Response, tries: int) -> None:
        """Pause the connection for a request that has been throttled so many times."""
        self._pace.pause(backoff(throttle, tries))

    async def _send_once(self, request: Request, watch: Watch | None) -> tuple[Answer, str | None]:
        token = None
        trusted = same_origin(request.url, self.base)
        if trusted and self._tokens:
            # Also ahead of the turn, or requests would bunch up behind a renewal and break the rate.
            await self._tokens.current()
        await self._pace.turn()
        if trusted:
            headers = {**request.headers, **self._headers}
            if self._tokens:
                token = await self._tokens.current()
                headers["Authorization"] = f"Bearer {token}"
            request = Request(request.method, self._with_base_query(request.url), request.body, headers)
        if watch:
            await watch.leaving()
        return await self._wire.exchange(request), token

    def _with_base_query(self, url: URL) -> URL:
        """A key in the connection's URL is needed on every request, but links seldom repeat it."""
        if not self.base.raw_query_string:
            return url
        return url.extend_query([item for item in self.base.query.items() if item[0] not in url.query])

    @cached_property
    def _wire(self) -> Wire:
        from redrive.connectors.http.wire import Wire  # aiohttp takes a fifth of a second to import.

        return Wire(self._timeout, self._proxy, self._trust)

    async def _check(self) -> None:
        if failure := await self._wire.reach(self.base):
            raise IntegrationError(f"A request to {self.host} {failure.problem}.", temporary=True)
        if self._tokens:
            await self._tokens.current()

    async def _close(self) -> None:
        if self._tokens:
            await self._tokens.close()
        leftovers = asyncio.all_tasks() - {asyncio.current_task()}
        for task in leftovers:
            task.cancel()
        await asyncio.gather(*leftovers, return_exceptions=True)
        await self._wire.close()
        del self._wire


def _trusting(root: Path, ca_file: str) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=locate(root, ca_file))
    except (OSError, ValueError):
        raise IntegrationError(f"The ca_file {ca_file} cannot be read as PEM certificates.") from None


def _new_loop() -> asyncio.AbstractEventLoop:
    if sys.platform == "win32":
        return asyncio.new_event_loop()
    import uvloop

    return uvloop.new_event_loop()


@lru_cache(maxsize=16)  # Most targets send every record to one address, and a URL keeps what it has parsed.
def _below(base: URL, path: str) -> URL:
    path, _, query = path.partition("?")
    return URL.build(
        scheme=base.scheme,
        authority=base.raw_authority,
        path=f"{base.raw_path.rstrip('/')}/{path.lstrip('/')}" if path else base.raw_path,
        query_string="&".join(filter(None, (base.raw_query_string, query))),
        encoded=True,
    )


def _fixed_headers(settings: HttpSettings, url: URL, wording: Wording) -> dict[str, str]:
    """The headers that never change, once their secrets are hidden from messages."""
    headers = {name.title(): value for name, value in settings.headers.items()}
    auth = settings.auth
    if auth is None and (url.user or url.password):
        auth = Auth(basic=Basic(username=url.user or "", password=url.password or ""))
    if auth and auth.bearer:
        headers["Authorization"] = f"Bearer {auth.bearer}"
    if auth and auth.basic:
        headers["Authorization"] = f"Basic {basic_credentials(auth.basic.username, auth.basic.password)}"
        wording.hide(auth.basic.password or auth.basic.username)
    for name, value in (*headers.items(), *url.query.items()):
        if SECRET_NAME.search(name):
            wording.hide(value.rpartition(" ")[2])
    return headers
