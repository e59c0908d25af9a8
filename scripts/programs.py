"""Finds the programs that tests and benchmarks need, and installs their Debian packages where it may."""

import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path


class Unavailable(Exception):
    """A program is missing, or a server will not start."""


def require(name: str, package: str) -> Path:
    found = _find(name) or (_install(package) and _find(name))
    if not found:
        raise Unavailable(f"{name} is not installed. On Debian: apt-get install {package}")
    return found


def _find(name: str) -> Path | None:
    # Debian keeps servers off an ordinary user's PATH.
    versions = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    found = shutil.which(name, path=os.pathsep.join([*map(str, versions), *os.get_exec_path(), "/usr/sbin"]))
    return Path(found) if found else None


def _install(package: str) -> bool:
    if not _package_lists_are_fresh():
        return False
    print(f"Installing the Debian package {package}", file=sys.stderr)
    return _apt("install", "--yes", "--no-install-recommends", package)


@cache
def _package_lists_are_fresh() -> bool:
    return bool(shutil.which("apt-get") and (os.geteuid() == 0 or shutil.which("sudo"))) and _apt("update")


def _apt(*arguments: str) -> bool:
    as_root = [] if os.geteuid() == 0 else ["sudo", "--non-interactive"]
    command = [*as_root, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq", *arguments]
    return subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL).returncode == 0
