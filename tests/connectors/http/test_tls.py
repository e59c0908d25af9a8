"""Certificates and proxies."""

import base64
import select
import socket
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from redrive.model.errors import IntegrationError
from tests.support.api import Api
from tests.support.certificates import self_signed, serving

ROW = [{"n": "1"}]


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    return self_signed(tmp_path_factory.mktemp("tls") / "api.pem")


@pytest.fixture
def api(certificate):
    with Api(serving(certificate)) as running:
        yield running


class Tunnel(BaseHTTPRequestHandler):
    def do_CONNECT(self):
        self.server.heard.append(str(self.headers))
        if self.headers["Proxy-Authorization"] != f"Basic {base64.b64encode(b'me:sesame').decode()}":
            self.send_error(407)
            return
        with socket.create_connection(self.path.split(":")) as far, suppress(ConnectionError):
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            other = {far: self.connection, self.connection: far}
            while data := (ready := select.select(other, [], [])[0][0]).recv(2**16):
                other[ready].sendall(data)


@pytest.fixture
def proxy():
    with ThreadingHTTPServer(("127.0.0.1", 0), Tunnel) as server:
        server.heard = []
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_trusted_certificate_lets_records_through(api, connection, write, certificate):
    trusting = connection(ca_file=str(certificate))
    trusting.check()
    assert not write(ROW, through=trusting).exceptions
    assert len(api.records("things")) == 1


@pytest.mark.parametrize("wrong", ["signer", "name"])
def test_nothing_is_sent_to_a_server_that_cannot_prove_itself(api, connection, write, certificate, wrong):
    by_name = {"url": api.url.replace("127.0.0.1", "localhost"), "ca_file": str(certificate)}
    doubting = connection(**by_name if wrong == "name" else {})
    with pytest.raises(IntegrationError, match="could not connect"):
        doubting.check()
    (outcome,) = write(ROW, through=doubting).exceptions.values()
    assert (outcome.kind, outcome.memo, api.calls) == ("temporary", None, [])
    assert wrong == "name" or "the certificate is not trusted" in outcome.message


def test_a_ca_file_that_is_missing_is_named(connection):
    with pytest.raises(IntegrationError, match=r"ca_file gone\.pem cannot be read"):
        connection(ca_file="gone.pem")


def test_a_proxy_carries_requests_and_sees_no_credentials(
    api, connection, write, certificate, proxy, concealed
):
    address = f"http://me:sesame@127.0.0.1:{proxy.server_port}"
    through = connection(ca_file=str(certificate), proxy=address, auth={"bearer": "api-token"})
    through.check()
    assert not write(ROW, through=through).exceptions
    ((call,), (heard,)) = api.calls, proxy.heard
    assert (call.headers["Authorization"], call.headers["Proxy-Authorization"]) == ("Bearer api-token", None)
    assert "api-token" not in heard
    assert "sesame" in concealed


def test_a_request_that_the_proxy_turns_away_is_not_in_doubt(connection, write, proxy):
    through = connection(proxy=f"http://me:wrong@127.0.0.1:{proxy.server_port}")
    (outcome,) = write(ROW, through=through).exceptions.values()
    assert (outcome.kind, "the proxy answered 407" in outcome.message) == ("temporary", True)
