"""An SMTP server on loopback. Use the fixture with `from tests.support.mail import mail`."""

import asyncio
import email
import email.policy
import threading
from dataclasses import dataclass

import pytest
from aiosmtpd.smtp import SMTP


@dataclass
class Mail:
    to: list[str]
    message: email.message.EmailMessage

    @property
    def subject(self):
        return str(self.message["Subject"])

    @property
    def text(self):
        return self.message.get_body(("plain",)).get_content().replace("\r\n", "\n")


class MailServer:
    def __init__(self, tls=None):
        self._tls = tls
        self.received: list[Mail] = []
        self.connections = 0
        self.down = False
        """While it is, the server hangs up on whoever connects."""
        self.before_accepting = lambda: None
        """Called while a sender waits to hear that its mail has been taken."""
        self._loop = asyncio.new_event_loop()
        self._server = self._loop.run_until_complete(self._loop.create_server(self._answer, "127.0.0.1", 0))
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self.port = self._server.sockets[0].getsockname()[1]
        self.url = self.url_for("team@example.com")

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self._close(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def url_for(self, address):
        """The Apprise URL that sends to the address through this server."""
        return f"mailto://127.0.0.1:{self.port}?mode=insecure&from=redrive@example.com&to={address}"

    @property
    def subjects(self):
        return [each.subject for each in self.received]

    async def handle_DATA(self, server, session, envelope):
        await asyncio.to_thread(self.before_accepting)
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        self.received.append(Mail(envelope.rcpt_tos, message))
        return "250 OK"

    def _answer(self):
        self.connections += 1
        return (
            _HangingUp()
            if self.down
            else SMTP(self, hostname="localhost", tls_context=self._tls, loop=self._loop)
        )

    async def _close(self):
        self._server.close()
        sessions = asyncio.all_tasks() - {asyncio.current_task()}
        for session in sessions:
            session.cancel()
        await asyncio.gather(*sessions, return_exceptions=True)


class _HangingUp(asyncio.Protocol):
    def connection_made(self, transport):
        transport.close()


@pytest.fixture
def mail():
    with MailServer() as server:
        yield server
