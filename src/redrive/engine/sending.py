"""Takes a batch through a step with effects: the intent first, then the write, then its outcomes."""

import uuid
from dataclasses import dataclass, field, replace
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from redrive.engine import superseding
from redrive.engine.allowance import Allowance
from redrive.engine.conclusion import abandon, conclude
from redrive.engine.flight import Flight
from redrive.engine.plan import Plan
from redrive.engine.turn import Turn
from redrive.ledger import groups, intents, key_files, passes, runs
from redrive.ledger.changes import Acting
from redrive.ledger.intents import Intent
from redrive.model.errors import InDoubtError, IntegrationError
from redrive.model.outcomes import Outcomes
from redrive.model.refs import Parts, as_array
from redrive.model.target import Write
from redrive.steps.writer import Writer


@dataclass
class Sender:
    turn: Turn
    acting: Acting
    allowance: Allowance
    in_doubt: bool
    """The user accepts that a write may be repeated."""
    _unpublished: list[tuple[Intent, Writer, Outcomes]] = field(default_factory=list)

    def send(self, plan: Plan, writer: Writer, flight: Flight) -> IntegrationError | None:
        """Leaves in the flight the records that passed. Returns what must stop the run, if anything."""
        final = writer is plan.steps[-1]
        if final:
            flight.absorb(writer.name, superseding.judge(self.turn.lease, writer, flight))
        if (allowed := self.allowance.cut(flight)) is not None:
            flight.drop(range(allowed, len(flight.parts)))
        due = flight if final else self._yet_to_pass(writer, flight)
        outcomes = self._write(plan, writer, due, final) if due.parts else Outcomes()
        if not final:
            outcomes = self._with_those_passed(writer, flight, due.parts, outcomes)
        flight.absorb(writer.name, outcomes, recorded=True)
        return outcomes.stop

    def finish(self, plan: Plan) -> None:
        for writer in plan.writers:
            writer.target.finish(replay=any(origin != run for origin, run in self.acting.items()))
            if writer.target.publishes and (shape := writer.target.describe()):
                for run in self.acting.values():
                    runs.annotate(self.turn.lease, run, (f"{plan.object}: {note}" for note in shape.notes))
        while self._unpublished:
            intent, writer, outcomes = self._unpublished.pop(0)
            conclude(self.turn, intent, writer.target, outcomes, self.acting)

    def _write(self, plan: Plan, writer: Writer, flight: Flight, final: bool) -> Outcomes:
        lease = self.turn.lease
        self.turn.context.inspect(plan.object, writer, flight.batch)
        intent = Intent(
            uuid.uuid4().hex, plan.object, writer.name, final, writer.target.identity(), flight.parts
        )
        with lease.transaction():
            intents.begin(lease, intent)
            if writer.digests:
                key_files.add(lease, intent, flight.batch.outputs[writer.digests], writer.key, writer.sets)
        try:
            outcomes = writer.target.write(self._request(intent, writer, flight))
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

    def _request(self, intent: Intent, writer: Writer, flight: Flight) -> Write:
        lease, parts = self.turn.lease, flight.parts
        return Write(
            *(intent.id, writer.operation, writer.columns, flight.batch.outputs[writer.rows], writer.key),
            keep_on_null=writer.keep_on_null,
            returning=writer.returning,
            cut=partial(self.allowance.cut, flight),
            record_id=lambda at: "/".join(map(str, (lease.ledger.id, *parts.ref(at), writer.name))),
            memos={} if self.in_doubt else self._memos(writer, parts),
            log=partial(intents.log, lease, intent.id),
        )

    def _memos(self, writer: Writer, parts: Parts) -> dict[int, str]:
        return {
            parts.position(piece, number): memo
            for piece, numbers in parts
            for number, memo in groups.memos(self.turn.lease.ledger, piece, writer.name).items()
            if number in numbers
        }

    def _yet_to_pass(self, writer: Writer, flight: Flight) -> Flight:
        due = Flight(flight.parts, flight.batch)
        due.drop(
            flight.parts.position(piece, number)
            for piece, numbers in flight.parts
            for passed, _ in passes.of_piece(self.turn.lease.ledger, piece, writer.name)
            for number in numbers & passed.numbers
        )
        return due

    def _with_those_passed(self, writer: Writer, flight: Flight, sent: Parts, outcomes: Outcomes) -> Outcomes:
        """The outcomes for the whole flight, with each record's output from this write or an earlier."""
        outputs = []
        for piece, numbers in flight.parts:
            saved = list(passes.of_piece(self.turn.lease.ledger, piece, writer.name))
            tables = [output for _, output in saved if output is not None]
            known = [as_array(part.numbers) for part, output in saved if output is not None]
            places = pc.index_in(as_array(numbers), pa.chunked_array(known, pa.int64()).combine_chunks())
            blank = pa.table({name: pa.array([], pa.string()) for name in writer.returning})
            outputs.append(pa.concat_tables([blank, *tables], promote_options="default").take(places))
        exceptions = {
            flight.parts.position(*sent.locate(at)): each for at, each in outcomes.exceptions.items()
        }
        return replace(
            outcomes, exceptions=exceptions, output=pa.concat_tables(outputs) if writer.returning else None
        )
