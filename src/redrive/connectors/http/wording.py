"""How messages quote an API: briefly, on one line, and without its credentials."""

import re

from redrive.connectors.connection import Site
from redrive.connectors.http.exchange import Answer, NoAnswer, Response
from redrive.connectors.json_text import JsonError

_QUOTED_CHARACTERS = 300

SECRET_NAME = re.compile(r"auth|key|token|secret|passw|cookie|sig|credential", re.IGNORECASE)


class Wording:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._hidden: set[str] = set()

    def hide(self, secret: str | None) -> None:
        if secret and secret not in self._hidden:
            self._hidden.add(secret)
            self._site.conceal(secret)
            self._site.conceal(secret.replace("/", "\\/"))  # As some APIs' JSON would echo it.

    def excerpt(self, text: str) -> str:
        line = " ".join(self._site.redact(text)[: 10 * _QUOTED_CHARACTERS].split())
        shown = "".join(c if c.isprintable() else "?" for c in line[:_QUOTED_CHARACTERS])
        return f"{shown}…" if len(line) > _QUOTED_CHARACTERS else shown

    def of(self, answer: Answer) -> str:
        """The rest of a sentence that starts with a request: `was answered 422: {"error": "no email"}.`"""
        if isinstance(answer, NoAnswer):
            return f"{answer.problem}."
        words = self.excerpt(_start_of(answer))
        if 300 <= answer.status < 400 and (location := answer.headers.get("Location")):
            words = f"a redirect to {self.excerpt(location.partition('?')[0])}, which was not followed"
        return f"was answered {answer.status}{': ' if words else ''}{words.removesuffix('.')}."


def _start_of(response: Response) -> str:
    try:
        return response._replace(body=response.body[: 2**16]).text(errors="replace")
    except JsonError:
        return ""
