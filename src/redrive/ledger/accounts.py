"""Users, tokens, and the tickets by which a browser is known. Secrets arrive here already hashed."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import Literal

from redrive.ledger.ledger import Ledger
from redrive.ledger.stored import as_time
from redrive.model.access import Caller, Role, Token, User

Ticket = Literal["session", "link"]

USE_NOTED_EVERY = timedelta(hours=1)
"""So that reading through the API does not write to the ledger each time."""


@contextmanager
def alone(ledger: Ledger) -> Iterator[None]:
    """A transaction that no other change of accounts overlaps, so two admins cannot remove each other."""
    with ledger.database.transaction():
        if not ledger.database.is_sqlite:
            ledger.database.run("lock table users in exclusive mode")
        yield


def users(ledger: Ledger) -> list[User]:
    return [
        User(
            row["name"],
            Role(row["role"]),
            row["password"] is not None,
            as_time(row["created_at"]),
            row["last_login_at"] and as_time(row["last_login_at"]),
        )
        for row in ledger.database.rows("select * from users order by name")
    ]


def add_user(ledger: Ledger, name: str, role: Role, hashed: str | None) -> None:
    user = {"name": name, "role": role, "password": hashed, "created_at": ledger.clock()}
    ledger.database.insert("users", user)


def remove_user(ledger: Ledger, name: str) -> None:
    ledger.database.run("delete from users where name = ?", name)
    ledger.database.run("delete from tickets where name = ?", name)


def set_role(ledger: Ledger, name: str, role: Role) -> None:
    ledger.database.run("update users set role = ? where name = ?", role, name)


def password(ledger: Ledger, name: str) -> str | None:
    row = ledger.database.row("select password from users where name = ?", name)
    return row["password"] if row else None


def set_password(ledger: Ledger, name: str, hashed: str) -> None:
    ledger.database.run("update users set password = ? where name = ?", hashed, name)
    ledger.database.run("delete from tickets where name = ?", name)


def note_login(ledger: Ledger, name: str) -> None:
    ledger.database.run("update users set last_login_at = ? where name = ?", ledger.clock(), name)


def add_ticket(ledger: Ledger, kind: Ticket, digest: str, name: str, expires_at: datetime) -> None:
    ledger.database.run("delete from tickets where expires_at <= ?", ledger.clock())
    ledger.database.insert(
        "tickets", {"digest": digest, "kind": kind, "name": name, "expires_at": expires_at}
    )


def ticket_holder(ledger: Ledger, kind: Ticket, digest: str) -> Caller | None:
    row = ledger.database.row(
        "select name, role from tickets join users using (name)"
        " where digest = ? and kind = ? and expires_at > ?",
        digest,
        kind,
        ledger.clock(),
    )
    return Caller(row["name"], Role(row["role"])) if row else None


def remove_ticket(ledger: Ledger, digest: str) -> None:
    ledger.database.run("delete from tickets where digest = ?", digest)


def tokens(ledger: Ledger) -> list[Token]:
    return [
        Token(
            row["name"],
            Role(row["role"]),
            as_time(row["created_at"]),
            row["created_by"],
            row["last_used_at"] and as_time(row["last_used_at"]),
        )
        for row in ledger.database.rows("select * from tokens order by name")
    ]


def add_token(ledger: Ledger, name: str, role: Role, digest: str, actor: str) -> None:
    token = {"name": name, "role": role, "digest": digest, "created_at": ledger.clock(), "created_by": actor}
    ledger.database.insert("tokens", token)


def remove_token(ledger: Ledger, name: str) -> None:
    ledger.database.run("delete from tokens where name = ?", name)


def use_token(ledger: Ledger, digest: str) -> Caller | None:
    row = ledger.database.row("select name, role, last_used_at from tokens where digest = ?", digest)
    if not row:
        return None
    if ledger.clock() - as_time(row["last_used_at"] or 0) > USE_NOTED_EVERY:
        with ledger.database.transaction():
            ledger.database.run("update tokens set last_used_at = ? where digest = ?", ledger.clock(), digest)
    return Caller(f"token:{row['name']}", Role(row["role"]))
