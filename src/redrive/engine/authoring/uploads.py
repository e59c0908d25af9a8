"""Files that people bring, and the imports that would load them."""

import os
import re
from collections.abc import Container, Iterable, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path
from tempfile import NamedTemporaryFile

from redrive.connectors.files.settings import format_of
from redrive.definitions import scaffold
from redrive.definitions.folder import Folder
from redrive.engine.authoring import connections, drafts
from redrive.engine.authoring.upload_expiry import FOLDER, readers
from redrive.engine.context import Context
from redrive.model.authoring import MAX_UPLOAD_BYTES, Draft, Upload
from redrive.model.errors import NotFoundError, UsageError


def store(context: Context, filename: str, chunks: Iterable[bytes]) -> Upload:
    """Whole or not at all, under a plain name that no other file has, and no integration reads."""
    stem, ending = _plain(filename)
    folder, now = context.folder.root / FOLDER, int(context.ledger.clock().timestamp())
    try:
        folder.mkdir(mode=0o700, exist_ok=True)
        with NamedTemporaryFile(dir=folder, prefix=".") as file:
            for chunk in chunks:
                if file.tell() + len(chunk) > MAX_UPLOAD_BYTES:
                    raise UsageError(
                        f"An upload may have {MAX_UPLOAD_BYTES // 2**20} MiB. Compress it with gzip, "
                        "or copy it to the server and use: redrive import"
                    )
                file.write(chunk)
            if not file.tell():
                raise UsageError(f"{stem}{ending} is empty.")
            file.flush()
            os.fsync(file.fileno())
            os.utime(file.name, (now, now))  # Its age is told by the ledger's clock.
            name = _linked(Path(file.name), stem, ending, readers(context.folder))
            return Upload(f"{FOLDER}/{name}", file.tell())
    except OSError as error:
        raise UsageError(f"The upload cannot be stored in {FOLDER}: {error.strerror}.") from None


def propose(
    folder: Folder, file: str, connection: str, table: str, key: Sequence[str], name: str | None
) -> Draft:
    is_upload = re.fullmatch(rf"{re.escape(FOLDER)}/\w[\w.-]{{0,200}}", file, re.ASCII)
    if not (is_upload and (folder.root / file).is_file()):
        raise NotFoundError("There is no such upload. Upload the file again.")
    connections.naming(folder, connection)
    if not table.isprintable() or "${" in table:
        raise UsageError("A table's name must be plain text, such as orders.")
    taken = {each.casefold() for each in folder.files}
    name = name or next(each for each in scaffold.names_for(table[:50]) if each.casefold() not in taken)
    if name in folder.files:
        raise UsageError(f'There is an integration "{name}" already. Choose another name.')
    text = scaffold.import_text(file, connection, table, tuple(key))
    return Draft(name, drafts.file_of(folder, name), text, "")


def _plain(filename: str) -> tuple[str, str]:
    """Nothing that a path, a file mask or YAML would take for more than a name."""
    name = re.sub(r"[^\w.]+", "-", re.split(r"[/\\]", filename)[-1], flags=re.ASCII)
    parts = re.fullmatch(r"(.*?)(\.\w+(?:\.gz)?)", name, re.IGNORECASE)
    if not (parts and format_of(f"file{parts[2]}")):
        raise UsageError(
            "The file's name must end in .csv, .tsv, .txt, .xlsx, .xls, .ods, .json, .jsonl or .parquet, "
            "with .gz after it if it is compressed."
        )
    return parts[1].replace(".", "-")[:80].strip("-") or "upload", parts[2].lower()


def _linked(draft: Path, stem: str, ending: str, taken: Container[str]) -> str:
    """A link, unlike a rename, never takes the place of a file."""
    numbers, name = count(2), f"{stem}{ending}"
    while True:
        with suppress(FileExistsError):
            if name not in taken:
                draft.with_name(name).hardlink_to(draft)
                return name
        name = f"{stem}-{next(numbers)}{ending}"
