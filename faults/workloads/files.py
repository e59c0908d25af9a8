"""What the imports share: files that arrive in the inbox, and are taken away once captured."""

import csv
import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from faults.findings import Findings
from faults.workloads.workload import AUTOREPLAY, SCHEDULE, Account, Workload

LINGERING = 3
"""How many captured files stay, for later runs to pass over."""
BURST, BURST_EVERY = 10, 20
"""Now and then a file is ten times the average size, since a large batch is written another way."""
TRICKLE = 1_500
"""The most in a file once only faults are left. It is enough to need the snapshot disk."""


class FileWorkload(Workload):
    @property
    def is_fed(self) -> bool:
        return self.fed >= self.size * self.rig.settings.rounds

    def size_in(self, round: int) -> int:
        usual = self.size * 3 // 5 + 1
        if self.is_fed:
            return min(usual, TRICKLE)
        return self.size * BURST if round % BURST_EVERY == BURST_EVERY // 2 else usual

    def importing(self, *tasks: dict[str, Any]) -> dict[str, Any]:
        return {"kind": "import", "schedule": SCHEDULE, "autoreplay": AUTOREPLAY, "tasks": tasks}

    def task(self, table: str, **more: object) -> dict[str, Any]:
        (self.rig.inbox / table).mkdir(parents=True)
        return {
            "source": {"file": str(self.rig.inbox / table / "*.csv")},
            "target": {"connection": self.databases[0].name, "table": table},
            **more,
        }

    def drop(self, table: str, round: int, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        """The file appears whole. Those that the ledger has captured go, so that only snapshots hold them."""
        folder = self.rig.inbox / table
        with (folder / "next").open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(header)
            writer.writerows(rows := list(rows))
        (folder / "next").rename(folder / f"{round:06}.csv")
        self.fed += len(rows)
        captured = self.rig.ledger.run(
            f"select files from pieces join runs on id = origin where integration = '{self.name}'"
            f" and object = '{table}' and state is not null and files is not null"
        )
        for name in sorted({Path(file).name for (files,) in captured for file, _ in json.loads(files)})[
            :-LINGERING
        ]:
            (folder / name).unlink(missing_ok=True)

    def check_counts(self, findings: Findings, account: Account, bad: int) -> None:
        """For inserts, which nothing supersedes."""
        findings.expect(f"{self.name}, total", account.counts["total"], self.fed)
        findings.expect(f"{self.name}, succeeded", account.counts["succeeded"], self.fed - bad)
        findings.expect(f"{self.name}, failed", account.counts["failed"], bad)
