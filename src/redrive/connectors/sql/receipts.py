"""Receipts: the rows, committed with each batch, that tell after a crash whether it landed.

Once they are forgotten, one row stays for each integration: its *mark*, the number of the latest turn in
which it wrote. That tells a ledger which was restored from a backup whether it has missed any write.
"""

import json
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Generic

from redrive.connectors.sql.dialect import Dialect, S
from redrive.connectors.sql.faults import Fault, grouped
from redrive.connectors.sql.session import Refusal
from redrive.connectors.sql.table import TableName
from redrive.model import write_ids
from redrive.model.errors import IntegrationError

TABLE = "_redrive_receipts"
_VOID = "void"
_DATABASE = "database"
"""The id of the row that tells this database from all others, wherever it is reached."""


@dataclass(frozen=True)
class Receipt:
    """What became of a batch."""

    size: int
    kept: int
    """The rows past this many were left unwritten."""
    faults: dict[int, Fault]
    output: dict[str, list[str | None]] = field(default_factory=dict)


class Receipts(Generic[S]):
    """Apart from `prepare`, its methods are called inside a transaction."""

    def __init__(self, session: S, dialect: Dialect[S], schema: str | None) -> None:
        self.session = session
        self.dialect = dialect
        self.name = TableName(TABLE, schema)
        self._settled: set[str] = set()

    def allowed(self) -> bool:
        known, schema = self.session.may_keep_receipts, self.name.schema
        if schema not in known:
            known[schema] = self.dialect.may_keep(self.session, self.name)
        return known[schema]

    def prepare(self) -> bool:
        """Creates the table if need be, and says whether receipts can be kept."""
        session, schema = self.session, self.name.schema
        if schema not in session.has_receipts and session.may_keep_receipts.get(schema, True):
            try:
                ready = session.attempt(self._create, writing=True)
            except Refusal:  # On PostgreSQL, the loser of a race to create it.
                ready = session.attempt(self._create, writing=True)
            if ready:
                session.has_receipts.add(schema)
        return schema in session.has_receipts

    def _create(self) -> bool:
        if not self.allowed():
            return False
        if self.dialect.read_table(self.session, self.name) is None:
            self.session.run(
                f"create table if not exists {self.name.sql} (id varchar(190) not null primary key, "
                f"outcomes {self.dialect.long_text} not null) {self.dialect.table_options}"
            )
        return True

    def database_id(self) -> str | None:
        if self.dialect.read_table(self.session, self.name) is None or not self.allowed():
            return None
        return self._held(_DATABASE)

    def make_database_id(self) -> str:
        return self._take(_DATABASE, secrets.token_hex(16))

    def generation(self, id: str) -> int | None:
        """Read a number that only ever rises, unless the database is restored. None if none can be kept."""
        if self.dialect.read_table(self.session, self.name) is None or not self.allowed():
            return None
        return int(self._held(id) or 0)

    def advance_generation(self, id: str) -> int:
        generation, key = int(self._take(id, "0")) + 1, self.session.literal(id)
        self.session.defer(f"update {self.name.sql} set outcomes = '{generation}' where id = {key}")
        return generation

    def claim(self, write_id: str) -> Receipt | None:
        """Takes the id for this transaction, or else gives the receipt of the write that has it."""
        token = secrets.token_hex(8)
        self.session.sign(write_id)
        held = self._take(write_id, token)
        if held == _VOID:
            raise IntegrationError(
                "This batch was given up for lost by another process, and was not written."
            )
        return None if held == token else _parse(held)

    def settle(self, write_id: str) -> Receipt | None:
        """The receipt, if there is one. Otherwise the id is taken for good, so that it can never commit."""
        self._settled.add(write_id)
        self.session.evict(write_id)
        held = self._take(write_id, _VOID)
        return None if held == _VOID else _parse(held)

    def read(self, write_id: str) -> Receipt | None:
        """The receipt, if there is one, for a caller that may change nothing."""
        if self.dialect.read_table(self.session, self.name) is None:
            return None
        held = self._held(write_id)
        return None if held in (None, _VOID) else _parse(str(held))

    def _held(self, write_id: str) -> str | None:
        found = self.session.rows(
            f"select outcomes from {self.name.sql} where id = {self.session.literal(write_id)}"
        )
        return str(found[0][0]) if found else None

    def _take(self, write_id: str, token: str) -> str:
        self._insert(write_id, token)
        return str(self._held(write_id))

    def _insert(self, id: str, text: str) -> None:
        self.session.defer(
            f"insert into {self.name.sql} (id, outcomes) values ({self.session.literal(id)}, '{text}') "
            + self.dialect.unless_present
        )

    def store(self, write_id: str, receipt: Receipt) -> None:
        key, text = self.session.literal(write_id), self.session.literal(_serialize(receipt))
        self.session.defer(f"update {self.name.sql} set outcomes = {text} where id = {key}")

    def forget(self, ids: Sequence[str]) -> None:
        """An id that had to be settled stays, as void: its process may yet wake, and try it again."""
        if settled := ", ".join(map(self.session.literal, self._settled.intersection(ids))):
            self.session.defer(f"update {self.name.sql} set outcomes = '{_VOID}' where id in ({settled})")
        keys = ", ".join(map(self.session.literal, ids))
        self.session.defer(f"delete from {self.name.sql} where id in ({keys}) and outcomes <> '{_VOID}'")
        for series, turn in dict(sorted(filter(None, map(write_ids.author_of, ids)))).items():
            mark = f"{turn:020}"  # Padded, so that it compares as text.
            self._insert(series, mark)
            lower = f"id = '{series}' and outcomes < '{mark}'"
            self.session.defer(f"update {self.name.sql} set outcomes = '{mark}' where {lower}")

    def latest_turn(self, series: str) -> int:
        """By its mark, or by a receipt that is not forgotten yet. 0 if it has never written here."""
        if self.dialect.read_table(self.session, self.name) is None:
            return 0
        rows = self.session.rows(
            f"select id, substr(outcomes, 1, 20) from {self.name.sql} "
            f"where substr(id, 1, {len(series)}) = {self.session.literal(series)} and outcomes <> '{_VOID}'"
        )
        turns = (author.turn if (author := write_ids.author_of(id)) else int(mark) for id, mark in rows)
        return max(turns, default=0)


def _serialize(receipt: Receipt) -> str:
    faults = [
        fault._asdict() | {"words": "" if fault.revealing else fault.words, "positions": positions}
        for fault, positions in grouped(receipt.faults).items()
    ]
    return json.dumps(vars(receipt) | {"faults": faults}, separators=(",", ":"))


def _parse(text: str) -> Receipt:
    stored = json.loads(text)
    faults: dict[int, Fault] = {}
    for entry in stored["faults"]:
        positions = entry.pop("positions")
        faults |= dict.fromkeys(positions, Fault(**entry | {"columns": tuple(entry["columns"])}))
    return Receipt(**stored | {"faults": faults})
