from decimal import Decimal

import pytest

from redrive import DefinitionError
from redrive.definitions import document
from redrive.definitions.folder import Folder
from redrive.definitions.section import Section

GOOD = """\
kind: import
tasks:
  - source: {file: t.csv}
    target: {connection: db, table: t, create: true}
"""


@pytest.mark.parametrize(
    ("text", "line", "complaint"),
    [
        (GOOD + "    opration: upsert\n", 5, 'Did you mean "operation"'),
        (GOOD + "    operation: upsrt\n", 5, 'Did you mean "upsert"'),
        (GOOD + "replays:\n  retention: 60\n", 6, "not a duration"),
        (GOOD + "max_failures: lots\n", 5, "neither a count"),
        (GOOD + "kind: import\n", 5, "given twice"),
        (GOOD + "\towner: me\n", 5, "not tabs"),
        (GOOD.replace(": import", ":\xa0import"), 2, "Line 1 has a no-break space"),
        (GOOD + 'owner: "me\n\n\n', 5, "not valid YAML"),
        (GOOD + "owner: ${NOT_SET_ANYWHERE}\n", 5, "NOT_SET_ANYWHERE is not set"),
        (GOOD + "    where: n >\n", 5, "where"),
        (GOOD.replace("db", "bd"), 4, 'no connection "bd"'),
        (GOOD.replace("t.csv", "t.csv, typs: {}"), 3, 'Did you mean "types"'),
        (GOOD.replace("create", "craete"), 4, 'Did you mean "create"'),
        (GOOD.replace("import", "imprt"), 1, 'Did you mean "import"'),
        (GOOD + GOOD.partition("tasks:\n")[2], 5, "two tasks"),
        ("kind: import\n", 1, '"tasks" is missing'),
        ("- a\n", 1, "mapping"),
        (GOOD.encode() + b"owner: Ren\xe9\n", 5, "UTF-8"),
    ],
)
def test_a_mistake_is_reported_with_file_and_line(bench, lite, text, line, complaint):
    bench.write("integrations/t.yaml", text)
    with pytest.raises(DefinitionError, match=f"^integrations/t.yaml line {line}: .*{complaint}"):
        bench.project.run("t")


def test_a_broken_file_stops_its_own_integration_alone(bench, lite):
    bench.write("integrations/t.yaml", "\ufeff" + GOOD.replace("\n", "\r\n"))
    bench.write("integrations/u.yaml", "kind: [")
    bench.connect(unused="postgresql://app:${NOT_SET_ANYWHERE}@localhost/shop")

    assert bench.load("n\n1\n").status == "succeeded"
    assert [(each.name, bool(each.error)) for each in bench.project.integrations()] == [
        ("t", False),
        ("u", True),
    ]
    assert [check.ok for check in bench.project.check()] == [True, False]


def test_values_stay_as_they_were_written():
    values = document.parse("a: 007\nb: 0.10\nc: no\nd: 2031-08-05\ne: 12\nf: 1e3\ng: true\nh:\n", "f").values
    assert list(values.values()) == ["007", Decimal("0.10"), "no", "2031-08-05", 12, "1e3", True, None]


def test_aliases_work_but_cannot_multiply_without_end():
    assert document.parse("a: &a {x: 1}\nb: {<<: *a, y: 2}\n", "f").values["b"] == {"x": 1, "y": 2}
    bomb = "a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(9))
    with pytest.raises(DefinitionError, match="100,000 values"):
        document.parse(bomb, "f")


def test_a_secret_comes_from_the_environment_before_the_file_and_is_escaped_in_a_url(bench, monkeypatch):
    bench.write(".env", "PASSWORD='p@ss/$word'\nHOST=file\n")
    monkeypatch.setenv("HOST", "environment")
    bench.connect(db={"url": "postgresql://app:${PASSWORD}@${HOST}/shop", "plain": "${PASSWORD} $${HOST}"})
    assert Folder(bench.root).connection("db", Section({})).values == {
        "url": "postgresql://app:p%40ss%2F%24word@environment/shop",
        "plain": "p@ss/$word ${HOST}",
    }


def test_a_secret_reaches_neither_the_ledger_nor_a_message(bench, lite):
    lite.run("create table t (n integer, token text check (n > 0 or token = ''))")
    bench.write(".env", "TOKEN=hunter2_secret\n")
    bench.imports(mapping={"token": {"constant": "${TOKEN}"}})
    refused = bench.load("n\n0\n")
    bench.imports(source={"file": "${TOKEN}.csv"})
    missing = bench.project.run("t")

    bench.imports(mapping={"n": "f(${TOKEN} ${TOKEN} ${TOKEN}"})
    with pytest.raises(DefinitionError) as broken:
        bench.project.run("t")

    assert "hunter2" not in str(broken.value)
    assert "***" in missing.error
    assert "hunter2" not in bench.errors(refused.id)[1]
    assert b"hunter2" not in bench.state_bytes()


@pytest.mark.parametrize(
    "query", ["select id, email from t", "select a,b , left(c, 2) from t where d = 'x,y'", 'select a, "B"']
)
def test_a_query_between_braces_keeps_its_commas(query):
    values = document.parse(f"source: {{connection: db, query: {query}, cursor: id}}", "t.yaml").values
    assert values == {"source": {"connection": "db", "query": query, "cursor": "id"}}
