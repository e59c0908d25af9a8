"""Imports a project's own Python modules, and afresh whenever one of their files has changed."""

import atexit
import gc
import importlib
import sys
import threading
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType

_lock = threading.RLock()


class NotInProjectError(Exception):
    pass


@dataclass
class _Loaded:
    root: Path | None = None
    sources: dict[Path, bytes | None] = field(default_factory=dict)


_loaded = _Loaded()


def load(root: Path, name: str) -> ModuleType:
    """Raises NotInProjectError, or whatever the module raises."""
    path = root.joinpath(*name.split("."))
    if not (path.with_suffix(".py").is_file() or (path / "__init__.py").is_file()):
        raise NotInProjectError(f"the project has no {path.relative_to(root).as_posix()}.py.")
    atexit.unregister(gc.freeze)  # The command's quick exit would lose what the module's open files hold.
    with _lock:
        if _loaded.root != root or _loaded.sources != _sources(root):
            _start_afresh(root)
        # Bytecode is trusted by its source's time in whole seconds, which would hide a quick edit.
        before, sys.dont_write_bytecode = sys.dont_write_bytecode, True
        try:
            module = importlib.import_module(name)
        finally:
            sys.dont_write_bytecode = before
            _loaded.sources = _sources(root)
    if not is_in_project(root, Path(getattr(module, "__file__", None) or "")):
        raise NotInProjectError(f'Python has a module "{name}" already. Give the file another name.')
    return module


def is_in_project(root: Path, file: Path) -> bool:
    """A virtual environment may lie in the project's folder, but is no part of it."""
    return file.is_relative_to(root) and "site-packages" not in file.relative_to(root).parts


def _start_afresh(root: Path) -> None:
    if old := _loaded.root:
        for name in _own(old):
            del sys.modules[name]
        sys.path[:] = [each for each in sys.path if each != str(old)]
    _loaded.root = root
    sys.path.append(str(root))  # Last, so that no file of the project stands in for a library.
    importlib.invalidate_caches()


def _own(root: Path) -> dict[str, Path]:
    """The modules that were imported from the project's folder by their place in it."""
    tops = {path.stem for path in root.glob("*")} - {"redrive"}
    places = {
        name: getattr(module, "__file__", None) or next(iter(getattr(module, "__path__", ())), "")
        for name, module in list(sys.modules.items())
        if name.partition(".")[0] in tops
    }
    return {name: Path(place) for name, place in places.items() if is_in_project(root, Path(place))}


def _sources(root: Path) -> dict[Path, bytes | None]:
    return {file: file.read_bytes() if file.is_file() else None for file in _own(root).values()}
