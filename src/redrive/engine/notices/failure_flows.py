"""Gives each run's notice, as an event, to every flow with the `failure` trigger."""

from redrive.engine.context import Context
from redrive.engine.notices import recipients, reports
from redrive.engine.unattended import queue
from redrive.ledger import leases, outbox
from redrive.ledger.outbox import Notice
from redrive.model.events import Event
from redrive.model.views import to_json

_AT_ONCE = 500


def feed(context: Context) -> None:
    """An event's delivery id is its run, so feeding it again, after a crash or in a race, adds nothing."""
    ledger = context.ledger
    while notices := outbox.unfed(ledger, _AT_ONCE):
        flows = [flow for flow in recipients.failure_flows(context) if leases.is_enabled(ledger, flow)]
        if flows and (runs := _of_other_integrations(context, notices)):
            site = reports.site_of(context.folder)
            events = [
                Event(to_json(reports.of_run(ledger, run, site)).encode(), f"failure-{run}") for run in runs
            ]
            for flow in flows:
                queue.receive(context, flow, events, "failure")
        outbox.mark_fed(ledger, notices)


def _of_other_integrations(context: Context, notices: list[Notice]) -> list[int]:
    """A failure flow that fails starts none, or one broken flow would go on for ever."""
    names = {notice.integration for notice in notices}
    others = {name for name in names if not recipients.is_failure_flow(context, name)}
    return [notice.subject for notice in notices if notice.integration in others]
