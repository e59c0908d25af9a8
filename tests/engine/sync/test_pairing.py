"""Which rows belong together, and what travels between them."""

import pytest

from redrive.model.errors import DefinitionError
from tests.support.projects import batches_of, tally


def test_rows_travel_both_ways_and_each_side_keeps_its_own_ids(across):
    across.source.add("ann", "Ann", "1")
    across.target.add("bob", "Bob", "2")
    assert across.run() == {"succeeded": 2}

    across.source.edit("ann", email="anne")
    across.source.edit("bob", name="Robert")
    across.target.edit("bob", phone=None)
    assert across.run() == {"succeeded": 3}

    assert across.agreed() == {"anne": ("Ann", "1"), "bob": ("Robert", None)}
    assert across.source.ids() == {"anne": 2, "bob": 3}
    assert across.target.ids() == {"bob": 501, "anne": 502}


def test_a_side_that_restamps_and_folds_every_write_settles(across):
    across.target.restamp_and_fold()
    across.source.add("Ann@X", "Ann", "1")
    assert [across.run() for _ in range(4)] == [{"succeeded": 1}, {}, {}, {}]

    across.source.edit("Ann@X", name="Anne")
    assert across.run() == {"succeeded": 1}
    across.target.edit("ann@x", phone="2")
    assert [across.run() for _ in range(2)] == [{"succeeded": 1}, {}]

    assert across.source.rows() == {"Ann@X": ("Anne", "2")}
    assert across.target.rows() == {"ann@x": ("anne", "2")}


def test_an_edit_travels_even_if_it_undoes_a_write_exactly(sync):
    sync.define({"cursor": None})
    sync.start_with("ann")
    sync.source.edit("ann", phone="2")
    sync.run()
    sync.target.edit("ann", phone="1")
    sync.run()
    assert sync.agreed() == {"ann": ("Ann", "1")}


def test_a_first_run_pairs_by_key_fills_gaps_and_overwrites_nothing(sync):
    for email, ours, theirs in [("same", "1", "1"), ("gap", None, "2"), ("clash", "3", "4")]:
        sync.source.add(email, "N", ours)
        sync.target.add(email, "N", theirs)

    assert sync.run() == {"succeeded": 4, "failed": 2}

    assert sync.source.rows() == {"same": ("N", "1"), "gap": ("N", "2"), "clash": ("N", "3")}
    assert sync.target.rows() == {"same": ("N", "1"), "gap": ("N", "2"), "clash": ("N", "4")}


@pytest.mark.parametrize(
    ("across", "size"),
    [("sqlite-sqlite", 2), ("sqlite-postgresql", 1000), ("mysql-sqlite", 1000)],
    indirect=["across"],
)
def test_many_rows_with_bad_ones_among_them_in_batches_of_any_size(across, size):
    rows = ", ".join(f"('e{n}', 'n{n}', '{n}')" for n in range(12))
    across.source.database.run(f"insert into contacts (email, name, phone) values {rows}, (null, 'x', 'x')")
    with batches_of(size):
        assert across.run() == {"succeeded": 12, "failed": 1}
        across.target.database.run("update people set phone = 'new'")
        assert across.run() == {"succeeded": 12}

    assert across.source.rows() == across.target.rows() | {None: ("x", "x")}
    assert [each.error.message for each in across.unresolved()] == [
        "A row of the source has no email to pair it by."
    ]


def test_columns_pair_by_name_and_keep_their_values(across):
    columns = "code varchar(9) primary key, price decimal(8,2), rate float4, day date, paid boolean, doc json"
    for side in (across.source, across.target):
        side.database.run(f'create table "Group" ({columns})')
    across.source.database.run(
        """insert into "Group" values ('a', 12.50, 0.5, '2031-08-05', true, '{"b": 1,  "a": 2}')"""
    )
    across.define_objects([{"table": "Group"}])
    assert [across.run(), across.run()] == [{"succeeded": 1}, {}]

    across.target.database.run("""update "Group" set price = 3, paid = false""")
    assert [across.run(), across.run()] == [{"succeeded": 1}, {}]
    assert across.source.database.run('select price, rate, paid from "Group"') == [(3, 0.5, False)]


