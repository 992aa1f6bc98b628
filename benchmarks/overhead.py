"""What `jit_hook(loops="auto")` costs on the host: `python -m benchmarks.overhead compile|launch`.

`compile` needs no GPU. It gives the CPU time, that of `ptxas` included, of kernels that the hook
leaves alone. `launch` needs a Hopper GPU, and gives the time until a launch returns.
"""

from __future__ import annotations

import argparse
import json
import re
import resource
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from contextvars import Context
from functools import partial
from operator import truediv
from pathlib import Path
from random import Random
from statistics import median
from tempfile import TemporaryDirectory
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


def _decisions(file: Path, launches: Iterable[Callable[..., object]]) -> dict[str, Path]:
    """Two files. By one, all sizes take the planner's choice; by the other, only those timed here."""
    with layoutc.tune(file):
        for launch in launches:
            launch()
    whole, files = json.loads(file.read_text()), {}
    for name, other in {"one plan": "planner", "a plan by size": "triton"}.items():
        timed = [decision | {"plan": "planner"} for decision in whole["decisions"]]
        others = [decision | {"plan": other, "grid": [1 << 20, 1, 1]} for decision in timed]
        files[name] = file.with_stem(name)
        files[name].write_text(json.dumps(whole | {"decisions": timed + others}))
    return files


def launch_times(pattern: str, rounds: int, folder: Path) -> None:
    import torch

    q = torch.randn(2, 512, 128, device="cuda", dtype=torch.float16)
    out, sums = torch.empty_like(q), torch.zeros(2, 512, device="cuda")
    arguments = q, q, q, out, sums, 0.1, 512, 512 * 128, 128, 128, 128, 128
    attend = partial(everyday.prefill[4, 2], *arguments, num_warps=8, num_stages=2)
    arguments = q, q, out, 64, 64, 512, 512, 1, 64, 1, 64, 1
    multiply = partial(everyday.gemm[1,], *arguments, 64, 64, 32)
    tiles = [triton.Config({"BM": 64, "BN": 64, "BK": depth}) for depth in (32, 64)]
    autotuned = partial(triton.autotune(tiles, ["K"])(everyday.gemm)[1,], *arguments)
    with_allocator = Context()
    with_allocator.run(
        triton.set_allocator, lambda size, *_: torch.empty(size, dtype=torch.int8, device="cuda")
    )
    launches = {
        "gemm, left alone": (Context(), multiply),
        "gemm, autotuned": (Context(), autotuned),
        "prefill": (Context(), attend),
        "prefill, with an allocator set": (with_allocator, attend),
    }
    files = _decisions(
        folder / "tuned.json",
        [multiply, partial(everyday.gemm[1,], *arguments, 64, 64, 64), attend],
    )
    hooks = {"plain": nullcontext, "the hook": partial(layoutc.jit_hook, loops="auto")}
    hooks |= {name: partial(hooks["the hook"], decisions=file) for name, file in files.items()}
    print(
        "| kernel | scratch a program | plain, µs | more with",
        " | with ".join(list(hooks)[1:]),
        "|",
    )
    print("|---" * (len(hooks) + 2) + "|")
    for name, (context, launch) in launches.items():
        if not re.search(pattern, name):
            continue
        times: dict[str, list[float]] = {hook: [] for hook in hooks}
        shuffler, scratch = Random(0), 0
        for hook in (
            hook for _ in range(rounds) for hook in shuffler.sample(list(hooks), len(hooks))
        ):
            with hooks[hook]():
                times[hook].append(context.run(_microseconds, launch))
                scratch = max(scratch, context.run(launch).metadata.global_scratch_size)
        plain, *ours = map(median, times.values())
        more = " | ".join(f"{each - plain:.1f}" for each in ours)
        print(f"| {name} | {scratch} | {plain:.1f} | {more} |", flush=True)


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
        with TemporaryDirectory() as folder:
            launch_times(given.pattern, given.rounds, Path(folder))


if __name__ == "__main__":
    main()
