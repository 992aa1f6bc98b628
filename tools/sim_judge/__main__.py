"""Tries many random kernels: `python -m tools.sim_judge --chip 100 --count 500`."""

from __future__ import annotations

import argparse
import multiprocessing
import os
import sys
import traceback
from collections import Counter
from collections.abc import Callable
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from pathlib import Path

from tools.case import assemble, simulate, ttgir, ttir
from tools.gpu_judge.tally import source_folder, tally
from tools.sim_judge.pointers import judge_pointers
from tools.sim_judge.trial import generate, judge, options_for, solved

_DECLINED = 10
_PATIENCE_SECONDS = 300
_Kernel = tuple[int, int, Path]
"""Its seed, its chip, and the folder for its source."""


def _compile_plainly(seed: int, chip: int, folder: Path) -> None:
    case = generate(seed, chip, folder)
    simulate(ttgir(case, chip), solved(case))
    toolchain = case.toolchain(chip)
    finished = toolchain.unspecialized(toolchain.parse(ttir(case, chip)), {}).str()
    sys.exit(toolchain.excess(assemble(case, chip, finished)) is not None)


def _try(seed: int, chip: int, folder: Path) -> None:
    try:
        declined = judge(generate(seed, chip, folder), options_for(seed))
    except Exception:
        print(f"seed {seed}: {traceback.format_exc(-1)[-1200:]}", flush=True)
        sys.exit(1)
    for reason in declined:
        print(f"seed {seed}: {reason}", flush=True)
    sys.exit(_DECLINED if declined else 0)


def _start(job: Callable[[int, int, Path], None], kernel: _Kernel) -> BaseProcess:
    """In a process of its own, since Triton may abort."""
    process = multiprocessing.get_context("fork").Process(target=job, args=kernel)
    process.start()
    return process


def _outcome(process: BaseProcess, kernel: _Kernel) -> str:
    process.join()
    if process.exitcode == 0:
        return "specialized"
    plain = _start(_compile_plainly, kernel)
    plain.join()
    outcome = "declined" if process.exitcode == _DECLINED else "FAILED"
    if plain.exitcode:
        outcome += ", and plain Triton fails on it too"
    print(f"seed {kernel[0]}: {outcome}", flush=True)
    return outcome


def _try_pointers(options: argparse.Namespace, folder: Path) -> bool:
    return tally(
        lambda seed, enter: judge_pointers(seed, folder, options.chip, enter),
        range(options.first, options.first + options.count),
        options.count,
        options.jobs,
        _PATIENCE_SECONDS,
        options.verbose,
    )


def _try_all(options: argparse.Namespace, folder: Path) -> bool:
    outcomes = Counter[str]()
    running: dict[int, tuple[BaseProcess, _Kernel]] = {}
    seeds = list(reversed(range(options.first, options.first + options.count)))
    while seeds or running:
        while seeds and len(running) < options.jobs:
            kernel = seeds.pop(), options.chip, folder
            process = _start(_try, kernel)
            running[process.sentinel] = process, kernel
        ended = wait(running)
        for sentinel in [each for each in running if each in ended]:
            outcomes[_outcome(*running.pop(sentinel))] += 1
    print("; ".join(f"{count} {outcome}" for outcome, count in outcomes.most_common()))
    return outcomes["FAILED"] > 0


def main() -> bool:
    parser = argparse.ArgumentParser(prog="python -m tools.sim_judge", description=__doc__)
    parser.add_argument("--chip", type=int, choices=(90, 100), default=100)
    parser.add_argument("--pointers", action="store_true", help="draw pointer kernels")
    parser.add_argument("--verbose", action="store_true", help="say what became of each of those")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=500)
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="where to leave the sources")
    options = parser.parse_args()
    os.environ["LAYOUTC_TRACEBACK"] = "1"
    with source_folder(options.keep) as folder:
        return (_try_pointers if options.pointers else _try_all)(options, folder)


if __name__ == "__main__":
    sys.exit(main())
