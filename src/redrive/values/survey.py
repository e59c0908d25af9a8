"""Decides for a whole column what no single value can: its decimal mark, and its order of day and month."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from redrive.model.batch import Snapshot
from redrive.model.types import Kind
from redrive.values import layouts
from redrive.values.converted import matches
from redrive.values.dates import count_orders
from redrive.values.notation import COMMA, POINT, Verdict
from redrive.values.numerals import BOTH_WAYS, SPELLINGS, are_numbers, count_marks, lead_with_sign

_MIXED = "mixed"
_SAMPLE = 1_000
_ANY_DATE = "|".join((layouts.YEAR_FIRST, layouts.YEAR_LAST, *layouts.NAMED, layouts.SHORT_YEAR))


class Survey:
    """Of the texts in one field, or that one expression gives. Each question costs at most one pass."""

    def __init__(
        self,
        snapshot: Snapshot,
        subject: str,
        texts: Callable[[], Iterator[pa.Array]],
        commas_nearby: Callable[[], bool],
    ) -> None:
        self._snapshot = snapshot
        self._subject = subject
        self._texts = texts
        self._commas_nearby = commas_nearby
        self._mark_noted = False

    @cached_property
    def order(self) -> Verdict:
        votes: Counter[str] = Counter()
        for text in self._texts():
            votes.update(count_orders(text))
        return self._decide("date order", +votes)

    @cached_property
    def mark(self) -> Verdict:
        self._mark_noted = True
        votes: Counter[str] = Counter()
        commas = False
        for text in self._texts():
            votes.update(count_marks(text))
            with_comma = text.filter(pc.match_substring(text, COMMA))
            commas = commas or matches(lead_with_sign(with_comma), BOTH_WAYS).true_count > 0
        verdict = self._decide("decimal mark", +votes)
        if +votes or verdict.settled or commas or self._commas_nearby():
            return verdict
        return Verdict(POINT)

    def note_point(self) -> None:
        """Lets later runs know of a column of plain decimals, at the cost of reading its start alone."""
        if not self._mark_noted:
            self._mark_noted = True
            votes = count_marks(self._sample)
            if votes[POINT] and not votes[COMMA]:
                self._snapshot.remember(f"decimal mark of {self._subject}", POINT)

    @cached_property
    def holds(self) -> Kind | None:
        """DECIMAL, TIMESTAMP, TIME or TEXT, by the look of most of its first values. None if it is empty."""
        text = pc.ascii_lower(self._sample)
        if not len(text):
            return None
        # Words such as `n/a` say nothing about the values around them.
        text = text.filter(pc.match_substring_regex(text, r"\d"))
        looks = {
            Kind.DECIMAL: are_numbers(text),
            Kind.TIMESTAMP: matches(text, _ANY_DATE),
            Kind.TIME: matches(text, layouts.CLOCK),
        }
        return next((kind for kind, mask in looks.items() if 2 * mask.true_count > len(text)), Kind.TEXT)

    @cached_property
    def has_codes(self) -> bool:
        """Whether leading zeros show that its digits are names rather than amounts."""
        return bool(matches(self._sample, r"[0+]\d+").true_count)

    @cached_property
    def has_clocks(self) -> bool:
        return bool(pc.match_substring(self._sample, ":").true_count)

    @cached_property
    def _sample(self) -> pa.Array:
        sample = pa.array([], pa.string())
        for text in self._texts():
            sample = pa.concat_arrays([sample, text.drop_null()[: _SAMPLE - len(sample)]])
            if len(sample) == _SAMPLE:
                break
        return sample

    def _decide(self, question: str, votes: Counter[str]) -> Verdict:
        topic = f"{question} of {self._subject}"
        if not votes:
            earlier = self._snapshot.recall(topic)
            return Verdict(None if earlier == _MIXED else earlier)
        (winner, most), *others = votes.most_common()
        self._snapshot.remember(topic, _MIXED if others else winner)
        if not others:
            return Verdict(winner)
        return Verdict(None, outvoted=others[0][0] if others[0][1] < most else None)


def uses_decimal_commas(texts: Iterator[pa.Array]) -> bool:
    """Whether a column is mostly numbers, some of which can only have a decimal comma."""
    numbers = total = commas = 0
    for text in texts:
        total += len(text) - text.null_count
        numbers += matches(text, SPELLINGS[COMMA]).true_count
        commas += count_marks(text.filter(pc.match_substring(text, COMMA)))[COMMA]
    return commas > 0 and 2 * numbers > total
