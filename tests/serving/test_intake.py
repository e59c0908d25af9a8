import asyncio
from types import SimpleNamespace

from redrive.access.calls import Call
from redrive.engine.unattended import queue
from redrive.jobs.projects import Projects
from redrive.web import intake as intake_module
from redrive.web.intake import Intake


def intake_of(projects):
    return Intake(SimpleNamespace(projects=projects, dispatcher=SimpleNamespace(nudge=lambda flow: None)))


def test_a_fault_in_storing_one_event_costs_no_other_its_place(bench, flow, monkeypatch):
    def faulty(body, keys_of=queue.keys_of):
        assert b"odd" not in body
        return keys_of(body)

    async def store_together(*bodies):
        calls = (intake.store(Call("orders", "sesame", {}, body)) for body in bodies)
        return await asyncio.gather(*calls, return_exceptions=True)

    flow()
    monkeypatch.setattr(queue, "keys_of", faulty)
    projects = Projects(bench.root)
    intake = intake_of(projects)

    first, odd, last = asyncio.run(store_together(b'{"n": 1}', b'{"n": "odd"}', b'{"n": 3}'))

    assert (first, odd.status, last) == (1, 503, 2)
    projects.close()


def test_a_sender_that_comes_straight_back_shares_a_commit_with_those_who_waited(bench, flow, monkeypatch):
    def counting(context, name, events, receive=queue.receive):
        commits.append(len(events))
        return receive(context, name, events)

    async def send(times):
        for _ in range(times):
            await intake.store(Call("orders", "sesame", {}, b"{}"))
            await asyncio.sleep(0.01)

    async def overlap():
        first = asyncio.create_task(send(2))
        for _ in range(2):  # By then its first call is being stored.
            await asyncio.sleep(0)
        await asyncio.gather(first, send(1))

    flow()
    monkeypatch.setattr(queue, "receive", counting)
    monkeypatch.setattr(intake_module, "LINGER_SECONDS", 60)
    projects, commits = Projects(bench.root), []
    intake = intake_of(projects)

    asyncio.run(overlap())

    assert commits == [1, 2]
    projects.close()
