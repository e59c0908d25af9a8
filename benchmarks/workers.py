"""How delivery grows with the number of workers.

The API answers after 50 ms, and few requests are in flight. So its latency is the limit, and not this
machine's processors, which the workers, the ledger and the API all share.
"""

import json
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from benchmarks.serving import peak_megabytes, started
from benchmarks.trials import Contender, Sample, Trial
from redrive.project import Project
from scripts.servers import HOST

INTEGRATIONS = [f"load{number:02}" for number in range(12)]
LATENCY_SECONDS = 0.05
JOBS = 2
"""For each worker."""
REQUESTS_AT_ONCE = 2
"""For each job."""


@contextmanager
def _api(received: list[tuple[str, str]]) -> Iterator[str]:
    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers["Content-Length"]))
            received.append((self.path[1:], str(json.loads(body)["id"])))
            time.sleep(LATENCY_SECONDS)
            self.send_response(204)
            self.end_headers()

        def log_message(self, *arguments: object) -> None:
            pass

    with ThreadingHTTPServer((HOST, 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://{HOST}:{server.server_port}"
        finally:
            server.shutdown()


def _machine(folder: Path, settings: dict[str, object], records: int) -> Path:
    (folder / "integrations").mkdir(parents=True)
    (folder / "redrive.yaml").write_text(json.dumps(settings))
    (folder / "records.csv").write_text("id\n" + "".join(f"{id}\n" for id in range(records)))
    for name in INTEGRATIONS:
        target = {"connection": "api", "method": "POST", "path": f"/{name}"}
        task = {"name": "records", "source": {"file": "records.csv"}, "target": target}
        (folder / f"integrations/{name}.yaml").write_text(json.dumps({"kind": "import", "tasks": [task]}))
    return folder


def _deliver(trial: Trial, workers: int) -> Sample:
    """From queueing the first run, with the workers up, until the last has ended."""
    received: list[tuple[str, str]] = []
    folder, records = trial.folder, trial.rows // len(INTEGRATIONS)
    with ExitStack() as stack:
        settings: dict[str, object] = {
            "ledger": trial.target.url,
            "snapshots": str(folder / "snapshots"),
            "connections": {
                "api": {"url": stack.enter_context(_api(received)), "concurrency": REQUESTS_AT_ONCE}
            },
        }
        machines = [_machine(folder / f"machine{number}", settings, records) for number in range(workers)]
        processes = [stack.enter_context(started(each, "worker", f"--jobs={JOBS}"))[0] for each in machines]
        project = stack.enter_context(Project(machines[0]))
        project.publish()
        start = time.perf_counter()
        for name in INTEGRATIONS:
            project.run(name, background=True)
        while next(project.runs(status="queued,running", limit=1), None):
            exited = any(process.poll() is not None for process in processes)
            if exited or time.perf_counter() - start > trial.patience:
                raise RuntimeError("leaves runs unfinished")
            time.sleep(0.1)
        sample = Sample(time.perf_counter() - start, max(map(peak_megabytes, processes)))
        succeeded = sum(run.counts.succeeded for run in project.runs())
    expected = Counter((name, str(id)) for name in INTEGRATIONS for id in range(records))
    if Counter(received) != expected or succeeded != len(expected):
        raise RuntimeError(f"sends {len(received):,} and counts {succeeded:,} of {len(expected):,} records")
    return sample


def delivering(name: str, workers: int) -> Contender:
    """The trial's database is their ledger."""
    return Contender(name, None, lambda trial: _deliver(trial, workers), once=True)
