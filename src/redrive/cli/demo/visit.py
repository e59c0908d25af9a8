"""Serves the example's console, with a link that logs its visitor in."""

import socket
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from redrive.cli.demo import week
from redrive.jobs.projects import Projects
from redrive.jobs.worker import working
from redrive.model.errors import IntegrationError
from redrive.web import server

HOST = "127.0.0.1"
USUAL_PORT = 8000
ADMIN = "admin"


def listen(port: int | None) -> socket.socket:
    """Unless a port is asked for, any free one will do in place of the usual."""
    if port is None:
        with suppress(IntegrationError):
            return server.listen(HOST, USUAL_PORT)
    return server.listen(HOST, port or 0)


@contextmanager
def hosted(root: Path, listener: socket.socket) -> Iterator[str]:
    """Gives the link, which works once. Its admin has no password for anybody to guess."""
    with closing(Projects(root)) as projects:
        with projects.borrow() as project:
            accounts = project.as_user(week.USER).accounts
            accounts.add_user(ADMIN, "admin")
            link = accounts.login_link(ADMIN)
        with working(projects) as worker, server.serving(listener, worker, HOST):
            yield server.url_of(listener) + link.path
