"""Compiles a pointer kernel once with the hook and once without, and compares many launches of the two."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Literal

import numpy as np
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from triton.errors import TritonError

import layoutc
from layoutc.bridge.compat import installed_version
from layoutc.dialects import scf, ttg, ttng
from layoutc.ir import Module, Op
from layoutc.passmanager import Remark
from layoutc.sim.arguments import Displaced
from layoutc.target import TARGETS, TRITON_3_6
from tools.case import TRITON_NAMES
from tools.generator import draw_pointers
from tools.gpu_judge.launches import Launch, draw_launches
from tools.gpu_judge.verdicts import Feature, Outcome, Results, Verdict, compare

Runner = Callable[[Any, Launch, int], Results]
"""Takes a compiled kernel, and a turn's number by which it varies what it can."""
HAS_BLOCK_POINTERS = installed_version() <= TRITON_3_6
_GAVE_UP, _TOO_LARGE = "compiled without layoutc", "it would need"


def source_of(kernel: Any, launches: Sequence[Launch], is_marked: bool) -> Any:
    """An argument gets the hint that Triton would give it in every one of the launches."""
    signature, hints = {}, {}
    for index, (name, value) in enumerate(launches[0].arguments.items()):
        is_pointer = isinstance(value, Displaced)
        dtype = (value.array if is_pointer else value).dtype
        signature[name] = "*" * is_pointer + TRITON_NAMES[dtype.name]
        values = [launch.arguments[name] for launch in launches]
        numbers = [v.first * dtype.itemsize for v in values] if is_pointer else values
        if (is_pointer or dtype != np.float32) and not any(number % 16 for number in numbers):
            hints[index,] = [["tt.divisibility", 16]]
    return ASTSource(kernel, signature | {"WS": "constexpr"}, {"WS": is_marked}, hints)


@lru_cache(maxsize=2)
def parsed(ttgir: str) -> Module:
    return layoutc.parse(ttgir, version=str(installed_version()))


def _stands_in_for_tma(copy: Op) -> bool:
    branch = next((op for op in copy.ancestors() if isinstance(op, scf.If)), None)
    return branch is not None and any(isinstance(op, ttng.TmaLoad) for op in branch.blocks[0])


def features_of(ttgir: str) -> tuple[Feature, ...]:
    module = parsed(ttgir)
    workers = [worker for scope in module.find(ttg.WarpSpecialize) for worker in scope.workers]
    copies = [c for worker in workers for op in worker.blocks[0] for c in op.find(ttg.AsyncCopy)]
    found: dict[Feature, Sequence[object]] = {
        Feature.SPECIALIZED: workers,
        Feature.TMA_LOADS: [*module.find(ttng.TmaLoad), *module.find(ttng.TmaGather)],
        Feature.TMA_STORES: module.find(ttng.TmaWrite),
        Feature.ASYNC_COPIES: [copy for copy in copies if not _stands_in_for_tma(copy)],
    }
    return tuple(feature for feature, ops in found.items() if ops)


@dataclass
class PointerTrial:
    kernel: Any
    launches: Sequence[Launch]
    options: dict[str, int]
    chip: int
    run: Runner
    loops: Literal["marked", "auto", "forced"] = "forced"
    pipeline: str = "warp-specialize"
    enter: Callable[[str], object] = id
    """Is told what comes next, since that may hang or kill the process."""

    @classmethod
    def drawn(
        cls, seed: int, folder: Path, chip: int, run: Runner, enter: Callable[[str], object] = id
    ) -> PointerTrial:
        drawn = draw_pointers(seed, HAS_BLOCK_POINTERS)
        program = drawn.program
        kernel = program.load(folder / f"pointers_{seed}.py")
        options = {"num_warps": program.num_warps, "num_stages": program.num_stages}
        launches = draw_launches(program, kernel, seed)
        return cls(kernel, launches, options, chip, run, drawn.loops, drawn.pipeline, enter)

    def _compile(self, is_marked: bool) -> Any:
        """The kernel, or why there is none."""
        source = source_of(self.kernel, self.launches, is_marked)
        try:
            compiled = triton.compile(source, GPUTarget("cuda", self.chip, 32), self.options)
        except (TritonError, RuntimeError) as fault:
            return str(fault).strip().rpartition("\n")[2]
        fits = compiled.metadata.shared <= TARGETS[self.chip].shared_bytes
        return compiled if fits else "it lacks shared memory"

    @cached_property
    def ours(self) -> tuple[Any, list[Remark]]:
        self.enter("compiling")
        remarks: list[Remark] = []
        with layoutc.jit_hook(self.pipeline, loops=self.loops, on_remark=remarks.append):
            return self._compile(is_marked=True), remarks

    @cached_property
    def plain(self) -> Any:
        self.enter("compiling plainly")
        return self._compile(is_marked=False)

    def judge(self, always_runs_plain: bool = True, turns: int = 2) -> Verdict:
        """Unless `always_runs_plain`, plain Triton is asked only where float64 disagrees."""
        ours, remarks = self.ours
        messages = [remark.message for remark in remarks]
        crashes = [text for text in messages if _GAVE_UP in text and _TOO_LARGE not in text]
        if isinstance(ours, str) or crashes:
            outcome = Outcome.PLAIN_FAILS if isinstance(self.plain, str) else Outcome.CRASHES
            return Verdict(outcome, crashes[0] if crashes else ours)
        if not (features := features_of(ours.asm["ttgir"])):
            return Verdict(Outcome.UNCHANGED, messages[-1] if messages else "")
        verdicts = [self._compare(launch, always_runs_plain, turns) for launch in self.launches]
        return max(verdicts, key=lambda v: v.outcome.rank)._replace(features=features)

    def _compare(self, launch: Launch, always_runs_plain: bool, turns: int) -> Verdict:
        self.enter(f"running ({launch.name})")
        runs = [self.run(self.ours[0], launch, turn) for turn in range(turns)]

        def against(other: Results) -> Verdict:
            verdicts = (compare(run, other, launch.exact.copy) for run in runs)
            return max(verdicts, key=lambda verdict: verdict.outcome.rank)

        verdict = against(launch.exact)
        if (always_runs_plain or verdict.outcome.is_failure) and not isinstance(self.plain, str):
            self.enter(f"running ({launch.name}) plainly")
            verdict = against(self.run(self.plain, launch, 0))
        return verdict._replace(
            detail=verdict.detail and f"launched {launch.name}, {verdict.detail}"
        )
