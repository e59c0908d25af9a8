"""The JSON Schemas for editors, and docs/yaml.md, which are both made from the settings models."""

import json
import re
from importlib.metadata import EntryPoint
from pathlib import Path

import pytest
from jsonschema import Draft7Validator

from redrive import Project
from redrive.cli import main
from redrive.connectors import registry
from redrive.definitions import document
from scripts.schemas import ROOT, generated

SCHEMAS = ROOT / "src/redrive/definitions/schemas"
PROJECT, INTEGRATION = (
    Draft7Validator(json.loads((SCHEMAS / f"{name}.json").read_text())) for name in ("project", "integration")
)

TASK = {"source": {"file": "a.csv"}, "target": {"connection": "shop", "table": "a"}}
FLOW = {"kind": "flow", "trigger": {"failure": {}}, "steps": [{"name": "a", "filter": "true"}]}
COPY = {"kind": "replication", "source": {"connection": "shop"}, "target": {"connection": "local"}}


def read(text):
    """As an editor does, which knows no decimals."""
    return json.loads(json.dumps(document.parse(text, "example").values, default=float))


def in_a_file(text):
    """A file that holds this fragment, and its schema."""
    values = read(f"steps:\n{text}" if text.startswith("- ") else text)
    first = next(iter(values))
    if first in ("connections", "ledger", "notify", "public_url", "snapshots", "takeover_after"):
        return values, PROJECT
    if first in ("auth", "rate"):
        return {"connections": {"crm": {"url": "https://crm.example.com"} | values}}, PROJECT
    if first == "kind" and len(values) > 1:
        return values, INTEGRATION
    if first in ("steps", "trigger"):
        return FLOW | values, INTEGRATION
    if "objects" in values:
        return COPY | values, INTEGRATION
    if first in ("kind", "autoreplay", "expect_every", "max_failures", "replays", "schedule"):
        return {"kind": "import", "tasks": [TASK]} | values, INTEGRATION
    if first == "paginate":
        values = {"source": {"connection": "crm"} | values}
    elif first.endswith("_id"):
        values = {"mapping": values}
    return {"kind": "import", "tasks": [TASK | values]}, INTEGRATION


def faults(values, schema):
    return [f"{each.json_path}: {each.message}" for each in schema.iter_errors(values)]


