"""All output passes through here, so that no record's text can act as markup or steer a terminal.

Results go to stdout and all else to stderr. Rich is loaded only to draw on a terminal.
"""

import io
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, TextIO

import typer

from redrive.model.views import to_json

if TYPE_CHECKING:
    from rich.console import Console, RenderableType
    from rich.text import Text

Part = str | tuple[str, str]
"""Text, or text and its style."""

# Control characters, and those that reverse the direction of what follows.
_UNSEEN = "\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069"
_UNSAFE_IN_A_LINE = re.compile(f"[{_UNSEEN}\t\r\n]")
_UNSAFE_IN_DATA = re.compile(f"[{_UNSEEN}]|\r(?!\n)")
_SHORT_ESCAPES = {"\t": r"\t", "\r": r"\r", "\n": r"\n"}


def prepare() -> None:
    """A character that the locale lacks must not end a command."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def say(*parts: Part, wrap: bool = True) -> None:
    """A line of the result. A line that is to be copied must not be wrapped."""
    _line(sys.stdout, parts, wrap)


def tell(*parts: Part) -> None:
    """A line beside the result."""
    _line(sys.stderr, parts, wrap=False)


def warn(message: str) -> None:
    tell(("Warning: ", "yellow"), message)


def error(message: str) -> None:
    first, *others = message.split("\n")
    tell(("Error: ", "bold red"), first)
    for line in others:
        tell(line)


def can_ask() -> bool:
    return sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty()


def ask(question: str) -> bool:
    return typer.confirm(visible(question), err=True)


def json(view: object) -> None:
    with _unless_closed(sys.stdout):
        json_lines([view])


def json_lines(views: Iterable[object]) -> None:
    chunks(to_json(view) + "\n" for view in views)


def chunks(texts: Iterable[str]) -> None:
    """JSON or CSV: UTF-8 in any locale, and exact unless stdout is a terminal."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", newline="")
    if sys.stdout.isatty():
        texts = (_UNSAFE_IN_DATA.sub(_escape, text) for text in texts)
    sys.stdout.writelines(texts)
    sys.stdout.flush()


def write(text: str, stream: TextIO | None = None) -> None:
    stream = stream or sys.stdout
    with _unless_closed(stream):
        stream.write(text)
        stream.flush()


def abandon(stream: TextIO | None = None) -> None:
    """Sends what is still buffered nowhere, or Python would complain about it on exit."""
    with open(os.devnull, "w") as nowhere:  # noqa: PTH123
        os.dup2(nowhere.fileno(), (stream or sys.stdout).fileno())


def visible(text: str) -> str:
    return _UNSAFE_IN_A_LINE.sub(_escape, text)


def plain(parts: Iterable[Part]) -> str:
    return visible("".join(part if isinstance(part, str) else part[0] for part in parts))


def styled(parts: Iterable[Part]) -> "Text":
    from rich.text import Text

    pairs = ((part, "") if isinstance(part, str) else part for part in parts)
    return Text.assemble(*((visible(text), style) for text, style in pairs))


def console(stream: TextIO) -> "Console":
    from rich.console import Console

    return Console(file=stream, markup=False, emoji=False, highlight=False)


def draw(picture: "RenderableType", stream: TextIO, wrap: bool = True) -> None:
    terminal = console(stream)
    with terminal.capture() as drawn:
        terminal.print(picture, soft_wrap=not wrap)
    write(drawn.get(), stream)


def _line(stream: TextIO, parts: Iterable[Part], wrap: bool) -> None:
    if stream.isatty():
        draw(styled(parts), stream, wrap)
    else:
        write(plain(parts) + "\n", stream)


@contextmanager
def _unless_closed(stream: TextIO) -> Iterator[None]:
    """A reader that has left does not change what the command did, nor its exit code."""
    try:
        yield
    except BrokenPipeError:
        abandon(stream)


def _escape(match: re.Match[str]) -> str:
    """As JSON spells it, so that JSON stays valid."""
    return _SHORT_ESCAPES.get(match[0]) or f"\\u{ord(match[0]):04x}"
