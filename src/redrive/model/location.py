"""Tells whether two targets hold the same rows, however their definitions spell them."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Location:
    """Where a target's rows are. The ledger keeps all of it but `login`, so the rest holds no secret."""

    systems: frozenset[str]
    """Names for the database or the API's account. Two locations that share one are in the same system."""
    path: tuple[str, ...]
    """The table or collection within the system."""
    scope: frozenset[str] = frozenset()
    """What else chooses among the rows at that path, such as the fixed parameters of a request."""
    login: str | None = field(default=None, compare=False, repr=False)
    """A further name for the system, which is made from its credentials."""

    def shares_system(self, other: Location) -> bool:
        """Tells whether both are known to be in one database or account."""
        return not self.systems.isdisjoint(other.systems) or bool(self.login and self.login == other.login)

    def has_path_of(self, other: Location) -> bool:
        """Tells whether both would be the same, were they in one system."""
        return (self.path, self.scope) == (other.path, other.scope)

    def contains(self, other: Location) -> bool:
        """Tells whether deleting a row here would delete what lies under it at the other location."""
        return self.path == other.path[: len(self.path)] and self.scope <= other.scope


def disguised(text: str) -> str:
    """Returns a digest to stand for a part of a location that may be a secret, as a URL's path may."""
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:16]
