from unittest.mock import patch

import pytest

from redrive import DefinitionError
from redrive.connectors.sql.target import SqlTarget
from tests.support.databases import empty_database
from tests.support.projects import batches_of, lines

PRODUCTS = (
    "create table products (id integer primary key, sku varchar(9))",
    "insert into products values (1, 'A'), (2, 'B'), (3, 'TWIN'), (4, 'TWIN')",
)
ORDERS = "create table t (n integer, product integer)"
ROWS = "n,sku\n1,a\n2,gone\n3,twin\n4,\n5,b\n6,far too long a sku\n"


def lookup(**options):
    return {
        "product": {"lookup": {"table": "products", "match": {"sku": "upper(sku)"}, "return": "id"} | options}
    }


def test_no_match_and_several_fail_alone_and_replay_once_the_table_is_right(bench, db):
    db.run(*PRODUCTS, ORDERS)
    bench.imports(mapping=lookup())
    run = bench.load(ROWS)

    errors = bench.errors(run.id)
    assert (errors[2], errors[3]) == (
        'sku "GONE" has no match in products.',
        'sku "TWIN" has several matches in products.',
    )
    assert db.run("select * from t order by n") == [(1, 1), (4, None), (5, 2)]

    db.run("update products set sku = 'GONE' where id = 4")
    bench.project.replay(run.id)
    assert db.run("select product from t where n in (2, 3) order by n") == [(4,), (3,)]


@pytest.mark.parametrize(("if_many", "twin"), [("first", 3), (None, None)])
def test_a_lookup_can_be_told_otherwise(bench, lite, if_many, twin):
    lite.run(*PRODUCTS, ORDERS)
    bench.imports(mapping=lookup(if_none="continue", if_many=if_many))
    bench.load(ROWS)
    assert [product for _, product in lite.run("select * from t order by n")] == [
        1,
        None,
        twin,
        None,
        2,
        None,
    ]


def test_a_lookup_in_another_connection_asks_once_for_each_batch_and_value(bench, lite, tmp_path):
    with empty_database("postgresql", tmp_path) as catalogue:
        catalogue.run(*PRODUCTS)
        bench.connect(catalogue=catalogue)
        bench.imports(target={"create": True}, mapping=lookup(connection="catalogue"))
        with patch.object(SqlTarget, "find", autospec=True, side_effect=SqlTarget.find) as find:
            bench.load(lines("sku", "ab" * 500))

    assert [call.args[1].num_rows for call in find.call_args_list] == [2]
    assert lite.run("select product, count(*) from t group by 1") == [(1, 500), (2, 500)]


def test_a_lookup_waits_for_the_task_that_creates_its_table(bench, lite):
    bench.write("products.csv", "id,sku\n7,A\n")
    bench.write("t.csv", "sku\na\n")
    tasks = [
        {"source": {"file": f"{table}.csv"}, "target": {"connection": "db", "table": table, "create": True}}
        | more
        for table, more in [("t", {"mapping": lookup()}), ("products", {})]
    ]
    bench.define("t", kind="import", tasks=tasks)
    bench.project.run("t")
    assert lite.run("select product from t") == [(7,)]


@pytest.mark.parametrize("size", [1, 100])
@pytest.mark.parametrize(
    ("if_none", "expected"), [("fail", [None, 10, 30, 10]), ("continue", [None, 10, None, 10])]
)
def test_a_lookup_in_its_own_table_sees_what_was_written_before(bench, lite, size, if_none, expected):
    lite.run("create table t (line integer, id integer, name text, boss integer)")
    boss = {"table": "t", "match": {"name": "boss"}, "return": "id", "if_none": if_none}
    bench.imports(mapping={"boss": {"lookup": boss}})
    with batches_of(size):
        bench.load("line,id,name,boss\n1,10,a,\n2,20,b,a\n3,40,d,c\n4,30,c,a\n")
    assert [boss for (boss,) in lite.run("select boss from t order by line")] == expected


@pytest.mark.parametrize(
    ("options", "complaint"),
    [({"return": "idd"}, '"id"'), ({"match": {"suk": "sku"}}, '"sku"'), ({"if_non": None}, '"if_none"')],
)
def test_a_mistake_in_a_lookup_is_a_definition_error(bench, lite, options, complaint):
    lite.run(*PRODUCTS, ORDERS)
    bench.imports(mapping=lookup(**options))
    with pytest.raises(DefinitionError, match=f"line .*Did you mean {complaint}"):
        bench.load(ROWS)


BALANCE = {"had": {"lookup": {"table": "balances", "match": {"id": "account"}, "return": "balance"}}}


def test_a_lookup_sees_through_a_view_what_earlier_records_wrote(bench, db):
    db.run("create table t (account integer, amount integer, had integer)")
    db.run("create table accounts (id integer)", "insert into accounts values (1)")
    spent = "select coalesce(sum(amount), 0) from t"
    db.run(f"create view balances as select id, 100 - ({spent}) as balance from accounts")
    bench.imports(mapping=BALANCE)
    run = bench.load("account,amount\n1,10\n1,20\n1,30\n")
    assert db.run("select had from t order by amount") == [(100,), (90,), (70,)]
    assert "one at a time" in " ".join(run.notes)


def test_a_lookup_sees_what_the_triggers_of_earlier_records_wrote(bench, lite):
    lite.run(
        "create table t (account integer, amount integer, had integer)",
        "create table balances (id integer, balance integer)",
        "insert into balances values (1, 100)",
        "create trigger d after insert on t begin update balances set balance = balance - new.amount; end",
    )
    bench.imports(mapping=BALANCE)
    bench.load("account,amount\n1,10\n1,20\n1,30\n")
    assert lite.run("select had from t") == [(100,), (90,), (70,)]


def test_a_lookup_in_its_own_table_sees_each_update_and_is_cut_only_there(bench, lite):
    lite.run("create table t (id integer primary key, plan text, was text)")
    lite.run("insert into t (id, plan) values (1, 'free'), (2, 'free'), (3, 'free')")
    was = {"lookup": {"table": "t", "match": {"id": "id"}, "return": "plan"}}
    bench.imports(operation="update", mapping={"was": was})
    with patch.object(SqlTarget, "find", autospec=True, side_effect=SqlTarget.find) as find:
        bench.load("id,plan\n1,pro\n2,pro\n1,team\n3,pro\n")
    assert lite.run("select was from t order by id") == [("pro",), ("free",), ("free",)]
    assert [call.args[1].num_rows for call in find.call_args_list] == [2, 2]


def test_a_lookup_in_a_table_that_the_task_only_refers_to_is_made_in_bulk(bench, db):
    db.run(
        *PRODUCTS,
        "create table t (n integer, product integer, foreign key (product) references products (id))",
    )
    bench.imports(mapping=lookup())
    with patch.object(SqlTarget, "find", autospec=True, side_effect=SqlTarget.find) as find:
        assert bench.load(lines("sku", "ab" * 50)).counts.succeeded == 100
    assert find.call_count == 1
