"""Turns a call to a webhook into an event, or refuses it."""

import hashlib
import hmac
from datetime import datetime

from redrive.access import bodies, signatures
from redrive.access.calls import Call, stranger
from redrive.connectors.json_text import scalar_text, value_at
from redrive.definitions.webhook import Sender, Webhook
from redrive.model.events import Event

_USUAL_HEADERS = ("webhook-id", "idempotency-key")
"""In this order, because the first is covered by its signature."""
_DELIVERY_HEADERS: dict[Sender | None, tuple[str, ...]] = {
    Sender.GITHUB: ("x-github-delivery", *_USUAL_HEADERS),
    Sender.SHOPIFY: ("x-shopify-webhook-id", *_USUAL_HEADERS),
}


def admit(webhook: Webhook, call: Call, now: datetime) -> Event:
    """The body is not looked into until the caller has proved itself."""
    # Digests have one length, so the time that this takes does not tell the token's either.
    if not hmac.compare_digest(_digest(call.token), _digest(webhook.token or "")):
        raise stranger("Its token is wrong." if call.token else "Its URL has no token.")
    if webhook.secret:
        signatures.verify(webhook, webhook.secret, call, now)
    body = bodies.as_object(call, "payload" if webhook.scheme is Sender.GITHUB else None)
    return Event(body, _delivery(webhook, call, body))


def _delivery(webhook: Webhook, call: Call, body: bytes) -> str | None:
    if webhook.delivery_header:
        return call.headers.get(webhook.delivery_header) or None
    if webhook.scheme is Sender.STRIPE:  # It has no such header, and repeats the event's own id.
        return scalar_text(value_at(body, "id")) or None
    names = _DELIVERY_HEADERS.get(webhook.scheme, _USUAL_HEADERS)
    return next(filter(None, map(call.headers.get, names)), None)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()
