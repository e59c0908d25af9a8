"""The states of records, runs and snapshots."""

from enum import StrEnum


class Status(StrEnum):
    """Where a record stands. Each record has exactly one."""

    SUCCEEDED = "succeeded"
    FAILED = "failed"
    SKIPPED = "skipped"
    SCHEDULED = "scheduled"
    PENDING = "pending"
    FILTERED = "filtered"
    HALTED = "halted"
    SUPERSEDED = "superseded"
    DISMISSED = "dismissed"


UNRESOLVED = frozenset({Status.FAILED, Status.SKIPPED})
"""Waiting for a person: what a replay takes unless told otherwise."""

OPEN = UNRESOLVED | {Status.SCHEDULED}
"""Waiting for a person or for Autoreplay: what a list shows unless told otherwise."""

REPLAYABLE = UNRESOLVED | {Status.FILTERED, Status.HALTED, Status.DISMISSED}


class ErrorKind(StrEnum):
    """What to expect from sending a record again unchanged."""

    DATA = "data"
    TEMPORARY = "temporary"
    IN_DOUBT = "in_doubt"
    CONFLICT = "conflict"


class RunKind(StrEnum):
    ORIGINAL = "original"
    REPLAY = "replay"
    AUTOREPLAY = "autoreplay"


class AutoreplaySwitch(StrEnum):
    DEFAULT = "default"
    """It serves the integrations that ask for it."""
    ON = "on"
    OFF = "off"


class RunStatus(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    PARTIAL = "partial"
    FAILED = "failed"
    CANCELLED = "cancelled"


class SnapshotState(StrEnum):
    UNRESOLVED = "unresolved"
    SCHEDULED = "scheduled"
    HALTED = "halted"
    """No record is unresolved, but a flow's step has halted some."""
    RESOLVED = "resolved"
    EXPIRED = "expired"


class RefusalReason(StrEnum):
    """Why chosen records are left alone."""

    OFF = "off"
    DELETED = "deleted"
    CHANGED = "changed"
    NEW_TARGET = "new_target"
    EXPIRED = "expired"
    NOT_SAVED = "not_saved"
    SUCCEEDED = "succeeded"
    SUPERSEDED = "superseded"
    SCHEDULED = "scheduled"
    PENDING = "pending"
    IN_DOUBT = "in_doubt"
