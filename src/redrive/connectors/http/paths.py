"""Paths with `{expression}` parts, and how a record's values go into them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated
from urllib.parse import quote as percent_encode

from pydantic import PlainValidator

from redrive.model.outcomes import Outcome, quote

_PART = re.compile(r"\{((?:'[^']*'|[^{}'])+)\}")
_AS_WRITTEN = "/?&=:@!$'()*+,;%[]"


class Unsendable(Exception):
    """No request can be made for this record."""

    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome


@dataclass(frozen=True)
class PathTemplate:
    label: str
    """How messages show it: as written, but without the query, which may hold a key."""
    literals: tuple[str, ...]
    parts: tuple[str, ...]
    """The expressions, each of which stands between two literals."""

    def fill(self, values: Mapping[str, str | None]) -> str:
        """The encoded path. No value can make it name another resource, or a whole collection."""
        path = self.literals[0]
        for part, literal in zip(self.parts, self.literals[1:], strict=True):
            value = values[part]
            if not value:
                message = f"{{{part}}} is empty, and the path {self.label} needs a value for it."
                raise Unsendable(Outcome("is empty in the path", message, part))
            # Encoding the dots would not help: servers decode them, and then climb.
            if value in (".", "..") and "?" not in path:
                message = f"{{{part}}} is {quote(value)}, which would lead out of the path {self.label}."
                raise Unsendable(Outcome("cannot be part of a path", message, part))
            path += percent_encode(value, safe="") + literal
        return path


def parse_path(text: object) -> PathTemplate:
    if not isinstance(text, str):
        raise ValueError('it must be text. Put quotes around a path that has braces: "/contacts/{id}".')
    if re.match(r"https?://", text):
        raise ValueError("it starts at the connection's url, so write only the rest: /contacts.")
    pieces = _PART.split(text)
    if any(brace in literal for literal in pieces[::2] for brace in "{}"):
        raise ValueError("its braces do not pair up. For a brace that is meant as text, write %7B or %7D.")
    literals = tuple(percent_encode(literal, safe=_AS_WRITTEN) for literal in pieces[::2])
    return PathTemplate(text.partition("?")[0] or "/", literals, tuple(part.strip() for part in pieces[1::2]))


Path = Annotated[PathTemplate, PlainValidator(parse_path)]
NO_PATH = parse_path("")
