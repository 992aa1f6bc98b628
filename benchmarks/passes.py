"""Text to text, layoutc against Triton's own specializer: `python -m benchmarks.passes [FILE...]`.

Each FILE is TTGIR for sm_100 as it stands just before Triton's step `warp_specialize`. Without
files, the example kernels are taken.
"""

from __future__ import annotations

import argparse
import gc
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median
from time import perf_counter

import triton
import triton.language as tl
from triton._C.libtriton import ir, passes
from triton.compiler import ASTSource

import layoutc
from layoutc.bridge.toolchain import Toolchain
from tests.cases import CASES, EVERY_TARGET
from tests.cases.model import ttgir

_TOOLCHAIN = Toolchain.create(100)
_CHAIN = """
#blocked = #ttg.blocked<{{sizePerThread = [1, 8], threadsPerWarp = [4, 8],
                          warpsPerCTA = [4, 1], order = [1, 0]}}>
#shared = #ttg.nvmma_shared<{{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}}>
!desc = !tt.tensordesc<64x64xf16, #shared>
!tile = tensor<64x64xf16, #blocked>
module attributes {{"ttg.num-warps" = 4 : i32, ttg.target = "cuda:100"}} {{
  tt.func public @chain(%a: !desc, %n: i32, %start: !tile) -> !tile {{
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %result = scf.for %i0 = %c0 to %n step %c1 iter_args(%sum = %start) -> (!tile) : i32 {{
      {indices}
      %x0 = tt.descriptor_load %a[%c0, %i{half}] : !desc -> !tile
      {sums}
      scf.yield %x{half} : !tile
    }} {{tt.warp_specialize}}
    tt.return %result : !tile
  }}
}}
"""
_DOTS = """
#blocked = #ttg.blocked<{{sizePerThread = [1, 8], threadsPerWarp = [4, 8],
                          warpsPerCTA = [4, 1], order = [1, 0]}}>
#shared = #ttg.nvmma_shared<{{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}}>
#mma = #ttg.nvidia_mma<{{versionMajor = 3, versionMinor = 0, warpsPerCTA = [4, 1],
                         instrShape = [16, 64, 16]}}>
!desc = !tt.tensordesc<64x64xf16, #shared>
!tile = tensor<64x64xf16, #blocked>
!buffer = !ttg.memdesc<64x64xf16, #shared, #ttg.shared_memory>
!sum = tensor<64x64xf32, #mma>
module attributes {{"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"}} {{
  tt.func public @dots(%a: !desc, %n: i32) -> !sum {{
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %zero = arith.constant dense<0.0> : !sum
    %result = scf.for %i = %c0 to %n step %c1 iter_args(%x0 = %zero) -> (!sum) : i32 {{
      %tile = tt.descriptor_load %a[%c0, %i] : !desc -> !tile
      %b = ttg.local_alloc %tile : (!tile) -> !buffer
      {body}
      scf.yield %x{count} : !sum
    }} {{tt.warp_specialize}}
    tt.return %result : !sum
  }}
}}
"""
_DOT = """
      %d{n} = ttng.warp_group_dot %b, %b, %zero : !buffer * !buffer -> !sum
      %e{n} = math.exp2 %d{n} : !sum
      %p{n} = arith.mulf %e{n}, %x{n} : !sum
      %x{next} = arith.addf %p{n}, %d{n} : !sum"""


def _scheduled_loop(ops: int) -> str:
    """Only a loop with dots gets a schedule. Every fourth op of this one is a dot."""
    steps = range(ops // 4)
    return _DOTS.format(count=len(steps), body="".join(_DOT.format(n=n, next=n + 1) for n in steps))


def _long_loop(ops: int) -> str:
    """Half of the body computes an index for the loader, and half works on the loaded tile."""
    steps = range(ops // 2)
    return _CHAIN.format(
        half=len(steps),
        indices="\n".join(f"%i{n + 1} = arith.addi %i{n}, %c1 : i32" for n in steps),
        sums="\n".join(f"%x{n + 1} = arith.addf %x{n}, %sum : !tile" for n in steps),
    )


@triton.jit
def _tiles(a, b, c, K, LOOPS: tl.constexpr):
    for j in tl.static_range(LOOPS):
        total = tl.zeros((128, 64), tl.float32)
        for k in tl.range(0, K, 64, warp_specialize=True):
            total = tl.dot(a.load([j * 128, k]), b.load([0, k]).T, total)
        c.store([j * 128, 0], total.to(tl.float16))


def _many_loops(count: int, capability: int) -> str:
    tall, square = "tensordesc<fp16[128, 64]>", "tensordesc<fp16[64, 64]>"
    signature = {"a": tall, "b": square, "c": tall, "K": "i32", "LOOPS": "constexpr"}
    toolchain = Toolchain.create(capability)
    ttir = toolchain.ttir_of(ASTSource(_tiles, signature, {"LOOPS": count}))
    return str(toolchain.front_half(toolchain.parse(ttir)).str())


def _ours(text: str) -> str:
    return layoutc.optimize(text)


def _tritons(text: str) -> str:
    module = _TOOLCHAIN.parse(text)
    manager = ir.pass_manager(module.context)
    passes.ttgpuir.add_warp_specialize(manager, 3)
    manager.run(module, "specialize")
    return str(module.str())


def _race(works: list[Callable[[], str]], rounds: int) -> list[float]:
    """The median milliseconds of each, in interleaved rounds."""
    samples: list[list[float]] = [[] for _ in works]
    for _ in range(rounds):
        for work, times in zip(works, samples, strict=True):
            gc.collect()
            start = perf_counter()
            work()
            times.append((perf_counter() - start) * 1e3)
    return [median(times) for times in samples]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()
    texts = {path.name: path.read_text() for path in arguments.files} or {
        name: ttgir(CASES[name], chip)
        for name, chip in EVERY_TARGET
        if chip == 100 and CASES[name].kernel.__module__.endswith(("matmuls", "scaled"))
    }
    ratios = []
    for name, text in texts.items():
        assert "ttg.warp_specialize(" in _ours(text)
        ours, tritons = _race([partial(_ours, text), partial(_tritons, text)], arguments.rounds)
        ratios.append(ours / tritons)
        print(f"{name:32}layoutc{ours:6.1f} ms   Triton{tritons:6.1f} ms{ours / tritons:7.2f}x")
    print(f"geometric mean of layoutc's time over Triton's: {geometric_mean(ratios):.2f}")
    for kind, make, ops in ("loop", _long_loop, 2_000), ("loop with dots", _scheduled_loop, 400):
        loops = [make(ops), make(10 * ops)]
        assert all("ttg.warp_specialize(" in _ours(text) for text in loops)
        short, long = _race([partial(_ours, text) for text in loops], 3)
        sizes = f"{ops:,} ops: {short:.0f} ms; of {10 * ops:,}: {long:.0f} ms"
        print(f"a {kind} of {sizes}, {long / short:.1f}x")
    for capability in 90, 100:
        kernels = [_many_loops(count, capability) for count in (10, 100)]
        assert [_ours(text).count("ttg.warp_specialize(") for text in kernels] == [10, 100]
        few, many = _race([partial(_ours, text) for text in kernels], 5)
        print(f"sm_{capability}, 10 loops: {few:.0f} ms; 100: {many:.0f} ms, {many / few:.1f}x")


if __name__ == "__main__":
    main()
