"""An old record never overwrites what a newer one wrote to its target through another step or task."""

import random
from contextlib import closing

import pytest

from redrive.connectors.sql.target import SqlTarget
from redrive.definitions.folder import Folder
from redrive.ledger.ledger import Ledger
from redrive.model.errors import InDoubtError
from tests.flows.building import post, step, write
from tests.support.api import Reply
from tests.support.databases import Database
from tests.support.projects import tally

STOCK = "create table stock (id integer primary key, sku varchar(9) unique, quantity integer, name text)"
GATE = step("gate", set={"n": "1 / event.divisor"})


def writing(name, *columns, table="stock", operation="upsert", key="id", connection="db", **options):
    """A step for the events of that type, which takes these columns from them."""
    mapping = {column: f"event.{column}" for column in columns}
    built = write(
        name, table, mapping, when=f"event.type = '{name}'", operation=operation, key=key, **options
    )
    built["write"]["target"]["connection"] = connection
    return built


@pytest.fixture
def replayed(bench, shop):
    """Lets one event fail and others follow it. Then replays it, and returns its record."""

    def play(steps, old, *newer, then=None):
        shop.steps(GATE, *steps)
        run = shop.send(old | {"divisor": 0})
        for event in newer:
            assert shop.send(event).status == "succeeded"
        shop.steps(*then or steps)
        bench.project.replay(run.id)
        (record,) = bench.project.records(run.id, status="all")
        return record

    return play


CREATED, UPDATED = writing("created", "id", "quantity"), writing("updated", "id", "quantity")
ONE, MANY = {"type": "created", "id": 4, "quantity": 1}, {"type": "updated", "id": 4, "quantity": 99}


@pytest.mark.usefixtures("any_ledger")
def test_another_step_supersedes_an_older_event(replayed, lite):
    lite.run(STOCK)
    assert replayed([CREATED, UPDATED], ONE, MANY).status == "superseded"
    assert lite.run("select quantity from stock") == [(99,)]


@pytest.mark.parametrize("operation", ["upsert", "insert"])
def test_another_step_that_sets_only_some_columns_leaves_a_conflict(replayed, lite, operation):
    lite.run(STOCK)
    created = writing("created", "id", "quantity", "name", operation=operation)

    record = replayed([created, UPDATED], ONE | {"name": "lamp"}, MANY)

    assert (record.error.kind, "did not set name" in record.error.message) == ("conflict", True)
    assert lite.run("select quantity, name from stock") == [(99, None)]


def test_several_newer_steps_can_cover_a_record_between_them(replayed, lite):
    lite.run(STOCK)
    steps = [writing("created", "id", "quantity", "name"), UPDATED, writing("named", "id", "name")]
    record = replayed(steps, ONE | {"name": "lamp"}, MANY, {"type": "named", "id": 4, "name": "light"})
    assert (record.status, lite.run("select quantity, name from stock")) == ("superseded", [(99, "light")])


def test_a_record_is_written_if_newer_ones_set_other_columns(replayed, lite):
    lite.run(STOCK)
    record = replayed(
        [CREATED, writing("named", "id", "name")], ONE, {"type": "named", "id": 4, "name": "lamp"}
    )
    assert (record.status, lite.run("select quantity, name from stock")) == ("succeeded", [(1, "lamp")])


def test_a_delete_in_another_table_supersedes_nothing(replayed, lite):
    lite.run(STOCK, "create table other (id integer primary key)")
    gone = writing("gone", "id", table="other", operation="delete")
    assert replayed([CREATED, gone], ONE, {"type": "gone", "id": 4}).status == "succeeded"


def test_an_old_delete_leaves_a_row_that_was_written_since(replayed, lite):
    lite.run(STOCK)
    record = replayed([UPDATED, writing("gone", "id", operation="delete")], {"type": "gone", "id": 4}, MANY)
    assert (record.status, lite.run("select quantity from stock")) == ("superseded", [(99,)])


def test_a_renamed_step_is_still_superseded(replayed, lite):
    lite.run(STOCK)
    replayed([CREATED], ONE, ONE | {"quantity": 99}, then=[CREATED | {"name": "made"}])
    assert lite.run("select quantity from stock") == [(99,)]


def test_another_step_still_supersedes_after_the_table_is_renamed(bench, shop, lite):
    lite.run(STOCK)
    shop.steps(GATE, CREATED, UPDATED)
    old = shop.send(ONE | {"divisor": 0})
    shop.send(MANY)
    lite.run("alter table stock rename to goods")
    shop.steps(*(writing(name, "id", "quantity", table="goods") for name in ("created", "updated")))

    bench.project.replay(old.id)

    assert lite.run("select quantity from goods") == [(99,)]


