"""Runs a training step and a serving loop unedited: plainly, under `layoutc exec`, and tuned.

Each run starts by itself, from empty caches but for `exec, again`. Then all stay up and take turns
at their steps, in rounds of shuffled order. It needs a Hopper GPU and torch.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import torch

from benchmarks.libraries import wheels
from benchmarks.libraries.contest import TOLERANCE, difference
from benchmarks.timing import race

_LAYOUTC = sys.executable, "-c", "import sys; from layoutc.cli.main import main; sys.exit(main())"
_PROGRAMS = "training", "serving"


class Run:
    def __init__(
        self, prefix: Sequence[str], program: str, folder: Path, results: Path, cache: Path
    ) -> None:
        self.results = results
        arguments = [self.results, *[cache] * (program == "serving")]
        command = [*prefix, sys.executable, "-m", f"benchmarks.programs.{program}", *arguments]
        caches = {f"{name}_CACHE_DIR": str(folder / name) for name in ("TRITON", "TORCHINDUCTOR")}
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        start = perf_counter()
        self.process = subprocess.Popen(command, env=os.environ | caches, **streams)
        self.first_step = self._answer("first_step")
        self.start_up = perf_counter() - start
        self._answer("step")

    def _answer(self, name: str) -> float:
        line = self.process.stdout.readline()
        if not line:
            sys.exit(f"error: {self.process.args} has ended with status {self.process.wait()}")
        return float(json.loads(line)[name])

    def microseconds(self) -> float:
        print(file=self.process.stdin, flush=True)
        return self._answer("step") * 1e6


def compare(program: str, cache: Path, rounds: int) -> bool:
    """Returns whether all results agree."""
    with TemporaryDirectory() as scratch, ExitStack() as running:
        decisions, runs = f"{scratch}/decisions.json", dict[str, Run]()
        # So that the first run is not the only one to read torch and the compilers from the disk.
        warm_up = "import torch; torch.compile(torch.sin)(torch.ones(9, device='cuda'))"
        subprocess.run([sys.executable, "-c", warm_up], check=True)
        for name, (words, caches) in {
            "plain": ([], "plain"),
            "exec": (["exec"], "exec"),
            "exec, again": (["exec"], "exec"),
            "tune": (["tune", "-o", decisions], "tune"),
            "exec --decisions": (["exec", "--decisions", decisions], "decisions"),
        }.items():
            prefix = [*_LAYOUTC, *words, "--"] if words else []
            results = Path(scratch, f"{len(runs)}.pt")
            runs[name] = Run(prefix, program, Path(scratch, caches), results, cache)
            running.enter_context(runs[name].process)
        expected = torch.load(runs["plain"].results, "cuda")
        errors = {
            name: difference(torch.load(run.results, "cuda"), expected)
            for name, run in runs.items()
        }
        steps, plain = race(runs, rounds), runs["plain"]
    print(f"\n| {program} | step, ms | speed | first step, s | from the start, s | difference |")
    print("|---|---|---|---|---|---|")
    for name, run in runs.items():
        step = f"{steps[name] / 1e3:.2f} | {steps['plain'] / steps[name]:.3f}"
        first = f"{run.first_step:.1f} ({run.first_step / plain.first_step:.2f}x)"
        whole = f"{run.start_up:.1f} ({run.start_up / plain.start_up:.2f}x)"
        print(f"| {name} | {step} | {first} | {whole} | {errors[name]:.1g} |", flush=True)
    return max(errors.values()) <= TOLERANCE


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.programs", description=__doc__)
    add = parser.add_argument
    add("program", nargs="?", choices=_PROGRAMS, help="both by default")
    add("--cache", type=Path, default="build/libraries", metavar="DIR", help="the fetched files")
    add("--rounds", type=int, default=6)
    given = parser.parse_args()
    if given.program != "training":
        wheels.fetch(given.cache)
    programs = [given.program] if given.program else _PROGRAMS
    agree = [compare(program, given.cache.resolve(), given.rounds) for program in programs]
    return 0 if all(agree) else 1


if __name__ == "__main__":
    sys.exit(main())
