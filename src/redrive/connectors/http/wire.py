"""One request and its answer, with no policy. This is the only module that imports aiohttp."""

import asyncio
import os
import socket
import ssl

import aiohttp
from yarl import URL

from redrive.connectors.http.exchange import Answer, NoAnswer, Request, Response

MAX_RESPONSE_BYTES = 256 * 2**20

_IDLE_SECONDS = 1.5
"""Below common servers' own limits: a write sent just as the server hangs up would be in doubt."""


class Wire:
    """Made and used on the client's loop."""

    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        # Connecting must give up first, or a request that never left could not be told from a lost one.
        self._connect_timeout = timeout / 2
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=_IDLE_SECONDS),
            timeout=aiohttp.ClientTimeout(total=timeout, connect=self._connect_timeout),
            cookie_jar=aiohttp.DummyCookieJar(),
            headers={"User-Agent": "redrive", "Accept": "application/json"},
            max_field_size=2**16,
        )

    async def exchange(self, request: Request) -> Answer:
        try:
            async with self._session.request(
                request.method, request.url, data=request.body, headers=request.headers, allow_redirects=False
            ) as response:
                body = bytearray()
                while chunk := await response.content.readany():
                    body += chunk
                    if len(body) > MAX_RESPONSE_BYTES:
                        return NoAnswer(f"got an answer of over {MAX_RESPONSE_BYTES >> 20} MiB", sent=True)
                link = _next_link(response) if request.method == "GET" else None
                return Response(response.status, response.headers, bytes(body), request.url, link)
        except aiohttp.ClientConnectorError as error:
            return _unreachable(error.os_error)
        except (aiohttp.ConnectionTimeoutError, aiohttp.InvalidURL) as error:
            return _unreachable(error)
        except TimeoutError:
            return NoAnswer(f"got no answer within {self._timeout:g}s", sent=True, timed_out=True)
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError):
            # aiohttp's own text is left out: it can hold the URL, and so a key.
            return NoAnswer("lost its connection before a whole answer came", sent=True)

    async def reach(self, url: URL) -> NoAnswer | None:
        """Connects and hangs up, because no request is known to be harmless on every API."""
        try:
            async with asyncio.timeout(self._connect_timeout):
                _, writer = await asyncio.open_connection(url.raw_host, url.port, ssl=url.scheme == "https")
        except (OSError, UnicodeError) as error:
            return _unreachable(error)
        writer.transport.abort()
        return None

    async def close(self) -> None:
        await self._session.close()


def _next_link(response: aiohttp.ClientResponse) -> str | None:
    """Read here because aiohttp's `links` re-encodes the address, and misses `rel="next last"`."""
    for link in ",".join(response.headers.getall("Link", ())).split("<")[1:]:
        address, _, parameters = link.partition(">")
        for parameter in parameters.rstrip(", ").lower().split(";"):
            name, _, value = parameter.partition("=")
            if name.strip() == "rel" and "next" in value.strip(" \"'").split():
                return address.strip()
    return None


def _unreachable(error: Exception) -> NoAnswer:
    match error:
        case ssl.SSLCertVerificationError():
            why = f"the certificate is not trusted: {error.verify_message}"
        case ssl.SSLError():
            why = "the TLS handshake failed"
        case socket.gaierror() | ValueError():
            why = "the host's name was not found"
        case TimeoutError():
            why = "timed out"
        case OSError(errno=int(number)):
            why = os.strerror(number).lower()
        case _:
            why = "no address of the host answered"
    return NoAnswer(f"could not connect ({why})", sent=False)
