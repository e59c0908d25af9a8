"""Takes secrets out of a JSON document so that it stays JSON, and so that the gap can be recognised."""

from collections.abc import Callable
from typing import Any

from redrive.values import documents
from redrive.values.converted import Fault

MARK = "\ufdd2"
"""A Unicode noncharacter, at the end of each text that has lost a secret."""


def hide(text: str | None, redact: Callable[[str], str]) -> str | None:
    # An escape may spell a secret in a way that `redact` does not know.
    if text is None or ("\\" not in text and redact(text) == text):
        return text
    document = documents.parse(text)
    if isinstance(document, Fault):
        return None if redact(text) != text else text
    hidden = _hidden(document, redact)
    return text if hidden == document else documents.dump(hidden)


def _hidden(document: Any, redact: Callable[[str], str]) -> Any:
    if isinstance(document, dict):
        return {_hidden(key, redact): _hidden(value, redact) for key, value in document.items()}
    if isinstance(document, list):
        return [_hidden(value, redact) for value in document]
    if isinstance(document, str) and (redacted := redact(document)) != document:
        return redacted + MARK
    return document
