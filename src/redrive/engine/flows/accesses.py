"""Describes what each kind of step looks up and writes, for `pacing` to compare."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from redrive.connectors.http.spelled import SpelledTarget
from redrive.definitions.section import Section
from redrive.definitions.writing import WriteSettings
from redrive.engine.plans.dependencies import Access, Key, share_a_system
from redrive.engine.plans.writing import Writing
from redrive.model.footprint import Footprint, Reference, footprint_of
from redrive.model.target import Operation, Shape, Target
from redrive.model.types import Column, Kind, ValueType, plain_name
from redrive.steps.matching import alike

OF_FUNCTION = Access(None, Footprint(systems=None), Operation.UPDATE)
"""A Python function can read and change anything."""

_SAFE_METHODS = ("GET", "HEAD", "OPTIONS")
_COALESCE = re.compile(r"coalesce\((.*)\)", re.IGNORECASE)


def of_lookup(place: Section, section: Section, target: Target) -> Access:
    """Describe a `lookup` step, or a lookup in a mapping."""
    key = _key(section.values["match"], target.describe())
    return Access(place.values.get("connection"), footprint_of(target), key=key)


def of_request(section: Section, target: SpelledTarget) -> Access:
    """Describe an `http` step. Nothing tells which of an API's resources a request is about."""
    operation = None if target.method in _SAFE_METHODS else Operation.UPDATE
    return Access(section.values["connection"], footprint_of(target, operation), operation)


def of_write(writing: Writing, settings: WriteSettings, rows: Mapping[str, Access]) -> list[Access]:
    """Describe a `write` step and its lookups. `rows` has the earlier steps whose output is a stored row."""
    lookups = {
        name: of_lookup(each.place, each.section, each.target) for name, each in writing.lookups.items()
    }
    if writing.target.publishes:
        return list(lookups.values())
    shape, operation = writing.shape, writing.operation
    rules = {_column(name, shape).name: rule for name, rule in writing.rules.values.items()}
    named = writing.key(shape) if shape else [plain_name(name) for name in settings.key]
    identifying = {
        name: rule for name, rule in rules.items() if operation is Operation.INSERT or name in named
    }
    write = Access(
        writing.connection,
        footprint_of(writing.target, operation, rules, named),
        operation,
        _key(identifying, shape),
        {name: rule.strip() for name, rule in rules.items() if isinstance(rule, str)},
    )
    origins = {name: _origins(source, rows) for name, source in write.mapping.items()}
    for name, lookup in lookups.items():
        origins[_column(name, shape).name] = [(lookup, writing.lookups[name].settings.returns)]
    satisfied = frozenset(each for each in write.footprint.references if _is_satisfied(each, write, origins))
    return [*lookups.values(), replace(write, satisfied=satisfied)]


def _origins(source: str, rows: Mapping[str, Access]) -> list[tuple[Access, str]]:
    """List each stored row and column that an expression such as `coalesce(old.id, new.id)` picks from."""
    choice = _COALESCE.fullmatch(source)
    paths = [each.strip().partition(".") for each in (choice[1].split(",") if choice else [source])]
    return [(rows[step], column) for step, _, column in paths] if all(p[0] in rows for p in paths) else []


def _is_satisfied(
    reference: Reference, write: Access, origins: Mapping[str, list[tuple[Access, str]]]
) -> bool:
    """Tell whether a foreign key's value is always taken from the very column that it refers to."""
    if len(reference.columns) != 1 or not (found := origins.get(reference.columns[0])):
        return False
    return all(
        share_a_system(row, write)
        and (row.footprint.table, column) == (reference.table, *reference.parent_columns)
        for row, column in found
    )


def _key(rules: Mapping[Any, Any], shape: Shape | None) -> Key:
    return frozenset(
        (_column(name, shape), rule.strip()) for name, rule in rules.items() if isinstance(rule, str)
    )


def _column(name: object, shape: Shape | None) -> Column:
    """A table that has yet to be created may get any type and collation, so none of its values is trusted."""
    columns = {each.name: each for each in shape.columns} if shape else {}
    found = alike(str(name), columns)
    return columns[found[0]] if found else Column(plain_name(str(name)), ValueType(Kind.OTHER))
