"""What `Project.editor` answers with. As JSON, each is an object with exactly these fields."""

from dataclasses import dataclass, field
from typing import Any, Literal

from redrive.model.errors import UsageError
from redrive.model.statuses import Status
from redrive.model.views import Cause

MAX_UPLOAD_BYTES = 500 * 2**20


@dataclass(frozen=True)
class Draft:
    """An integration's file, which may have changes that are not saved yet."""

    name: str
    file: str
    text: str
    """A secret that is written out in the file is `${HIDDEN_NAME}` here. Saving puts it back."""
    version: str
    """Of the saved text that this one started from. Empty for an integration that does not exist yet."""


class StaleError(UsageError):
    """The file has changed since the draft was read. Nothing was saved."""

    def __init__(self, message: str, current: Draft) -> None:
        super().__init__(message)
        self.current = current


@dataclass(frozen=True)
class Problem:
    message: str
    line: int | None
    blocks: bool
    """False for what may be put right elsewhere, such as a server that is down. It can be saved then."""

    @classmethod
    def of(cls, refusal: Exception) -> "Problem":
        return cls(str(refusal), None, blocks=True)


@dataclass(frozen=True)
class Options:
    """As they are written, or their defaults."""

    owner: str = ""
    replays: bool = True
    retention: str = "60d"
    autoreplay: Literal["default", "on", "off"] = "default"
    autoreplay_errors: Literal["temporary", "all"] = "temporary"
    autoreplay_waits: str = ""
    """With commas between them. Empty for the usual ones."""
    every: str = ""
    cron: str = ""
    timezone: str = ""
    """Of `cron`."""


@dataclass(frozen=True)
class Part:
    """A task of an import, a table of a replication or a sync, or a step of a flow."""

    name: str
    type: str
    """`task`, `table`, or a step's type."""
    settings: dict[str, str]
    """All but its mapping, as written."""
    rules: dict[str, str] | None = None
    """Its mapping, as written. None if it cannot have one."""
    reading: dict[str, str] | None = None
    """Of a task: how its source's text is read, such as `date_format`. Empty where nothing is said."""


@dataclass(frozen=True)
class Outline:
    kind: str
    parts: list[Part]
    options: Options
    has_cursors: bool
    needs_event: bool
    """Whether a run by hand must be given one."""


@dataclass(frozen=True)
class MappedColumn:
    name: str
    type: str
    """Empty until the target has the column."""
    required: bool
    key: bool
    rule: str
    """Empty if the mapping does not name it."""
    field: str | None
    """The field of the same name, as an expression names it. It fills the column while that has no rule."""


@dataclass(frozen=True)
class Columns:
    """The mapping of one task or step, as it takes effect."""

    columns: list[MappedColumn]
    fields: list[str]
    """The source's, each as an expression names it."""
    is_fixed: bool
    """Whether the target exists, and takes no other columns."""
    error: str | None
    """Why some of this is not known."""


@dataclass(frozen=True)
class Example:
    run: int
    object: str
    number: int
    values: dict[str, Any]
    before: str | None
    """Its error as things stand."""
    status: Status
    """What would become of it."""
    after: str | None
    """The error that it would have."""
    mapped: dict[str, str | None]
    """What would be sent, if it gets that far."""


@dataclass(frozen=True)
class Trial:
    """What a draft would do. The target and the ledger are as they were."""

    total: int = 0
    tried: int = 0
    """If that is less than `total`, this is a sample."""
    passed: int = 0
    """Those that would be resolved: written, or filtered out."""
    examples: list[Example] = field(default_factory=list)
    causes: list[Cause] = field(default_factory=list)
    """Of those that would not pass."""
    notes: list[str] = field(default_factory=list)
    error: str | None = None
    """What would stop the whole run."""


@dataclass(frozen=True)
class ConnectionView:
    name: str
    kind: str
    """Its URL's scheme. Empty if that is in a variable which is not set."""
    address: str
    """As written, without user, password or query."""
    has_tables: bool


@dataclass(frozen=True)
class ConnectionTest:
    name: str
    ok: bool
    error: str | None


@dataclass(frozen=True)
class Upload:
    file: str
    """From the project's root."""
    size: int
