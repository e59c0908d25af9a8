"""A target whose rows spell out their whole requests, and which gives back each answer."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Annotated, Any, Literal
from urllib.parse import unquote, urlencode

import pyarrow as pa
from pydantic import BeforeValidator

from redrive.connectors.http.client import Client
from redrive.connectors.http.endpoints import Endpoint, TargetSettings
from redrive.connectors.http.exchange import Answer, Request, Response, body_as_json
from redrive.connectors.http.finding import Match
from redrive.connectors.http.paths import Unsendable
from redrive.connectors.http.sender import Sender
from redrive.connectors.http.target import HttpTarget
from redrive.connectors.http.verdicts import Verdict
from redrive.definitions.section import Section
from redrive.model.outcomes import Outcome, quote
from redrive.model.target import Write
from redrive.model.types import Kind
from redrive.values import documents

# The columns that a row may have beside the parts of its path. All but TEXT hold JSON.
QUERY, HEADERS, JSON, FORM, TEXT = "params", "headers", "json", "form", "text"

_CONTENT_TYPES = {
    JSON: "application/json",
    FORM: "application/x-www-form-urlencoded",
    TEXT: "text/plain; charset=utf-8",
}
BODIES = tuple(_CONTENT_TYPES)

ANSWER = {"status": Kind.INTEGER, "body": Kind.JSON}
"""What each write returns."""

TARGETS_OWN = ("find", "create", "update", "delete", "id")
"""The keys of a target that mean nothing where each request is spelled out."""

_FRAMING = ("Content-Length", "Transfer-Encoding", "Host")

AnyMethod = Annotated[
    Literal["GET", "HEAD", "OPTIONS", "POST", "PUT", "PATCH", "DELETE"],
    BeforeValidator(lambda word: str(word).upper()),
]


class SpelledSettings(TargetSettings):
    method: AnyMethod = "POST"  # type: ignore[assignment]
    """The request's method."""


class SpelledTarget(HttpTarget):
    def __init__(self, client: Client, section: Section, *, dry_run: bool) -> None:
        if stray := next((key for key in TARGETS_OWN if key in section.values), ""):
            raise section.error(f'"{stray}" belongs in the target of a write step.', stray)
        super().__init__(client, section, dry_run=dry_run, model=SpelledSettings)
        self.method: str = self._settings.method

    def paths(self, rows: pa.Table) -> Iterator[str]:
        """For people to read: with their values, or as the definition has them where one is unfit."""
        path = self._settings.path
        columns = {part: rows[f"{{{part}}}"].to_pylist() for part in path.parts}
        for position in range(rows.num_rows):
            filled = path.label
            with suppress(Unsendable):
                filled = path.fill({part: column[position] for part, column in columns.items()})
            yield unquote(filled)

    def _sender(self, write: Write) -> Sender:
        return _SpelledSender(self._client, self._settings, write, dry_run=self._dry_run)


class _SpelledSender(Sender):
    def __init__(self, client: Client, settings: TargetSettings, write: Write, *, dry_run: bool) -> None:
        super().__init__(client, settings, replace(write, columns=()), dry_run=dry_run)
        names = {QUERY, HEADERS, *BODIES}.intersection(write.rows.column_names)
        self._carried = {name: write.rows[name].to_pylist() for name in names}

    def _request(
        self, endpoint: Endpoint, position: int, values: Mapping[str, str | None]
    ) -> tuple[Request, str]:
        row = {name: column[position] for name, column in self._carried.items()}
        path, body, headers = endpoint.path.fill(values), None, {}
        if QUERY in row and (query := _encoded(row, QUERY)):
            path += f"{'&' if '?' in path else '?'}{query}"
        for name in row.keys() & BODIES:
            body = (_encoded(row, name) if name == FORM else row[name] or "null" * (name == JSON)).encode()
            headers["Content-Type"] = _CONTENT_TYPES[name]
        own = row.get(HEADERS, "")
        key = headers["Idempotency-Key"] = self._digest(position, endpoint.method, path + own, body)
        return Request(endpoint.method, self._client.url(path), body, headers | _headers(own)), key

    async def _passed(self, match: Match | None, request: Request, answer: Answer | None) -> Verdict:
        if isinstance(answer, Response):
            return Verdict(output=(str(answer.status), body_as_json(answer)))
        return Verdict()


def _encoded(row: Mapping[str, str | None], name: str) -> str:
    """NULLs are left out, a list repeats its name, and an object's fields are named `a[b]`."""
    fields = documents.parse(row.get(name) or "{}")
    if not isinstance(fields, dict):
        message = f"{name} is {quote(row[name])}, but must be an object."
        raise Unsendable(Outcome("is not an object", message, name))
    try:
        return urlencode([pair for key, value in fields.items() for pair in _pairs(key, value)])
    except UnicodeError:
        reason = "holds half of a surrogate pair"
        raise Unsendable(Outcome(reason, f"{name} {reason}, which a request cannot carry.", name)) from None


def _pairs(name: str, value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, each in value.items():
            yield from _pairs(f"{name}[{key}]", each)
    elif isinstance(value, list):
        for at, each in enumerate(value):
            yield from _pairs(f"{name}[{at}]" if isinstance(each, dict | list) else name, each)
    elif value is not None:
        yield name, value if isinstance(value, str) else documents.dump(value)


def _headers(given: str) -> dict[str, str]:
    headers = (
        {name.title(): value.strip(" ") for name, value in documents.parse(given).items()} if given else {}
    )
    for name, value in headers.items():
        if not value.isprintable():
            message = f"The header {name} would hold a line break or another control character."
            raise Unsendable(Outcome("cannot be sent in a header", message, name))
    return {name: value for name, value in headers.items() if value and name not in _FRAMING}
