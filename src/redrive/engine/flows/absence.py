"""Points out a field that no event has ever had. It is NULL like any missing one, and is likely a slip."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import islice
from typing import Any

import pyarrow as pa

from redrive.engine.delivery.flight import Flight
from redrive.engine.delivery.sending import Sender
from redrive.engine.flows.names import Mention
from redrive.engine.plans.plan import Stage
from redrive.ledger import runs
from redrive.ledger.leases import Lease
from redrive.ledger.snapshots import Snapshot
from redrive.model.errors import RedriveError
from redrive.model.events import EVENT, EVENTS
from redrive.model.outcomes import Outcomes
from redrive.model.selection import RunFilter
from redrive.model.statuses import SnapshotState
from redrive.values import documents
from redrive.values.documents import Path

_SEEN, _UNSEEN = "seen", "unseen"
_RUNS_LOOKED_BACK = 200
"""For a field that the definition has just begun to name. From then on, every event is looked at."""


@dataclass(frozen=True)
class Absence(Stage):
    mentions: Mapping[Mention, str]
    compose: Callable[[Snapshot, pa.Table], Outcomes]

    def run(self, sender: Sender, flight: Flight) -> None:
        lease = sender.turn.lease
        # What is remembered under run 0 is known to every run, older ones included.
        memory = Snapshot(lease.ledger, lease.integration, 0, EVENTS, "", ())
        known = {
            each: memory.recall(_topic(each)) for each in self.mentions if each.name == EVENT and each.path
        }
        if not (doubtful := [each for each, verdict in known.items() if verdict != _SEEN]):
            return
        events = documents.parse_all(flight.batch.values[EVENT])
        unseen = _lacking(doubtful, events)
        new = [each for each in unseen if known[each] is None]
        unseen = [each for each in unseen if each not in new] + _lacking(new, self._earlier(lease))
        notes = [self._note(each, events[0]) for each in unseen]
        with lease.transaction():
            for each in doubtful:
                memory.remember(_topic(each), _UNSEEN if each in unseen else _SEEN)
            for origin in {piece.run for piece, _ in flight.parts} if notes else ():
                runs.annotate(lease, sender.acting[origin], map(sender.turn.redact, notes))

    def _earlier(self, lease: Lease) -> Iterator[Any]:
        saved = RunFilter(
            integration=lease.integration, states=frozenset(SnapshotState) - {SnapshotState.EXPIRED}
        )
        for run in islice(runs.find(lease.ledger, saved, newest_first=True), _RUNS_LOOKED_BACK):
            if snapshot := Snapshot.of_run(lease.ledger, run.id).get(EVENTS):
                for part in snapshot.parts()[:1]:
                    # The source's options may no longer fit an old snapshot.
                    with suppress(RedriveError):
                        composed = self.compose(snapshot, snapshot.read(part).values.slice(0, 1_000)).output
                        yield from documents.parse_all(composed[EVENT]) if composed else ()

    def _note(self, mention: Mention, event: Any) -> str:
        depth, holder = _reach(event, mention.path)
        close = get_close_matches(
            str(mention.path[depth]), list(holder) if isinstance(holder, dict) else [], 1
        )
        hint = f" Did you mean {Mention(EVENT, (*mention.path[:depth], *close))}?" if close else ""
        return f"{self.mentions[mention]}: no event so far has had {mention}, so it is NULL.{hint}"


def _topic(mention: Mention) -> str:
    return f"field {hashlib.sha256(str(mention).encode()).hexdigest()[:16]}"


def _lacking(mentions: list[Mention], events: Iterable[Any]) -> list[Mention]:
    for event in events if mentions else ():
        if not (mentions := [each for each in mentions if _reach(event, each.path)[0] < len(each.path)]):
            break
    return mentions


def _reach(document: Any, path: Path) -> tuple[int, Any]:
    """How many steps of the path are there, and what the last of them leads to."""
    for depth, step in enumerate(path):
        if isinstance(document, dict) and step in document:
            document = document[step]
        elif isinstance(document, list) and isinstance(step, int) and 0 < abs(step) <= len(document):
            document = document[step - 1 if step > 0 else step]
        else:
            return depth, document
    return len(path), document
