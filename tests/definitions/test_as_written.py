"""A value in a definition is sent as it was written, whatever type YAML or a model might take it for."""

import sys

import pytest

from tests.support.api import api  # noqa: F401

VALUES = ["1", "0", "007", "1.10", "1.0", "0.0000001", "-0", "2031-08-05", "true", "12345678901234567890123"]
WRITTEN = {f"v{at}": value for at, value in enumerate(VALUES)}
YAML = "{" + ", ".join(f"{name}: {value}" for name, value in WRITTEN.items()) + "}"
TARGET = "target: {connection: db, table: t, create: true}"


@pytest.fixture(autouse=True)
def connected(bench, lite, api):  # noqa: F811
    bench.connect(api=api.url)


def test_a_sources_parameters_are_sent_as_written(bench, api):  # noqa: F811
    params = YAML.replace("{", "{list: [1, 0, 'yes', 1.0], ")
    source = f"source: {{connection: api, path: /things, records: results, params: {params}}}"
    bench.write("integrations/t.yaml", f"kind: import\ntasks:\n- {source}\n  {TARGET}\n")
    bench.project.run("t")
    assert api.calls[0].query == {"list": "1.0", **WRITTEN}
    assert "list=1&list=0&list=yes&list=1.0&" in api.calls[0].target


def test_a_steps_parameters_and_headers_are_sent_as_written(bench, api):  # noqa: F811
    step = (
        f"{{name: call, http: {{connection: api, method: GET, path: /a, params: {YAML}, headers: {YAML}}}}}"
    )
    bench.write("integrations/f.yaml", f"kind: flow\ntrigger: {{schedule: {{every: 1h}}}}\nsteps: [{step}]\n")
    bench.project.run("f")
    (call,) = api.calls
    assert call.query == WRITTEN
    assert {name: call.headers[name] for name in WRITTEN} == WRITTEN


def test_a_bare_value_in_a_mapping_is_written_as_it_stands(bench, lite):
    lite.run(f"create table t (a text, {', '.join(f'{name} text' for name in WRITTEN)})")
    task = f"{{source: {{file: t.csv}}, target: {{connection: db, table: t}}, mapping: {YAML}}}"
    bench.write("integrations/t.yaml", f"kind: import\ntasks: [{task}]\n")
    bench.load("a\nx\n")
    assert lite.run("select * from t") == [("x", *VALUES)]


def test_a_value_typed_in_the_editor_is_written_as_it_stands(bench, lite):
    lite.run(f"create table t (a text, {', '.join(f'{name} text' for name in WRITTEN)})")
    bench.imports()
    bench.write("t.csv", "a\nx\n")
    editor = bench.project.editor
    draft = editor.read("t")
    typed = {name: value for name, value in WRITTEN.items() if value != "-0"}  # That is a negation.
    editor.save("t", editor.with_mapping("t", draft.text, "t", typed), draft.version)
    bench.project.run("t")
    assert lite.run(f"select {', '.join(typed)} from t") == [tuple(typed.values())]


def test_a_taps_config_keeps_its_numbers_and_texts(bench):
    bench.write("tap.py", "import shutil, sys; shutil.copy(sys.argv[2], 'given')")
    config = "{a: 1, b: 1.10, c: 0.0000001, d: 007, e: 2031-08-05, f: true, g: 'true'}"
    source = f"source: {{singer: [{sys.executable}, tap.py], stream: s, config: {config}}}"
    bench.write("integrations/t.yaml", f"kind: import\ntasks:\n- {source}\n  {TARGET}\n")
    bench.project.run("t")
    given = '{"a":1,"b":1.10,"c":0.0000001,"d":"007","e":"2031-08-05","f":true,"g":"true"}'
    assert (bench.root / "given").read_text() == given
