import io
import os
import pty
from select import select

import pytest

from redrive import Project


@pytest.fixture
def typing(redrive, monkeypatch):
    redrive("init")

    def call(line, stdin=""):
        monkeypatch.setattr("sys.stdin", io.StringIO(stdin))
        return redrive(line)

    return call


def test_a_user_is_added_with_the_password_on_stdin_changed_and_removed(typing):
    assert typing("user add Pat --role operator", " open sesame \n").out == "Added pat as operator.\n"
    with Project.open() as project:
        assert project.accounts.logins.by_password("pat", " open sesame ")
        assert typing("user password pat", "another one\n").code == 0
        assert project.accounts.logins.by_password("pat", "another one")
    assert typing("user role pat viewer --json").json["role"] == "viewer"
    assert typing("user list").out.split("\n")[1].split()[:3] == ["pat", "viewer", "set"]
    assert typing("user list --csv").out.startswith("name,role,has_password,created_at,last_login_at\r\npat,")
    assert typing("audit --csv --limit 1").out.endswith(",user.role,pat,viewer\r\n")
    assert typing("user remove pat").code == 0
    assert typing("user list --json").lines == []


def test_a_terminal_asks_twice_for_the_password(typing, start):
    ours, theirs = pty.openpty()
    process = start("user add pat --role admin", stdin=theirs, stderr=theirs, start_new_session=True)
    os.close(theirs)
    shown = b""
    for prompt in (b"Password:", b"Once more:"):  # What is typed before a prompt is thrown away.
        while prompt not in shown:
            assert select([ours], [], [], 30)[0], shown
            shown += os.read(ours, 1024)
        os.write(ours, b"open sesame\n")
    assert process.wait(30) == 0
    os.close(ours)
    assert b"sesame" not in shown
    assert typing("user list --json").json["has_password"]


def test_a_user_without_a_password_is_pointed_to_a_link(typing):
    assert "redrive user link pat" in typing("user add pat --role admin").out
    server, secret = typing("user link pat --url https://example.com/").out.strip().split("/login/")
    assert server == "https://example.com"
    with Project.open() as project:
        assert project.accounts.logins.by_link(secret)


def test_a_token_is_printed_alone_and_only_once(typing):
    (token,) = typing("token create ci --role viewer").out.split()
    with Project.open() as project:
        assert project.accounts.logins.of_token(token).role == "viewer"
        assert token not in typing("token list").out + typing("token list --json").out + typing("audit").out
        assert typing("token revoke ci").code == 0
        assert not project.accounts.logins.of_token(token)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("user add pat --role admn", 'Did you mean "admin"?'),
        ("user add 'p a t' --role admin", "A name has"),
        ("user remove pat", 'no user "pat"'),
        ("token revoke ci", "no token"),
    ],
)
def test_a_mistake_is_refused_with_a_reason(typing, line, message):
    answer = typing(line)
    assert (answer.code, answer.out) == (2, "")
    assert message in answer.err


def test_the_audit_trail_has_what_commands_did_and_no_values(after_a_run, redrive):
    for line in (
        "edit 1 orders:2 amount=31337",
        "replay 1 --dry-run",
        "replay 1",
        "dismiss --status failed",
        "off orders",
    ):
        redrive(line)
    entries = redrive("audit --json").lines
    assert [(each["action"], each["subject"], each["detail"]) for each in reversed(entries)] == [
        ("run", "orders", ""),
        ("edit", "run 1", "record=orders:2"),
        ("replay", "run 1", ""),
        ("dismiss", "", "status=failed"),
        ("off", "orders", ""),
    ]
    assert redrive("audit --action edit").out.count("\n") == 2
