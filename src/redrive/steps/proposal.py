"""The columns of a table that is yet to be created."""

from __future__ import annotations

from redrive.definitions.section import Section
from redrive.model.types import TEXT, Column, Kind, ValueType
from redrive.steps.matching import alike
from redrive.steps.rules import ExpressionRule, FieldRule, Rule, as_batch, build_rule
from redrive.values.inference import Inference
from redrive.values.reader import Reader


def propose_columns(rules: Section, reader: Reader) -> list[Column]:
    """Every source field and every mapped column, with roomy types that change no value in the snapshot."""
    found: dict[str, Rule] = {field.name: FieldRule(field, reader) for field in reader.columns}
    for key in rules.values:
        name, rule = str(key), build_rule(rules, key, reader, None)
        replaced = alike(name, (each for each in found if each == name or each not in rules.values))
        if len(replaced) == 1:
            found = {name if each == replaced[0] else each: old for each, old in found.items()}
        found[name] = rule
    return [Column(name, _known_type(rule, reader) or _infer(rule, reader)) for name, rule in found.items()]


def _known_type(rule: Rule, reader: Reader) -> ValueType | None:
    if isinstance(rule, FieldRule):
        return reader.type_of(rule.field)
    if not isinstance(rule, ExpressionRule) or rule.expression.is_cast:
        return rule.type
    if rule.type.kind not in (Kind.TEXT, Kind.JSON, Kind.DECIMAL, Kind.ARRAY):
        return rule.type
    return None


def _infer(rule: Rule, reader: Reader) -> ValueType:
    inference = Inference()
    for table in reader.scan([reader.field(name, rule.label) for name in rule.reads]):
        inference.see(rule.values(as_batch(table)))
        # Only JSON can go on to hold something that needs more than text.
        if inference.settled and rule.type.kind is not Kind.JSON:
            break
    return inference.type() or (rule.type if rule.type.kind is Kind.DECIMAL else TEXT)
