"""Checks and times the scheduling passes: `python -m benchmarks.scheduling [PATTERN]`."""

from __future__ import annotations

import argparse
import multiprocessing
import os
import re
from itertools import compress

import torch

from benchmarks.scheduling.contests import CONTESTS
from benchmarks.scheduling.drawn import drawn
from benchmarks.scheduling.trials import HEADS, compile_ahead, row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="only rows that match this")
    parser.add_argument("--rounds", type=int, default=12)
    parser.add_argument(
        "--random", type=int, metavar="N", help="draw N works for each pass instead"
    )
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if not torch.cuda.is_available():
        parser.error("this needs a Hopper GPU")
    contests = drawn(options.random, options.seed) if options.random else CONTESTS
    chosen = [c for c in contests if re.search(options.pattern, f"{c.name} {c.pipeline}")]
    with multiprocessing.get_context("spawn").Pool(min(len(os.sched_getaffinity(0)), 15)) as pool:
        rewritten = pool.map(compile_ahead, chosen, chunksize=1)
    if options.random:
        print(f"{sum(rewritten)} of {len(chosen)} are rewritten.")
        chosen = list(compress(chosen, rewritten))
    print(f"{torch.cuda.get_device_name()}\n\n| {' | '.join(HEADS)} |\n{'|---' * len(HEADS)}|")
    for contest in chosen:
        print(f"| {' | '.join(row(contest, options.rounds))} |", flush=True)


if __name__ == "__main__":
    main()
