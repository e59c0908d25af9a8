"""Works out which rule gives each column of a target its value."""

from __future__ import annotations

from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass

from redrive.definitions.section import Section
from redrive.model.errors import suggest
from redrive.model.target import Operation, Shape
from redrive.model.types import Column, Field, Form, plain_name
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
        found = {field.name: FieldRule(field, reader) for field in reader.columns}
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
    wanted = [
        c for c in shape.columns if not c.computed and (operation is not Operation.DELETE or c.name in key)
    ]
    claims: dict[Field, list[str]] = {}
    for column in shape.columns:
        for field in _namesakes(column, reader):
            claims.setdefault(field, []).append(column.name)
    assignments = []
    for column in wanted:
        if column.name in explicit:
            rule = build_rule(rules, explicit[column.name], reader, column.type)
            assignments.append(Assignment(column, rule))
            continue
        fields = [
            f for f in _namesakes(column, reader) if _is_for(f, column.name, claims[f], explicit, rules)
        ]
        if fields:
            assignments.append(Assignment(column, FieldRule(_only(fields, column.name, rules), reader)))
    if reader.fields:
        _check_complete(assignments, rules, reader, shape, target, key, operation)
    return assignments


def _namesakes(column: Column, reader: Reader) -> list[Field]:
    return reader.spellings(column.name) if reader.columns else []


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


def _is_for(
    field: Field, column: str, claimants: Sequence[str], explicit: Container[str], rules: Section
) -> bool:
    """Whether a field goes to this one of the columns that its name matches."""
    closest = _closest(field.name, claimants)
    unmapped = [name for name in closest if name not in explicit]
    if column in unmapped and len(unmapped) > 1:
        raise rules.error(
            f'the source\'s "{field.name}" matches the columns {_listed(unmapped)}. '
            "Say under mapping what each of them gets."
        )
    return closest == [column]


def _only(fields: Sequence[Field], column: str, rules: Section) -> Field:
    names = [field.name for field in fields]
    # Records may spell a JSON key in several ways, and to pick one would drop the others' values.
    names = names if fields[0].form is Form.JSON else _closest(column, names)
    if len(names) > 1:
        raise rules.error(
            f'the source\'s {_listed(names)} each match the column "{column}". '
            f"Choose one under mapping, like {column}: '\"{names[0]}\"'"
        )
    return next(field for field in fields if field.name == names[0])


def _closest(name: str, names: Sequence[str]) -> list[str]:
    """Of names that all match this one, the same, or else those that differ in case alone, or else all."""
    same_letters = [each for each in names if each.casefold() == name.casefold()]
    return [name] if name in names else same_letters or list(names)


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
    return [field.name for field in reader.columns if field.name not in used]


def _listed(names: Sequence[str]) -> str:
    quoted = [f'"{name}"' for name in names[:20]] + ([f"{len(names) - 20} more"] if len(names) > 20 else [])
    return " and ".join(filter(None, [", ".join(quoted[:-1]), *quoted[-1:]]))
