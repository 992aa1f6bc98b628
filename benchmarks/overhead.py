"""What `jit_hook(loops="auto")` costs on the host: `python -m benchmarks.overhead compile|launch`.

`compile` needs no GPU. It gives the CPU time, that of `ptxas` included, of kernels that the hook
leaves alone. `launch` needs a Hopper GPU, and gives the time until a launch returns.
"""

from __future__ import annotations

import argparse
import re
import resource
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from contextvars import Context
from functools import partial
from operator import truediv
from statistics import median
from time import perf_counter
from typing import Any

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

import layoutc
from examples.kernels import everyday, reductions

_LAUNCHES = 200


@triton.jit
def add(x, y, out, N, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, tl.load(x + at, at < N) + tl.load(y + at, at < N), at < N)


@triton.jit
def column_sums(x, out, M, N, BLOCK: tl.constexpr):
    """A reduction in a nest of loops."""
    lanes = tl.arange(0, BLOCK)
    for first in range(tl.program_id(0) * BLOCK, N, tl.num_programs(0) * BLOCK):
        total = tl.zeros((BLOCK,), tl.float32)
        for row in range(M):
            total += tl.load(x + row * N + first + lanes, first + lanes < N, 0.0)
        tl.store(out + first + lanes, total, first + lanes < N)


def _source(kernel: Any, types: str, **constants: int) -> ASTSource:
    """`types` has those of the first arguments, and the rest are integers. All divide by 16."""
    given = dict(zip(kernel.arg_names, types.split(), strict=False))
    signature = {
        n: "constexpr" if n in constants else given.get(n, "i32") for n in kernel.arg_names
    }
    kinds = enumerate(signature.values())
    aligned = {(i,): [["tt.divisibility", 16]] for i, kind in kinds if kind[0] in "*i"}
    return ASTSource(kernel, signature, constants, aligned)


def _gemm_source(rows: int, columns: int, depth: int, **constants: int) -> ASTSource:
    tile = {"BM": rows, "BN": columns, "BK": depth, **constants}
    return _source(everyday.gemm, "*fp16 *fp16 *fp16", a_k=1, b_n=1, c_n=1, **tile)


def prefill_source(rows: int, columns: int, depth: int) -> ASTSource:
    types = "*fp16 *fp16 *fp16 *fp16 *fp32 fp32"
    return _source(everyday.prefill, types, BM=rows, BN=columns, D=depth)


def kernels() -> dict[str, ASTSource]:
    floats = "*fp32 *fp32"
    return {
        "add": _source(add, "*fp32 *fp32 *fp32", BLOCK=1024),
        "row_sum": _source(reductions.row_sum, floats, BLOCK=1024),
        "softmax": _source(reductions.softmax, floats, BLOCK=1024),
        "layer_norm": _source(reductions.layer_norm, f"{floats} {floats}", BLOCK=1024),
        "column_sums": _source(column_sums, floats, BLOCK=1024),
        "gemm 16x32x32": _gemm_source(16, 32, 32),
        "gemm 64x64x32, three trips": _gemm_source(64, 64, 32, K=96),
        "gemm 64x64x32": _gemm_source(64, 64, 32),
        "gemm 128x128x64": _gemm_source(128, 128, 64),
        "prefill 16x32x64": prefill_source(16, 32, 64),
    }


def _hook(is_on: bool, remarks: list[Any] | None = None) -> AbstractContextManager[object]:
    on_remark = None if remarks is None else remarks.append
    return layoutc.jit_hook(loops="auto", on_remark=on_remark) if is_on else nullcontext()


def _cpu_seconds() -> float:
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def compile_ratios(pattern: str, chip: int, rounds: int, with_remarks: bool) -> None:
    triton.knobs.compilation.always_compile = True
    print("| kernel | plain, ms | with the hook ÷ plain |\n|---|---|---|")
    for name, source in kernels().items():
        if not re.search(pattern, name):
            continue
        seconds: dict[bool, list[float]] = {False: [], True: []}
        cubins = set()
        for turn in range(rounds):
            for is_on in (False, True)[:: 1 if turn % 2 else -1]:
                with _hook(is_on, [] if with_remarks else None):
                    start = _cpu_seconds()
                    cubins.add(triton.compile(source, GPUTarget("cuda", chip, 32)).asm["cubin"])
                    seconds[is_on].append(_cpu_seconds() - start)
        # A machine's speed drifts, so only neighbouring compilations are compared.
        ratio = median(map(truediv, seconds[True], seconds[False]))
        note = "" if len(cubins) == 1 else " (not left alone)"
        print(f"| {name}{note} | {median(seconds[False]) * 1e3:.0f} | {ratio:.2f} |", flush=True)


def _microseconds(launch: Callable[[], object]) -> float:
    """Too few launches to fill the driver's queue, so the GPU's own time stays out."""
    import torch

    launch()
    torch.cuda.synchronize()
    start = perf_counter()
    for _ in range(_LAUNCHES):
        launch()
    return (perf_counter() - start) / _LAUNCHES * 1e6


def launch_times(pattern: str, rounds: int) -> None:
    import torch

    q = torch.randn(2, 512, 128, device="cuda", dtype=torch.float16)
    out, sums = torch.empty_like(q), torch.zeros(2, 512, device="cuda")
    arguments = q, q, q, out, sums, 0.1, 512, 512 * 128, 128, 128, 128, 128
    attend = partial(everyday.prefill[4, 2], *arguments, num_warps=8, num_stages=2)
    with_allocator = Context()
    with_allocator.run(
        triton.set_allocator, lambda size, *_: torch.empty(size, dtype=torch.int8, device="cuda")
    )
    launches = {
        "add": (Context(), partial(add[1,], sums, sums, sums, 1024, 1024)),
        "prefill": (Context(), attend),
        "prefill, with an allocator set": (with_allocator, attend),
    }
    print("| kernel | scratch a program | plain, µs | more with the hook |\n|---|---|---|---|")
    for name, (context, launch) in launches.items():
        if not re.search(pattern, name):
            continue
        times: dict[bool, list[float]] = {False: [], True: []}
        for is_on in (False, True) * rounds:
            with _hook(is_on):
                times[is_on].append(context.run(_microseconds, launch))
                scratch = context.run(launch).metadata.global_scratch_size
        plain, ours = map(median, times.values())
        print(f"| {name} | {scratch} | {plain:.1f} | {ours - plain:.1f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["compile", "launch"])
    parser.add_argument("pattern", nargs="?", default="", help="a regex for the kernels' names")
    parser.add_argument("--target", choices=["sm_90", "sm_100"], default="sm_90", help="to compile")
    parser.add_argument("--rounds", type=int, default=11)
    parser.add_argument("--remarks", action="store_true", help="compile with an `on_remark`")
    given = parser.parse_args()
    if given.what == "compile":
        chip = int(given.target.removeprefix("sm_"))
        compile_ratios(given.pattern, chip, given.rounds, given.remarks)
    else:
        launch_times(given.pattern, given.rounds)


if __name__ == "__main__":
    main()
