"""Finds the programs that tests and benchmarks need, and installs their packages where it may."""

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


def from_conda(name: str, package: str, environment: str) -> Path:
    """Find a program in its own conda-forge environment, and install the package there if it is missing."""
    prefix = _environments() / environment
    program = prefix / "bin" / name
    if not program.exists():
        if not (micromamba := shutil.which("micromamba")):
            raise Unavailable(f"{package} comes from conda-forge, and micromamba is not installed.")
        print(f"Installing {package} from conda-forge into {prefix}", file=sys.stderr)
        create = [micromamba, "create", "--quiet", "--yes", f"--prefix={prefix}"]
        command = [*create, "--override-channels", "--channel=conda-forge", package]
        if subprocess.run(command, stdin=subprocess.DEVNULL, stdout=sys.stderr, umask=0o022).returncode:
            shutil.rmtree(prefix, ignore_errors=True)  # Half of it would pass for the whole next time.
            raise Unavailable(f"micromamba could not install {package}.")
    return program


def _environments() -> Path:
    # Root's servers run as another user, to whom root's home is closed.
    cache = Path.home() / ".cache" if os.geteuid() else Path("/var/cache")
    return Path(os.environ.get("REDRIVE_TEST_PROGRAMS") or cache / "redrive-servers")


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
