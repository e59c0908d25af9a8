"""What a run's reading of one object has found, for the objects whose rows refer to it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import pyarrow as pa
import pyarrow.compute as pc


class Findings:
    """Both mappings are by object and side."""

    def __init__(self) -> None:
        self.doomed: dict[tuple[str, str], set[str | None]] = {}
        """For a side whose ids were all read, the other side's rows that its deletions would remove."""
        self._captured: defaultdict[tuple[str, str], list[pa.Array]] = defaultdict(list)

    def forget(self, object: str, side: str) -> None:
        self.doomed.pop((object, side), None)
        self._captured.pop((object, side), None)

    def capture(self, object: str, side: str, ids: Sequence[str | None]) -> None:
        self._captured[object, side].append(pa.array(ids, pa.string()))

    def captured(self, object: str, side: str, among: Iterable[str | None]) -> set[str | None]:
        """Give those of the rows that the run has a record of."""
        wanted = pa.array(among, pa.string()).drop_null()
        if not len(wanted):
            return set()
        ids = pa.chunked_array(self._captured[object, side], pa.string())
        return set(ids.filter(pc.is_in(ids, wanted)).to_pylist())
