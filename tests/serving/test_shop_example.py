import shutil
import subprocess
import sys
from pathlib import Path

from tests.support.databases import Database
from tests.support.serving import eventually

EXAMPLE = Path(__file__).parents[2] / "examples/shop-webhook"


def test_a_signed_order_reaches_the_database_and_the_chat_once(bench, api, serve, monkeypatch):
    leftovers = shutil.ignore_patterns(".*", "shop.db*")
    shutil.copytree(EXAMPLE, bench.root, dirs_exist_ok=True, ignore=leftovers)
    shop = Database("sqlite", f"sqlite:///{bench.root}/shop.db")
    shop.run(*(EXAMPLE / "tables.sql").read_text().split(";"))
    monkeypatch.setenv("SHOP_SECRET", "known to the shop")
    monkeypatch.setenv("CHAT_URL", api.url.replace("http", "json") + "/chat")
    server = serve()

    def send(delivery):
        command = [sys.executable, "send.py", "order.json", delivery, server.url.removeprefix("http://")]
        return subprocess.check_output(command, cwd=bench.root, text=True)

    assert send("delivery-1") == send("delivery-1") == '202 {"run": 1}\n'
    monkeypatch.setenv("SHOP_SECRET", "a guess")
    assert send("delivery-2").startswith("401 ")

    eventually(lambda: bench.project.show(1).finished_at)
    assert [(run.status, run.error) for run in bench.project.runs()] == [("succeeded", None)]
    order = 9007199254740993
    assert shop.run("select * from orders") == [(order, "#1001", "buyer@example.com", 61.5, "EUR")]
    assert shop.run("select order_id, sku, quantity, price from order_lines order by id") == [
        (order, "MUG-BLUE", 2, 12.25),
        (order, "KETTLE", 1, 37),
    ]
    assert [call.json["message"] for call in api.calls] == ["Order #1001 is paid: 61.50 EUR"]
