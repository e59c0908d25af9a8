"""The cost of upserts that keep coming back to a few keys grows no faster than their number."""

from tests.support.projects import lines


def test_more_upserts_of_one_key_leave_no_more_versions_to_a_transaction(bench, postgresql):
    """PostgreSQL reads through all versions of a row that the transaction has made, at each change of it."""
    postgresql.run(
        "create table t (k integer primary key, n integer)",
        "create table versions (k integer, made_in bigint default txid_current())",
        "create function f() returns trigger language plpgsql as"
        " $$ begin insert into versions values (new.k); return null; end $$",
        "create trigger f after insert or update on t for each row execute function f()",
    )
    bench.connect(db=postgresql)
    bench.imports(operation="upsert")
    most = []
    for size in (1000, 4000):
        postgresql.run("truncate t, versions")
        bench.load(lines("k,n", (f"{n % 2},{n}" for n in range(size))))
        assert postgresql.run("select * from t order by k") == [(0, size - 2), (1, size - 1)]
        most.append(max(postgresql.run("select count(*) from versions group by k, made_in")))
    assert most[1] <= most[0]
