"""One stream of a Singer tap as a source."""

import os
import shlex
import shutil
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, Literal

import msgspec
from pydantic import BeforeValidator, Field

from redrive.connectors.connection import Connection, Site
from redrive.connectors.json_records import pieces_of
from redrive.connectors.json_text import JsonError, members_of, scalar_text
from redrive.connectors.singer.catalog import Selected, select
from redrive.connectors.singer.config import TapConfig, encode
from redrive.connectors.singer.process import TapProcess
from redrive.connectors.singer.versions import Versions
from redrive.definitions.section import Section, Settings
from redrive.model.errors import IntegrationError
from redrive.model.outcomes import quote
from redrive.model.source import Capture, Piece, Source, Tracking

_TAIL_LINES = 8
_DELETED_AT = "_sdc_deleted_at"


class _Message(msgspec.Struct):
    type: str
    stream: str | None = None
    record: msgspec.Raw = msgspec.Raw(b"null")
    value: msgspec.Raw = msgspec.Raw(b"null")
    version: msgspec.Raw = msgspec.Raw(b"null")


class _Marked(msgspec.Struct):
    deleted_at: msgspec.Raw = msgspec.field(default=msgspec.Raw(b"null"), name=_DELETED_AT)


class _NotAMessage(Exception):
    """Its text is the line that the tap printed."""


_MESSAGE = msgspec.json.Decoder(_Message)
_MARKED = msgspec.json.Decoder(_Marked)


def _words(command: object) -> object:
    return shlex.split(command) if isinstance(command, str) else command


class SingerSettings(Settings):
    singer: Annotated[list[str], BeforeValidator(_words), Field(min_length=1)]
    """The tap's command, as text or as a list of words."""
    config: dict[str, Any] = Field(default_factory=dict)
    """The tap's own settings."""
    stream: str
    """The stream to read."""
    cursor: bool | str = True
    """Whether the tap's state is kept; or the replication key, for a tap that wants to be told one."""
    catalog_option: Literal["--catalog", "--properties"] = "--catalog"
    """How the tap is given its catalog. Older taps take `--properties`."""