def test_the_order_of_a_keys_columns_does_not_matter(replayed, lite):
    lite.run("create table stock (id integer, sku text, quantity integer, primary key (id, sku))")
    created = writing("created", "id", "sku", "quantity", key=["id", "sku"])
    updated = writing("updated", "quantity", "sku", "id", key=["SKU", "id"])
    assert replayed([created, updated], ONE | {"sku": "a"}, MANY | {"sku": "a"}).status == "superseded"


def test_two_connections_and_spellings_reach_one_table(bench, replayed, db):
    db.run(STOCK)
    if db.dialect == "sqlite":
        (bench.root / "link.db").symlink_to(db.url.removeprefix("sqlite:///"))
    host = ("127.0.0.1", "localhost") if "127.0.0.1" in db.url else ("localhost", "127.0.0.1")
    bench.connect(again="sqlite:///link.db" if db.dialect == "sqlite" else db.url.replace(*host))
    table = {
        "sqlite": "main.STOCK",
        "postgresql": "public.Stock",
        "mysql": f"{db.url.rpartition('/')[2]}.stock",
    }
    updated = writing("updated", "id", "quantity", connection="again", table=table[db.dialect])

    assert replayed([CREATED, updated], ONE, MANY).status == "superseded"


def test_a_table_of_the_same_name_in_another_database_is_another_target(bench, replayed, lite, tmp_path):
    other = Database("sqlite", f"sqlite:///{tmp_path}/other.db")
    bench.connect(other=other)
    for database in (lite, other):
        database.run(STOCK)
    replayed([CREATED, writing("updated", "id", "quantity", connection="other")], ONE, MANY)
    assert [each.run("select quantity from stock") for each in (lite, other)] == [[(1,)], [(99,)]]


@pytest.mark.parametrize(
    ("change", "quantity"),
    [("alter table stock rename to goods", 99), (STOCK.replace("stock", "goods"), 1)],
    ids=["renamed", "another"],
)
def test_a_step_that_names_another_table_is_superseded_if_the_row_came_along(
    bench, shop, lite, change, quantity
):
    lite.run(STOCK)
    shop.steps(GATE, CREATED)
    old = shop.send(ONE | {"divisor": 0})
    shop.send(ONE | {"quantity": 99})
    lite.run(change)
    shop.steps(writing("created", "id", "quantity", table="goods"))

    bench.project.replay(old.id)

    assert lite.run("select quantity from goods") == [(quantity,)]


@pytest.mark.parametrize(("sku", "status", "quantity"), [("a", "superseded", 99), ("b", "succeeded", 1)])
def test_a_step_that_writes_by_another_key_is_compared_through_the_stored_row(
    replayed, db, sku, status, quantity
):
    db.run(STOCK, "insert into stock (id, sku) values (4, 'a'), (5, 'b')")
    updated = writing("updated", "sku", "quantity", key="sku", operation="update")

    assert replayed([CREATED, updated], ONE, MANY | {"sku": sku}).status == status
    assert db.run("select quantity from stock where id = 4") == [(quantity,)]


@pytest.mark.parametrize(
    ("columns", "deleted", "status"),
    [(["sku"], "a", "superseded"), (["sku"], "b", "succeeded"), ([], "a", "failed")],
)
def test_a_row_that_was_deleted_by_another_key_does_not_come_back(replayed, lite, columns, deleted, status):
    lite.run(STOCK, "insert into stock (id, sku) values (4, 'a')")
    steps = [
        writing("created", "id", "quantity", *columns),
        writing("gone", "sku", key="sku", operation="delete"),
    ]

    assert replayed(steps, ONE | {"sku": "a"}, {"type": "gone", "sku": deleted}).status == status
    assert bool(lite.run("select * from stock")) == (status == "succeeded")


@pytest.mark.parametrize("from_start", [False, True])
def test_an_item_does_not_overwrite_a_later_item_of_its_event(bench, shop, lite, from_start):
    lite.run("create table stock (id integer primary key, quantity integer check (quantity <> 13))")
    mapping = {"id": "item.id", "quantity": "item.quantity"}
    shop.steps(write("lines", "stock", mapping, for_each="event.lines", operation="upsert"))
    pairs = [(5, 1), (4, 13), (4, 2), (5, 13)]
    run = shop.send({"lines": [{"id": id, "quantity": quantity} for id, quantity in pairs]})
    lite.run("alter table stock rename to old", STOCK, "insert into stock (id, quantity) select * from old")

    bench.project.replay(run.id, from_start=from_start)

    assert lite.run("select id, quantity from stock") == [(4, 2), (5, 13)]


