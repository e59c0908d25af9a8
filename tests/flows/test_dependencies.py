"""Queued events give the result of one at a time, and share batches where that is proved or declared."""

import random
import uuid
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest

from redrive import DefinitionError
from redrive.engine.delivery.sending import Sender
from tests.flows.building import lookup, post, step, write
from tests.support.api import Reply

ACCOUNTS = "create table accounts (id integer primary key, balance integer)"
PAYOUTS = "create table payouts (account integer, amount integer)"
BALANCES = """create view balances as select a.id, a.balance - coalesce(sum(p.amount), 0) as balance
              from accounts a left join payouts p on p.account = a.id group by a.id, a.balance"""
OPENED = "insert into accounts values (1, 100), (2, 100)"
DEBIT = "update accounts set balance = balance - new.amount where id = new.account"

ENOUGH = step("enough", filter="funds.balance >= event.amount")
PAY = write("pay", "payouts", {"account": "event.account", "amount": "event.amount"})
FIVE = [{"account": 1, "amount": 60}] * 5


def funds(table, **options):
    return lookup("funds", table, {"id": "event.account"}, **options)


def after_insert(db, table, statement):
    """The statements that make a trigger."""
    start = f"create trigger after_{table} after insert on {table} for each row"
    if db.dialect != "postgresql":
        return [f"{start} begin {statement}; end"]
    function = f"create function on_{table}() returns trigger language plpgsql"
    return [
        f"{function} as $$ begin {statement}; return null; end $$",
        f"{start} execute function on_{table}()",
    ]


def serial(db):
    types = {"sqlite": "integer", "postgresql": "serial", "mysql": "integer auto_increment"}
    return f"{types[db.dialect]} primary key"


def paid(db):
    return db.run("select count(*) from payouts")[0][0]


@pytest.fixture
def batches(monkeypatch):
    """The number of rows in each write."""
    sizes, real = [], Sender.write
    monkeypatch.setattr(
        Sender, "write", lambda self, intent, *rest: sizes.append(intent.rows) or real(self, intent, *rest)
    )
    return sizes


def test_a_lookup_in_a_view_sees_what_earlier_events_wrote_beneath_it(bench, shop, db):
    db.run(ACCOUNTS, PAYOUTS, OPENED, BALANCES, "create view funds as select * from balances")
    shop.steps(funds("funds"), ENOUGH, PAY)
    shop.send_together(*FIVE)
    assert paid(db) == 1
    assert '"funds" and "pay" may depend on each other' in bench.project.check("shop")[0].notes[0]


def test_a_lookup_sees_what_the_triggers_of_earlier_events_wrote(shop, db):
    db.run(ACCOUNTS, PAYOUTS, OPENED, "create table debits (account integer, amount integer)")
    db.run(*after_insert(db, "debits", DEBIT))
    db.run(*after_insert(db, "payouts", "insert into debits values (new.account, new.amount)"))
    shop.steps(funds("accounts"), ENOUGH, PAY)
    shop.send_together(*FIVE)
    assert paid(db) == 1


def test_two_connections_to_one_database_count_as_one(bench, shop, db):
    db.run(ACCOUNTS, PAYOUTS, OPENED, BALANCES)
    if db.dialect == "sqlite":
        (bench.root / "link.db").symlink_to(db.url.removeprefix("sqlite:///"))
    bench.connect(
        other="sqlite:///link.db" if db.dialect == "sqlite" else db.url.replace("127.0.0.1", "localhost")
    )
    shop.steps(funds("balances", connection="other"), ENOUGH, PAY)
    shop.send_together(*FIVE)
    assert paid(db) == 1


SPENT = "(select coalesce(sum(amount), 0) from payouts)"
POSTGRESQL_PATHS = {
    "function": [
        f"create function spent() returns bigint language sql stable as 'select {SPENT}'",
        "create view seen as select id, balance - spent() as balance from accounts",
    ],
    "dynamic statement": [
        "create function spent() returns bigint language plpgsql as $$ declare n bigint; begin "
        "execute 'select coalesce(sum(amount), 0) from pay' || 'outs' into n; return n; end $$",
        "create view seen as select id, balance - spent() as balance from accounts",
    ],
    "rule": [
        "create view seen as select * from accounts",
        f"create rule debit as on insert to payouts do also {DEBIT}",
    ],
    "default": [
        "create view seen as select * from accounts",
        "create function fee() returns integer language sql as 'update accounts set balance = 0 returning 1'",
        "alter table payouts add fee integer default fee()",
    ],
    "inheritance": [
        "create table movements (account integer, amount integer)",
        "alter table payouts inherit movements",
        "create view seen as select 1 as id, 100 - coalesce(sum(amount), 0) as balance from movements",
    ],
    "partition": [
        "drop table payouts",
        "create table payouts (account integer, amount integer) partition by list (account)",
        "create table first_account partition of payouts for values in (1)",
        "create view seen as select 1 as id, 100 - coalesce(sum(amount), 0) as balance from first_account",
    ],
}


