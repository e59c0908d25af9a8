"""Takes secrets out of a JSON document so that it stays JSON, and puts back those that have a name."""

import re
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

from redrive.values import documents
from redrive.values.converted import Fault

# Unicode noncharacters, which are reserved for a program's own use.
LOST = "\ufdd2"
"""Ends each text that has lost a secret for good."""
_NAMED = "\ufdd3"
"""Stands on both sides of a variable's name, in the place of its value."""

_PLACEHOLDER = re.compile(rf"{_NAMED}(\w+){_NAMED}")


class Hider:
    def __init__(self, redact: Callable[[str], str], variables: Callable[[], Mapping[str, str]]) -> None:
        """`variables` gives the secrets that have a name. It is called only once one is met."""
        self.redact = redact
        self._variables = variables

    def hide(self, text: str | None) -> str | None:
        # An escape may spell a secret in a way that `redact` does not know.
        if text is None or ("\\" not in text and self._is_plain(text)):
            return text
        document = documents.parse(text)
        if isinstance(document, Fault):
            return text if self._is_plain(text) else None
        hidden = self._hidden(document)
        return text if hidden == document else documents.dump(hidden)

    def restore(self, text: str | None) -> str | None:
        """With the values that the variables have now."""
        if text is None or _NAMED not in text:
            return text
        return _PLACEHOLDER.sub(lambda name: documents.dump(self._values.get(name[1], LOST))[1:-1], text)

    @cached_property
    def _values(self) -> Mapping[str, str]:
        return {name: value for name, value in self._variables().items() if self.redact(value) != value}

    def _is_plain(self, text: str) -> bool:
        return _NAMED not in text and self.redact(text) == text

    def _hidden(self, document: Any) -> Any:
        if isinstance(document, dict):
            return {self._hidden(key): self._hidden(value) for key, value in document.items()}
        if isinstance(document, list):
            return [self._hidden(value) for value in document]
        if not isinstance(document, str) or self._is_plain(document):
            return document
        # A number could not be put back as one, and a sender's own placeholder must never be filled.
        if isinstance(document, documents.Verbatim) or _NAMED in document or not self._values:
            return self._lost(document)
        names = {value: name for name, value in self._values.items()}
        pieces = re.split(f"({'|'.join(map(re.escape, sorted(names, key=len, reverse=True)))})", document)
        return "".join(
            f"{_NAMED}{names[piece]}{_NAMED}" if at % 2 else self._lost(piece)
            for at, piece in enumerate(pieces)
        )

    def _lost(self, text: str) -> str:
        return text if self._is_plain(text) else self.redact(text).replace(_NAMED, "") + LOST


def shown(text: str) -> str:
    """A hidden document as people see it."""
    return _PLACEHOLDER.sub("***", text).replace(LOST, "")
