"""Stores calls in groups: all that come in during one commit, or just after it, share the next."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

from redrive.access.admission import admit
from redrive.access.calls import Call, Refused, stranger, unavailable
from redrive.access.webhooks import Webhooks
from redrive.definitions.webhook import Webhook
from redrive.jobs.log import complain, report
from redrive.jobs.worker import Worker
from redrive.model.clock import system_clock
from redrive.model.errors import IntegrationError
from redrive.model.events import Event
from redrive.project import Project

LINGER_SECONDS = 0.01
"""How long a group may wait for the senders who have just been answered."""

Answer = int | Refused
"""A run's number, once its event is on disk."""


class Intake:
    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        with worker.projects.borrow() as project:
            self._webhooks = Webhooks(project.definitions())
        self._waiting: list[tuple[Call, asyncio.Future[Answer]]] = []
        self._storing: asyncio.Task[None] | None = None
        self._expected = 0
        self._gathered = asyncio.Event()

    async def store(self, call: Call) -> int:
        promised: asyncio.Future[Answer] = asyncio.get_running_loop().create_future()
        self._waiting.append((call, promised))
        if len(self._waiting) >= self._expected:
            self._gathered.set()
        if not self._storing or self._storing.done():
            self._storing = asyncio.create_task(self._store_all())
        if isinstance(answer := await promised, Refused):
            raise answer
        return answer

    async def _store_all(self) -> None:
        while self._waiting:
            group, self._waiting = self._waiting, []
            answers = await asyncio.to_thread(self._store_group, [call for call, _ in group])
            for (_, promised), answer in zip(group, answers, strict=True):
                if not promised.cancelled():
                    promised.set_result(answer)
            await self._linger(len(group))

    async def _linger(self, answered: int) -> None:
        """Busy senders come straight back. Unless they are waited for, they split into many small groups."""
        self._expected = len(self._waiting) + answered
        self._gathered.clear()
        with suppress(TimeoutError):
            async with asyncio.timeout(LINGER_SECONDS):
                await self._gathered.wait()

    def _store_group(self, calls: Sequence[Call]) -> list[Answer]:
        """Files and switches are read for each group, so a change counts from the very next call."""
        by_flow = defaultdict(list)
        for call in calls:
            by_flow[call.flow].append(call)
        answers = {flow: iter(self._store_for(flow, its_calls)) for flow, its_calls in by_flow.items()}
        return [next(answers[call.flow]) for call in calls]

    def _store_for(self, flow: str, calls: Sequence[Call]) -> list[Answer]:
        try:
            with self._worker.projects.borrow() as project:
                answers = _answers(project, self._webhooks, flow, calls)
        except Exception as error:
            if len(calls) > 1 and not _is_outage(error):
                # One event that cannot be stored must not cost the rest of its group their place.
                return [answer for call in calls for answer in self._store_for(flow, [call])]
            report("store an event", error)
            return [unavailable("The event could not be stored.") for _ in calls]
        if any(isinstance(answer, int) for answer in answers):
            self._worker.dispatcher.nudge(flow)
        return answers


def _is_outage(error: Exception) -> bool:
    return isinstance(error, OSError) or (isinstance(error, IntegrationError) and error.temporary)


def _answers(project: Project, webhooks: Webhooks, flow: str, calls: Sequence[Call]) -> list[Answer]:
    folder = project.definitions()
    webhook = webhooks.find(folder, flow, project.duties.last_definition)
    if not webhook:
        # A name that is no flow's stays out of the log: it may be a token in the wrong place.
        if flow in folder.files:
            complain(f"Refused a call to {flow}: It has no webhook, or none with sound settings.")
        else:
            complain("Refused a call to a flow that does not exist.")
        return [stranger() for _ in calls]
    verdicts = [_verdict(webhook, call) for call in calls]
    events = [verdict for verdict in verdicts if isinstance(verdict, Event)]
    if events and not project.is_on(flow):
        return [unavailable("The flow is off.") if isinstance(each, Event) else each for each in verdicts]
    runs = iter(project.duties.receive(folder, flow, events) if events else ())
    return [next(runs) if isinstance(each, Event) else each for each in verdicts]


def _verdict(webhook: Webhook, call: Call) -> Event | Refused:
    try:
        return admit(webhook, call, system_clock())
    except Refused as refused:
        complain(f"Refused a call to {call.flow}: {refused.reason}")
        return refused
    except Exception as error:  # One odd call must not cost the rest of its group their place.
        report(f"read a call to {call.flow}", error)
        return unavailable("The call could not be read.")
