"""The repair screens over plain HTTP. They share one server, and each has an integration of its own."""

import html
import re

import pytest

from tests.support.api import Api, Reply
from tests.support.databases import Database
from tests.support.projects import lines, workbench
from tests.support.serving import eventually
from tests.support.site import served
from tests.support.syncing import synced


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with workbench(tmp_path_factory.mktemp("repair") / "project") as bench:
        bench.connect(db="sqlite:///target.db")
        with served(bench) as site:
            yield site


@pytest.fixture(scope="module")
def operator(site):
    client = site.session("operator")
    client.follow_redirects = True
    return client


def load(site, name, *cells, header="n", **options):
    """A run of a new import, in which each record fails unless its `n` is a number."""
    site.bench.imports(name, source={"types": {"n": "integer"}}, target={"create": True}, options=options)
    return site.bench.load(lines(header, cells), name).id


def flow(site, api, name, **options):
    site.bench.connect(**{name: api})
    step = {"name": "out", "http": {"connection": name, "path": "/out", "json": "event"}}
    site.bench.define(name, kind="flow", trigger={"webhook": {"token": "t0ken"}}, steps=[step], **options)
    return site.bench.project.run(name, event=b'{"id": 1}').id


def words(answer):
    assert answer.status_code == 200, answer.text
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", answer.text)).split())


def confirmation(dialog):
    """The fields of the dialog's last form."""
    fields = re.findall(r'name="(selection|once)" value="([^"]*)"', dialog.text)
    return {name: html.unescape(value) for name, value in fields}


def wait_for_replays(site, run):
    project = site.bench.project
    eventually(lambda: all(project.show(each).finished_at for each in project.show(run).snapshot.replays))


def test_a_conflict_shows_both_versions_and_is_resolved_with_one_button(site, operator, tmp_path):
    with synced(site.bench, tmp_path) as sync:
        sync.start_with("ann")
        sync.source.edit("ann", name="Ours")
        sync.target.edit("ann", name="<i>Theirs")
        run = site.bench.project.run("t").id
        (cause,) = site.bench.project.causes(run)

        assert "Keep the source's Keep the target's" in words(operator.get(f"/inbox/{cause.id}"))
        details = words(operator.get(f"/runs/{run}/records/contacts:1"))
        assert "The source has name Ours Keep" in details
        assert "The target has full_name <i>Theirs Keep" in details
        choice = {"run": run, "record": "contacts:1", "keep": "target"}
        assert "has nothing left to repair" in words(operator.post("/resolve", data=choice))
        assert "Nothing was resolved" in words(operator.post("/resolve", data=choice | {"keep": "source"}))
        assert sync.agreed() == {"ann": ("<i>Theirs", "1")}


def test_a_colliding_record_offers_only_the_values_of_its_source_for_editing(site, operator, tmp_path):
    urls = {side: f"sqlite:///{tmp_path}/{side}.db" for side in ("exact", "loose")}
    Database("sqlite", urls["exact"]).run(
        "create table t (id text primary key)", "insert into t values ('a'), ('A')"
    )
    Database("sqlite", urls["loose"]).run("create table t (id text collate nocase primary key)")
    site.bench.connect(**urls)
    site.bench.define("r", kind="replication", source={"connection": "exact"}, target={"connection": "loose"})
    (record,) = site.bench.project.records(site.bench.project.run("r").id)

    page = operator.get(f"/runs/{record.run}/records/t:{record.number}?edit=true")
    assert "which is another record's key" in words(page)
    assert re.findall(r'<label for="field-\d+">(\w+)', page.text) == ["id"]


