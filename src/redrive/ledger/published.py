"""The definitions that are in force on all machines, and the digests of those that they superseded."""

from dataclasses import dataclass

from redrive.definitions import masking
from redrive.definitions.sharing import Entry
from redrive.ledger.ledger import Ledger
from redrive.ledger.stored import as_time


@dataclass(frozen=True)
class Publication:
    digest: str
    entry: Entry
    """Without the secrets that were written out in it."""


def current(ledger: Ledger) -> dict[str, Publication]:
    """Return the definitions in force, by name."""
    sql = "select * from publications where is_current = 1 and digest is not null order by file, name"
    return {
        row["name"]: Publication(
            row["digest"], Entry(row["file"], row["text"], row["error"], as_time(row["saved_at"]))
        )
        for row in ledger.database.rows(sql)
    }


def has_seen(ledger: Ledger, name: str, digest: str) -> bool:
    sql = "select 1 from publications where name = ? and digest = ? limit 1"
    return bool(ledger.database.row(sql, name, digest))


def delete(ledger: Ledger, name: str) -> None:
    add(ledger, name, None, Entry("", "", None, ledger.database.now()))


def add(ledger: Ledger, name: str, digest: str | None, entry: Entry) -> None:
    with ledger.database.transaction():
        sql = "update publications set is_current = 0, text = null where name = ? and is_current = 1"
        ledger.database.run(sql, name)
        row = vars(entry) | {"text": masking.mask(entry.text)}
        ledger.database.insert("publications", row | {"name": name, "digest": digest, "is_current": True})
