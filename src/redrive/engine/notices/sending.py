"""Works off the outbox."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from redrive.connectors import messages
from redrive.engine.context import Context
from redrive.engine.notices import failure_flows, pacing, recipients, reports, warnings, wording
from redrive.ledger import outbox, workers
from redrive.ledger.outbox import Destination, Notice, Topic
from redrive.model.errors import DefinitionError

CLAIM = timedelta(seconds=2 * messages.TIMEOUT_SECONDS)
"""How long a sender that has died holds up its destination."""

_WHILE_BROKEN = timedelta(minutes=1)
_DETAILED = 200
"""How many of a digest's runs are read."""

_left_to_others: dict[tuple[str, str], datetime] = {}
"""By ledger and integration, until when this process does not try its notices again."""

log = logging.getLogger("redrive.notices")


def send_due(context: Context, integration: str | None = None) -> int:
    """Raises warnings, queues failure flows' runs and sends notices. Returns how many messages went out."""
    warnings.warn_of_expiry(context.ledger)
    warnings.warn_of_silence(context, integration)
    failure_flows.feed(context)
    round = _Round(context)
    for name, newest in outbox.due(context.ledger).items():
        if integration not in (None, name) or _is_for_others(context, name):
            continue
        if again := round.serve_all(name):
            outbox.postpone(context.ledger, name, newest, again)
    return round.sent


def _is_for_others(context: Context, integration: str) -> bool:
    """Another machine may have the secret that a destination needs."""
    ledger = context.ledger
    until = _left_to_others.get((ledger.id, integration))
    return (until is not None and ledger.clock() < until) or context.passes_by(integration)


@dataclass
class _Round:
    context: Context
    sent: int = 0
    down: dict[str, str] = field(default_factory=dict)
    """Why each URL failed. One that many integrations share is waited for once a round, not once for each."""

    def serve_all(self, integration: str) -> datetime | None:
        """Returns when to come back, if any of its destinations may still have notices waiting."""
        ledger = self.context.ledger
        try:
            given = recipients.urls(self.context, integration)
        except DefinitionError as error:
            log.warning("The notices of %s have to wait. %s", integration, error)
            if not workers.alive(ledger, but_this=True):
                return ledger.clock() + _WHILE_BROKEN
            _left_to_others[ledger.id, integration] = ledger.clock() + _WHILE_BROKEN
            return None
        urls = {messages.fingerprint(url, ledger.id): url for url in given}
        returns = [
            self._serve(integration, id, url, messages.label(url, position))
            for position, (id, url) in enumerate(urls.items(), 1)
        ]
        outbox.close(ledger, integration, urls.keys())
        return min(filter(None, returns), default=None)

    def _serve(self, integration: str, id: str, url: str, label: str) -> datetime | None:
        ledger = self.context.ledger
        while (to := outbox.destination(ledger, integration, id)).due_at <= ledger.clock():
            if not (waiting := outbox.waiting(ledger, to)):
                return None
            if outbox.claim(ledger, to, ledger.clock() + CLAIM):
                to = self._send(to, waiting, url, label)
                if to.failures:
                    break
        return to.due_at

    def _send(self, to: Destination, waiting: Sequence[Notice], url: str, label: str) -> Destination:
        ledger = self.context.ledger
        done = pacing.next_message(to, waiting, ledger.clock())
        if trouble := self.down.get(url) or _trouble_sending(url, self._compose(done)):
            self.down[url] = trouble
            log.warning("A notice of %s could not be sent to %s: %s", to.integration, label, trouble)
            to = pacing.after_failure(to, ledger.clock())
            if done := pacing.given_up(to, waiting, ledger.clock()):
                log.error("Gave up sending %d of the notices of %s to %s.", len(done), to.integration, label)
        else:
            self.sent += 1
            to = pacing.after_success(to, ledger.clock())
        outbox.release(ledger, to, done)
        return to

    def _compose(self, notices: Sequence[Notice]) -> wording.Message:
        ledger, site = self.context.ledger, reports.site_of(self.context.folder)
        items = [
            (notice, None if notice.topic is Topic.SILENCE else reports.of_run(ledger, notice.subject, site))
            for notice in notices[-_DETAILED:]
        ]
        return wording.digest(notices, items, site) if len(notices) > 1 else wording.single(items[0], site)


def _trouble_sending(url: str, message: wording.Message) -> str | None:
    """Sends it, and returns None if that went well."""
    unsent = messages.send(url, message.title, message.body, alarming=True)
    return unsent.why if unsent else None
