"""A replay: the current definition applied to saved records. It never reads a source."""

from contextlib import nullcontext, suppress
from dataclasses import replace

from redrive.engine.chores import take_turn
from redrive.engine.connections import Connections
from redrive.engine.context import Context
from redrive.engine.plans.route import routes_of
from redrive.engine.repairs import scopes
from redrive.engine.repairs.refusals import Consent
from redrive.engine.repairs.scopes import Choice
from redrive.engine.runs import ending, pending
from redrive.engine.turn import Turn
from redrive.engine.unattended import queue, working
from redrive.history import runs as run_views
from redrive.ledger import groups, jobs, lots, runs
from redrive.ledger.chosen import Chosen
from redrive.ledger.leases import Lease
from redrive.ledger.ledger import Ledger
from redrive.ledger.lots import Lot, runs_in
from redrive.ledger.pasts import Past
from redrive.model.errors import DefinitionError, Interrupted, RedriveError, UsageError
from redrive.model.refs import Part
from redrive.model.selection import RunFilter, Selection
from redrive.model.views import Replay, Scope


def scope(context: Context, selection: Selection, consent: Consent) -> Scope:
    return scopes.scope_of(_choose_all(context, selection, consent).values())


def replay(context: Context, selection: Selection, consent: Consent) -> Replay:
    ledger, made = context.ledger, list[Choice]()
    selection = of_originals(ledger, selection)
    names = integrations_in(ledger, selection)
    job, _ = jobs.start(ledger, context.actor)
    # Among several, a broken file stops its own integration alone, whose runs say why.
    alone = suppress(DefinitionError) if len(names) > 1 else nullcontext()
    try:
        for name in names:
            with alone, take_turn(context, name) as turn:
                # Chosen during the turn, so that what another replay has just written is not among it.
                chosen = chosen_in(ledger, selection, name)
                own = lots.of(chosen)
                choice = _choose(context, name, chosen, own, Past(ledger, runs_in(own)), consent)
                made.append(choice)
                carry_out(turn, _start(turn.lease, context.actor, choice.parts(), consent, job=job))
    except KeyboardInterrupt:
        raise Interrupted(result(ledger, job, made)) from None
    return result(ledger, job, made)


def enqueue(context: Context, selection: Selection, consent: Consent, once: str | None) -> Replay:
    """Leaves the replays for a worker. A request with an earlier one's `once` gets that one's job."""
    ledger, made = context.ledger, _choose_all(context, selection, consent)
    going = {name: choice.parts() for name, choice in made.items()}
    with ledger.database.transaction():
        job, is_new = jobs.start(ledger, context.actor, once)
        for name, parts in going.items() if is_new else ():
            lease = Lease.for_new_runs(ledger, name)
            _start(lease, context.actor, parts, consent, job=job, **queue.queued(context))
    return result(ledger, job, list(made.values()) if is_new else [])


def carry_out(turn: Turn, started: list[int]) -> None:
    """Takes replays that have just been started to their end, a round at a time."""
    with ending.conducting(turn, started):
        for index, together in enumerate(pending.rounds(turn, runs.get_many(turn.lease.ledger, started))):
            if index and not turn.context.dry_run:
                working.take_queued(turn, events_only=True)  # A long replay does not hold up live events.
            pending.proceed(turn, together)


def of_originals(ledger: Ledger, selection: Selection) -> Selection:
    """With each replay that it names replaced by that replay's original."""
    ids = tuple(dict.fromkeys(run.origin for run in runs.named(ledger, selection.runs.ids)))
    return replace(selection, runs=replace(selection.runs, ids=ids))


def integrations_in(ledger: Ledger, selection: Selection) -> list[str]:
    return runs.integrations(ledger, selection.runs)


def chosen_in(ledger: Ledger, selection: Selection, integration: str) -> Chosen:
    return Chosen(ledger, replace(selection, runs=replace(selection.runs, integration=integration)))


def _choose_all(context: Context, selection: Selection, consent: Consent) -> dict[str, Choice]:
    """By integration, without waiting for any one's turn."""
    chosen = Chosen(context.ledger, of_originals(context.ledger, selection))
    found = lots.by_integration(chosen)
    past = Past(context.ledger, runs_in(lot for own in found.values() for lot in own))
    return {name: _choose(context, name, chosen, own, past, consent) for name, own in found.items()}


def _choose(
    context: Context, name: str, chosen: Chosen, own: list[Lot], past: Past, consent: Consent
) -> Choice:
    with Connections(context.folder, dry_run=True) as connections:
        routes = kind = None
        with suppress(RedriveError):  # The replay's own run will report it.
            definition = context.folder.definition(name)
            routes, kind = routes_of(definition, connections), definition.settings.kind
        if consent.from_start and kind not in (None, "flow"):
            raise UsageError(f"--from-start runs a flow's steps again, and {name} is not a flow.")
        return scopes.choose(context, chosen, own, past, routes, consent)


def _start(lease: Lease, actor: str, parts: list[Part], consent: Consent, **columns: object) -> list[int]:
    columns |= {"in_doubt": consent.in_doubt, "from_start": consent.from_start or None}
    columns["new_target"] = consent.new_target
    return pending.start_replays(lease, actor, groups.by_run(parts), **columns)


def result(ledger: Ledger, job: int, made: list[Choice]) -> Replay:
    """Notes what the job refused, and tells how it stands."""
    chosen = scopes.scope_of(made)
    jobs.refuse(ledger, job, chosen.refused)
    ran, whole = list(run_views.find(ledger, RunFilter(job=job), None)), jobs.get(ledger, job)
    return Replay(ran[::-1], whole.counts, whole.refused, chosen.warnings, job)
