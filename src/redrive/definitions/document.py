"""Reads a YAML file into a `Section`, with every value as it was written."""

import re
from decimal import Decimal
from functools import lru_cache
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.composer import MaxDepthExceededError
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from redrive.definitions.section import KeyPath, Section
from redrive.model.errors import DefinitionError, file_trouble

MAX_VALUES = 100_000
MAX_CHARACTERS = 1_000_000
MAX_DEPTH = 50
_LIMITS = f"a file may hold {MAX_VALUES:,} values and {MAX_CHARACTERS:,} characters, nested {MAX_DEPTH} deep."

# YAML would also read 007, 0x1F, 1_000 and dates as something other than their text.
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,99})(\.[0-9]+)?")
_COMMA = re.compile(r"\s*,\s*")
_NO_COLON = re.compile(r"\s*[,}]")
_HINTS = {
    "'\\t'": "Indent with spaces, not tabs.",
    "unknown escape": "Put text that has backslashes in single quotes.",
    "but got '{'": 'Inside { } or [ ], put a value that has braces in quotes: "${NAME}".',
}


def read_text(path: Path, name: str) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise DefinitionError(f"{name} line {line}: this is not UTF-8. Save the file as UTF-8.") from None
    except OSError as error:
        raise DefinitionError(f"{name} cannot be read: {file_trouble(error)}") from None


@lru_cache(maxsize=1024)  # A server reads the same files over and over.
def parse(text: str, name: str) -> Section:
    if len(text) > MAX_CHARACTERS:
        raise DefinitionError(f"{name}: {_LIMITS}")
    yaml = YAML(typ="safe", pure=True)
    yaml.max_depth = MAX_DEPTH + 1
    try:
        root = yaml.compose(text)
    except MaxDepthExceededError as error:
        raise DefinitionError(f"{name} line {error.problem_mark.line + 1}: {_LIMITS}") from None
    except MarkedYAMLError as error:
        # An open quote or bracket is noticed only far below where it was opened.
        unclosed = error.context_mark and re.search("quoted scalar|flow|simple key", error.context or "")
        line = (error.context_mark if unclosed else error.problem_mark).line + 1
        raise DefinitionError(
            f"{name} line {line}: this is not valid YAML ({error.problem}). {_hint(error.problem, text)}"
        ) from None
    except (YAMLError, AssertionError, ValueError, OverflowError) as error:
        raise DefinitionError(f"{name}: this is not valid YAML ({str(error).splitlines()[0]}).") from None
    builder = _Builder(name, text)
    values = builder.build(root, ()) if root else None
    if not isinstance(values, dict | None):
        raise DefinitionError(f"{name} line 1: the file must be a mapping of keys to values.")
    return Section(values or {}, name, builder.lines)


def _hint(problem: str, text: str) -> str:
    if pasted := re.search(r"(^ *|[:-])\N{NO-BREAK SPACE}", text, re.MULTILINE):
        line = text.count("\n", 0, pasted.end()) + 1
        return f"Line {line} has a no-break space, as text from a web page may. Type a plain one there."
    usual = "Check the indentation, and put quotes around a value that has : or # or quotes in it."
    return next((hint for sign, hint in _HINTS.items() if sign in problem), usual)


class _Builder:
    def __init__(self, name: str, text: str) -> None:
        self.name = name
        self.text = text
        self.lines: dict[KeyPath, int] = {}
        self.values = self.characters = 0

    def build(self, node: Node, path: KeyPath) -> Any:
        self.values += 1
        self.characters += len(node.value) if isinstance(node.value, str) else 0  # Aliases repeat them.
        if self.values > MAX_VALUES or self.characters > MAX_CHARACTERS or len(path) > MAX_DEPTH:
            raise self._error(node, _LIMITS)
        self.lines.setdefault(path, node.start_mark.line + 1)
        if isinstance(node, MappingNode):
            return self._mapping(node, path)
        if isinstance(node, SequenceNode):
            return [self.build(item, (*path, index)) for index, item in enumerate(node.value)]
        return _scalar(str(node.tag).rpartition(":")[2], node.value)

    def _mapping(self, node: MappingNode, path: KeyPath) -> dict[str, Any]:
        inherited: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key, value in self._entries(node):
            if not isinstance(key.value, str):
                raise self._error(key, "a key must be plain text. Put quotes around a value that has braces.")
            if key.value in own:
                raise self._error(key, f'"{key.value}" is given twice. Remove one.')
            if key.value == "<<" and isinstance(value, MappingNode):
                inherited |= self.build(value, (*path, "<<"))
            else:
                self.lines[(*path, key.value)] = key.start_mark.line + 1
                own[key.value] = self.build(value, (*path, key.value))
        return inherited | own

    def _entries(self, node: MappingNode) -> list[tuple[Node, Node]]:
        """In `{query: select a, b from t}`, YAML ends the query at the comma and takes the rest for a key."""
        entries: list[tuple[Node, Node]] = []
        for key, value in node.value:
            if node.flow_style and entries and self._goes_on_with(*entries[-1], key):
                name, query = entries.pop()
                text = self.text[query.start_mark.index : key.end_mark.index]
                entries.append((name, ScalarNode(query.tag, text, query.start_mark, key.end_mark)))
            else:
                entries.append((key, value))
        return entries

    def _goes_on_with(self, name: Node, value: Node, key: Node) -> bool:
        is_bare_query = name.value == "query" and isinstance(value, ScalarNode) and not value.style
        adjoins = _COMMA.fullmatch(self.text, value.end_mark.index, key.start_mark.index)
        return bool(is_bare_query and adjoins and _NO_COLON.match(self.text, key.end_mark.index))

    def _error(self, node: Node, message: str) -> DefinitionError:
        return DefinitionError(f"{self.name} line {node.start_mark.line + 1}: {message}")


class _Numeral(Decimal):
    """A number such as 0.0000001 or -0, whose text Python would otherwise respell."""

    def __str__(self) -> str:
        return format(self, "f")


def _scalar(tag: str, text: str) -> Any:
    if tag == "null":
        return None
    if tag == "bool":
        return text.lower() in ("true", "yes", "on", "y")
    if tag in ("int", "float") and _NUMBER.fullmatch(text):
        number = Decimal(text) if "." in text else int(text)
        return number if str(number) == text else _Numeral(text)
    return text
