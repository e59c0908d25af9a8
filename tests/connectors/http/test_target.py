"""What is sent for a record, and what is read from the answer."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest

from redrive.definitions.section import Section
from redrive.model.errors import DefinitionError, IntegrationError
from redrive.model.types import Column, Kind, ValueType
from tests.support.api import Reply

BY_EMAIL = {
    "find": {"path": "/things?email={email}", "id": "body.results[1].id"},
    "create": {"path": "/things"},
    "update": {"path": "/things/{id}"},
    "delete": {"path": "/things/{id}"},
}
ANN = {"email": "ann+1@example.com", "name": "Ann"}


def reasons(outcomes):
    return {position: outcome.reason for position, outcome in outcomes.exceptions.items()}


def test_the_body_is_exact_json(api, write):
    values = {
        "big": (Kind.INTEGER, 9007199254740993),
        "price.net": (Kind.DECIMAL, Decimal("0.00000001234567891230")),
        "price.long": (Kind.DECIMAL, "1" * 40 + ".5"),
        "raw": (Kind.JSON, '{"a": 1.10}'),
        "list": (Kind.ARRAY, "[1, 2]"),
        "on": (Kind.DATE, date(2031, 8, 5)),
        "at": (Kind.INSTANT, datetime(2031, 8, 5, 8, tzinfo=UTC)),
        "No.": (Kind.BYTES, b"\xff"),
        "none": (Kind.TEXT, None),
    }
    columns = tuple(Column(name, ValueType(kind)) for name, (kind, _) in values.items())
    write([{name: value for name, (_, value) in values.items()}], columns=columns)
    assert api.calls[0].body.decode() == (
        f'{{"big":9007199254740993,"price":{{"net":0.00000001234567891230,"long":{"1" * 40}.5}},'
        '"raw":{"a": 1.10},"list":[1, 2],"on":"2031-08-05","at":"2031-08-05T08:00:00Z",'
        '"No.":"/w==","none":null}'
    )


def test_a_number_that_json_cannot_hold_fails_its_record(write):
    outcomes = write([{"x": float("nan")}, {"x": 1.5}], columns=(Column("x", ValueType(Kind.FLOAT)),))
    assert reasons(outcomes) == {0: "is not a finite number"}


def test_columns_that_overlap_are_refused_before_any_request(write):
    with pytest.raises(IntegrationError, match=r'both "a" and "a\.b"'):
        write([{"a": "1", "a.b": "2"}])


def test_no_value_can_change_where_a_path_leads(api, write):
    rows = [{"k": value} for value in ("../a b?c=#é", "%2e%2e", "..", ".", "", None)]
    outcomes = write(rows, {"method": "put", "path": "/things/{k}"})
    assert [call.target for call in api.calls] == ["/things/..%2Fa%20b%3Fc%3D%23%C3%A9", "/things/%252e%252e"]
    assert list(outcomes.exceptions) == [2, 3, 4, 5]


def test_a_refusal_quotes_the_api_briefly_and_keeps_values_out_of_the_reason(api, write):
    api.misbehave(Reply(422, b"\x1b[31mAnn is taken " + b"x" * 9000))
    outcome = write([ANN]).exceptions[0]
    assert outcome.reason == "was answered 422"
    assert outcome.message.startswith("POST /things was answered 422: ?[31mAnn is taken")
    assert len(outcome.message) < 400


@pytest.mark.parametrize(
    ("success", "reply", "kind"),
    [
        ("body.ok", Reply(200, {"ok": True}), None),
        ("body.ok", Reply(200, {"ok": False}), "data"),
        ("body.ok", Reply(200, {}), "data"),
        ("body.ok", Reply(200, b"<html>"), "in_doubt"),
        ("body.ok", Reply(200, {"ok": [1]}), "in_doubt"),
        ("body.errors is null", Reply(200, {}), None),
        ("body.errors is null", Reply(404, {}), "data"),
        ("body.total > 9007199254740992", Reply(200, {"total": 9007199254740993}), None),
        ("body.state = 'done' and status = 200", Reply(200, {"state": "new"}), "data"),
        ("status in (201, 409)", Reply(409, b"<html>"), None),
        ("status <> 400", Reply(503), "temporary"),
        ("body = 'ok'", Reply(200, b"ok"), None),
    ],
)
def test_success_judges_the_answer(api, write, success, reply, kind):
    api.misbehave(reply)
    outcome = write([ANN], {"path": "/things", "success": success}).exceptions.get(0)
    assert (outcome and outcome.kind) == kind


def test_answers_judged_together_keep_their_own_verdicts(api, connection, write):
    api.misbehave(lambda call: Reply(200, call.json))
    to = {"path": "/things", "success": "body.n % 3 > 0"}
    outcomes = write([{"n": n} for n in range(30)], to, connection(concurrency=10))
    assert list(outcomes.exceptions) == list(range(0, 30, 3))


def test_generated_ids_come_back_in_the_order_of_the_rows(api, connection, write):
    rows = [{"n": str(n)} for n in range(20)]
    output = write(rows, through=connection(concurrency=8), returning=("id", "n")).output
    assert output.to_pydict()["n"] == [row["n"] for row in rows]
    assert {row["id"]: row["n"] for row in output.to_pylist()} == {
        str(record["id"]): record["n"] for record in api.records("things")
    }


@pytest.mark.parametrize("expression", ["body.data.key", "coalesce(body.none, body.data.key)"])
def test_id_says_where_the_generated_id_is(api, write, expression):
    api.misbehave(Reply(201, {"id": "request-1", "data": {"key": 9007199254740993}}))
    output = write([ANN], {"path": "/things", "id": expression}, returning=("id",)).output
    assert output["id"].to_pylist() == ["9007199254740993"]


def test_an_upsert_looks_first_and_the_later_of_two_records_wins(api, connection, write):
    api.add("things", {"id": 700, "email": "e0"})
    rows = [{"email": f"e{n % 3}", "name": str(n)} for n in range(30)]
    outcomes = write(rows, BY_EMAIL, connection(concurrency=8), "upsert", key=("email",), returning=("id",))
    stored = {record["email"]: record for record in api.records("things")}
    assert (len(api.records("things")), outcomes.exceptions) == (3, {})
    assert {email: record["name"] for email, record in stored.items()} == {"e0": "27", "e1": "28", "e2": "29"}
    assert outcomes.output["id"].to_pylist() == [str(stored[row["email"]]["id"]) for row in rows]


def test_records_for_one_address_go_in_order_even_without_a_key(api, connection, write):
    rows = [{"k": "same", "n": n} for n in range(20)]
    write(rows, {"method": "PUT", "path": "/things/{k}"}, connection(concurrency=8))
    assert ([call.json["n"] for call in api.calls], api.most_at_once) == (list(range(20)), 1)


def test_keep_on_null_leaves_nulls_out_of_updates_only(api, write):
    write([ANN | {"name": None}] * 2, BY_EMAIL, operation="upsert", key=("email",), keep_on_null=True)
    assert [list(call.json) for call in api.writes()] == [["email", "name"], ["email"]]


def test_an_absent_key_fails_an_update_and_passes_a_delete(api, write):
    api.add("things", ANN)
    rows = [ANN, {"email": "nobody", "name": "?"}]
    assert reasons(write(rows, BY_EMAIL, operation="update", key=("email",))) == {1: "matches no record"}
    assert reasons(write(rows, BY_EMAIL, operation="delete", key=("email",))) == {}
    assert reasons(write(rows, {"method": "DELETE", "path": "/things/{email}"}, operation="delete")) == {}
    assert api.records("things") == []


def test_several_matches_fail(api, write):
    api.add("things", ANN, ANN)
    assert reasons(write([ANN], BY_EMAIL, operation="upsert")) == {0: "matches several records"}


@pytest.mark.parametrize(
    "body",
    [b"<html>", b"", {"items": [{"id": 1}]}, {"results": [{"key": 1}]}, {"results": {"id": 1}}, [{"id": 1}]],
)
def test_a_find_that_cannot_be_read_creates_no_duplicate(api, write, body):
    api.misbehave(Reply(200, body))
    assert reasons(write([ANN], BY_EMAIL, operation="upsert")) == {0: "cannot be looked for"}
    assert api.writes() == []


@pytest.mark.parametrize("expression", ["body.id", "body.id || ''"])
def test_a_find_may_answer_with_one_record_or_404(api, write, expression):
    api.add("things", {"id": "a"})
    to = BY_EMAIL | {"find": {"path": "/things/{email}", "id": expression}}
    write([{"email": "a"}, {"email": "b"}], to, operation="upsert")
    assert [(call.method, call.path) for call in api.writes()] == [
        ("PATCH", "/things/a"),
        ("POST", "/things"),
    ]


def test_a_lookup_asks_once_for_each_distinct_value(api, connection):
    api.add("things", {"id": 1, "email": "a", "n": "x"}, {"id": 2, "email": "b"}, {"id": 3, "email": "b"})
    target = connection(concurrency=4).target(Section({"find": BY_EMAIL["find"]}))
    found = target.find(pa.table({"email": ["a", "z", None, "b", "a"]}), ["id", "n"])
    rows = [tuple(row.values()) for row in found.to_pylist()]
    assert (rows, len(api.calls)) == ([(0, "1", "x"), (3, "2", None), (3, "3", None), (4, "1", "x")], 3)


def test_a_dry_run_only_looks(api, connection, write):
    through = connection(dry_run=True)
    assert reasons(write([ANN], BY_EMAIL, through, "upsert")) == {}
    assert reasons(write([ANN], BY_EMAIL, through, "update")) == {0: "matches no record"}
    assert api.writes() == []
    assert "Nothing was written" in through.target(Section(BY_EMAIL)).describe().notes[0]


@pytest.mark.parametrize(
    ("to", "operation", "message"),
    [
        ({"path": "/things"}, "delete", "`method:`"),
        ({"create": {"path": "/a"}}, "upsert", "`find:` and `update:`"),
    ],
)
def test_an_operation_without_its_request_is_refused(write, to, operation, message):
    with pytest.raises(IntegrationError, match=f"to {operation}, this target needs {message}"):
        write([ANN], to, operation=operation)


@pytest.mark.parametrize(
    ("to", "message"),
    [
        ({"path": "/a", "create": {"path": "/b"}}, "give either"),
        ({"method": "POTS"}, 'Did you mean "POST"'),
        ({"find": {"path": "/a", "id": "body.id"}}, "must name the record"),
        ({"find": {"path": "/{a}", "id": "body.results[0].id"}}, "count from 1"),
        ({"success": "status = = 2"}, "status = = 2|syntax"),
        ({"success": "ok = 1"}, "status"),
    ],
)
def test_bad_settings_are_explained(connection, to, message):
    with pytest.raises(DefinitionError, match=message):
        connection().target(Section(to))
