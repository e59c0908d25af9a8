"""A source column whose type no longer matches its copy's: each value arrives as it is, or fails."""

import pytest

from tests.support.api import Api, Reply
from tests.support.projects import tally

ID = "0f8fad5b-d9cb-469f-a165-70867728950e"


def retype(copying, old, new, *values):
    """Copy a table, and make it anew with another type."""
    copying.source.run(f"create table t (id integer primary key, v {old})", "insert into t values (0, null)")
    copying.define("t")
    assert copying.run() == {"succeeded": 1}
    rows = ", ".join(f"({id}, {value})" for id, value in enumerate(values, 1))
    copying.source.run(
        "drop table t", f"create table t (id integer primary key, v {new})", f"insert into t values {rows}"
    )
    copying.target.run("delete from t where id = 0", "insert into t (id) values (1)")


@pytest.mark.parametrize(
    ("old", "kept", "changed"),
    [
        ("integer", "742", ["00742", "+742", " 742", "742.0", "7.42e2", "1,742", "(742)"]),
        ("decimal(9,2)", "1.10", ["1.1", "01.10", "1,10"]),
        ("double precision", "1.1", ["1.10", "11e-1", "inf"]),
        ("boolean", "true", ["yes", "NO", "1", "True"]),
        ("date", "2021-08-05", ["20210805", "23/08/2021", "2021-08-05 00:00:00"]),
        ("time", "08:00:00", ["8:00", "8:00 am"]),
    ],
)
def test_a_text_that_the_old_column_would_respell_fails(copying, old, kept, changed):
    retype(copying, old, "varchar(40)", *(f"'{text}'" for text in (kept, *changed)))

    assert copying.run() == {"succeeded": 1, "failed": len(changed)}
    assert copying.differences() == [(len(changed), 0, 0)]


@pytest.mark.parametrize(
    ("old", "new", "value"),
    [
        ("uuid", "text", f"'{ID.upper()}'"),
        ("timestamptz", "text", "'2021-08-05 10:00:00+02:00'"),
        ("interval", "text", "'1440 minutes'"),
        ("jsonb", "text", "'[1e2]'"),
        ("bytea", "text", r"'\x41'"),
        ("text", "bytea", "'A'"),
        ("date", "integer", "20210805"),
        ("integer", "bit(3)", "B'001'"),
        ("integer[]", "text[]", "'{00742}'"),
        ("integer", "numeric", "1.5"),
        ("real", "double precision", "0.123456789"),
        ("date", "timestamp", "'2021-08-05 08:00'"),
        ("timestamp(0)", "timestamp", "'2021-08-05 08:00:00.5'"),
        ("varchar(2)", "text", "'ab '"),
    ],
)
def test_no_change_of_type_changes_a_value(between, old, new, value):
    copying = between("postgresql", "postgresql")
    retype(copying, old, new, value)
    assert copying.run() == {"failed": 1}
    assert copying.differences() == [(0, 0, 1)]


def test_the_text_arrives_by_a_replay_once_the_column_is_altered(between):
    copying = between("postgresql", "postgresql")
    copying.source.run(
        "create table t (id integer primary key, zip integer, changed integer)",
        "insert into t values (1, 742, 1), (2, 10115, 5000), (3, 10117, 5001)",
    )
    copying.define({"table": "t", "cursor": "changed", "overlap": 0})
    copying.run()
    copying.source.run("alter table t alter zip type text using lpad(zip::text, 5, '0')")

    assert copying.differences() == [(0, 0, 1)]
    assert [copying.run(), copying.run()] == [{"succeeded": 2, "failed": 1}, {}]
    copying.target.run("alter table t alter zip type text")
    assert tally(copying.project.replay().counts) == {"succeeded": 1}
    assert copying.target.run("select zip from t where id = 1") == [("00742",)]


def test_an_existing_table_takes_text_that_is_plainly_its_type_and_the_rest_when_asked(local):
    local.source.run(
        "create table t (id integer primary key, n text, at text)",
        "insert into t values (1, '1.5', '2021-08-05T10:00:00+02:00'), (2, '007', null)",
    )
    local.target.run("create table t (id integer primary key, n decimal(9,2), at timestamptz)")
    local.define("t")
    assert local.run() == {"succeeded": 1, "failed": 1}
    local.define({"table": "t", "types": {"n": "decimal"}})
    assert tally(local.project.replay().counts) == {"succeeded": 1}
    assert local.differences() == [(0, 0, 0)]


@pytest.mark.parametrize("target", ["postgresql", "mysql"])
def test_spaces_that_a_padded_column_would_drop_fail(between, target):
    copying = between("sqlite", target)
    copying.source.run("create table t (id integer primary key, v text)", "insert into t values (1, 'a ')")
    copying.target.run("create table t (id integer primary key, v char(5))", "insert into t values (1, 'a')")
    copying.define("t")
    assert (copying.run(), copying.differences()) == ({"failed": 1}, [(0, 0, 1)])


def test_a_key_that_fails_for_its_spelling_does_not_get_its_row_deleted(local):
    local.source.run("create table t (id text primary key)", "insert into t values ('007'), ('8')")
    local.target.run("create table t (id integer primary key)", "insert into t values (7), (8), (9)")
    local.define("t", deletes="remove")
    assert local.run() == {"succeeded": 2, "failed": 1}
    assert local.target.run("select id from t") == [(7,), (8,)]


def test_a_string_of_an_api_keeps_its_zeros_in_a_field_that_began_with_numbers(local):
    records = [{"id": 1, "zip": 10115}]
    with Api() as api:
        api.misbehave(lambda call: Reply(body=records))
        local.bench.connect(src=api.url)
        local.define({"path": "/t", "key": "id"})
        local.run()
        records += [{"id": 2, "zip": "00742"}, {"id": 3, "zip": "10117"}]
        assert (local.run(), local.differences()) == ({"succeeded": 1, "failed": 1}, [(1, 0, 0)])
