"""A project's folder. The files are the truth, so each `Folder` reads them afresh."""

from functools import cached_property
from pathlib import Path
from typing import Any

from redrive.definitions import document
from redrive.definitions.integration import Definition, parse_settings
from redrive.definitions.secrets import Secrets
from redrive.definitions.section import Names, Section, Settings
from redrive.model.errors import DefinitionError, UsageError, suggest

SETTINGS_FILE = "redrive.yaml"


class ProjectSettings(Settings):
    connections: dict[str, str | dict[str, Any]] | None = None
    ledger: str | None = None
    notify: Names = ()
    public_url: str | None = None


def find_root(start: Path) -> Path:
    start = start.resolve()
    if start.is_dir():
        for folder in (start, *start.parents):
            if (folder / SETTINGS_FILE).is_file():
                return folder
    raise UsageError(
        f"There is no {SETTINGS_FILE} in {start} or above it. Start a project with: redrive init"
    )


class Folder:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.state = root / ".redrive"
        self.secrets = Secrets(root)
        # Secrets are filled in on use, so that a missing one stops only what needs it.
        self._section = document.parse(document.read_text(root / SETTINGS_FILE, SETTINGS_FILE), SETTINGS_FILE)
        self._settings = self._section.parse(ProjectSettings)

    def setting(self, key: str) -> ProjectSettings:
        """The settings with this one alone, and its secrets filled in."""
        return self.secrets.fill(self._section.split([key])[0]).parse(ProjectSettings)

    def ledger_url(self) -> str | None:
        url = self.setting("ledger").ledger
        if url and not str(url).startswith(("postgresql://", "postgres://")):
            raise self._section.error(
                "ledger must be a postgresql:// URL. Leave it out for SQLite.", "ledger"
            )
        return url

    def connection(self, name: str, used_in: Section) -> Section:
        """A connection's settings, with a bare URL given as `url`."""
        known = self._settings.connections or {}
        if name not in known:
            hint = suggest(name, known) or " Add it under connections."
            raise used_in.error(f'{SETTINGS_FILE} has no connection "{name}".{hint}', "connection")
        given = known[name]
        values = {"url": given} if isinstance(given, str) else given
        return self.secrets.fill(Section(values, SETTINGS_FILE, self._section.lines, ("connections", name)))

    @cached_property
    def files(self) -> dict[str, list[Path]]:
        """By integration name. Several files for one name is a mistake that `definition` reports."""
        files: dict[str, list[Path]] = {}
        for path in sorted((self.root / "integrations").rglob("*")):
            hidden = any(part.startswith(".") for part in path.relative_to(self.root).parts)
            if path.suffix.lower() in (".yaml", ".yml") and not hidden:
                files.setdefault(path.stem, []).append(path)
        return files

    def require(self, name: str) -> None:
        if name not in self.files:
            hint = suggest(name, self.files) or f" Describe it in integrations/{name}.yaml."
            raise UsageError(f'There is no integration "{name}".{hint}')

    def folder_of(self, name: str) -> str:
        return "/".join(self.files[name][0].relative_to(self.root).parts[1:-1])

    def definition(self, name: str) -> Definition:
        self.require(name)
        file, *others = (path.relative_to(self.root).as_posix() for path in self.files[name])
        if others:
            raise DefinitionError(f'{file} and {others[0]} both define "{name}". Rename one.')
        text = document.read_text(self.root / file, file)
        section = self.secrets.fill(document.parse(text, file))
        with self.secrets.redacting():
            return Definition(name, self.folder_of(name), text, section, parse_settings(section))