@pytest.mark.parametrize("path", POSTGRESQL_PATHS)
def test_a_lookup_sees_earlier_writes_by_each_path_that_postgresql_has(bench, shop, postgresql, path):
    bench.connect(db=postgresql)
    postgresql.run(ACCOUNTS, PAYOUTS, OPENED, *POSTGRESQL_PATHS[path])
    shop.steps(funds("seen"), ENOUGH, PAY)
    shop.send_together(*FIVE)
    assert paid(postgresql) == 1


@contextmanager
def mysql_user(mysql, privileges):
    name, url = f"u{uuid.uuid4().hex[:12]}", urlsplit(mysql.url)
    mysql.run(
        f"create user {name}@'127.0.0.1'", f"grant {privileges} on {url.path[1:]}.* to {name}@'127.0.0.1'"
    )
    try:
        yield url._replace(netloc=f"{name}@{url.hostname}:{url.port}").geturl()
    finally:
        mysql.run(f"drop user {name}@'127.0.0.1'")


def test_a_trigger_that_mysql_hides_from_the_user_still_counts(bench, shop, mysql):
    mysql.run(ACCOUNTS, PAYOUTS, OPENED, *after_insert(mysql, "payouts", DEBIT))
    with mysql_user(mysql, "select, insert, update, delete, create") as url:
        bench.connect(db=url)
        shop.steps(funds("accounts"), ENOUGH, PAY)
        shop.send_together(*FIVE)
        assert "grant SELECT, TRIGGER" in bench.project.check("shop")[0].notes[-1]
    assert paid(mysql) == 1


def test_a_plain_writer_shares_batches_where_the_server_shows_it_the_triggers(bench, shop, mysql, batches):
    mysql.run(ACCOUNTS, PAYOUTS, OPENED)
    with mysql_user(mysql, "select, insert") as url:
        bench.connect(db=url)
        shop.steps(funds("accounts"), ENOUGH, PAY)
        shop.send_together(*FIVE)
    assert batches == ([5] if "MariaDB" in mysql.run("select @@version")[0][0] else [1] * 5)


def test_a_lookup_sees_the_cascade_of_an_earlier_delete(bench, shop, db):
    cards = "create table cards (id integer, account integer, foreign key (account) references accounts (id)"
    db.run(ACCOUNTS, OPENED, f"{cards} on delete cascade)", "insert into cards values (7, 1)")
    close = write("close", "accounts", {"id": "card.account"}, operation="delete")
    shop.steps(lookup("card", "cards", {"id": "event.card"}), close)
    runs = shop.send_together({"card": 7}, {"card": 7})
    assert [bench.standing(run) for run in runs] == [{"succeeded": 1}, {"halted": 1}]


def test_a_child_does_not_find_the_parent_of_a_later_event(bench, shop, db):
    db.run(ACCOUNTS, PAYOUTS.removesuffix(")") + ", foreign key (account) references accounts (id))")
    shop.steps(write("open", "accounts", {"id": "event.opens"}), PAY)
    runs = shop.send_together({"opens": 1, "account": 2}, {"opens": 2, "account": 1})
    assert [bench.standing(run) for run in runs] == [{"failed": 1}, {"succeeded": 1}]


def test_two_steps_that_insert_into_one_table_number_its_rows_event_by_event(shop, db):
    db.run(f"create table entries (id {serial(db)}, reference integer, side integer)")
    shop.steps(*(write(f"side{n}", "entries", {"reference": "event.n", "side": n}) for n in (1, 2)))
    shop.send_together({"n": 1}, {"n": 2})
    assert db.run("select reference, side from entries order by id") == [(1, 1), (1, 2), (2, 1), (2, 2)]


def test_rows_with_different_keys_compete_for_another_unique_column_in_order(shop, db):
    db.run(
        "create table seats (id integer primary key, seat integer unique)", "insert into seats values (1, 5)"
    )
    take = write("take", "seats", {"id": "event.id", "seat": 5}, operation="upsert", when="event.takes")
    shop.steps(take, write("leave", "seats", {"id": "event.id"}, operation="delete", when="not event.takes"))
    shop.send_together({"id": 1, "takes": False}, {"id": 2, "takes": True})
    assert db.run("select * from seats") == [(2, 5)]


