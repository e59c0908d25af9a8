"""How messages quote an API: briefly, on one line, and without its credentials."""

import re
from collections.abc import Callable
from urllib.parse import quote as percent_encode

from redrive.connectors.http.exchange import Answer, NoAnswer

_QUOTED_CHARACTERS = 300
_SHORTEST_SECRET = 4
"""Hiding a shorter one would garble every message, and give it away in doing so."""

SECRET_NAME = re.compile(r"auth|key|token|secret|passw|cookie|sig|credential", re.IGNORECASE)


class Wording:
    """Secrets are taken out here, before a text is cut: nobody could recognise half of one later."""

    def __init__(self, conceal: Callable[[str], None]) -> None:
        self._conceal = conceal
        self._secrets: list[str] = []

    def hide(self, secret: str | None) -> None:
        if secret and len(secret) >= _SHORTEST_SECRET and secret not in self._secrets:
            self._conceal(secret)
            spellings = {secret, percent_encode(secret, safe=""), secret.replace("/", "\\/")}
            self._secrets = sorted({*self._secrets, *spellings}, key=len, reverse=True)

    def excerpt(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "***")
        line = " ".join(text[: 10 * _QUOTED_CHARACTERS].split())
        shown = "".join(c if c.isprintable() else "?" for c in line[:_QUOTED_CHARACTERS])
        return f"{shown}…" if len(line) > _QUOTED_CHARACTERS else shown

    def of(self, answer: Answer) -> str:
        """The rest of a sentence that starts with a request: `was answered 422: {"error": "no email"}.`"""
        if isinstance(answer, NoAnswer):
            return f"{answer.problem}."
        words = self.excerpt(answer.body[: 2**16].decode(errors="replace"))
        if 300 <= answer.status < 400 and (location := answer.headers.get("Location")):
            words = f"a redirect to {self.excerpt(location.partition('?')[0])}, which was not followed"
        return f"was answered {answer.status}{': ' if words else ''}{words.removesuffix('.')}."
