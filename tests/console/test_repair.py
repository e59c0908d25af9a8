"""Repairs as a person makes them, in Chromium."""

import csv
import io
import json
from pathlib import Path

from playwright.sync_api import expect

from tests.support.projects import lines
from tests.support.site import site  # noqa: F401

MARKUP = '<img src=x onerror="document.title=1"></textarea>&amp; {{ 7 * 7 }}'
FORMULA = '=HYPERLINK("a","b")'


def click(page, name):
    page.get_by_role("button", name=name, exact=True).or_(
        page.get_by_role("link", name=name, exact=True)
    ).first.click()


def exported(page):
    with page.expect_download() as download:
        click(page, "CSV")
    return list(csv.DictReader(io.StringIO(Path(download.value.path()).read_bytes().decode(), newline="")))


def figures(page, object):
    """Total, succeeded, failed and skipped."""
    row = page.get_by_role("row").filter(has=page.get_by_role("rowheader", name=object, exact=True))
    return row.get_by_role("cell")


def test_a_failed_run_is_repaired_from_start_to_end(bench, lite, site, page):  # noqa: F811
    lite.run("create table orders (id integer primary key, amount decimal(8, 2))")
    bench.imports("orders")
    bench.load("id,amount\n1,5.00\n2,$6.50\n3,$7.25\n4,$8.75\n5,nine\n", "orders")
    (bench.root / "orders.csv").unlink()

    page.goto(site.link("admin") + "?next=/runs/1")
    click(page, "Go to replay")
    expect(figures(page, "orders")).to_have_text(["5", "1", "4", "0"])
    click(page, "Details of orders:2")
    expect(page.get_by_role("alert")).to_contain_text('amount "$6.50" is not a number')

    click(page, "Fix the mapping")
    page.get_by_label("Rule for amount").fill("replace(amount, '$', '')")
    click(page, "Preview")
    expect(page.get_by_text("3 of 4 would now pass")).to_be_visible()
    click(page, "Save")
    expect(page.get_by_text("Saved").first).to_be_visible()

    page.goto(f"{site.url}/runs/1/snapshot")
    page.get_by_label("Select orders:2").check()
    click(page, "Replay selected")
    expect(page.get_by_label("Selected (1)")).to_be_checked()
    click(page, "Replay 1 record")
    expect(page.get_by_text("1 of 1 record succeeded")).to_be_visible()
    assert lite.run("select id from orders") == [(1,), (2,)]

    click(page, "Repair the rest")
    click(page, "Replay")
    expect(page.get_by_label("Selected (0)")).to_be_disabled()
    page.get_by_role("button", name="Replay 3 records").dblclick()
    expect(page.get_by_text("2 of 3 records succeeded")).to_be_visible()
    expect(figures(page, "orders")).to_have_text(["3", "2", "1", "0"])

    page.keyboard.press("Escape")
    figures(page, "orders").nth(2).get_by_role("link").click()
    assert [(row["_number"], row["_status"], row["amount"]) for row in exported(page)] == [
        ("5", "failed", "nine")
    ]
    assert lite.run("select * from orders") == [(1, 5), (2, 6.5), (3, 7.25), (4, 8.75)]
    assert bench.project.show(1).snapshot.replays == [2, 3]


def test_an_expired_run_shows_its_counts_and_offers_no_repair(bench, lite, site, page):  # noqa: F811
    lite.run("create table t (n integer)")
    bench.imports()
    bench.load("n\n1\nprivate\n")
    bench.clock.advance(days=61)

    page.goto(site.link("operator") + "?next=/runs/1/snapshot")
    expect(page.get_by_text("This snapshot has expired")).to_be_visible()
    expect(figures(page, "t")).to_have_text(["2", "1", "1", "0"])
    expect(page.get_by_role("button", name="Replay").or_(page.get_by_role("checkbox"))).to_have_count(0)
    click(page, "Details of t:2")
    expect(page.get_by_text("The values are no longer saved")).to_be_visible()
    assert "private" not in page.content()

    page.goto(f"{site.url}/replay?run=1")
    expect(page.get_by_text("1 of run 1: The snapshot has expired")).to_be_visible()
    expect(page.get_by_role("button", name="Replay")).to_have_count(0)


