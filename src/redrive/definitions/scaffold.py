"""Writes a project's first files, and an import for someone who has only a file and a URL."""

import os
import re
from collections.abc import Callable, Container, Iterator
from fnmatch import fnmatchcase
from itertools import chain, count, takewhile
from pathlib import Path
from typing import Any

from redrive.definitions import document, editors, rewriting
from redrive.definitions.addresses import connection_for, from_root, set_connection
from redrive.definitions.folder import SETTINGS_FILE, Folder
from redrive.definitions.spelling import inline
from redrive.model.errors import DefinitionError, UsageError

_SETTINGS = """\
# The systems that integrations read and write, by name. Relative paths start in this folder.
# ${NAME} comes from the environment, or from the file .env beside this one.
connections:
  # local: sqlite:///local.db
  # shop: postgresql://app:${SHOP_PASSWORD}@localhost/shop
  # legacy: mysql://app@localhost/legacy
"""

_IMPORT = """\
kind: import
tasks:
  - source:
      file: {file}
    target:
      connection: {connection}
      table: {table}
      create: true
{upsert}\
    # Columns are matched by name. To fill one in another way, give it a SQL expression:
    # mapping:
    #   amount: replace(amount, '$', '')
"""


def create_project(root: Path) -> None:
    if (root / SETTINGS_FILE).exists():
        raise UsageError(f"{root.resolve()} is a project already. See what it holds with: redrive list")
    (root / "integrations").mkdir(parents=True, exist_ok=True)
    rewriting.ignore_in_git(root, ".env")
    editors.write_schemas(root)
    (root / SETTINGS_FILE).write_text(editors.with_modeline(_SETTINGS, SETTINGS_FILE), encoding="utf-8")


def add_import(
    folder: Folder,
    file: Path,
    url: str,
    table: str,
    key: tuple[str, ...] = (),
    is_false_start: Callable[[str], bool] = lambda name: False,
    added: Container[str] = (),
) -> str:
    """The name of an integration that now loads this file into this table.

    That is the table's name, unless it is taken by an integration that does something else, on any machine.
    A false start, whose runs all failed with nothing captured, gives up its name unless it has been edited.
    Its connection goes too, if that is among those that an import has `added` and nothing else names it.
    """
    names = names_for(table)
    if not f"{file}{table}".isprintable():
        raise UsageError("The file's or the table's name has characters that are not UTF-8 text. Rename it.")
    root, source, known = folder.root, from_root(folder.root, file), {*folder.files, *folder.differing}
    taken = list(takewhile(known.__contains__, names))
    unedited = {each: old for each in taken if (old := _connection_if_unedited(folder, each, table))}
    false_start = next(filter(is_false_start, unedited), None)
    spare = false_start and unedited[false_start]
    if spare and (spare not in added or _is_shared(folder, spare, false_start)):
        spare = None
    connection = connection_for(folder, url, spare)
    for name in taken:
        if name in folder.files and _reuse(folder, name, source, connection, table, key):
            return name
        if name == false_start:
            _save_import(root, folder.file_of(name), import_text(source, connection, table, key))
            if spare:
                set_connection(root, spare, None)
            return name
    name = next(each for each in names_for(table) if each not in known)
    (root / "integrations").mkdir(exist_ok=True)
    _save_import(root, f"integrations/{name}.yaml", import_text(source, connection, table, key))
    return name


def set_encoding(folder: Folder, name: str, encoding: str) -> None:
    """Of the file of an import that `add_import` has named."""
    if name in folder.differing:
        raise _outdated(folder.file_of(name))
    own = Folder(folder.root)
    shown = own.file_of(name)
    text = rewriting.put(own.text(name), shown, ("tasks", 0, "source", "encoding"), encoding)
    rewriting.save(folder.root / shown, text)


def names_for(table: str) -> Iterator[str]:
    """What an import into that table may be called, best first."""
    stem = re.sub(r"[^\w.-]+", "_", table).strip("._-")
    if not stem:
        raise UsageError(f'"{table}" cannot name a table. Give a name such as orders.')
    return chain([stem], (f"{stem}-{number}" for number in count(2)))


def import_text(file: str, connection: str, table: str, key: tuple[str, ...]) -> str:
    columns = ", ".join(map(inline, key))
    return _IMPORT.format(
        file=inline(file),
        connection=inline(connection),
        table=inline(table),
        upsert=f"    operation: upsert\n    key: [{columns}]\n" if key else "",
    )


def _save_import(root: Path, file: str, text: str) -> None:
    if not (root / editors.SCHEMAS).exists():
        editors.write_schemas(root)
    rewriting.save(root / file, editors.with_modeline(text, file))


def _reuse(folder: Folder, name: str, file: str, connection: str, table: str, key: tuple[str, ...]) -> bool:
    """Points an import of one file into the same table at this file, and changes nothing else in it.

    One with another target is left alone, or its saved records would be replayed into the wrong place.
    """
    root, shown, text = folder.root, folder.file_of(name), folder.text(name)
    match document.parse(text, shown).values:
        case {"tasks": [{"source": {"file": str(old_file)} as source, "target": dict(target)} as task]} if (
            "connection" not in source
            and (target.get("connection"), target.get("table")) == (connection, table)
        ):
            old_key = _names(task.get("key"))
        case _:
            return False
    if os.path.normpath(old_file) == file or fnmatchcase(file, old_file):
        file = old_file
    elif re.search(r"[*?]|\$\{", old_file):
        raise UsageError(f'{shown} reads "{old_file}", which is not this file. Change it there.')
    has_new_key = key and key != old_key
    if has_new_key:
        if editors.without_modeline(text) != import_text(old_file, connection, table, old_key):
            raise UsageError(f"{shown} has been edited, so set its key there. Then leave out --key.")
        changed = editors.with_modeline(import_text(file, connection, table, key), shown)
    elif file != old_file:
        changed = rewriting.put(text, shown, ("tasks", 0, "source", "file"), file)
    else:
        return True
    # After a dry run the folder differs by this very change.
    own = Folder(root)
    if name in folder.differing and (name not in own.files or own.text(name) != changed):
        raise _outdated(shown)
    rewriting.save(root / shown, changed)
    return True


def _outdated(file: str) -> UsageError:
    return UsageError(
        f"This folder's {file} is missing, or not the one in force. Update the folder, or publish it, first."
    )


def _connection_if_unedited(folder: Folder, name: str, table: str) -> str | None:
    """Of an import that is just as `add_import` wrote it."""
    if name in folder.differing:
        return None
    text = folder.text(name)
    match document.parse(text, folder.file_of(name)).values:
        case {"tasks": [{"source": {"file": str(file)}, "target": {"connection": str(connection)}} as task]}:
            if editors.without_modeline(text) == import_text(
                file, connection, table, _names(task.get("key"))
            ):
                return connection
    return None


def _is_shared(folder: Folder, connection: str, by: str | None) -> bool:
    """Whether any other integration may use it. One that cannot be read may."""
    word = re.compile(rf"\b{re.escape(connection)}\b")
    try:
        return bool(folder.differing) or any(
            word.search(folder.text(each)) for each in folder.files if each != by
        )
    except DefinitionError:
        return True


def _names(given: Any) -> tuple[str, ...]:
    return tuple(map(str, given if isinstance(given, list) else [given] if given else []))
