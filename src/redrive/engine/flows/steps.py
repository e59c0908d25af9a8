"""A flow's steps, from their definitions to the stages of a plan."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from redrive.connectors.connection import Site
from redrive.connectors.http.connection import HttpConnection
from redrive.connectors.http.spelled import SpelledTarget
from redrive.connectors.http.target import HttpTarget
from redrive.definitions.flow import ITEM, FlowStep
from redrive.definitions.section import Section
from redrive.engine.connections import Connections
from redrive.engine.flows import accesses
from redrive.engine.flows.actions import Calculation, Unknowable, Waiting
from redrive.engine.flows.effects import Sending
from redrive.engine.flows.items import ForEach
from redrive.engine.flows.names import Mention, Names
from redrive.engine.flows.pacing import Pacing
from redrive.engine.flows.stage import Action, FlowStage
from redrive.engine.flows.tasks import Heading
from redrive.engine.flows.writes import WriteStep
from redrive.engine.plans.dependencies import Access
from redrive.model.events import EVENT
from redrive.model.target import Target
from redrive.steps.calls import Calls
from redrive.steps.delay import Delay
from redrive.steps.document import Document, Set
from redrive.steps.effect import Effect
from redrive.steps.filter import Filter
from redrive.steps.find import Find
from redrive.steps.function import Function, function_effect
from redrive.steps.notify import Notifier, notify_effect
from redrive.steps.request import Content, request_effect
from redrive.steps.step import Step

WITHOUT_EFFECTS = ("filter", "set", "lookup")


class DefinedStep:
    """Making one opens no connection. Compiling it does."""

    def __init__(
        self, place: int, settings: FlowStep, section: Section, connections: Connections, site: Site
    ) -> None:
        self.name, self.type = name, type = settings.name, settings.type
        self.settings = settings
        self.heading = Heading(name, type, place)
        self.mentions: dict[Mention, str] = {}
        """Once it is compiled: all that it names, with file and line."""
        self.target: Target | None = None
        self._section = section
        self._part: WriteStep | Find | None = None
        if settings.write:
            self._part = WriteStep(name, settings.write, section.at(type), connections)
            self.target = self._part.writing.target
        elif type == "lookup":
            self._part = Find(name, section.at(type), connections.target)
        elif type == "http":
            self.target = _api(section.at(type), connections)
        elif type == "notify":
            self.target = Notifier(section.at(type), site)
        elif type == "python":
            self.target = Function(section, site, settings.timeout)

    def notes(self) -> list[str]:
        return self._part.writing.check() if isinstance(self._part, WriteStep) else []

    def is_left_out_of_dry_runs(self) -> bool:
        """A database can try a write and undo it. An API or a function cannot."""
        return isinstance(self.target, HttpTarget | Calls)

    def wants_whole_batches(self) -> bool:
        """Each batch makes a file, or the first decides the types of a new table."""
        writing = self._part.writing if isinstance(self._part, WriteStep) else None
        return writing is not None and (writing.target.publishes or writing.shape is None)

    @property
    def overlaps(self) -> bool:
        """Whether it sends the requests of several events at once."""
        return isinstance(self.target, HttpTarget)

    @property
    def access_count(self) -> int:
        """How many accesses it has at most, which is known without asking any catalogue."""
        if isinstance(self._part, WriteStep):
            return 1 + len(self._part.writing.lookups)
        return int(self.type in ("lookup", "http", "python"))

    def accesses(self, rows: Mapping[str, Access]) -> list[Access]:
        """List what it looks up and writes, with its own access last. For `rows`, see `of_write`."""
        if isinstance(self._part, WriteStep):
            assert self.settings.write
            return accesses.of_write(self._part.writing, self.settings.write, rows)
        if isinstance(self._part, Find):
            return [accesses.of_lookup(self._part.place, self._section.at("lookup"), self._part.target)]
        if isinstance(self.target, SpelledTarget):
            return [accesses.of_request(self._section.at("http"), self.target)]
        return [accesses.OF_FUNCTION] if self.type == "python" else []

    def gives_a_row(self) -> bool:
        """Tell whether its output is a row that it has found or stored."""
        is_stored = self.settings.write is not None and self.target is not None and not self.target.publishes
        return (is_stored or self.type == "lookup") and not self.settings.for_each

    def compile(self, earlier: Sequence[str], reading: Section, pacing: Pacing) -> FlowStage:
        section, outer = self._section, [EVENT, *earlier]
        inner = [*outer, ITEM] if self.settings.for_each else outer
        of_list, of_when, of_action = (Names.of(names, reading) for names in (outer, inner, inner))
        for_each = ForEach(section, of_list) if self.settings.for_each else None
        when = Filter(f"{self.name}:when", section, "when", of_when) if "when" in section.values else None
        action = self._action(of_action, pacing)
        self.mentions = of_action.mentions | of_when.mentions | of_list.mentions
        reads = [*of_action.mentions, *of_when.mentions]
        return FlowStage(self.heading, action, when, for_each, reads, pacing.depends_on_itself(self.name))

    def unknowable(self, needed: str) -> FlowStage:
        note = f'The step "{self.name}" was not tried: it needs the output of "{needed}", which was not run.'
        return FlowStage(self.heading, Unknowable(note))

    def _action(self, names: Names, pacing: Pacing) -> Action:
        if self.type in WITHOUT_EFFECTS:
            step = self._calculation(names, pacing)
            return Calculation(
                step, repr((self._section.values[self.type], names.options)), list(names.mentions)
            )
        if self.type == "delay":
            return Waiting(Delay(self._section, names))
        if isinstance(self._part, WriteStep):
            self._part.bind(names)
            return Sending(self._part.effect)
        effect = self._effect(names)
        return Sending(lambda batch: effect)

    def _calculation(self, names: Names, pacing: Pacing) -> Step:
        if isinstance(self._part, Find):
            self._part.bind(names, pacing.is_written(self.name))
            return self._part
        if self.type == "set":
            return Set(self.name, Document(self._section, "set", names))
        return Filter(self.name, self._section, "filter", names)

    def _effect(self, names: Names) -> Effect:
        if isinstance(self.target, SpelledTarget):
            return request_effect(self.name, self._section.at("http"), self.target, names)
        if isinstance(self.target, Notifier):
            return notify_effect(self.name, self._section.at("notify"), self.target, names)
        assert isinstance(self.target, Function)
        return function_effect(self.name, self.target, names)


def _api(section: Section, connections: Connections) -> SpelledTarget:
    if not section.values.get("connection"):
        raise section.error(
            '"connection" is missing from http. Add the API under connections in redrive.yaml.'
        )
    if not isinstance(connection := connections.of(section), HttpConnection):
        raise section.error("an http step needs a connection whose url is http:// or https://.", "connection")
    return connection.spelled_target(Content.split(section)[1].split(["connection"])[1])
