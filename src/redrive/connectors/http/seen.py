"""Remember which records a paged read has given, so that pages can be read again without repeating any."""

from array import array
from collections import Counter

import pyarrow as pa
import pyarrow.compute as pc

from redrive.connectors.http.pages import Page


class Seen:
    """It keeps hashes, and only 16 bytes for each record until the read first has to go back."""

    def __init__(self) -> None:
        self.lacks_ids = False
        self._texts = array("q")
        self._ids = array("q")
        self._given: Counter[int] | None = None
        self._met: Counter[int] = Counter()
        """Since the read last went back. Counting lets two records with equal values both through."""

    def take(self, page: Page, start: int = 0) -> list[bytes]:
        """Return the page's records from `start` on, without those that were given before."""
        taken, may_be_twins = [], not page.has_ids
        for record, id in zip(page.records[start:], page.ids[start:], strict=True):
            text = hash(record)
            if self._given is None:
                self._texts.append(text)
            else:
                self._met[text] += 1
                if self._given[text] >= (self._met[text] if may_be_twins else 1):
                    continue
                self._given[text] += 1
            if id is None:
                self.lacks_ids = True
            else:
                self._ids.append(hash(id))
            taken.append(record)
        return taken

    def go_back(self) -> None:
        """Expect the records that were given to come once more."""
        if self._given is None:
            self._given = Counter(self._texts)
        self._met.clear()

    def has_any(self, page: Page, by_id: bool) -> bool:
        """Tell whether a record of the page has been given, as it is now or else by its id."""
        texts = self._texts if self._given is None else self._given.keys()
        if not {hash(record) for record in page.records}.isdisjoint(texts):
            return True
        return by_id and not {hash(id) for id in page.ids}.isdisjoint(self._ids)

    def repeated_ids(self) -> int:
        """Count the records that have the id of an earlier one."""
        ids = pa.Array.from_buffers(pa.int64(), len(self._ids), [None, pa.py_buffer(self._ids.tobytes())])
        return len(ids) - len(pc.unique(ids))
