"""A tap's credentials: those that it rotates, and those on its command line."""

import json
import sys

import pytest

from redrive import Project
from redrive.definitions.masking import mask
from tests.support.forking import exit_code_of
from tests.support.projects import tally

ROTATING = """
import json, os, pathlib, sys
path = pathlib.Path(sys.argv[sys.argv.index("--config") + 1])
config = json.loads(path.read_text())
server = pathlib.Path(config["account"])
if config["refresh_token"] != server.read_text():
    sys.exit("invalid_grant")
server.write_text(config["refresh_token"] + "+")
path.write_text(json.dumps(config | {"refresh_token": server.read_text(), "runs": config.get("runs", 0) + 1}))
if "--discover" in sys.argv:
    print(json.dumps({"streams": [{"stream": "s"}]}))
elif os.path.exists("fail"):
    sys.exit(f"lost the connection with {server.read_text()}")
elif os.path.exists("kill"):
    os.kill(os.getppid(), 9)
else:
    print(json.dumps({"type": "RECORD", "stream": "s", "record": {"runs": config.get("runs")}}))
"""


@pytest.fixture
def define(bench, lite):
    def define(token, account="a", **config):
        config |= {"account": account, "refresh_token": token}
        source = {
            "singer": [sys.executable, "-S", "tap.py"],
            "stream": "s",
            "config": config,
            "cursor": False,
        }
        task = {"source": source, "target": {"connection": "db", "table": "t"}}
        bench.define("t", kind="import", tasks=[task], repeats="allow")

    bench.write("tap.py", ROTATING)
    bench.write("a", "first-token")
    lite.run("create table t (runs integer)")
    define("first-token")
    return define


def loads(bench, **options):
    run = bench.project.run("t", **options)
    return run.error or tally(run.counts) == {"succeeded": 1}


def test_a_rotated_token_is_kept_privately_until_another_is_configured(bench, lite, define):
    assert [loads(bench), loads(bench, dry_run=True), loads(bench)] == [True] * 3
    assert lite.run("select runs from t") == [(1,), (5,)]
    kept = [path for path in (bench.root / ".redrive/connections").rglob("*") if path.is_file()]
    assert {path.stat().st_mode & 0o077 for path in kept} == {0}

    define("first-token", start_date="2031-01-01")
    assert loads(bench) is True
    bench.write("b", "other-token")
    define("other-token", account="b")
    assert loads(bench) is True


def test_a_token_that_a_failing_tap_rotated_is_kept_and_hidden(bench, define):
    fail = bench.write("fail", "")
    assert loads(bench).endswith("lost the connection with ***")
    fail.unlink()
    assert loads(bench) is True


def run_in(root):
    Project.open(root).run("t")


def test_a_rotated_token_outlasts_a_kill(bench, define):
    kill = bench.write("kill", "")
    assert exit_code_of(run_in, bench.root) == -9
    kill.unlink()
    assert loads(bench) is True


@pytest.mark.parametrize("options", ["-p hunter22", "-phunter22", "--pass hunter22", "-k=hunter22"])
def test_a_secret_on_the_command_line_is_never_shown(bench, lite, options):
    bench.write("tap.py", "import sys; sys.exit(str(sys.argv))")
    words = [sys.executable, "tap.py", *options.split()]
    for command in (words, " ".join(words)):
        task = {"source": {"singer": command, "stream": "s"}, "target": {"connection": "db", "table": "t"}}
        bench.define("t", kind="import", tasks=[task])
        assert "hunter22" not in mask(json.dumps({"tasks": [task]}))
        assert "hunter22" not in bench.project.run("t").error
    assert b"hunter22" not in bench.state_bytes()


@pytest.mark.parametrize("command", ["python -S -u -m tap_shop", "tap-shop --properties x", "tap -p ${P}"])
def test_other_options_are_shown_as_typed(command):
    assert mask(f"singer: {command}") == f"singer: {command}"
