"""Checks and times kernels on a Hopper GPU: `python -m benchmarks.hopper [PATTERN] --plot OUT.svg`."""

from __future__ import annotations

import argparse
import json
import sys
from pathlib import Path

import torch

from benchmarks.hopper import report
from benchmarks.hopper.model import LAYOUTC
from benchmarks.hopper.season import measure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="only workloads that match this")
    parser.add_argument("--rounds", type=int, default=12)
    parser.add_argument("--save", type=Path, metavar="OUT.json", help="keep every trial")
    parser.add_argument("--load", type=Path, metavar="IN.json", help="report a saved run instead")
    parser.add_argument("--plot", type=Path, metavar="OUT.svg", help="needs matplotlib")
    options = parser.parse_args()
    if not options.load and not torch.cuda.is_available():
        parser.error("this needs a Hopper GPU")
    saved = options.load and json.loads(options.load.read_text())
    results = saved or measure(options.pattern, options.rounds)
    if options.save:
        options.save.write_text(json.dumps(results))
    print(report.table(results))
    if options.plot:
        report.plot(results, options.plot)
    trials = (trial for row in results["rows"] for trial in row["trials"])
    outcomes = {trial["outcome"] for trial in trials if trial["contender"] == LAYOUTC.name}
    sys.exit(not outcomes.isdisjoint({"wrong", "hangs", "faults"}))


if __name__ == "__main__":
    main()