def test_keys_that_only_the_collation_takes_for_equal_do_not_share_a_batch(bench, shop, mysql):
    bench.connect(db=mysql)
    mysql.run("create table people (name varchar(9) collate utf8mb4_unicode_ci)")
    known = lookup("known", "people", {"name": "event.name"}, if_none="continue")
    shop.steps(known, write("new", "people", {"name": "event.name"}, when="known is null"))
    shop.send_together({"name": "さくら"}, {"name": "サクラ"})
    assert mysql.run("select * from people") == [("さくら",)]


@pytest.mark.parametrize("kind", ["ai_ci", "bin"])
def test_a_padded_key_finds_its_row_in_a_char_column_that_drops_the_padding(bench, shop, mysql, kind):
    bench.connect(db=mysql)
    names = {"ai_ci": ("utf8mb4_0900_ai_ci", "utf8mb4_general_nopad_ci")}.get(
        kind, ("utf8mb4_0900_bin", "utf8mb4_nopad_bin")
    )
    collation = names["MariaDB" in mysql.run("select @@version")[0][0]]
    mysql.run(*(f"create table {name} (code char(5) collate {collation}, n integer)" for name in "ab"))
    known = lookup("known", "a", {"code": "event.code"}, if_none="continue")
    mapping = {"code": "event.code", "n": "event.n"}
    saved = write("saved", "b", mapping, operation="upsert", key="code")
    shop.steps(known, write("new", "a", mapping, when="known is null"), saved)
    shop.send_together(*({"code": code, "n": n} for n, code in enumerate(["x ", "x", "x  "])))
    assert (mysql.run("select * from a"), mysql.run("select * from b")) == ([("x", 0)], [("x", 2)])


def test_each_item_sees_what_the_items_before_it_wrote(shop, lite):
    lite.run(ACCOUNTS, PAYOUTS, OPENED, BALANCES, "alter table payouts add had integer")
    had = {"lookup": {"table": "balances", "match": {"id": "event.account"}, "return": "balance"}}
    mapping = {"account": "event.account", "amount": "item", "had": had}
    shop.steps(write("pay", "payouts", mapping, for_each="event.amounts"))
    shop.send_together({"account": 1, "amounts": [10, 20]}, {"account": 1, "amounts": [30]})
    assert lite.run("select had from payouts") == [(100,), (90,), (70,)]


def test_a_function_sees_what_earlier_events_wrote(bench, shop, lite):
    lite.run(ACCOUNTS, PAYOUTS, OPENED, BALANCES)
    bench.write(
        "bank.py",
        "import contextlib, sqlite3\n"
        "def funds():\n"
        f"    with contextlib.closing(sqlite3.connect({lite.url.removeprefix('sqlite:///')!r})) as db:\n"
        "        return {'balance': db.execute('select min(balance) from balances').fetchone()[0]}\n",
    )
    shop.steps(step("funds", python="bank:funds"), ENOUGH, PAY)
    shop.send_together(*FIVE)
    assert paid(lite) == 1


@pytest.mark.parametrize("method", ["GET", "POST"])
@pytest.mark.parametrize("options", [{}, {"partition_by": "event.email"}])
def test_a_search_sees_what_earlier_events_posted_to_another_path(bench, shop, api, method, options):
    bench.connect(search=api)
    api.misbehave(
        lambda call: Reply(200, {"found": len(api.records("contacts"))}),
        when=lambda call: call.path == "/search",
    )
    search = post("search", method=method, params={"email": "event.email"}, connection="search")
    shop.steps(search, post("contacts", json="event", when="search.body.found = 0"), **options)
    shop.send_together(*[{"email": "ann@example.com"}] * 3)
    assert len(api.records("contacts")) == 1


def test_nothing_has_effects_past_the_event_at_which_max_failures_stops(bench, shop, lite):
    lite.run(PAYOUTS)
    bench.write("events.csv", "account,amount\n1,1\n2,0\n3,1\n")
    poll = {"poll": {"file": "events.csv"}}
    shop.steps(PAY, step("share", set={"n": "1 / event.amount::int"}), trigger=poll, max_failures=0)
    bench.project.run("shop")
    assert paid(lite) == 2


