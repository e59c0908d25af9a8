"""Read all pages of a list that may change meanwhile, so that no record is passed over or given twice.

A row that leaves the pages behind the reader pulls the next row onto a page that has been read. So where
pages are counted, also inside a link or a token, it takes evidence that two of them adjoin: either the second
starts with the last record of the first, or the first is unchanged when it is read again.

No record is dropped before the API has shown that it gives the same rows again, which a queue never does.
"""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain

from yarl import URL

from redrive.connectors.http import drift
from redrive.connectors.http.pages import Page, Pages, Place
from redrive.connectors.http.paging import Paging
from redrive.connectors.http.repeating import is_spent, may_count_rows, probe
from redrive.connectors.http.seen import Seen
from redrive.model.errors import IntegrationError
from redrive.model.source import PIECE_BYTES, Capture
from redrive.model.words import plural

RESTARTS = 3
HELD_BYTES = PIECE_BYTES
"""A read hands nothing on until it has this much, and so can start again."""

_MOST_SETBACKS = 8
"""In a row, without getting further than before."""
_USUAL_PAGE = 100


def read_all(pages: Pages, paging: Paging, capture: Capture) -> Iterator[bytes]:
    """Yield the list's records. A short list that changes is read anew, and a long one is mended."""
    earlier = None
    for restarts_left in reversed(range(RESTARTS + 1)):
        walk, held, size = _Walk(pages, paging), list[bytes](), 0
        batches = walk.batches()
        for batch in batches:
            held += batch
            size += sum(map(len, batch))
            if size > HELD_BYTES or (walk.shifted and restarts_left):
                break
        # An id comes twice if its row has moved ahead of the reader. If a second read agrees, it has not.
        moved = size <= HELD_BYTES and walk.is_repeatable and bool(walk.repeated_ids()) and held != earlier
        if size > HELD_BYTES or not (walk.shifted or moved):
            break
        earlier = held
    yield from held
    yield from chain.from_iterable(batches)
    repeats = walk.repeated_ids()
    if walk.shifted or moved:
        if capture.once and (repeats or walk.seen.lacks_ids):
            raise IntegrationError(
                f"{pages.name} kept changing while it was read, so a row might be inserted twice. Run it "
                "again when the API is quieter, or set a `cursor`, `operation: upsert` or `repeats: allow`.",
                temporary=True,
            )
        capture.incomplete()
        capture.note(f"{pages.name} changed while it was read, so some of its pages were read again.")
    if repeats:
        capture.note(f'{pages.name} gave {plural(repeats, "record")} with an earlier one\'s "{paging.id}".')


