"""Keeps batches invisible where several steps touch one table, as in "look up, else insert".

A batch goes through each step as a whole, so a record's first step comes before the last step of the record
ahead of it. That makes no difference while the two are about different rows.
"""

from __future__ import annotations

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from redrive.connectors.http.paths import parse_path
from redrive.connectors.http.spelled import BODIES, QUERY, SpelledTarget
from redrive.definitions.section import Section
from redrive.engine.plans.plan import Cut
from redrive.engine.plans.writing import Writing
from redrive.model.batch import Batch
from redrive.model.target import Operation, Shape, Target
from redrive.model.types import Column, plain_name
from redrive.steps.digests import comparable
from redrive.steps.rules import build_rule
from redrive.values.conversion import convert
from redrive.values.reader import Reader

Clue = tuple[str, str]
"""A column's plain name, or none for an API, and the expression whose value every row touched has there."""


@dataclass(frozen=True)
class Touch:
    place: tuple[object, str]
    """A connection, with a table or the first part of a path."""
    shape: Shape | None
    clues: frozenset[Clue]
    writes: bool = False
    deletes: bool = False
    adds: bool = False
    """It only ever makes something new."""
    step: str = ""
    repeats: bool = False
    """Its step has `for_each`."""


@dataclass(frozen=True)
class Clash:
    """Steps for which the order of records matters."""

    first: str
    clue: Clue | None
    """What tells records about different rows apart, if anything does."""
    shape: Shape | None

    def cut(self, names: Reader) -> Cut:
        """Starts a new batch at each record that may be about the same row as one in the batch so far."""
        assert self.clue
        name, source = self.clue
        columns = self.shape.columns if self.shape else ()
        column = next((each for each in columns if plain_name(each.name) == name), Column(name))
        column = replace(column, ignores_case=True, ignores_padding=True)
        rule = build_rule(Section({name: source}), name, names, column.type)

        def starts(batch: Batch) -> list[int]:
            values, _ = convert(rule.values(batch), column.type, name)
            return list(_repeats(comparable(values, column).to_pylist()))

        return Cut(starts)


def clashes(touches: Iterable[Touch]) -> Iterator[Clash]:
    by_place: defaultdict[object, list[Touch]] = defaultdict(list)
    for touch in touches:
        by_place[touch.place].append(touch)
    for here in by_place.values():
        if len(here) < 2 or not any(each.writes for each in here):
            continue
        common = frozenset.intersection(*(each.clues for each in here))
        is_api = bool(here[0].shape and here[0].shape.open)
        only_writes = all(each.writes for each in here)
        # One path of an API serves many things, so unlike requests to it are taken to be independent.
        if is_api and only_writes and (not common or all(each.adds for each in here)):
            continue
        clue = None if any(each.repeats for each in here) else min(common, default=None)
        yield Clash(here[0].step, clue, here[0].shape)


def rivals(step: str, touches: Sequence[Touch]) -> list[str]:
    """The other steps whose newer records supersede this one's: a delete, and a write to the same place."""
    return [
        other.step
        for own in touches
        for other in touches
        if own.step == step != other.step and own.place == other.place
        if own.writes and other.writes and (own.deletes or other.deletes)
    ]


def is_written(step: str, touches: Sequence[Touch]) -> bool:
    """Whether the flow writes where this step looks."""
    places = {each.place for each in touches if each.step == step}
    return any(each.writes and each.place in places for each in touches)


def of_lookup(place: Section, section: Section, target: Target) -> Touch:
    shape = target.describe()
    return Touch(_place(place.values), shape, _clues(section.values["match"], shape))


def of_write(writing: Writing, section: Section) -> list[Touch]:
    looks = [of_lookup(each.place, each.section, each.target) for each in writing.lookups.values()]
    if writing.target.publishes:
        return looks
    shape, adds, rules = writing.shape, writing.operation is Operation.INSERT, writing.rules.values
    key = set(map(plain_name, writing.key(shape) if shape else _listed(section.values.get("key"))))
    named = {name: rule for name, rule in rules.items() if adds or plain_name(str(name)) in key}
    deletes = writing.operation is Operation.DELETE
    return [*looks, Touch(_place(section.values["target"]), shape, _clues(named, shape), True, deletes, adds)]


def of_request(section: Section, target: SpelledTarget) -> Touch:
    given, shape, method = section.values, target.describe(), target.method
    holders = [given.get(key) for key in ((QUERY, *BODIES) if method == "POST" else (QUERY,))]
    fields = {name: rule for each in holders if isinstance(each, dict) for name, rule in each.items()}
    sources = [*fields.values(), *parse_path(given.get("path", "")).parts]
    writes = method in ("POST", "PUT", "PATCH", "DELETE")
    clues = _clues(dict(enumerate(sources)), shape)
    return Touch(_place(given), shape, clues, writes, method == "DELETE", method == "POST")


def _place(settings: Mapping[str, Any]) -> tuple[object, str]:
    if table := settings.get("table"):
        return settings.get("connection"), str(table).rpartition(".")[2].casefold()
    endpoints = (settings, *(settings.get(key) or {} for key in ("find", "create", "update", "delete")))
    path = next((str(each["path"]) for each in endpoints if "path" in each), "")
    return settings.get("connection"), path.partition("?")[0].strip("/").partition("/")[0]


def _clues(rules: Mapping[Any, Any], shape: Shape | None) -> frozenset[Clue]:
    return frozenset(
        ("" if shape and shape.open else plain_name(str(name)), source.strip())
        for name, source in rules.items()
        if isinstance(source, str)
    )


def _listed(names: str | list[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else list(map(str, names or ()))


def _repeats(keys: Iterable[str | None]) -> Iterator[int]:
    seen: set[str] = set()
    for position, key in enumerate(keys):
        if key is None:
            continue
        # Some collations ignore accents too.
        plain = "".join(
            c for c in unicodedata.normalize("NFKD", key.casefold()) if not unicodedata.combining(c)
        )
        if plain in seen:
            seen.clear()
            yield position
        seen.add(plain)
