"""The Model tab, the fix of a cause and a new import. One server serves them all."""

import html
import re

import pytest
from playwright.sync_api import expect

from redrive.web.console.mapper import HINTS
from tests.support.databases import empty_database
from tests.support.orders import FIX, ORDERS, start_orders
from tests.support.projects import workbench
from tests.support.site import served

MODEL = "/integrations/orders/model"


@pytest.fixture(scope="module")
def lite(tmp_path_factory):
    with empty_database("sqlite", tmp_path_factory.mktemp("target")) as database:
        yield database


@pytest.fixture(scope="module")
def site(tmp_path_factory, lite):
    with workbench(tmp_path_factory.mktemp("project")) as bench:
        bench.connect(db=lite)
        start_orders(bench, lite)
        with served(bench) as site:
            yield site


@pytest.fixture
def file(site):
    return site.bench.write("integrations/orders.yaml", ORDERS)


@pytest.fixture
def fix(site, file):
    return f"/inbox/{site.bench.project.causes(integration='orders')[0].id}/fix"


@pytest.fixture
def admin(site):
    return site.api("admin")


def form_of(page):
    """What a browser would send if nothing were touched."""
    inputs = [
        dict(re.findall(r'([\w-]+)(?:="([^"]*)")?', tag)) for tag in re.findall("<input([^>]*)>", page.text)
    ]
    sent = [each for each in inputs if each.get("type") not in ("radio", "checkbox") or "checked" in each]
    return {html.unescape(each["name"]): html.unescape(each.get("value", "")) for each in sent}


def words(page):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", page.text)).split())


def test_a_fix_is_previewed_then_saved_and_leads_to_the_replay(admin, fix, file):
    form = form_of(admin.get(fix)) | {"rule:amount": FIX}
    preview = admin.post(fix, data=form | {"preview": ""})
    assert "2 of 4 would now pass" in words(preview)
    assert 'amount "$20" is not a number. A mapping can replace() the sign. Passes amount 20.00' in words(
        preview
    )
    assert file.read_text() == ORDERS
    assert admin.post(fix, data=form_of(preview)).headers["location"] == f"/replay?cause={fix.split('/')[2]}"
    assert file.read_text() == f"{ORDERS}      amount: {FIX}\n"


def test_every_hint_is_a_valid_rule(site, file):
    editor = site.bench.project.editor
    for hint in HINTS.values():
        text = editor.with_mapping("orders", ORDERS, "orders", {"code": hint.replace("X", "code")})
        assert editor.validate("orders", text) == []


@pytest.mark.parametrize(
    ("rule", "said"),
    [("round(<b>", "This needs fixing"), ("{a", "must be YAML"), ("amont", 'Did you mean "amount"')],
)
def test_a_bad_rule_is_shown_again_and_not_saved(admin, fix, file, rule, said):
    page = admin.post(fix, data=form_of(admin.get(fix)) | {"rule:amount": rule})
    assert (page.status_code, form_of(page)["rule:amount"], file.read_text()) == (400, rule, ORDERS)
    assert said in words(page)
    assert "<b>" not in page.text


def test_a_doubtful_rule_is_saved_once_that_is_confirmed(admin, fix, file):
    admin.post(fix, data=form_of(admin.get(fix)) | {"rule:amount": "total", "anyway": "on"})
    assert file.read_text() == f"{ORDERS}      amount: total\n"


def test_two_peoples_changes_to_a_mapping_are_both_kept(admin, file):
    url = f"{MODEL}?part=orders"
    mine = form_of(admin.get(url)) | {"rule:amount": FIX}
    file.write_text(theirs := ORDERS.replace("upper", "lower"))
    page = admin.post(url, data=mine)
    assert (page.status_code, file.read_text()) == (409, theirs)
    admin.post(url, data=form_of(page))
    assert file.read_text() == f"{theirs}      amount: {FIX}\n"


def test_a_rule_is_not_lost_when_the_other_change_broke_the_file(admin, file):
    mine = form_of(admin.get(MODEL)) | {"rule:amount": FIX}
    file.write_text("kind: [")
    page = admin.post(f"{MODEL}?part=orders", data=mine)
    assert (page.status_code, form_of(page)["rule:amount"], file.read_text()) == (409, FIX, "kind: [")


def test_options_are_checked_and_keep_another_persons_change(admin, file):
    url = f"{MODEL}/options"
    form = form_of(admin.get(url))
    assert (admin.post(url, data=form).status_code, file.read_text()) == (303, ORDERS)
    refused = admin.post(url, data=form | {"retention": "soon"})
    assert ('"soon" is not a duration' in words(refused), form_of(refused)["retention"]) == (True, "soon")
    file.write_text(theirs := ORDERS.replace("finance", "sales"))
    page = admin.post(url, data=form | {"autoreplay": "on", "schedule": "every", "every": "5m"})
    assert (page.status_code, file.read_text()) == (409, theirs)
    admin.post(url, data=form_of(page))
    assert file.read_text() == theirs.replace(
        "import\n", "import\nautoreplay: true\nschedule:\n  every: 5m\n"
    )


def test_a_broken_file_opens_as_yaml_and_can_be_mended(admin, file):
    file.write_text(ORDERS.replace("owner", "ownr"))
    page = admin.get(MODEL)
    assert 'line 3: unknown key "ownr"' in words(page)
    admin.post(f"{MODEL}/yaml", data=form_of(page) | {"text": ORDERS.replace("\n", "\r\n")})
    assert file.read_bytes() == ORDERS.encode()


def test_others_may_look_but_not_try_or_change(site, fix, file):
    operator = site.api("operator")
    for url in (fix, f"{MODEL}?part=orders", f"{MODEL}/options", f"{MODEL}/yaml"):
        page = operator.get(url)
        assert "Only an admin can change" in words(page)
        assert ">Save<" not in page.text
        assert operator.post(url, data={"text": ORDERS, "preview": ""}).status_code == 403


