"""Splits a selection into what can be replayed and what is refused, and why."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from pyroaring import BitMap

from redrive.engine.context import Context
from redrive.engine.route import Routes
from redrive.ledger import files, groups, leases
from redrive.ledger.groups import Group
from redrive.ledger.runs import StoredRun
from redrive.ledger.snapshots import Snapshot
from redrive.model.refs import Part
from redrive.model.selection import Selection
from redrive.model.statuses import REPLAYABLE, ErrorKind, RefusalReason, SnapshotState, Status
from redrive.model.views import Refusal, Scope

_EXPLANATIONS = {
    RefusalReason.OFF: "{integration} is off. Switch it on with: redrive on {integration}",
    RefusalReason.DELETED: "{integration} no longer exists. Bring its file back to replay them.",
    RefusalReason.CHANGED: "In {integration}, their object or a step that they passed is gone or different.",
    RefusalReason.EXPIRED: "The snapshot has expired. Run {integration} again to read the source anew.",
    RefusalReason.NOT_SAVED: "Replays were disabled for this run. Run {integration} again instead.",
    RefusalReason.SUCCEEDED: "They have succeeded.",
    RefusalReason.SUPERSEDED: "A newer record with the same key has been written.",
    RefusalReason.SCHEDULED: "Autoreplay has them. Take them back with: redrive cancel {run}",
    RefusalReason.PENDING: "They are waiting their turn in a live run.",
    RefusalReason.IN_DOUBT: "Their write may have happened. Check the target, then replay with --in-doubt.",
}


@dataclass(frozen=True)
class Consent:
    """The risks that a person has accepted."""

    in_doubt: bool = False
    from_start: bool = False


@dataclass
class Choice:
    """The answer to a selection."""

    parts: dict[int, list[Part]] = field(default_factory=dict)
    """What may go ahead, by original run."""
    refused: list[Refusal] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def records(self) -> int:
        return sum(len(part.numbers) for parts in self.parts.values() for part in parts)

    def add(self, run: StoredRun, judged: Iterable[tuple[Group, BitMap, RefusalReason | None]]) -> None:
        accepted, refused = [], Counter[RefusalReason]()
        for group, numbers, reason in judged:
            if reason:
                refused[reason] += len(numbers)
            else:
                accepted.append((group, numbers))
        if accepted:
            self.parts[run.id] = groups.merge(accepted)
        for reason, count in refused.items():
            self.refused.append(Refusal(run.id, reason, count, explain(reason, run)))


def scope_of(choices: Iterable[Choice]) -> Scope:
    choices = list(choices)
    return Scope(
        records=sum(choice.records for choice in choices),
        runs=sorted(run for choice in choices for run in choice.parts),
        refused=[refusal for choice in choices for refusal in choice.refused],
        warnings=[warning for choice in choices for warning in choice.warnings],
    )


def explain(reason: RefusalReason, run: StoredRun) -> str:
    return _EXPLANATIONS[reason].format(integration=run.integration, run=run.id)


def for_status(group: Group) -> RefusalReason | None:
    return None if group.status in REPLAYABLE else RefusalReason(group.status.value)


def for_snapshot(run: StoredRun) -> RefusalReason | None:
    if not run.saved:
        return RefusalReason.NOT_SAVED
    return RefusalReason.EXPIRED if run.state is SnapshotState.EXPIRED else None


def choose(
    context: Context,
    originals: Sequence[StoredRun],
    selection: Selection,
    routes: Routes | None,
    consent: Consent,
) -> Choice:
    """Among runs of one integration. Its routes are None if its file is gone or broken."""
    choice, ledger = Choice(), context.ledger
    picked = [(run, chosen) for run in originals if (chosen := list(groups.select(ledger, run, selection)))]
    of_runs = Snapshot.of_runs(ledger, (run.id for run, _ in picked))
    unavailable = _for_integration(context, originals[0].integration) if originals else None
    for run, chosen in picked:
        whole, snapshots = unavailable or for_snapshot(run), of_runs[run.id]
        judged: list[tuple[Group, BitMap, RefusalReason | None]] = []
        for group, numbers in chosen:
            changed = (
                BitMap()
                if whole
                else _changed(routes, snapshots[group.piece.object], Part(group.piece, numbers), consent)
            )
            judged.append((group, changed, RefusalReason.CHANGED))
            judged.append((group, numbers - changed, whole or _for_group(group, consent)))
        judged = [each for each in judged if each[1]]
        choice.add(run, judged)
        going = [(group, numbers) for group, numbers, reason in judged if not reason]
        choice.warnings += _warnings(context, run.id, going)
    if consent.from_start and choice.parts:
        choice.warnings.append("Every step will run again, so whatever effects they had will be repeated.")
    return choice


def _for_integration(context: Context, name: str) -> RefusalReason | None:
    if name not in context.folder.files:
        return RefusalReason.DELETED
    return None if leases.is_enabled(context.ledger, name) else RefusalReason.OFF


def _changed(routes: Routes | None, snapshot: Snapshot, part: Part, consent: Consent) -> BitMap:
    if routes is None:
        return BitMap()
    route = routes.get(snapshot.object)
    return route.has_changed_for(snapshot, part, afresh=consent.from_start) if route else part.numbers


def _for_group(group: Group, consent: Consent) -> RefusalReason | None:
    if group.kind is ErrorKind.IN_DOUBT and not consent.in_doubt:
        return RefusalReason.IN_DOUBT
    return None if consent.from_start and group.status is Status.SUCCEEDED else for_status(group)


def _warnings(context: Context, run: int, going: list[tuple[Group, BitMap]]) -> list[str]:
    """Wherever a duplicate cannot be ruled out."""
    warnings = []
    if doubted := sum(len(numbers) for group, numbers in going if group.kind is ErrorKind.IN_DOUBT):
        warnings.append(
            f"Run {run}: {doubted:,} of the records may be written already, and may end up there twice."
        )
    for object in sorted({group.piece.object for group, _ in going}):
        if later := files.loaded_again(context.ledger, run, object):
            warnings.append(
                f"Run {run}: run {later} has loaded {object} from the same source since. "
                "No unique key protects the table, so these records may end up there twice."
            )
    return warnings
