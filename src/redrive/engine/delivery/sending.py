"""Takes a batch through a step with effects: the intent first, then the write, then its outcomes."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from redrive.engine.delivery import recovery, superseding
from redrive.engine.delivery.conclusion import abandon, conclude
from redrive.engine.delivery.flight import Flight
from redrive.engine.delivery.max_failures import Allowance
from redrive.engine.plans.plan import Plan
from redrive.engine.turn import Turn
from redrive.ledger import groups, intents, key_files, leases, runs, traces
from redrive.ledger.changes import Acting
from redrive.ledger.intents import Intent, Tracing
from redrive.ledger.key_series import Series
from redrive.ledger.leases import Lease
from redrive.ledger.traces import Trace
from redrive.model import write_ids
from redrive.model.batch import Batch
from redrive.model.errors import InDoubtError, IntegrationError
from redrive.model.outcomes import Outcomes
from redrive.model.refs import Parts
from redrive.model.target import Write
from redrive.steps.writer import Writer


@dataclass
class Sender:
    turn: Turn
    acting: Acting
    allowance: Allowance
    in_doubt: bool
    """The user accepts that a write may be repeated."""
    keyed_writes: dict[Series, list[str]] = field(default_factory=dict)
    """The ids of the writes that may have superseded unresolved records. A flow's replay finds that out."""
    _unpublished: list[tuple[Intent, Writer, Outcomes]] = field(default_factory=list)

    def send(self, plan: Plan, writer: Writer, flight: Flight) -> IntegrationError | None:
        """Leaves in the flight the records that passed. Returns what must stop the run, if anything."""
        verdicts = superseding.judge(self.turn, writer, flight.batch, plan.object, in_doubt=self.in_doubt)
        flight.absorb(writer.name, Outcomes(verdicts))
        self.ration(flight)
        if not (parts := flight.parts):
            return None
        self.turn.context.inspect(plan.object, writer, flight.batch)
        intent = intent_for(self.turn.lease, writer, parts)
        request = replace(
            self.request(intent, writer, flight.batch),
            cut=partial(self.allowance.cut, flight),
            memos={} if self.in_doubt else self._memos(writer, parts),
            order=flight.order(),
        )
        outcomes = self.write(intent, writer, flight.batch, request)
        flight.absorb(writer.name, outcomes, recorded=outcomes.exceptions)
        return outcomes.stop

    def ration(self, flight: Flight) -> None:
        """Takes out the records that come after one failure too many."""
        if (allowed := self.allowance.cut(flight)) is not None:
            flight.drop(range(allowed, len(flight.parts)))

    def request(self, intent: Intent, writer: Writer, batch: Batch) -> Write:
        lease, namespace = self.turn.lease, self.turn.namespace

        def record_id(at: int) -> str:
            ref = intent.parts.ref(at)
            return "/".join(map(str, (namespace(ref.run), *ref, writer.name)))

        return Write(
            intent.id,
            writer.operation,
            *writer.payload(batch),
            writer.key,
            keep_on_null=writer.keep_on_null,
            returning=writer.returning,
            record_id=record_id,
            log=partial(intents.log, lease, intent.id),
            version=writer.version,
            respelled=writer.respelled,
        )

    def write(
        self, intent: Intent, writer: Writer, batch: Batch, request: Write, started: Sequence[Trace] = ()
    ) -> Outcomes:
        """`started` are the traces that the outcomes will end."""
        lease = self.turn.lease
        recovery.await_open_writes(self.turn, intent, writer.target)
        series = superseding.series_of(writer, intent.object)
        if series and not intent.tracing:
            self.keyed_writes.setdefault(series, []).append(intent.id)
        with lease.transaction():
            intents.begin(lease, intent)
            if not self.turn.has_written:
                leases.note_write(lease)
            traces.save(lease, started)
            if writer.digests:
                key_files.add(lease, intent, batch.outputs[writer.digests], series, writer.sets)
        self.turn.has_written = True
        try:
            outcomes = writer.target.write(request)
        except InDoubtError:
            raise
        except IntegrationError:
            abandon(self.turn, intent)
            raise
        if writer.target.publishes:
            self._unpublished.append((intent, writer, outcomes))
        else:
            conclude(self.turn, intent, writer.target, outcomes, self.acting)
        return outcomes

    def finish(self, plan: Plan) -> None:
        for writer in plan.writers:
            self.publish(plan.object, writer, any(origin != run for origin, run in self.acting.items()))

    def publish(self, object: str, writer: Writer, replay: bool) -> None:
        waiting, self._unpublished = self._unpublished, []
        writer.target.finish(replay)
        if writer.target.publishes and (shape := writer.target.describe()):
            for run in self.acting.values():
                runs.annotate(self.turn.lease, run, (f"{object}: {note}" for note in shape.notes))
        for intent, each, outcomes in waiting:
            conclude(self.turn, intent, each.target, outcomes, self.acting)

    def _memos(self, writer: Writer, parts: Parts) -> dict[int, str]:
        return {
            parts.position(piece, number): memo
            for piece, numbers in parts
            for number, memo in groups.memos(self.turn.lease.ledger, piece, writer.name).items()
            if number in numbers
        }


def intent_for(lease: Lease, writer: Writer, parts: Parts, tracing: Tracing | None = None) -> Intent:
    object, target = parts.ref(0).object, writer.target.identity()
    author = write_ids.Author(write_ids.series_of(lease.ledger.id, lease.integration), lease.number)
    return Intent(write_ids.new(author), object, writer.name, target, parts, tracing=tracing)
