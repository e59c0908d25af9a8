"""One try at writing one record: look first if asked to, send, and read the answer."""

import hashlib
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Protocol

from redrive.connectors.http.bodies import Bodies
from redrive.connectors.http.client import Client, Watch
from redrive.connectors.http.endpoints import FOUND_ID, Endpoint, Find, TargetSettings
from redrive.connectors.http.exchange import MULTI_STATUS, Answer, NoAnswer, Request, Response
from redrive.connectors.http.expressions import holds
from redrive.connectors.http.finding import Match, matches_in
from redrive.connectors.http.paths import Unsendable
from redrive.connectors.http.returning import returned
from redrive.connectors.http.verdicts import (
    Verdict,
    changed_since_unknown,
    failure,
    fault_of,
    may_still_apply,
    still_creating,
    unclear,
)
from redrive.connectors.json_text import JsonError
from redrive.model.outcomes import Outcome, quote
from redrive.model.statuses import ErrorKind
from redrive.model.target import Operation, Write


class WatchFor(Protocol):
    def __call__(self, position: int, *, safe: bool, memo: str) -> Watch: ...


@dataclass(frozen=True)
class _Found:
    match: Match | None
    memo: str
    path: str


class Sender:
    def __init__(self, client: Client, settings: TargetSettings, write: Write, *, dry_run: bool) -> None:
        self._client = client
        self._settings = settings
        self._write = write
        self._dry_run = dry_run
        self._bodies = Bodies(write.columns, write.rows)
        self._creating: set[str] = set()
        """The `find` paths of creates that timed out. For these, finding nothing proves nothing yet."""
        self._parts = {part: write.rows[f"{{{part}}}"].to_pylist() for part in settings.parts}
        self._keys = [write.rows[name].to_pylist() for name in write.key]
        endpoint = settings.finder(write.operation) or settings.endpoint(write.operation, exists=True)
        if not write.key and endpoint and not (isinstance(endpoint, Endpoint) and endpoint.method == "POST"):
            self._keys = [self._parts[part] for part in endpoint.path.parts]

    def key(self, position: int) -> Hashable | None:
        """Equal for records that may be one and the same to the API, which may well ignore case."""
        values = [column[position] for column in self._keys]
        return tuple(str(value).casefold() for value in values) if values and None not in values else None

    def back_off(self, throttle: Response, tries: int) -> None:
        self._client.back_off(throttle, tries)

    async def attempt(self, position: int, watch_for: WatchFor) -> Verdict:
        """Raises Unsendable if the record is refused without a request that has effects."""
        settings, operation = self._settings, self._write.operation
        values = {part: column[position] for part, column in self._parts.items()}
        find = settings.finder(operation)
        found = await self._look(find, position, values) if find else None
        if isinstance(found, Verdict):
            return found
        match = found.match if found else None
        endpoint = settings.endpoint(operation, exists=found is None or match is not None)
        if endpoint is None:
            return Verdict() if operation is Operation.DELETE else Verdict(_no_match(values))
        if match:
            values[FOUND_ID] = match.id
        elif found and found.path in self._creating:
            return still_creating(endpoint.label)
        request, key = self._request(endpoint, position, values)
        # Looking first is safe for as long as it looks in the same place, whatever is then sent.
        memo = found.memo if found else self._unchanged(position, key)
        if self._dry_run:
            return await self._passed(match, request, None)
        repeatable = settings.idempotent or endpoint.method not in ("POST", "PATCH")
        safe = bool(found) or repeatable
        answer = await self._client.send(request, watch_for(position, safe=safe, memo=memo))
        if found and not (match or repeatable) and may_still_apply(answer, settings.retry_on):
            self._creating.add(found.path)
        if refusal := await self._refusal(answer, endpoint, safe, memo):
            return refusal
        try:
            return await self._passed(match, request, answer)
        except JsonError as error:
            message = f"The answer to {endpoint.label} {error}"
            return unclear("has an answer that is not text", message, safe=safe, memo=memo)

    async def _look(self, find: Find, position: int, values: Mapping[str, str | None]) -> _Found | Verdict:
        path = find.path.fill(values)
        memo = self._unchanged(position, self._digest(position, "GET", path, None))
        answer = await self._client.send(Request("GET", self._client.url(path)))
        if isinstance(answer, NoAnswer) or not (answer.ok or answer.status == 404):
            message = f"{find.label} {self._client.wording.of(answer)}"
            return failure(answer, message, safe=True, retry_on=self._settings.retry_on, memo=None)
        try:
            matches = await matches_in(answer, find)
        except JsonError as error:
            message = f"The answer to {find.label} {error} Check `find:`."
            return Verdict(Outcome("cannot be looked for", message))
        if len(matches) > 1:
            message = f"{find.label} finds {len(matches)} records for {_shown(values)}. It must find one."
            return Verdict(Outcome("matches several records", message))
        return _Found(matches[0] if matches else None, memo, path)

    def _request(
        self, endpoint: Endpoint, position: int, values: Mapping[str, str | None]
    ) -> tuple[Request, str]:
        write, path = self._write, endpoint.path.fill(values)
        body, headers = None, {}
        if endpoint.method != "DELETE":
            updates = write.operation is not Operation.INSERT and endpoint is not self._settings.create
            body = self._bodies.of(position, without_nulls=write.keep_on_null and updates)
            headers["Content-Type"] = "application/json"
        key = headers["Idempotency-Key"] = self._digest(position, endpoint.method, path, body)
        return Request(endpoint.method, self._client.url(path), body, headers), key

    def _digest(self, position: int, method: str, path: str, body: bytes | None) -> str:
        """Shaped as a UUID, which some APIs insist on."""
        client = self._client
        line = f"{self._write.record_id(position)}\0{method} {client.host}{client.base.raw_path} {path}\0"
        h = hashlib.sha256(line.encode() + (body or b"")).hexdigest()
        return f"{h[:8]}-{h[8:12]}-4{h[13:16]}-8{h[17:20]}-{h[20:32]}"

    def _unchanged(self, position: int, memo: str) -> str:
        if self._write.memos.get(position, memo) != memo:
            raise Unsendable(changed_since_unknown())
        return memo

    async def _refusal(self, answer: Answer, endpoint: Endpoint, safe: bool, memo: str) -> Verdict | None:
        settings, success = self._settings, self._settings.success
        if isinstance(answer, Response):
            if answer.status in (404, 410) and self._write.operation is Operation.DELETE:
                return None
            if answer.status == MULTI_STATUS and success is None:
                message = (
                    f"{endpoint.label} {self._client.wording.of(answer)} Only its body says whether it "
                    "worked, so set `success:`, such as `body.errors is null`."
                )
                return unclear("was answered 207, and there is no `success:`", message, safe=safe, memo=memo)
            if answer.ok and success is None:
                return None
            # A 404 has no `body.errors` either, so only a condition on the status can accept one.
            if success and (answer.ok or (success.reads_status and fault_of(answer) is None)):
                try:
                    if await holds(success, answer):
                        return None
                except JsonError as error:
                    if answer.ok:
                        return Verdict(_unjudged(f"The answer to {endpoint.label} {error}", memo))
        message = f"{endpoint.label} {self._client.wording.of(answer)}"
        if isinstance(answer, Response) and answer.ok:
            return Verdict(Outcome("does not meet `success:`", f"{message} That does not meet `success:`."))
        return failure(answer, message, safe=safe, retry_on=settings.retry_on, memo=memo)

    async def _passed(self, match: Match | None, request: Request, answer: Answer | None) -> Verdict:
        id, response = self._settings.id, answer if isinstance(answer, Response) else None
        output = []
        for name in self._write.returning:
            output.append(await returned(name, id, match, request, response))
        return Verdict(output=tuple(output))


def _shown(values: Mapping[str, str | None]) -> str:
    return ", ".join(f"{part} {quote(value)}" for part, value in values.items())


def _no_match(values: Mapping[str, str | None]) -> Outcome:
    return Outcome("matches no record", f"The target has no record to update with {_shown(values)}.")


def _unjudged(problem: str, memo: str) -> Outcome:
    message = f"{problem} So `success:` cannot tell whether it was applied. Look in the target."
    return Outcome("has an answer that `success:` cannot read", message, kind=ErrorKind.IN_DOUBT, memo=memo)
