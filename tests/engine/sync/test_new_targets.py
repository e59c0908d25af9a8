"""A sync's pairs and records hold for the two databases that they came from."""

from dataclasses import replace

from tests.support.databases import Database


def test_a_deletion_that_was_captured_for_one_database_removes_nothing_from_another(bench, sync, tmp_path):
    sync.define(deletes="remove")
    for email in ("ann", "bo"):
        sync.source.add(email)
    bench.project.run("t")
    sync.target.database.run(
        f"create trigger keep before delete on {sync.target.table} begin select raise(abort, 'no'); end"
    )
    sync.source.delete("ann")
    run = bench.project.run("t").id
    live = replace(sync.target, database=Database("sqlite", f"sqlite:///{tmp_path}/live.db"))
    live.create(min(sync.target.ids().values()))
    live.add("zed")
    bench.connect(b=live.database)

    assert [each.reason for each in bench.project.replay(run).refused] == ["new_target"]
    bench.project.replay(run, new_target=True)
    assert set(live.rows()) == {"zed"}
    bench.project.run("t")
    assert set(live.rows()) == set(sync.source.rows()) == {"bo", "zed"}
