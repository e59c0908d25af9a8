"""Which letters a collation takes for the same. Each language differs, so the database is asked."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import chain
from string import ascii_lowercase

_LATIN_GREEK_CYRILLIC = map(chr, chain(range(0xDF, 0x500), range(0x1E00, 0x2000)))

LETTERS = (
    "",  # What a combining accent may come to.
    *ascii_lowercase,
    *("ae", "ij", "oe", "ss", "th", "ue"),
    *(letter for letter in _LATIN_GREEK_CYRILLIC if letter.isprintable() and letter == letter.lower()),
)
"""In lower case, the plainest first."""


def same_letters(ranks: Iterable[tuple[int, int]]) -> dict[int, str]:
    """A table for `str.translate`, from positions in `LETTERS` and their ranks under a collation."""
    alike = defaultdict(list)
    for position, rank in sorted(ranks):
        alike[rank].append(LETTERS[position])
    return {ord(letter): first for first, *rest in alike.values() for letter in rest if not letter.isascii()}
