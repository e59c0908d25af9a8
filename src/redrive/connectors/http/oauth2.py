"""OAuth2 access tokens, by the client credentials grant or a refresh token."""

import asyncio
import hashlib
from base64 import b64encode
from collections.abc import Awaitable, Callable
from pathlib import Path
from time import monotonic
from urllib.parse import quote_plus, urlencode

import msgspec
from filelock import AsyncFileLock
from yarl import URL

from redrive.connectors.http.exchange import Answer, NoAnswer, Request, Response, may_pass_later
from redrive.connectors.http.settings import OAuth2
from redrive.connectors.http.sharing import AccessToken, Shared
from redrive.connectors.http.wording import Wording
from redrive.connectors.json_text import JsonError
from redrive.connectors.private_files import save_privately
from redrive.model.errors import IntegrationError

_LOCK_SECONDS = 120
_LONGEST_USE = 15 * 60
"""Seconds. A token may not say when it expires, and rights that are granted later need a new one."""

_ADVICE = "Check the connection's oauth2 settings."


class _Grant(msgspec.Struct):
    access_token: str = ""
    expires_in: float | None = None
    refresh_token: str | None = None
    error: str | None = None
    """Some servers refuse with a 200."""


def basic_credentials(username: str, password: str) -> str:
    return b64encode(f"{username}:{password}".encode()).decode()


class Tokens:
    def __init__(
        self,
        settings: OAuth2,
        state: Path,
        shared: Shared,
        wording: Wording,
        post: Callable[[Request], Awaitable[Answer]],
    ) -> None:
        self._settings = settings
        self._shared = shared
        self._wording = wording
        self._post = post
        self._url = URL(settings.token_url)
        # Named for the configured token, so that configuring a new one leaves the old chain behind.
        chain = f"{settings.token_url} {settings.client_id} {settings.refresh_token}"
        self._rotated = state / f"refresh-token-{hashlib.sha256(chain.encode()).hexdigest()[:16]}"
        self._secret_in_header = settings.client_secret is not None
        self._renewal: asyncio.Task[str] | None = None
        wording.hide(settings.client_secret)
        wording.hide(settings.refresh_token)

    async def current(self) -> str:
        if (token := self._shared.token) and monotonic() < token.good_until:
            self._wording.hide(token.text)  # Another run may have fetched it.
            return token.text
        if self._renewal is None or self._renewal.done():
            self._renewal = asyncio.create_task(self._renew())
        # Shielded, because a renewal that is cut off may lose the only copy of a rotated refresh token.
        return await asyncio.shield(self._renewal)

    def refused(self, token: str) -> None:
        """However many requests report the same token, it is renewed once."""
        if (held := self._shared.token) and held.text == token:
            self._shared.token = None

    async def close(self) -> None:
        if self._renewal:
            await asyncio.gather(self._renewal, return_exceptions=True)

    async def _renew(self) -> str:
        asked_at = monotonic()
        if self._settings.refresh_token:
            grant = await self._refresh(self._settings.refresh_token)
        else:
            grant = await self._ask({"grant_type": "client_credentials"})
        life = min(grant.expires_in or _LONGEST_USE, _LONGEST_USE)
        self._shared.token = AccessToken(grant.access_token, asked_at + life - min(60, life / 10))
        return grant.access_token

    async def _refresh(self, configured: str) -> _Grant:
        try:
            self._rotated.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            # Two runs that spend one refresh token at once can get the whole chain revoked.
            async with AsyncFileLock(self._rotated.with_suffix(".lock"), timeout=_LOCK_SECONDS, mode=0o600):
                token = self._rotated.read_text() if self._rotated.exists() else configured
                self._wording.hide(token)
                grant = await self._ask({"grant_type": "refresh_token", "refresh_token": token})
                if grant.refresh_token and grant.refresh_token != token:
                    save_privately(self._rotated, grant.refresh_token.encode())
                return grant
        except OSError as error:
            raise IntegrationError(f"The OAuth2 refresh token cannot be kept: {error}") from None

    async def _ask(self, form: dict[str, str]) -> _Grant:
        answer = await self._post(self._request(form))
        if isinstance(answer, Response) and answer.status in (400, 401, 403) and self._settings.client_secret:
            # Servers differ on where the client's secret goes, and none of them says so in advance.
            self._secret_in_header = not self._secret_in_header
            second = await self._post(self._request(form))
            answer = answer if _refuses_the_client(second) else second
        elif may_pass_later(answer) and not _asks_for_a_pause(answer):
            answer = await self._post(self._request(form))
        asking = f"The request for an OAuth2 token from {self._url.host}"
        if isinstance(answer, NoAnswer) or not answer.ok:
            temporary = may_pass_later(answer)
            advice = "" if temporary else f" {_ADVICE}"
            raise IntegrationError(f"{asking} {self._wording.of(answer)}{advice}", temporary=temporary)
        try:
            grant = msgspec.json.decode(answer.document(), type=_Grant, strict=False)
        except (msgspec.DecodeError, UnicodeError, JsonError):
            grant = _Grant()
        if grant.error and not grant.access_token:
            refusal = self._wording.excerpt(grant.error)
            raise IntegrationError(f"{asking} was refused: {refusal}. {_ADVICE}")
        if not (grant.access_token and grant.access_token.isprintable()):
            raise IntegrationError(f"{asking} was answered without an access_token. Check token_url.")
        self._wording.hide(grant.access_token)
        self._wording.hide(grant.refresh_token)
        return grant

    def _request(self, form: dict[str, str]) -> Request:
        settings = self._settings
        fields = {**form, "scope": settings.scope, **settings.params}
        headers = {"Content-Type": "application/x-www-form-urlencoded"}
        if self._secret_in_header and settings.client_secret:
            pair = basic_credentials(quote_plus(settings.client_id), quote_plus(settings.client_secret))
            self._wording.hide(pair)
            headers["Authorization"] = f"Basic {pair}"
        else:
            fields |= {"client_id": settings.client_id, "client_secret": settings.client_secret}
        body = urlencode({name: value for name, value in fields.items() if value is not None})
        return Request("POST", self._url, body.encode(), headers)


def _refuses_the_client(answer: Answer) -> bool:
    """RFC 6749 has a 400 for this too, where the secret came in the form."""
    return isinstance(answer, Response) and (answer.status == 401 or b"invalid_client" in answer.body)


def _asks_for_a_pause(answer: Answer) -> bool:
    return isinstance(answer, Response) and (answer.status == 429 or "Retry-After" in answer.headers)
