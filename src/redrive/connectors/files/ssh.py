"""Logs in to an SSH server, once it has proved to be the expected one."""

import base64
import hashlib
import hmac
import logging
import socket
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import paramiko
from paramiko.common import cMSG_SERVICE_REQUEST

from redrive.model.errors import IntegrationError
from redrive.model.outcomes import quote

# Otherwise paramiko prints a traceback for each failure that we go on to explain.
logging.getLogger("paramiko").addHandler(logging.NullHandler())


@dataclass(frozen=True)
class Login:
    host: str
    port: int
    user: str
    password: str | None = field(repr=False)
    key_file: Path | None
    passphrase: str | None = field(repr=False)
    host_key: str | None
    """A fingerprint, which takes the place of `known_hosts`."""
    known_hosts: Path
    timeout: float

    @property
    def server(self) -> str:
        """As known_hosts spells it."""
        return self.host if self.port == 22 else f"[{self.host}]:{self.port}"


class _Transport(paramiko.Transport):
    """A transport that asks for the login service once. Many servers hang up when paramiko asks again.

    paramiko's own remedy, ServiceRequestingTransport, waits for ever on a server that has hung up.
    """

    _has_asked = False

    def _send_message(self, message: paramiko.Message) -> None:
        if not self.authenticated and message.asbytes().startswith(cMSG_SERVICE_REQUEST):
            if self._has_asked:
                handler: Any = self.auth_handler
                handler._parse_service_accept(paramiko.Message(message.asbytes()[1:]))
                return
            self._has_asked = True
        super()._send_message(message)  # type: ignore[misc]


def fingerprint(key: bytes) -> str:
    return "SHA256:" + base64.b64encode(hashlib.sha256(key).digest()).decode().rstrip("=")


def log_in(login: Login) -> paramiko.Transport:
    """Raises IntegrationError for a refusal, and the library's own errors for a broken connection."""
    key = _private_key(login.key_file, login.passphrase) if login.key_file else None
    transport = _verified(login, {login.host_key} if login.host_key else _known_keys(login))
    with ExitStack() as on_failure:
        on_failure.callback(transport.close)
        _authenticate(transport, login, key)
        on_failure.pop_all()
    return transport


def _authenticate(transport: paramiko.Transport, login: Login, key: paramiko.PKey | None) -> None:
    """Try each way in turn. Some servers take any one of them, and some want a key and a password."""
    questions: list[str] = []

    def answer(title: str, instructions: str, prompts: Sequence[tuple[str, bool]]) -> list[str]:
        """Give the password at the first hidden prompt alone, since a later one wants another secret."""
        answers = []
        for prompt, is_echoed in prompts:
            answers.append("" if is_echoed or questions else login.password or "")
            if not is_echoed:
                questions.append(prompt.strip())
        return answers

    ways = [partial(transport.auth_publickey, login.user, key)] if key else []
    if login.password is not None:
        ways.append(partial(transport.auth_password, login.user, login.password, fallback=False))
        ways.append(partial(transport.auth_interactive, login.user, answer))
    for way in ways:
        with suppress(paramiko.AuthenticationException):
            way()
        if transport.is_authenticated():
            return
        if not transport.is_active():
            break
    advice = "Check the user, and password or key_file."
    if other := next((question for question in questions if question != questions[0]), None):
        advice = (
            f"After the password it asked for {quote(other)}. Use a key_file, or a user with no second step."
        )
    raise IntegrationError(f"{login.server} refused the login of {login.user}. {advice}")


def _verified(login: Login, trusted: set[str]) -> paramiko.Transport:
    """A server has keys of several types and shows one at a time, so each is asked for in turn."""
    seen: list[str] = []
    refused: list[str] = []
    while trusted or not seen:
        with ExitStack() as unless_trusted:
            connection = socket.create_connection((login.host, login.port), login.timeout)
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            transport = _Transport(connection, disabled_algorithms={"keys": refused})
            transport.banner_timeout = transport.handshake_timeout = transport.auth_timeout = login.timeout
            unless_trusted.callback(transport.close)
            try:
                transport.start_client(timeout=login.timeout)
                shown = transport.get_remote_server_key()
            except (paramiko.SSHException, EOFError, ConnectionError):
                if seen:
                    break
                raise
            if (found := fingerprint(shown.asbytes())) in trusted:
                unless_trusted.pop_all()
                transport.set_keepalive(30)
                return transport
        if found in seen:
            break
        seen.append(found)
        refused += ["rsa-sha2-512", "rsa-sha2-256"] if shown.get_name() == "ssh-rsa" else [shown.get_name()]
    source = "host_key" if login.host_key else str(login.known_hosts)
    problem = f"does not match {source}, so this may be another server" if trusted else f"is not in {source}"
    raise IntegrationError(
        f"The host key of {login.server} {problem}. Its fingerprint is {seen[0]}. "
        "If the server's owner confirms that, set it as the connection's host_key."
    )


def _known_keys(login: Login) -> set[str]:
    try:
        lines = login.known_hosts.read_text(errors="replace").splitlines()
    except FileNotFoundError:
        return set()
    except OSError as error:
        raise IntegrationError(f"Cannot read {login.known_hosts}: {error.strerror}.") from error
    known, revoked = set(), set()
    for words in map(str.split, lines):
        with suppress(ValueError, IndexError):
            if words[0] == "@revoked":
                revoked.add(fingerprint(base64.b64decode(words[3])))
            elif any(_names(name, login.server) for name in words[0].split(",")) and words[0][0] != "#":
                known.add(fingerprint(base64.b64decode(words[2])))
    return known - revoked


def _names(name: str, server: str) -> bool:
    if name.startswith("|1|"):
        _, _, salt, digest = name.split("|")
        return hmac.digest(base64.b64decode(salt), server.encode(), "sha1") == base64.b64decode(digest)
    return name.lower() == server


def _private_key(path: Path, passphrase: str | None) -> paramiko.PKey:
    try:
        return paramiko.PKey.from_path(path, passphrase and passphrase.encode())  # type: ignore[arg-type]
    except OSError as error:
        raise IntegrationError(f"Cannot read the key_file {path}: {error.strerror}.") from error
    except (ValueError, TypeError, paramiko.SSHException, paramiko.pkey.UnknownKeyType):
        raise IntegrationError(
            f"The key_file {path} is not an OpenSSH or PEM private key, or passphrase is missing or wrong."
        ) from None
