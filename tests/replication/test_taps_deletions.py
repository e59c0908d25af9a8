"""The two ways in which a tap says that rows are gone."""

import json
import sys

import pytest

from tests.support.projects import tally

TAP = """
import json, sys
catalog = {"streams": [{"stream": "t", "key_properties": ["id"]}]}
print(json.dumps(catalog) if "--discover" in sys.argv else open("messages").read())
"""
SOURCE = {"singer": [sys.executable, "-S", "tap.py"]}
AT = "2031-08-05T08:00:00Z"


def row(id, price, version=None, **rest):
    return {"type": "RECORD", "stream": "t", "record": {"id": id, "price": price, **rest}, "version": version}


def gone(id):
    return row(id, None, _sdc_deleted_at=AT)


def activate(version):
    return {"type": "ACTIVATE_VERSION", "stream": "t", "version": version}


@pytest.fixture
def send(local):
    local.bench.write("tap.py", TAP)
    return lambda *messages: local.bench.write("messages", "\n".join(map(json.dumps, messages)))


@pytest.fixture
def copy(local, send):
    """Runs the replication on these messages, after a first run that copies two rows."""

    def copy(*messages, deletes="remove"):
        local.define({"stream": "t"}, source=SOURCE, deletes=deletes)
        if not (local.bench.root / "messages").exists():
            send(row(1, 10), row(2, 20))
            local.run()
        send(*messages)
        local.run()
        return local.copied()

    return copy


def test_a_marked_record_deletes_its_row(local, copy):
    assert copy(row(1, 10), gone(2)) == [(1, 10)]
    assert local.differences() == [(0, 0, 0)]
    assert copy(gone(1), gone(9)) == []


def test_a_marked_record_alone_deletes_no_other_row(copy):
    assert copy(gone(2)) == [(1, 10)]


def test_a_marked_record_flags_its_row_and_leaves_its_values(local, copy):
    copy(row(1, 10), gone(2), deletes="flag")
    assert local.target.run("select * from t order by id") == [(1, 10, 0), (2, 20, 1)]


def test_an_ignored_deletion_changes_nothing_and_is_noted(local, copy):
    assert copy(gone(2), deletes="ignore") == [(1, 10), (2, 20)]
    assert "1 deletion" in local.last.notes[0]


def test_the_last_message_for_a_key_decides(copy):
    assert copy(row(1, 11), gone(1), gone(2), row(2, 21), row(3, 30), gone(3)) == [(2, 21)]
    assert copy(row(1, 11), row(2, 21)) == [(1, 11), (2, 21)]


def test_an_activated_version_replaces_all_others(copy):
    assert copy(row(1, 10, 1), row(2, 20, 1), row(2, 21, 2), activate(2), row(4, 40, 1)) == [(2, 21)]
    assert copy(activate(3), row(5, 50, 3), row(6, 60)) == [(5, 50), (6, 60)]


def test_an_empty_stream_deletes_nothing_even_if_the_tap_activates_it(local, copy):
    for messages in ([], [activate(2)], [activate(3)], [row(1, 10, 3), activate(4)]):
        assert copy(*messages) == [(1, 10), (2, 20)]
        assert "came back empty" in local.last.notes[-1]


@pytest.mark.parametrize(
    ("column", "status", "left"),
    [("other", "filtered", (2, 20, None)), ("_sdc_deleted_at", "succeeded", (2, 20, AT))],
)
def test_an_import_marks_a_deleted_row_or_leaves_it(local, send, column, status, left):
    local.target.run(f"create table t (id integer primary key, price integer, {column} text)")
    local.target.run("insert into t (id, price) values (2, 20)")
    task = {"source": SOURCE | {"stream": "t"}, "target": {"connection": "db", "table": "t"}}
    local.bench.define("i", kind="import", tasks=[task | {"operation": "upsert", "key": ["id"]}])
    send(gone(2))
    assert tally(local.project.run("i").counts) == {status: 1}
    assert local.target.run("select * from t") == [left]
