"""The connector that the manual shows."""

import json
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples/connector"
PAGE = (ROOT / "docs/connectors.md").read_text()


@pytest.fixture
def python(tmp_path):
    """Runs a module where the example is installed: its code, and the metadata that pip would write."""
    project = tomllib.loads((EXAMPLE / "pyproject.toml").read_text())["project"]
    metadata = tmp_path / "site/redrive_cards-1.0.dist-info"
    metadata.mkdir(parents=True)
    (metadata / "METADATA").write_text(f"Name: {project['name']}\nVersion: {project['version']}\n")
    ((group, entries),) = project["entry-points"].items()
    lines = [f"[{group}]", *(f"{name} = {value}" for name, value in entries.items())]
    (metadata / "entry_points.txt").write_text("\n".join(lines))
    (tmp_path / "site/redrive_cards.py").write_bytes((EXAMPLE / "redrive_cards.py").read_bytes())

    def run(command, folder):
        environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
        arguments = [sys.executable, "-m", *command.split()]
        return subprocess.run(arguments, cwd=folder, env=environment, capture_output=True, text=True)

    return run


@pytest.mark.parametrize("name", ["pyproject.toml", "redrive_cards.py", "test_cards.py"])
def test_the_page_shows_the_folders_code(name):
    assert f"\n{(EXAMPLE / name).read_text()}```" in PAGE


@pytest.mark.parametrize(
    ("right", "wrong", "failure"),
    [
        ("", "", None),
        ("if not self.dry_run:", "if True:", "test_a_dry_run_leaves_nothing_behind"),
        ('write.log("started")', "pass", "test_wherever_a_write_is_cut_off_settle_tells_no_lie"),
    ],
)
def test_it_conforms_and_a_broken_copy_does_not(python, tmp_path, right, wrong, failure):
    code = tmp_path / "site/redrive_cards.py"
    code.write_text(code.read_text().replace(right, wrong))
    (tmp_path / "test_cards.py").write_bytes((EXAMPLE / "test_cards.py").read_bytes())

    done = python(f"pytest -q --disable-plugin-autoload -k {failure or 'test'}", tmp_path)

    assert done.returncode == bool(failure), done.stdout
    assert failure is None or f"FAILED test_cards.py::TestTarget::{failure}" in done.stdout


def test_it_is_found_by_its_entry_point_and_its_failures_replay(python, bench):
    for name, text in re.findall(r"```yaml\n# (\S+)\n(.*?)```", PAGE, re.S):
        bench.write(name, text)
    bench.write("decks/inbox/1.json", '{"code": "lamp", "price": 0.12345678901234567891}')
    bench.write("decks/inbox/2.json", '{"code": "Oak Table", "price": 250}')
    (stock := bench.root / "decks/stock").mkdir()

    assert python("redrive run stock", bench.root).returncode == 3
    assert "Oak Table" in python("redrive causes 1", bench.root).stdout
    assert python("redrive edit 1 stock:2 code=oak-table", bench.root).returncode == 0
    assert python("redrive replay 1", bench.root).returncode == 0

    assert {card.stem: json.loads(card.read_bytes())["price"] for card in stock.iterdir()} == {
        "lamp": "0.12345678901234567891",
        "oak-table": "250",
    }