def test_a_new_key_reaches_a_side_whose_primary_key_it_is(across):
    across.target.database.run("create table plain (email varchar(9) primary key, phone varchar(9))")
    across.define_objects([{"table": "contacts", "target_table": "plain", "key": "email"}])
    across.start_with("ann", "bob")
    across.target.database.run("insert into plain values ('cy', '9')")
    across.source.edit("ann", email="anne")
    across.source.edit("bob", email="cy")

    assert across.run() == {"succeeded": 1, "failed": 2}
    assert across.target.database.run("select * from plain order by 1") == [
        ("anne", "1"),
        ("bob", "1"),
        ("cy", "9"),
    ]


def test_a_row_that_is_inserted_again_under_a_new_id_keeps_its_partner(sync):
    sync.define(deletes="remove")
    sync.start_with("ann")
    sync.source.delete("ann")
    sync.source.add("ann", "Anne", "1")
    sync.run()
    assert (sync.agreed(), sync.target.ids()) == ({"ann": ("Anne", "1")}, {"ann": 501})


def test_two_rows_with_one_key_do_not_share_a_partner(sync):
    sync.define({"key": "phone"})
    sync.source.add("ann", "Ann", "1")
    sync.source.add("bob", "Bob", "1")
    assert sync.run() == {"succeeded": 1, "failed": 1}
    assert sync.unresolved()[0].error.message == 'phone "1" is already the key of another row of the source.'


def test_a_column_that_joins_later_is_filled_from_the_side_that_has_it(sync):
    sync.define({"columns": {"name": "full_name"}})
    sync.start_with("ann")
    sync.define()
    sync.run()
    assert sync.agreed() == {"ann": ("Ann", "1")}


def test_a_dry_run_shows_both_directions_and_changes_nothing(across):
    across.start_with("ann")
    across.source.add("bob", "Bob", "2")
    across.target.edit("ann", phone="3")
    before = across.source.rows(), across.target.rows(), across.last_sync_times()

    run = across.bench.project.run("t", dry_run=True)

    assert tally(run.counts) == {"succeeded": 2}
    assert {each.mapped["email"] for each in run.preview.samples} == {"ann", "bob"}
    assert (across.source.rows(), across.target.rows(), across.last_sync_times()) == before
    assert across.run() == {"succeeded": 2}


def test_pairs_outlast_their_snapshot_and_hold_no_values(sync, any_ledger):
    sync.start_with("zebediah")
    sync.bench.clock.advance(days=61)
    sync.bench.project.tick()
    assert b"ebediah" not in sync.bench.state_bytes()

    sync.target.edit("zebediah", email="zeb")
    sync.run()
    assert sync.agreed() == {"zeb": ("Zebediah", "1")}


@pytest.mark.parametrize(
    ("pair", "message"),
    [
        ({"key": "mail"}, 'contacts in the source has no column "mail". Did you mean "email"'),
        ({"columns": {"name": "name"}}, 'people in the target has no column "name"'),
        (
            {"columns": {"name": "phone", "phone": "phone"}},
            '"phone" of people in the target is paired with two',
        ),
        ({"target_cursor": "at"}, 'people in the target has no column "at"'),
        ({"cursor": None, "overlap": 5}, '"overlap" needs a "cursor"'),
    ],
)
def test_a_mistake_in_the_definition_is_named_with_its_line(sync, pair, message):
    sync.define(pair)
    with pytest.raises(DefinitionError, match=rf"t.yaml line \d+: {message}"):
        sync.run()


def test_a_missing_table_fails_the_run_before_any_write(sync):
    sync.define({"target_table": "nobody"})
    assert "nobody in the target does not exist" in sync.bench.project.run("t").error


def test_both_tables_may_be_in_one_database(sync):
    sync.source.database.run("create table people (email text primary key, phone text)")
    sync.define({"columns": None, "cursor": None}, target={"connection": "a"})
    sync.start_with("ann")
    assert sync.source.database.run("select * from people") == [("ann", "1")]


def test_check_says_which_column_would_keep_new_rows_out(sync):
    sync.target.database.run("create table strict (email text primary key, tier text not null)")
    sync.define_objects([{"table": "contacts", "target_table": "strict", "key": "email"}])
    (check,) = sync.bench.project.check("t")
    assert check.notes == ["contacts: strict in the target can take no new row, because nothing fills tier."]


def test_each_side_must_be_a_database(sync):
    sync.bench.connect(b="https://crm.invalid")
    with pytest.raises(DefinitionError, match="each side of a sync must be PostgreSQL, MySQL or SQLite"):
        sync.run()
