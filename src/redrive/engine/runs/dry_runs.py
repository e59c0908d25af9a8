"""Dry runs: the real code, on a copy of the ledger, with connections that undo all they do."""

import shutil
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace

from pyroaring import BitMap

from redrive.engine.chores import scratch_folder
from redrive.engine.context import Context
from redrive.engine.repairs import replay as replays
from redrive.engine.repairs.refusals import Consent
from redrive.engine.runs import starting
from redrive.history import causes
from redrive.history.values import shown
from redrive.ledger import leases
from redrive.ledger.snapshots import Snapshot
from redrive.model.batch import Batch
from redrive.model.errors import Interrupted
from redrive.model.refs import Part, Ref
from redrive.model.selection import RunFilter, Selection
from redrive.model.statuses import OPEN
from redrive.model.target import absences
from redrive.model.views import Counts, Preview, Replay, Run, Sample
from redrive.steps.writer import Writer
from redrive.values.text import canonical_text

SAMPLES = 5
"""Of each object."""


def run(context: Context, name: str, again: bool, event: bytes | None) -> Run:
    context.folder.require(name)
    with rehearsing(context, [name]) as rehearsal:
        return rehearsal.review(starting.run(rehearsal.context, name, again, event))


def replay(context: Context, selection: Selection, consent: Consent) -> Replay:
    selection = replays.of_originals(context.ledger, selection)
    if not (names := replays.integrations_in(context.ledger, selection)):
        return Replay([], Counts(), [], [], None)
    with rehearsing(context, names) as rehearsal:
        result = replays.replay(rehearsal.context, selection, consent)
        return replace(result, runs=[rehearsal.review(each) for each in result.runs], job=None)


class Rehearsal:
    """Its `context` is for the dry run, of which it keeps samples."""

    def __init__(self, context: Context) -> None:
        self.context = replace(context, dry_run=True, inspect=self._sample)
        self._samples: defaultdict[tuple[int, str], list[Sample]] = defaultdict(list)

    def review(self, run: Run) -> Run:
        found = causes.find(self.context.ledger, Selection(RunFilter((run.id,)), OPEN))
        origin = run.replay_of or run.id
        samples = [sample for (of, _), some in self._samples.items() if of == origin for sample in some]
        preview = Preview(
            samples, [cause if run.replay_of else replace(cause, first_run=0, last_run=0) for cause in found]
        )
        return replace(run, id=0, snapshot=None, preview=preview)

    def mapped(self, ref: Ref) -> dict[str, str | None]:
        """What would be written for a record. Empty unless it is among the samples."""
        return next((each.mapped for each in self._samples[ref[:2]] if each.number == ref.number), {})

    def _sample(self, object: str, writer: Writer, batch: Batch) -> None:
        run = batch.runs[0].as_py()
        samples = self._samples[run, object]
        count = batch.runs.slice(0, max(SAMPLES - len(samples), 0)).to_pylist().count(run)
        numbers, rows = BitMap(batch.numbers.slice(0, count).to_pylist()), batch.outputs[writer.rows]
        texts = {
            each.name: canonical_text(rows[each.name].slice(0, count), each.type) for each in writer.columns
        }
        absent = absences(rows)
        snapshot = Snapshot.of_run(self.context.ledger, run)[object]
        parts = (Part(piece, own & numbers) for piece, own in snapshot.parts() if own.intersect(numbers))
        saved = (values for part in parts for values in shown(snapshot.fields, snapshot.read(part).values))
        for at, (number, values) in enumerate(zip(numbers, saved, strict=True)):
            written = (name for name in texts if name not in absent or not absent[name][at].as_py())
            samples.append(
                Sample(object, number, values, {name: texts[name][at].as_py() for name in written})
            )


@contextmanager
def rehearsing(context: Context, names: Sequence[str], origins: Sequence[int] = ()) -> Iterator[Rehearsal]:
    """With `origins`, the ledger's copy has only those runs."""
    with ExitStack() as stack:
        for name in names:
            stack.enter_context(leases.hold(context.ledger, name, context.waiting_for(name)))
        folder = scratch_folder(context, names[0])
        shutil.rmtree(folder, ignore_errors=True)
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        ledger = stack.enter_context(closing(context.ledger.copy(names, folder, origins)))
        try:
            yield Rehearsal(replace(context, ledger=ledger))
        except Interrupted:
            raise KeyboardInterrupt from None  # Its result would name runs that do not exist.
