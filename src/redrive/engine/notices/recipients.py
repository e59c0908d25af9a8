"""Who is told. Only one key of a file is read, so that a mistake elsewhere in it silences nobody."""

import re
from contextlib import suppress

from redrive.definitions import document, masking
from redrive.definitions.folder import Folder
from redrive.definitions.options import Options
from redrive.definitions.section import Section
from redrive.engine.context import Context
from redrive.ledger import runs
from redrive.model.errors import DefinitionError, UsageError

_FAILURE = re.compile(r"\bfailure\b")


def urls(context: Context, integration: str) -> list[str]:
    """The integration's own, or else the project's. Raises DefinitionError if those are not to be had."""
    own = None
    with suppress(DefinitionError):
        section = _written(context, integration).split(["kind", "notify"])[0]
        own = context.folder.secrets.fill(section).parse(Options).notify
    given = context.folder.setting("notify").notify if own is None else own
    # A variable that is set to nothing is how one machine opts out.
    return list(dict.fromkeys(filter(None, map(str.strip, given))))


def require(folder: Folder, settings: Options) -> None:
    """Raise DefinitionError if the project's `notify` applies to an integration, and cannot be read."""
    try:
        if settings.notify is None:
            folder.setting("notify")
    except DefinitionError as error:
        raise DefinitionError(
            f"{error} Nothing runs without it, since nobody would hear of a failure."
        ) from None


def failure_flows(context: Context) -> list[str]:
    # Looking for the word first spares a command that ran one integration from parsing all the others.
    suspects = (name for name in context.folder.files if _FAILURE.search(_text(context.folder, name)))
    return [name for name in suspects if is_failure_flow(context, name)]


def is_failure_flow(context: Context, name: str) -> bool:
    trigger = _written(context, name).values.get("trigger")
    return isinstance(trigger, dict) and "failure" in trigger


def _written(context: Context, name: str) -> Section:
    """The integration's file, or the revision that it last ran with if the file is gone or is not YAML."""
    with suppress(DefinitionError):
        if text := _text(context.folder, name):
            return document.parse(text, name)
    revision = runs.last_revision(context.ledger, name) or ""
    return document.parse(masking.unmask(revision, _text(context.folder, name)), name)


def _text(folder: Folder, name: str) -> str:
    try:
        return folder.text(name)
    except UsageError:
        return ""
