"""An event on its way through a flow."""

from decimal import Decimal

import pytest

from tests.flows.building import lookup, post, step, write
from tests.support.projects import tally

ORDER = {"id": 7, "status": "paid", "amount": 12.5, "customer": {"email": "ann@example.com"}}

PAID = {"name": "paid", "filter": "event.status = 'paid'"}
CONTACT = {
    "name": "contact",
    "http": {"connection": "crm", "path": "/contacts", "json": {"email": "event.customer.email"}},
}
DEAL = {
    "name": "deal",
    "write": {
        "target": {"connection": "db", "table": "deals"},
        "mapping": {"id": "event.id", "contact": "contact.body.id", "amount": "event.amount"},
    },
}
DEALS = "create table deals (id integer primary key, contact integer not null, amount decimal(8, 2))"


def test_each_step_sees_the_event_and_the_steps_before_it(shop, api, db):
    db.run(DEALS)
    shop.steps(PAID, CONTACT, DEAL)

    run = shop.send(ORDER)

    assert (run.status, tally(run.counts), run.notes) == ("succeeded", {"succeeded": 1}, [])
    assert api.records("contacts") == [{"email": "ann@example.com", "id": 1}]
    assert db.run("select * from deals") == [(7, 1, Decimal("12.5"))]
    assert [(view.name, view.type, view.input, view.output) for view in shop.views(run.id).values()] == [
        ("paid", "filter", {"event.status": "paid"}, True),
        (
            *("contact", "http"),
            {"request": "POST /contacts", "json": {"email": "ann@example.com"}},
            {"status": 201, "body": {"email": "ann@example.com", "id": 1}},
        ),
        ("deal", "write", {"id": 7, "contact": 1, "amount": Decimal("12.5")}, {"id": 7}),
    ]


def test_a_filter_stops_the_event(shop, api):
    shop.steps(PAID, CONTACT)

    run = shop.send(ORDER | {"status": "open"})

    assert (run.status, tally(run.counts)) == ("succeeded", {"filtered": 1})
    assert shop.statuses(run.id) == {"paid": "filtered"}
    assert api.calls == []


def test_when_passes_over_a_step_whose_output_is_then_null(shop, api):
    shop.steps(
        post("large", json={"id": "event.id"}, when="event.amount > 1000"),
        post("small", json={"large": "large.body.id"}, when="large is null"),
    )

    run = shop.send(ORDER)

    assert shop.statuses(run.id) == {"large": "passed_over", "small": "succeeded"}
    assert [(call.path, call.json) for call in api.calls] == [("/small", {"large": None})]


def test_set_keeps_types_and_every_digit(bench, shop, api):
    values = {
        "twice": "event.n * 2",
        "id": "event.id",
        "tags": ["upper(event.s)", 1],
        "fixed": {"constant": "web"},
    }
    shop.steps(step("calc", set=values), post("out", json={"all": "calc", "first": "calc.tags[1]"}))

    bench.project.run("shop", event=b'{"n": 0.12345678901234567891, "id": 9007199254740993, "s": "a"}')

    calc = {
        "twice": Decimal("0.24691357802469135782"),
        "id": 9007199254740993,
        "tags": ["A", 1],
        "fixed": "web",
    }
    assert api.calls[0].json == {"all": calc, "first": "A"}


def test_a_value_that_cannot_be_worked_out_fails_its_event_alone(bench, shop, api):
    shop.steps(step("calc", set={"each": "100 / event.n"}), post("out", json="calc"))

    runs = shop.send_together({"n": 4}, {"n": 0}, {"n": 5, "other": "key"})

    assert [bench.statuses(run) for run in runs] == [["succeeded"], ["failed"], ["succeeded"]]
    assert "divides by zero" in shop.views(runs[1])["calc"].error
    assert sorted(call.json["each"] for call in api.calls) == [20, 25]


@pytest.mark.parametrize(
    ("if_none", "status"),
    [({}, "halted"), ({"if_none": "fail"}, "failed"), ({"if_none": "continue"}, "succeeded")],
)
def test_a_lookup_gives_its_row_or_stops_as_told(bench, shop, api, lite, if_none, status):
    lite.run("create table people (id integer, email text)", "insert into people values (4, 'ann')")
    shop.steps(lookup("who", "people", {"email": "event.email"}, **if_none), post("out", json={"who": "who"}))

    runs = shop.send_together({"email": "ann"}, {"email": "bo"}, {})

    assert [bench.statuses(run) for run in runs] == [["succeeded"], [status], [status]]
    assert [call.json["who"] for call in api.calls if call.json["who"]] == [{"id": 4, "email": "ann"}]


