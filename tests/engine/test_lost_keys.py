"""A record from a ledger of the first format overwrites no newer one, though that has kept no key file."""

from redrive.ledger import schema

TABLE = "create table t (id integer primary key, qty integer check (qty > 0))"


def lose_keys(bench):
    """Drop the key files as the first format does, and note that as the migration does."""
    statements = schema.MIGRATIONS[1].read_text().split(";")
    (noting,) = (each for each in statements if each.strip().startswith("insert into lost_keys"))
    database = bench.project._context().ledger.database
    with database.transaction():
        database.run("delete from key_files")
        database.run("update outcomes set live = numbers, live_count = 3 where status = 'failed'")
        database.run("delete from outcomes where status = 'superseded'")
        database.run(noting)


def test_a_record_is_superseded_by_another_tasks_write(bench, any_ledger, lite):
    lite.run(TABLE)
    common = {"target": {"connection": "db", "table": "t"}, "operation": "upsert"}
    a, b = (common | {"name": name, "source": {"file": f"{name}.csv"}} for name in "ab")
    bench.define("t", kind="import", tasks=[a, b])
    for first, second in (("1,-1\n2,-2\n3,-3", "1,50"), ("4,4", "2,99")):
        bench.write("a.csv", f"id,qty\n{first}\n")
        bench.write("b.csv", f"id,qty\n{second}\n")
        bench.project.run("t")
    lose_keys(bench)
    bench.define("t", kind="import", tasks=[a | {"mapping": {"qty": "abs(qty)"}}, b])
    counts = bench.project.replay(1).counts
    assert (counts.succeeded, counts.superseded) == (1, 2)
    assert lite.run("select * from t order by id") == [(1, 50), (2, 99), (3, 3), (4, 4)]
