"""`for_each`: a task for each item, which finds its own trace again after the list has been edited."""

import hashlib
from collections import defaultdict, deque
from collections.abc import Iterable, Mapping, Sequence
from itertools import count, pairwise

import pyarrow as pa
import pyarrow.compute as pc

from redrive.definitions.flow import ITEM
from redrive.definitions.section import Section
from redrive.engine.flows import tracing
from redrive.engine.flows.names import Mention, narrowed
from redrive.engine.flows.tasks import Task, Tasks
from redrive.ledger.traces import RecordKey, Trace
from redrive.model.batch import Batch
from redrive.model.outcomes import FILTERED, Outcome, quote
from redrive.model.statuses import Status
from redrive.steps.document import Document
from redrive.values import documents
from redrive.values.reader import Reader

CHUNK_BYTES = 8 * 2**20
"""About how much the items that go through a step together may hold, with their copies of what it names."""
OUTPUT_BYTES = 32 * 2**20
"""The most that the items of one record may give, where they go in several chunks."""
TOO_MUCH_OUTPUT = Outcome(
    "gives too much output",
    f"The items of this step give over {OUTPUT_BYTES >> 20} MB together. "
    "Have each give only the fields that later steps need, and not the whole event.",
    "for_each",
)

_DIGEST_LENGTH = 16
_SMALL_COPY_BYTES = 256


class ForEach:
    def __init__(self, section: Section, reader: Reader) -> None:
        self._source = section.values["for_each"]
        self._list = Document(section, "for_each", reader)

    def starts(self, reads: Sequence[Mention], batch: Batch) -> list[int]:
        """Cut a batch so that its items make one chunk, or else belong to one record."""
        copies = _row_sizes(narrowed(reads, batch.values)) if len(batch) > 1 else [0]
        if max(copies) <= _SMALL_COPY_BYTES:
            return []
        lists = self._list.evaluate(batch)[0].to_pylist()
        return _starts(
            len(text or "") + copy * _length(text) for text, copy in zip(lists, copies, strict=True)
        )

    def expand(self, records: Tasks, saved: Mapping[RecordKey, Mapping[int, Trace]]) -> list[list[Task]]:
        """The items of each record. NULL has none, and anything else that is no list fails the record."""
        lists, failures = self._list.evaluate(records.batch) if records else (pa.array([]), {})
        expanded = []
        for row, (record, text) in enumerate(zip(records, lists.to_pylist(), strict=True)):
            items = documents.parse(text) if text else []
            if row in failures or not isinstance(items, list):
                message = f"{self._source} is {quote(text)}, but for_each needs a list."
                record.stop(failures.get(row) or Outcome("is not a list", message, "for_each"))
                items = []
            tasks = [_task(record, place, item) for place, item in enumerate(items, 1)]
            _recognise(tasks, saved.get(record.record, {}))
            expanded.append(tasks)
        return expanded


def chunks(tasks: list[Task], values: pa.Table) -> list[list[Task]]:
    """Split items by the memory that they take. `values` has what is copied for them, by record."""
    copies = _row_sizes(values)
    starts = _starts(copies[task.position] + len(task.value or "") for task in tasks)
    return [tasks[start:end] for start, end in pairwise([0, *starts, len(tasks)])]


def as_tasks(tasks: list[Task], batch: Batch) -> Tasks:
    """Give each item its record's row of the batch, with the item as a further column."""
    positions = pa.array([task.position for task in tasks], pa.int64())
    values = batch.values.take(positions).append_column(
        ITEM, pa.array([task.value for task in tasks], pa.string())
    )
    return Tasks(tasks, Batch(batch.runs.take(positions), batch.numbers.take(positions), values))


def _row_sizes(values: pa.Table) -> list[int]:
    lengths = (pc.binary_length(column).fill_null(0).to_pylist() for column in values.columns)
    return list(map(sum, zip(*lengths, strict=True)))


def _length(text: str | None) -> int:
    items = documents.parse(text) if text else None
    return len(items) if isinstance(items, list) else 0


def _starts(sizes: Iterable[int]) -> list[int]:
    starts, total = [], 0
    for position, size in enumerate(sizes):
        if total and total + size > CHUNK_BYTES:
            starts.append(position)
            total = 0
        total += size
    return starts


def fold(record: Task, items: list[Task]) -> None:
    """Ends a record's task as its items have ended. A filter gives the items that it lets through."""
    kept = [each for each in items if each.outcome != FILTERED]
    if stopped := [each for each in kept if each.outcome]:
        record.stop(tracing.gravest((each.place, each.outcome) for each in stopped if each.outcome))
    elif record.step.type != "filter":
        record.succeed(documents.as_list(each.output for each in items))
    elif kept:
        record.succeed(documents.as_list(each.value for each in kept))
    else:
        record.stop(FILTERED)


def _task(record: Task, place: int, item: object) -> Task:
    value = None if item is None else documents.dump(item)
    digest = hashlib.sha256(str(value).encode()).hexdigest()[:_DIGEST_LENGTH]
    return Task(record.step, record.position, record.record, None, place, place, value, digest)


def _recognise(tasks: list[Task], saved: Mapping[int, Trace]) -> None:
    """An item is known by its content. One that has changed takes the trace of one that is gone."""
    earlier = sorted((trace for trace in saved.values() if trace.item), key=lambda trace: trace.place)
    if not earlier:
        return
    alike: defaultdict[str, deque[Trace]] = defaultdict(deque)
    for trace in sorted(earlier, key=lambda trace: trace.status != Status.SUCCEEDED):
        alike[str(trace.digest)[:_DIGEST_LENGTH]].append(trace)
    for task in tasks:
        task.saved = alike[task.digest].popleft() if alike[task.digest] else None
    changed = [task for task in tasks if not task.saved]
    gone = sorted((trace for left in alike.values() for trace in left), key=lambda trace: trace.place)
    if len(gone) != len(changed):
        # Which became which is then unknown, and it is the unfinished that people correct.
        gone = [trace for trace in gone if trace.status != Status.SUCCEEDED]
    for task, trace in zip(changed, gone, strict=False):
        task.saved = trace
    unused = count(max(saved) + 1)
    for task in tasks:
        task.item = task.saved.item if task.saved else next(unused)
    written = {task.item: task.place for task in tasks if task.was(Status.SUCCEEDED)}
    for task in tasks:
        task.written_items = written
