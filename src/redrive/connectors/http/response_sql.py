"""Works out SQL over responses, as if each were a JSON record with the keys `status` and `body`."""

from collections.abc import Iterator, Sequence

import pyarrow as pa

from redrive.connectors.http.exchange import Response, body_as_json
from redrive.connectors.json_text import JsonError
from redrive.definitions.section import Section
from redrive.model.errors import IntegrationError
from redrive.model.types import Field, Form, Kind, ValueType
from redrive.values.expressions.database import ExpressionError
from redrive.values.expressions.expression import Expression
from redrive.values.reader import Reader


class _Responses:
    """A snapshot with nothing in it: responses come one by one, so none can settle how another is read."""

    fields = (Field("status", Form.TYPED, ValueType(Kind.INTEGER)), Field("body", Form.JSON))

    def scan(self, names: Sequence[str]) -> Iterator[pa.Table]:
        return iter(())

    def recall(self, topic: str) -> str | None:
        return None

    def remember(self, topic: str, decision: str) -> None:
        pass


class Query:
    def __init__(self, text: str) -> None:
        """Raises ValueError, as a setting's validator does."""
        try:
            self._expression = Expression(text, Reader(_Responses(), Section({})), text)
        except ExpressionError as error:
            raise ValueError(str(error)) from None
        except IntegrationError:
            raise ValueError("it can name only `status` and `body`, as in body.errors is null.") from None
        self.reads = self._expression.reads

    def run(self, responses: Sequence[Response]) -> list[str | Exception | None]:
        bodies: list[str | None] = [None] * len(responses)
        unreadable = {}
        for position, response in enumerate(responses if "body" in self.reads else ()):
            try:
                bodies[position] = body_as_json(response)
            except JsonError as error:
                unreadable[position] = error
        columns = {
            "status": pa.array([str(response.status) for response in responses], pa.string()),
            "body": pa.array(bodies, pa.string()),
        }
        values = self._expression.evaluate(pa.table(columns), len(responses))
        results: list[str | Exception | None] = values.text.to_pylist()
        for position, failure in values.failures.items():
            # Without the failure's own message, which may quote other people's records.
            results[position] = JsonError(f"has a value that {failure.reason}.")
        return [unreadable.get(position, result) for position, result in enumerate(results)]
