"""Puts the parts together, and takes them down again."""

import json
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from faults.rig import databases
from faults.rig.api import API, Api
from faults.rig.databases import LEDGER, Database
from faults.rig.disk import Disk, snapshot_disk
from faults.rig.machines import Fleet, Machine
from faults.rig.traps import Traps
from faults.settings import Settings

SERVERS = 2
"""How many of the workers also take webhooks."""


@dataclass(frozen=True)
class Rig:
    settings: Settings
    inbox: Path
    """Where files to import arrive. All machines see it."""
    databases: Mapping[str, Database]
    api: Api
    disk: Disk
    traps: Traps
    fleet: Fleet
    desk: Machine
    """Where the operator types commands."""

    @property
    def ledger(self) -> Database:
        return self.databases[LEDGER]

    def deploy(self, integrations: Mapping[str, object]) -> None:
        """Gives each machine its copy of the project, and publishes it. JSON is YAML too."""
        lease = self.settings.lease
        # In the proportions of their defaults to the default lease.
        timeouts = {"lock_timeout": f"{max(1, lease * 2 // 3)}s", "idle_timeout": f"{lease * 10 // 9}s"}
        targets = {name: each for name, each in self.databases.items() if name != LEDGER}
        connections: dict[str, object] = {
            name: {"url": each.url} | timeouts for name, each in targets.items()
        }
        connections[API] = {"url": self.api.url, "headers": {"Machine": "${MACHINE}"}}
        project = {
            "ledger": self.ledger.url,
            "snapshots": str(self.disk.folder),
            "takeover_after": f"{lease}s",
            "connections": connections,
        }
        files = {"redrive": project} | {f"integrations/{name}": each for name, each in integrations.items()}
        for machine in (*self.fleet.machines, self.desk):
            (machine.root / "integrations").mkdir(parents=True)
            for name, content in files.items():
                (machine.root / f"{name}.yaml").write_text(json.dumps(content, indent=2))
        self.desk.command("publish")


@contextmanager
def assembled(settings: Settings, folder: Path, places: set[str]) -> Iterator[Rig]:
    """With the ledger, and those of the other servers that are among `places`. No worker runs yet."""
    machines = [
        Machine(f"machine{n}", folder / f"machine{n}", settings, _service(n))
        for n in range(1, settings.workers + 1)
    ]
    fleet, desk, traps = Fleet(machines), Machine("operator_desk", folder / "desk", settings), Traps()
    clients = [machine.name for machine in (*machines, desk)]
    with ExitStack() as stack:
        disk = stack.enter_context(snapshot_disk(folder / "snapshots"))
        names = sorted(places - {API} | {LEDGER})
        with ThreadPoolExecutor() as threads:
            started = threads.map(
                lambda name: stack.enter_context(databases.started(name, clients, traps)), names
            )
        api = stack.enter_context(Api(traps, settings.seed))
        stack.callback(fleet.kill)
        stack.callback(desk.kill)
        yield Rig(
            settings, folder / "inbox", dict(zip(names, started, strict=True)), api, disk, traps, fleet, desk
        )


def _service(number: int) -> tuple[str, ...]:
    return ("serve", "--port", "0") if number <= SERVERS else ("worker",)
