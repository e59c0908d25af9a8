"""A history is a setup and a list of steps. It is plain data, and any part of it is a history too."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

Setup = Mapping[str, Any]


@dataclass(frozen=True)
class Step:
    """A call of the world's method of this name."""

    name: str
    arguments: Mapping[str, Any]

    def __str__(self) -> str:
        return f"{self.name}({spelled(self.arguments)})"


@dataclass(frozen=True)
class History:
    kind: str
    seed: int
    setup: Setup
    steps: tuple[Step, ...]


class Mismatch(Exception):
    """The product has done what the model does not allow."""

    def __init__(self, symptom: str, detail: str) -> None:
        """`symptom` holds no values, so that mismatches of one kind can be told from the others."""
        super().__init__(f"{symptom}: {detail}")
        self.symptom = symptom


def step(name: str, **arguments: Any) -> Step:
    return Step(name, arguments)


def spelled(arguments: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={value!r}" for name, value in arguments.items())


def require_equal(what: str, found: object, expected: object) -> None:
    if found != expected:
        raise Mismatch(
            f"Redrive and the model differ in {what}", f"\n  Redrive: {found}\n  model:   {expected}"
        )
