"""The `http` step: one request for each record, spelled out in the definition."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any, Self

import pyarrow as pa
from pydantic import model_validator

from redrive.connectors.http import spelled
from redrive.connectors.http.settings import HeaderName
from redrive.connectors.http.spelled import SpelledTarget
from redrive.definitions.section import Delegated, Names, Section, Settings
from redrive.model.batch import Batch
from redrive.model.location import disguised
from redrive.model.outcomes import Outcomes
from redrive.model.target import Operation
from redrive.model.types import TEXT, Column, Kind
from redrive.steps.digests import Digests
from redrive.steps.document import Document, rows_as_json
from redrive.steps.effect import Effect
from redrive.steps.rules import Rule, build_rule
from redrive.steps.template import Template
from redrive.steps.writer import KEY_PREFIX, Writer
from redrive.values import documents
from redrive.values.conversion import Failures, convert
from redrive.values.reader import Reader

_WHOLE_BODY = "the rest of its body"
"""Stands for the columns of a request whose fields the definition does not list."""
_BARE_PATH = re.compile(r"(event|item)(\.\w+)+")
_ABOUT_THE_REQUEST = ("Accept", "Content-", "Idempotency-", "If-", "Prefer", "User-Agent")
_KINDS = dict.fromkeys((spelled.QUERY, spelled.HEADERS, spelled.JSON, spelled.FORM), Kind.JSON)


class Content(Settings):
    """The keys of the step that say what each request carries. The others are its target's."""

    params: Delegated | str | None = None
    """Query parameters, and an expression for each; or one expression for them all."""
    headers: dict[HeaderName, Any] | None = None
    """Headers, as text that may have `{expression}` parts."""
    form: Delegated | str | None = None
    """A form's fields as the body, and an expression for each; or one expression for them all."""
    text: Any = None
    """A body of plain text. It may have `{expression}` parts."""
    key: Names = ()
    """Fields of the body or of `params`, or expressions. Requests with one key are sent in order."""

    @model_validator(mode="before")
    @classmethod
    def _has_one_body(cls, given: dict[str, Any]) -> dict[str, Any]:
        if len(given.keys() & spelled.BODIES) > 1:
            raise ValueError("a request has one body: give json, form or text.")
        return {key: value for key, value in given.items() if key != spelled.JSON}  # It may be anything.

    @classmethod
    def split(cls, section: Section) -> tuple[Self, Section]:
        own, rest = section.split([*cls.keys(), spelled.JSON])
        return own.parse(cls), rest


def request_effect(name: str, section: Section, target: SpelledTarget, reader: Reader) -> Effect:
    content, _ = Content.split(section)
    rows = _Rows(f"{name}:mapping", section, content, target, reader)
    key = tuple(map(Column, rows.key))
    fields = _fields_of(section, spelled.BODIES)
    operation, columns = Operation.INSERT, tuple(map(Column, fields or [_WHOLE_BODY]))
    if target.method == "DELETE":
        operation, columns = Operation.DELETE, key
    elif target.method == "PATCH" and fields:
        operation = Operation.UPDATE
    digests = Digests(f"{name}:digests", rows.name, key)
    writer = Writer(
        f"{name}:write",
        target,
        operation,
        columns,
        rows.name,
        tuple(rows.key),
        returning=tuple(spelled.ANSWER),
        digests=digests.name if key else None,
        replaces=target.method == "PUT" or not fields,
        scope=_scope(content),
    )

    def shown(table: pa.Table) -> list[str | None]:
        paths = pa.array([f"{target.method} {path}" for path in target.paths(table)], pa.string())
        carried = table.select([each for each in table.column_names if each in (*_KINDS, spelled.TEXT)])
        return rows_as_json(carried.add_column(0, "request", paths), _KINDS)

    return Effect((rows, digests) if key else (rows,), writer, spelled.ANSWER, shown)


def _scope(content: Content) -> frozenset[str]:
    """Lists the parameters and headers by which two steps with one path may mean different records."""
    params = (
        content.params if isinstance(content.params, dict) else {"": content.params} if content.params else {}
    )
    given = [
        (name, rule) for name, rule in params.items() if name not in content.key and rule not in content.key
    ]
    headers = [(name.title(), text) for name, text in (content.headers or {}).items()]
    given += [each for each in headers if not each[0].startswith(_ABOUT_THE_REQUEST)]
    return frozenset(disguised(repr(each)) for each in given)


class _Rows:
    """The step whose output is what `SpelledTarget` takes."""

    def __init__(
        self, name: str, section: Section, content: Content, target: SpelledTarget, reader: Reader
    ) -> None:
        self.name = name
        given = {key for key, value in section.values.items() if value is not None}
        self._makers: dict[str, Document | Template] = {
            key: (Template if key == spelled.TEXT else Document)(section, key, reader)
            for key in (spelled.QUERY, *spelled.BODIES)
            if key in given
        }
        self._headers = {each: _header(section.at("headers"), each, reader) for each in content.headers or ()}
        self.key = {KEY_PREFIX + each: _key_rule(section, each, reader) for each in content.key}
        parts = {f"{{{each}}}": _rule(section, "path", each, reader) for each in target.describe().wants}
        self._texts = parts | self.key

    def apply(self, batch: Batch) -> Outcomes:
        made = {
            name: convert(rule.values(batch), TEXT, name.removeprefix(KEY_PREFIX))
            for name, rule in self._texts.items()
        }
        made |= {name: maker.evaluate(batch) for name, maker in self._makers.items()}
        headers = {name: template.evaluate(batch) for name, template in self._headers.items()}
        failures: Failures = {}
        for _, found in (*made.values(), *headers.values()):
            failures = found | failures
        columns = {name: column for name, (column, _) in made.items()}
        if headers:
            quoted = {name: documents.quote_strings(text) for name, (text, _) in headers.items()}
            columns[spelled.HEADERS] = documents.as_objects(quoted, len(batch))
        # A request may carry nothing, but a table with no columns loses count of its rows.
        return Outcomes(failures, pa.table(columns or {"number": batch.numbers}))


def _rule(section: Section, key: str, source: str, reader: Reader) -> Rule:
    return build_rule(replace(section, values={key: source}), key, reader, TEXT)


def _key_rule(section: Section, name: str, reader: Reader) -> Rule:
    """A field of the request, or else an expression."""
    for holder in (*spelled.BODIES, spelled.QUERY):
        if name in _fields_of(section, [holder]):
            return build_rule(section.at(holder), name, reader, TEXT)
    return _rule(section, "key", name, reader)


def _fields_of(section: Section, holders: tuple[str, ...] | list[str]) -> list[str]:
    given = (section.values.get(holder) for holder in holders)
    return [name for fields in given if isinstance(fields, dict) for name in fields]


def _header(headers: Section, name: str, reader: Reader) -> Template:
    if _BARE_PATH.fullmatch(text := str(headers.values[name])):
        raise headers.error(f'{name} is text. To send the value, write "{{{text}}}".', name)
    return Template(headers, name, reader)
