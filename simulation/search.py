"""Generate histories, run them, and shrink those that fail."""

import traceback
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from random import Random

from simulation.history import History, Mismatch, Step, spelled
from simulation.rig.rig import Rig
from simulation.worlds import WORLDS

LENGTH = 40
"""The number of steps in a history."""


@dataclass(frozen=True)
class Failure:
    history: History
    """It ends with the step that failed."""
    mismatch: Mismatch

    def __str__(self) -> str:
        history, options = self.history, WORLDS[self.history.kind].OPTIONS
        unusual = {name: value for name, value in history.setup.items() if value != options[name][0]}
        return "\n".join(
            [
                f"The {history.kind} history of seed {history.seed} fails.",
                f"  setup({spelled(unusual)})",
                *(f"  {step}" for step in history.steps),
                str(self.mismatch),
                f"To run it again: scripts/simulate {history.kind} --seed {history.seed} --steps {LENGTH}",
            ]
        )


def generate(kind: str, seed: int) -> History:
    world, random = WORLDS[kind], Random(f"{kind} {seed}")
    setup = {name: random.choice(choices) for name, choices in world.OPTIONS.items()}
    steps = [world.draw(random, setup) for _ in range(LENGTH - 1)]
    return History(kind, seed, setup, (*steps, Step("settle", {})))


def run(history: History) -> Failure | None:
    """Run a history on new databases. An exception that Redrive raises is a failure too."""
    done = 0
    with closing(Rig()) as rig:
        try:
            world = WORLDS[history.kind](history.setup, rig)
            for step in history.steps:
                done += 1
                getattr(world, step.name)(**step.arguments)
        except Mismatch as error:
            mismatch = error
        except Exception as error:
            mismatch = Mismatch(f"{type(error).__name__} was raised", traceback.format_exc())
        else:
            return None
    return Failure(replace(history, steps=history.steps[:done]), mismatch)


def shrink(failure: Failure) -> Failure:
    """Simplify a history for as long as it shows the same symptom."""
    for simplifications in (_without_steps, _plainer, _without_steps):
        position = 0
        while candidates := list(simplifications(failure.history))[position:]:
            again = run(candidates[0])
            if again and again.mismatch.symptom == failure.mismatch.symptom:
                failure = again
            else:
                position += 1
    return failure


def _without_steps(history: History) -> Iterator[History]:
    steps = history.steps
    for size in (8, 3, 1):
        for start in range(0, len(steps) - size, size):
            yield replace(history, steps=steps[:start] + steps[start + size :])


def _plainer(history: History) -> Iterator[History]:
    """Yield the history with one option at its first choice, or with one kill left out."""
    for name, choices in WORLDS[history.kind].OPTIONS.items():
        if history.setup[name] != choices[0]:
            yield replace(history, setup={**history.setup, name: choices[0]})
    for at, step in enumerate(history.steps):
        if "kill" in step.arguments:
            spared = Step(step.name, {name: each for name, each in step.arguments.items() if name != "kill"})
            yield replace(history, steps=(*history.steps[:at], spared, *history.steps[at + 1 :]))
