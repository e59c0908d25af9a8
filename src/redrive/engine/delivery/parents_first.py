"""The order in which to send again the records that came before their parents in one table.

It is the order in which they would load if they went round in source order until each found its parent,
without the rounds. A target's word on who needs whom is only a hint: the table still judges every row.
"""

import heapq
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace

from redrive.engine.delivery.batching import Work, flights
from redrive.engine.delivery.flight import Setback
from redrive.engine.plans.plan import Plan
from redrive.model.refs import Ref
from redrive.model.target import Precedence


def ordered(plan: Plan, work: Work, early: Sequence[Setback]) -> list[Setback] | None:
    """Sort the records of `work`, which are those of `early`. None means that nothing is known of them."""
    if len(plan.steps) != len(plan.preparation) + 1 or not plan.writers:
        return None
    (writer,) = plan.writers
    if not any(each.step == writer.name for each in early):
        return None
    known: dict[Ref, Precedence] = {}
    for flight in flights(plan, work):
        if flight.parts:
            found = writer.target.precedences(writer.operation, flight.batch.outputs[writer.rows], writer.key)
            known |= {flight.parts.ref(at): each for at, each in enumerate(found)}
    if not known:
        return None
    records = sorted(early, key=lambda each: each.ref)
    return [records[at] for at in _order([known.get(each.ref, Precedence()) for each in records])]


def levels(plan: Plan, work: Work, early: Sequence[Setback]) -> list[list[Setback]]:
    """Group the records by the round in which their lookups and relations would find their parents."""
    if not plan.precedences:
        return []
    known: dict[Ref, Precedence] = {}
    for flight in flights(replace(plan, steps=(), cut=None), work):
        known |= {flight.parts.ref(at): each for at, each in enumerate(plan.precedences(flight.batch))}
    records = [known.get(each.ref, Precedence()) for each in early]
    return [[early[at] for at in level] for level in _levels(records)]


def _levels(records: Sequence[Precedence]) -> list[list[int]]:
    """Put each position one level after the first records that meet its needs. Rings make the last level."""
    offered = {need for each in records for need in each.meets}
    needs = [offered.intersection(each.needs) for each in records]
    waiting: defaultdict[Hashable, list[int]] = defaultdict(list)
    for at, some in enumerate(needs):
        for need in some:
            waiting[need].append(at)
    found = [[at for at, some in enumerate(needs) if not some]]
    while met := [need for at in found[-1] for need in records[at].meets]:
        found.append([])
        for need in met:
            for at in waiting.pop(need, ()):
                needs[at].remove(need)
                if not needs[at]:
                    found[-1].append(at)
    return list(filter(None, [*found, [at for at, some in enumerate(needs) if some]]))


def _order(records: Sequence[Precedence]) -> list[int]:
    """Return the positions in the order of loading. Those in a ring, and behind one, come last."""
    needs, meets = [set(each.needs - each.meets) for each in records], [set(each.meets) for each in records]
    latest: dict[Hashable, int] = {}
    for at, each in enumerate(records):  # No record may pass an older one with its key.
        if each.key in latest:
            needs[at].add(latest[each.key])
            meets[latest[each.key]].add(latest[each.key])
        if each.key is not None:
            latest[each.key] = at

    unmet = Counter(need for some in meets for need in some)
    waiting: defaultdict[Hashable, list[int]] = defaultdict(list)
    for at, some in enumerate(needs):
        some &= {need for need in some if need in unmet}
        for need in some:
            waiting[need].append(at)

    order, ready = [], [(0, at) for at, some in enumerate(needs) if not some]
    while ready:
        round, at = heapq.heappop(ready)
        order.append(at)
        for need in meets[at]:
            unmet[need] -= 1
            for other in () if unmet[need] else waiting[need]:
                needs[other].remove(need)
                if not needs[other]:
                    heapq.heappush(ready, (round + (other < at), other))
    return order + [at for at, some in enumerate(needs) if some]
