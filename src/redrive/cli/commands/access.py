"""user, token and audit: who may use the server, and who did what."""

import sys
from datetime import datetime
from getpass import getpass
from itertools import islice
from typing import Annotated

import typer
from typer import Argument, Option

from redrive.cli import screen
from redrive.cli.display import layout, words
from redrive.cli.display.layout import Cell, Column
from redrive.cli.group import Group
from redrive.cli.options import Call, Limit, Listing
from redrive.model.access import AuditEntry, Token, User
from redrive.model.errors import UsageError

group = Group(
    "Access",
    families={"user": "Manage the users who log in to the console.", "token": "Manage the API's tokens."},
)

_ROLES = "viewer, operator or admin."

UserName = Annotated[str, Argument(metavar="NAME", help="The user.")]
TokenName = Annotated[str, Argument(metavar="NAME", help="What the token is for.")]
Role = Annotated[str, Option("--role", metavar="ROLE", help=_ROLES)]


@group.command("user add")
def add_user(call: Call, name: UserName, role: Role) -> None:
    """Add a user.

    It asks for the password, or reads it from stdin. With none, the user logs in by links alone.
    """
    with call.project() as project:
        user = project.accounts.add_user(name, role, _read_password() or None)
    _answer(call, user, f"Added {user.name} as {user.role}.")
    if not (user.has_password or call.json):
        layout.next_steps(("Log in without a password", call.spell("user", "link", user.name)))


@group.command("user list")
def list_users(call: Listing) -> None:
    """List the users."""
    with call.project() as project:
        users = project.accounts.users()
    if call.wants_data:
        call.export(User, users)
    elif users:
        layout.table(
            [Column("User", "prose"), Column("Role"), Column("Password"), Column("Last login")],
            [
                [each.name, each.role, "set" if each.has_password else "none", _when(each.last_login_at)]
                for each in users
            ],
        )
    else:
        screen.tell("There are no users yet.")


@group.command("user remove")
def remove_user(call: Call, name: UserName) -> None:
    """Remove a user, and end their sessions."""
    with call.project() as project:
        user = project.accounts.remove_user(name)
        tokens = [each.name for each in project.accounts.tokens() if each.created_by == user.name]
    _answer(call, user, f"Removed {user.name}.")
    if tokens:
        screen.warn(f"The tokens that {user.name} made still work: {', '.join(tokens)}.")


@group.command("user password")
def set_password(call: Call, name: UserName) -> None:
    """Set a user's password, and end their sessions.

    It asks for the password, or reads it from stdin.
    """
    with call.project() as project:
        user = project.accounts.set_password(project.accounts.user(name).name, _read_password())
    _answer(call, user, f"Set the password of {user.name}.")


@group.command("user role")
def set_role(call: Call, name: UserName, role: Annotated[str, Argument(metavar="ROLE", help=_ROLES)]) -> None:
    """Change a user's role."""
    with call.project() as project:
        user = project.accounts.set_role(name, role)
    _answer(call, user, f"{user.name} now has the role {user.role}.")


@group.command("user link")
def login_link(
    call: Call,
    name: UserName,
    url: Annotated[
        str | None,
        Option("--url", metavar="URL", help="The server. Default: public_url, or http://127.0.0.1:8000."),
    ] = None,
) -> None:
    """Print a link that logs a user in, once, within 15 minutes."""
    with call.project() as project:
        server = url or project.definitions().setting("public_url").public_url or "http://127.0.0.1:8000"
        link = project.accounts.login_link(name)
    address = server.rstrip("/") + link.path
    _answer(call, vars(link) | {"url": address}, address)


@group.command("token create")
def create_token(call: Call, name: TokenName, role: Role) -> None:
    """Make a token, and print it. It cannot be shown again."""
    with call.project() as project:
        new = project.accounts.create_token(name, role)
    _answer(call, new, new.token)


@group.command("token list")
def list_tokens(call: Listing) -> None:
    """List the tokens, by name."""
    with call.project() as project:
        tokens = project.accounts.tokens()
    if call.wants_data:
        call.export(Token, tokens)
    elif tokens:
        layout.table(
            [Column("Token", "prose"), Column("Role"), Column("Made"), Column("By"), Column("Last used")],
            [
                [each.name, each.role, _when(each.created_at), each.created_by, _when(each.last_used_at)]
                for each in tokens
            ],
        )
    else:
        screen.tell("There are no tokens yet.")


@group.command("token revoke")
def revoke_token(call: Call, name: TokenName) -> None:
    """Make a token useless at once."""
    with call.project() as project:
        token = project.accounts.revoke_token(name)
    _answer(call, token, f"Revoked {token.name}.")


@group.command("audit")
def audit(
    call: Listing,
    by: Annotated[str | None, Option(metavar="NAME", help="Only what this user or token:NAME did.")] = None,
    action: Annotated[str | None, Option(metavar="NAME", help="Only this action, such as replay.")] = None,
    limit: Limit = None,
) -> None:
    """List who did what, newest first."""
    with call.project() as project:
        entries = project.accounts.whole_audit(by=by, action=action)
        if call.wants_data:
            call.export(AuditEntry, islice(entries, limit))
            return
        page, more = layout.first_page(entries, limit)
    if not page:
        screen.tell("Nothing matches." if by or action else "Nothing has been done yet.")
        return
    layout.table(
        [
            Column("When"),
            Column("Who"),
            Column("Action"),
            Column("Subject", "prose"),
            Column("Detail", "prose"),
        ],
        [[_when(each.at), each.by, each.action, each.subject, each.detail] for each in page],
    )
    if more:
        layout.more_after(page)


def _read_password() -> str:
    """Never an option, which other users of the machine could see."""
    if sys.stdin is not None and not sys.stdin.isatty():
        return sys.stdin.readline().rstrip("\r\n")
    try:
        password, again = getpass("Password: "), getpass("Once more: ")
    except EOFError:
        raise typer.Abort from None
    if password != again:
        raise UsageError("The two passwords differ.")
    return password


def _answer(call: Call, view: object, line: str) -> None:
    if call.json:
        screen.json(view)
    else:
        screen.say(line, wrap=False)


def _when(time: datetime | None) -> Cell:
    return words.moment(time) if time else ("never", "dim")
