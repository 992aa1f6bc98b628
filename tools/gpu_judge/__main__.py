"""Runs random kernels on a Hopper GPU with and without layoutc: `python -m tools.gpu_judge`."""

from __future__ import annotations

import argparse
import itertools
import os
import sys
import tempfile
from collections import Counter
from pathlib import Path

from tools.gpu_judge.verdicts import Outcome
from tools.gpu_judge.workers import judge_all


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("seeds", nargs="*", type=int, help="judge just these, and say what became of each")
    add("--count", type=int, default=100, help="how many kernels that layoutc changes to compare")
    add("--first", type=int, default=0, help="the first seed")
    add("--jobs", type=int, default=len(os.sched_getaffinity(0)), help="kernels to work on at once")
    add("--timeout", type=float, default=20, help="the seconds after which a kernel counts as hung")
    add("--keep", type=Path, metavar="FOLDER", help="where to leave the kernels' sources")
    add("--verbose", action="store_true", help="say what became of every kernel")
    options = parser.parse_args()
    if options.jobs < 1:
        parser.error("--jobs must be at least 1")
    os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"  # A process that has used CUDA cannot fork.
    try:
        import torch
    except ImportError:
        parser.error("this needs torch")
    if not torch.cuda.is_available():
        parser.error("this needs a Hopper GPU")
    return options


def main() -> None:
    options = _options()
    os.environ["LAYOUTC_TRACEBACK"] = "1"  # Else a bug in a stage would pass for a declined loop.
    from tools.gpu_judge.trial import judge

    seeds = iter(options.seeds or itertools.count(options.first))
    outcomes: Counter[Outcome] = Counter()

    def next_seed(under_way: int) -> int | None:
        judged = sum(count for outcome, count in outcomes.items() if outcome.is_judged)
        return next(seeds, None) if options.seeds or judged + under_way < options.count else None

    with tempfile.TemporaryDirectory() as scratch:
        os.environ.setdefault("TRITON_CACHE_DIR", scratch)
        folder = options.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        for seed, (outcome, detail) in judge_all(
            lambda seed, enter: judge(seed, folder, enter), next_seed, options.jobs, options.timeout
        ):
            outcomes[outcome] += 1
            if options.verbose or options.seeds or outcome.rank >= Outcome.PLAIN_WRONG.rank:
                print(f"seed {seed}: {outcome.value}{': ' * bool(detail)}{detail}", flush=True)
    print("; ".join(f"{outcomes[o]} {o.value}" for o in Outcome if outcomes[o]))
    sys.exit(any(outcome.is_failure for outcome in outcomes))


if __name__ == "__main__":
    main()
