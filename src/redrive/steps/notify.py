"""The `notify` step: a message made from each record."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field

from redrive.connectors import messages
from redrive.connectors.connection import Site
from redrive.definitions.section import Names, Section, Settings
from redrive.model.batch import Batch
from redrive.model.outcomes import Outcome, Outcomes
from redrive.model.statuses import ErrorKind
from redrive.model.target import Operation
from redrive.model.types import Column
from redrive.steps.calls import DOUBT_ADVICE, Calls
from redrive.steps.document import rows_as_json
from redrive.steps.effect import Effect
from redrive.steps.template import Template
from redrive.steps.writer import Writer
from redrive.values.conversion import Failures
from redrive.values.reader import Reader

_NO_TEXT = Outcome("is empty", "text is empty, so there is nothing to send.", "text")


class NotifySettings(Settings):
    to: Names = Field(min_length=1)
    """The Apprise URLs that get the message."""
    text: Any
    """The message. It may have `{expression}` parts."""
    title: Any = None
    """Its title or subject. It may have `{expression}` parts."""


class Notifier(Calls):
    def __init__(self, section: Section, site: Site) -> None:
        super().__init__("notify", site.dry_run)
        self._section = section
        self._urls = section.parse(NotifySettings).to

    def check(self) -> None:
        if any(messages.service_at(url) is None for url in self._urls):
            raise self._section.error("to: this is not a URL that Apprise can use, such as slack://….", "to")

    def call(self, row: Mapping[str, Any], memo: str | None) -> Outcome | None:
        """The memo lists the destinations that have the message already."""
        reached = (memo or "").split()
        for position, url in enumerate(dict.fromkeys(self._urls), 1):
            if (digest := messages.fingerprint(url, self.name)) in reached:
                continue
            failure = self._send(url, row)
            if failure and failure.kind is ErrorKind.TEMPORARY:
                failure = self._send(url, row)
            if failure:
                message = f"{messages.label(url, position).capitalize()}: {failure.message}"
                return failure._replace(message=message, memo=" ".join(reached) or None)
            reached.append(digest)
        return None

    def _send(self, url: str, row: Mapping[str, Any]) -> Outcome | None:
        if not (unsent := messages.send(url, row.get("title") or "", row["text"])):
            return None
        if unsent.may_have_arrived:
            return Outcome("got no answer", f"{unsent.why} {DOUBT_ADVICE}", kind=ErrorKind.IN_DOUBT)
        return Outcome("could not be sent", unsent.why, kind=ErrorKind.TEMPORARY)


def notify_effect(name: str, section: Section, target: Notifier, reader: Reader) -> Effect:
    target.check()
    keys = ("title", "text") if section.values.get("title") is not None else ("text",)
    message = _Message(f"{name}:mapping", {key: Template(section, key, reader) for key in keys})
    writer = Writer(f"{name}:write", target, Operation.INSERT, tuple(map(Column, keys)), message.name)
    return Effect((message,), writer, {}, lambda rows: rows_as_json(rows, {}))


@dataclass(frozen=True)
class _Message:
    name: str
    templates: Mapping[str, Template]

    def apply(self, batch: Batch) -> Outcomes:
        columns = {}
        failures: Failures = {}
        for key, template in self.templates.items():
            columns[key], found = template.evaluate(batch)
            failures |= found
        if "title" in columns:  # It becomes a mail's header, where a line break would start another.
            columns["title"] = pc.replace_substring_regex(columns["title"], r"[\pC\pZ]+", " ")
        empty = pc.indices_nonzero(pc.equal(pc.utf8_trim_whitespace(columns["text"]), "")).to_pylist()
        return Outcomes(dict.fromkeys(empty, _NO_TEXT) | failures, pa.table(columns))