class _Walk:
    """One pass from the first page to the last, which goes back where the pages have shifted."""

    def __init__(self, pages: Pages, paging: Paging) -> None:
        self.shifted = False
        self.is_repeatable = False
        self.seen = Seen()
        self._pages = pages
        self._paging = paging
        self._trail: list[Place] = []
        self._visited: dict[int, Place] = {}
        """By the hash of a page's links and ids, or of its records where pages are counted."""
        self._furthest = self._setbacks = self._longest = 0
        self._overlaps = bool(paging.offset)
        self._values_drift = False
        """Whether records change in place, as those with signed links do at every request."""
        self._rereads = self._is_probed = False
        self._confirmed: Page | None = None
        """A page that the probe has just found unchanged."""
        self._filled = 0
        """How many pages have given records."""

    def batches(self) -> Iterator[list[bytes]]:
        page = head = self._get(Place())
        yield self._enter(page)
        while True:
            following = self._after(page)
            if following and (further := self._probe(page, following)):
                yield from map(self._enter, (following, *further))
                page = further[-1]
            elif following is not None and (start := self._join(page, following)) is not None:
                page = following
                yield self._enter(page, start)
            # Two opposite shifts could cancel out before a page is read again, but not for its successor.
            elif following is None and (len(self._trail) <= 2 or self._is_unchanged(page)):
                break
            else:
                self.shifted = True
                yield []  # The caller may prefer to start again.
                page = self._go_back()
                yield self._enter(page)
        if self._filled > 1 and (self.is_repeatable or head.has_ids):
            yield from self._arrivals(head)

    def repeated_ids(self) -> int:
        return self.seen.repeated_ids() if self._furthest > 1 or self.shifted else 0

    def _get(self, place: Place) -> Page:
        page = self._pages.get(self._paging, place)
        self._longest = max(self._longest, len(page.records))
        return page

    def _try(self, place: Place) -> Page | None:
        """Get a page that the API has not offered, or return None if it refuses."""
        try:
            return self._get(place)
        except IntegrationError as error:
            if error.temporary:
                raise
            return None

    def _again(self, place: Place) -> Page | None:
        """Get a page once more. Return None if its token is spent, which APIs say with any error."""
        if self._paging.page or self._paging.offset:
            return self._get(place)
        if self.is_repeatable:
            return self._try(place)
        with suppress(IntegrationError):
            return self._get(place)
        return None

    def _probe(self, page: Page, following: Page) -> tuple[Page, ...]:
        """Decide once whether pages are read again. Return those that an API gave for moving on instead."""
        if self._is_probed or not (page.records or following.records):
            return ()
        self._is_probed = True
        if page.link and not self._may_shift(page, page.link):
            return ()
        if self._starts_with_the_last(page, following):
            self.is_repeatable = self._rereads = True
            return ()
        repeat, further = probe(page, following, self._again)
        self.is_repeatable = self._rereads = repeat is not None
        self._overlaps &= self.is_repeatable
        if repeat and (repeat.place, repeat.records) == (page.place, page.records):
            self._confirmed = page
        return further

    def _may_shift(self, page: Page, link: URL) -> bool:
        """Tell whether a link may be a position. A token that is a value of the last record names a row."""
        token, path = self._paging.token, self._pages.records_path
        if token and token.field.startswith(f"{path}.-1." if path else "-1."):
            return False
        return may_count_rows(link, self._pages.url, page)

    def _enter(self, page: Page, start: int = 0) -> list[bytes]:
        self._require_progress(page)
        self._filled += len(page.records) > start
        self._trail.append(page.place)
        if len(self._trail) > self._furthest:
            self._furthest, self._setbacks = len(self._trail), 0
        return self.seen.take(page, start)

    def _require_progress(self, page: Page) -> None:
        if page.is_last or not (page.link or page.records):
            return
        # A cursor that the server keeps may have one token for all its pages.
        linked = page.link and (page.place.link, page.link, tuple(page.ids) if page.has_ids else ())
        first = self._visited.setdefault(hash(linked or tuple(page.records)), page.place)
        # Hidden rows make several offsets give the same records, but only within the length of a page.
        offset = self._paging.offset
        leeway = max(offset.size or _USUAL_PAGE, self._longest) if offset else 0
        if first != page.place and page.place.offset - first.offset >= leeway:
            raise IntegrationError(
                f"Page {page.place.number:,} of {self._pages.name} repeats an earlier page, so it would "
                "never end. Check the names under `paginate:` against the API's documentation."
            )

    def _next_place(self, page: Page, overlap: int = 0) -> Place:
        # By the records that came, and not by `size`: a server may send fewer than it was asked for.
        step = len(page.records) - overlap or self._longest or 1
        return Place(page.place.number + 1, page.place.offset + step, page.link)

    def _after(self, page: Page) -> Page | None:
        """Get the next page, or return None at the end of the list."""
        if page.is_last:
            return None
        if not (page.records or page.link or page.promises_more):
            # All rows of a page may be hidden, so it takes a second empty page to end the list.
            with suppress(IntegrationError):
                beyond = self._get(self._next_place(page))
                if beyond.records and hash(tuple(beyond.records)) not in self._visited:
                    return beyond
            return None
        if self._overlaps and len(page.records) > 1:
            following = self._try(self._next_place(page, overlap=1))
            if following and (following.records != page.records or page.records[0] == page.records[-1]):
                return following
            self._overlaps = False  # Some APIs refuse an offset within a page, and some round it down.
        return self._get(self._next_place(page))

    def _join(self, page: Page, following: Page) -> int | None:
        """Return how many of the next page's first records are repeats, or None if the list has shifted."""
        if self._starts_with_the_last(page, following):
            return 1
        if not self._is_unchanged(page, following):
            return None
        overlaps = self._rereads and following.place.offset < page.place.offset + len(page.records)
        if overlaps and self._values_drift and not page.has_ids:
            return 1
        repeated = self._overlap(page, following, overlaps)
        # With the first page unchanged, the record that both must hold is missing only if the order varies.
        return None if overlaps and not repeated else repeated

    def _starts_with_the_last(self, page: Page, following: Page) -> bool:
        overlaps = following.place.offset < page.place.offset + len(page.records)
        return overlaps and following.records[:1] == page.records[-1:]

    def _overlap(self, page: Page, following: Page, overlaps: bool) -> int:
        """Count the records that end one page and start the next."""
        ours, theirs = page.records, following.records
        has_ids = page.has_ids and following.has_ids
        if overlaps and has_ids:
            ours, theirs = page.ids, following.ids  # type: ignore[assignment]
        # Rows that are hidden after the API has counted them make an offset lag behind.
        if not (has_ids or overlaps or (self._paging.offset and len(ours) < self._longest)):
            return 0
        counts = range(1, min(len(ours), len(theirs)) + 1)
        return next((n for n in counts if ours[-n] == theirs[0] and ours[-n:] == theirs[:n]), 0)

    def _is_unchanged(self, page: Page, following: Page | None = None) -> bool:
        if not self._rereads or page is self._confirmed:
            return True
        again = self._again(page.place)
        if again is None or (following and is_spent(page, following, again)):
            self._rereads = self.is_repeatable = False
            return True
        return self._has_same_rows(page, again)

    def _has_same_rows(self, page: Page, again: Page) -> bool:
        if sorted(page.records) == sorted(again.records):
            return True
        if page.has_ids or len(page.records) != len(again.records):
            is_same = page.ids == again.ids
        else:
            latest = self._again(page.place)
            is_same = bool(latest and drift.differ_by_drift(page.records, again.records, latest.records))
        self._values_drift |= is_same
        return is_same

    def _go_back(self) -> Page:
        """Return the latest page before the shift that holds a known record, or else the first page."""
        self._setbacks += 1
        if self._setbacks > _MOST_SETBACKS:
            raise IntegrationError(
                f"The pages of {self._pages.name} keep shifting at page {self._furthest:,}, so records would "
                "be missed. Have the API sort by a unique field that never changes. If a record's values "
                "differ at every request, name the field that identifies it as `id` under `paginate:`.",
                temporary=True,
            )
        self.seen.go_back()
        self._visited.clear()
        self._trail.pop()
        while len(self._trail) > 1:
            page = self._get(self._trail.pop())
            if self.seen.has_any(page, self._values_drift):
                return page
        self._trail.clear()
        return self._get(Place())

    def _arrivals(self, head: Page) -> Iterator[list[bytes]]:
        """Yield what has come to the front meanwhile, as an edited row does where the newest is first."""
        if (page := self._again(Place())) is None:
            return
        is_same = self._has_same_rows(head, page)
        self.is_repeatable |= (is_same and bool(page.records)) or bool({*head.records} & {*page.records})
        if is_same:
            return
        self.shifted |= self.is_repeatable
        self.seen.go_back()
        former = {*head.records, *(head.ids if self._values_drift else ())} - {None}
        yield self.seen.take(page)
        for _ in range(2 * self._furthest):
            if page.is_last or not (page.records or page.link) or former & {*page.records, *page.ids}:
                return
            page = self._get(self._next_place(page))
            yield self.seen.take(page)
