"""A part of a YAML file that knows where it stands, so that its errors give file and line."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, TypeVar, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError
from pydantic_core import ErrorDetails

from redrive.model.errors import DefinitionError, suggest

KeyPath = tuple[str | int, ...]


class Settings(BaseModel):
    """The base of every settings model: frozen, and strict about unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, coerce_numbers_to_str=True)

    @classmethod
    def keys(cls) -> list[str]:
        return [info.alias or name for name, info in cls.model_fields.items()]


Names = Annotated[
    tuple[str, ...], BeforeValidator(lambda given: [given] if isinstance(given, str) else given)
]
"""A list, which may be written as its one item."""

Delegated = dict[str, Any]
"""Settings that a connector or a step validates."""

S = TypeVar("S", bound=Settings)


@dataclass(frozen=True)
class Section:
    """A mapping with its secrets filled in. Whoever owns the settings validates them, with `parse`."""

    values: Mapping[str, Any] = field(repr=False)
    file: str = "settings"
    lines: Mapping[KeyPath, int] = field(default_factory=dict, repr=False)
    path: KeyPath = ()
    siblings: tuple[str, ...] = ()
    """Keys that are valid here but read by someone else. They are offered as suggestions."""

    def at(self, *path: str | int) -> Section:
        """The mapping at a path below this one."""
        value: Any = self.values
        for key in path:
            value = value[key]
        if not isinstance(value, Mapping):
            raise self.error(f"{path[-1]} must be a mapping of keys to values.", *path)
        return Section(value, self.file, self.lines, self.path + path)

    def absent(self, key: str) -> Section:
        """An empty mapping in the place of a key that was left out."""
        return Section({}, self.file, self.lines, (*self.path, key))

    def split(self, keys: Iterable[str]) -> tuple[Section, Section]:
        """These keys, and the others."""
        keys = tuple(keys)
        taken = {key: value for key, value in self.values.items() if key in keys}
        rest = {key: value for key, value in self.values.items() if key not in keys}
        return replace(self, values=taken), replace(self, values=rest, siblings=self.siblings + keys)

    def where(self, *path: str | int) -> str:
        """`file line N` for the key at a path below this one, or for the nearest key above that exists."""
        full = self.path + path
        while full and full not in self.lines:
            full = full[:-1]
        return f"{self.file} line {self.lines.get(full, 1)}"

    def error(self, message: str, *path: str | int) -> DefinitionError:
        return DefinitionError(f"{self.where(*path)}: {message}")

    def parse(self, model: type[S]) -> S:
        try:
            return model.model_validate(self.values)
        except ValidationError as invalid:
            # A misspelt key is both unknown and missing, and a union's deepest complaint is the apt one.
            worst = max(invalid.errors(), key=lambda e: (e["type"] == "extra_forbidden", len(self._keys(e))))
            raise self.error(self._explain(worst, model), *self._keys(worst)) from None

    def _keys(self, problem: ErrorDetails) -> KeyPath:
        """The problem's location, without the names that pydantic gives to the branches of a union."""
        value: Any = self.values
        keys = []
        for key in problem["loc"]:
            if (
                key in value
                if isinstance(value, Mapping)
                else isinstance(value, list) and isinstance(key, int)
            ):
                keys.append(key)
                value = value[key]
        return tuple(keys)

    def _explain(self, problem: ErrorDetails, model: type[Settings]) -> str:
        keys = self._keys(problem)
        name = next((key for key in reversed(self.path + keys) if isinstance(key, str)), "the file")
        match problem["type"]:
            case "extra_forbidden":
                known = [*_known_keys(model, keys[:-1]), *(self.siblings if len(keys) == 1 else ())]
                return f'unknown key "{name}".{suggest(name, known)}'
            case "missing":
                return f'"{problem["loc"][-1]}" is missing from {name}.'
            case "enum" | "literal_error":
                choices = problem["ctx"]["expected"].split("'")[1::2]
                return f'{name} cannot be "{problem["input"]}".{suggest(str(problem["input"]), choices)}'
            case "value_error":
                return f"{name}: {problem['ctx']['error']}"
            case "model_type" | "dict_type":
                inner = ", ".join(dict.fromkeys(_known_keys(model, keys)))
                return f"{name} must be a mapping of keys to values.{inner and f' Its keys are {inner}.'}"
            case "list_type" | "tuple_type":
                return f"{name} must be a list, such as [a, b]."
        return f"{name}: {problem['msg'].replace('Input should', 'it should')}."


def _known_keys(annotation: Any, path: KeyPath) -> list[str]:
    """The keys that the models at a path accept."""
    if not (isinstance(annotation, type) and issubclass(annotation, BaseModel)):
        return [key for inner in get_args(annotation) for key in _known_keys(inner, path)]
    fields = {info.alias or name: info.annotation for name, info in annotation.model_fields.items()}
    for index, key in enumerate(path):
        if key in fields:
            return _known_keys(fields[str(key)], path[index + 1 :])
    return list(fields)
