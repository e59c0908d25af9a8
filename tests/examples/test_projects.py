"""Each example project, driven by the very commands in its README."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from datetime import date
from decimal import Decimal
from pathlib import Path

import pytest

from redrive.cli import main
from tests.support.api import Api, Reply
from tests.support.databases import Database
from tests.support.sftp import PASSWORD, sftp  # noqa: F401

EXAMPLES = Path(__file__).parents[2] / "examples"
PROGRAMS = {"redrive": main, "python": lambda arguments: subprocess.call([sys.executable, *arguments])}


@pytest.fixture
def follow(tmp_path, monkeypatch, capfd):
    """Runs a README's commands in a copy of its project, and gives all that they printed."""
    monkeypatch.chdir(tmp_path)

    def follow(name, **variables):
        shutil.copytree(EXAMPLES / name, tmp_path, dirs_exist_ok=True)
        (tmp_path / ".env").write_text("".join(f'{key}="{value}"\n' for key, value in variables.items()))
        printed = ""
        for line, code in re.findall(
            r"^\$ (.+?)(?: +# exit (\d))?$", (tmp_path / "README.md").read_text(), re.M
        ):
            program, *arguments = shlex.split(line)
            exit_code = PROGRAMS[program](arguments)
            printed += f"$ {line}\n{''.join(capfd.readouterr())}"
            assert exit_code == int(code or 0), printed
        return " ".join(printed.split())

    return follow


def test_a_vendors_csv_goes_from_sftp_into_postgresql(follow, sftp, postgresql):  # noqa: F811
    shutil.copytree(EXAMPLES / "vendor-sftp/outbox", sftp.root / "outbox")
    postgresql.run((EXAMPLES / "vendor-sftp/schema.sql").read_text())
    vendor = {"VENDOR_URL": sftp.url, "VENDOR_PASSWORD": PASSWORD, "VENDOR_HOST_KEY": sftp.host_keys[0]}

    printed = follow("vendor-sftp", SHOP_URL=postgresql.url, **vendor)

    assert '"on request" is not a number' in printed
    assert postgresql.run("select * from prices order by sku") == [
        ("00742", "Desk lamp", Decimal("24.90"), date(2031, 8, 5)),
        ("00743", "Oak table", Decimal("1249.00"), date(2031, 8, 23)),
        ("00750", "Rug; wool", Decimal("89.00"), date(2031, 8, 5)),
        ("00761", "Wall shelf", Decimal("39.50"), date(2031, 8, 12)),
    ]


def test_a_workbooks_orders_get_their_customers_generated_ids(follow, tmp_path):
    assert "#N/A" in follow("workbook")
    assert Database("sqlite", f"sqlite:///{tmp_path}/shop.db").run(
        "select ordered_on, amount, company, credit_limit"
        " from orders join customers on customers.id = customer_id order by 1"
    ) == [
        ("2031-08-05", 120.5, "Harbour Cafe", 5000),
        ("2031-08-06", 80, "Hill Bakery", 800),
        ("2031-08-07", 19.99, "Station Books", 1200),
        ("2031-08-23", 42.25, "Hill Bakery", 800),
    ]


def test_database_rows_are_upserted_into_an_oauth2_api(follow, postgresql):
    postgresql.run((EXAMPLES / "crm-upsert/schema.sql").read_text())
    with Api() as crm:
        crm.add("companies", {"email": "cafe@example.com", "name": "Its old name"})
        crm.misbehave(
            Reply(422, {"error": "not an address"}),
            when=lambda call: call.path == "/companies" and "@" not in call.json.get("email", "@"),
        )
        client = crm.require_oauth2()["oauth2"]
        secrets = {"CRM_CLIENT_ID": client["client_id"], "CRM_CLIENT_SECRET": client["client_secret"]}

        printed = follow("crm-upsert", SHOP_URL=postgresql.url, CRM_URL=crm.url, **secrets)

    assert "not an address" in printed
    assert [(each["email"], each["name"], each["address"]) for each in crm.records("companies")] == [
        ("cafe@example.com", "Harbour Cafe", {"country": "PT"}),
        ("books@example.com", "Station Books", {"country": "IE"}),
        ("bakery@example.com", "Hill Bakery", {"country": "FR"}),
    ]


def test_a_paged_api_fills_a_table(follow, tmp_path):
    with Api() as desk:
        desk.page_size = 2
        desk.add("tickets", *json.loads((EXAMPLES / "paged-api/tickets.json").read_text()))
        assert '"an hour"' in follow("paged-api", DESK_URL=desk.url, DESK_TOKEN="let-me-in")

    assert {call.headers["Authorization"] for call in desk.calls} == {"Bearer let-me-in"}
    reports = Database("sqlite", f"sqlite:///{tmp_path}/reports.db")
    assert reports.run("select id, minutes, company from tickets order by id") == [
        (9007199254740993, 15, "Harbour Cafe"),
        (9007199254740994, 30, "Hill Bakery"),
        (9007199254740995, 60, "Hill Bakery"),
        (9007199254740996, None, None),
        (9007199254740997, 5, "Station Books"),
    ]
