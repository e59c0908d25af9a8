"""The status and the error of each record in some stretches."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from pyroaring import BitMap

from redrive.history.stretches import Stretch
from redrive.ledger import groups
from redrive.ledger.groups import Group
from redrive.ledger.ledger import Ledger
from redrive.ledger.messages import Messages
from redrive.model.refs import Ref
from redrive.model.statuses import Status
from redrive.model.views import RecordError
from redrive.steps.step import public_name

_KEEP_THEIR_ERROR = (Status.DISMISSED, Status.SUPERSEDED)


class Span(NamedTuple):
    """Records that are alike but for their messages."""

    numbers: BitMap
    group: Group
    """Gave them their status."""
    fault: Group | None
    """Gave them their error."""


class Standings:
    def __init__(self, ledger: Ledger, stretches: Sequence[Stretch]) -> None:
        self._ledger = ledger
        self._pieces = [stretch.part.piece for stretch in stretches]
        self.spans = [list(self._spans(stretch)) for stretch in stretches]
        """Of each stretch."""
        self.messages = Messages(ledger, (span.fault for own in self.spans for span in own if span.fault))

    @cached_property
    def histories(self) -> dict[Ref, list[Group]]:
        """All that has happened in each piece, oldest first."""
        histories = defaultdict[Ref, list[Group]](list)
        sql, parameters = groups.around(self._pieces)
        for group in groups.where(self._ledger, sql, *parameters):
            histories[group.piece].append(group)
        return histories

    def _before(self, group: Group) -> list[Group]:
        """What had happened in its piece by the time that it was made, itself included."""
        return [past for past in self.histories[group.piece] if past.id <= group.id]

    def _spans(self, stretch: Stretch) -> Iterator[Span]:
        for group, chosen in stretch.groups:
            if not (numbers := chosen & stretch.part.numbers):
                continue
            for past in reversed(self._before(group)) if group.status in _KEEP_THEIR_ERROR else [group]:
                if past.cause and (common := past.numbers & numbers):
                    yield Span(common, group, past)
                    numbers -= common
            if numbers:
                yield Span(numbers, group, None)


def said(messages: Messages, fault: Group, numbers: BitMap) -> list[str]:
    """One message for each record. Where they have none of their own, the reason stands in."""
    if own := messages.of(fault, numbers):
        return own
    reason = fault.reason or ""
    plain = f"{fault.column}: {reason}." if fault.column else f"{reason[:1].upper()}{reason[1:]}."
    return [plain] * len(numbers)


def errors(messages: Messages, fault: Group | None, numbers: BitMap) -> list[RecordError | None]:
    if not (fault and fault.cause):
        return [None] * len(numbers)
    about = (fault.kind, fault.cause, public_name(fault.step), fault.column)
    return [RecordError(*about, message) for message in said(messages, fault, numbers)]
