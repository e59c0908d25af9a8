"""A project's folder. The files are the truth, so each `Folder` reads them afresh."""

from collections.abc import Collection
from datetime import UTC, datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator

from redrive.definitions import document, masking
from redrive.definitions.integration import Definition, parse_settings
from redrive.definitions.secrets import Secrets
from redrive.definitions.section import Names, Section, Settings
from redrive.definitions.units import Duration
from redrive.model.errors import DefinitionError, NotFoundError, UsageError, suggest

SETTINGS_FILE = "redrive.yaml"
TAKEOVER_AFTER = timedelta(seconds=45)

_last_sound: dict[Path, Section] = {}


def _long_enough(span: timedelta) -> timedelta:
    if not timedelta(seconds=1) <= span <= timedelta(hours=1):
        raise ValueError("it must be between 1s and 1h.")
    return span


class ProjectSettings(Settings):
    connections: dict[str, str | dict[str, Any]] | None = None
    """The systems that integrations read and write, by name: a URL, or a mapping with `url`."""
    ledger: str | None = None
    """A `postgresql://` URL, to keep the ledger there. Default: `.redrive/ledger.db`."""
    notify: Names = ()
    """The Apprise URLs that get notices, such as `mailto://…` or `slack://…`."""
    public_url: str | None = None
    """Where people reach the console, for links in notices and logins."""
    snapshots: str | dict[str, Any] | None = None
    """A folder, `s3://bucket/prefix`, or an S3 connection's settings. Default: `.redrive/snapshots`."""
    takeover_after: Annotated[Duration, AfterValidator(_long_enough)] = TAKEOVER_AFTER
    """How long a process here may be silent before others take over its runs, from `1s` to `1h`."""


def find_root(start: Path) -> Path:
    start = start.resolve()
    if start.is_dir():
        for folder in (start, *start.parents):
            if (folder / SETTINGS_FILE).is_file():
                return folder
    raise UsageError(
        f"There is no {SETTINGS_FILE} in {start} or above it. "
        "Go to your project's folder or name it with -C, or start a project with: redrive init"
    )


def modified(file: Path) -> datetime:
    """Long ago for a file that has just gone, or a link that leads nowhere."""
    try:
        return datetime.fromtimestamp(file.stat().st_mtime, UTC)
    except OSError:
        return datetime.fromtimestamp(0, UTC)


class Folder:
    differing: Collection[str] = ()
    """The definitions that are in force in another version than this folder's own."""

    def __init__(self, root: Path, *, forgiving: bool = False) -> None:
        """If `forgiving`, a broken redrive.yaml counts as it was when this process last found it sound."""
        self.root = root
        self.state = root / ".redrive"
        self.secrets = Secrets(root)
        try:
            section = document.parse(document.read_text(root / SETTINGS_FILE, SETTINGS_FILE), SETTINGS_FILE)
            # Secrets are filled in on use, so that a missing one stops only what needs it.
            section.parse(ProjectSettings)
        except DefinitionError:
            if not (forgiving and root in _last_sound):
                raise
            section = _last_sound[root]
        self.settings = _last_sound[root] = section

    def setting(self, key: str) -> ProjectSettings:
        """The settings with this one alone, and its secrets filled in."""
        return self.secrets.fill(self.settings.split([key])[0]).parse(ProjectSettings)

    def ledger_url(self) -> str | None:
        url = self.setting("ledger").ledger
        if url and not str(url).startswith(("postgresql://", "postgres://")):
            raise self.settings.error(
                "ledger must be a postgresql:// URL. Leave it out for SQLite.", "ledger"
            )
        return url

    def takeover_after(self) -> timedelta:
        return self.setting("takeover_after").takeover_after

    def snapshots(self) -> Path | Section | None:
        """The snapshot store's folder, or its bucket's settings."""
        if not (given := self.setting("snapshots").snapshots):
            return None
        if isinstance(given, str) and "://" not in given and "\0" not in given:
            return Path.home() / given[2:] if given.startswith("~/") else self.root / given
        bucket = self._with_url(given, "snapshots")
        if not str(bucket.values.get("url")).startswith("s3://"):
            raise bucket.error("snapshots must be a folder, an s3://bucket/prefix, or have such a url.")
        return bucket

    @property
    def connections(self) -> dict[str, Any]:
        """As written, by name."""
        return self.settings.values.get("connections") or {}

    def connection(self, name: str, used_in: Section) -> Section:
        """A connection's settings, with a bare URL given as `url`."""
        if name not in self.connections:
            hint = suggest(name, self.connections) or " Add it under connections."
            raise used_in.error(f'{SETTINGS_FILE} has no connection "{name}".{hint}', "connection")
        return self.secrets.fill(self._with_url(self.connections[name], "connections", name))

    def _with_url(self, given: object, *path: str) -> Section:
        values = given if isinstance(given, dict) else {"url": str(given)}
        return Section(values, SETTINGS_FILE, self.settings.lines, path)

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
            raise NotFoundError(f'There is no integration "{name}".{hint}')

    def warn_if_differing(self, name: str) -> None:
        """Says so if the file that a person has before them is not the one in force."""

    def folder_of(self, name: str) -> str:
        return "/".join(self.files[name][0].relative_to(self.root).parts[1:-1])

    def file_of(self, name: str) -> str:
        """From the project's root."""
        return self.files[name][0].relative_to(self.root).as_posix()

    def saved_at(self, name: str) -> datetime:
        return modified(self.files[name][0])

    def text(self, name: str) -> str:
        """The integration's file."""
        self.require(name)
        file, *others = (path.relative_to(self.root).as_posix() for path in self.files[name])
        if others:
            raise DefinitionError(f'{file} and {others[0]} both define "{name}". Rename one.')
        return document.read_text(self.root / file, file)

    def definition(self, name: str) -> Definition:
        text = self.text(name)
        return self.define(name, self.file_of(name), text)

    def define(self, name: str, file: str, text: str) -> Definition:
        """What this text would mean as that file, which is given from the project's root."""
        for secret in masking.secrets_in(text):
            self.secrets.conceal(secret)
        section = self.secrets.fill(document.parse(text, file))
        with self.secrets.redacting():
            return Definition(name, "/".join(file.split("/")[1:-1]), text, section, parse_settings(section))
