"""What `Project` answers with. As JSON, each is an object with exactly these fields."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date, datetime
from decimal import Decimal, InvalidOperation
from functools import lru_cache
from typing import Any, Generic, TypeVar

import msgspec

from redrive.model.statuses import ErrorKind, RefusalReason, RunKind, RunStatus, SnapshotState, Status

Item = TypeVar("Item")

_ENCODER = msgspec.json.Encoder(decimal_format="number")
_DECODER = msgspec.json.Decoder(float_hook=Decimal)


def to_json(view: object) -> str:
    """One line, with every digit of every number."""
    return _ENCODER.encode(view).decode()


def from_json(text: str | bytes) -> Any:
    """With every digit. Beside a number that neither int nor Decimal can hold, all stay as written."""
    try:
        return _DECODER.decode(text)
    except (InvalidOperation, msgspec.ValidationError):
        return json.loads(text, parse_float=msgspec.Raw, parse_int=msgspec.Raw)


@dataclass(frozen=True)
class Page(Generic[Item]):
    items: list[Item]
    next: str | None
    """What to give as `after` for the page that follows. None at the end."""
    total: int | None
    """Of the whole list. None where counting would take too long."""


@dataclass(frozen=True)
class Counts:
    total: int = 0
    succeeded: int = 0
    failed: int = 0
    skipped: int = 0
    scheduled: int = 0
    pending: int = 0
    filtered: int = 0
    halted: int = 0
    superseded: int = 0
    dismissed: int = 0

    @classmethod
    def of(cls, tallies: Iterable[Mapping[str, int]]) -> Counts:
        """The sum of several mappings from status to number."""
        counts: dict[str, int] = {}
        for tally in tallies:
            for status, count in tally.items():
                counts[status] = counts.get(status, 0) + count
        counts.pop("total", None)
        return _counts(tuple(counts.items()))

    def __getitem__(self, status: str) -> int:
        return int(vars(self)[status])

    @property
    def unresolved(self) -> int:
        return self.failed + self.skipped + self.scheduled


@lru_cache(maxsize=256)  # Runs of one event come by the thousand, with the same few counts.
def _counts(by_status: tuple[tuple[str, int], ...]) -> Counts:
    return Counts(sum(count for _, count in by_status), **dict(by_status))


@dataclass(frozen=True)
class SnapshotView:
    """Where an original run's records stand now, after all replays."""

    state: SnapshotState
    saved: bool
    """False if replays were disabled, so that the values went when the run ended."""
    expires_at: datetime
    last_replay_at: datetime | None
    counts: Counts
    objects: dict[str, Counts]
    replays: list[int]
    """The last hundred at most, oldest first. The filter `replay_of` lists them all."""
    replay_count: int


@dataclass(frozen=True)
class Run:
    id: int
    """0 for a dry run, which is not stored."""
    integration: str
    kind: RunKind
    replay_of: int | None
    status: RunStatus
    error: str | None
    started_at: datetime
    finished_at: datetime | None
    started_by: str
    owner: str | None
    folder: str
    job: int | None
    """The request that made this replay."""
    revision: str | None
    notes: list[str]
    counts: Counts
    """What this run did. Fixed once it has ended."""
    objects: dict[str, Counts]
    snapshot: SnapshotView | None
    """A replay shows its original's. None if the run ended before it had captured its sources."""
    passed_over: list[int]
    """Earlier runs that captured a file which this run passed over, and still had unresolved records."""
    next_attempt_at: datetime | None = None
    """When Autoreplay next tries it, or when a queued run is due."""
    cancelling: bool = False
    """Whether it has been cancelled, and has yet to end."""
    preview: Preview | None = None
    """Only of a dry run."""

    @property
    def shown_status(self) -> str:
        """The status for people to read, who would take `succeeded` to mean that nothing was halted."""
        return Status.HALTED if self.status is RunStatus.SUCCEEDED and self.counts.halted else self.status


@dataclass(frozen=True)
class RecordError:
    kind: ErrorKind | None
    cause: str
    step: str | None
    column: str | None
    message: str


