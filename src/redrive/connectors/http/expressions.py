"""Expressions over a response's `status` and `body`."""

import asyncio
import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from pydantic import PlainValidator

from redrive.connectors.http.exchange import Response
from redrive.connectors.json_text import JsonError, scalar_text, value_at

if TYPE_CHECKING:
    from redrive.connectors.http.response_sql import Query

_PLAIN_PATH = re.compile(r"body(?:\.[A-Za-z_]\w*|\[-?[0-9]+\])*")
_TRUTH = {"true": True, "1": True, "false": False, "0": False}


@dataclass(frozen=True)
class BodyPath:
    """`body.results[1].id`. Most expressions are no more than this, and need no SQL."""

    text: str
    steps: tuple[str, ...]
    reads_status = False

    async def value(self, response: Response) -> str | None:
        return scalar_text(value_at(response.document(), ".".join(self.steps)))


class Formula:
    """Any other expression. A query takes as long as several requests, so answers that come together
    are worked out together."""

    def __init__(self, text: str, query: "Query") -> None:
        self.text = text
        self.reads_status = "status" in query.reads
        self._query = query
        self._waiting: list[tuple[Response, asyncio.Future[str | None]]] = []

    async def value(self, response: Response) -> str | None:
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._work_out)
        self._waiting.append((response, loop.create_future()))
        return await self._waiting[-1][1]

    def _work_out(self) -> None:
        waiting, self._waiting = [each for each in self._waiting if not each[1].cancelled()], []
        try:
            results = self._query.run([response for response, _ in waiting])
        except Exception as error:  # Raised in those who wait, who would otherwise wait for ever.
            results = [error] * len(waiting)
        for (_, future), result in zip(waiting, results, strict=True):
            if isinstance(result, Exception):
                future.set_exception(result)
            else:
                future.set_result(result)


def _parse(value: object) -> BodyPath | Formula:
    text = str(value).strip()
    if not _PLAIN_PATH.fullmatch(text):
        from redrive.connectors.http.response_sql import Query  # It loads DuckDB.

        return Formula(text, Query(text))
    steps = tuple(re.findall(r"-?\w+", text)[1:])
    if "0" in steps:
        raise ValueError("lists count from 1, so the first item is [1].")
    return BodyPath(text, steps)


Expression = Annotated[BodyPath | Formula, PlainValidator(_parse)]
"""Its `value` raises JsonError for a response that it cannot be worked out on."""


async def holds(condition: Expression, response: Response) -> bool:
    truth = _TRUTH.get((await condition.value(response) or "false").lower())
    if truth is None:
        raise JsonError(f"makes {condition.text} neither true nor false.")
    return truth
