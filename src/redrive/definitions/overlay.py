"""A folder as it would be with some of its definitions in another version."""

from datetime import datetime
from pathlib import Path

from redrive.definitions.folder import Folder


class Overlay(Folder):
    """It reads nothing anew, and gathers the secrets to redact together with the folder under it."""

    def __init__(self, under: Folder, files: dict[str, list[Path]]) -> None:
        self.under = under
        self.files = files
        self.root = under.root
        self.state = under.state
        self.secrets = under.secrets
        self.settings = under.settings
        self.differing = under.differing


class Supposed(Overlay):
    """As if one integration's file held this text."""

    def __init__(self, under: Folder, name: str, path: Path, text: str) -> None:
        super().__init__(under, under.files | {name: [path]})
        self._name = name
        self._text = text

    def saved_at(self, name: str) -> datetime:
        return self.under.saved_at(name) if name in self.under.files else super().saved_at(name)

    def text(self, name: str) -> str:
        return self._text if name == self._name else self.under.text(name)