def test_a_write_in_doubt_is_sent_only_with_consent_and_once_for_two_clicks(site, operator, api):
    api.misbehave(Reply(500))
    run = flow(site, api, "doubted")

    refusing = words(operator.get("/replay", params={"run": run}))
    assert "nothing to replay" in refusing
    assert "Also send records whose write may have happened" in refusing
    dialog = operator.post("/replay/review", data={"run": run, "in_doubt": "true"})
    assert "This may make duplicates" in words(dialog)
    for _ in range(2):
        assert "Replay results" in words(operator.post("/replay", data=confirmation(dialog)))
        wait_for_replays(site, run)
    assert len(api.calls) == 2


def test_another_api_gets_records_only_with_consent(site, operator, api):
    api.misbehave(Reply(400))
    run = flow(site, api, "moved")
    with Api() as live:
        flow(site, live, "moved")
        refusing = words(operator.get("/replay", params={"run": run}))
        assert "nothing to replay" in refusing
        assert "Send them to the new target" in refusing
        assert (
            site.api().post("/api/scope", json={"runs": [run]}).json()["refused"][0]["reason"] == "new_target"
        )
        assert site.api().post("/api/scope", json={"runs": [run], "new_target": True}).json()["records"] == 1

        dialog = operator.post("/replay/review", data={"run": run, "new_target": "true"})
        operator.post("/replay", data=confirmation(dialog))
        wait_for_replays(site, run)
        assert len(live.calls) == 2


def test_to_start_over_takes_succeeded_records_only_where_the_dialog_says_so(site, operator, api):
    run = flow(site, api, "over")

    assert "nothing to replay" in words(operator.get(f"/replay?run={run}&from_start=true"))
    dialog = operator.get(f"/replay?run={run}&from_start=true&status=all")
    assert "effects they had will be repeated" in words(dialog)
    operator.post("/replay", data=confirmation(dialog))
    wait_for_replays(site, run)
    assert len(api.calls) == 2
    assert "from the start" not in words(operator.get(f"/replay?run={load(site, 'no_flow', 'x')}"))


def test_scheduled_records_are_refused_until_they_are_taken_back(site, operator, api):
    api.misbehave(Reply(503))
    run = flow(site, api, "busy", autoreplay=True)
    dialog = f"/replay?run={run}&record=events:1"

    assert "Autoreplay has 1 record" in words(operator.get(f"/runs/{run}/snapshot"))
    assert "Autoreplay has them" in words(operator.get(dialog))
    operator.post(f"/runs/{run}/cancel")
    assert "Replay 1 record" in words(operator.get(dialog))


def test_the_dialog_takes_back_the_records_of_many_runs_and_stops_none(site, operator, api):
    api.misbehave(Reply(503))
    project = site.bench.project
    flow(site, api, "outage", autoreplay=True)
    project.run("outage", event=b'{"id": 2}')
    steps = [{"name": "wait", "delay": "1h"}]
    site.bench.define("outage", kind="flow", trigger={"webhook": {"token": "t0ken"}}, steps=steps)
    waiting = project.run("outage", event=b'{"id": 3}').id
    dialog = operator.get("/replay?integration=outage")

    assert "and 1 other: Autoreplay has them. Take them back" in words(dialog)
    assert "Autoreplay" not in words(operator.post("/replay/take-back", data=confirmation(dialog)))
    records = project.records(integration="outage", status="all")
    assert [record.status for record in records] == ["failed", "failed", "pending"]
    assert project.show(waiting).status == "queued"


def test_the_dialog_says_what_is_left_out_and_the_rest_goes_ahead(site, operator):
    off, unsaved = load(site, "asleep", "x", "y"), load(site, "unsaved", "x", replays={"enabled": False})
    good = [load(site, name, "x") for name in ("first", "second")]
    site.bench.project.off("asleep")

    dialog = operator.post("/replay/review", data={"run": [off, unsaved, *good]})

    assert f"2 of run {off} : The integration is off" in words(dialog)
    assert f"1 of run {unsaved} : Replays were disabled" in words(dialog)
    assert "2 records of 2 runs will be sent" in words(dialog)
    assert "The values were not saved" in words(operator.get(f"/runs/{unsaved}/snapshot"))
    job = operator.post("/replay", data=confirmation(dialog)).url.params["job"]
    assert sorted(run.replay_of for run in site.bench.project.runs(job=int(job))) == good


