"""A server is verified whenever a CA is given. These tests start servers of their own."""

from contextlib import closing

import pytest

from redrive.ledger.database import Database as LedgerDatabase
from redrive.model.errors import DefinitionError, IntegrationError
from scripts import servers
from tests.connectors.sql.driving import connected
from tests.support.certificates import self_signed
from tests.support.databases import server


@pytest.fixture(scope="module")
def ca(tmp_path_factory):
    return self_signed(tmp_path_factory.mktemp("tls") / "ours.pem")


@pytest.fixture(scope="module")
def other_ca(ca):
    return self_signed(ca.with_name("theirs.pem"))


@pytest.fixture(scope="module")
def maria(ca):
    server("REDRIVE_TEST_MYSQL")
    with servers.mariadb(certificate=ca) as running:
        yield f"{running.url}mysql"


@pytest.fixture(scope="module")
def postgres(ca):
    server("REDRIVE_TEST_POSTGRESQL")
    with servers.postgresql(certificate=ca) as running:
        yield running.url


def as_connection(url):
    with connected(url) as connection:
        connection.check()


def as_ledger(url):
    with closing(LedgerDatabase(url)) as database:
        database.run("select 1")


def assert_refused(connect, url, words):
    with pytest.raises(IntegrationError, match=words) as raised:
        connect(url)
    assert not raised.value.temporary


def test_ssl_ca_lets_in_only_the_server_that_it_signed(maria, ca, other_ca):
    as_connection(f"{maria}?ssl_ca={ca}")
    assert_refused(as_connection, f"{maria}?ssl_ca={other_ca}", "certificate verify failed")
    assert_refused(as_connection, f"{maria}?ssl_ca={other_ca}&ssl_disabled=no", "certificate verify failed")
    as_connection(f"{maria}?ssl_ca={other_ca}&ssl_verify_cert=false")


@pytest.mark.parametrize("of_the_system", [False, True])
def test_ssl_verify_identity_checks_the_name_whoever_signed_it(maria, ca, monkeypatch, of_the_system):
    monkeypatch.setenv("SSL_CERT_FILE", str(ca))
    url = f"{maria}?ssl_verify_identity=true" + ("" if of_the_system else f"&ssl_ca={ca}")
    as_connection(url)
    assert_refused(as_connection, url.replace("127.0.0.1", "localhost"), "Hostname mismatch")


def test_a_file_that_cannot_be_used_is_named(maria, ca):
    assert_refused(as_connection, f"{maria}?ssl_ca=gone.pem", r"ssl_ca gone\.pem: No such file")
    assert_refused(as_connection, f"{maria}?ssl_ca={ca.with_suffix('.key')}", r"ours\.key: it must be a PEM")


@pytest.mark.parametrize(
    "options", ["ssl_ca=", "ssl_verify_cert=", "ssl_disabled=never", "ssl_ca=a&ssl_disabled=1", "ssl_key=a"]
)
def test_options_that_would_drop_a_safeguard_by_mistake_are_refused(options):
    with pytest.raises(DefinitionError, match="ssl_"):
        connected(f"mysql://127.0.0.1/shop?{options}")


@pytest.mark.parametrize("connect", [as_connection, as_ledger])
@pytest.mark.parametrize("mode", ["", "&sslmode=prefer", "&sslmode=require"])
def test_sslrootcert_lets_in_only_the_server_that_it_signed(postgres, ca, other_ca, connect, mode):
    connect(f"{postgres}?sslrootcert={ca}{mode}")
    assert_refused(connect, f"{postgres}?sslrootcert={other_ca}{mode}", "certificate verify failed")
    assert_refused(connect, f"{postgres}?sslrootcert=gone.pem{mode}", r"gone\.pem")


@pytest.mark.parametrize("connect", [as_connection, as_ledger])
def test_libpqs_variables_count_as_its_options(postgres, ca, other_ca, monkeypatch, connect):
    monkeypatch.setenv("PGSSLROOTCERT", str(other_ca))
    assert_refused(connect, postgres, "certificate verify failed")
    monkeypatch.setenv("PGSSLMODE", "verify-full")
    by_name = f"{postgres.replace('127.0.0.1', 'localhost')}?sslrootcert={ca}&hostaddr=127.0.0.1"
    assert_refused(connect, by_name, "does not match host name")


def test_a_server_without_tls_is_not_used_when_a_ca_is_given(postgresql, mysql, ca):
    assert_refused(as_connection, f"{postgresql.url}?sslrootcert={ca}", "SSL")
    assert_refused(as_connection, f"{mysql.url}?ssl_ca={ca}", "SSL")
