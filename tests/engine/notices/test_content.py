import json

import pytest

from redrive.engine.notices.discretion import error_without_values, reason_without_values
from tests.support.api import Reply
from tests.support.projects import lines

PRIVATE = "card-4111"


def test_a_partial_run_gets_one_notice_with_counts_causes_command_and_link(alerting, any_ledger, mail):
    alerting.load(f"id,n\na,1\nb,{PRIVATE}\nc,x\nd,1.5\n")
    alerting.clock.advance(hours=1)
    alerting.project.tick()

    (notice,) = mail.received
    assert notice.subject == "[Redrive] t: run 1 left 3 unresolved records"
    assert notice.text.splitlines() == [
        "In t, run 1 ended as partial.",
        "",
        "4 records: 1 succeeded, 3 failed.",
        "",
        "Causes:",
        "- 2 in t: n is not a number",
        "- 1 in t: n is not a whole number",
        "",
        "Details: redrive show 1",
        "Replay: redrive replay 1",
        "The records are saved until 2031-10-04 13:00 UTC.",
        "",
        "https://redrive.example.com/runs/1",
    ]


def test_a_run_that_succeeds_and_a_dry_run_send_nothing(alerting, mail):
    alerting.load("id,n\na,1\n")
    alerting.load("id,n\na,x\n", dry_run=True)
    assert (alerting.project.tick().notices, mail.connections) == (0, 0)


def test_a_run_that_fails_before_delivery_says_why_and_how_to_run_it_again(alerting, mail):
    alerting.configure(public_url=None)
    run = alerting.project.run("t")

    (notice,) = mail.received
    assert notice.subject == "[Redrive] t: run 1 failed"
    assert "t.csv" in run.error and "t.csv" in notice.text
    assert notice.text.strip().endswith("Run again: redrive run t")


def test_a_replay_that_fails_again_points_at_its_original(alerting, mail):
    alerting.project.replay(alerting.load("id,n\na,x\n").id)
    assert mail.subjects[1] == "[Redrive] t: run 2 (a replay of run 1) left 1 unresolved record"
    assert "redrive replay 1\n" in mail.received[1].text


def test_only_the_largest_causes_are_named(alerting, lite, mail):
    names = "abcdefg"
    lite.run(f"create table wide ({', '.join(f'{name} integer' for name in names)})")
    alerting.imports("wide")
    rows = [",".join("x" if name == bad else "1" for name in names) for bad in f"{names}ggf"]
    alerting.load(lines(",".join(names), rows), "wide")

    causes = [line for line in mail.received[0].text.splitlines() if line.startswith("- ")]
    assert causes[:2] == ["- 3 in wide: g is not a number", "- 2 in wide: f is not a number"]
    assert causes[5:] == ["- 2 for 2 other causes"]


def test_an_api_that_echoes_records_gets_none_into_a_notice(alerting, api, mail):
    api.misbehave(lambda call: Reply(403, f"{call.json['id']} is not allowed".encode()))
    alerting.connect(crm=api)
    task = {"source": {"file": "t.csv"}, "target": {"connection": "crm", "method": "POST", "path": "/t"}}
    alerting.define("t", kind="import", tasks=[task | {"name": "t"}])

    run = alerting.load(lines("id", (f"{PRIVATE}-{n}" for n in range(100))))

    assert PRIVATE in run.error
    assert "keeps refusing" in mail.received[0].text and PRIVATE not in mail.received[0].text


def test_a_trigger_that_echoes_part_of_a_value_gets_none_into_a_notice(bench, postgresql, mail):
    postgresql.run("create table t (id text)")
    postgresql.run(
        "create function no() returns trigger language plpgsql as"
        " $$ begin raise exception using message = 'blocked ' || left(new.id, 6); end $$"
    )
    postgresql.run("create trigger no before insert on t for each row execute function no()")
    bench.connect(db=postgresql)
    bench.imports(options={"notify": mail.url})

    (cause,) = bench.project.causes(bench.load("id\nSchmidtke\n").id)

    assert "Schmid" in cause.reason
    assert "refused" in mail.received[0].text and "Schmid" not in mail.received[0].text


@pytest.mark.parametrize(
    ("error", "told"),
    [
        ('t.yaml line 3: unknown key "tabel".', 't.yaml line 3: unknown key "tabel".'),
        ("Cannot connect to db:5432/shop: refused", "Cannot connect to db:5432/shop: refused"),
        ("t.yaml line 3: rate: it is no rate.", "t.yaml line 3: rate: it is no rate."),
        ('t.yaml line 3: no column "x". Choose from: Anna, 7.', 't.yaml line 3: no column "x".'),
        (
            't.yaml line 3: nothing matches. The source has "Anna"; t has "x".',
            "t.yaml line 3: nothing matches.",
        ),
        ('t.xlsx: it has no sheet "a". Did you mean "A"?', 't.xlsx: it has no sheet "a". Did you mean "A"?'),
        ('t.csv line 2: "x no sheet "Anna"" is odd.', 't.csv line 2: "…" is odd.'),
        ("t.jsonl: it is odd. Set format: json.", "t.jsonl: it is odd. Set format: json."),
        ("Nothing was written. Use: redrive replay 7.", "Nothing was written. Use: redrive replay 7."),
        ('t.csv line 2: "say "Anna" twice" is odd.', 't.csv line 2: "…" is odd.'),
        ('t.csv line 2: "Anna: a value with a colon" is odd.', 't.csv line 2: "…"'),
        ("GET /t was answered 500: Anna", "GET /t was answered 500: …"),
        ("shop said: Key (name)=(Anna) exists", "shop said: …"),
        ("The tap failed. Its last words:\nAnna", "The tap failed. Its last words:"),
        ("A fault in Redrive: KeyError('Anna')", "A fault in Redrive: …"),
        ("The run's process can't find 'Anna'.", "The run's process can't find \"…\"."),
    ],
)
def test_an_error_is_told_without_what_it_quotes(error, told):
    assert error_without_values(error) == told


def test_a_reason_is_told_without_an_exceptions_words():
    assert reason_without_values("ValueError: Anna is too young") == "ValueError: …"


def test_names_stay_text_in_mail_and_in_chat(alerting, api, mail):
    name = "<b>x</b> [a](http://b) @channel\r\nBcc: more@example.com"
    chat = api.url.replace("http://", "mmost://") + "/token?format=markdown"
    alerting.imports(name=name, options={"notify": [f"{mail.url}&format=html", chat]})
    alerting.load("id,n\na,x\n")

    (notice,) = mail.received
    html = notice.message.get_body(("html",)).get_content()
    assert "&lt;b&gt;x" in html and "<b>" not in html
    assert notice.to == ["team@example.com"]
    (said,) = api.calls
    assert "\\[a\\]" in said.json["text"] and "@channel" not in said.json["text"]
    assert "\nBcc" not in said.json["text"] and "github" not in json.dumps(said.json)
