"""Small changes to files that a person owns. They are spliced in, so comments and layout stay."""

import json
import re
from pathlib import Path

from ruamel.yaml import YAML
from ruamel.yaml.nodes import MappingNode, Node

from redrive.definitions.section import KeyPath

_PLAIN = re.compile(r"[^\W\d][\w./@:-]*(?<!:)|\.{0,2}/[\w./-]+")
_RESERVED = {"true", "false", "yes", "no", "on", "off", "y", "n", "null"}


def scalar(text: str) -> str:
    """YAML that reads back as this text, inside brackets too."""
    plain = _PLAIN.fullmatch(text) and text.lower() not in _RESERVED
    return text if plain else json.dumps(text, ensure_ascii=False)


def replace_value(text: str, path: KeyPath, value: str) -> str:
    node = _compose(text)
    for key in path:
        assert node is not None
        node = node.value[key] if isinstance(key, int) else _entries(node)[key][1]
    assert node is not None
    old = text[node.start_mark.index : node.end_mark.index].rstrip()
    return _splice(text, node.start_mark.index, len(old), scalar(value))


def add_entry(text: str, under: str, name: str, value: str) -> str:
    """With `name: value` first in the top-level mapping `under`, which need not exist yet."""
    entry = f"{scalar(name)}: {scalar(value)}"
    text = text if text.endswith("\n") or not text else text + "\n"
    root = _compose(text)
    found = _entries(root).get(under) if isinstance(root, MappingNode) else None
    if not found:
        if isinstance(root, MappingNode) and root.flow_style:
            return _add_in_braces(text, root, f"{under}: {{{entry}}}")
        return f"{text}{under}:\n  {entry}\n"
    key, mapping = found
    if not isinstance(mapping, MappingNode):  # It is empty, perhaps spelt as null.
        text = _splice(text, mapping.start_mark.index, len(mapping.value), "")
        indent = key.start_mark.column + 2
    elif mapping.flow_style:
        return _add_in_braces(text, mapping, entry)
    else:
        indent = mapping.value[0][0].start_mark.column
    return _splice(text, text.index("\n", key.end_mark.index) + 1, 0, f"{' ' * indent}{entry}\n")


def save(path: Path, text: str) -> None:
    """Whole or not at all, since a running command may be reading it."""
    path = path.resolve()
    draft = path.with_name(f".{path.name}.draft")
    draft.touch(mode=path.stat().st_mode if path.exists() else 0o666)
    draft.write_text(text, encoding="utf-8")
    draft.replace(path)


def ignore_in_git(root: Path, name: str) -> None:
    path = root / ".gitignore"
    old = path.read_bytes() if path.exists() else b""
    if not {name.encode(), b"/" + name.encode()} & set(old.splitlines()):
        gap = b"\n" if old and not old.endswith(b"\n") else b""
        path.write_bytes(old + gap + name.encode() + b"\n")


def _compose(text: str) -> Node | None:
    node: Node | None = YAML(typ="safe", pure=True).compose(text)
    return node


def _entries(mapping: Node) -> dict[str, tuple[Node, Node]]:
    return {key.value: (key, value) for key, value in mapping.value}


def _add_in_braces(text: str, mapping: MappingNode, entry: str) -> str:
    inside = text.index("{", mapping.start_mark.index) + 1
    return _splice(text, inside, 0, f"{entry}, " if mapping.value else entry)


def _splice(text: str, start: int, length: int, new: str) -> str:
    return text[:start] + new + text[start + length :]
