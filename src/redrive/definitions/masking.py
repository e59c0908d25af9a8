"""Secrets that are written out in a file stay in it. Every other copy has `${HIDDEN_NAME}` in their place."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from redrive.definitions import document, spans
from redrive.definitions.secrets import HIDDEN
from redrive.definitions.section import KeyPath
from redrive.model.errors import DefinitionError

_NAME = (
    r"token|secret|passw|pwd|passphrase|credential|authorization|cookie|bearer"
    r"|(?:api|app|access|private|auth|consumer|licen[cs]e|subscription).?key"
)
_SECRET_NAME = re.compile(rf"(?:{_NAME})(?!.*(?:url|file|path)$)", re.IGNORECASE)
_IN_URL = re.compile(rf"://[^/:@\s]*:(?!\$\{{)\S+@|[?&][\w-]*(?:{_NAME}|key)[\w-]*=[^${{&]", re.IGNORECASE)
_SERVICE_URL = re.compile(r"(?!https?:)\w+://")
_ABOUT_COLUMNS = {"mapping", "set", "json", "form", "match", "columns", "types", "date_format", "decimal"}
"""Below these, a key such as `token` is a column's name."""

_ARGUMENT = re.compile(
    rf"""(?<![\w-])(?P<dashes>-)?
    (?P<option>[\w-]{{0,60}}(?:{_NAME})[\w-]{{0,60}}
      | (?<=-)(?P<terse>(?-i:[pPkts])|-(?:pass|pw|auth|key)))
    (?<!file)(?<!path)(?<!url)
    (?:=|(?<=(?<![\w-])-p)(?=[^\s"',])|(?(dashes)["']?[\s,]+(?:-[ ]+)?|(?!)))
    ["']?(?!\$\{{|-)(?P<given>[^\s"',;&{{}}\]]+)""",
    re.IGNORECASE | re.VERBOSE,
)
"""`--token VALUE` or `-p VALUE`, also as two items of a list; `-pVALUE`; or `password=VALUE`."""

_VALUE = r"""(?P<value>"[^"\n]*"?|'[^'\n]*'?|(?:[^\s,{}\[\]#]|[ ](?=[^\s#])|(?<=\S)\#)+)"""
_LOOSE = re.compile(
    rf"""(?<![\w-])(?P<key>[\w-]*(?:{_NAME})[\w-]*)["']?[ ]*:\s*(?:\{{constant:\s*)?(?![\s|>]){_VALUE}
    | (?<![\w-])(?P<block>[\w-]*(?:{_NAME})[\w-]*):[ ]*(?P<lines>[|>].*(?:\n[ ]+[^:\n]+$)+)
    | (?P<url>["']?\b(?!https?:(?!\S*(?:hook|@)))\w+://[^\s"',\]}}]+["']?)
    | [?&](?P<parameter>[\w-]*(?:{_NAME}|key)[\w-]*)=(?P<argument>[^\s&"'{{}}]+)
    | {_ARGUMENT.pattern}""",
    re.IGNORECASE | re.VERBOSE | re.MULTILINE,
)
_MARK = re.compile(rf"""(["']?)\$\{{({HIDDEN}\w+)\}}\1""")
_MAY_HOLD_ONE = re.compile(rf"{_NAME}|key|://|notify|singer", re.IGNORECASE)


class _Secret(NamedTuple):
    start: int
    end: int
    kind: str
    value: str


def mask(text: str) -> str:
    """It means what the text meant, but for its secrets. The text need not be valid YAML."""
    for name, secret in reversed(_named(text).items()):
        text = f'{text[: secret.start]}"${{{name}}}"{text[secret.end :]}'
    return text


def unmask(masked: str, original: str) -> str:
    """With each secret that the original has put back. `masked` may have been edited."""
    written = {name: original[each.start : each.end] for name, each in _named(original).items()}
    return _MARK.sub(lambda mark: written.get(mark[2], mark[0]), masked)


def secrets_in(text: str) -> list[str]:
    values = [secret.value for secret in _named(text).values()]
    return values + [match["given"] for value in values for match in _ARGUMENT.finditer(value)]


