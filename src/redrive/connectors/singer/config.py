"""Give a tap its config as a file, and keep what the tap changes in it, such as a new refresh token."""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from decimal import Decimal
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import msgspec
from filelock import FileLock

from redrive.connectors.connection import Site
from redrive.connectors.private_files import save_privately
from redrive.model.errors import IntegrationError, file_trouble

_SECRET_NAME = re.compile(r"key|token|secret|passw|credential", re.IGNORECASE)
_Members = dict[str, msgspec.Raw]


def _plain(value: object) -> object:
    return msgspec.Raw(str(value)) if isinstance(value, Decimal) else str(value)


encode = msgspec.json.Encoder(decimal_format="number", enc_hook=_plain).encode


class TapConfig:
    """A replaced credential belongs to the configured one, so it outlasts an edit of other settings.

    Any other change belongs to the config as a whole, so that it cannot pass to another account.
    """

    def __init__(self, program: str, values: Mapping[str, Any], site: Site) -> None:
        self._site = site
        self._configured = msgspec.json.decode(encode(values), type=_Members)
        self._secret_keys = {key for key, value in values.items() if any(_secrets_in(value, key))}
        secrets = sorted(_secrets_in(values))
        refresh_tokens = [secret for secret in secrets if "refresh" in secret[0].lower()]
        self._has_refresh_token = bool(refresh_tokens)
        self._credentials = site.state / f"credentials-{_digest(program, refresh_tokens or secrets)}"
        self._others = site.state / f"settings-{_digest(program, dict(sorted(values.items())))}"
        self._conceal(values)

    @contextmanager
    def file(self) -> Iterator[Path]:
        """Give the config's file, and keep the changes in it however the block ends."""
        with ExitStack() as stack:
            with _keeping():
                path = self._place(stack)
                self._keep_changes(path)  # A run that was killed has left its file.
                given = self._current()
                self._conceal(json.loads(encode(given)))
                save_privately(path, encode(given))
            try:
                yield path
            finally:
                with _keeping():
                    self._keep_changes(path, given)

    def _place(self, stack: ExitStack) -> Path:
        if not (self._has_refresh_token or self._credentials.exists()):
            return Path(stack.enter_context(TemporaryDirectory(prefix="redrive-tap-")), "config.json")
        self._site.state.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Two runs that spend one refresh token at once can get the whole chain revoked.
        stack.enter_context(FileLock(self._credentials.with_suffix(".lock"), mode=0o600))
        return self._others.with_suffix(".json")

    def _current(self) -> _Members:
        return self._configured | _load(self._others) | _load(self._credentials)

    def _keep_changes(self, path: Path, given: _Members | None = None) -> None:
        before, after = given or self._current(), _load(path)
        changed = {
            key: value
            for key, value in after.items()
            if key not in before or json.loads(bytes(value)) != json.loads(bytes(before[key]))
        }
        self._conceal(json.loads(encode(changed)))
        for kept, is_secret in ((self._credentials, True), (self._others, False)):
            if own := {key: each for key, each in changed.items() if (key in self._secret_keys) == is_secret}:
                self._site.state.mkdir(mode=0o700, parents=True, exist_ok=True)
                save_privately(kept, encode(_load(kept) | own))
        path.unlink(missing_ok=True)

    def _conceal(self, values: Mapping[str, Any]) -> None:
        for _, secret in _secrets_in(values):
            if len(secret) >= 6:
                self._site.conceal(secret)


@contextmanager
def _keeping() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise IntegrationError(f"The tap's config cannot be kept: {file_trouble(error)}") from None


def _load(path: Path) -> _Members:
    """Return a file's members, or none if it is absent or a tap was ended while it wrote it."""
    with suppress(FileNotFoundError, msgspec.DecodeError, UnicodeError, RecursionError):
        return msgspec.json.decode(path.read_text("utf-8"), type=_Members)
    return {}


def _digest(*values: object) -> str:
    return hashlib.sha256(encode(values)).hexdigest()[:16]


def _secrets_in(value: Any, name: str = "") -> Iterator[tuple[str, str]]:
    """Yield each secret with the name of its key."""
    if isinstance(value, Mapping):
        for key, each in value.items():
            yield from _secrets_in(each, str(key))
    elif isinstance(value, list):
        for each in value:
            yield from _secrets_in(each, name)
    elif isinstance(value, str) and value and _SECRET_NAME.search(name):
        yield name, value
