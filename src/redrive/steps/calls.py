"""A target that makes one call for each row, and keeps no receipts: a function, or a notification service."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa

from redrive.model.outcomes import SKIPPED, Outcome, Outcomes
from redrive.model.statuses import ErrorKind
from redrive.model.target import Shape, Target, Write
from redrive.steps.document import OUTPUT

DOUBT_ADVICE = "It may have had its effect. Check, then dismiss the record or replay it with --in-doubt."

_CUT_OFF = Outcome(
    "was cut off in flight", f"The run ended in the middle of it. {DOUBT_ADVICE}", kind=ErrorKind.IN_DOUBT
)


class Calls(Target):
    """Each call is logged before it starts, together with the result of the one before it.

    So a crash leaves at most one in doubt. Results are logged in the shape of an HTTP journal's.
    """

    smallest_batch = 16

    def __init__(self, name: str, dry_run: bool) -> None:
        self.name = name
        self._dry_run = dry_run

    @abstractmethod
    def call(self, row: Mapping[str, Any], memo: str | None) -> str | Outcome | None:
        """The output as JSON, or why the row did not pass."""

    def identity(self) -> str:
        return "its own log"

    def describe(self) -> Shape:
        return Shape(open=True)

    def write(self, write: Write) -> Outcomes:
        if self._dry_run:
            return Outcomes()
        log: list[dict[str, Any]] = []
        entry: dict[str, Any] = {"length": write.rows.num_rows}
        failed: list[int] = []
        kept = None
        for position, row in enumerate(write.rows.to_pylist()):
            if kept is not None and position >= kept:
                break
            log.append(entry | {"started": position})
            write.log(log[-1])
            result = self.call(row, write.memos.get(position))
            if isinstance(result, Outcome):
                failed.append(position)
                kept = write.cut(failed)
                entry = {
                    "passed": [],
                    "failed": [[position, result.reason, result.message, result.kind, result.memo]],
                }
            else:
                entry = {"passed": [[position, result]], "failed": []}
        write.log(entry)
        return _outcomes([*log, entry])

    def settle(self, write_id: str, log: Sequence[Any]) -> Outcomes | None:
        return _outcomes(log) if log else None


def _outcomes(log: Sequence[Mapping[str, Any]]) -> Outcomes:
    exceptions = dict.fromkeys(range(log[0]["length"]), SKIPPED)
    outputs = [None] * len(exceptions)
    for entry in log:
        for position, output in entry.get("passed", ()):
            outputs[position] = output
            del exceptions[position]
        for position, reason, message, kind, memo in entry.get("failed", ()):
            exceptions[position] = Outcome(reason, message, kind=ErrorKind(kind), memo=memo)
        if "started" in entry:
            exceptions[entry["started"]] = _CUT_OFF
    return Outcomes(exceptions, pa.table({OUTPUT: pa.array(outputs, pa.string())}))
