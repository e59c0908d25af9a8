"""Splits a selection into what can be replayed and what is refused, for any number of runs at once."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial

from pyroaring import BitMap

from redrive.engine.context import Context
from redrive.engine.destinations import Directory
from redrive.engine.plans.route import Routes
from redrive.engine.repairs import refusals
from redrive.engine.repairs.refusals import Consent
from redrive.ledger import files, groups, leases
from redrive.ledger.chosen import Chosen
from redrive.ledger.groups import Group
from redrive.ledger.ledger import Ledger
from redrive.ledger.lots import Lot, by_run, runs_in
from redrive.ledger.pasts import Past
from redrive.ledger.snapshots import Snapshot
from redrive.model.errors import RedriveError
from redrive.model.events import EVENTS
from redrive.model.refs import Part
from redrive.model.statuses import ErrorKind, RefusalReason
from redrive.model.views import Refusal, Scope

MOST_NAMED = 50
"""Runs that are each given a refusal or a warning of their own. More than that share one."""

_TWICE = "may end up there twice."
_HALF_DONE = (
    "Steps that have succeeded are not repeated in the new target, and later steps get the outputs that "
    "the old one gave. To run them all there, replay with --from-start."
)


@dataclass
class Choice:
    """The answer to a selection, in one integration."""

    chosen: Chosen
    going: list[Lot] = field(default_factory=list)
    staying: dict[RefusalReason, list[Lot]] = field(default_factory=dict)
    changed: dict[int, BitMap] = field(default_factory=dict)
    """By group, records that stay though others of it may go."""
    warnings: list[str] = field(default_factory=list)

    def add(self, lot: Lot, reason: RefusalReason | None) -> None:
        if lot.groups:
            (self.staying.setdefault(reason, []) if reason else self.going).append(lot)

    def groups(self) -> list[tuple[Group, BitMap]]:
        """What may go ahead."""
        found = self.chosen.among([group for lot in self.going for group in lot.groups])
        return [(group, numbers - self.changed.get(group.id, BitMap())) for group, numbers in found]

    def parts(self) -> list[Part]:
        return groups.merge(self.groups())

    def refused(self) -> list[Refusal]:
        found = (refusal for reason, lots in self.staying.items() for refusal in _refusals(reason, lots))
        return sorted(found, key=lambda refusal: refusal.run)


def scope_of(choices: Iterable[Choice]) -> Scope:
    choices = list(choices)
    going = [lot for choice in choices for lot in choice.going]
    return Scope(
        records=sum(sum(lot.sizes) for lot in going),
        runs=runs_in(going).to_array().tolist(),
        refused=[refusal for choice in choices for refusal in choice.refused()],
        warnings=list(dict.fromkeys(warning for choice in choices for warning in choice.warnings)),
    )


def choose(
    context: Context, chosen: Chosen, lots: Sequence[Lot], past: Past, routes: Routes | None, consent: Consent
) -> Choice:
    """Among lots of one integration. Its routes are None if its file is gone or broken."""
    choice = Choice(chosen)
    unavailable = _for_integration(context, lots[0].integration) if lots else None
    astray = (
        cache(partial(_astray, Directory(context.ledger, lots[0].integration), past, routes))
        if lots
        else None
    )
    for lot in lots:
        if unavailable:
            choice.add(lot, unavailable)
            continue
        choice.add(lot.within(past.unsaved), RefusalReason.NOT_SAVED)
        choice.add(lot.within(past.expired - past.unsaved), RefusalReason.EXPIRED)
        rest = lot.within(lot.runs - past.unsaved - past.expired)
        rest = _unchanged(choice, rest, past, routes, consent) if routes else rest
        reason = refusals.for_records(lot, consent)
        if astray and rest.groups and not reason and (strangers := rest.runs & astray(lot.object)):
            if not consent.new_target:
                choice.add(rest.within(strangers), RefusalReason.NEW_TARGET)
                rest = rest.within(rest.runs - strangers)
            elif lot.object == EVENTS and not consent.from_start and _HALF_DONE not in choice.warnings:
                choice.warnings.append(_HALF_DONE)
        choice.add(rest, reason)
    choice.warnings += _warnings(context.ledger, choice.going)
    if consent.from_start and choice.going:
        choice.warnings.append("Every step will run again, so whatever effects they had will be repeated.")
    return choice


def _astray(directory: Directory, past: Past, routes: Routes | None, object: str) -> BitMap:
    """Finds the runs that were for other targets. A target is asked only if its address has changed."""
    if routes and (route := routes.get(object)):
        with suppress(RedriveError):  # The replay's own run asks again, and reports it.
            known = past.targets(object)
            return directory.strangers(route, known, ask=False) and directory.strangers(route, known)
    return BitMap()


def _for_integration(context: Context, name: str) -> RefusalReason | None:
    if name not in context.folder.files:
        return RefusalReason.DELETED
    return None if leases.is_enabled(context.ledger, name) else RefusalReason.OFF


def _unchanged(choice: Choice, lot: Lot, past: Past, routes: Routes, consent: Consent) -> Lot:
    """Refuses the records that the definition no longer fits. Only suspect runs are looked into."""
    if not (route := routes.get(lot.object)):
        choice.add(lot, RefusalReason.CHANGED)
        return lot.within(BitMap())
    suspect = lot.within(route.may_have_changed_for(past))
    if not suspect.groups:
        return lot
    snapshots, kept = Snapshot.of_runs(past.ledger, suspect.runs), {}
    for group, numbers in choice.chosen.among(suspect.groups):
        snapshot, part = snapshots[group.piece.run][lot.object], Part(group.piece, numbers)
        choice.changed[group.id] = route.has_changed_for(snapshot, part, afresh=consent.from_start)
        kept[group.id] = len(numbers - choice.changed[group.id])
    lost = {group: len(choice.changed.get(group, ())) for group in suspect.groups}
    choice.add(suspect.resized(lost), RefusalReason.CHANGED)
    return lot.resized(kept)


def _refusals(reason: RefusalReason, lots: list[Lot]) -> list[Refusal]:
    name, runs = lots[0].integration, runs_in(lots)
    if len(runs) > MOST_NAMED:
        records = sum(sum(lot.sizes) for lot in lots)
        return [Refusal(runs.min(), reason, records, refusals.explain(reason, name, None), len(runs))]
    return [Refusal(run, reason, n, refusals.explain(reason, name, run)) for run, n in by_run(lots).items()]


def _warnings(ledger: Ledger, going: list[Lot]) -> Iterator[str]:
    """Wherever a duplicate cannot be ruled out."""
    doubted = by_run(lot for lot in going if lot.kind is ErrorKind.IN_DOUBT)
    for runs, count in _named(doubted, doubted.total()):
        yield f"{runs}: {count:,} of the records may be written already, and {_TWICE}"
    for object in sorted({lot.object for lot in going}):
        own = runs_in(lot for lot in going if lot.object == object)
        later = Counter(files.loaded_again(ledger, going[0].integration, object, own))
        for runs, run in _named(later, max(later.values(), default=0)):
            yield (
                f"{runs}: run {run} has loaded {object} from the same source since. "
                f"No unique key protects the table, so these records {_TWICE}"
            )


def _named(of_each: Counter[int], of_all: int) -> list[tuple[str, int]]:
    """A heading and a figure for each run, or one for all where they are too many to name."""
    if len(of_each) > MOST_NAMED:
        return [(f"{len(of_each):,} runs", of_all)]
    return [(f"Run {run}", figure) for run, figure in sorted(of_each.items())]
