"""Compares the predicted cost of random conversions with what the installed Triton emits."""

from __future__ import annotations

import argparse
import sys
from collections import Counter

from layoutc.bridge.compat import installed_version
from layoutc.target import banks_of
from tools.conversions.pairs import drawn_pair
from tools.conversions.verdicts import judged


def main() -> bool:
    parser = argparse.ArgumentParser(prog="python -m tools.conversions", description=__doc__)
    parser.add_argument("--pairs", type=int, default=2000, help="default: %(default)s")
    parser.add_argument("--seed", type=int, default=0, help="of the first pair")
    parser.add_argument("--target", default="sm_90", help="default: %(default)s")
    options = parser.parse_args()
    version = installed_version()
    if banks_of(options.target) is None:
        parser.error(f"unknown target '{options.target}'")
    kinds: Counter[str] = Counter()
    outcomes: dict[str, Counter[str]] = {}
    for seed in range(options.seed, options.seed + options.pairs):
        pair = drawn_pair(seed, options.target, version)
        kind, comparisons = judged(pair, options.target)
        kinds[kind] += 1
        for comparison in comparisons:
            outcomes.setdefault(comparison.quantity, Counter())[comparison.outcome] += 1
            if comparison.is_fault:
                print(f"seed {seed}: {comparison}\n  {pair}", flush=True)
    print(f"Triton {version} on {options.target}: {_listed(kinds)}")
    for quantity, counts in outcomes.items():
        print(f"{quantity}: {_listed(counts)}")
    return any("differ" in counts for counts in outcomes.values())


def _listed(counts: Counter[str]) -> str:
    return ", ".join(f"{count} {name}" for name, count in counts.most_common())


if __name__ == "__main__":
    sys.exit(main())
