import gzip
import json
import re
from collections import defaultdict
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from redrive.definitions.section import Section
from redrive.model.errors import DefinitionError, InDoubtError, IntegrationError
from redrive.model.outcomes import SKIPPED, Outcomes
from redrive.model.target import Operation, Write
from redrive.model.types import Column, Kind, ValueType
from tests.connectors.files.reading import connect

NAME = (Column("name"),)
TYPED = (
    Column("id", ValueType(Kind.INTEGER)),
    Column("price", ValueType(Kind.DECIMAL, precision=6, scale=2)),
    Column("day", ValueType(Kind.DATE)),
    Column("at", ValueType(Kind.INSTANT)),
    Column("more", ValueType(Kind.JSON)),
    Column("note"),
)
ROWS = pa.table(
    {
        "id": [2**53 + 1, None, -1],
        "price": pa.array([Decimal("-1.50"), None, None], pa.decimal128(6, 2)),
        "day": [date(2031, 8, 5), None, None],
        "at": [datetime(2031, 8, 5, 8, tzinfo=UTC), None, None],
        "more": ['{"a":\n1}', None, None],
        "note": ['é, "b"', None, ""],
    }
)


class Crash(BaseException):
    pass


def open_target(connection, file="out/a.csv", columns=NAME, **options):
    target = connection.target(Section({"file": file, **options}))
    target.create(columns, ())
    return target


def write(target, *names, id="w", **options):
    return target.write(Write(id, Operation.INSERT, NAME, pa.table({"name": names}), **options))


def export(connection, *names, replay=False, **options):
    target = open_target(connection, **options)
    write(target, *names)
    target.finish(replay)
    return target


@pytest.fixture
def local(connect):
    return connect("local", {})


@pytest.fixture
def exported(local, tmp_path):
    def exported(file, rows=ROWS):
        target = open_target(local, file, TYPED)
        target.write(Write("w", Operation.INSERT, TYPED, rows))
        target.finish(replay=False)
        return tmp_path / file

    return exported


def test_csv_keeps_every_value_and_tells_null_from_empty(exported):
    assert exported("a.csv").read_text() == (
        "id,price,day,at,more,note\n"
        '9007199254740993,-1.50,2031-08-05,2031-08-05 08:00:00+00:00,"{""a"":\n1}","é, ""b"""\n'
        ",,,,,\n"
        '-1,,,,,""\n'
    )


def test_json_lines_keeps_every_value(exported):
    lines = gzip.decompress(exported("a.jsonl.gz").read_bytes()).splitlines()
    first, second, third = (json.loads(line, parse_float=Decimal) for line in lines)
    assert list(first.values()) == [
        2**53 + 1,
        Decimal("-1.50"),
        "2031-08-05",
        "2031-08-05T08:00:00+00:00",
        {"a": 1},
        'é, "b"',
    ]
    assert (set(second.values()), third["note"]) == ({None}, "")


def test_parquet_keeps_every_type_even_with_no_rows(exported):
    table = pq.read_table(exported("a.parquet"))
    assert table.to_pylist() == ROWS.to_pylist()
    assert table.schema.field("price").type == pa.decimal128(6, 2)
    assert pq.read_schema(exported("b.parquet", ROWS[:0])) == table.schema


def test_formulas_stay_text_unless_kept(local, tmp_path):
    risky, harmless = ["=1+1", "@SUM(A1)", "-2+cmd|x", " =A1"], ["-12.5", "+44 20 7946-0000", "-", "a=b"]
    target = export(local, *risky, *harmless, file="a.csv")
    assert (tmp_path / "a.csv").read_text().splitlines() == ["name", *(f"'{v}" for v in risky), *harmless]
    assert "4 of its cells" in target.describe().notes[1]
    export(local, *risky, file="b.csv", formulas="keep")
    assert (tmp_path / "b.csv").read_text().splitlines() == ["name", *risky]


def test_it_has_the_columns_that_it_was_created_with(local):
    target = local.target(Section({"file": "a.csv"}))
    assert target.describe() is None
    target.create(TYPED, ())
    assert target.describe().columns == TYPED


def test_the_file_appears_whole_at_the_end(place):
    target = open_target(place.connect())
    for id in "aab":
        write(target, id, id=id)
    assert place.files() == {}
    target.finish(replay=False)
    assert place.files() == {"out/a.csv": b"name\na\nb\n"}


def test_a_second_run_replaces_only_on_request_and_a_replay_never(place):
    connection = place.connect()
    export(connection, "first")
    export(connection, "second")
    with pytest.raises(IntegrationError, match="exists already"):
        export(connection, "third", if_exists="fail")
    export(connection, "replayed", if_exists="replace", replay=True)
    assert place.files()["out/a.csv"] == b"name\nfirst\n"
    export(connection, "fourth", if_exists="replace")
    assert place.files() == {
        "out/a.csv": b"name\nfourth\n",
        "out/a_002.csv": b"name\nsecond\n",
        "out/a_003.csv": b"name\nreplayed\n",
    }


