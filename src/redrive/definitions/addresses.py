"""Turns the URLs and paths that a person types into those that a project keeps."""

import os
import re
from collections.abc import Container
from dataclasses import dataclass
from itertools import chain, count
from pathlib import Path
from urllib.parse import unquote

from dotenv import dotenv_values, set_key

from redrive.definitions import document, rewriting
from redrive.definitions.folder import SETTINGS_FILE, Folder
from redrive.model.errors import UsageError

_SQLITE = "sqlite:///"
_VARIABLE = re.compile(r"\$\{(\w+)\}")
_IN_USER_PART = re.compile(r"([\w+]+://[^/:]*):(.*)(@[^@]*)", re.DOTALL)
_IN_QUERY = re.compile(r"(.*[?&]password=)([^&]*)(.*)", re.DOTALL)


@dataclass(frozen=True)
class _Address:
    """A URL, cut around its password."""

    before: str
    password: str = ""
    after: str = ""
    in_query: bool = False

    @classmethod
    def of(cls, url: str) -> "_Address":
        if match := _IN_QUERY.fullmatch(url):
            return cls(match[1], match[2], match[3], in_query=True)
        if match := _IN_USER_PART.fullmatch(url):
            return cls(match[1], match[2], match[3])
        return cls(url)

    @property
    def place(self) -> str:
        return self.before + self.after

    @property
    def secret(self) -> str:
        """As .env holds it. Only the user part of a URL is escaped again on use."""
        return self.password if self.in_query else unquote(self.password)

    @property
    def variable(self) -> str | None:
        match = _VARIABLE.fullmatch(self.password)
        return match[1] if match else None

    def using(self, variable: str) -> str:
        return f"{self.before}{'' if self.in_query else ':'}${{{variable}}}{self.after}"


def from_root(root: Path, typed: Path) -> str:
    """A path that starts in the current folder, as seen from the project's root."""
    path = typed.expanduser()
    if path.is_absolute():
        return path.as_posix()
    return Path(os.path.relpath(path.parent.resolve() / path.name, root.resolve())).as_posix()


def connection_for(folder: Folder, url: str, spare: str | None = None) -> str:
    """The name of the project's connection to a URL, which is added if there is none.

    A new one may take the name, and the password's variable, of the `spare` connection.
    """
    root, known = folder.root, folder.connections
    here = Folder(root)  # On several machines, its connections may differ from those in force.
    if url in known:
        if url in here.connections and f"connections/{url}" in folder.differing:
            raise UsageError(
                f'This folder\'s connection "{url}" is not the one in force, which would get the records. '
                f"Give the target's URL, or first run: redrive publish connections/{url}"
            )
        return url
    if "://" not in url:
        raise UsageError(
            "The target must be a connection's name, or a URL such as sqlite:///shop.db "
            "or postgresql://user@host/shop."
        )
    if url.startswith(_SQLITE) and url != _SQLITE:
        url = _SQLITE + from_root(root, Path(url.removeprefix(_SQLITE)))
    address = _Address.of(url)
    for name, settings in known.items():
        other = _Address.of(settings if isinstance(settings, str) else str(settings.get("url")))
        if other.place == address.place and _adopt(root, other, address):
            return name
    name = _unused(_name_for(address), {*known, *here.connections} - {spare})
    if address.password and not address.variable:
        variable = _unused(f"{name.upper()}_PASSWORD", _variables_in_use(folder, here, spare))
        _keep_secret(root, variable, address.secret)
        url = address.using(variable)
    set_connection(root, name, url)
    return name


def set_connection(root: Path, name: str, url: str | None) -> None:
    """None takes it out."""
    text = document.read_text(root / SETTINGS_FILE, SETTINGS_FILE)
    changed = rewriting.put(text, SETTINGS_FILE, ("connections", name), url or rewriting.ABSENT)
    rewriting.save(root / SETTINGS_FILE, changed)


def _variables_in_use(folder: Folder, here: Folder, spare: str | None) -> set[str]:
    connections = folder.connections | here.connections
    freed = _VARIABLE.findall(connections.pop(spare)) if spare else []
    stored = dotenv_values(here.root / ".env", interpolate=False).keys() - freed
    named = _VARIABLE.findall(str({**here.settings.values, "connections": connections}))
    return {*os.environ, *stored, *named}


def _adopt(root: Path, known: _Address, typed: _Address) -> bool:
    """Whether a known connection can serve. A password that is typed anew replaces the one in .env."""
    if not typed.password or typed.secret == known.secret:
        return True
    if not known.variable or typed.variable:
        return False
    if known.variable in os.environ:
        return os.environ[known.variable] == typed.secret
    _keep_secret(root, known.variable, typed.secret)
    return True


def _keep_secret(root: Path, variable: str, secret: str) -> None:
    rewriting.ignore_in_git(root, ".env")
    file = root / ".env"
    file.touch(mode=0o600)
    file.chmod(0o600)
    set_key(file.resolve(), variable, secret)


def _name_for(address: _Address) -> str:
    """After the database, or failing that the kind of system."""
    scheme, _, rest = address.place.partition("://")
    database = Path(rest.partition("?")[0].partition("/")[2]).stem
    name = re.sub(r"[^a-z0-9]+", "_", database.lower()).strip("_")
    return name if name[:1].isalpha() else re.sub(r"\W+", "_", scheme)


def _unused(name: str, taken: Container[str]) -> str:
    return next(each for each in chain([name], (f"{name}_{n}" for n in count(2))) if each not in taken)
