"""A definition's text on its way out of its file and back in."""

import hashlib
import re
from dataclasses import replace
from pathlib import Path

from redrive.definitions import masking, rewriting
from redrive.definitions.folder import Folder
from redrive.definitions.overlay import Supposed
from redrive.engine.context import Context, in_force
from redrive.engine.machines import publishing
from redrive.ledger import audit
from redrive.model.authoring import Draft, StaleError
from redrive.model.errors import UsageError

MAX_CHARACTERS = 256 * 2**10

_NAME = re.compile(r"[^\W_][\w.-]{0,59}")


def read(folder: Folder, name: str) -> Draft:
    folder.require(name)
    text = masking.mask(folder.text(name))
    # Of the masked text, so that it tells nothing of a secret, and a secret changed meanwhile is kept.
    return Draft(name, file_of(folder, name), text, hashlib.sha256(text.encode()).hexdigest()[:12])


def file_of(folder: Folder, name: str) -> str:
    """From the project's root, also for an integration that is yet to be saved."""
    return _path(folder, name).relative_to(folder.root).as_posix()


def supposing(context: Context, name: str, text: str | None) -> Context:
    """As if that text were saved. None stands for what is."""
    if text is None:
        context.folder.require(name)
        return context
    real, written = context.folder, _written(context.folder, name, text)
    return replace(context, folder=Supposed(real, name, _path(real, name), written))


def write(context: Context, name: str, text: str, version: str) -> Draft:
    ledger = context.ledger
    with ledger.database.transaction():
        # Of two saves from one version, on whichever servers, the second must see the first.
        ledger.database.lock("publishing")
        folder = in_force(Folder(context.folder.root), ledger)
        if (version or name in folder.files) and (current := read(folder, name)).version != version:
            if version and current.text == checked(text):  # As after a double click.
                return current
            what = "has been changed since you opened it" if version else "exists already"
            raise StaleError(f"{current.file} {what}, so nothing was saved.", current)
        path = _path(folder, name)
        if publishing.has_draft(Folder(folder.root), ledger, name):
            raise UsageError(
                f"This server's {file_of(folder, name)} has changes that were never published, and saving "
                "would erase them. Publish or undo them first."
            )
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            rewriting.save(path, _written(folder, name, text))
        except OSError as error:
            raise UsageError(f"{file_of(folder, name)} cannot be written: {error.strerror}.") from None
        publishing.publish(context, [name])
        audit.note(ledger, context.actor, "definition.save" if version else "definition.create", name)
        return read(Folder(folder.root), name)


def checked(text: str) -> str:
    """With the line ends that definitions are read with. A browser sends others."""
    if len(text) > MAX_CHARACTERS:
        raise UsageError(f"A definition that is edited here may have {MAX_CHARACTERS:,} characters.")
    return re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))


def _written(folder: Folder, name: str, text: str) -> str:
    return masking.unmask(checked(text), folder.text(name) if name in folder.files else "")


def _path(folder: Folder, name: str) -> Path:
    if name in folder.files:
        return folder.files[name][0]
    if not _NAME.fullmatch(name):
        raise UsageError("An integration's name has up to 60 letters, digits, hyphens and underscores.")
    if twin := next((each for each in folder.files if each.casefold() == name.casefold()), None):
        raise UsageError(f'There is an integration "{twin}", which would be the same file on some machines.')
    return folder.root / "integrations" / f"{name}.yaml"
