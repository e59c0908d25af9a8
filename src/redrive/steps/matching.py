"""Works out which rule gives each column of a target its value."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from redrive.definitions.section import Section
from redrive.model.errors import suggest
from redrive.model.target import Operation, Shape
from redrive.model.types import Column, plain_name
from redrive.steps.rules import FieldRule, Rule, build_rule
from redrive.values.reader import FILE, Reader


@dataclass(frozen=True)
class Assignment:
    column: Column
    rule: Rule


def alike(name: str, names: Iterable[str]) -> list[str]:
    """The name itself if it is there, or else those that differ only in case, spaces and punctuation."""
    names = list(names)
    if name in names:
        return [name]
    return [each for each in names if plain_name(each) == plain_name(name) != ""]


def assign_open(rules: Section, reader: Reader, key: Sequence[str]) -> list[Assignment]:
    """For a target that takes whatever it is given. Each column has its rule's own type."""
    if rules.values:
        found = {str(name): build_rule(rules, name, reader, None) for name in rules.values}
    else:
        found = {field.name: FieldRule(field, reader) for field in reader.fields}
    for name in key:
        if name in found or not reader.fields:
            continue
        mapped = alike(name, found)
        if len(mapped) != 1:
            raise rules.error(f'the key "{name}" is not among the mapped columns.{suggest(name, found)}')
        found = {name if each == mapped[0] else each: rule for each, rule in found.items()}
    return [Assignment(Column(name, rule.type), rule) for name, rule in found.items()]


def assign(
    rules: Section, reader: Reader, shape: Shape, target: str, key: Sequence[str], operation: Operation
) -> list[Assignment]:
    """In the target's order: by `mapping:` where it names the column, and otherwise by name."""
    explicit = _mapped_columns(rules, shape, target)
    names = {column.name for column in shape.columns}
    assignments = []
    for column in shape.columns:
        if column.computed or (operation is Operation.DELETE and column.name not in key):
            continue
        if column.name in explicit:
            assignments.append(
                Assignment(column, build_rule(rules, explicit[column.name], reader, column.type))
            )
        elif rule := _by_name(column, names, rules, reader):
            assignments.append(Assignment(column, rule))
    if reader.fields:
        _check_complete(assignments, rules, reader, shape, target, key, operation)
    return assignments


def _mapped_columns(rules: Section, shape: Shape, target: str) -> dict[str, str]:
    """The key in `mapping:` of each column that has one."""
    columns = {column.name: column for column in shape.columns}
    keys: dict[str, str] = {}
    for key in rules.values:
        found = alike(str(key), columns)
        if not found:
            raise rules.error(f'{target} has no column "{key}".{suggest(str(key), columns)}', key)
        if len(found) > 1:
            raise rules.error(f'"{key}" could mean {_listed(found)} in {target}. Write one exactly.', key)
        if columns[found[0]].computed:
            raise rules.error(f'"{found[0]}" is computed by {target}, and cannot be written.', key)
        if found[0] in keys:
            raise rules.error(f'{_listed([keys[found[0]], key])} both map the column "{found[0]}".', key)
        keys[found[0]] = key
    return keys


def _by_name(column: Column, names: set[str], rules: Section, reader: Reader) -> Rule | None:
    # A field with the exact name of one column is that column's, and no other's.
    fields = [f for f in reader.candidates(column.name) if f.name == column.name or f.name not in names]
    if len(fields) > 1:
        # `Cost $` belongs to `cost $` rather than to `cost %`.
        fields = [f for f in fields if f.name.casefold() == column.name.casefold()] or fields
    if len(fields) > 1:
        raise rules.error(
            f'the source\'s {_listed([f.name for f in fields])} both match the column "{column.name}". '
            f"Choose one under mapping: {column.name}: '\"{fields[0].name}\"'"
        )
    if not fields:
        return None
    (field,) = fields
    rivals = [name for name in names if name != column.name and field in reader.candidates(name)]
    if field.name.casefold() != column.name.casefold() and rivals:
        if any(name.casefold() == field.name.casefold() for name in rivals):
            return None
        if not any(name in rules.values for name in rivals):
            raise rules.error(
                f'the source\'s "{field.name}" matches the columns {_listed(sorted([column.name, *rivals]))}. '
                "Say under mapping: which one it is for."
            )
        return None
    return FieldRule(field, reader)


def _check_complete(
    assignments: Sequence[Assignment],
    rules: Section,
    reader: Reader,
    shape: Shape,
    target: str,
    key: Sequence[str],
    operation: Operation,
) -> None:
    mapped = {each.column.name for each in assignments}
    spare = unused_fields([each.rule for each in assignments], reader)
    if not mapped:
        raise rules.error(
            f"no column of the source matches one of {target}. The source has {_listed(spare)}; "
            f"{target} has {_listed([column.name for column in shape.columns])}. Add a mapping."
        )
    for column in shape.columns:
        if column.name in mapped:
            continue
        if operation is Operation.INSERT:
            is_needed, role = not (column.nullable or column.has_default or column.computed), "required"
        else:
            is_needed, role = column.name in key, "key"
        if is_needed:
            raise rules.error(
                f'the {role} column "{column.name}" of {target} has no source. '
                f"Give it one under mapping.{suggest(column.name, spare)}"
            )


def unused_fields(rules: Iterable[Rule], reader: Reader) -> list[str]:
    used = {FILE.name, *(name for rule in rules for name in rule.reads)}
    return [field.name for field in reader.fields if field.name not in used]


def _listed(names: Sequence[str]) -> str:
    quoted = [f'"{name}"' for name in names[:20]] + ([f"{len(names) - 20} more"] if len(names) > 20 else [])
    return " and ".join(filter(None, [", ".join(quoted[:-1]), *quoted[-1:]]))
