"""The mapping editor, which the Model tab, the fix of a cause and a new import all show."""

from collections.abc import Callable
from typing import Annotated

from fastapi import Depends, Request
from starlette.datastructures import ImmutableMultiDict

from redrive.model.authoring import Draft, MappedColumn, Problem, StaleError, Trial
from redrive.model.errors import RedriveError, UsageError
from redrive.project import Project

HINTS = {
    "Take out a sign": "replace(X, '$', '')",
    "Treat a word as no value": "nullif(X, 'n/a')",
    "Fill in what is empty": "coalesce(X, 0)",
    "Round": "round(X, 2)",
    "Shorten": "left(X, 20)",
    "Use small letters": "lower(X)",
    "Swap one value for another": "case when X = 'old' then 'new' else X end",
    "The same for every record": "'web'",
}

Fields = ImmutableMultiDict[str, str]


async def _fields(request: Request) -> Fields:
    given = (await request.form()).multi_items()
    return Fields([(name, text.replace("\r\n", "\n")) for name, text in given if isinstance(text, str)])


Posted = Annotated[Fields, Depends(_fields)]
"""A form whose fields are named after columns."""


class Mapper:
    """Holds what was typed whatever goes wrong, so that the page can show it again."""

    def __init__(self, project: Project, draft: Draft, part: str, form: Fields | None = None) -> None:
        self._editor, self._form = project.editor, form or Fields()
        self.draft, self._name = draft, part
        self.rules, self.reading = self._typed("rule:"), self._typed("reading:")
        if added := self._form.get("column", "").strip():
            self.rules[added] = self._form.get("rule", "")
        self.problems: list[Problem] = []
        self.trial: Trial | None = None
        self.is_stale = False
        self._apply()

    @classmethod
    def posted(cls, project: Project, name: str, part: str, form: Fields) -> "Mapper":
        return cls(project, draft_in(project, name, form), part, form)

    def preview(self, attempt: Callable[[str], Trial]) -> None:
        self._validate()
        try:
            self.trial = None if self.problems else attempt(self.text)
        except RedriveError as error:
            self.problems = [Problem.of(error)]

    def save(self) -> bool:
        """What only may be wrong has to be confirmed."""
        if "anyway" not in self._form:
            self._validate()
        try:
            if not self.problems:
                self._editor.save(self.draft.name, self.text, self.draft.version)
        except StaleError as stale:
            self._start_from(stale.current)
        except UsageError as error:
            self.problems = [Problem.of(error)]
        return not (self.problems or self.is_stale)

    def values(self) -> dict[str, object]:
        """What mapper.html needs."""
        try:
            mapping = self._editor.columns(self.draft.name, self._name, self.text)
        except UsageError:
            mapping = self._editor.columns(self.draft.name, self._name, self.draft.text)
        known = {column.name for column in mapping.columns}
        others = [MappedColumn(name, "", False, False, "", None) for name in self.rules if name not in known]
        return {"mapper": self, "mapping": mapping, "columns": mapping.columns + others, "hints": HINTS}

    def _typed(self, prefix: str) -> dict[str, str]:
        return {
            name.removeprefix(prefix): text for name, text in self._form.items() if name.startswith(prefix)
        }

    def _apply(self) -> None:
        self.text = self.draft.text
        self.part = self._editor.part(self.draft.name, self._name, self.text)
        try:
            if self._form:
                self.text = self._editor.with_mapping(
                    self.draft.name, self.text, self._name, self.rules, self.reading
                )
        except UsageError as error:
            self.problems = [Problem.of(error)]

    def _validate(self) -> None:
        self.problems = self.problems or self._editor.validate(self.draft.name, self.text)

    def _start_from(self, current: Draft) -> None:
        """Only what this person changed is carried over, so that the other's changes stay."""
        was = {
            each.name: each.rule
            for each in self._editor.columns(current.name, self._name, self.draft.text).columns
        }
        read = self.part.reading or {}
        self.rules = {
            name: rule for name, rule in self.rules.items() if rule.strip() != was.get(name, "").strip()
        }
        self.reading = {name: text for name, text in self.reading.items() if text.strip() != read.get(name)}
        opened, self.draft, self.is_stale = self.draft, current, True
        try:
            self._apply()
        except UsageError as error:  # The other change broke the file, or took this part out.
            self.draft, self.text = opened, opened.text
            self.problems = [Problem.of(error)]


def draft_in(project: Project, name: str, form: Fields) -> Draft:
    """As the page that sent the form had it."""
    return Draft(name, project.editor.read(name).file, form.get("text", ""), form.get("version", ""))