class SingerSource:
    kind = "singer"
    gathers = False

    def __init__(self, settings: SingerSettings, site: Site) -> None:
        self._settings = settings
        self._root = site.root
        self._redact = site.redact
        self._name = f"The tap {Path(settings.singer[0]).name}"
        self._selected: Selected | None = None
        self.tracking = Tracking(
            f"{self._name} {settings.stream}", keeps_state=settings.cursor is not False, tombstone=_DELETED_AT
        )
        self._config = TapConfig(Path(settings.singer[0]).name, settings.config, site)

    def check(self) -> None:
        self._command()

    def key(self) -> tuple[str, ...]:
        return self._selection().key

    def read(self, capture: Capture) -> Iterator[Piece]:
        selected = self._selection()
        # The folder is private to this user, and so are the files in it.
        with TemporaryDirectory(prefix="redrive-tap-") as folder:
            options = [self._settings.catalog_option, _save(folder, "catalog.json", selected.catalog)]
            if capture.since is not None:
                options += ["--state", _save(folder, "state.json", msgspec.Raw(capture.since))]
            try:
                with self._running(options) as tap:
                    records = self._records(tap, selected.names, capture)
                    yield from pieces_of(records, f"stream {self._settings.stream}")
            except _NotAMessage as line:  # Caught out here, where the tap's stderr is complete.
                what = f"printed {quote(self._redact(str(line)))}, which is not a Singer message"
                raise self._failure(what, tap) from None
            self._require_success(tap)

    def _command(self) -> list[str]:
        program, *arguments = self._settings.singer
        # A tap that is installed beside Redrive is found even when that environment is not active.
        search = os.pathsep.join([*os.get_exec_path(), sysconfig.get_path("scripts")])
        wanted = self._root / os.path.expanduser(program) if os.sep in program else program  # noqa: PTH111
        if found := shutil.which(wanted, path=search):
            return [str(found), *arguments]
        raise IntegrationError(f"{self._name} was not found. Install it, or give its path as `singer:`.")

    @contextmanager
    def _running(self, options: list[str]) -> Iterator[TapProcess]:
        command = self._command()
        with (
            self._config.file() as config,
            TapProcess([*command, "--config", str(config), *options], self._root) as tap,
        ):
            yield tap

    def _selection(self) -> Selected:
        self._selected = self._selected or self._discover()
        return self._selected

    def _discover(self) -> Selected:
        cursor = self._settings.cursor if isinstance(self._settings.cursor, str) else None
        with self._running(["--discover"]) as tap:
            discovered = b"".join(tap.lines())
        self._require_success(tap)
        try:
            return select(discovered, self._settings.stream, self._name, cursor)
        except ValueError:
            raise self._failure("did not print a catalog for --discover", tap) from None

    def _records(self, tap: TapProcess, names: set[str], capture: Capture) -> Iterator[bytes]:
        others, mentioned, versions = set(), False, Versions(capture.replaces)
        for line in tap.lines():
            if line.isspace():
                continue
            message = _parse(line)
            if message is None:
                raise _NotAMessage(line.decode(errors="replace").strip())
            kind, is_ours = message.type.upper(), message.stream in names
            mentioned |= is_ours
            if kind == "BATCH":
                raise IntegrationError(f"{self._name} sent a file of records. Remove its batch_config.")
            if kind == "STATE" and bytes(message.value) != b"null":
                capture.bookmark(self._state(message))
            elif kind == "RECORD" and is_ours:
                if versions.admits(bytes(message.version)):
                    yield _without_blanks(bytes(message.record))
            elif kind == "ACTIVATE_VERSION" and is_ours:
                versions.activate(bytes(message.version))
            elif kind == "RECORD" and message.stream not in others:
                others.add(message.stream)
                capture.note(
                    f"{self._name} also sent the stream {quote(message.stream)}, which was left out."
                )
        if not mentioned and self._settings.catalog_option == "--catalog":
            # A tap that looks only for the older option selects nothing, and exits as if all were well.
            capture.note(
                f"{self._name} sent nothing of the stream {quote(self._settings.stream)}, not even its "
                "schema. If it is an older tap, set `catalog_option: --properties`."
            )

    def _state(self, message: _Message) -> str:
        try:
            return bytes(message.value).decode()
        except UnicodeError:
            raise IntegrationError(f"{self._name} sent a state that is not UTF-8 text.") from None

    def _require_success(self, tap: TapProcess) -> None:
        if code := tap.exit_code:
            raise self._failure(
                f"exited with code {code}" if code > 0 else f"was ended by signal {-code}", tap
            )

    def _failure(self, what: str, tap: TapProcess) -> IntegrationError:
        lines = self._redact(tap.stderr).strip().splitlines()[-_TAIL_LINES:]
        tail = "".join(f"\n  {''.join(filter(str.isprintable, line[:400]))}" for line in lines)
        return IntegrationError(f"{self._name} {what}.{' Its log ends:' if tail else ''}{tail}")


class SingerConnection(Connection):
    def __init__(self, site: Site) -> None:
        self._site = site

    def source(self, settings: Section) -> Source:
        return SingerSource(settings.parse(SingerSettings), self._site)

    def check(self) -> None:
        """There is nothing to reach: each source names its own tap."""


def connect(settings: Section, site: Site) -> Connection:
    return SingerConnection(site)


def _parse(line: bytes) -> _Message | None:
    try:
        return _MESSAGE.decode(line)
    except (msgspec.DecodeError, RecursionError, UnicodeError):
        pass
    # Python taps print NaN and half surrogate pairs, which should fail one record and not the run.
    try:
        members = dict(members_of(line) or ())
        kind, stream = scalar_text(members.get("type")), scalar_text(members.get("stream"))
    except JsonError:
        return None
    record, value, version = (
        msgspec.Raw(members.get(key, b"null")) for key in ("record", "value", "version")
    )
    return _Message(kind, stream, record, value, version) if kind else None


def _without_blanks(record: bytes) -> bytes:
    """Take the nulls out of a deletion, in which they stand for values that the tap no longer knows."""
    with suppress(msgspec.DecodeError, RecursionError, UnicodeError):
        if _DELETED_AT.encode() in record and bytes(_MARKED.decode(record).deleted_at) not in (
            b"null",
            b'""',
        ):
            members = msgspec.json.decode(record, type=dict[str, msgspec.Raw])
            return encode({key: value for key, value in members.items() if bytes(value) != b"null"})
    return record


def _save(folder: str, name: str, content: object) -> str:
    path = Path(folder, name)
    path.touch(0o600)
    path.write_bytes(encode(content))
    return str(path)
