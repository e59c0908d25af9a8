"""`backup`: the project as it was at one moment, taken while its work goes on.

The ledger is copied first, and then the files that it names, which never change. If one of them has been
erased in between, the ledger is copied again.
"""

import os
from contextlib import closing
from pathlib import Path
from zipfile import ZIP_STORED, ZipFile

from redrive.definitions.folder import Folder
from redrive.engine.backups import archive, definitions
from redrive.engine.backups.archive import Manifest
from redrive.engine.context import in_force
from redrive.ledger import home, inventory, transfer
from redrive.ledger.ledger import Ledger
from redrive.model.backups import Backup
from redrive.model.errors import IntegrationError, UsageError

ATTEMPTS = 20


def save(folder: Folder, ledger: Ledger, file: Path) -> Backup:
    if file.is_dir() or not file.parent.is_dir():
        raise UsageError(f"{file} cannot be written. Name a file in a folder that exists.")
    if not os.access(file.parent, os.W_OK):
        raise UsageError(f"{file} cannot be written. Name a file in a folder that this user may write to.")
    if file.exists() and not archive.is_backup(file):
        raise UsageError(f"{file} exists, and is not a backup. Choose another name.")
    home.settle(ledger)
    with archive.workspace(folder.state) as workspace, archive.creating(file) as zip:
        copied: set[str] = set()
        missing: list[str] = []
        for _ in range(ATTEMPTS):
            made_at, before = ledger.clock(), missing
            with closing(transfer.copy_out(ledger, archive.emptied(workspace))) as copy:
                names = inventory.files(copy)
                runs = copy.database.rows("select count(*) as runs from runs")[0]["runs"]
            missing = _add_snapshots(zip, ledger, names, copied)
            if set(missing) <= set(before):  # What two copies both name in vain was lost, not erased.
                break
        else:
            raise IntegrationError("Snapshots were erased faster than they could be copied. Try again.")
        zip.write(workspace / archive.LEDGER, archive.LEDGER)
        saved_at = definitions.add(zip, in_force(folder, ledger))
        kept = [name for name in names if name in copied]
        archive.seal(zip, Manifest(archive.FORMAT, made_at, kept, saved_at))
    return Backup(str(file), made_at, file.stat().st_size, runs, len(kept), missing)


def _add_snapshots(zip: ZipFile, ledger: Ledger, names: list[str], copied: set[str]) -> list[str]:
    """Returns those that are not there."""
    for name in names:
        if name not in copied and (content := ledger.store.read(name)) is not None:
            zip.writestr(archive.SNAPSHOTS + name, content, ZIP_STORED)  # It is compressed already.
            copied.add(name)
    return [name for name in names if name not in copied]
