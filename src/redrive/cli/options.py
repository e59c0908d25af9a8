"""Arguments and options that several commands share."""

import shlex
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar, cast

from typer import Argument, BadParameter, Option

from redrive.cli import screen
from redrive.cli.completion import integrations, some_of
from redrive.model.errors import UsageError
from redrive.model.selection import LARGEST_NUMBER, HistoryFilters, RecordFilters
from redrive.model.statuses import RunKind, RunStatus, SnapshotState, Status

if TYPE_CHECKING:
    from redrive.project import Project

Item = TypeVar("Item")


def _run_number(text: str) -> int:
    try:
        return int(text)
    except ValueError:
        listing = shlex.join(("redrive", "runs", "--integration", text))
        raise BadParameter(f"a run goes by its number. For an integration's runs: {listing}") from None


DIRECTORY = Option("-C", metavar="DIR", help="Use the project in this folder.")

Name = Annotated[str, Argument(metavar="NAME", help="The integration.", autocompletion=integrations)]
RunId = Annotated[int, Argument(metavar="RUN", help="The run's number.", parser=_run_number)]
RunIds = Annotated[
    list[int] | None, Argument(metavar="[RUN]...", help="Runs by number. Default: all.", parser=_run_number)
]
DryRun = Annotated[bool, Option("--dry-run", help="Say what would happen, and change nothing.")]
Background = Annotated[bool, Option("--background", help="Queue it for a worker, and do not wait.")]
Yes = Annotated[bool, Option("--yes", "-y", help="Do not ask first.")]
RunStatuses = Annotated[
    str | None,
    Option(
        metavar="A,B",
        help="Runs with these statuses, such as partial,failed.",
        autocompletion=some_of(*RunStatus),
    ),
]
Limit = Annotated[
    int | None, Option("--limit", metavar="N", min=1, max=LARGEST_NUMBER, help="Show no more than this many.")
]


@dataclass(frozen=True)
class Call:
    """What every command takes."""

    json: Annotated[bool, Option("--json", help="Print JSON, one object a line.")] = False
    directory: Annotated[Path | None, DIRECTORY] = None

    @property
    def folder(self) -> Path:
        return self.directory or Path()

    def project(self) -> "Project":
        from redrive.project import Project

        return Project.open(self.folder)

    def spell(self, *words: object) -> str:
        """Another command on the same project, ready to paste into a shell."""
        where = ("-C", self.directory) if self.directory else ()
        return shlex.join(map(str, ("redrive", *words, *where)))


@dataclass(frozen=True)
class Listing(Call):
    """What every command takes that prints a list."""

    csv: Annotated[bool, Option("--csv", help="Print CSV.")] = False

    def __post_init__(self) -> None:
        if self.csv and self.json:
            raise UsageError("Choose one of --csv and --json.")

    @property
    def wants_data(self) -> bool:
        return self.csv or self.json

    def export(self, kind: type[Item], items: Iterable[Item]) -> None:
        if self.json:
            screen.json_lines(items)
            return
        from redrive.history import export

        screen.chunks(export.as_text(kind, items, "csv"))


@dataclass(frozen=True)
class History:
    """Chooses runs."""

    integration: Annotated[
        str | None, Option(metavar="NAME", help="Runs of this integration.", autocompletion=integrations)
    ] = None
    name: Annotated[
        str | None, Option(metavar="TEXT", help="Runs of the integrations with this in their name.")
    ] = None
    kind: Annotated[
        str | None,
        Option(
            metavar="A,B",
            help="Runs of these kinds: original, replay or autoreplay.",
            autocompletion=some_of(*RunKind),
        ),
    ] = None
    state: Annotated[
        str | None,
        Option(
            metavar="A,B",
            help="Runs that are now unresolved, scheduled, halted, resolved or expired.",
            autocompletion=some_of(*SnapshotState),
        ),
    ] = None
    since: Annotated[
        str | None, Option(metavar="WHEN", help="Runs since a day, a time, or so long ago, such as 1h.")
    ] = None
    until: Annotated[str | None, Option(metavar="WHEN", help="Runs up to a day, a time, or so long ago.")] = (
        None
    )
    owner: Annotated[str | None, Option(metavar="NAME", help="Runs of this owner's integrations.")] = None
    folder: Annotated[str | None, Option(metavar="NAME", help="Runs of the integrations in this folder.")] = (
        None
    )
    app: Annotated[str | None, Option(metavar="NAME", help="Runs that use this connection or connector.")] = (
        None
    )
    job: Annotated[int | None, Option(metavar="ID", help="Runs of this request to replay.")] = None

    @property
    def filters(self) -> HistoryFilters:
        return cast(HistoryFilters, vars(self))


@dataclass(frozen=True)
class Choice(History):
    """Chooses records within those runs."""

    run_status: RunStatuses = None
    status: Annotated[
        str | None,
        Option(
            metavar="A,B",
            help="Records with these statuses, or all. Default: unresolved ones.",
            autocompletion=some_of(*Status, "all"),
        ),
    ] = None
    cause: Annotated[str | None, Option(metavar="ID", help="Records with this cause.")] = None
    object: Annotated[str | None, Option(metavar="NAME", help="Records of this object.")] = None
    records: Annotated[
        list[str] | None, Option("--record", metavar="OBJECT:NUMBER", help="This record. Can be repeated.")
    ] = None

    @property
    def filters(self) -> RecordFilters:
        return cast(RecordFilters, vars(self))

    def words(self) -> list[str]:
        """As they would be typed again."""
        given = {name.replace("_", "-"): value for name, value in vars(self).items()}
        pairs = [(f"--{name}", str(value)) for name, value in given.items() if isinstance(value, str | int)]
        pairs += [("--record", record) for record in self.records or ()]
        return [word for pair in pairs for word in pair]