@dataclass(frozen=True)
class Edit:
    count: int
    """How often the record has been edited. `by` and `at` are of the last time."""
    by: str
    at: datetime
    original: dict[str, Any]
    """The edited fields as they were captured."""


@dataclass(frozen=True)
class Versions:
    """A row that both sides of a sync have changed. Each value is text, and cut if it is long."""

    key: dict[str, str | None]
    source: dict[str, str | None] | None
    """The columns in conflict. None for a side that has deleted the row."""
    target: dict[str, str | None] | None


@dataclass(frozen=True)
class Record:
    run: int
    """The original run."""
    object: str
    number: int
    file: str | None
    line: int | None
    status: Status
    values: dict[str, Any] | None
    """As saved, with edits. `_text` is the whole of a line that could not be split. None once erased."""
    error: RecordError | None
    attempts: int
    next_attempt_at: datetime | None = None
    edit: Edit | None = None
    versions: Versions | None = None
    """Where its error is a sync's conflict."""


@dataclass(frozen=True)
class Attempt:
    """One change of a record's status."""

    run: int | None
    """None where no run made the change, as with a dismissal."""
    at: datetime
    by: str | None
    status: Status
    error: RecordError | None


@dataclass(frozen=True)
class Cause:
    id: str
    integration: str
    object: str
    step: str | None
    column: str | None
    kind: ErrorKind | None
    reason: str
    count: int
    runs: int
    """How many original runs have such records. `first_run` and `last_run` are the oldest and the newest."""
    first_run: int
    last_run: int
    example: str
    """The message of its first record."""


@dataclass(frozen=True)
class Sample:
    object: str
    number: int
    values: dict[str, Any]
    mapped: dict[str, str | None]


@dataclass(frozen=True)
class Preview:
    samples: list[Sample]
    causes: list[Cause]


@dataclass(frozen=True)
class Refusal:
    run: int
    reason: RefusalReason
    records: int
    message: str
    runs: int = 1
    """Where very many runs are refused for one reason, the first stands for them all."""


@dataclass(frozen=True)
class Scope:
    """What a replay or a dismissal takes, and what it leaves."""

    records: int
    runs: list[int]
    refused: list[Refusal]
    warnings: list[str]


@dataclass(frozen=True)
class Replay:
    runs: list[Run]
    counts: Counts
    refused: list[Refusal]
    warnings: list[str]
    job: int | None
    """None for a dry run."""


@dataclass(frozen=True)
class Job:
    """One request to replay, however many runs it made."""

    id: int
    started_by: str
    started_at: datetime
    finished: bool
    runs: int
    runs_done: int
    first_run: int | None
    """None if there was nothing that it could replay."""
    counts: Counts
    """Records that it has yet to reach are `pending`."""
    refused: list[Refusal]


@dataclass(frozen=True)
class Day:
    date: date
    counts: Counts


@dataclass(frozen=True)
class Choices:
    integrations: list[str]
    owners: list[str]
    folders: list[str]
    apps: list[str]


@dataclass(frozen=True)
class Cancelled:
    runs: list[int]
    """Those that were queued, running, or to be run again."""
    records: int
    """How many were taken back from Autoreplay."""


@dataclass(frozen=True)
class Edited:
    run: int
    records: int
    values: int
    """How many differ from what was saved before."""


@dataclass(frozen=True)
class Integration:
    name: str
    kind: str | None
    owner: str | None
    folder: str
    enabled: bool
    error: str | None
    """What is wrong with its file."""
    last_run: Run | None
    next_run_at: datetime | None
    """By its schedule. None while it is off."""
    unresolved: int
    notify_error: str | None = None
    """Why nobody would hear of its failures. It still runs."""


@dataclass(frozen=True)
class Check:
    integration: str
    ok: bool
    definition_errors: list[str]
    connection_errors: list[str]
    notes: list[str]


@dataclass(frozen=True)
class Tick:
    settled: list[int] = field(default_factory=list)
    """Runs whose process had died."""
    expired: list[int] = field(default_factory=list)
    runs: list[Run] = field(default_factory=list)
    """Those that it worked on, as they are now."""
    notices: int = 0
