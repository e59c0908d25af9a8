"""Writes what a person has corrected in a conflict's record to the row that the record came from."""

from collections.abc import Collection, Container, Mapping

import pyarrow as pa

from redrive.engine.sync import records, wording
from redrive.engine.sync.arrivals import Arrivals
from redrive.engine.sync.merging import Digests, Ruling
from redrive.engine.sync.sides import Side
from redrive.model.outcomes import Outcome
from redrive.model.target import Operation
from redrive.values.conversion import Values, convert
from redrive.values.converted import whole


def columns(
    side: Side, captured: pa.Table, corrected: pa.Table, among: Container[int]
) -> dict[int, frozenset[int]]:
    """Find, by position, the corrected columns of those records."""
    before, after = (side.digests(records.texts_of(side, each)) for each in (captured, corrected))
    found = {
        at: frozenset(tag for tag, digest in after[at].items() if digest != before[at][tag])
        for at in range(len(captured))
        if at in among
    }
    return {at: tags for at, tags in found.items() if tags}


def with_values_of(
    side: Side, saved: pa.Table, other: pa.Table, chosen: Mapping[int, Collection[int]]
) -> pa.Table:
    """Replace some cells of saved records with those of the same records in another table."""
    cells = {
        (at, tag): other[name][at].as_py()
        for at, tags in chosen.items()
        for tag in side.columns.keys() & tags
        if (name := f"{side.name}.{side.columns[tag].name}") in other.column_names
    }
    return _with_cells(side, saved, cells)


def write_back(
    side: Side, arrivals: Arrivals, captured: pa.Table, rulings: Mapping[int, Ruling]
) -> tuple[pa.Table, dict[int, Outcome]]:
    """Write the corrections of the records that have a ruling. Give the records as stored, and the refusals.

    It keeps no receipt and changes no pair: until the record is delivered, the row is just an edited row.
    """
    refused: dict[int, Outcome] = {}
    cells: dict[tuple[int, int], str | None] = {}
    wanted = side.digests(arrivals.texts)

    def work() -> None:
        refused.clear()
        cells.clear()
        for at, ruling in rulings.items():
            id = side.id_values([arrivals.ids[at]])
            stored = side.table.lock(id, side.read_names)
            if not (len(stored) and _is_expected(arrivals, at, side.digests(stored)[0], wanted[at], ruling)):
                refused[at] = wording.outdated_correction(side)
            elif fault := _update(side, arrivals, at, id):
                refused[at] = fault
            else:
                stored = side.table.lock(id, side.read_names)
                cells.update(
                    {(at, tag): stored[side.columns[tag].name][0].as_py() for tag in arrivals.forced[at]}
                )

    if rulings:
        side.table.atomically(None, work)
    return _with_cells(side, captured, cells), refused


def _is_expected(arrivals: Arrivals, at: int, stored: Digests, wanted: Digests, ruling: Ruling) -> bool:
    """Tell whether the corrections overwrite nothing that the side's application has written since."""
    pair = arrivals.pairs.get(at)
    # The loser's record may have gone first, and merged an edit into a corrected column.
    agreed = {tag: cell[0] for tag, cell in pair.own.cells.items()} if pair and ruling.by_hand else {}
    return all(
        stored[tag] in (arrivals.digests[at][tag], wanted[tag], agreed.get(tag))
        for tag in arrivals.forced[at]
    )


def _update(side: Side, arrivals: Arrivals, at: int, row: pa.Table) -> Outcome | None:
    for column in (side.columns[tag] for tag in arrivals.forced[at]):
        if column in side.id:
            return wording.corrected_id(side)
        text = Values(whole(arrivals.texts[column.name]).slice(at, 1), column.type.kind)
        value, unfit = convert(text, column.type, column.name)
        if unfit:
            return unfit[0]
        row = row.append_column(column.name, value)
    return side.table.put(side.write(Operation.UPDATE, [at], row)).exceptions.get(0)


def _with_cells(side: Side, saved: pa.Table, cells: Mapping[tuple[int, int], str | None]) -> pa.Table:
    for tag in {tag for _, tag in cells}:
        name = f"{side.name}.{side.columns[tag].name}"
        texts = [cells.get((at, tag), text) for at, text in enumerate(saved[name].to_pylist())]
        saved = saved.set_column(saved.column_names.index(name), name, pa.array(texts, pa.string()))
    return saved
