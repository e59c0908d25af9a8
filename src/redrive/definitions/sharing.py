"""What machines share: each integration's file, each connection, `notify` and `public_url`."""

import logging
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

import msgspec

from redrive.definitions import document
from redrive.definitions.folder import SETTINGS_FILE, Folder, modified
from redrive.definitions.overlay import Overlay
from redrive.definitions.section import Section
from redrive.model.errors import DefinitionError, NotFoundError

_SHARED_SETTINGS = ("notify", "public_url")
_JSON = msgspec.json.Encoder(decimal_format="number", enc_hook=lambda numeral: msgspec.Raw(str(numeral)))

log = logging.getLogger("redrive.definitions")


@dataclass(frozen=True)
class Entry:
    """Known by an integration's name, or as `connections/NAME` or `settings/KEY`."""

    file: str
    text: str
    """Of a setting: what redrive.yaml would be with nothing else in it."""
    error: str | None
    """Why there is no text."""
    saved_at: datetime


def is_setting(name: str) -> bool:
    return "/" in name


def entries(folder: Folder) -> dict[str, Entry]:
    found = {}
    for name in folder.files:
        try:
            text, error = folder.text(name), None
        except DefinitionError as unreadable:
            text, error = "", str(unreadable)
        found[name] = Entry(folder.file_of(name), text, error, folder.saved_at(name))
    saved_at = modified(folder.root / SETTINGS_FILE)
    for name, values in _settings(folder).items():
        found[name] = Entry(SETTINGS_FILE, _JSON.encode(values).decode(), None, saved_at)
    return found


def _settings(folder: Folder) -> dict[str, dict[str, Any]]:
    values = folder.settings.values
    return {
        **{f"connections/{name}": {"connections": {name: each}} for name, each in folder.connections.items()},
        **{f"settings/{key}": {key: values[key]} for key in _SHARED_SETTINGS if key in values},
    }


class SharedFolder(Overlay):
    """The definitions that are in force on all machines, with this machine's secrets."""

    def __init__(self, folder: Folder, shared: Mapping[str, Entry], differing: Collection[str]) -> None:
        """`differing` are those that this folder has in another version, or alone, or not at all."""
        files = {name: [folder.root / each.file] for name, each in shared.items() if not is_setting(name)}
        super().__init__(folder, files)
        self._shared, self.differing = shared, differing
        values = {key: each for key, each in folder.settings.values.items() if key not in _SHARED_SETTINGS}
        own, connections = _settings(folder), {}
        for name in filter(is_setting, shared):
            part = document.parse(shared[name].text, SETTINGS_FILE).values if name in differing else own[name]
            connections.update(part.get("connections", {}))
            values.update(part)
        self.settings = replace(folder.settings, values=values | {"connections": connections})

    def warn_if_differing(self, name: str) -> None:
        if name in self.differing and name in self.under.files and name in self.files:
            log.warning(
                "%s runs as it was published, and not as this folder has it. "
                "To put this folder's version in force: redrive publish %s",
                *(name, name),
            )
        text = self._shared[name].text if name in self._shared else ""
        for each in self.under.connections.keys() & self.connections.keys():
            if f"connections/{each}" in self.differing and re.search(rf"\b{re.escape(each)}\b", text):
                log.warning(
                    'The connection "%s" is used as it was published, and not as this folder has it. '
                    "To put this folder's version in force: redrive publish connections/%s",
                    *(each, each),
                )

    def require(self, name: str) -> None:
        if name in self.under.files and name not in self.files:
            raise NotFoundError(
                f"{self.under.file_of(name)} is not published. With the ledger on PostgreSQL, a definition "
                "is in force only once you publish it: redrive publish"
            )
        super().require(name)

    def connection(self, name: str, used_in: Section) -> Section:
        if name in self.under.connections and name not in self.connections:
            message = (
                f'the connection "{name}" is not published. To do so: redrive publish connections/{name}'
            )
            raise used_in.error(message, "connection")
        return super().connection(name, used_in)

    def saved_at(self, name: str) -> datetime:
        return self._shared[name].saved_at

    def text(self, name: str) -> str:
        self.require(name)
        if error := self._shared[name].error:
            raise DefinitionError(error)
        return self._shared[name].text
