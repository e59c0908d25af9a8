"""Mail, Slack and the rest, through Apprise, which is imported only when there is something to send."""

from __future__ import annotations

import hashlib
import logging
import re
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import unquote

from redrive.definitions.secrets import SHORTEST_SECRET

if TYPE_CHECKING:
    from apprise import NotifyBase

TIMEOUT_SECONDS = 60

_UNANSWERED = re.compile(r"read timed out|connection aborted|remotedisconnected|unexpectedly closed", re.I)


class Unsent(NamedTuple):
    why: str
    """In words that hold no part of the URL."""
    may_have_arrived: bool


def service_at(url: str) -> NotifyBase | None:
    """None if Apprise cannot use the URL."""
    import apprise

    # Apprise says why it failed only in its log, which shows tokens too. So nobody else may read that.
    log = logging.getLogger("apprise")
    log.propagate = False
    log.setLevel(logging.DEBUG)
    # Without these, chat messages would have their readers fetch Apprise's logo from the web.
    asset = apprise.AppriseAsset(app_id="Redrive", app_desc="Redrive", image_url_mask="", image_url_logo="")
    return apprise.Apprise.instantiate(url, asset=asset)


def send(url: str, title: str, text: str, *, alarming: bool = False) -> Unsent | None:
    import apprise

    if (service := service_at(url)) is None:
        return Unsent("it is not a URL that Apprise can use.", may_have_arrived=False)
    with apprise.Apprise(service).notify(
        text,
        title,
        notify_type=apprise.NotifyType.FAILURE if alarming else apprise.NotifyType.INFO,
        body_format=apprise.NotifyFormat.TEXT,
        timeout=TIMEOUT_SECONDS,
        log_level=logging.DEBUG,
    ) as result:
        if result:
            return None
        timed_out = result.status is apprise.AppriseResultStatus.TIMEOUT
        said = " ".join(
            entry.message
            for entry in result.logs()
            if entry.level not in ("DEBUG", "INFO") or entry.message.startswith("Socket Exception")
        )
    why = _without(url, " ".join(said.split())) or "Apprise gave no reason."
    return Unsent(why, timed_out or bool(_UNANSWERED.search(said)))


def label(url: str, position: int) -> str:
    """Enough to find it in its list."""
    scheme = re.match(r"(\w+)://", url)
    return f"destination {position}{f' ({scheme[1]})' if scheme else ''}"


@lru_cache(maxsize=1024)
def fingerprint(url: str, salt: str) -> str:
    """How the ledger knows a destination. A slow hash, since the URL may hold a password to guess at."""
    return hashlib.pbkdf2_hmac("sha256", url.encode(errors="replace"), salt.encode(), 50_000, 12).hex()


def _without(url: str, text: str) -> str:
    """Any part may be the secret: Slack's token stands where others have their host."""
    parts = re.split(r"[/:@?&=,]", url.partition("://")[2])
    for part in sorted({*parts, *map(unquote, parts)}, key=len, reverse=True):
        if len(part) >= SHORTEST_SECRET:
            text = re.sub(re.escape(part), "***", text, flags=re.IGNORECASE)
    return text
