"""Chosen groups in bulk, so that a hundred thousand runs can be judged without a step for each."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby

from pyroaring import BitMap

from redrive.ledger.chosen import Chosen
from redrive.ledger.fragments import gathered, numbers_in
from redrive.model.statuses import ErrorKind, Status


@dataclass(frozen=True)
class Lot:
    """Groups of one object with one status and one kind of error. The lists have an entry for each."""

    integration: str
    object: str
    status: Status
    kind: ErrorKind | None
    groups: list[int]
    origins: list[int]
    sizes: list[int]

    @cached_property
    def runs(self) -> BitMap:
        return BitMap(self.origins)

    def within(self, runs: BitMap) -> Lot:
        if self.runs <= runs:
            return self
        some = self.runs.intersect(runs)
        return self._at([at for at, run in enumerate(self.origins) if run in runs] if some else [])

    def resized(self, sizes: Mapping[int, int]) -> Lot:
        """With these numbers of records in those groups."""
        lot = replace(self, sizes=[sizes.get(*each) for each in zip(self.groups, self.sizes, strict=True)])
        return lot._at([at for at, size in enumerate(lot.sizes) if size])

    def _at(self, places: list[int]) -> Lot:
        groups, origins, sizes = (
            [column[at] for at in places] for column in (self.groups, self.origins, self.sizes)
        )
        return replace(self, groups=groups, origins=origins, sizes=sizes)


def of(chosen: Chosen) -> list[Lot]:
    columns = (gathered(chosen.ledger.database, each) for each in ("id", "origin", "{records}"))
    rows = chosen.query(
        "select of_integration, object, status, kind, {} as ids, {} as origins, {} as sizes".format(*columns)
        + " from {groups} group by 1, 2, 3, 4 order by 1, 2, 3, 4",
        "object",
    )
    return [
        Lot(
            *(row["of_integration"], row["object"], Status(row["status"])),
            row["kind"] and ErrorKind(row["kind"]),
            *(numbers_in(row[name]) for name in ("ids", "origins", "sizes")),
        )
        for row in rows
    ]


def by_integration(chosen: Chosen) -> dict[str, list[Lot]]:
    return {name: list(own) for name, own in groupby(of(chosen), key=lambda lot: lot.integration)}


def runs_in(lots: Iterable[Lot]) -> BitMap:
    return BitMap.union(BitMap(), *(lot.runs for lot in lots))


def by_run(lots: Iterable[Lot]) -> Counter[int]:
    """How many records each run has."""
    records = Counter[int]()
    for lot in lots:
        for run, size in zip(lot.origins, lot.sizes, strict=True):
            records[run] += size
    return records
