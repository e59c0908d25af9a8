"""Gives each run's notice, as an event, to every flow with the `failure` trigger."""

from redrive.engine import queue
from redrive.engine.context import Context
from redrive.engine.notices import recipients, reports
from redrive.ledger import leases, outbox
from redrive.model.views import to_json

_AT_ONCE = 500


def feed(context: Context) -> None:
    """An event's delivery id is its run, so feeding it again, after a crash or in a race, adds nothing."""
    ledger = context.ledger
    while notices := outbox.unfed(ledger, _AT_ONCE):
        flows = recipients.failure_flows(context)
        listening = [flow for flow in flows if leases.is_enabled(ledger, flow)]
        runs = [notice.subject for notice in notices if notice.integration not in flows]
        if listening and runs:
            site = reports.site_of(context.folder)
            events = [
                queue.Event(to_json(reports.of_run(ledger, run, site)).encode(), f"failure-{run}")
                for run in runs
            ]
            for flow in listening:
                queue.receive(context, flow, events)
        outbox.mark_fed(ledger, notices)
