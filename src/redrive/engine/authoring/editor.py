"""`Project.editor`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from redrive.engine.authoring import (
    columns,
    connections,
    drafts,
    options,
    outline,
    trials,
    uploads,
    validation,
)
from redrive.engine.context import Context
from redrive.ledger import audit
from redrive.model.authoring import (
    Columns,
    ConnectionTest,
    ConnectionView,
    Draft,
    Options,
    Outline,
    Part,
    Problem,
    Trial,
    Upload,
)
from redrive.model.errors import DefinitionError
from redrive.model.selection import RunFilter, Selection
from redrive.model.statuses import OPEN


@dataclass(frozen=True)
class Editor:
    """Changes are text to text, and only `save` writes. Where `text` may be left out, it is the saved one.

    A text can name any file, program or variable, so whoever may give one has the server's own rights.
    """

    _context: Callable[[], Context]

    def read(self, name: str) -> Draft:
        return drafts.read(self._context().folder, name)

    def outline(self, name: str, text: str | None = None) -> Outline:
        """Its tasks, tables or steps, and its options. It opens no connection."""
        return outline.outline(self._supposing(name, text).folder.definition(name))

    def part(self, name: str, part: str, text: str | None = None) -> Part:
        """A task or step that can have a mapping."""
        return outline.find(self._supposing(name, text).folder.definition(name), part).part

    def columns(self, name: str, part: str, text: str | None = None) -> Columns:
        """What fills each column of a task's or step's target."""
        return columns.describe(self._supposing(name, text), name, part)

    def with_mapping(
        self,
        name: str,
        text: str,
        part: str,
        rules: Mapping[str, str],
        reading: Mapping[str, str] | None = None,
    ) -> str:
        """The text with these rules for a task's or step's columns. An empty rule is taken out."""
        return columns.change(self._supposing(name, text), name, part, rules, reading or {})

    def with_options(self, name: str, text: str, changed: Options) -> str:
        return options.change(drafts.checked(text), drafts.file_of(self._context().folder, name), changed)

    def validate(self, name: str, text: str | None = None) -> list[Problem]:
        """It asks the targets for their columns."""
        return validation.problems(self._supposing(name, text), name)

    def preview(
        self, name: str, text: str, *run: int, cause: str | None = None, object: str | None = None
    ) -> Trial:
        """What a replay of unresolved records would do with the text saved. Of many, it tries a sample."""
        selection = Selection(RunFilter(run, integration=name), OPEN, object, cause)
        return trials.replay(self._supposing(name, text), name, selection)

    def save(self, name: str, text: str, version: str) -> Draft:
        """Raises StaleError unless the file is still at that version. With "" the integration is new."""
        if blocking := [problem for problem in self.validate(name, text) if problem.blocks]:
            raise DefinitionError(blocking[0].message)
        return drafts.write(self._context(), name, text, version)

    # Connections

    def connections(self) -> list[ConnectionView]:
        return connections.listed(self._context().folder)

    def test_connection(self, name: str) -> ConnectionTest:
        return connections.test(self._context().folder, name)

    def tables(self, connection: str, schema: str | None = None) -> list[str]:
        return connections.tables(self._context().folder, connection, schema)

    # New imports

    def upload(self, filename: str, chunks: Iterable[bytes]) -> Upload:
        """Stores a file for a new import. It is deleted with its snapshot, or after a day if unused."""
        context = self._context()
        upload = uploads.store(context, filename, chunks)
        audit.note(context.ledger, context.actor, "upload", upload.file)
        return upload

    def propose_import(
        self, file: str, connection: str, table: str, key: Sequence[str] = (), name: str | None = None
    ) -> Draft:
        """It would load an upload into a table, which is created if need be. A key makes it upsert."""
        return uploads.propose(self._context().folder, file, connection, table, key, name)

    def preview_import(self, name: str, text: str) -> Trial:
        """What the first run of a proposed import would do."""
        return trials.first_run(self._supposing(name, text), name)

    def _supposing(self, name: str, text: str | None) -> Context:
        return drafts.supposing(self._context(), name, text)
