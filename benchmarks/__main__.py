import argparse
import compileall
import json
import os
import platform
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import redrive
from benchmarks import replication, sync, workloads
from benchmarks.measure import Result, measure
from benchmarks.orders import Files
from benchmarks.targets import Servers
from scripts.programs import Unavailable
from scripts.servers import exit_on_signals

WORKLOADS = (*workloads.WORKLOADS, *replication.WORKLOADS, *sync.WORKLOADS)

_ROW = "| {:<18} | {:>10} | {:>8} | {:<18} | {:>8} | {:>6} | {:>11} |"
_HEADER = _ROW.format("Workload", "Rows", "Redrive", "Baseline", "Its time", "Ratio", "Peak memory")
_RULE = _ROW.format("---", "--:", "--:", "---", "--:", "--:", "--:")


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="scripts/benchmark",
        description="Times Redrive beside its baselines, on throwaway servers. Times are medians.",
        epilog="workloads:\n" + "\n".join(f"  {each.name:<20}{each.about}" for each in WORKLOADS),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help="default: all")
    parser.add_argument("--rows", type=int, default=1_000_000, help="default: 1000000; some take fewer")
    parser.add_argument("--repeats", type=int, default=3, help="default: 3")
    parser.add_argument("--json", action="store_true", help="print JSON lines, with every time taken")
    options = parser.parse_args()
    if unknown := set(options.workloads) - {each.name for each in WORKLOADS}:
        parser.error(f"there is no workload {min(unknown)}; --help lists them")
    if options.rows < 100 or options.repeats < 1:
        parser.error("it takes at least 100 rows and 1 repeat")
    return options


def _row(result: Result) -> str:
    return _ROW.format(
        result.workload,
        f"{result.rows:,}",
        f"{result.seconds:.2f} s",
        result.baseline,
        f"{result.baseline_seconds:.2f} s",
        f"{result.ratio:.2f}",
        f"{result.peak_megabytes} MB",
    )


def main() -> int:
    options = _options()
    exit_on_signals()
    # As an installed package starts: from bytecode.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    compileall.compile_dir(Path(redrive.__file__).parent, quiet=1)
    print(
        f"{os.cpu_count()} cores, {platform.platform()}, Python {platform.python_version()}", file=sys.stderr
    )
    if not options.json:
        print(_HEADER, _RULE, sep="\n", flush=True)
    failures = 0
    with ExitStack() as stack:
        files = Files(Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="redrive-benchmark-"))))
        servers = Servers(stack)
        for workload in WORKLOADS:
            if options.workloads and workload.name not in options.workloads:
                continue
            try:
                result = measure(workload, options.rows, options.repeats, files, servers)
            except (RuntimeError, Unavailable) as error:
                failures += 1
                print(f"{workload.name}: {error}", file=sys.stderr)
            else:
                print(json.dumps(vars(result)) if options.json else _row(result), flush=True)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
