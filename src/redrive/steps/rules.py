"""The kinds of rule that give a target column its value."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from typing import Any, Protocol, runtime_checkable

import pyarrow as pa

from redrive.definitions.section import Section
from redrive.model.batch import Batch
from redrive.model.errors import suggest
from redrive.model.types import TEXT, Field, Form, Kind, ValueType
from redrive.values import documents
from redrive.values.conversion import Values, convert
from redrive.values.expressions.database import ExpressionError
from redrive.values.expressions.expression import Expression
from redrive.values.expressions.syntax import CLOCKS, parse
from redrive.values.notation import Notation
from redrive.values.reader import Reader

LINKS = ("lookup", "relation")
"""Rules that reach beyond the record. Whoever has the connections puts a `Rule` in the place of each."""


@runtime_checkable
class Rule(Protocol):
    @property
    def reads(self) -> tuple[str, ...]:
        """The fields that it needs in a batch."""

    @property
    def type(self) -> ValueType:
        """What its values are where no column says otherwise."""

    @property
    def label(self) -> str:
        """How messages call its values."""

    def values(self, batch: Batch) -> Values:
        """A value for each record, or the record's own outcome."""


@dataclass(frozen=True)
class FieldRule:
    field: Field
    reader: Reader

    @property
    def reads(self) -> tuple[str, ...]:
        return (self.field.name,)

    @property
    def type(self) -> ValueType:
        return self.reader.type_of(self.field) or (
            ValueType(Kind.JSON) if self.field.form is Form.JSON else TEXT
        )

    @property
    def label(self) -> str:
        return self.field.name

    def values(self, batch: Batch) -> Values:
        return self.reader.read(self.field, batch.values)


@dataclass(frozen=True)
class ExpressionRule:
    label: str
    expression: Expression

    @property
    def reads(self) -> tuple[str, ...]:
        return self.expression.reads

    @property
    def type(self) -> ValueType:
        return self.expression.type

    def values(self, batch: Batch) -> Values:
        return self.expression.evaluate(batch.values, len(batch))


@dataclass(frozen=True)
class ConstantRule:
    label: str
    text: str | None
    type: ValueType
    notation: Notation
    reads: tuple[str, ...] = ()

    def values(self, batch: Batch) -> Values:
        return self.repeat(len(batch))

    def repeat(self, count: int) -> Values:
        return Values(pa.repeat(pa.scalar(self.text, pa.string()), count), self.type.kind, self.notation)


def absent(rule: Rule, batch: Batch) -> pa.BooleanArray | None:
    """Says which records lack the JSON key that a rule passes on, if it is a plain field or path."""
    if isinstance(rule, FieldRule):
        return rule.reader.absent(rule.field, (), batch.values)
    return rule.expression.absent(batch.values) if isinstance(rule, ExpressionRule) else None


def as_batch(piece: pa.Table) -> Batch:
    """A piece of a snapshot in the form that rules take. Its records are not told apart."""
    unknown = pa.nulls(piece.num_rows, pa.int64())
    return Batch(unknown, unknown, piece)


@contextmanager
def blaming(section: Section, key: str) -> Iterator[None]:
    """Gives an expression's error the file and line of its key."""
    try:
        yield
    except ExpressionError as error:
        raise section.error(f"{key}: {error}", key) from None


def check_expression(section: Section, key: str) -> None:
    with blaming(section, key):
        parse(_source(section, key))


def expression_at(section: Section, key: str, reader: Reader, want: ValueType | None = None) -> Expression:
    """The expression that is the value of a key."""
    with blaming(section, key):
        return Expression(_source(section, key), reader, section.where(key), want)


def _source(section: Section, key: str) -> str:
    source = section.values[key]
    if isinstance(source, bool | int | Decimal):
        return str(source)
    if not isinstance(source, str) or not source.strip():
        raise section.error(f"{key} must be an SQL expression.", key)
    return source


def check_rule(rules: Section, column: str, links: Sequence[str] = ()) -> None:
    """`links` are those that may stand here."""
    rule, words = rules.values[column], ("constant", *links)
    if isinstance(rule, str) and not is_name(rule):
        check_expression(rules, column)
    elif isinstance(rule, list | tuple):
        raise rules.error(f"{column}: write a list as {{constant: [a, b]}}.", column)
    elif isinstance(rule, Mapping):
        if len(rule) != 1:
            raise rules.error(f"{column} must have exactly one of: {', '.join(words)}.", column)
        if (word := next(iter(rule))) not in words:
            raise rules.error(f'{column}: unknown rule "{word}".{suggest(str(word), words)}', column, word)


def links_among(rules: Section, *words: str) -> list[str]:
    """The columns whose rule is a link: of these kinds, or of any."""
    return [
        column
        for column, rule in rules.values.items()
        if isinstance(rule, Mapping) and rule.keys() & set(words or LINKS)
    ]


def build_rule(rules: Section, column: str, reader: Reader, type: ValueType | None) -> Rule:
    """The rule under a key of `mapping:`, for a column of the given type."""
    source = rules.values[column]
    if not isinstance(source, str):
        if isinstance(source, Rule):
            return source
        check_rule(rules, column)
        return _constant(rules, column, reader, type)
    if is_name(source):
        field = reader.field(source, rules.where(column))
        reader.mention(field, (), rules.where(column))
        return FieldRule(field, reader)
    return ExpressionRule(column, expression_at(rules, column, reader, type))


def is_name(source: str) -> bool:
    """A bare name needs no SQL engine, and no quotes even if SQL reserves it."""
    return source.isidentifier() and source.lower() not in ("null", "true", "false", *CLOCKS)


def _constant(rules: Section, column: str, reader: Reader, type: ValueType | None) -> Rule:
    rule = rules.values[column]
    text, kind = _canonical(rule["constant"] if isinstance(rule, Mapping) else rule)
    constant = ConstantRule(column, text, ValueType(kind), Notation(reader.options.timezone).canonical())
    if type is not None and (failures := convert(constant.repeat(1), type, column)[1]):
        raise rules.error(failures[0].message, column)
    return constant


def _canonical(value: Any) -> tuple[str | None, Kind]:
    match value:
        case None | str():
            return value, Kind.TEXT
        case bool():
            return str(value).lower(), Kind.BOOLEAN
        case int():
            return str(value), Kind.INTEGER if -(2**63) <= value < 2**63 else Kind.DECIMAL
        case Decimal() | float():
            number = Decimal(str(value))
            return format(number, "f"), Kind.DECIMAL if number.is_finite() else Kind.FLOAT
        case datetime():
            return value.isoformat(" "), Kind.INSTANT if value.tzinfo else Kind.TIMESTAMP
        case date():
            return value.isoformat(), Kind.DATE
    return documents.dump(documents.from_python(value)), Kind.JSON