def test_ticks_last_across_pages_and_objects_and_all_ignores_them(bench, lite, site, page):  # noqa: F811
    lite.run("create table a (n integer)", "create table b (n integer)")
    tasks = [{"source": {"file": f"{t}.csv"}, "target": {"connection": "db", "table": t}} for t in "ab"]
    bench.define("both", kind="import", tasks=[tasks[0], tasks[1] | {"name": "b & c"}])
    bench.write("a.csv", lines("n", ["x"] * 60))
    bench.write("b.csv", lines("n", ["x"] * 3))
    bench.project.run("both")

    page.goto(site.link("operator") + "?next=/runs/1/snapshot")
    page.get_by_label("Select a:7", exact=True).check()
    click(page, "Next page")
    page.get_by_label("Select a:55").press("Space")
    click(page, "b & c")
    expect(page.get_by_text("2 selected")).to_be_visible()
    page.get_by_label("Select all on this page").check()
    page.get_by_label("Select b & c:2").uncheck()
    click(page, "a")
    expect(page.get_by_label("Select a:7", exact=True)).to_be_checked()

    click(page, "Replay selected")
    page.get_by_role("radio", name="All").check()
    expect(page.get_by_role("button", name="Replay 63 records")).to_be_visible()
    page.get_by_role("combobox", name="Status").select_option("Skipped")
    expect(page.get_by_text("There is nothing to replay")).to_be_visible()
    page.get_by_label("Selected (4)").check()
    click(page, "Replay 4 records")
    expect(page.get_by_text("0 of 4 records succeeded")).to_be_visible()
    replayed = [f"{record.object}:{record.number}" for record in bench.project.records(2)]
    assert replayed == ["a:7", "a:55", "b & c:1", "b & c:3"]

    click(page, "Repair the rest")
    page.get_by_label("Select a:8", exact=True).check()
    click(page, "Dismiss")
    click(page, "Dismiss 1 record")
    expect(page.get_by_text("Dismissed 1 record.")).to_be_visible()
    assert bench.standing(1) == {"failed": 62, "dismissed": 1}


def test_values_come_out_as_typed_in_the_page_through_an_edit_and_in_the_export(bench, lite, site, page):  # noqa: F811
    texts = {"markup": MARKUP, "formula": FORMULA, "lines": "\none\r\ntwo\0", "empty": "", "missing": None}
    lite.run(f"create table t (id integer, ratio text, n integer, {' text, '.join(texts)} text)")
    mapping = {name: f"event.{name}" for name in ("id", "ratio", "n", *texts)}
    write = {"target": {"connection": "db", "table": "t"}, "mapping": mapping}
    bench.define(
        "f", kind="flow", trigger={"webhook": {"token": "t0ken"}}, steps=[{"name": "w", "write": write}]
    )
    numbers = '{"id": 9007199254740993001, "ratio": 0.12345678901234567891, '
    bench.project.run("f", event=(numbers + json.dumps({"n": MARKUP} | texts)[1:]).encode())

    page.goto(site.link("operator") + "?next=/runs/1/snapshot")
    for text in ("9007199254740993001", "0.12345678901234567891", MARKUP, FORMULA):
        expect(page.get_by_text(text, exact=True).first).to_be_visible()
    click(page, "Details of events:1")
    expect(page.get_by_role("row", name="empty").locator(".none")).to_have_text("empty")
    expect(page.get_by_role("row", name="missing").locator(".none")).to_have_text("null")

    click(page, "Edit values")
    expect(page.get_by_label("markup")).to_have_value(MARKUP)
    page.get_by_label("ratio", exact=True).fill("0.98765432109876543219")
    page.get_by_label("n", exact=True).fill("9223372036854775807")
    click(page, "Save and replay")
    click(page, "Replay 1 record")
    expect(page.get_by_text("1 of 1 record succeeded")).to_be_visible()
    assert lite.run("select * from t") == [
        (9007199254740993001, "0.98765432109876543219", 9223372036854775807, *texts.values())
    ]

    figures(page, "events").nth(1).get_by_role("link").click()
    (row,) = exported(page)
    assert [row[name] for name in ("id", "ratio", "markup", "formula")] == [
        *("9007199254740993001", "0.98765432109876543219", MARKUP, f"'{FORMULA}")
    ]