def test_tables_that_the_catalogue_shows_to_be_apart_share_batches(shop, db, batches):
    db.run(
        ACCOUNTS,
        PAYOUTS,
        OPENED,
        "create table audit (n integer)",
        "create view rich as select * from accounts",
    )
    db.run(*after_insert(db, "payouts", "insert into audit values (new.amount)"))
    shop.steps(funds("rich"), ENOUGH, PAY)
    shop.send_together(*FIVE)
    assert batches == [5]


@pytest.mark.parametrize("parent", ["event.id", "saved.id"])
def test_orders_and_their_lines_share_batches(shop, db, batches, parent):
    db.run(f"create table orders (id {serial(db)}, total integer)")
    db.run(f"create table items (id {serial(db)}, owner integer, foreign key (owner) references orders (id))")
    saved = write("saved", "orders", {"id": "event.id", "total": 1}, operation="upsert")
    shop.steps(saved, write("items", "items", {"owner": parent}, for_each="event.items"))
    shop.send_together(*({"id": id, "items": [1, 2]} for id in range(1, 6)))
    assert batches == [5, 10]


def test_events_of_different_partitions_share_batches(bench, shop, lite, batches):
    lite.run(ACCOUNTS, PAYOUTS, OPENED, BALANCES)
    shop.steps(funds("balances"), ENOUGH, PAY, partition_by="event.account")
    shop.send_together(*({"account": account, "amount": 40} for account in (1, 2) * 3))
    assert batches == [2, 2]
    assert bench.project.check("shop")[0].notes == []


def test_a_number_is_one_partition_however_it_is_written(shop, lite):
    lite.run(ACCOUNTS, PAYOUTS, OPENED, BALANCES)
    shop.steps(funds("balances"), ENOUGH, PAY, partition_by="event.account")
    shop.send_together({"account": 1, "amount": 60}, {"account": 1.0, "amount": 60})
    assert paid(lite) == 1


def test_requests_of_one_partition_keep_their_order_and_an_event_without_one_goes_alone(shop, api, batches):
    shop.steps(post("orders", json="event"), partition_by="event.user")
    shop.send_together(*({"user": user} for user in ("a", "b", "a", "c", None, "d", "e")))
    assert batches == [2, 2, 1, 2]


def test_partition_by_can_name_only_the_event(shop, api):
    shop.steps(post("orders"), partition_by="orders.body")
    with pytest.raises(DefinitionError, match=r"line \d+.*orders"):
        shop.send({})


def random_step(name, choose):
    key, other = choose(["event.a", "event.b"]), choose(["event.a", "event.b"])
    found = {
        "lookup": {"table": "balances", "match": {"id": key}, "return": "balance", "if_none": "continue"}
    }
    return choose(
        [
            lookup(name, choose(["accounts", "balances"]), {"id": key}, if_none=choose(["halt", "continue"])),
            lookup(name, "payouts", {"account": key}, if_none="continue"),
            write(
                name,
                "accounts",
                {"id": key, "balance": other},
                operation=choose(["insert", "upsert", "update"]),
            ),
            write(name, "accounts", {"id": key}, operation="delete", when="event.a = event.b"),
            write(name, "payouts", {"account": key, "amount": choose([other, found])}),
            write(name, "payouts", {"account": "item", "amount": key}, for_each="[event.a, event.b]"),
            write(name, "notes", {"n": key}),
        ]
    )


@pytest.mark.parametrize("seed", range(12))
def test_any_flow_gives_the_same_result_queued_and_one_by_one(bench, shop, lite, seed):
    choose = random.Random(seed).choice
    reference = choose(["", "references accounts", "references accounts on delete cascade"])
    lite.run(ACCOUNTS, f"create table payouts (account integer {reference}, amount integer)", BALANCES)
    lite.run("create table notes (id integer primary key, n integer)")
    lite.run(*choose([["select 1"], after_insert(lite, "notes", "update accounts set balance = new.n")]))
    shop.steps(*(random_step(name, choose) for name in ("first", "second", "third")))
    events = [{"a": choose(range(1, 5)), "b": choose(range(1, 5))} for _ in range(8)]

    def result(send):
        lite.run(*(f"delete from {table}" for table in ("payouts", "accounts", "notes")), OPENED)
        steps = [[(view.status, view.output) for view in shop.views(run).values()] for run in send()]
        return steps, [lite.run(f"select * from {table}") for table in ("payouts", "accounts", "notes")]

    assert result(lambda: shop.send_together(*events)) == result(
        lambda: [shop.send(each).id for each in events]
    )
