import socket
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from http.client import HTTPException
from itertools import count

from tests.support.projects import lines
from tests.support.serving import eventually

HOOK = "/hooks/orders/sesame"


def is_idle(bench):
    return not list(bench.project.runs(status="queued,running"))


def test_after_a_kill_under_load_each_accepted_event_is_delivered_once_or_in_doubt(
    any_ledger, bench, api, flow, serve
):
    flow()
    bench.project.publish()
    server, serial, accepted = serve(), count(1), {}

    def send():
        with suppress(OSError, HTTPException):
            while (n := next(serial)) < 1_000:
                accepted[n] = server.post(HOOK, {"n": n}).json["run"]

    # The kill comes when some events are delivered, some in flight, some queued and some just arriving.
    with ThreadPoolExecutor(4) as pool:
        senders = [pool.submit(send) for _ in range(4)]
        api.wait_for(lambda: api.calls)
        api.hang(when=lambda call: call.json["n"] > 60)
        api.wait_for(lambda: any(call.json["n"] > 60 for call in api.calls[1:]))
        so_far = len(accepted)
        eventually(lambda: len(accepted) > so_far + 20 or senders[0].done())
        server.kill()
    assert [each.exception() for each in senders] == [None] * 4
    api.behave()
    api.released.set()

    serve()
    eventually(lambda: is_idle(bench))
    delivered = Counter(record["n"] for record in api.records("orders"))
    records = {record.run: record for record in bench.project.records(status="all")}
    assert set(delivered.values()) == {1}
    for n, run in accepted.items():
        record = records[run]
        assert record.values == {"n": n}
        assert n in delivered if record.status == "succeeded" else record.error.kind == "in_doubt", record
    assert records[max(accepted.values())].status == "succeeded"


def test_a_slow_api_or_mail_server_holds_up_nothing_else(bench, api, flow, serve):
    with closing(socket.create_server(("127.0.0.1", 0))) as silent:
        mail = f"mailto://127.0.0.1:{silent.getsockname()[1]}?from=redrive@example.com&to=ops@example.com"
        for name in ("slow1", "slow2", "slow3", "orders"):
            flow(name)
        bench.imports("missing", options={"notify": mail})
        api.hang(when=lambda call: call.path.startswith("/slow"))
        server = serve()
        bench.project.run("missing", background=True)
        silent.settimeout(40)
        with closing(silent.accept()[0]):
            slow = [server.post(f"/hooks/slow{n}/sesame", {"n": n}).json["run"] for n in (1, 2, 3)]
            api.wait_for(lambda: len(api.calls) == 3)
            waiting = server.post("/hooks/slow1/sesame", {"n": 4}).json["run"]
            quick = server.post(HOOK, {"n": 5}).json["run"]
            eventually(lambda: bench.project.show(quick).status == "succeeded")
            assert [bench.project.show(run).status for run in (*slow, waiting)] == [
                *["running"] * 3,
                "queued",
            ]
    api.released.set()
    eventually(lambda: bench.project.show(waiting).status == "succeeded")


def test_sigterm_waits_for_the_request_in_flight_and_leaves_the_rest_to_a_worker(bench, api, flow, serve):
    flow()
    api.hang(times=1)
    server = serve()
    server.post(HOOK, {"n": 1})
    api.wait_for(lambda: api.calls)
    server.post(HOOK, {"n": 2})
    server.process.terminate()
    eventually(lambda: "Waiting for orders" in server.log)
    api.released.set()
    assert server.process.wait(40) == 0
    assert bench.statuses(1) + bench.statuses(2) == ["succeeded", "pending"]

    worker = serve("worker")
    eventually(lambda: is_idle(bench))
    assert [record["n"] for record in api.records("orders")] == [1, 2]
    state = [bench.root / ".redrive", *(bench.root / ".redrive").rglob("*")]
    assert [path for path in state if path.exists() and path.stat().st_mode & 0o077] == []
    assert {path.name for path in bench.root.iterdir()} == {".redrive", "integrations", "redrive.yaml"}
    assert worker.stop() == 0


def test_a_second_worker_shares_the_work_and_outlives_the_first(bench, lite, serve):
    lite.run("create table t (id integer)")
    bench.imports()
    with ThreadPoolExecutor() as pool:
        first, _ = pool.map(serve, ["worker", "worker"])
    for id in range(4):
        bench.write("t.csv", lines("id", [id]))
        run = bench.project.run("t", background=True)
        eventually(lambda run=run: bench.project.show(run.id).status == "succeeded")
        if id == 1:
            first.kill()
    assert lite.run("select id from t") == [(0,), (1,), (2,), (3,)]


def test_a_port_in_use_is_a_clear_error(bench):
    with closing(socket.create_server(("127.0.0.1", 0))) as taken:
        port = str(taken.getsockname()[1])
        command = [sys.executable, "-m", "redrive", "serve", "--port", port, "-C", bench.root]
        done = subprocess.run(command, capture_output=True, text=True, timeout=40)
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith(f"Error: Port {port} of 127.0.0.1 is in use.")


def test_a_damaged_queue_of_jobs_is_a_clear_error(bench):
    bench.imports()
    bench.project.tick()
    (bench.root / ".redrive/jobs.db").write_text("Not a database. " * 100)
    command = [sys.executable, "-m", "redrive", "worker", "-C", bench.root]
    done = subprocess.run(command, capture_output=True, text=True, timeout=40)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert done.stderr.startswith("Error: The queue of jobs cannot be opened")
