"""A selection of records as SQL over their groups. Every list, count and replay starts from it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from pyroaring import BitMap

from redrive.ledger import filters, groups, runs
from redrive.ledger.database import Row
from redrive.ledger.filters import Condition, quoted
from redrive.ledger.fragments import listed
from redrive.ledger.groups import Group
from redrive.ledger.ledger import Ledger
from redrive.ledger.snapshots import fields_in
from redrive.ledger.store import IN_A_FILE
from redrive.model.refs import Ref
from redrive.model.selection import RunFilter, Selection
from redrive.model.statuses import OPEN, SnapshotState, Status

_REPAIRABLE = {SnapshotState.UNRESOLVED, SnapshotState.SCHEDULED}
_STOPPED = "live_count > 0 and status <> 'succeeded' and status <> 'pending'"
"""Word for word as in the indexes `stopped_by_*`."""


class Size(NamedTuple):
    records: int
    """The chosen ones of a piece."""
    bytes: int | None
    """Of the whole piece. None if it is in a file."""


class Chosen:
    """Records as they stand now. Of a replay that is named, records as it left them.

    Raises UsageError for a run, an object or a record that does not exist.
    """

    def __init__(self, ledger: Ledger, selection: Selection, *, with_expired: bool = True) -> None:
        self.ledger = ledger
        self._selection = selection
        self._records = {object: BitMap(numbers) for object, numbers in selection.records.items()}
        self._named = runs.named(ledger, selection.runs.ids)
        if len(self._named) == 1:
            groups.check_names(self._named[0], selection)
        if self._named and selection.runs != RunFilter(selection.runs.ids):
            self._named = runs.page(ledger, selection.runs, 0, len(self._named), newest_first=False)
        self._replays = {run.id for run in self._named if run.replay_of}
        self._is_stopped = not (self._replays or selection.statuses & {Status.SUCCEEDED, Status.PENDING})
        self._where = Condition.all(self._conditions(with_expired))

    def count(self) -> int:
        (row,) = self.query("select sum({records}) as records from {groups}", "run")
        return int(row["records"] or 0)

    def origins(self, start: int, limit: int) -> list[int]:
        """The first original runs from that one on that hold any of the records."""
        sql = "select distinct origin from {groups} and origin >= ? order by origin limit ?"
        return [row["origin"] for row in self.query(sql, "run", start, limit)]

    def fields(self) -> list[str]:
        """The names of the records' fields, in the order in which they first occur."""
        sql = (
            "select fields from (select distinct origin, object from {groups}) chosen"
            " join objects using (origin, object) group by fields order by min(origin), min(position)"
        )
        found = (field.name for row in self.query(sql, "run") for field in fields_in(row["fields"]))
        return list(dict.fromkeys(found))

    def pieces(self, origins: Sequence[int]) -> dict[Ref, Size]:
        """Those runs' pieces that hold any of the records."""
        sql = f"""
            select origin, object, piece, chosen, coalesce(length(event), length(content), 0) as bytes,
            pieces.records is not null and event is null and {IN_A_FILE} as is_file
            from (
                select origin, object, piece, sum({{records}}) as chosen from {{groups}}
                and origin in ({listed(origins)}) group by origin, object, piece
            ) sums left join pieces using (origin, object, piece)
        """
        return {
            Ref(row["origin"], row["object"], row["piece"]): Size(
                int(row["chosen"]), None if row["is_file"] else row["bytes"]
            )
            for row in self.query(sql, "run")
        }

    def groups(self) -> list[tuple[Group, BitMap]]:
        """Oldest first, each with those of its records that are chosen."""
        return self._narrowed(groups.where(self.ledger, self._where.sql, *self._where.parameters))

    def in_pieces(self, pieces: Sequence[Ref]) -> list[tuple[Group, BitMap]]:
        """The same in those pieces, and perhaps in others of their runs."""
        sql, parameters = Condition.all([self._where, groups.around(pieces)])
        return self._narrowed(groups.where(self.ledger, sql, *parameters))

    def among(self, ids: Sequence[int]) -> list[tuple[Group, BitMap]]:
        """Of the groups that a query has found."""
        return self._narrowed(groups.where(self.ledger, f"id in ({listed(ids)})"))

    def numbers(self, group: Group) -> BitMap:
        """Those of a chosen group's records that are chosen."""
        whole = group.numbers if group.run in self._replays else group.live
        return whole & self._records.get(group.piece.object, BitMap()) if self._records else whole

    def query(self, sql: str, order: str, *parameters: object) -> list[Row]:
        """In the SQL, `{groups}` is a table with its `where`, and `{records}` a group's chosen records.

        `order` is the one that suits the query: by `run`, `cause` or `object`.
        """
        table, records = f"outcomes {self._index(order)}", "live_count"
        if self._replays or self._records:
            table, records = f"outcomes join (values {self._sizes}) sizes on column1 = id", "column2"
        sql = sql.format(groups=f"{table} where {self._where.sql}", records=records)
        return self.ledger.database.rows(sql, *self._where.parameters, *parameters)

    def _conditions(self, with_expired: bool) -> Iterator[Condition]:
        selection = self._selection
        # Given a single status, SQLite would sort what the index already has in order.
        yield Condition(f"status in ({quoted(selection.statuses)}, null)")
        for column, value in (("object", selection.object), ("cause", selection.cause)):
            if value is not None:
                yield Condition(f"{column} = ?", (value,))
        live = _STOPPED if self._is_stopped else "live_count > 0"
        if selection.runs.ids:
            originals = f"{live} and origin in ({listed(run.id for run in self._named if not run.replay_of)})"
            yield Condition(
                f"({originals} or run in ({listed(self._replays)}))" if self._replays else originals
            )
            return
        yield Condition(live)
        chosen = selection.runs
        if selection.statuses <= OPEN and chosen.states == _REPAIRABLE and not chosen.only_replays:
            # A run with such records is in these states unless it has expired, which is quicker to ask.
            chosen, with_expired = replace(chosen, states=frozenset()), False
        yield from self._of_runs(chosen)
        if not with_expired:
            yield self._unexpired()

    def _of_runs(self, chosen: RunFilter) -> Iterator[Condition]:
        if self._is_stopped and (chosen.integration or chosen.name):  # The indexes know it.
            names = filters.named(self.ledger, chosen.name) if chosen.name else [chosen.integration]
            wanted = [name for name in names if not chosen.integration or name == chosen.integration]
            yield Condition.among("of_integration", wanted)
            chosen = replace(chosen, integration=None, name=None)
        if conditions := filters.of_runs(self.ledger, chosen):
            sql, parameters = Condition.all(conditions)
            if chosen.only_replays:
                yield Condition(f"origin in (select replay_of from runs where {sql})", parameters)
            else:
                yield Condition(f"exists (select 1 from runs where id = origin and {sql})", parameters)

    def _unexpired(self) -> Condition:
        """Each database is slow at what suits the other."""
        expired = "select id from runs where state = 'expired'"
        if self.ledger.database.is_sqlite:
            return Condition(f"origin not in ({expired})")
        return Condition(f"not exists ({expired} and id = origin)")

    def _index(self, order: str) -> str:
        if self._selection.runs.ids:
            order = "run"
        elif self._selection.cause is not None and order == "run":
            order = "cause"
        return filters.using(self.ledger, f"stopped_by_{order}") if self._is_stopped else ""

    @cached_property
    def _sizes(self) -> str:
        """Where `live_count` is not the answer, the bitmaps are counted here."""
        return ", ".join(f"({group.id}, {len(numbers)})" for group, numbers in self.groups()) or "(0, 0)"

    def _narrowed(self, found: list[Group]) -> list[tuple[Group, BitMap]]:
        chosen = [(group, self.numbers(group)) for group in found]
        if self._replays:  # Two of the named runs may have had one record. The later one counts.
            later = defaultdict[Ref, BitMap](BitMap)
            for at, (group, numbers) in reversed(list(enumerate(chosen))):
                chosen[at] = (group, numbers - later[group.piece])
                later[group.piece] |= numbers
        return [(group, numbers) for group, numbers in chosen if numbers]
