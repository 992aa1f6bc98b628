"""Compiles one random kernel with and without the hook, runs both on the GPU, and compares."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, Literal

import numpy as np
from triton.errors import TritonError

import layoutc
from layoutc.passmanager import Remark
from tools.generator import draw
from tools.generator.program import Program, array_of
from tools.gpu_judge.device import OnDevice, give_triton_an_allocator
from tools.gpu_judge.fences import run_fenced
from tools.gpu_judge.pointer_trial import PointerTrial
from tools.gpu_judge.reference import run_in_float64
from tools.gpu_judge.verdicts import Outcome, Results, Verdict, compare

Phase = Literal["compiling", "compiling plainly", "running", "running plainly", "comparing"]
_REPEATS = 3
"""A race does not show in every run."""


class _Launcher:
    def __init__(self, program: Program, kernel: Any, seed: int) -> None:
        self._program, self.kernel = program, kernel
        self._arguments = program.arguments(np.random.default_rng(seed))
        self.num_stages = program.num_stages
        give_triton_an_allocator()

    def _call(self, copies: OnDevice, is_marked: bool, warmup: bool) -> Any:
        program = self._program
        options = {"num_warps": program.num_warps, "num_stages": self.num_stages}
        return self.kernel.run(
            *copies.values, is_marked, grid=program.grid, warmup=warmup, **options
        )

    def compile(self, is_marked: bool) -> Any:
        """Returns the kernel, or why there is none."""
        try:
            compiled = self._call(OnDevice(self._arguments), is_marked, warmup=True)
            compiled[1, 1, 1]  # Loads it, which fails if it does not fit the chip.
        except (TritonError, RuntimeError) as fault:
            return str(fault).partition("\n")[0]
        return compiled

    def run(self, is_marked: bool) -> Results:
        self._call(copies := OnDevice(self._arguments), is_marked, warmup=False)
        return copies.download(self._program.outputs)


def judge(seed: int, folder: Path, enter: Callable[[Phase], object]) -> Verdict:
    """Tells `enter` what it is about to do, since that may hang or kill the process."""
    drawn = draw(seed)
    program = drawn.program
    launcher = _Launcher(program, program.load(folder / f"generated_{seed}.py"), seed)

    @cache
    def exact() -> Results:
        arguments = program.arguments(np.random.default_rng(seed))
        run_in_float64(program, arguments)
        return {name: array_of(arguments[name]) for name in program.outputs}

    enter("compiling")
    remarks: list[Remark] = []
    with layoutc.jit_hook(drawn.pipeline, loops=drawn.loops, on_remark=remarks.append):
        ours = launcher.compile(is_marked=True)
        if not isinstance(ours, str):
            if "ttg.warp_specialize(" not in ours.asm["ttgir"]:
                return Verdict(Outcome.UNCHANGED, remarks[-1].message if remarks else "")
            enter("running")
            runs = [launcher.run(is_marked=True) for _ in range(_REPEATS)]
    enter("compiling plainly")
    theirs = launcher.compile(is_marked=False)
    if isinstance(ours, str):
        return Verdict(Outcome.PLAIN_FAILS if isinstance(theirs, str) else Outcome.CRASHES, ours)
    if isinstance(theirs, str):
        launcher.num_stages = 1  # Mostly it lacked shared memory.
        theirs = launcher.compile(is_marked=False)
    if isinstance(theirs, str):
        enter("comparing")
        alone = compare(runs[0], exact(), exact)
        # With huge scores, an exponent's rounding error is itself large, in any kernel.
        is_wrong = alone.outcome.is_failure and program.traits.values != "huge"
        return alone if is_wrong else Verdict(Outcome.PLAIN_FAILS, theirs)
    enter("running plainly")
    plain = launcher.run(is_marked=False)
    enter("comparing")
    verdict = _worst(runs, plain, exact)
    if not verdict.outcome.is_failure or program.traits.values != "huge":
        return verdict
    # A kernel may race under plain Triton, and read back what float64 cannot judge.
    launcher.kernel = program.load(folder / f"ordered_{seed}.py", with_barriers=True)
    ordered = launcher.run(is_marked=False)
    if _worst(runs, ordered, exact).outcome.rank > Outcome.CLOSE.rank:
        return verdict
    return Verdict(Outcome.PLAIN_WRONG, "it agrees once a barrier follows each store")


def _worst(runs: list[Results], plain: Results, exact: Callable[[], Results]) -> Verdict:
    return max((compare(run, plain, exact) for run in runs), key=lambda v: v.outcome.rank)


def judge_pointers(seed: int, folder: Path, enter: Callable[[str], object]) -> Verdict:
    """It sets no allocator, since the author of a pointer kernel would not."""
    return PointerTrial.drawn(seed, folder, 90, run_fenced, enter).judge()
