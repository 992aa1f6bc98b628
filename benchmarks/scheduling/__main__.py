"""Checks and times the scheduling passes: `python -m benchmarks.scheduling [PATTERN]`."""

from __future__ import annotations

import argparse
import multiprocessing
import os
import re

import torch

from benchmarks.scheduling.contests import CONTESTS
from benchmarks.scheduling.trials import HEADS, compile_ahead, row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="only rows that match this")
    parser.add_argument("--rounds", type=int, default=12)
    options = parser.parse_args()
    if not torch.cuda.is_available():
        parser.error("this needs a Hopper GPU")
    chosen = [c for c in CONTESTS if re.search(options.pattern, f"{c.name} {c.pipeline}")]
    with multiprocessing.get_context("spawn").Pool(min(len(os.sched_getaffinity(0)), 8)) as pool:
        pool.map(compile_ahead, chosen, chunksize=1)
    print(f"{torch.cuda.get_device_name()}\n\n| {' | '.join(HEADS)} |\n{'|---' * len(HEADS)}|")
    for contest in chosen:
        print(f"| {' | '.join(row(contest, options.rounds))} |", flush=True)


if __name__ == "__main__":
    main()
