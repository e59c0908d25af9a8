"""MySQL's vectors are arrays of floats, with every digit."""

import json
import struct

import pyarrow as pa
import pytest

from tests.connectors.sql.driving import opened

FLOATS = [1.2345678, -1e-30, 16777216]
PACKED = struct.pack("<3f", *FLOATS)
TABLE = "create table t (id integer primary key, v vector(3))"


@pytest.mark.parametrize("rows", [2, 40], ids=["loop", "sets"])
@pytest.mark.parametrize(
    ("source", "target", "exists"),
    [("mysql", "postgresql", False), ("mysql", "sqlite", False), ("mysql", "mysql", True)],
)
def test_a_vector_is_copied_with_every_digit(between, source, target, exists, rows):
    copying = between(source, target)
    copying.source.needs("MySQL 9")
    values = ", ".join(f"({id}, string_to_vector('[{id}]'))" for id in range(2, rows + 1))
    copying.source.run(TABLE, f"insert into t values (0, null), (1, x'00000000'), {values}")
    if exists:
        copying.target.run(TABLE)
    copying.define()
    assert copying.run() == {"succeeded": rows + 1}
    copying.source.run(f"update t set v = x'{PACKED.hex()}' where id = 1")
    assert copying.differences() == [(0, 0, 1)]
    copying.run()

    (empty,), (stored,) = copying.target.run(
        f"select {'unhex(hex(v))' if exists else 'v'} from t where id < 2 order by id"
    )
    stored = json.loads(stored) if target == "sqlite" else stored
    assert (empty, stored) == (None, PACKED if exists else FLOATS)
    assert copying.differences() == [(0, 0, 0)]


def test_what_a_vector_cannot_hold_fails_alone(bench, mysql):
    mysql.needs("MySQL 9")
    mysql.run(TABLE)
    bench.connect(db=mysql)
    bench.imports()
    bad = ["[]", "[1,2,3,4]", "[1,null]", "[[1]]", "[16777217]", '[""NaN""]', "many"]
    run = bench.load("id,v\n" + "".join(f'{id},"{text}"\n' for id, text in enumerate(["[0.1, 2e3]", *bad])))

    assert [record.error.column for record in bench.project.records(run.id)] == ["v"] * len(bad)
    with opened(mysql.url) as target:
        assert target.find(pa.table({"id": [0]}), ["v"])["v"].to_pylist() == ["[0.1,2000]"]


def test_a_query_gives_a_vector_as_its_table_does(bench, mysql, sqlite):
    mysql.needs("MySQL 9")
    mysql.run(TABLE, "insert into t values (1, string_to_vector('[0.1,2]'))")
    bench.connect(src=mysql, db=sqlite)
    source, target = {"connection": "src", "query": "select * from t"}, {"connection": "db", "table": "t"}
    bench.define("t", kind="import", tasks=[{"source": source, "target": target | {"create": True}}])
    bench.project.run("t")
    assert json.loads(sqlite.run("select v from t")[0][0]) == [0.1, 2]
