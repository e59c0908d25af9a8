"""A JSON API as a target: one request for each record."""

import asyncio
import hashlib
from collections.abc import Mapping, Sequence
from concurrent.futures import wait
from typing import Any

import pyarrow as pa

from redrive.connectors.http import locations
from redrive.connectors.http.client import Client
from redrive.connectors.http.dispatch import Dispatch
from redrive.connectors.http.endpoints import FOUND_ID, Find, TargetSettings
from redrive.connectors.http.finding import matches_in
from redrive.connectors.http.journal import recover
from redrive.connectors.http.paths import Unsendable
from redrive.connectors.http.sender import Sender
from redrive.connectors.http.verdicts import Streak
from redrive.connectors.json_text import JsonError, scalar_text, value_at
from redrive.definitions.section import Section
from redrive.model.destinations import Identification
from redrive.model.errors import IntegrationError
from redrive.model.location import Location
from redrive.model.outcomes import Outcomes
from redrive.model.target import Shape, Target, Write
from redrive.model.waiting import wait_for_all

_Row = tuple[str | None, ...]


class HttpTarget(Target):
    takes_partial_rows = True

    def __init__(
        self, client: Client, section: Section, *, dry_run: bool, model: type[TargetSettings] = TargetSettings
    ) -> None:
        self._client = client
        self._section = section
        self._settings = settings = section.parse(model)
        self._dry_run = dry_run
        self._streak = Streak()
        self._written: dict[str, Outcomes] = {}
        main = settings.create or settings.update or settings.delete or settings.find or settings
        self.name = f"{client.host} {main.path.label}"
        self._location = locations.of_path(client.location, main.path)
        self.smallest_batch = 4 * client.concurrency

    def identity(self) -> str:
        return f"{self._client.base.scheme}://{self._client.host}"

    def location(self) -> Location:
        return self._location

    def identify(self, *, ask: bool, create: bool = False) -> Identification:
        path = self._client.base.raw_path.rstrip("/")  # It may hold a secret.
        return Identification(root=hashlib.sha256(path.encode()).hexdigest()[:16] if path else "")

    def describe(self) -> Shape:
        note = f"Nothing was written to {self.name}, so what the API would refuse or answer is not known."
        return Shape(open=True, wants=self._settings.parts, notes=(note,) if self._dry_run else ())

    def write(self, write: Write) -> Outcomes:
        if lacking := self._settings.lacks(write.operation):
            keys = " and ".join(f"`{key}:`" for key in lacking)
            raise IntegrationError(
                f"{self._section.where()}: to {write.operation}, this target needs {keys}."
            )
        if write.id not in self._written:
            self._written[write.id] = self._dispatch(write)
        return self._written[write.id]

    def settle(self, write_id: str, log: Sequence[Any]) -> Outcomes | None:
        return recover(log)

    def forget(self, write_ids: Sequence[str]) -> None:
        for write_id in write_ids:
            self._written.pop(write_id, None)

    def find(self, match: pa.Table, returning: Sequence[str]) -> pa.Table:
        find = self._settings.find
        if find is None or set(find.path.parts) != set(match.column_names):
            parts = " and ".join(f"{{{name}}}" for name in match.column_names)
            raise IntegrationError(f"{self._section.where()}: this lookup needs a `find:` path with {parts}.")
        texts = match.cast(pa.schema([(name, pa.string()) for name in match.column_names]))
        paths = [_path_or_none(find, values) for values in texts.to_pylist()]
        found = self._client.run(self._find_all(find, set(filter(None, paths)), returning))
        hits = [(position, row) for position, path in enumerate(paths) if path for row in found[path]]
        columns = [pa.array([row[index] for _, row in hits], pa.string()) for index in range(len(returning))]
        positions = pa.array([position for position, _ in hits], pa.int64())
        return pa.table([positions, *columns], names=["position", *returning])

    def _sender(self, write: Write) -> Sender:
        return Sender(self._client, self._settings, write, dry_run=self._dry_run)

    def _dispatch(self, write: Write) -> Outcomes:
        dispatch = Dispatch(write, self._sender(write), self._streak, self._client.concurrency)
        running = self._client.start(dispatch.run())
        try:
            wait_for_all([running])
            return running.result()
        except (KeyboardInterrupt, SystemExit):
            self._client.start(dispatch.interrupt())
            wait([running])
            raise

    async def _find_all(
        self, find: Find, paths: set[str], returning: Sequence[str]
    ) -> Mapping[str, list[_Row]]:
        found = {}

        async def work() -> None:
            while paths:
                path = paths.pop()
                response = await self._client.read(self._client.url(path), find.label, may_be_absent=True)
                found[path] = [
                    tuple(id if name == FOUND_ID else scalar_text(value_at(item, name)) for name in returning)
                    for id, item in await matches_in(response, find)
                ]

        try:
            await asyncio.gather(*(work() for _ in range(self._client.concurrency)))
        except JsonError as error:
            raise IntegrationError(f"The answer to {find.label} {error} Check `find:`.") from None
        finally:
            paths.clear()
        return found


def _path_or_none(find: Find, values: Mapping[str, str | None]) -> str | None:
    try:
        return find.path.fill(values)
    except Unsendable:
        return None
