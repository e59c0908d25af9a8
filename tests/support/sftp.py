"""A real SFTP server (asyncssh) on a free loopback port."""

import asyncio
import threading
from dataclasses import dataclass, field
from pathlib import Path

import pytest

USER = "vendor"
PASSWORD = "open sesame"


@dataclass
class SftpServer:
    port: int
    root: Path
    """The folder that the server shows as `/`."""
    host_keys: list[str]
    """Its public keys, as OpenSSH writes them."""
    client_key: object
    """An asyncssh key that it accepts."""
    takes_password: bool | None = True
    """With False it offers that way of logging in and refuses it, and with None it does not offer it."""
    prompts: list[dict[str, str]] = field(default_factory=list)
    """The rounds of a keyboard-interactive login, each with its prompts and their right answers."""
    answers: list[str] = field(default_factory=list)
    """What it was told at those prompts."""

    @property
    def url(self):
        return f"sftp://{USER}@127.0.0.1:{self.port}"

    @property
    def settings(self):
        """A connection that works."""
        return {"url": self.url, "password": PASSWORD, "host_key": self.host_keys[0]}


@pytest.fixture
def sftp(tmp_path_factory):
    import asyncssh

    root = tmp_path_factory.mktemp("sftp")
    host_keys = [asyncssh.generate_private_key(kind) for kind in ("ssh-ed25519", "ecdsa-sha2-nistp256")]
    client_key = asyncssh.generate_private_key("ssh-ed25519")
    connections = []

    class Server(asyncssh.SSHServer):
        def connection_made(self, connection):
            connections.append(connection)

        def password_auth_supported(self):
            return server.takes_password is not None

        def validate_password(self, username, password):
            return server.takes_password and (username, password) == (USER, PASSWORD)

        def kbdint_auth_supported(self):
            return bool(server.prompts)

        def get_kbdint_challenge(self, *_):
            self.rounds = list(server.prompts)
            return self.challenge()

        def validate_kbdint_response(self, username, responses):
            server.answers += responses
            return list(responses) == list(self.rounds.pop(0).values()) and self.challenge()

        def challenge(self):
            return not self.rounds or ("", "", "", [(prompt, False) for prompt in self.rounds[0]])

    async def start():
        return await asyncssh.listen(
            "127.0.0.1",
            0,
            server_factory=Server,
            server_host_keys=host_keys,
            authorized_client_keys=asyncssh.import_authorized_keys(client_key.export_public_key().decode()),
            sftp_factory=lambda channel: asyncssh.SFTPServer(channel, chroot=bytes(root)),
            gss_host=None,
        )

    async def stop():
        listener.close()
        for connection in connections:
            connection.abort()
            await connection.wait_closed()

    loop = asyncio.new_event_loop()
    listener = loop.run_until_complete(start())
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    public_keys = [key.export_public_key().decode().strip() for key in host_keys]
    server = SftpServer(listener.get_port(), root, public_keys, client_key)
    yield server
    asyncio.run_coroutine_threadsafe(stop(), loop).result(10)
    loop.call_soon_threadsafe(loop.stop)
    thread.join()
    loop.close()