def test_lines_that_a_newer_event_has_replaced_are_not_added_again(bench, shop, db):
    db.run("create table line (invoice integer, quantity integer)")
    clear = write("clear", "line", {"invoice": "event.id"}, operation="delete", key="invoice")
    add = write("add", "line", {"invoice": "event.id", "quantity": "item"}, for_each="event.lines")
    shop.steps(clear, GATE, add)
    shop.send_together(*({"id": id, "lines": [1, 2], "divisor": 0} for id in (4, 5)))
    shop.send({"id": 4, "lines": [3]})
    shop.steps(clear, add)

    bench.project.replay(integration="shop")

    assert db.run("select * from line order by 1, 2") == [(4, 3), (5, 1), (5, 2)]


def test_an_insert_with_a_generated_id_does_not_bring_a_deleted_row_back(replayed, lite):
    lite.run(STOCK)
    created = writing("created", "sku", operation="insert", key=[])
    gone = writing("gone", "sku", key="sku", operation="delete")
    record = replayed([created, gone], {"type": "created", "sku": "a"}, {"type": "gone", "sku": "a"})
    assert (record.status, lite.run("select * from stock")) == ("superseded", [])


@pytest.mark.parametrize(("version", "status", "quantity"), [(9, "succeeded", 1), (10, "superseded", 99)])
def test_a_newer_event_with_a_lower_version_supersedes_nothing(replayed, lite, version, status, quantity):
    lite.run("create table stock (id integer primary key, quantity integer, version integer)")
    steps = [writing(name, "id", "quantity", "version", version="version") for name in ("created", "updated")]
    assert replayed(steps, ONE | {"version": 10}, MANY | {"version": version}).status == status
    assert lite.run("select quantity from stock") == [(quantity,)]


def test_an_old_event_waits_while_a_newer_write_may_have_landed(bench, shop, lite, monkeypatch):
    lite.run(STOCK)
    shop.steps(GATE, CREATED, UPDATED)
    old, real = shop.send(ONE | {"divisor": 0}), SqlTarget.write

    def cut_off(target, given, *log):
        if not log:
            real(target, given)
        raise InDoubtError("The answer was lost.")

    shop.steps(CREATED, UPDATED)
    with monkeypatch.context() as unanswered:
        unanswered.setattr(SqlTarget, "settle", cut_off)
        with monkeypatch.context() as breaking:
            breaking.setattr(SqlTarget, "write", cut_off)
            shop.send(MANY)
        bench.project.replay(old.id)
        assert "has yet to say whether it was written" in bench.errors(old.id)[1]

    bench.project.replay(old.id)
    assert (bench.statuses(old.id), lite.run("select quantity from stock")) == (["superseded"], [(99,)])


def contact(name, method, path="/contacts/{event.id}", key="event.id", connection="crm", **fields):
    body = {"json": {field: f"event.{field}" for field in fields}} if fields else {}
    return post(
        name, path, when=f"event.type = '{name}'", method=method, key=key, connection=connection, **body
    )


@pytest.mark.parametrize(
    ("newer", "status"),
    [
        (contact("updated", "PUT", quantity=1), "superseded"),
        (contact("updated", "PATCH", quantity=1), "failed"),
        (contact("updated", "POST", "/contacts", key="id", id=1, quantity=1, sku=1), "superseded"),
        (contact("updated", "DELETE"), "superseded"),
        (contact("updated", "PUT", connection="same", quantity=1), "superseded"),
        (contact("updated", "PUT", connection="tenant", quantity=1), "succeeded"),
        (contact("updated", "PUT", "/contacts/{event.id}/notes", quantity=1), "succeeded"),
        (contact("updated", "PUT", "/contacts/{event.id}?list=2", quantity=1), "succeeded"),
        (contact("updated", "DELETE", "/orders/{event.id}"), "succeeded"),
    ],
    ids=["put", "patch", "post", "delete", "same login", "other login", "part", "other list", "other path"],
)
def test_a_request_is_superseded_by_one_to_the_same_resource(bench, replayed, api, newer, status):
    bench.connect(same=api.url, tenant={"url": api.url, "headers": {"X-Tenant": "2"}})
    api.misbehave(Reply(200), times=2)
    created = contact("created", "PUT", quantity=1, sku=1)

    assert replayed([created, newer], ONE, MANY).status == status
    assert len(api.calls) == 1 + (status == "succeeded")


def tasks(bench, *names, mapping=None, **operations):
    """An import whose tasks each load NAME.csv into the table `stock`."""
    shared = {"target": {"connection": "db", "table": "stock"}, "mapping": mapping or {}}
    listed = [
        shared
        | {"name": name, "source": {"file": f"{name}.csv"}, "operation": operations.get(name, "upsert")}
        for name in names
    ]
    bench.define("stock", kind="import", tasks=listed)


