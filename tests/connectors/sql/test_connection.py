"""Connecting: URLs, missing files, and errors that give away no password."""

from urllib.parse import urlsplit

import pytest

from redrive.connectors.sql.url import server_url
from redrive.definitions.section import Section
from redrive.model.errors import DefinitionError, IntegrationError
from redrive.model.types import Column
from tests.connectors.sql.driving import connected, target_of
from tests.support.proxy import Proxy


@pytest.mark.parametrize(
    ("url", "password", "address"),
    [
        ("x://app:a%40b@db/shop", "a@b", "x://db:1/shop"),
        ("x://app:12/a@b#c?d@db:7/shop", "12/a@b#c?d", "x://db:7/shop"),
        ("x://db:7/shop?user=me@corp", "", "x://db:7/shop"),
        ("x://app@[::1]:7,spare/shop", "", "x://::1:7,spare:1/shop"),
        ("x:///shop", "", "x://localhost:1/shop"),
    ],
)
def test_a_url_is_read_as_it_was_meant(url, password, address):
    found = server_url(Section({"url": url}))
    assert (found.password, found.address("x", 1)) == (password, address)


@pytest.mark.parametrize(
    "url", ["postgresql://app:secret/shop", "mysql://app:secret@db", "mysql://db/shop?secure=1", "sqlite://"]
)
def test_a_bad_url_is_a_definition_error(url):
    with pytest.raises(DefinitionError, match="url") as raised:
        connected(url)
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize("gone", [True, False], ids=["gone", "wrong login"])
def test_a_failure_to_connect_names_the_server_but_no_password(postgresql, mysql, gone):
    for database in (postgresql, mysql):
        with Proxy(database.url) as proxy:
            if gone:
                proxy.refuse()
            url = urlsplit(proxy.url)
            with (
                connected(url._replace(netloc=f"nobody:secret@127.0.0.1:{url.port}").geturl()) as connection,
                pytest.raises(IntegrationError, match=f"127.0.0.1:{url.port}") as raised,
            ):
                connection.check()
        assert raised.value.temporary == gone and "secret" not in str(raised.value)


def test_only_create_makes_a_sqlite_file(tmp_path):
    with connected("sqlite:///data/a b#.db", root=tmp_path) as connection:
        target = target_of(connection, '"a.b"')
        connection.check()
        assert target.describe() is None and target.settle("id", []) is None
        assert list(tmp_path.iterdir()) == []
        target.create([Column("name")], [])
        assert target.describe().columns[0].name == "name"
    assert (tmp_path / "data" / "a b#.db").exists()


@pytest.mark.parametrize("make", [lambda path: path.write_text("id,name\n" * 99), lambda path: path.mkdir()])
def test_what_is_no_database_is_an_integration_error(tmp_path, make):
    make(tmp_path / "a.db")
    with (
        connected("sqlite:///a.db", root=tmp_path) as connection,
        pytest.raises(IntegrationError, match=r"a\.db"),
    ):
        connection.check()
