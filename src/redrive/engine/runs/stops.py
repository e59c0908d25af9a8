"""The ways in which a run can be stopped before it is through."""

from collections.abc import Callable
from dataclasses import dataclass

from redrive.model.errors import IntegrationError, RedriveError
from redrive.model.statuses import RunStatus


class Halt(BaseException):
    """Raised between batches, when a run has been cancelled or its worker is shutting down."""


@dataclass(frozen=True)
class Stop:
    error: str | None = None
    """None where a person or a shutdown stopped it."""
    temporary: bool = False

    @classmethod
    def because_of(cls, cause: BaseException, redact: Callable[[str], str]) -> "Stop":
        if not isinstance(cause, Exception):
            return cls()
        known = isinstance(cause, RedriveError | OSError)
        error = redact(str(cause) if known else f"A fault in Redrive: {cause!r}")
        return cls(error, isinstance(cause, IntegrationError) and cause.temporary)

    @property
    def cancelled(self) -> bool:
        return self.error is None

    @property
    def status(self) -> RunStatus:
        return RunStatus.CANCELLED if self.cancelled else RunStatus.FAILED


DIED = Stop("Its process died before the run ended.", temporary=True)