def test_more_ticks_than_a_form_has_fields_can_be_dismissed(site, operator):
    run = load(site, "many", *["x"] * 1_201)
    ticks = "&".join(f"record=many:{number}" for number in range(1, 1_201))

    dialog = operator.post("/dismiss/review", data={"run": run, "selection": ticks})

    assert "Dismissed 1,200 records" in words(operator.post("/dismiss", data=confirmation(dialog)))
    assert site.bench.standing(run) == {"failed": 1, "dismissed": 1_200}


def test_a_cause_gathers_its_records_from_all_runs_until_they_are_dismissed(site, operator):
    load(site, "owned", "1", "apple", owner="fruit-team")
    site.bench.load("n\npear\n", "owned")
    (cause,) = site.bench.project.causes(integration="owned")

    inbox = words(operator.get("/inbox?owner=fruit-team&folder="))
    assert (
        '1 cause Export CSV JSON 2 records n is not a number n "apple" is not a number. owned · 2 runs'
        in inbox
    )
    found = words(operator.get(f"/inbox/{cause.id}?search=PEAR"))
    assert ("pear" in found, "apple" in found) == (True, False)
    operator.post("/dismiss", data=confirmation(operator.get(f"/dismiss?cause={cause.id}")))
    assert "No unresolved record has this cause" in words(operator.get(f"/inbox/{cause.id}"))
    assert "Nothing matches" in words(operator.get("/inbox?owner=fruit-team"))


def test_what_a_stopped_run_left_is_shown_with_the_error_that_stopped_it(site, operator, api):
    api.misbehave(Reply(401))
    site.bench.connect(locked=api)
    site.bench.define(
        "locked",
        kind="import",
        tasks=[
            {"name": "n", "source": {"file": "locked.csv"}, "target": {"connection": "locked", "path": "/n"}}
        ],
    )
    run = site.bench.load(lines("n", range(100)), "locked")
    (cause,) = site.bench.project.causes(run.id)

    for path in (f"/inbox/{cause.id}", f"/runs/{run.id}/snapshot"):
        assert f"stopped early {run.error}" in words(operator.get(path))


def test_an_edit_changes_only_what_was_typed_and_never_another_persons_edit(site, operator):
    run = load(site, "edited", 'x,"a\nb"', header="n,note")
    address = f"/runs/{run}/records/edited:1"

    saved = operator.post(address, data={"edits": 0, "field-0": "1", "field-1": "a\r\nb"})
    late = operator.post(address, data={"edits": 0, "field-0": "x", "field-1": "c"})

    assert "Edited by operator" in words(saved)
    assert late.status_code == 409
    (record,) = site.bench.project.records(run)
    assert (record.values, record.edit.original) == ({"n": "1", "note": "a\nb"}, {"n": "x"})


def test_a_line_that_could_not_be_split_is_sent_once_it_has_been_edited(site, operator):
    run = load(site, "ragged", "1,a", "2,b,c", "3,d", header="n,note")
    address = f"/runs/{run}/records/ragged:2"

    assert "2,b,c" in words(operator.get(address, params={"edit": 1}))
    dialog = operator.post(address, data={"edits": 0, "field-0": "2", "field-1": "b,c", "replay": "true"})
    operator.post("/replay", data=confirmation(dialog))
    wait_for_replays(site, run)
    assert site.bench.standing(run) == {"succeeded": 3}


def test_a_long_list_of_attempts_is_shown_whole_on_request(site, operator):
    run = load(site, "stubborn", "x")
    for _ in range(26):
        site.bench.project.replay(run)
    address = f"/runs/{run}/records/stubborn:1"

    assert "The last 25. Show all 27" in words(operator.get(address))
    assert len(re.findall(r"Run \d+ Failed", words(operator.get(address, params={"attempts": "all"})))) == 27


