"""Users, tokens and the audit trail."""

from http import HTTPStatus
from typing import Annotated

from fastapi import Query, Request

from redrive.model.access import AuditEntry, Caller, LoginLink, NewToken, Role, Token, User
from redrive.model.views import Page
from redrive.web.api import routing
from redrive.web.api.choosing import Paging, Text, whole
from redrive.web.api.routing import Given
from redrive.web.guard import AsAdmin, AsViewer

router = routing.router("Access")


class RoleRequest(Given):
    role: Role


class PasswordRequest(Given):
    password: str


class TokenRequest(RoleRequest):
    name: str


class UserRequest(TokenRequest):
    password: str | None = None
    """Without one, the user logs in by links alone."""


class AuditChoice(Given):
    by: Text | None = None
    """A user, or `token:NAME`."""
    action: Text | None = None


class AuditQuery(Paging, AuditChoice):
    pass


@router.get("/me")
def get_caller(request: Request, project: AsViewer) -> Caller:
    caller: Caller = request.state.user
    return caller


@router.get("/users")
def list_users(project: AsAdmin) -> Page[User]:
    return whole(project.accounts.users())


@router.post("/users", status_code=HTTPStatus.CREATED)
def add_user(project: AsAdmin, body: UserRequest) -> User:
    return project.accounts.add_user(body.name, body.role, body.password)


@router.delete("/users/{user}")
def remove_user(project: AsAdmin, user: str) -> User:
    """Ends the user's sessions. The last admin cannot be removed."""
    return project.accounts.remove_user(user)


@router.put("/users/{user}/role")
def set_role(project: AsAdmin, user: str, body: RoleRequest) -> User:
    return project.accounts.set_role(user, body.role)


@router.put("/users/{user}/password")
def set_password(project: AsAdmin, user: str, body: PasswordRequest) -> User:
    """Ends the user's sessions."""
    return project.accounts.set_password(user, body.password)


@router.post("/users/{user}/links", status_code=HTTPStatus.CREATED)
def make_login_link(project: AsAdmin, user: str) -> LoginLink:
    """It logs the user in once, within 15 minutes."""
    return project.accounts.login_link(user)


@router.get("/tokens")
def list_tokens(project: AsAdmin) -> Page[Token]:
    return whole(project.accounts.tokens())


@router.post("/tokens", status_code=HTTPStatus.CREATED)
def create_token(project: AsAdmin, body: TokenRequest) -> NewToken:
    """The token cannot be shown again."""
    return project.accounts.create_token(body.name, body.role)


@router.delete("/tokens/{token}")
def revoke_token(project: AsAdmin, token: str) -> Token:
    """By its name."""
    return project.accounts.revoke_token(token)


@router.get("/audit")
def list_audit(project: AsAdmin, query: Annotated[AuditQuery, Query()]) -> Page[AuditEntry]:
    """Who did what, newest first."""
    return project.accounts.audit(**query.model_dump())
