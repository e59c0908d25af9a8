"""The `notify` step: mail, Slack and the rest, through Apprise, which is imported only when it is needed."""

from __future__ import annotations

import hashlib
import logging
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field

from redrive.connectors.connection import Site
from redrive.definitions.secrets import SHORTEST_SECRET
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

if TYPE_CHECKING:
    from apprise import NotifyBase

TIMEOUT_SECONDS = 60

_UNANSWERED = re.compile(r"read timed out|connection aborted|remotedisconnected|unexpectedly closed", re.I)
_NO_TEXT = Outcome("is empty", "text is empty, so there is nothing to send.", "text")


class NotifySettings(Settings):
    to: Names = Field(min_length=1)
    text: Any
    title: Any = None


class Notifier(Calls):
    def __init__(self, section: Section, site: Site) -> None:
        super().__init__("notify", site.dry_run)
        self._section = section
        self._urls = section.parse(NotifySettings).to

    @cached_property
    def services(self) -> dict[str, NotifyBase]:
        """By URL. Raises DefinitionError."""
        import apprise

        # Apprise says why it failed only in its log, which shows tokens too. So nobody else may read that.
        log = logging.getLogger("apprise")
        log.propagate = False
        log.setLevel(logging.DEBUG)
        # Without these, chat messages would have their readers fetch Apprise's logo from the web.
        asset = apprise.AppriseAsset(
            app_id="Redrive", app_desc="Redrive", image_url_mask="", image_url_logo=""
        )
        services = {url: apprise.Apprise.instantiate(url, asset=asset) for url in self._urls}
        if not all(each is not None for each in services.values()):
            raise self._section.error("to: this is not a URL that Apprise can use, such as slack://….", "to")
        return {url: service for url, service in services.items() if service is not None}

    def call(self, row: Mapping[str, Any], memo: str | None) -> Outcome | None:
        """The memo lists the destinations that have the message already."""
        reached = (memo or "").split()
        for position, url in enumerate(self.services, 1):
            if (digest := hashlib.sha256(url.encode()).hexdigest()[:12]) in reached:
                continue
            failure = self._send(url, row)
            if failure and failure.kind is ErrorKind.TEMPORARY:
                failure = self._send(url, row)
            if failure:
                message = f"Destination {position} ({url.partition(':')[0]}): {failure.message}"
                return failure._replace(message=message, memo=" ".join(reached) or None)
            reached.append(digest)
        return None

    def _send(self, url: str, row: Mapping[str, Any]) -> Outcome | None:
        import apprise

        with apprise.Apprise(self.services[url]).notify(
            *(row["text"], row.get("title", "")),
            body_format=apprise.NotifyFormat.TEXT,
            timeout=TIMEOUT_SECONDS,
            log_level=logging.DEBUG,
        ) as result:
            if result:
                return None
            timed_out = result.status is apprise.AppriseResultStatus.TIMEOUT
            said = " ".join(
                entry.message
                for entry in result.logs()
                if entry.level not in ("DEBUG", "INFO") or entry.message.startswith("Socket Exception")
            )
        words = _without(url, " ".join(said.split())) or "Apprise gave no reason."
        if timed_out or _UNANSWERED.search(said):
            return Outcome("got no answer", f"{words} {DOUBT_ADVICE}", kind=ErrorKind.IN_DOUBT)
        return Outcome("could not be sent", words, kind=ErrorKind.TEMPORARY)


def _without(url: str, text: str) -> str:
    """Any part may be the secret: Slack's token stands where others have their host."""
    parts = re.split(r"[/:@?&=,]", url.partition("://")[2])
    for part in sorted({*parts, *map(unquote, parts)}, key=len, reverse=True):
        if len(part) >= SHORTEST_SECRET:
            text = re.sub(re.escape(part), "***", text, flags=re.IGNORECASE)
    return text


def notify_effect(name: str, section: Section, target: Notifier, reader: Reader) -> Effect:
    target.services  # noqa: B018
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
