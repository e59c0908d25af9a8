"""Text with `{expression}` parts."""

from __future__ import annotations

import re
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from redrive.definitions.section import Section
from redrive.model.batch import Batch
from redrive.model.types import TEXT
from redrive.steps.rules import expression_at
from redrive.values.conversion import Failures, convert
from redrive.values.expressions.expression import Expression
from redrive.values.reader import Reader

_TOKEN = re.compile(r"(\{\{|\}\}|\{(?:'[^']*'|[^{}'])+\}|[{}])")


class Template:
    """A part that is NULL is left empty. `{{` and `}}` stand for braces."""

    def __init__(self, section: Section, key: str, reader: Reader) -> None:
        self._key = key
        self._pieces: list[str | Expression] = []
        for at, token in enumerate(_TOKEN.split(_text_at(section, key))):
            if at % 2 == 0 or token in ("{{", "}}"):
                self._pieces.append(token[0] if at % 2 else token)
            elif len(token) == 1:
                advice = "For a brace that is meant as text, write {{ or }}."
                raise section.error(f"{key}: its braces do not pair up. {advice}", key)
            else:
                part = replace(section, values={key: token[1:-1]})
                self._pieces.append(expression_at(part, key, reader, TEXT))

    def evaluate(self, batch: Batch) -> tuple[pa.Array, Failures]:
        texts = [pa.repeat("", len(batch))]
        failures: Failures = {}
        for piece in self._pieces:
            if isinstance(piece, str):
                texts.append(piece)
                continue
            text, found = convert(piece.evaluate(batch.values, len(batch)), TEXT, self._key)
            texts.append(text.fill_null(""))
            failures = found | failures
        return pc.binary_join_element_wise(*texts, ""), failures


def _text_at(section: Section, key: str) -> str:
    given = section.values[key]
    if given is None or isinstance(given, dict | list):
        raise section.error(
            f'{key} must be text. Put quotes around text that has braces: "{{event.id}}".', key
        )
    return str(given).lower() if isinstance(given, bool) else str(given)
