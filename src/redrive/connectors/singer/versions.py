"""Follow a stream's versions. `ACTIVATE_VERSION` replaces all its rows by the records of one version."""

import re
from collections.abc import Callable

_NUMBER = re.compile(rb"[0-9]{1,30}")


class Versions:
    """Versions are rising numbers. A record that has none belongs to every version."""

    def __init__(self, replaces: Callable[[int], None]) -> None:
        self._replaces = replaces
        self._active = 0
        self._count = 0
        self._starts: dict[int, int] = {}
        self._ends: dict[int, int] = {}

    def admits(self, written: bytes) -> bool:
        """Count a record of this version, unless the version has been replaced."""
        if _NUMBER.fullmatch(written):
            if (version := int(written)) < self._active:
                return False
            self._starts.setdefault(version, self._count)
            self._ends[version] = self._count + 1
        self._count += 1
        return True

    def activate(self, written: bytes) -> None:
        if _NUMBER.fullmatch(written):
            self._active = int(written)
            stale = max((end for version, end in self._ends.items() if version < self._active), default=0)
            current = (start for version, start in self._starts.items() if version >= self._active)
            self._replaces(min([stale, *current]))
