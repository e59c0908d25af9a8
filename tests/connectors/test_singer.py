import json
import sys
import textwrap
from pathlib import Path

import pytest
from filelock import FileLock

from redrive.connectors.connection import Site
from redrive.connectors.singer import connect
from redrive.definitions.secrets import Secrets
from redrive.definitions.section import Section
from redrive.model.errors import DefinitionError, IntegrationError
from redrive.model.source import Capture

SHOP = [sys.executable, str(Path(__file__).parents[1] / "support" / "tap.py")]

PREAMBLE = """
import json, os, subprocess, sys, time
if "--discover" in sys.argv:
    print(json.dumps({"streams": [{"tap_stream_id": "db-orders", "stream": "orders", "schema": {}}]}))
    sys.exit()
def send(record, stream="orders"):
    print(json.dumps({"type": "RECORD", "stream": stream, "record": record}), flush=True)
def leave_a_child():
    hold = "import fcntl, sys, time; f = open('held', 'w'); fcntl.flock(f, fcntl.LOCK_EX); "
    subprocess.Popen([sys.executable, "-c", hold + "open('ready', 'w'); time.sleep(60)"])
    while not os.path.exists("ready"):
        time.sleep(0.005)
"""


@pytest.fixture
def read(tmp_path):
    def read(singer, stream="orders", notes=None, **config):
        settings = Section({"singer": singer, "stream": stream, "config": config})
        secrets = Secrets(tmp_path)
        site = Site(tmp_path, tmp_path / "state", False, secrets.conceal, secrets.redact)
        source = connect(Section({}), site).source(settings)
        source.check()
        return list(source.read(Capture(note=(notes if notes is not None else []).append)))

    return read


def scripted(body):
    return [sys.executable, "-c", PREAMBLE + textwrap.dedent(body)]


def test_only_the_chosen_stream_is_read_and_every_digit_stays(read):
    notes = []
    (piece,) = read(SHOP, notes=notes, api_key="key-123456")
    assert piece.values["id"].to_pylist() == ["9007199254740993", "9007199254740994"]
    assert piece.values["amount"].to_pylist() == ["0.12345678901234567891"] * 2
    assert json.loads(piece.values["customer"][0].as_py()) == {"name": "Zoë"}
    assert notes == []


def test_a_tap_that_dies_stops_the_run_with_its_last_words_and_no_secret(read):
    with pytest.raises(IntegrationError, match=r"(?s)exited with code 1.*has revoked \*\*\*") as caught:
        read(SHOP, api_key="key-123456", die_after=1)
    assert "key-123456" not in str(caught.value)


def test_secrets_in_lists_are_hidden_too(read):
    with pytest.raises(IntegrationError, match=r"\*\*\* and \*\*\*"):
        read(
            scripted("sys.exit('first-one and second-one')"), tokens=["first-one"], a=[{"key": "second-one"}]
        )


def test_a_state_may_be_any_json_but_null(tmp_path):
    tap = scripted("""[print(json.dumps({"type": "STATE", "value": each})) for each in ([7], None)]""")
    states, settings = [], Section({"singer": tap, "stream": "orders"})
    list(
        connect(Section({}), Site(tmp_path, tmp_path)).source(settings).read(Capture(bookmark=states.append))
    )
    assert states == ["[7]"]


def test_an_unknown_stream_gets_a_suggestion(read):
    with pytest.raises(IntegrationError, match='Did you mean "db-orders"'):
        read(scripted(""), stream="db-order")


def test_a_missing_tap_and_a_bad_command_are_named(read):
    with pytest.raises(IntegrationError, match="tap-that-is-absent was not found"):
        read("tap-that-is-absent --flag")
    with pytest.raises(DefinitionError, match="singer: No closing quotation"):
        read("tap 'open")


def test_a_program_that_is_no_tap_is_refused(read):
    with pytest.raises(IntegrationError, match="did not print a catalog"):
        read([sys.executable, "-c", "print([1])"])


def test_the_config_is_private_and_is_removed(read):
    tap = scripted("""
        path = sys.argv[sys.argv.index("--config") + 1]
        send({"path": path, "mode": oct(os.stat(path).st_mode), **json.load(open(path))})
    """)
    (record,) = read(tap, start="2031-01-01")[0].values.to_pylist()
    assert (record["mode"], record["start"]) == ('"0o100600"', '"2031-01-01"')
    assert not Path(json.loads(record["path"])).exists()


def test_a_talkative_tap_does_not_block_and_a_bad_record_fails_alone(read):
    notes = []
    tap = scripted("""
        sys.stderr.write("x" * 1_000_000)
        send({"a": 1}), print(), send({"a": float("nan")}), send({}, "other"), send({"a": 3})
    """)
    (piece,) = read(tap, stream="db-orders", notes=notes)
    assert (piece.values["a"].to_pylist(), list(piece.unreadable)) == (["1", "", "3"], [1])
    assert ['"other"' in note for note in notes] == [True]


def test_rubbish_stops_the_run_and_ends_the_tap_with_its_children(read, tmp_path):
    tap = scripted("""
        leave_a_child()
        print("warming up", file=sys.stderr, flush=True), print("Hello!", flush=True)
        time.sleep(60)
    """)
    with pytest.raises(IntegrationError, match=r'(?s)printed "Hello!".*warming up'):
        read(tap)
    with FileLock(tmp_path / "held", timeout=10) as lock:
        assert lock.is_locked


def test_a_child_left_behind_does_not_hold_up_the_read(read):
    assert read(scripted("leave_a_child(), send({'a': 1})"))[0].values.num_rows == 1


def test_a_messages_type_is_read_in_any_letter_case(read):
    (piece,) = read(scripted("""print('{"type": "record", "stream": "orders", "record": {"id": 1}}')"""))
    assert piece.values.to_pylist() == [{"id": "1"}]


def test_an_older_tap_is_pointed_out_and_can_be_given_its_catalog(read, tmp_path):
    older, notes = scripted('if "--properties" in sys.argv: send({"id": 1})'), []
    assert not any(piece.values for piece in read(older, notes=notes))
    assert "catalog_option: --properties" in notes[0]
    settings = Section({"singer": older, "stream": "orders", "catalog_option": "--properties"})
    (piece,) = connect(Section({}), Site(tmp_path, tmp_path)).source(settings).read(Capture())
    assert piece.values.to_pylist() == [{"id": "1"}]


def test_a_catalog_goes_back_with_its_numbers_as_they_were(read):
    catalog = '{"streams": [{"stream": "orders", "schema": {"maximum": 1e999999999999999999999}}]}'
    tap = f"""
import json, sys
if "--discover" in sys.argv: print({catalog!r})
else: print(json.dumps(dict(type="RECORD", stream="orders", record=dict(text=open(sys.argv[-1]).read()))))
"""
    (piece,) = read([sys.executable, "-c", tap])
    assert "1e999999999999999999999" in piece.values["text"][0].as_py()