def test_a_lookup_with_several_matches_fails(bench, shop, lite):
    lite.run("create table people (id integer, email text)", "insert into people values (4, 'a'), (5, 'a')")
    shop.steps(lookup("who", "people", {"email": "event.email"}, **{"return": "id"}))

    assert bench.errors(shop.send({"email": "a"}).id) == {1: 'email "a" has several matches in people.'}


def test_a_lookup_can_ask_an_api(shop, api):
    api.add("people", {"email": "ann", "name": "Ann"})
    find = {"path": "/people?email={email}", "id": "body.results[1].id"}
    place = {"connection": "crm", "find": find, "match": {"email": "event.email"}, "return": ["id", "name"]}
    shop.steps(step("who", lookup=place))

    assert shop.views(shop.send({"email": "ann"}).id)["who"].output == {"id": "1", "name": "Ann"}


def test_a_write_gives_its_generated_id_and_maps_nothing_by_name(shop, lite):
    lite.run("create table t (id integer primary key, n integer, event text, first text)")
    shop.steps(write("first", "t", {"n": "event.n"}), write("second", "t", {"n": "first.id + 10"}))

    assert shop.send({"n": 5}).notes == []
    assert lite.run("select * from t") == [(1, 5, None, None), (2, 11, None, None)]


def test_a_write_can_create_its_table_for_a_lookup_that_comes_first(shop, lite):
    shop.steps(
        lookup("known", "people", {"email": "event.email"}, if_none="continue"),
        write(
            "new", "people", {"email": "event.email", "age": "event.age"}, when="known is null", create=True
        ),
    )

    shop.send_together({"email": "ann", "age": 30}, {"email": "ann", "age": 31}, {"email": "bo"})

    assert lite.run("select * from people") == [("ann", 30), ("bo", None)]


def test_each_batch_for_a_file_stands_beside_those_before_it(bench, shop):
    shop.steps(step("save", write={"target": {"file": "out.csv"}, "mapping": {"id": "event.id"}}))

    runs = [shop.send({"id": id}) for id in (1, 2)]

    assert [run.status for run in runs] == ["succeeded"] * 2
    assert [path.read_text().split() for path in sorted(bench.root.glob("out*"))] == [
        ["id", "1"],
        ["id", "2"],
    ]


def test_a_write_can_upsert_in_an_api(shop, api):
    api.add("people", {"email": "ann", "age": 1})
    target = {
        "connection": "crm",
        "find": {"path": "/people?email={email}", "id": "body.results[1].id"},
        "create": {"path": "/people"},
        "update": {"path": "/people/{id}"},
    }
    mapping = {"email": "event.email", "age": "event.age"}
    shop.steps(
        step("save", write={"target": target, "operation": "upsert", "key": "email", "mapping": mapping})
    )

    run = shop.send({"email": "ann", "age": 2})

    assert api.records("people") == [{"id": 1, "email": "ann", "age": 2}]
    assert shop.views(run.id)["save"].output == {"id": "1"}


def test_a_field_that_no_event_has_had_is_pointed_out(shop):
    shop.steps(step("calc", set={"a": "event.customer.emial", "b": "event.coupon"}))
    shop.send(ORDER | {"coupon": None, "gift": True})
    shop.steps(step("calc", set={"a": "event.customer.emial", "b": "event.coupon", "c": "event.gift"}))

    run = shop.send(ORDER)

    assert shop.views(run.id)["calc"].output == {"a": None, "b": None, "c": None}
    assert [note.partition(": ")[2] for note in run.notes] == [
        "no event so far has had event.customer.emial, so it is NULL. Did you mean event.customer.email?"
    ]


def test_the_flow_says_how_dates_are_read(bench, shop):
    day = step("calc", set={"month": "month(event.day)"})
    shop.steps(day)
    run = shop.send({"day": "05/08/2031"})
    assert "date_format" in bench.errors(run.id)[1]

    shop.steps(day, date_format="DD/MM/YYYY")
    bench.project.replay(run.id)

    assert shop.views(run.id)["calc"].output == {"month": 8}


def test_a_dry_run_sends_nothing_and_says_what_it_could_not_try(bench, shop, api, lite):
    lite.run(DEALS, "create table seen (id integer)")
    tell = step("tell", notify={"to": f"json://{api.url.removeprefix('http://')}", "text": "hi"})
    shop.steps(PAID, write("note", "seen", {"id": "event.id"}), step("wait", delay="1h"), CONTACT, DEAL, tell)

    run = shop.send(ORDER, dry_run=True)

    assert tally(run.counts) == {"succeeded": 1}
    assert (run.preview.samples[0].values["id"], run.preview.samples[0].mapped) == (7, {"id": "7"})
    assert "not known: contact, tell." in run.notes[0]
    assert '"deal" was not tried' in run.notes[1]
    assert (api.calls, lite.run("select * from seen"), list(bench.project.runs())) == ([], [], [])
