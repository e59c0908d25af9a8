"""What a written record gives back, such as the id that its children need."""

from contextlib import suppress

from redrive.connectors.http.endpoints import FOUND_ID
from redrive.connectors.http.exchange import Request, Response
from redrive.connectors.http.expressions import Expression
from redrive.connectors.http.finding import Match
from redrive.connectors.json_text import JsonError, scalar_text, value_at


async def returned(
    name: str, id: Expression | None, match: Match | None, request: Request, response: Response | None
) -> str | None:
    """A field of the answer; failing that, as it was sent or found, since many answers are empty."""
    if name == FOUND_ID and match:
        return match.id
    if name == FOUND_ID and id and response:
        with suppress(JsonError):
            return await id.value(response)
        return None
    try:
        answered = response.document() if response else None
    except JsonError:
        return None  # The answer may hold another value than the one that was sent.
    for document in (answered, request.body, match.item if match else None):
        with suppress(JsonError):
            if document and (text := scalar_text(value_at(document, name))) is not None:
                return text
    return None
