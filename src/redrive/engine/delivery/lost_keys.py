"""Works out again, from their snapshots, the written keys that a ledger of the first format has not kept.

That format keeps a key only while a run with a lower id has an unresolved record of the same object. A record
of another task, or of a run that overtook a queued one, could overwrite the row just as well.
"""

from collections.abc import Collection, Sequence

from redrive.engine.delivery.sending import intent_for
from redrive.engine.delivery.superseding import series_of
from redrive.engine.delivery.sweeping import keyed_flights
from redrive.engine.plans.route import Route
from redrive.engine.turn import Turn
from redrive.ledger import groups, key_files, lost_keys
from redrive.model.errors import IntegrationError, RedriveError
from redrive.model.statuses import Status


def rebuild(turn: Turn, routes: Sequence[Route], replayed: Collection[int]) -> None:
    """Save the lost keys that a replay of these original runs must be compared with."""
    lease = turn.lease
    for object, runs in lost_keys.since(lease, replayed).items() if replayed else ():
        if not ((route := turn.routes.get(object)) and _shares_target(route, routes)):
            continue
        for run in runs:
            written = groups.live(lease.ledger, run, [Status.SUCCEEDED], object)
            for plan, flight in keyed_flights(
                turn, route, groups.merge((each, each.live) for each in written)
            ):
                writer = plan.writers[-1]
                assert writer.digests
                intent, digests = (
                    intent_for(lease, writer, flight.parts),
                    flight.batch.outputs[writer.digests],
                )
                with lease.transaction():
                    key_files.add(lease, intent, digests, series_of(writer, object), writer.sets)
                    key_files.settle(lease, intent.id, ())
            lost_keys.remove(lease, object, run)


def _shares_target(route: Route, others: Sequence[Route]) -> bool:
    if route in others:
        return True
    try:
        own = [target.location() for target in route.targets()]
    except RedriveError as error:  # A task that is broken does not hold up the replay of another.
        if isinstance(error, IntegrationError) and error.temporary:
            raise
        return False
    theirs = [target.location() for other in others for target in other.targets()]
    return any(one.shares_system(other) and one.has_path_of(other) for one in own for other in theirs)
