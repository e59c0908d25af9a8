"""A mapping and the options, as they are shown and as they are changed."""

import random
from dataclasses import replace

import pytest

from redrive.model.authoring import Options
from redrive.model.errors import UsageError
from tests.support.orders import FIX, ORDERS


def shown(columns):
    return [(each.name, each.rule, each.field) for each in columns.columns]


def test_each_column_shows_what_fills_it(editor, orders):
    columns = editor.columns("orders", "orders")
    assert shown(columns) == [("id", "", "id"), ("code", "upper(code)", "code"), ("amount", "", "amount")]
    assert [(each.type, each.key) for each in columns.columns[::2]] == [
        ("bigint", True),
        ("decimal(8,2)", False),
    ]


def test_before_the_first_run_the_fields_come_from_the_file(bench, editor, lite):
    bench.write("t.csv", "Unit Price,n\n1,2\n")
    bench.imports(target={"create": True}, mapping={"twice": "n * 2"})
    assert shown(editor.columns("t", "t")) == [
        ("Unit Price", "", '"Unit Price"'),
        ("n", "", "n"),
        ("twice", "n * 2", None),
    ]


def test_the_rules_are_shown_while_the_target_is_away(bench, editor, orders):
    bench.write("not-a-database", "x" * 2000)
    bench.connect(db="sqlite:///not-a-database")
    columns = editor.columns("orders", "orders")
    assert ("code", "upper(code)", "code") in shown(columns)
    assert "not a database" in columns.error


def test_only_the_rules_that_differ_are_written(editor, orders):
    rules = {"id": "", "code": "upper(code)", "amount": FIX}
    assert editor.with_mapping("orders", ORDERS, "orders", rules) == f"{ORDERS}      amount: {FIX}\n"


def test_a_rule_can_be_a_constant_or_be_taken_out_and_reading_can_be_set(editor, orders):
    rules, reading = {"code": "", "amount": "{constant: 1.50}"}, {"decimal": ","}
    expected = ORDERS.replace("code: upper(code)", "amount: {constant: 1.50}").replace(
        ".csv", '.csv, decimal: ","'
    )
    assert editor.with_mapping("orders", ORDERS, "orders", rules, reading) == expected


@pytest.mark.parametrize(
    ("part", "rules", "reading"),
    [("order", {}, {}), ("orders", {"id": "{a"}, {}), ("orders", {}, {"file": ".env"})],
)
def test_a_change_that_makes_no_sense_is_refused(editor, orders, part, rules, reading):
    with pytest.raises(UsageError):
        editor.with_mapping("orders", ORDERS, part, rules, reading)


def test_the_first_rule_for_an_api_does_not_drop_its_other_fields(bench, editor, api):
    bench.connect(crm=api)
    bench.write("t.csv", "name,null,${HOME}\nann,b,c\n")
    bench.define(
        "t",
        kind="import",
        tasks=[{"source": {"file": "t.csv"}, "target": {"connection": "crm", "path": "/t"}}],
    )
    draft = editor.read("t")
    editor.save("t", editor.with_mapping("t", draft.text, "t", {"name": "upper(name)"}), draft.version)
    bench.project.run("t")
    assert [call.json for call in api.writes()] == [{"name": "ANN", "null": "b", "${HOME}": "c"}]


def test_any_options_read_back_and_every_comment_stays(bench, editor, orders):
    rng, text = random.Random(6), ORDERS
    choices = [
        [{"replays": True}, {"replays": False}],
        [{"retention": "60d"}, {"retention": "12h"}],
        [{"owner": ""}, {"owner": "data: team"}],
        [{}, {"every": "5m"}, {"cron": "*/5 * * * *"}, {"cron": "@daily", "timezone": "Europe/Paris"}],
        [
            *({"autoreplay": position} for position in ("default", "on", "off")),
            {"autoreplay": "on", "autoreplay_errors": "all"},
            {"autoreplay": "on", "autoreplay_waits": "1m, 2h"},
        ],
    ]
    for _ in range(30):
        wanted = Options(**{key: value for each in choices for key, value in rng.choice(each).items()})
        text = editor.with_options("orders", text, wanted)
        assert editor.outline("orders", text).options == wanted
        assert editor.with_options("orders", text, wanted) == text
    assert text.count("# ") == ORDERS.count("# ")


def test_a_scheduled_flows_schedule_is_its_trigger(bench, editor):
    text = "kind: flow\ntrigger: {schedule: {every: 1h}}\nsteps: [{name: a, filter: 'true'}]\n"
    bench.write("integrations/tick.yaml", text)
    sooner = replace(editor.outline("tick").options, every="5m")
    assert editor.with_options("tick", text, sooner) == text.replace("1h", "5m")