def load(bench, **files):
    for name, rows in files.items():
        bench.write(f"{name}.csv", "id,quantity\n" + "".join(f"{id},{quantity}\n" for id, quantity in rows))
    return bench.project.run("stock")


FIXED = {"id": "ltrim(id, '#')", "quantity": "ltrim(quantity, '$')"}


@pytest.mark.usefixtures("any_ledger")
def test_a_later_task_of_a_run_is_newer_than_an_earlier_one(bench, lite):
    lite.run(STOCK)
    tasks(bench, "full", "delta")

    run = load(bench, full=[(9, 1), (4, "$1"), (5, 1)], delta=[(4, 2), (5, "$2")])
    assert bench.standing(run.id) == {"succeeded": 3, "superseded": 1, "failed": 1}

    tasks(bench, "full", "delta", mapping=FIXED)
    bench.project.replay(run.id)
    assert lite.run("select id, quantity from stock") == [(4, 2), (5, 2), (9, 1)]


def test_a_task_is_superseded_by_what_was_written_while_it_had_another_name(bench, lite):
    lite.run(STOCK)
    tasks(bench, "old")
    old = load(bench, old=[("#4", 1)])
    tasks(bench, "new")
    load(bench, new=[(4, 2)])
    tasks(bench, "old", mapping=FIXED)

    assert tally(bench.project.replay(old.id).counts) == {"superseded": 1}


def test_what_an_unsaved_run_left_out_is_not_read_again_over_another_tasks_record(bench, lite):
    lite.run(STOCK)

    def define(mapping):
        shared = {"target": {"connection": "db", "table": "stock"}, "operation": "upsert", "mapping": mapping}
        listed = [shared | {"name": name, "source": {"file": f"{name}*.csv"}} for name in ("full", "delta")]
        bench.define("stock", kind="import", tasks=listed, replays={"enabled": False})

    define({})
    load(bench, full=[("#4", 1)], delta=[(4, 2)])
    define(FIXED)

    assert "might now overwrite" in bench.project.run("stock").notes[0]
    assert lite.run("select quantity from stock") == [(2,)]


@pytest.mark.usefixtures("any_ledger")
def test_keys_that_replays_have_indexed_go_with_the_last_record_that_needs_them(bench, lite):
    lite.run(STOCK)
    tasks(bench, "full")
    old = load(bench, full=[("#4", 1), ("#5", 1), ("#6", "x")])
    load(bench, full=[(id, 2) for id in range(40)])
    tasks(bench, "full", mapping=FIXED)

    def kept():
        with closing(Ledger.of(Folder(bench.root), bench.clock)) as ledger:
            tables = ("key_files", "key_series", "written_keys", "waiting_keys")
            return [table for table in tables if ledger.database.row(f"select 1 from {table}")]

    for number in (1, 2):
        assert tally(bench.project.replay(old.id, records=[f"full:{number}"]).counts) == {"superseded": 1}
    assert "written_keys" in kept()
    bench.project.purge(old.id)
    assert kept() == []


@pytest.mark.parametrize("seed", range(4))
def test_whatever_the_order_of_replays_no_column_goes_back_to_an_older_value(bench, shop, lite, seed):
    lite.run(STOCK)
    chance, kinds = (
        random.Random(seed),
        {"a": ["quantity"], "b": ["name"], "both": ["quantity", "name"], "gone": []},
    )
    steps = [
        writing(name, "id", *columns, operation="upsert" if columns else "delete")
        for name, columns in kinds.items()
    ]
    events = [
        {"type": chance.choice(list(kinds)), "id": chance.randrange(4), "quantity": at, "name": str(at)}
        for at in range(24)
    ]
    shop.steps(GATE, *steps)
    runs = shop.send_together(*(event | {"divisor": chance.randrange(2)} for event in events))
    shop.steps(*steps)

    for run in chance.sample(runs, len(runs)):
        if "failed" in bench.standing(run):
            bench.project.replay(run)

    model = {}
    for run, event in zip(runs, events, strict=True):
        if "failed" in bench.standing(run):
            assert next(iter(bench.project.records(run))).error.kind == "conflict"
        elif columns := kinds[event["type"]]:
            model.setdefault(event["id"], {}).update({column: event[column] for column in columns})
        else:
            model.pop(event["id"], None)
    expected = [(id, row.get("quantity"), row.get("name")) for id, row in sorted(model.items())]
    assert lite.run("select id, quantity, name from stock order by id") == expected