def test_a_corrected_export_is_taken_back(site, operator):
    run = load(site, "sheet", "1", "=two", "three")
    export = operator.get("/api/exports/records", params={"run": run})

    def upload(text):
        return operator.post(f"/runs/{run}/corrections", files={"file": ("../my [fixes].csv", text)})

    assert "Changed 1 value in 1 record" in words(upload(export.text.replace(",'=two", ",2")))
    assert [record.values["n"] for record in site.bench.project.records(run)] == ["2", "three"]
    wrong = upload("n\n1\n")
    assert wrong.status_code == 400
    assert ">../my [fixes].csv has no column _run" in wrong.text


def test_only_the_controls_of_a_role_are_offered(site, operator):
    run = load(site, "roles", "x")
    viewer, admin = site.api("viewer"), site.api("admin")
    (cause,) = site.bench.project.causes(run)

    for path in (
        f"/runs/{run}/snapshot",
        f"/runs/{run}/records/roles:1?edit=1",
        "/inbox",
        f"/inbox/{cause.id}",
    ):
        assert not re.search('"/(replay|dismiss)|field-0|/corrections|/purge', viewer.get(path).text)
    assert "Purge" not in words(operator.get(f"/runs/{run}/snapshot"))
    assert "Purge" in words(admin.get(f"/runs/{run}/snapshot"))
    admin.post(f"/runs/{run}/purge")
    assert "This snapshot has expired" in words(viewer.get(f"/runs/{run}/snapshot"))


def test_a_run_that_read_nothing_says_that_it_has_no_snapshot(site, operator):
    site.bench.imports("fileless")
    run = site.bench.project.run("fileless").id
    assert "This run has no snapshot" in words(operator.get(f"/runs/{run}/snapshot"))
    assert operator.get(f"/runs/{run}/records/fileless:1").is_client_error


def test_an_empty_or_misspelt_selection_changes_nothing(site, operator):
    run = load(site, "untouched", "x")
    for path in ("/replay", "/dismiss", "/resolve"):
        for form in ({}, {"run": ""}, {"runs": run}, {"selection": f"runs={run}"}, {"record": "untouched:1"}):
            assert operator.post(path, data=form | {"once": "1", "keep": "source"}).status_code == 400
    assert site.bench.standing(run) == {"failed": 1}
    assert site.bench.project.show(run).snapshot.replays == []


def test_bad_input_gets_a_page_and_stays_text(site, operator):
    run = load(site, "odd", "x")
    replay = site.bench.project.replay(run).runs[0].id
    choosing = (
        "run",
        "record",
        "scope",
        "in_doubt",
        "status",
        "object",
        "cause",
        "since",
        "integration",
        "job",
    )
    listing = ("object", "status", "cause", "search", "after")
    names = {
        f"/runs/{run}/snapshot": listing,
        f"/runs/{replay}/records": listing,
        f"/runs/{run}/records/odd:1": ("edit",),
        "/inbox": (*choosing, "after", "until", "owner"),
        "/inbox/abc": ("run", "search", "after", "state"),
        "/replay": choosing,
        "/dismiss": ("run", "selection"),
    }
    for bad in ("<xss>'\"\0%", "9" * 30):
        answers = [operator.get(path, params={name: bad}) for path in names for name in names[path]]
        answers += [
            operator.get(f"/runs/{run}/records/odd:{bad.encode().hex()}"),
            operator.post(f"/runs/{run}/records/odd:1", data={"edits": bad, "replay": bad}),
            operator.post(f"/runs/{run}/corrections", files={"file": ("a.xlsx", bad)}),
            operator.post("/replay", data={"run": run, "once": bad}),
            operator.post("/resolve", files={"run": ("a", bad)}, data={"keep": bad}),
        ]
        assert [answer.url for answer in answers if answer.status_code >= 500 or "<xss" in answer.text] == []
