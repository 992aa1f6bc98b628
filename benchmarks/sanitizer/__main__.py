"""Runs libraries' operations unedited on the virtual GPU, and compares them with torch."""

from __future__ import annotations

import argparse
import re
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from time import process_time

import torch

import layoutc
from benchmarks.libraries import stand_ins, wheels
from benchmarks.libraries.contest import TOLERANCE
from benchmarks.libraries.model import Work
from benchmarks.libraries.workers import Failure, Line, run_all
from benchmarks.sanitizer import fla, liger, works
from layoutc.records.findings import CHIPS, Summary

PINS = [pin for pin in wheels.FILES if pin.startswith(("fla-core", "liger-kernel", "einops"))]
Check = Callable[[], float | None]


@dataclass(frozen=True)
class Outcome:
    error: float | None
    summary: Summary
    seconds: float
    is_stopped: bool

    @property
    def verdict(self) -> str:
        if self.is_stopped or not self.summary.kernels:
            return "NOT RUN"
        if self.error is None:
            return "runs"
        return "right" if self.error <= TOLERANCE else "WRONG"


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.sanitizer", description=__doc__)
    add = parser.add_argument
    add("pattern", nargs="?", default="", type=re.compile, help="such as liger/, fla/ or works/")
    add("--target", choices=CHIPS, default=CHIPS[0])
    add("--hook", action="store_true", help="check layoutc's code, not Triton's")
    add("--max-configs", type=int, default=1, metavar="N", help="of each autotuner")
    add("--cache", type=Path, default="build/libraries", metavar="DIR", help="the fetched files")
    add("--jobs", type=int, default=1, metavar="N")
    add("--timeout", type=float, default=600, metavar="SECONDS", help="for each operation")
    return parser


def _run(check: Check, options: argparse.Namespace, line: Line) -> Outcome:
    line.begin("running")
    torch.manual_seed(0)
    start, error, is_stopped = process_time(), None, False
    gpu = layoutc.virtual_gpu(options.target, max_configs=options.max_configs, raise_races=False)
    with gpu, layoutc.jit_hook(loops="auto") if options.hook else nullcontext():
        try:
            error = check()
        except layoutc.SimulationError:
            is_stopped = True
    return Outcome(error, gpu.report(), process_time() - start, is_stopped)


def _run_each(checks: Mapping[str, Check], options: argparse.Namespace) -> Iterator[bool]:
    """Each has a process of its own. Prints its row, and yields whether it is right and clean."""
    jobs = {name: partial(_run, check, options) for name, check in checks.items()}
    for name, outcome in run_all(jobs, options.jobs, options.timeout):
        if isinstance(outcome, Failure):
            print(f"{name:36} FAILED   {outcome.reason}", flush=True)
            yield False
            continue
        summary, error = outcome.summary, "-" if outcome.error is None else f"{outcome.error:.0e}"
        counts = len(summary.kernels), summary.total("launches"), len(summary.findings)
        figures = "".join(f"{figure:>9}" for figure in (error, *counts, f"{outcome.seconds:.1f}"))
        print(f"{name:36} {outcome.verdict:8}{figures}")
        for finding in *summary.findings, *summary.unsupported:
            print(re.sub(r"(?m)^", "    ", finding.text))
        sys.stdout.flush()
        yield outcome.verdict in ("right", "runs") and not summary.findings


def _work(work: Work, cache: Path) -> float | None:
    stand_ins.install([wheels.folder_of(cache, pin) for pin in wheels.FILES])
    return works.error_of(work)


def _run_works(options: argparse.Namespace) -> Iterator[bool]:
    checks = {f"works/{work.name}": partial(_work, work, options.cache) for work in works.WORKS}
    if chosen := {name: each for name, each in checks.items() if options.pattern.search(name)}:
        wheels.fetch(options.cache)
        yield from _run_each(chosen, options)


def _run_operations(options: argparse.Namespace) -> Iterator[bool]:
    """The libraries are imported once, before the fork. They ask for the GPU as they are."""
    operations = {f"liger/{name}": each for name, each in liger.OPERATIONS.items()}
    operations |= {f"fla/{name}": each for name, each in fla.OPERATIONS.items()}
    if chosen := {name: each for name, each in operations.items() if options.pattern.search(name)}:
        sys.path[:0] = (str(wheels.fetch_whole(options.cache, pin).resolve()) for pin in PINS)
        with layoutc.virtual_gpu(options.target):
            for operation in chosen.values():
                import_module(operation.path.partition(":")[0])
            yield from _run_each({name: each.error for name, each in chosen.items()}, options)


def main() -> int:
    parser = _parser()
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)  # A fork cannot use its parent's pool of threads.
    headings = "".join(f"{h:>9}" for h in ("error", "kernels", "launches", "findings", "seconds"))
    print(f"{'operation':36} {'result':8}{headings}", flush=True)
    passed = [*_run_works(options), *_run_operations(options)]
    if not passed:
        parser.error("no operation matches")
    print(f"{sum(passed)} of {len(passed)} ran with no wrong result and no finding")
    return int(not all(passed))


if __name__ == "__main__":
    sys.exit(main())
