"""`reconcile`: comparing a replication with its source, and repairing what differs."""

from contextlib import ExitStack

from redrive.engine.chores import take_turn
from redrive.engine.context import Context
from redrive.engine.plans.route import Intake
from redrive.engine.replication.repair import Repair, Survey, survey
from redrive.engine.replication.route import TableRoute
from redrive.engine.runs import original, starting
from redrive.engine.runs.ending import conducting
from redrive.engine.turn import Turn
from redrive.history import runs as run_views
from redrive.ledger import runs
from redrive.model.errors import IntegrationError, UsageError
from redrive.model.replicas import Compared, Reconciliation

_MOST_SURVEYS = 100
"""That are kept for a repair, since each is an open file. Any further objects are read twice."""


def reconcile(context: Context, name: str, repair: bool) -> Reconciliation:
    context.folder.require(name)
    if context.folder.definition(name).settings.kind != "replication":
        raise UsageError(f"Only a replication can be reconciled, and {name} is not one.")
    if repair:
        starting.require_runnable(context, name, None)
    with take_turn(context, name) as turn, ExitStack() as kept:
        compared, repairs = [], list[Repair]()
        for route in turn.routes.all():
            assert isinstance(route, TableRoute)
            with ExitStack() as files:
                made = _surveyed(turn, route, files)
                compared.append(_summary(made))
                if not (repair and made.needs_repair):
                    continue
                if len(repairs) < _MOST_SURVEYS:
                    kept.push(files.pop_all())
                    repairs.append(Repair(turn, made))
                else:
                    repairs.append(Repair(turn, route.feed))
        if not repairs:
            return Reconciliation(compared)
        intake = Intake(turn.lease, runs.start(turn.lease, context.actor))
        with conducting(turn, [intake.run], intake.on_completion):
            original.carry_out(turn, intake, repairs)
    return Reconciliation(compared, run_views.get(context.ledger, intake.run))


def _summary(made: Survey) -> Compared:
    found = made.found
    return Compared(made.object, len(found.missing), len(found.extra), len(found.different), found.examples)


def _surveyed(turn: Turn, route: TableRoute, files: ExitStack) -> Survey:
    try:
        return survey(turn, route.feed, files)
    except IntegrationError as error:
        raise IntegrationError(turn.redact(str(error)), temporary=error.temporary) from None
