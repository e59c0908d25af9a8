"""Finds the files that a mask such as `in/*/orders-*.csv` stands for."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from redrive.connectors.files.store import Store

_DEEPEST = 32
"""Keeps `**` from following a loop of links for ever."""


def is_mask(path: str) -> bool:
    """Brackets are not special: `report [final].csv` is a file's name far more often than a pattern."""
    return "*" in path or "?" in path


def split_mask(path: str) -> tuple[str, str]:
    """The folder that holds no wildcard, and the rest."""
    folder = posixpath.dirname(re.split(r"[*?]", path)[0])
    return folder, path[len(folder) :].lstrip("/")


def matches(store: Store, folder: str, mask: str) -> list[str]:
    """The matching files' paths from the folder, in name order."""
    parts = re.sub(r"(^|/)\*\*$", r"\1**/*", mask).replace("[", "[[]").split("/")
    return sorted(set(_walk(store, folder, "", parts)))


def _walk(store: Store, root: str, below: str, parts: Sequence[str]) -> Iterator[str]:
    part, rest = parts[0], parts[1:]
    if part == "**":
        yield from _walk(store, root, below, rest)
        rest = parts
    for name, is_folder in store.entries(posixpath.join(root, below)) or ():
        if not _fits(name, part):
            continue
        if is_folder and rest and below.count("/") < _DEEPEST:
            yield from _walk(store, root, f"{below}{name}/", rest)
        elif not is_folder and not rest:
            yield below + name


def _fits(name: str, pattern: str) -> bool:
    # Uploads in progress and Excel's lock files hide behind these prefixes.
    hidden = name.startswith((".", "~$")) and name[0] != pattern[:1]
    return not hidden and fnmatchcase(name, pattern)
