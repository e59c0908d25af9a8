"""What an answer means for its record, and when a run of bad answers means that no record is to blame."""

from enum import Enum, auto
from typing import NamedTuple

from redrive.connectors.http.exchange import BUSY, Answer, NoAnswer, Response
from redrive.model.outcomes import Outcome
from redrive.model.statuses import ErrorKind

IN_DOUBT_ADVICE = (
    "It may have been applied. Look in the target, then dismiss the record or replay it with --in-doubt. "
    "If this request is safe to send again, set `idempotent: true`, or list the status in `retry_on:`."
)


class Fault(Enum):
    """Who, other than the record, may be to blame."""

    UNAUTHORIZED = auto()
    FORBIDDEN = auto()
    UNREACHABLE = auto()
    SERVER = auto()


class Verdict(NamedTuple):
    outcome: Outcome | None = None
    """None for a record that passed."""
    output: tuple[str | None, ...] = ()
    fault: Fault | None = None
    throttle: Response | None = None
    """The answer, if a rate limit turned the request away."""

    @property
    def turned_away(self) -> bool:
        """It could not connect or log in, and no earlier try may have been applied."""
        return self.fault not in (None, Fault.SERVER) and not (self.outcome and self.outcome.memo)


def may_have_applied(answer: Answer) -> bool:
    if isinstance(answer, NoAnswer):
        return answer.sent
    # 302 and 303 are how many servers say "done, and here it is", and how others ask for a login.
    return answer.status in (302, 303) or (answer.status >= 500 and answer.status not in BUSY)


def may_still_apply(answer: Answer, retry_on: frozenset[int]) -> bool:
    """Whether the server may be at work on the request even now."""
    return answer.timed_out if isinstance(answer, NoAnswer) else answer.status in {504} - retry_on


def fault_of(answer: Answer) -> Fault | None:
    if isinstance(answer, NoAnswer):
        return Fault.SERVER if answer.sent else Fault.UNREACHABLE
    if answer.busy or answer.status >= 500:
        return Fault.SERVER
    return {401: Fault.UNAUTHORIZED, 403: Fault.FORBIDDEN, 407: Fault.UNAUTHORIZED}.get(answer.status)


def failure(
    answer: Answer, message: str, *, safe: bool, retry_on: frozenset[int], memo: str | None
) -> Verdict:
    """For an answer that is not a success. `safe` says that sending the request again can do no harm."""
    status = None if isinstance(answer, NoAnswer) else answer.status
    reason = answer.problem if isinstance(answer, NoAnswer) else f"was answered {status}"
    fault, unknown = fault_of(answer), may_have_applied(answer)
    if unknown and not (safe or status in retry_on):
        kind, message = ErrorKind.IN_DOUBT, f"{message} {IN_DOUBT_ADVICE}"
    elif unknown or status in retry_on or fault in (Fault.SERVER, Fault.UNREACHABLE):
        kind = ErrorKind.TEMPORARY
    else:
        kind = ErrorKind.DATA
    outcome = Outcome(reason, message, kind=kind, memo=memo if unknown else None)
    throttle = answer if isinstance(answer, Response) and answer.throttled else None
    return Verdict(outcome, fault=fault, throttle=throttle)


def unclear(reason: str, message: str, *, safe: bool, memo: str | None) -> Verdict:
    """Fail a record whose request was accepted, but whose answer cannot be used as it is."""
    if safe:
        return Verdict(Outcome(reason, message))
    advice = "It may have been applied. Look in the target, then dismiss it or replay it with --in-doubt."
    return Verdict(Outcome(reason, f"{message} {advice}", kind=ErrorKind.IN_DOUBT, memo=memo))


def cut_off(*, safe: bool, memo: str) -> Outcome:
    """For a request that was in flight when its run ended."""
    message = "The run ended before the request was answered."
    if safe:
        return Outcome("was cut off in flight", message, kind=ErrorKind.TEMPORARY, memo=memo)
    return Outcome(
        "was cut off in flight", f"{message} {IN_DOUBT_ADVICE}", kind=ErrorKind.IN_DOUBT, memo=memo
    )


def still_creating(label: str) -> Verdict:
    message = (
        f"{label} timed out for this key, and the record cannot be found yet. The API may still be creating "
        "it, so it was not sent again. A replay looks again first."
    )
    return Verdict(
        Outcome("may still be being created", message, kind=ErrorKind.TEMPORARY), fault=Fault.SERVER
    )


def changed_since_unknown() -> Outcome:
    message = (
        "An earlier request for this record may have been applied, and this one differs from it, so it was "
        "not sent. Look in the target, then dismiss the record or replay it with --in-doubt."
    )
    return Outcome("has changed since an unknown outcome", message, kind=ErrorKind.IN_DOUBT)


class Streak:
    """The latest records, in the order they were started, that all met a fault.

    The order of finishing would mislead: the few requests that hang in a healthy run all finish last.
    """

    _LENGTH = 10
    _LENGTH_UNAUTHORIZED = 3
    """A 401, unlike a 403, is never about one record."""

    def __init__(self) -> None:
        self._started = 0
        self._faults: dict[int, Fault] = {}
        self._last_sound = -1

    def start(self) -> int:
        """A ticket for a record that is about to be sent. Later records get higher ones."""
        self._started += 1
        return self._started

    @property
    def has_begun(self) -> bool:
        return bool(self._faults)

    def includes(self, ticket: int) -> bool:
        return ticket > self._last_sound

    def finish(self, ticket: int, fault: Fault | None) -> bool:
        """Whether the streak is now long enough to stop for."""
        if not self.includes(ticket):
            return False
        if fault is None:
            self._last_sound = ticket
            self._faults = {later: kept for later, kept in self._faults.items() if later > ticket}
            return False
        self._faults[ticket] = fault
        unauthorized = list(self._faults.values()).count(Fault.UNAUTHORIZED)
        return len(self._faults) >= self._LENGTH or unauthorized >= self._LENGTH_UNAUTHORIZED