def examples():
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("examples/*/*.md"))):
        blocks = re.findall(r"^```yaml\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)
        for number, block in enumerate(blocks, 1):
            # These are Prometheus's, and a connector's that is not installed.
            if "scrape_configs" not in block and "connection: cards" not in block:
                are_alternatives = len({line.split(":")[0] for line in block.splitlines()}) == 1
                for text in block.splitlines() if are_alternatives else [block]:
                    yield pytest.param(text.replace("{…}", "{}"), id=f"{page.relative_to(ROOT)}-{number}")
    for folder in ("examples", "src/redrive/cli/demo"):
        for file in sorted((ROOT / folder).rglob("*.yaml")):
            yield pytest.param(file.read_text(encoding="utf-8"), id=str(file.relative_to(ROOT)))


def misspellings(value, free=False):
    """With one key at a time misspelt, except where the keys are the writer's own."""
    if isinstance(value, list):
        for at, item in enumerate(value):
            yield from ([*value[:at], each, *value[at + 1 :]] for each in misspellings(item))
    elif isinstance(value, dict):
        for key, item in value.items():
            if not free:
                yield {f"{name}x" if name == key else name: each for name, each in value.items()}
            if key not in ("config", "constant", "form", "headers", "json", "params", "set"):
                named = key in (
                    "columns",
                    "connections",
                    "date_format",
                    "decimal",
                    "mapping",
                    "match",
                    "types",
                )
                yield from (value | {key: each} for each in misspellings(item, named))


def test_the_schemas_and_the_reference_are_current():
    stale = [path.name for path, text in generated().items() if path.read_text(encoding="utf-8") != text]
    assert not stale, "Run: python -m scripts.schemas"


def test_the_schemas_are_sound_and_need_no_network():
    for each in (PROJECT, INTEGRATION):
        Draft7Validator.check_schema(each.schema)
        referred = set(re.findall(r'"\$ref": "([^"]*)"', json.dumps(each.schema)))
        assert referred == {f"#/definitions/{name}" for name in each.schema["definitions"]}


def test_every_settings_model_is_in_the_reference():
    source = "".join(path.read_text(encoding="utf-8") for path in ROOT.glob("src/redrive/**/*.py"))
    models = re.findall(r"^class \w+\((?:\w*Settings|Options|Endpoint)\):\n((?:(?: .*)?\n)*)", source, re.M)
    declared = {
        alias[1] if (alias := re.search(r'alias="(\w+)"', rest)) else name
        for body in models
        for name, rest in re.findall(r"^    (\w+): (.*)", body, re.M)
    }
    listed = set(re.findall(r"^\| `(\w+)` \|", (ROOT / "docs/yaml.md").read_text(encoding="utf-8"), re.M))
    assert listed - declared == {"constant", "json", "relation", "until"}
    assert not declared - listed


@pytest.mark.parametrize("text", list(examples()))
def test_an_example_is_accepted_and_refused_with_any_key_misspelt(text):
    values, schema = in_a_file(text)
    assert not faults(values, schema)
    assert not [each for each in misspellings(values) if schema.is_valid(each)]


@pytest.mark.parametrize(
    "text",
    [
        "connections:",
        "connections: {a: '${URL}', b: {url: '${URL}', rate: '${RATE}', concurrency: '${N}'}}",
        "connections: {a: {url: 'cards://decks', anything: 1}}",
        "connections: {a: {url: 's3://a', anonymous: yes, access_key: 12345}}",
        "notify: mailto://a@example.com",
        "rate: 100/10s",
        "autoreplay: {errors: '${WHICH}', schedule: [1.5m, 500ms, '${WAIT}', '${MINUTES}m']}",
        "replays: {enabled: '${KEEP}'}",
        "max_failures: 100",
        "max_failures: 2.5%",
        "key: email",
        "where: true",
        "mapping: {a: 1.5, b: null, c: true, d: {constant: [1, {e: f}]}}",
        "mapping: {a: {lookup: {table: t, match: {b: {constant: 1}}, return: c, if_none: continue}}}",
        "source: {file: a.csv, header: false, nulls: [NA, null, -1], types: {a: 'decimal(12, 2)', b: INT}}",
        "source: {file: a.xlsx, sheet: 2031, header: [a, b], decimal: ','}",
        "source: {connection: shop, table: t, cursor: id, overlap: 500}",
        "source: {connection: crm, cursor: at, paginate: {link_header: true}, params: {a: [1, true]}}",
        "source: {singer: [tap, --flag], stream: s, cursor: false}",
        "paginate: {page: p}",
        "paginate: {offset: {size: 100}}",
        "target: {connection: crm, method: put, path: '/a/{id}', retry_on: [502]}",
        "objects: [orders, {table: t, key: id}]",
        "trigger: {failure: }",
        "trigger: {poll: {connection: shop, table: t, key: id, timezone: UTC}}",
        "steps: [{name: a, delay: 5m}, {name: b, delay: {until: event.due}}, {name: c, set: {d: [1]}}]",
        "steps: [{name: a, http: {connection: crm, method: GET, params: event.query}}]",
    ],
)
def test_variables_and_short_spellings_are_accepted(text):
    assert not faults(*in_a_file(text))


@pytest.mark.parametrize(
    "text",
    [
        "kind: imports",
        "kind: sync\ntasks: []",
        "connections: {shop: localhost}",
        "connections: {shop: {url: 'sqlite:///a.db', rate: 5/s}}",
        "connections: {shop: {url: 'postgresql://a:${PASSWORD}@b/c', key_file: d}}",
        "rate: 50",
        "auth: {bearer: a, basic: {username: b}}",
        "replays: {retention: 60}",
        "replays: {retention: 60 days}",
        "replays: {enabled: nope}",
        "schedule: {cron: '@daily', every: 1h}",
        "operation: upsret",
        "source: {file: a.csv, types: {a: integr}}",
        "source: {file: a.csv, cursor: id}",
        "source: {connection: shop, table: t, query: select 1}",
        "target: {file: a, format: xlsx}",
        "target: {connection: crm, method: GET, path: /a}",
        "target: {connection: crm, path: /a, retry_on: [200]}",
        "mapping: {a: [1, 2]}",
        "paginate: pages",
        "objects: []",
        "steps: [{name: a}]",
        "steps: [{name: a, filter: b, delay: 5m}]",
        "steps: [{name: a, delay: soon}]",
    ],
)
def test_bad_values_are_refused(text):
    assert faults(*in_a_file(text))


def schema_of(file):
    """The one that an editor finds from the file's first line."""
    path = file.read_text().partition("\n")[0].removeprefix("# yaml-language-server: $schema=")
    return Draft7Validator(json.loads((file.parent / path).read_text()))


def test_init_and_import_write_files_that_lead_to_their_schemas(tmp_path):
    with Project.init(tmp_path) as project:
        assert not faults(read((tmp_path / "redrive.yaml").read_text()), PROJECT)
        for key in ((), ("id",)):
            project.add_import(tmp_path / "orders.csv", "sqlite:///shop.db", "orders", key)
            file = tmp_path / "integrations/orders.yaml"
            assert schema_of(file).schema == INTEGRATION.schema
            assert not faults(read(file.read_text()), INTEGRATION)
        assert schema_of(tmp_path / "redrive.yaml").schema == PROJECT.schema
        assert project.write_schemas() == []


def test_the_demo_writes_files_that_lead_to_their_schemas(tmp_path):
    from redrive.cli.demo.folder import afresh

    with afresh(tmp_path):
        (tmp_path / "fixed/orders.yaml").replace(tmp_path / "integrations/sales/orders.yaml")
        titles = {file.name: schema_of(file).schema["title"] for file in tmp_path.rglob("*.yaml")}
    assert titles.pop("redrive.yaml") == "Redrive project"
    assert set(titles.values()) == {"Redrive integration"}


def test_the_command_points_each_file_at_its_schema_and_changes_nothing_else(tmp_path, capsys):
    ours = b"# yaml-language-server: $schema=%s.schemas/%s.json\r\n"
    other = b"# yaml-language-server: $schema=https://example.com/a.json\nkind: import\n"
    before_and_after = {
        "redrive.yaml": (b"\xef\xbb\xbf# A\r\n", b"\xef\xbb\xbf" + ours % (b"", b"project") + b"# A\r\n"),
        "integrations/a/moved.yml": (ours % (b"../", b"integration"), ours % (b"../../", b"integration")),
        "integrations/broken.yaml": (b"kind: [\r\n", ours % (b"../", b"integration") + b"kind: [\r\n"),
        "integrations/other.yaml": (other, other),
    }
    (tmp_path / "integrations/a").mkdir(parents=True)
    for name, (before, _) in before_and_after.items():
        (tmp_path / name).write_bytes(before)
    for changed in ([*before_and_after][:3], []):
        assert main(["schema", "--json", "-C", str(tmp_path)]) == 0
        assert json.loads(capsys.readouterr().out) == {"changed": changed}
        assert all((tmp_path / name).read_bytes() == after for name, (_, after) in before_and_after.items())
    assert schema_of(tmp_path / "integrations/a/moved.yml").schema == INTEGRATION.schema


def test_another_packages_connector_may_have_any_keys(tmp_path, monkeypatch):
    cards = EntryPoint("cards", "redrive_cards:connect", "redrive.connectors")
    monkeypatch.setitem(registry.installed(), "cards", cards)
    (tmp_path / "redrive.yaml").write_text("connections: {cards: 'cards://decks', shop: 'sqlite:///a.db'}")
    with Project.open(tmp_path) as project:
        project.write_schemas()
    schema = Draft7Validator(json.loads(Path(tmp_path, ".schemas/integration.json").read_text()))
    for connection in ("cards", "shop"):
        place = {"connection": connection, "deck": "inbox"}
        loading = {"kind": "import", "tasks": [{"source": place, "target": place}]}
        copying = COPY | {"source": {"connection": connection}, "objects": [{"deck": "inbox"}]}
        assert schema.is_valid(loading) == schema.is_valid(copying) == (connection == "cards")
