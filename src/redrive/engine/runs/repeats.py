"""Stops an insert that no unique key protects from loading the same rows again, as after fixing one cell."""

import pyarrow as pa
import pyarrow.compute as pc
from pyroaring import BitMap

from redrive.engine.delivery.batching import flights
from redrive.engine.plans.plan import Plan
from redrive.ledger import destinations, key_files
from redrive.ledger.leases import Lease
from redrive.ledger.snapshots import Snapshot
from redrive.model.destinations import Destinations
from redrive.model.errors import IntegrationError
from redrive.model.refs import Part, as_array
from redrive.steps.digests import DIGEST, Digests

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
    digests = [
        flight.batch.outputs[step.name]["row"].combine_chunks()
        for flight in flights(plan, [(snapshot, part) for part in spread if part.numbers])
        if flight.parts
    ]
    sample = pa.chunked_array(digests, DIGEST).combine_chunks()
    seen, rows, latest = set(), 0, 0
    for file in key_files.with_rows(lease, plan.object):
        hits = file.written.filter(pc.is_in(file.written["row"], sample))
        hits = _written_to(targets, lease, plan.object, hits) if hits else hits
        seen.update(hits["row"].to_pylist())
        latest = max(latest, pc.max(hits["run"]).as_py() or 0)
        if (rows := rows + file.written.num_rows) > REMEMBERED_ROWS:
            break
    if not seen:
        return []
    share = sum(digest in seen for digest in sample.to_pylist()) / len(sample)
    about = f"{plan.object}: about {max(share, 0.01):.0%} of the rows repeat rows that run {latest} loaded"
    if share <= 0.5:
        return [f"{about}. No unique key kept them out."]
    raise IntegrationError(
        f"{about}, and no unique key would keep them out. Nothing was written. To repair failed records, "
        f"use: redrive replay {latest}. To load the rows twice, use --again."
    )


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
