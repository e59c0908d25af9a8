"""Files that hold a credential which was learnt at run time."""

import os
from pathlib import Path


def save_privately(path: Path, content: bytes) -> None:
    """Replace the file whole and durably, readable by its owner alone."""
    draft = path.with_suffix(".new")
    with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
