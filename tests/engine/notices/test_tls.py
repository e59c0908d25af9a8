"""Mail that is meant to be encrypted goes only to a server that proves itself."""

import pytest

from redrive.connectors import messages
from tests.support.certificates import self_signed, serving
from tests.support.mail import MailServer


@pytest.mark.parametrize("server", ["trusted", "untrusted", "without TLS"])
def test_mailtos_verifies_its_server(tmp_path, monkeypatch, server):
    certificate = self_signed(tmp_path / "mail.pem")
    if server != "untrusted":
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    with MailServer(None if server == "without TLS" else serving(certificate)) as mail:
        messages.send(f"mailtos://127.0.0.1:{mail.port}?from=a@example.com&to=b@example.com", "Title", "Text")
    assert mail.subjects == (["Title"] if server == "trusted" else [])
