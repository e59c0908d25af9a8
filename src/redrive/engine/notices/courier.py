"""Hands a message to Apprise, which is imported only when there is one."""

import logging
import re
from urllib.parse import unquote

from redrive.definitions.secrets import SHORTEST_SECRET
from redrive.engine.notices.wording import Message

TIMEOUT_SECONDS = 60

_SCHEME = re.compile(r"(\w+)://")


def send(url: str, message: Message) -> str | None:
    """Returns why it failed, in words that hold no part of the URL. None if it was sent."""
    import apprise

    # Apprise says why it failed only in its log, which shows tokens too. So we read that, and nobody else.
    own_log = logging.getLogger("apprise")
    own_log.propagate = False
    own_log.setLevel(logging.DEBUG)
    # Without these, chat messages would have their readers fetch Apprise's logo from the web.
    asset = apprise.AppriseAsset(app_id="Redrive", app_desc="Redrive", image_url_mask="", image_url_logo="")
    if not (service := apprise.Apprise.instantiate(url, asset=asset)):
        return "it is not a URL that Apprise can use."
    with apprise.Apprise(service, asset=asset).notify(
        message.body,
        message.title,
        notify_type=apprise.NotifyType.FAILURE,
        body_format=apprise.NotifyFormat.TEXT,
        timeout=TIMEOUT_SECONDS,
        log_level=logging.DEBUG,
    ) as result:
        if result:
            return None
        said = [
            entry.message
            for entry in result.logs()
            if entry.level not in ("DEBUG", "INFO") or entry.message.startswith("Socket Exception")
        ]
    return _without(url, " ".join(" ".join(said).split())) or "Apprise gave no reason."


def label(url: str, position: int) -> str:
    """Enough to find it in the list."""
    scheme = _SCHEME.match(url)
    return f"destination {position}{f' ({scheme[1]})' if scheme else ''}"


def _without(url: str, text: str) -> str:
    """Any part may be the secret: Slack's token stands where others have their host."""
    parts = re.split(r"[/:@?&=,]", url.partition("://")[2])
    for part in sorted({*parts, *map(unquote, parts)}, key=len, reverse=True):
        if len(part) >= SHORTEST_SECRET:
            text = re.sub(re.escape(part), "***", text, flags=re.IGNORECASE)
    return text
