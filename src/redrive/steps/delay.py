"""The `delay` step: until when each record waits."""

from __future__ import annotations

from datetime import datetime

from redrive.definitions.section import Section
from redrive.definitions.units import parse_duration
from redrive.model.batch import Batch
from redrive.model.outcomes import Outcome
from redrive.model.types import Kind, ValueType
from redrive.steps.rules import build_rule
from redrive.values.conversion import Failures, convert
from redrive.values.reader import Reader

_INSTANT = ValueType(Kind.INSTANT)
_NO_TIME = Outcome("is empty", "until is empty, so there is no time to wait for.", "until")


class Delay:
    """`delay: 5m`, or `delay: {until: EXPRESSION}`."""

    def __init__(self, section: Section, reader: Reader) -> None:
        given = section.values["delay"]
        self._until = None
        if isinstance(given, dict) and list(given) == ["until"]:
            self._until = build_rule(section.at("delay"), "until", reader, _INSTANT)
            return
        try:
            self._duration = parse_duration(given)
        except ValueError as error:
            raise section.error(
                f"delay: {error} For a time, write {{until: event.due_at}}.", "delay"
            ) from None

    def deadlines(self, batch: Batch, now: datetime) -> tuple[list[datetime], Failures]:
        if not self._until:
            return [now + self._duration] * len(batch), {}
        moments, failures = convert(self._until.values(batch), _INSTANT, "until")
        found = moments.to_pylist()
        return found, {at: _NO_TIME for at, moment in enumerate(found) if moment is None} | failures