@lru_cache(maxsize=1024)
def _named(text: str) -> dict[str, _Secret]:
    """In order. The names tell nothing of the values, so a weak one cannot be guessed from them."""
    found = sorted(set(_find(text)))
    total, seen, named = Counter(each.kind for each in found), Counter[str](), {}
    for secret in found:
        seen[secret.kind] += 1
        named[f"{HIDDEN}{secret.kind}" + f"_{seen[secret.kind]}" * (total[secret.kind] > 1)] = secret
    return named


def _find(text: str) -> Iterator[_Secret]:
    if not _MAY_HOLD_ONE.search(text):
        return
    try:
        document.parse(text, "")
    except DefinitionError:
        yield from _by_looks(text, 0, len(text))
        return
    root = spans.root_of(text)
    places = list(root.walk()) if root else []
    aliases = {text[span.start : span.end] for path, span in places if _is_for_secrets(path, "")}
    arguments = [
        match.start("given")
        for path, span in places
        if path[-1:] in (("singer",), ("config",))
        for match in _ARGUMENT.finditer(text, span.start, span.end)
    ]
    for path, span in places:
        label = re.compile(r"(?:[&!](\S*)\s+)*").match(text, span.start)
        assert label
        is_secret = _is_for_secrets(path, span.scalar or "") or f"*{label[1]}" in aliases
        holds_one = _IN_URL.search(span.scalar or "") or any(span.start <= at < span.end for at in arguments)
        if span.scalar and (holds_one or (is_secret and _is_written_out(span.scalar))):
            key = next((key for key in reversed(path) if isinstance(key, str)), "")
            yield _Secret(label.end(), span.end, _kind(key, span.scalar), span.scalar)
    for comment in spans.comments(text):
        if not any(span.scalar and span.start < comment.start() < span.end for _, span in places):
            yield from _by_looks(text, *comment.span())


def _is_for_secrets(path: KeyPath, value: str) -> bool:
    """Also where a key is misspelt or misplaced, since a broken file is shown so that it can be fixed."""
    match keys := [key for key in path if isinstance(key, str)]:
        case [] | ["connections" | "ledger" | "snapshots"] | ["connections", _]:
            return False
        case ["notify"] | ["steps", "notify", "to"] | ["trigger", "webhook"]:
            return True
        case ["trigger", "webhook", key]:
            return key not in ("sender", "signature_header", "delivery_header", "tolerance")
        case ["steps", "http", "json" | "form" | "params", *_]:
            name = keys[-2] if keys[-1] == "constant" else keys[-1]
            return (keys[-1] == "constant" or value.startswith("'")) and bool(_SECRET_NAME.search(name))
        case [*_, "headers" | "params" | "config", "key"]:
            return True
    is_service = keys[-1] != "url" and _SERVICE_URL.match(value)
    return not _ABOUT_COLUMNS.intersection(keys) and bool(_SECRET_NAME.search(keys[-1]) or is_service)


def _is_written_out(value: str) -> bool:
    """Not `${NAME}`, and not what a flow works out for each event."""
    return not re.search(r"\$\{\w+\}|\{\w+\.[^}]*\}|^(null|true|false|~)$", value)


def _by_looks(text: str, start: int, end: int) -> Iterator[_Secret]:
    """For comments and broken files, where no structure tells. Hiding too much does no harm."""
    for match in _LOOSE.finditer(text, start, end):
        if match["terse"] and "singer" not in text[start:end]:
            continue  # As in a comment that says `mkdir -p inbox`.
        group = next(name for name in ("value", "lines", "url", "argument", "given") if match[name])
        value = match[group].strip("\"'")
        if _is_written_out(value) and not value.endswith("$"):
            key = match["key"] or match["block"] or match["parameter"] or match["option"] or ""
            yield _Secret(*match.span(group), _kind(key, value), value)


def _kind(key: str, value: str) -> str:
    return "URL" if "://" in value else re.sub(r"[^A-Z0-9]+", "_", key.upper())
