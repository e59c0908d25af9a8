"""Users and tokens, and the trail of who did what."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

from redrive.access import passwords
from redrive.access.logins import Logins
from redrive.ledger import accounts, audit
from redrive.ledger.database import Row
from redrive.ledger.ledger import Ledger
from redrive.ledger.stored import as_time
from redrive.model.access import AuditEntry, LoginLink, NewToken, Role, Token, User
from redrive.model.errors import NotFoundError, UsageError, suggest
from redrive.model.selection import parse_word
from redrive.model.views import Page

LINK_LASTS = timedelta(minutes=15)
TOKEN_PREFIX = "redrive_"
"""So that a scanner for leaked secrets can know one."""

_NAME = re.compile(r"\w[\w.@+-]{0,99}", re.ASCII)


@dataclass(frozen=True)
class Accounts:
    _ledger: Ledger
    _actor: str

    @property
    def logins(self) -> Logins:
        return Logins(self._ledger)

    def users(self) -> list[User]:
        return accounts.users(self._ledger)

    def user(self, name: str) -> User:
        """Letter case does not matter in a user's name."""
        users = {user.name: user for user in self.users()}
        if name.lower() not in users:
            raise NotFoundError(f'There is no user "{name}".{suggest(name, users)}')
        return users[name.lower()]

    def add_user(self, name: str, role: str, password: str | None = None) -> User:
        """Without a password, the user logs in by links alone."""
        name, role = _checked(name).lower(), _role(role)
        hashed = None if password is None else passwords.hashed(password)
        with self._change("user.add", name, role):
            if any(user.name == name for user in self.users()):
                raise UsageError(f'There is a user "{name}" already.')
            accounts.add_user(self._ledger, name, role, hashed)
            return self.user(name)

    def remove_user(self, name: str) -> User:
        with self._change("user.remove", name.lower()):
            user = self._not_the_last_admin(name)
            accounts.remove_user(self._ledger, user.name)
            return user

    def set_role(self, name: str, role: str) -> User:
        """It counts from the user's next request."""
        role = _role(role)
        with self._change("user.role", name.lower(), role):
            user = self.user(name) if role == Role.ADMIN else self._not_the_last_admin(name)
            accounts.set_role(self._ledger, user.name, role)
            return self.user(name)

    def set_password(self, name: str, password: str) -> User:
        """Ends the user's sessions and links."""
        hashed = passwords.hashed(password)
        with self._change("user.password", name.lower()):
            accounts.set_password(self._ledger, self.user(name).name, hashed)
            return self.user(name)

    def change_password(self, name: str, current: str, new: str) -> str:
        """For the user themselves, who must know the password if there is one. It gives a new session."""
        stored = accounts.password(self._ledger, name)
        if stored and not passwords.matches(stored, current):
            raise UsageError("The current password is wrong.")
        self.set_password(name, new)
        return self.logins.by_password(name, new) or ""

    def login_link(self, name: str) -> LoginLink:
        """Whoever opens it first, within 15 minutes, is logged in as the user."""
        secret, expires_at = passwords.new_secret(), self._ledger.clock() + LINK_LASTS
        with self._change("user.link", name.lower()):
            name = self.user(name).name
            accounts.add_ticket(self._ledger, "link", passwords.digest(secret), name, expires_at)
        return LoginLink(name, f"/login/{secret}", expires_at)

    def tokens(self) -> list[Token]:
        return accounts.tokens(self._ledger)

    def create_token(self, name: str, role: str) -> NewToken:
        new = NewToken(_checked(name), _role(role), TOKEN_PREFIX + passwords.new_secret())
        with self._change("token.create", name, new.role):
            if any(token.name == name for token in self.tokens()):
                raise UsageError(f'There is a token "{name}" already. Revoke it, or choose another name.')
            accounts.add_token(self._ledger, name, new.role, passwords.digest(new.token), self._actor)
        return new

    def revoke_token(self, name: str) -> Token:
        with self._change("token.revoke", name):
            tokens = {token.name: token for token in self.tokens()}
            if name not in tokens:
                raise NotFoundError(f"There is no token of that name.{suggest(name, tokens)}")
            accounts.remove_token(self._ledger, name)
            return tokens[name]

    def audit(
        self, *, by: str | None = None, action: str | None = None, after: str | None = None, limit: int = 50
    ) -> Page[AuditEntry]:
        """Newest first."""
        if after and not re.fullmatch("[0-9]{1,18}", after):
            raise UsageError(f'"{after}" does not mark a place in the audit trail.')
        rows = audit.entries(self._ledger, by, action, int(after) if after else None, limit + 1)
        entries = [_entry(row) for row in rows[:limit]]
        return Page(entries, str(entries[-1].id) if len(rows) > limit else None, None)

    def whole_audit(self, *, by: str | None = None, action: str | None = None) -> Iterator[AuditEntry]:
        page = self.audit(by=by, action=action, limit=1000)
        yield from page.items
        while page.next:
            page = self.audit(by=by, action=action, after=page.next, limit=1000)
            yield from page.items

    @contextmanager
    def _change(self, action: str, subject: str, detail: str = "") -> Iterator[None]:
        with accounts.alone(self._ledger):
            yield
            audit.note(self._ledger, self._actor, action, subject, detail)

    def _not_the_last_admin(self, name: str) -> User:
        user = self.user(name)
        if [each for each in self.users() if each.role == Role.ADMIN] == [user]:
            raise UsageError(f"{user.name} is the last admin. Make another user an admin first.")
        return user


def _entry(row: Row) -> AuditEntry:
    at = as_time(row["made_at"])
    return AuditEntry(row["id"], at, row["made_by"], row["action"], row["subject"], row["detail"])


def _role(word: str) -> Role:
    return parse_word(Role, word, "role")


def _checked(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise UsageError(
            "A name has up to 100 letters, digits and . _ @ + -, and starts with a letter or digit."
        )
    return name
