"""A flow with steps in both databases and the API, fed by senders that try until a server accepts."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection, HTTPException
from itertools import cycle
from typing import Any
from urllib.parse import urlsplit

from faults.findings import Findings
from faults.rig.api import API
from faults.waiting import until
from faults.workloads import values, witnesses
from faults.workloads.workload import AUTOREPLAY, Account, Record, Workload

SENDERS = 4
"""Each has its own wallets, and waits for one call's answer before the next. So their order is known."""
WALLETS = SENDERS * 5
LINES = 2

_TOKEN = "a-token-for-the-fault-harness"


def _is_bad(id: int) -> bool:
    return id % 50 == 7


class Webhooks(Workload):
    def prepare(self) -> None:
        first, second = self.databases
        first.run(f"create table {self.name}_events (id bigint not null, {values.declared(first)})")
        second.run(
            f"create table {self.name}_lines (sku varchar(30) not null)",
            f"create table {self.name}_wallets (id bigint primary key, version bigint not null)",
        )
        witnesses.watch(second, f"{self.name}_wallets", "id", "version")

    def definition(self) -> dict[str, Any]:
        def write(side: int, table: str, mapping: dict[str, str], **more: object) -> dict[str, Any]:
            target = {"connection": self.databases[side].name, "table": f"{self.name}_{table}"}
            return {"name": table, "write": {"target": target, "mapping": mapping, **more}}

        def post(name: str, **more: object) -> dict[str, Any]:
            body = {"id": "event.id", "amount": "event.amount"}
            return {"name": name, "http": {"connection": API, "path": f"/{name}", "json": body, **more}}

        steps = [
            write(0, "events", {name: f"event.{name}" for name in ("id", *values.NAMES)}),
            post("invoices", idempotent=True),
            write(1, "lines", {"sku": "item.sku"}) | {"for_each": "event.lines"},
            write(1, "wallets", {"id": "event.wallet", "version": "event.id"}, operation="upsert"),
            post("charges"),
        ]
        trigger = {"webhook": {"token": _TOKEN}}
        options = {"autoreplay": AUTOREPLAY, "partition_by": "event.id"}
        return {"kind": "flow", "trigger": trigger, "steps": steps, **options}

    def feed(self, round: int) -> None:
        ids = range(self.fed, self.fed + max(self.size, 2 * SENDERS))
        with ThreadPoolExecutor(SENDERS) as senders:
            list(senders.map(self._send, ([id for id in ids if id % SENDERS == n] for n in range(SENDERS))))
        self.fed += len(ids)

    def _send(self, ids: list[int]) -> None:
        for id in ids:
            self._deliver(id)

    def _deliver(self, id: int) -> None:
        amount, note, at = values.of(id)
        lines = [{"sku": f"{id}-{line}"} for line in range(LINES)]
        fields = json.dumps({"id": id, "wallet": id % WALLETS, "note": note, "at": at, "lines": lines})
        body = f'{fields[:-1]}, "amount": {json.dumps(values.NOT_A_NUMBER) if _is_bad(id) else amount}}}'
        turns = cycle(range(id // SENDERS, id // SENDERS + 2))
        until(lambda: self._is_accepted(next(turns), id, body), "a server to accept a webhook")

    def _is_accepted(self, turn: int, id: int, body: str) -> bool:
        urls = self.rig.fleet.urls()
        try:
            with closing(HTTPConnection(urlsplit(urls[turn % len(urls)]).netloc, timeout=1)) as connection:
                connection.request("POST", f"/hooks/{self.name}/{_TOKEN}", body, {"webhook-id": f"call-{id}"})
                return connection.getresponse().status == 202
        except (OSError, HTTPException):
            return False

    def mend(self) -> None:
        self.rig.api.busy = 0

    def repair(self) -> None:
        """A charge that was cut off is rightly in doubt. Look in the API, then dismiss it or send it."""
        charged = {request.body["id"] for request in self.rig.api.applied if request.path == "/charges"}
        doubted = [
            record
            for record in self.rig.desk.command("records", "--integration", self.name)
            if (record["error"]["kind"], record["error"]["step"]) == ("in_doubt", "charges")
        ]
        if arrived := [record["run"] for record in doubted if record["values"]["id"] in charged]:
            self.rig.desk.command("dismiss", *arrived)
        if missing := [record["run"] for record in doubted if record["values"]["id"] not in charged]:
            self.rig.desk.command("replay", "--in-doubt", *missing)

    def is_bad(self, record: Record) -> bool:
        return _is_bad(record["values"]["id"])

    def check(self, findings: Findings, account: Account) -> None:
        first, second = self.databases
        good = [id for id in range(self.fed) if not _is_bad(id)]
        events, lines, wallets = (f"{self.name}_{table}" for table in ("events", "lines", "wallets"))
        stored = first.lines(f"id, {values.COLUMNS}", events)
        findings.compare(events, (values.line(id, *values.of(id)) for id in good), stored)
        findings.compare(
            lines, (f"{id}-{n}" for id in good for n in range(LINES)), second.lines("sku", lines)
        )
        newest = {id % WALLETS: id for id in good}
        findings.compare(
            wallets, (values.line(*row) for row in newest.items()), second.lines("id, version", wallets)
        )
        witnesses.hear(findings, second, wallets, once=True)
        for path in ("/invoices", "/charges"):
            requests = [request for request in self.rig.api.applied if request.path == path]
            if path == "/invoices":  # Only here does the API drop a request whose key it has seen.
                requests = list({request.idempotency_key: request for request in requests}.values())
            findings.compare(
                f"the API's {path}",
                (values.line(id, values.of(id)[0]) for id in good),
                (values.line(request.body["id"], request.body["amount"]) for request in requests),
            )
        findings.expect(f"{self.name}, total", account.counts["total"], self.fed)
        findings.expect(f"{self.name}, failed", account.counts["failed"], self.fed - len(good))