def test_finishing_again_does_not_empty_the_file(local, tmp_path):
    export(local, "a", file="a.csv", if_exists="replace").finish(replay=False)
    assert (tmp_path / "a.csv").read_text() == "name\na\n"


def test_a_name_taken_at_the_last_moment_is_left_alone(place):
    target = open_target(place.connect())
    write(target, "ours", log=lambda entry: place.put("out/a.csv", b"theirs"))
    target.finish(replay=False)
    assert place.files() == {"out/a.csv": b"theirs", "out/a_002.csv": b"name\nours\n"}


def crash_at(place, step, after):
    """The logs of two writes, as a process leaves them that dies before or after storing an entry."""
    logs = defaultdict(list)

    def log(id, entry):
        dies = sum(map(len, logs.values())) == step
        if after or not dies:
            logs[id].append(json.loads(json.dumps(entry)))
        if dies:
            raise Crash

    target = open_target(place.connect())
    write(target, "a", id="a", log=lambda entry: log("a", entry))
    write(target, "b", "cut", id="b", log=lambda entry: log("b", entry), cut=lambda failed: 1)
    with pytest.raises(Crash):
        target.finish(replay=False)
    return logs


@pytest.mark.parametrize(("step", "after"), [(0, True), (1, True), (2, False), (3, False), (3, True)])
def test_after_a_crash_every_write_is_settled_as_the_file_is(place, step, after):
    logs = crash_at(place, step, after)
    fresh = place.connect().target(Section({"file": "out/a.csv"}))
    settled = [fresh.settle(id, logs[id]) for id in "ab"]
    if step >= 2:
        assert (settled, place.files()) == (
            [Outcomes(), Outcomes({1: SKIPPED})],
            {"out/a.csv": b"name\na\nb\n"},
        )
    else:
        assert (settled, place.files()) == ([None, None], {})


def test_a_process_that_was_given_up_for_dead_cannot_publish(place):
    def successor_settles(entry):
        if entry["attempt"]["state"] == "staged":
            assert place.connect().target(Section({"file": "out/a.csv"})).settle("a", [entry]) is None

    target = open_target(place.connect())
    write(target, "a", id="a", log=successor_settles)
    with pytest.raises(IntegrationError):
        target.finish(replay=False)
    assert place.files() == {}


def test_a_file_collected_since_the_crash_is_never_said_to_be_unpublished(place):
    logs = crash_at(place, 3, after=False)
    place.remove("out/a.csv")
    fresh = place.connect().target(Section({"file": "out/a.csv"}))
    with pytest.raises(IntegrationError, match="whether it was collected"):
        fresh.settle("b", logs["b"])
    assert fresh.settle("a", logs["a"]) == Outcomes()


def test_a_folder_that_cannot_be_made_is_an_error_without_doubt(local, tmp_path):
    (tmp_path / "out").write_text("a file is in the way")
    with pytest.raises(IntegrationError, match=r"Cannot write out/a\.csv") as raised:
        export(local, "a")
    assert not isinstance(raised.value, InDoubtError)


def test_nothing_is_written_by_a_dry_run_a_stopped_run_or_an_empty_replay(place):
    export(place.connect(dry_run=True), "a")
    open_target(place.connect()).finish(replay=True)
    connection = place.connect()
    write(open_target(connection, "a.parquet"), "a")
    connection.close()
    assert place.files() == {}


def test_the_name_may_hold_the_date_and_time(local, tmp_path):
    export(local, "a", file="a-{date}-{time}.tsv")
    (path,) = tmp_path.glob("a-*")
    assert re.fullmatch(r"a-\d{4}-\d\d-\d\d-\d{6}\.tsv", path.name)


def test_it_takes_only_inserts(local):
    with pytest.raises(IntegrationError, match="only insert"):
        open_target(local).write(Write("w", Operation.UPSERT, NAME, pa.table({"name": ["a"]})))


@pytest.mark.parametrize(
    "file", ["a.xlsx", "a", "a-{day}.csv", "*.csv", "a.parquet.gz", "out/", "s3://b/a.csv"]
)
def test_a_name_that_cannot_be_written_is_a_definition_error(local, file):
    with pytest.raises(DefinitionError):
        local.target(Section({"file": file}))


def test_records_with_no_fields_are_refused(tmp_path):
    target = open_target(connect(tmp_path), columns=())
    with pytest.raises(IntegrationError, match="no fields to write"):
        target.write(Write("w", Operation.INSERT, (), ROWS.select([])))
