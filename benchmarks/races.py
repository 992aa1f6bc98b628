"""What looking for races in global memory costs: `python -m benchmarks.races [--against FOLDER]`.

Each work runs at two sizes, the second with ten times the grid or the trips. `FOLDER` is another
checkout, whose simulator then runs the same IR in the same rounds.
"""

from __future__ import annotations

import argparse
import os
import pickle
import random
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import triton
import triton.language as tl

from examples.kernels import synchronizing
from layoutc.bridge.compat import installed_version
from tools.case import Case, Problem, ttir

BLOCK, ROUNDS = 1024, 3
_RUNNER = """
import copy, pickle, sys, time, tracemalloc
import layoutc

peaks = {}
for line in sys.stdin:
    text, version, grid, arguments, expected = pickle.loads(open(line.strip(), "rb").read())
    def run(given):
        start = time.process_time()
        layoutc.simulate(text, grid, *given, version=version)
        return time.process_time() - start
    try:
        given = copy.deepcopy(arguments)
        run(given)
        assert (given[1] == expected).all()
        seconds, given = run(copy.deepcopy(arguments)), copy.deepcopy(arguments)
        if (text, grid, len(given[0])) not in peaks:
            tracemalloc.start()
            run(given)
            peaks[text, grid, len(given[0])] = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
        print(seconds, peaks[text, grid, len(given[0])], flush=True)
    except layoutc.SimulationError:
        print("nan 0", flush=True)
"""


@triton.jit
def add(x, out, trips, BLOCK: tl.constexpr):
    for trip in range(trips):
        i = (tl.program_id(0) * trips + trip) * BLOCK + tl.arange(0, BLOCK)
        tl.store(out + i, tl.load(out + i) + tl.load(x + i))


@triton.jit
def copy(x, out, trips, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, tl.load(x + i))


@triton.jit
def invert(x, out, trips, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + tl.load(x + i), i)


@triton.jit
def count(x, out, trips, BLOCK: tl.constexpr):
    for trip in range(trips):
        i = (tl.program_id(0) * trips + trip) * BLOCK + tl.arange(0, BLOCK)
        tl.atomic_add(out + tl.load(x + i) % 5000, 1)


@triton.jit
def count_and_signal(x, out, trips, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.atomic_add(out + tl.load(x + i) % 5000, 1, sem="relaxed")
    tl.debug_barrier()
    if tl.atomic_add(out + 5000, 1) == tl.num_programs(0) - 1:
        tl.atomic_xchg(out + 5000, 0)


class Work(NamedTuple):
    kernel: Any
    sizes: Callable[[int], tuple[int, int]]
    """The programs and the trips, at a scale."""
    result: Callable[[Any], Any]


def _by_grid(scale: int) -> tuple[int, int]:
    return 100 * scale, 1


def _by_trips(scale: int) -> tuple[int, int]:
    return 2, 50 * scale


def _counts(x: Any) -> Any:
    return np.bincount(x % 5000, minlength=len(x))


WORKS = {
    "copy": Work(copy, _by_grid, np.copy),
    "add in place, by grid": Work(add, _by_grid, np.copy),
    "add in place, by trips": Work(add, _by_trips, np.copy),
    "scatter": Work(invert, _by_grid, np.argsort),
    "histogram, by grid": Work(count, _by_grid, _counts),
    "histogram, by trips": Work(count, _by_trips, _counts),
    "histogram, then a release": Work(count_and_signal, _by_grid, _counts),
    **{
        kernel.__name__: Work(kernel, _by_grid, lambda x: x.reshape(-1, BLOCK).sum(0))
        for kernel in synchronizing.KERNELS
    },
}


def _job(work: Work, scale: int) -> tuple[Any, ...]:
    programs, trips = work.sizes(scale)
    x: Any = np.random.default_rng(0).permutation(programs * trips * BLOCK).astype(np.int32)
    arguments: list[Any] = [x, np.zeros_like(x), trips]
    if work.kernel in synchronizing.KERNELS:
        x = (x % 8).astype(np.float32)
        arguments = [x, np.zeros(BLOCK, np.float32), np.zeros(programs + 1, np.int32), 0 * x]
    problem = Problem((programs,), dict(zip(work.kernel.arg_names, arguments, strict=False)), {})
    case = Case(work.kernel, lambda rng, **_: problem, {"BLOCK": BLOCK})
    toolchain = case.toolchain(90)
    text = toolchain.stock(toolchain.parse(ttir(case, 90)), {}).str()
    return text, str(installed_version()), programs, arguments, work.result(x)


def _ask(runner: subprocess.Popen[str], job: Path) -> tuple[float, float]:
    assert runner.stdin and runner.stdout
    print(job, file=runner.stdin, flush=True)
    seconds, peak = map(float, runner.stdout.readline().split())
    return seconds, peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", metavar="FOLDER", type=Path)
    roots = [Path(__file__).parents[1], *filter(None, [parser.parse_args().against])]
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    environment = {**os.environ, "PYTHONPATH": "."}
    runners = [
        subprocess.Popen([sys.executable, "-c", _RUNNER], cwd=root, env=environment, **pipes)
        for root in roots
    ]
    print("| work | time | ten times the work | memory, in arrays | over the other checkout |")
    print("|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for name, work in WORKS.items():
            jobs = {scale: _job(work, scale) for scale in (1, 10)}
            for scale, job in jobs.items():
                Path(folder, str(scale)).write_bytes(pickle.dumps(job))
            turns = [(who, scale) for who in range(len(runners)) for scale in jobs] * ROUNDS
            random.Random(0).shuffle(turns)
            found: dict[tuple[int, int], tuple[float, float]] = {}
            for who, scale in turns:
                result = _ask(runners[who], Path(folder, str(scale)))
                found[who, scale] = min(result, found.get((who, scale), result))
            (small, _), (large, peak) = found[0, 1], found[0, 10]
            arrays = sum(np.asarray(each).nbytes for each in jobs[10][3])
            other = found.get((1, 10), (np.nan, 0))[0]
            ratio = "-" if np.isnan(other) else f"{large / other:.2f}"
            print(
                f"| {name} | {small * 1e3:.0f} ms | {large / small:.1f}x | {peak / arrays:.1f} | {ratio} |"
            )
    for runner in runners:
        runner.communicate()


if __name__ == "__main__":
    main()