@pytest.mark.parametrize("ending", ["", "steps: ["])
def test_no_page_of_the_model_shows_a_secret(site, admin, ending):
    site.bench.write(".env", "ALERTS=json://hunter3@localhost")
    flow = "kind: flow\ntrigger: {webhook: {token: hunter2}}\nsteps: [{name: a, set: {n: 1}}]\n"
    site.bench.write("integrations/hook.yaml", flow + "notify: ${ALERTS}\n" + ending)
    for sheet in ("", "?part=webhook", "/options", "/yaml", "/last-sync-time"):
        page = admin.get(f"/integrations/hook/model{sheet}")
        assert page.status_code == 200
        assert "hunter" not in page.text


def test_a_cause_that_no_mapping_can_fix_leads_to_its_records(site, admin):
    site.bench.imports("ragged", target={"create": True})
    (cause,) = site.bench.project.causes(site.bench.load("a,b\n1,2\n1,2,3\n", "ragged").id)
    assert "No mapping can fix this" in words(admin.get(f"/inbox/{cause.id}/fix"))
    assert admin.get("/inbox/none/fix").status_code == 404


def test_last_sync_time_is_set_and_reset(site, admin):
    site.bench.define(
        "copy",
        kind="replication",
        source={"connection": "db"},
        target={"connection": "db"},
        objects=[{"table": "orders", "target_table": "copy", "cursor": "id"}],
    )
    url = "/integrations/copy/model/last-sync-time"
    assert "copy 42" in words(admin.post(url, data={"value": "42"}, follow_redirects=True))
    assert admin.post(url, data={"value": "soon"}).status_code == 400
    assert "None: the next run" in words(admin.post(url, data={"reset": "true"}, follow_redirects=True))


def test_a_table_without_a_cursor_offers_nothing_to_set(site, admin):
    ends = {"source": {"connection": "db"}, "target": {"connection": "db"}}
    objects = [{"table": "orders", "target_table": "whole"}]
    site.bench.define("whole", kind="replication", **ends, objects=objects)
    page = words(admin.get("/integrations/whole/model/last-sync-time"))
    assert "each run compares all rows" in page
    assert "Reset" not in page


def test_a_new_import_says_what_is_missing_and_saves_nothing(site, admin, file):
    assert "must end in .csv" in words(admin.post("/imports/new", files={"file": ("a.exe", b"a")}))
    page = admin.post("/imports/new", files={"file": ("a.csv", b"id,n\n\xe8,1\n")}, follow_redirects=True)
    form = form_of(page) | {"connection": "db", "table": "t"}
    for change, said in [
        ({}, "encoding"),
        ({"reading:encoding": "cp1252"}, "1 of 1 would load"),
        ({"run": "", "operation": "upsert"}, "Tick the columns"),
        ({"run": "", "name": "orders"}, 'There is an integration "orders" already'),
        ({"run": "", "name": "../up"}, "letters, digits"),
        ({"run": "", "table": "?"}, "cannot name a table"),
        ({"run": "", "file": "redrive.yaml"}, "no such upload"),
    ]:
        assert said in words(admin.post("/imports/new/check", data=form | change))
    assert file.read_text() == ORDERS
    assert not list(site.bench.root.rglob("t.yaml"))


def test_a_file_is_uploaded_mapped_and_run(site, page, lite, file):
    page.goto(site.link() + "?next=/imports/new")
    content = b"ID,Code,Total\n1,<i>a</i>,$11\n9223372036854775806,=b,$80\n9,c,soon\n"
    page.get_by_label("File").set_input_files({"name": "May.csv", "mimeType": "text/csv", "buffer": content})
    page.get_by_role("button", name="Upload").click()
    page.get_by_label("Table").fill("orders")
    page.keyboard.press("Enter")
    expect(page.get_by_text("maps to nothing in orders: Total")).to_be_visible()

    page.get_by_label("Rule for amount").fill("Total")
    page.get_by_text("How to write a rule").click()
    page.get_by_role("button", name="Take out a sign").click()
    expect(page.get_by_label("Rule for amount")).to_have_value("replace(Total, '$', '')")
    page.get_by_label("Update rows with the same key").check()
    page.get_by_role("button", name="Preview").click()
    expect(page.get_by_role("heading", name="2 of 3 would load")).to_be_visible()
    expect(page.get_by_role("row", name="1 <i>a</i> 11.00")).to_be_visible()
    expect(page.get_by_role("row", name="9223372036854775806 =b 80.00")).to_be_visible()
    assert lite.run("select * from orders") == [(1, "A", 10)]

    page.get_by_role("button", name="Run", exact=True).click()
    page.wait_for_url("**/runs/*")
    expect(page.get_by_text("Partial").first).to_be_visible()
    assert lite.run("select * from orders") == [(1, "<i>a</i>", 11), (9223372036854775806, "=b", 80)]


def test_a_save_over_another_change_is_refused_and_nothing_typed_is_lost(site, page, file):
    page.goto(site.link() + "?next=/integrations/orders/model/yaml")
    mine, theirs = f"\n{ORDERS}# </textarea> mine\n", ORDERS.replace("finance", "sales")
    page.get_by_role("textbox", name="YAML").fill(mine)
    file.write_text(theirs)
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("-owner: sales")).to_be_visible()
    expect(page.get_by_role("textbox", name="YAML")).to_have_value(mine)
    assert file.read_text() == theirs

    page.get_by_role("button", name="Save over their change").click()
    expect(page.get_by_text("Saved.")).to_be_visible()
    assert file.read_bytes() == mine.encode()
