"""Each integration with its health."""

from redrive.definitions.folder import Folder
from redrive.history import runs as run_views
from redrive.ledger import leases, runs
from redrive.ledger.ledger import Ledger
from redrive.model.errors import DefinitionError
from redrive.model.selection import RunFilter
from redrive.model.statuses import SnapshotState
from redrive.model.views import Counts, Integration

_OPEN = frozenset({SnapshotState.UNRESOLVED, SnapshotState.SCHEDULED})


def overview(ledger: Ledger, folder: Folder) -> list[Integration]:
    """By folder, then by name."""
    found = (_integration(ledger, folder, name) for name in folder.files)
    return sorted(found, key=lambda each: (each.folder, each.name))


def _integration(ledger: Ledger, folder: Folder, name: str) -> Integration:
    kind = owner = error = None
    try:
        settings = folder.definition(name).settings
        kind, owner = settings.kind, settings.owner
    except DefinitionError as broken:
        error = str(broken)
    unresolved = runs.find(ledger, RunFilter(integration=name, states=_OPEN))
    return Integration(
        name,
        kind,
        owner,
        folder.folder_of(name),
        leases.is_enabled(ledger, name),
        error,
        last_run=next(run_views.find(ledger, RunFilter(integration=name), limit=1), None),
        unresolved=Counts.of(
            tally for run in unresolved for tally in run.snapshot_counts.values()
        ).unresolved,
    )
