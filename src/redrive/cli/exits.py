"""Which exit code an answer earns."""

from collections.abc import Sequence
from enum import IntEnum

from redrive.model.statuses import RunStatus
from redrive.model.views import Check, Replay, Run, Scope


class ExitCode(IntEnum):
    DONE = 0
    ERROR = 1
    REFUSED = 2
    PARTIAL = 3


def of_run(run: Run) -> ExitCode:
    if _stopped(run):
        return ExitCode.ERROR
    return ExitCode.PARTIAL if run.counts.unresolved or run.passed_over else ExitCode.DONE


def of_runs(runs: Sequence[Run]) -> ExitCode:
    codes = set(map(of_run, runs))
    return ExitCode.ERROR if ExitCode.ERROR in codes else max(codes, default=ExitCode.DONE)


def of_replay(replay: Replay) -> ExitCode:
    if any(map(_stopped, replay.runs)):
        return ExitCode.ERROR
    if replay.refused and not (replay.counts.total or any(map(_queued, replay.runs))):
        return ExitCode.REFUSED
    return ExitCode.PARTIAL if replay.refused or replay.counts.unresolved else ExitCode.DONE


def of_scope(scope: Scope) -> ExitCode:
    if not scope.refused:
        return ExitCode.DONE
    return ExitCode.PARTIAL if scope.records else ExitCode.REFUSED


def of_checks(checks: Sequence[Check]) -> ExitCode:
    if any(check.definition_errors for check in checks):
        return ExitCode.REFUSED
    return ExitCode.DONE if all(check.ok for check in checks) else ExitCode.ERROR


def _queued(run: Run) -> bool:
    return run.status == RunStatus.QUEUED


def _stopped(run: Run) -> bool:
    return run.status in (RunStatus.FAILED, RunStatus.CANCELLED)
