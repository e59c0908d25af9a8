import argparse
import sys
from collections import Counter

from scripts.servers import exit_on_signals
from simulation import search
from simulation.worlds import WORLDS


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="scripts/simulate",
        description="Runs random histories against Redrive and a reference model, and compares the two.",
        epilog="With AGAINST=COMMIT in the environment, it tests that commit's Redrive.",
    )
    parser.add_argument("kinds", nargs="*", metavar="KIND", help=f"{', '.join(WORLDS)}; default: all")
    parser.add_argument(
        "--steps", type=int, default=20_000, metavar="N", help="for each kind; default: 20000"
    )
    parser.add_argument("--seed", type=int, default=1, metavar="N", help="of the first history; default: 1")
    parser.add_argument("--keep-going", action="store_true", help="show the first failure of each symptom")
    parser.add_argument("--no-shrink", action="store_true", help="show histories as they were generated")
    options = parser.parse_args()
    if unknown := set(options.kinds).difference(WORLDS):
        parser.error(f'there is no kind "{min(unknown)}"')
    return options


def _simulate(kind: str, options: argparse.Namespace) -> bool:
    """Run histories of one kind, print the failures, and return whether there were none."""
    symptoms: Counter[str] = Counter()
    histories = 0
    while histories * search.LENGTH < options.steps and (options.keep_going or not symptoms):
        if failure := search.run(search.generate(kind, options.seed + histories)):
            if failure.mismatch.symptom not in symptoms:
                print(failure if options.no_shrink else search.shrink(failure), end="\n\n", flush=True)
            symptoms[failure.mismatch.symptom] += 1
        histories += 1
    print(f"{kind}: {symptoms.total()} of {histories} histories of {search.LENGTH} steps failed.", flush=True)
    for symptom, count in symptoms.most_common():
        print(f"  {count} times: {symptom}")
    return not symptoms


def main() -> int:
    options = _options()
    exit_on_signals()
    passed = [_simulate(kind, options) for kind in options.kinds or WORLDS]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
