"""One request and its answer, with no policy. This is the only module that imports aiohttp."""

import asyncio
import os
import socket
import ssl

import aiohttp
from yarl import URL

from redrive.connectors.http.exchange import Answer, NoAnswer, Request, Response, next_link

MAX_RESPONSE_BYTES = 256 * 2**20

_IDLE_SECONDS = 1.5
"""Below common servers' own limits: a write sent just as the server hangs up would be in doubt."""


class Wire:
    """Made and used on the client's loop."""

    def __init__(self, timeout: float, proxy: URL | None, trust: ssl.SSLContext | None) -> None:
        self._timeout = timeout
        self._proxy = proxy
        self._trust = trust or True
        # Connecting must give up first, or a request that never left could not be told from a lost one.
        self._connect_timeout = timeout / 2
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=_IDLE_SECONDS, ssl=self._trust),
            proxy=proxy,
            timeout=aiohttp.ClientTimeout(total=timeout, connect=self._connect_timeout),
            cookie_jar=aiohttp.DummyCookieJar(),
            headers={"User-Agent": "redrive", "Accept": "application/json"},
            max_field_size=2**16,
        )
        # aiohttp would send a PUT or a DELETE again unseen: outside the rate, and as if it had never left.
        self._session._retry_connection = False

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
                links = response.headers.getall("Link", ()) if request.method == "GET" else ()
                link = next_link(",".join(links))
                return Response(response.status, response.headers, bytes(body), request.url, link)
        except aiohttp.ClientProxyConnectionError as error:
            return _unreachable(error.os_error, to_proxy=True)
        except aiohttp.ClientHttpProxyError as error:
            return NoAnswer(f"could not connect (the proxy answered {error.status})", sent=False)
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
        url = self._proxy or url
        trust = self._trust if url.scheme == "https" else None
        try:
            async with asyncio.timeout(self._connect_timeout):
                _, writer = await asyncio.open_connection(url.raw_host, url.port, ssl=trust)
        except (OSError, UnicodeError) as error:
            return _unreachable(error, to_proxy=bool(self._proxy))
        writer.transport.abort()
        return None

    async def close(self) -> None:
        await self._session.close()


def _unreachable(error: Exception, *, to_proxy: bool = False) -> NoAnswer:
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
    return NoAnswer(f"could not connect{' to the proxy' if to_proxy else ''} ({why})", sent=False)
