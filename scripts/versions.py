"""Run the tests that use a database server on its other versions, and through PgBouncer.

Arguments that are not listed here go to pytest.
"""

import argparse
import sys
import time
from collections.abc import Sequence

from scripts import servers
from scripts.programs import Unavailable

FOLDERS = [
    *("tests/connectors/sql", "tests/connectors/conformance"),
    *("tests/ledger", "tests/history", "tests/machines"),
    *("tests/engine", "tests/flows", "tests/replication"),
]

# A test's id names the dialects of its databases. Those in tests/machines all have a ledger on PostgreSQL,
# and those of TLS start servers of their own.
SELECTIONS = {"mysql": "mysql and not test_tls", "postgresql": "(postgresql or machines) and not test_tls"}

_INTERRUPTED = 2
"""The status of pytest after Ctrl-C, or once -x has stopped it."""


def verdict(name: str, arguments: Sequence[str]) -> str | None:
    """Test on one of the variants, and return what went wrong."""
    variant = servers.VARIANTS[name]
    pytest = [sys.executable, "-m", "pytest", "-q", "-n", "3", "--dist", "worksteal"]
    try:
        status = servers.run([*pytest, "-k", SELECTIONS[variant.dialect], *FOLDERS, *arguments], variant)
    except Unavailable as reason:
        return str(reason)
    if status == _INTERRUPTED:
        sys.exit(status)
    return f"pytest ended with status {status}" if status else None


def main() -> int:
    parser = argparse.ArgumentParser("scripts/test-versions", description=__doc__, allow_abbrev=False)
    parser.add_argument("--on", action="append", choices=servers.VARIANTS, help="a server; all by default")
    given, arguments = parser.parse_known_args()
    servers.exit_on_signals()
    lines, has_failed = [], False
    for name in given.on or servers.VARIANTS:
        print(f"\nTesting on {name}", flush=True)
        start = time.monotonic()
        fault = verdict(name, arguments)
        lines.append(
            f"{name}: {f'FAILED: {fault}' if fault else 'passed'} ({time.monotonic() - start:.0f} s)"
        )
        has_failed |= bool(fault)
    print("", *lines, sep="\n")
    return has_failed


if __name__ == "__main__":
    sys.exit(main())
