"""Stops an insert that no unique key protects from loading the same rows again, as after fixing one cell."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial

import pyarrow as pa
import pyarrow.compute as pc
from pyroaring import BitMap

from redrive.engine.cursors.fingerprints import as_set
from redrive.engine.cursors.layouts import LayoutChange
from redrive.engine.delivery.batching import flights
from redrive.engine.plans.plan import Plan
from redrive.ledger import destinations, key_files
from redrive.ledger.leases import Lease
from redrive.ledger.snapshots import Snapshot
from redrive.model.batch import Batch
from redrive.model.destinations import Destinations
from redrive.model.errors import IntegrationError
from redrive.model.refs import Part, as_array
from redrive.model.types import Field
from redrive.steps.digests import DIGEST, Digests, row_digests
from redrive.values.converted import whole

SAMPLE = 2_000
REMEMBERED_ROWS = 10_000_000


def check(lease: Lease, plan: Plan, snapshot: Snapshot, targets: Destinations) -> list[str]:
    """Raises IntegrationError if most rows are repeats. Returns a note if only some are."""
    step = next((step for step in plan.steps if isinstance(step, Digests) and step.row), None)
    if not (step and key_files.any_rows(lease, plan.object)):
        return []
    parts = snapshot.parts()
    stride = sum(len(part.numbers) for part in parts) // SAMPLE + 1
    spread = [Part(piece, BitMap(n for n in numbers if n % stride == 0)) for piece, numbers in parts]
    batches = [
        flight.batch
        for flight in flights(plan, [(snapshot, part) for part in spread if part.numbers])
        if flight.parts
    ]
    sample_as = cache(partial(_sample, batches, step, snapshot.fields))
    fields_of = cache(lambda run: Snapshot.of_run(lease.ledger, run)[plan.object].fields)
    seen, rows, latest, last_layout = BitMap(), 0, 0, None
    for file in key_files.with_rows(lease, plan.object):
        run = pc.max(file.written["run"]).as_py()
        written, earlier = file.written, fields_of(run) if run else snapshot.fields
        last_layout = last_layout or (earlier if run else None)
        # Reading snapshots is slow, so only the run that first lacks a column pays for it.
        if earlier == last_layout and (kept := _survivors(earlier, snapshot.fields)):
            written, earlier = _digested_again(lease, plan.object, written, kept), kept
        sample = sample_as(earlier)
        hits = written.filter(pc.is_in(written["row"], sample))
        hits = _written_to(targets, lease, plan.object, hits) if hits else hits
        seen |= as_set(pc.indices_nonzero(pc.is_in(sample, whole(hits["row"]))))
        latest = max(latest, pc.max(hits["run"]).as_py() or 0)
        if (rows := rows + file.written.num_rows) > REMEMBERED_ROWS:
            break
    if not seen:
        return []
    share = len(seen) / sum(map(len, batches))
    about = f"{plan.object}: about {max(share, 0.01):.0%} of the rows repeat rows that run {latest} loaded"
    if share <= 0.5:
        return [f"{about}. No unique key kept them out."]
    raise IntegrationError(
        f"{about}, and no unique key would keep them out. Nothing was written. To repair failed records, "
        f"use: redrive replay {latest}. To load the rows twice, use --again."
    )


def _sample(
    batches: Sequence[Batch], step: Digests, fields: tuple[Field, ...], earlier: tuple[Field, ...]
) -> pa.Array:
    """Digest the rows as a run with the `earlier` fields would have, unless one of those has gone."""
    successors = LayoutChange(earlier, fields).successors
    if earlier != fields and earlier and len(successors) == len(earlier):
        names = {old.name: new.name for old, new in successors.items()}
        step = replace(step, row=tuple(names))
        batches = [
            replace(batch, values=pa.table({old: batch.values[new] for old, new in names.items()}))
            for batch in batches
        ]
    tables: list[pa.Table] = [step.apply(batch).output for batch in batches]
    return pa.chunked_array([whole(table["row"]) for table in tables], DIGEST).combine_chunks()


def _survivors(earlier: tuple[Field, ...], fields: tuple[Field, ...]) -> tuple[Field, ...]:
    """Give the earlier fields that remain, if some have been dropped and none added."""
    kept = LayoutChange(earlier, fields).successors
    return tuple(old for old in earlier if old in kept) if len(fields) == len(kept) < len(earlier) else ()


def _digested_again(lease: Lease, object: str, written: pa.Table, fields: tuple[Field, ...]) -> pa.Table:
    """Digest written rows by these fields alone, as far as their snapshots still hold them."""
    names, tables = [field.name for field in fields], [written.select(["run", "number", "row"]).slice(0, 0)]
    for run in pc.unique(written["run"]).to_pylist():
        snapshot = Snapshot.of_run(lease.ledger, run).get(object)
        if not snapshot or snapshot.erased or not set(fields) <= set(snapshot.fields):
            continue
        numbers = as_set(written["number"].filter(pc.equal(written["run"], run)))
        for piece, held in snapshot.parts():
            if own := held & numbers:
                digests = row_digests(snapshot.read(Part(piece, own), names).values, names)
                tables.append(
                    pa.table([pa.repeat(run, len(own)), as_array(own), digests], tables[0].schema.names).cast(
                        tables[0].schema
                    )
                )
    return pa.concat_tables(tables)


def _written_to(targets: Destinations, lease: Lease, object: str, rows: pa.Table) -> pa.Table:
    """Leaves out the rows that went to other targets."""
    for run, loading in destinations.loadings(
        lease.ledger, object, pc.unique(rows["run"]).to_pylist()
    ).items():
        if (share := loading.share_in(targets)) is not None:
            rows = rows.filter(
                pc.or_(pc.not_equal(rows["run"], run), pc.is_in(rows["number"], as_array(share)))
            )
    return rows
