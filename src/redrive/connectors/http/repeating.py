"""Find out whether a page can be asked for twice. A queue, or a cursor that the server keeps, moves on."""

import re
from base64 import urlsafe_b64decode
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from yarl import URL

from redrive.connectors.http import drift
from redrive.connectors.http.pages import Page, Place

_PROBES = 10
_LARGE_PAGE = 1_000
_NUMBER = re.compile(r"(?<![^\W_])[A-Za-z]*([0-9]{1,9})(?![^\W_])")
"""It stands alone or ends a word, unlike the digits of a random token."""


class Probe(NamedTuple):
    """What came of asking for a page again."""

    repeat: Page | None = None
    """The answer that showed the API to give the same rows again."""
    further: tuple[Page, ...] = ()
    """The later pages that it gave instead, and will not give again."""


def may_count_rows(link: URL, first: URL, page: Page) -> bool:
    """Tell whether an early link or token holds a number, plain or in base64, that could be a position."""
    texts = {*link.query.values(), *link.parts} - {*first.query.values(), *first.parts}
    for text in tuple(texts):
        with suppress(ValueError):
            texts.add(urlsafe_b64decode(f"{text}==").decode("ascii"))
    most = max(_LARGE_PAGE, len(page.records)) * page.place.number + 1
    return any(int(number) <= most for text in texts for number in _NUMBER.findall(text))


def probe(page: Page, following: Page, get: Callable[[Place], Page | None]) -> Probe:
    """Ask again for one of two adjoining pages, until its rows come again or it has clearly moved on."""
    # A request with no token could make the server drop the cursor that is being read.
    is_linked = bool(following.link and following.records)
    asked, other = (following, page) if is_linked or not page.records else (page, following)
    answers = [asked]
    for _ in range(_PROBES):
        again = get(asked.place)
        if not (again and again.records):
            break
        if is_linked and again.records == page.records and again.link not in (None, asked.link):
            break  # Some APIs take a spent token for none, and start over.
        if any(_repeats(again, earlier, other) for earlier in answers):
            return Probe(repeat=again)
        answers.append(again)
    return Probe(further=tuple(answers[1:]))


def is_spent(page: Page, following: Page, again: Page) -> bool:
    """Tell from a page's second answer whether following its link has used it up, or acknowledged it."""
    if not (page.link and page.records and following.records):
        return False
    return not again.records or (
        page.place.link is None and again.records == following.records != page.records
    )


def _repeats(again: Page, earlier: Page, other: Page) -> bool:
    if not set(again.records).isdisjoint([*earlier.records, *other.records]):
        return True
    if again.has_ids:
        return again.ids == earlier.ids
    if again.link and again.link == earlier.link != earlier.place.link:
        return True
    return drift.resemble(earlier.records, again.records, other.records)
