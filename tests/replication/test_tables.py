import pytest

from redrive.model.errors import DefinitionError
from tests.support.projects import tally


def test_all_tables_are_copied_but_the_excluded_and_our_own(copying):
    copying.source.run(
        "create table a (id integer primary key)",
        'create table "b.c" (code varchar(9) not null unique)',
        "create table tmp_1 (id integer primary key)",
        "create table _redrive_receipts (id integer primary key)",
        "create view v as select * from a",
        "insert into a values (1)",
        """insert into "b.c" values ('x')""",
    )
    copying.define(exclude=["tmp_*"])

    assert copying.run() == {"succeeded": 2}
    assert list(copying.last.objects) == ["a", "b.c"]
    assert copying.target.run('select * from a, "b.c"') == [(1, "x")]
    assert copying.differences() == [(0, 0, 0)] * 2


def test_two_objects_cannot_share_a_table(between):
    copying = between("postgresql", "sqlite")
    copying.source.run('create table "Foo" (id int primary key)', "create table foo (id int primary key)")
    for objects in ([], [{"table": '"Foo"', "name": "other", "target_table": "foo"}, "foo"]):
        copying.define(*objects, deletes="remove")
        with pytest.raises(DefinitionError, match="would share the table foo"):
            copying.project.run("r")


def test_a_replay_needs_neither_the_source_nor_the_table_it_created(local):
    local.prices((1, 10, "08:00:00"), (2, 20, "08:00:00"))
    local.define()
    failed = local.break_off(after=1)
    local.bench.connect(src="sqlite:///gone.db")
    local.target.run("drop table t")

    assert tally(local.project.replay(failed.id).counts) == {"succeeded": 1}
    assert local.target.run("select name from pragma_table_info('t') where pk") == [("id",)]
    assert [cursor.object for cursor in local.project.cursors("r")] == ["t"]


def test_reserved_words_and_odd_names_work(copying):
    copying.source.run(
        'create table "Group" ("select" integer primary key, "changedAt" integer, "rate %" integer)',
        'insert into "Group" values (1, 1, 5), (2, 2, 6)',
    )
    copying.define({"table": "Group", "key": "select", "cursor": "changedAt"}, deletes="remove")
    copying.run()
    copying.source.run(
        'update "Group" set "rate %" = 7, "changedAt" = 3', 'delete from "Group" where "select" = 1'
    )

    assert copying.run() == {"succeeded": 2}
    assert copying.target.run('select "select", "changedAt", "rate %" from "Group"') == [(2, 3, 7)]
    assert copying.differences() == [(0, 0, 0)]


def test_a_new_column_is_added_and_filled_for_old_rows_too(copying):
    copying.prices((1, 10, "08:00:00"), (2, 20, "10:00:00"))
    copying.run()
    copying.source.run("alter table t add column tax decimal(4,2) default 0.25")
    copying.run()
    assert [float(tax) for (tax,) in copying.target.run("select tax from t")] == [0.25, 0.25]


def test_a_record_is_superseded_although_a_column_has_gone_since(local):
    local.prices((1, 10, "08:00:00"), cursor=None)
    local.picky(11)
    local.run()
    failed = local.last
    local.source.run("alter table t drop column changed", "update t set price = 11")
    local.run()
    assert local.bench.standing(failed.id) == {"superseded": 1}


def test_parents_are_written_first_and_deleted_last(copying):
    for database in (copying.source, copying.target):
        database.run(
            "create table z (id integer primary key)",
            "create table a (id integer primary key, z integer, foreign key (z) references z (id))",
        )
    copying.source.run("insert into z values (1), (2)", "insert into a values (1, 1), (2, 2)")
    copying.define(deletes="remove")
    assert copying.run() == {"succeeded": 4}
    copying.source.run("delete from a where id = 1", "delete from z where id = 1")
    assert copying.run() == {"succeeded": 2}


def test_schemas_and_queries(between):
    copying = between("postgresql", "postgresql")
    copying.source.run(
        "create schema s", "create table s.t as select 1 as id", "alter table s.t add primary key (id)"
    )
    copying.target.run("create schema copy")
    ends = {"source": {"connection": "src", "schema": "s"}, "target": {"connection": "db", "schema": "copy"}}
    copying.define(**ends)
    copying.run()
    copying.define({"name": "u", "query": "select id, id * 2 as twice from s.t", "key": "id"}, **ends)
    copying.run()
    assert copying.target.run("select * from copy.t join copy.u using (id)") == [(1, 2)]


@pytest.mark.parametrize(
    ("objects", "options", "words"),
    [
        (["t", "t"], {}, 'two objects are called "t"'),
        ([{"table": "t", "cursr": "x"}], {}, 'unknown key "cursr". Did you mean "cursor"'),
        ([{"query": "select 1"}], {}, 'needs a "name"'),
        (["t"], {"exclude": "u"}, "cannot go with"),
        (["t"], {"deletes": "drop"}, 'cannot be "drop"'),
        (["t"], {"target": {"connection": "src"}}, "copied onto itself"),
        (["t"], {"target": {"connection": "api"}}, "must be a database"),
        ([], {"source": {"connection": "api"}}, 'under "objects"'),
        (["t"], {"source": {"connection": "nowhere"}}, "nowhere"),
        ([{"name": "t", "file": "t.csv"}], {"source": {}}, "Load files by an import"),
        ([5], {}, "must be a mapping"),
    ],
)
def test_a_bad_definition_is_named_with_its_line(local, objects, options, words):
    local.bench.connect(api="http://127.0.0.1:1")
    local.define(*objects, **options)
    with pytest.raises(DefinitionError, match=rf"r\.yaml line \d+: .*{words}"):
        local.project.run("r")


def test_a_key_must_be_among_the_columns(local):
    local.source.run("create table log (line text)")
    local.define({"table": "log", "key": "lime"})
    assert 'Did you mean "line"' in local.project.run("r").error
    assert not local.project.check("r")[0].ok
