"""Runs random kernels on a Hopper GPU with and without layoutc: `python -m tools.gpu_judge`."""

from __future__ import annotations

import argparse
import itertools
import os
import sys
from pathlib import Path

from tools.gpu_judge.tally import source_folder, tally


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("seeds", nargs="*", type=int, help="judge just these, and say what became of each")
    add("--pointers", action="store_true", help="draw kernels of pointers, strides and masks")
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
    from tools.gpu_judge.trial import judge, judge_pointers

    seeds = options.seeds or itertools.count(options.first)
    with source_folder(options.keep) as folder:
        chosen = judge_pointers if options.pointers else judge
        has_failed = tally(
            lambda seed, enter: chosen(seed, folder, enter),
            seeds,
            len(options.seeds) or options.count,
            options.jobs,
            options.timeout,
            options.verbose or bool(options.seeds),
        )
    sys.exit(has_failed)


if __name__ == "__main__":
    main()
