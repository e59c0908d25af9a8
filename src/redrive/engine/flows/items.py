"""`for_each`: a task for each item, which finds its own trace again after the list has been edited."""

import hashlib
from collections import defaultdict, deque
from collections.abc import Mapping
from itertools import count

import pyarrow as pa

from redrive.definitions.section import Section
from redrive.engine.flows import tracing
from redrive.engine.flows.tasks import Task, Tasks
from redrive.ledger.traces import RecordKey, Trace
from redrive.model.outcomes import FILTERED, Outcome, quote
from redrive.model.statuses import Status
from redrive.steps.document import Document
from redrive.values import documents
from redrive.values.reader import Reader

_DIGEST_LENGTH = 16


class ForEach:
    def __init__(self, section: Section, reader: Reader) -> None:
        self._source = section.values["for_each"]
        self._list = Document(section, "for_each", reader)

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
