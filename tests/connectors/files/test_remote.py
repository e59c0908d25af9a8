import gzip
import socket

import asyncssh
import paramiko
import pytest

from redrive.model.errors import DefinitionError, IntegrationError
from tests.connectors.files.reading import read_source
from tests.support.api import Api, Reply
from tests.support.certificates import self_signed, serving
from tests.support.sftp import PASSWORD


@pytest.fixture
def closed_port():
    """Ours for the length of the test, with nothing listening."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield reserved.getsockname()[1]


def test_masks_work_alike_everywhere(place):
    place.put("in/b é.csv.gz", gzip.compress(b"ID\n2\n", mtime=0))
    place.put("in/a.csv.gz", gzip.compress(b"id\n1\n", mtime=0))
    place.put("in/old/c.csv.gz", gzip.compress(b"id\n3\n", mtime=0))
    connection = place.connect()
    connection.check()
    assert read_source(connection, "in/*.csv.gz").records == [{"id": "1"}, {"id": "2"}]
    assert read_source(connection, "**/c.*").rows == [["3"]]
    assert read_source(connection, "in/*", min_age="1h").rows == []
    assert read_source(connection, "out/*").rows == []
    with pytest.raises(IntegrationError, match=r"There is no file in/d\.csv"):
        read_source(connection, "in/d.csv")


def test_a_large_file_arrives_whole(place):
    place.put("a.csv", b"id,text\n" + b"".join(b"%d,%s\n" % (n, b"x" * 1_000) for n in range(4_500)))
    assert [row[0] for row in read_source(place.connect(), "a.csv").rows] == [str(n) for n in range(4_500)]


def test_a_change_during_the_read_is_noticed_everywhere(place):
    place.put("a.csv", b"id\n1\n")
    with pytest.raises(IntegrationError, match="changed while"):
        read_source(place.connect(), "a.csv", wants=lambda file: place.put("a.csv", b"id\n1\n2\n") or True)


def rows_at(connection):
    return read_source(connection, "a.csv").rows


def test_an_unknown_host_is_refused_with_the_fingerprint_to_pin(sftp, connect):
    (sftp.root / "a.csv").write_text("id\n1\n")
    settings = sftp.settings | {"host_key": None, "known_hosts": "missing"}
    with pytest.raises(IntegrationError, match="is not in") as raised:
        connect("sftp", settings).check()
    fingerprint = asyncssh.import_public_key(sftp.host_keys[0]).get_fingerprint()
    assert fingerprint in str(raised.value)
    assert rows_at(connect("sftp", settings | {"host_key": fingerprint})) == [["1"]]


def test_another_host_key_is_refused(sftp, connect):
    other = asyncssh.generate_private_key("ssh-ed25519").get_fingerprint()
    with pytest.raises(IntegrationError, match="does not match host_key") as raised:
        connect("sftp", sftp.settings | {"host_key": other}).check()
    assert not raised.value.temporary


@pytest.mark.parametrize("hashed", [False, True])
def test_known_hosts_may_hold_any_of_the_servers_keys_unless_revoked(sftp, connect, tmp_path, hashed):
    (sftp.root / "a.csv").write_text("id\n1\n")
    name = f"[127.0.0.1]:{sftp.port}"
    lines = f"# ours\n\nbroken\n{paramiko.HostKeys.hash_host(name) if hashed else name} {sftp.host_keys[1]}\n"
    settings = sftp.settings | {"host_key": None, "known_hosts": "hosts"}
    (tmp_path / "hosts").write_text(lines)
    assert rows_at(connect("sftp", settings)) == [["1"]]
    (tmp_path / "hosts").write_text(f"{lines}@revoked * {sftp.host_keys[1]}\n")
    with pytest.raises(IntegrationError, match="host key"):
        connect("sftp", settings).check()


def test_a_key_file_logs_in(sftp, connect, tmp_path):
    (sftp.root / "in").mkdir()
    (sftp.root / "in/a.csv").write_text("id\n1\n")
    (tmp_path / "key").write_bytes(
        sftp.client_key.export_private_key(passphrase="phrase", rounds=1, ignore_few_rounds=True)
    )
    settings = sftp.settings | {"url": f"{sftp.url}/in", "password": None, "key_file": "key"}
    assert rows_at(connect("sftp", settings | {"passphrase": "phrase"})) == [["1"]]
    with pytest.raises(IntegrationError, match="passphrase is missing or wrong"):
        connect("sftp", settings).check()


def test_a_wrong_password_is_refused_and_concealed(sftp, connect):
    secrets = []
    settings = {"url": sftp.url.replace("@", ":not%20it@"), "host_key": sftp.host_keys[0]}
    with pytest.raises(IntegrationError, match="refused the login of vendor") as raised:
        connect("sftp", settings, conceal=secrets.append).check()
    assert (secrets, raised.value.temporary) == (["not it"], False)


@pytest.mark.parametrize("takes_password", [None, False])
@pytest.mark.parametrize("rounds", [[{"Password: ": PASSWORD}], [{}, {"Mot de passe": PASSWORD}, {}]])
def test_the_password_is_given_to_a_server_that_prompts_for_it(sftp, connect, takes_password, rounds):
    sftp.takes_password, sftp.prompts = takes_password, rounds
    connect("sftp", sftp.settings).check()
    with pytest.raises(IntegrationError, match="refused the login") as raised:
        connect("sftp", sftp.settings | {"password": "not it"}).check()
    assert not raised.value.temporary


def test_the_password_is_tried_after_a_key_that_is_refused(sftp, connect, tmp_path):
    (sftp.root / "a.csv").write_text("id\n1\n")
    (tmp_path / "key").write_bytes(asyncssh.generate_private_key("ssh-ed25519").export_private_key())
    assert rows_at(connect("sftp", sftp.settings | {"key_file": "key"})) == [["1"]]


def test_a_prompt_for_another_secret_is_named_and_does_not_get_the_password(sftp, connect):
    sftp.takes_password, sftp.prompts = None, [{"Password:": PASSWORD}, {"Verification code: ": "123456"}]
    with pytest.raises(IntegrationError, match='asked for "Verification code:"'):
        connect("sftp", sftp.settings).check()
    assert sftp.answers == [PASSWORD, ""]


def test_a_server_that_is_down_is_a_temporary_error(sftp, s3, connect, closed_port):
    for connection in (
        connect("sftp", sftp.settings | {"url": f"sftp://me@127.0.0.1:{closed_port}"}),
        connect("s3", s3.settings | {"endpoint": f"http://127.0.0.1:{closed_port}"}),
    ):
        with pytest.raises(IntegrationError, match=str(closed_port)) as raised:
            connection.check()
        assert raised.value.temporary


@pytest.mark.parametrize(
    ("status", "code", "temporary"), [(400, "RequestTimeout", True), (501, "NotImplemented", False)]
)
def test_a_buckets_error_is_sorted_by_its_meaning(s3, connect, status, code, temporary):
    with Api() as service:
        service.misbehave(Reply(status, f"<Error><Code>{code}</Code></Error>".encode()))
        with pytest.raises(IntegrationError, match=code) as raised:
            connect("s3", s3.settings | {"endpoint": service.url}).check()
    assert raised.value.temporary == temporary


def test_a_buckets_url_may_name_a_folder(s3, connect):
    s3.put("in/a.csv", b"id\n1\n")
    assert rows_at(connect("s3", s3.settings | {"url": f"s3://{s3.name}/in"})) == [["1"]]
    with pytest.raises(IntegrationError, match="bucket does not exist"):
        connect("s3", s3.settings | {"url": "s3://no-such-bucket"}).check()


@pytest.mark.parametrize("instance_role", [False, True])
def test_the_metadata_service_is_asked_only_on_request(s3, connect, monkeypatch, instance_role):
    asked = []
    monkeypatch.setattr("botocore.credentials.InstanceMetadataProvider.load", lambda self: asked.append(self))
    settings = {"url": f"s3://{s3.name}", "endpoint": s3.endpoint, "instance_role": instance_role}
    with pytest.raises(IntegrationError, match="there are no credentials"):
        connect("s3", settings).check()
    assert bool(asked) == instance_role


@pytest.mark.parametrize(
    ("kind", "settings", "message"),
    [
        ("sftp", {"url": "sftp://127.0.0.1", "password": PASSWORD}, "url must be like"),
        ("sftp", {"url": "sftp://me@127.0.0.1:x", "password": PASSWORD}, "url must be like"),
        ("sftp", {"url": "sftp://me@127.0.0.1"}, "password or key_file"),
        ("sftp", {"url": "sftp://me@127.0.0.1", "host_key": "any"}, "must be a fingerprint"),
        ("s3", {"url": "s3://key:secret@bucket"}, "url must be like"),
        ("s3", {"url": "s3://bucket", "access_key": "dummy"}, "go together"),
    ],
)
def test_bad_settings_are_refused_before_any_call(connect, kind, settings, message):
    with pytest.raises(DefinitionError, match=message):
        connect(kind, settings)


def test_an_endpoint_must_prove_itself_by_the_ca_that_is_given(s3, connect, tmp_path, monkeypatch):
    ours, theirs = self_signed(tmp_path / "ours.pem"), self_signed(tmp_path / "theirs.pem")
    with Api(serving(ours)) as service:
        service.misbehave(Reply(200, b"<ListBucketResult/>"))
        monkeypatch.setenv("AWS_CA_BUNDLE", str(theirs))
        with pytest.raises(IntegrationError, match="certificate verify failed"):
            connect("s3", s3.settings | {"endpoint": service.url}).check()
        assert service.calls == []
        monkeypatch.setenv("AWS_CA_BUNDLE", str(ours))
        connect("s3", s3.settings | {"endpoint": service.url}).check()
