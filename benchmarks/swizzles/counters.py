"""Compares the predicted passes through shared memory with those that Nsight Compute counts."""

from __future__ import annotations

import argparse
import csv
import os
import subprocess
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import nullcontext
from functools import partial
from math import prod
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any

import torch
from triton.experimental import gluon
from triton.experimental.gluon import language as gl

import layoutc
from benchmarks.libraries.workers import Failure, Line, run_all
from benchmarks.swizzles.products import PRODUCTS, Product
from layoutc.analysis.frequency import frequency
from layoutc.analysis.shared_copies import copies_of
from layoutc.bridge.compat import installed_version
from layoutc.dialects import ttg
from layoutc.ir import Op
from layoutc.layouts import Linear, SharedLinear, SwizzledShared
from layoutc.layouts.banks import Access
from layoutc.layouts.conversions import conversion
from layoutc.layouts.swizzling import synthesize
from layoutc.target import TritonVersion
from tools.swizzles.pairs import drawn_case

_SIZE, _SECONDS = 256, 200
_STORE = gl.constexpr("st.global.b64 [$1], $2; mov.b32 $0, 0;")
_PASSES = "smsp__sass_l1tex_data_pipe_lsu_wavefronts_mem_shared_op_{}.sum"
_CONFLICTS = "l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_{}.sum"
_OWN_CONFLICTS = "smsp__sass_l1tex_data_bank_conflicts_pipe_lsu_mem_shared_op_{}.sum"
_METRICS = {
    "load passes": [_PASSES.format("ld"), _PASSES.format("ldsm")],
    "load conflicts": [_CONFLICTS.format("ld")],
    "store passes": [_PASSES.format("st"), _PASSES.format("stsm")],
    "store conflicts": [_CONFLICTS.format("st")],
    "cp.async conflicts": [_OWN_CONFLICTS.format("ldgsts")],
}
Launch = Callable[[], tuple[Any, int]]
"""Gives the compiled kernel, and the number of its programs."""


@gluon.jit
def _places(SHAPE: gl.constexpr, LAYOUT: gl.constexpr):
    rows = gl.arange(0, SHAPE[0], gl.SliceLayout(1, LAYOUT))
    return rows[:, None] * SHAPE[1] + gl.arange(0, SHAPE[1], gl.SliceLayout(0, LAYOUT))[None, :]


@gluon.jit
def relay(x, y, SHAPE: gl.constexpr, A: gl.constexpr, B: gl.constexpr, SHARED: gl.constexpr):
    tile = gl.load(x + _places(SHAPE, A))
    if SHARED is None:
        moved = gl.convert_layout(tile, B)
    else:
        moved = gl.allocate_shared_memory(tile.dtype, SHAPE, SHARED, tile).load(B)
    # `gl.store` would leave an element to one of the threads that hold it, and ptxas its load too.
    operands = [y + _places(SHAPE, B), moved.to(gl.int64)]
    gl.inline_asm_elementwise(_STORE, "=r,l,l", operands, gl.int32, False, 1)


def _relay(seed: int) -> tuple[Any, int]:
    """Through the synthesized layout, a random swizzle, or Triton's own conversion."""
    case, random = drawn_case(seed), Random(seed)
    size = prod(case.writer.shape)
    shape = case.writer.shape if len(case.writer.shape) == 2 else (size // 4, 4)
    sides = [each.reshape(shape) for each in (case.writer, case.reader)]
    sizes = (1 << random.randrange(4) for _ in range(3))
    swizzled = SwizzledShared(*sizes, random.choice([(0, 1), (1, 0)]))
    best = SharedLinear.of(synthesize(sides[:1], sides[1:], case.bits), 16)
    shared = [layoutc.to_gluon(best), layoutc.to_gluon(swizzled), None][seed % 3]
    x = torch.randint(100, shape, dtype=getattr(torch, f"int{case.bits}")).cuda()
    y, layouts = (
        torch.empty_like(x, dtype=torch.int64),
        [layoutc.to_gluon(Linear.of(each)) for each in sides],
    )
    kernel = relay[(1,)](x, y, shape, *layouts, shared, num_warps=case.writer.size("warp"))
    assert torch.equal(x.cpu().long(), y.cpu())
    return kernel, 1


def _product(product: Product, pipeline: str) -> tuple[Any, int]:
    with layoutc.jit_hook(pipeline) if pipeline else nullcontext():
        return product.launch(_SIZE)[0], min(product.rows, _SIZE) * _SIZE // prod(product.tile[:2])


def launches(pairs: int) -> dict[str, Launch]:
    found: dict[str, Launch] = {f"pair {seed}": partial(_relay, seed) for seed in range(pairs)}
    for product in PRODUCTS:
        found[product.name] = partial(_product, product, "")
        found[f"{product.name}, swizzled"] = partial(_product, product, "optimize-swizzles")
    return found


def _accesses(op: Op, version: TritonVersion) -> Iterator[tuple[str, Access]]:
    if isinstance(op, ttg.ConvertLayout):
        layouts = (value.type.layout(version) for value in (op.source, op.result))
        trip = conversion(*layouts, op.source.type.element.bits, version)
        if trip.store and trip.load:
            yield from (("store", trip.store), ("load", trip.load))
    for copy in copies_of(op, version):
        side = "cp.async" if isinstance(op, ttg.AsyncCopy) else "store" if copy.is_store else "load"
        yield side, copy.access()


def _predicted(launches: Mapping[str, Launch], line: Line) -> dict[str, Counter[str]]:
    """The kernels' loops have constant bounds, so it is known how often each op runs."""
    figures = {name: Counter[str]() for name in launches}
    for name, launch in launches.items():
        kernel, programs = launch()
        module = layoutc.parse(kernel.asm["ttgir"], version=str(installed_version()))
        for op in module.walk():
            for side, access in _accesses(op, module.version):
                runs = programs * kernel.metadata.num_warps * frequency(op)
                figures[name][f"{side} passes"] += runs * access.passes
                figures[name][f"{side} conflicts"] += runs * access.wasted_passes
    return figures


def _counted(pairs: int) -> Iterator[dict[str, int]]:
    metrics = ",".join(metric for listed in _METRICS.values() for metric in listed)
    with TemporaryDirectory() as folder:
        log = Path(folder) / "log.csv"
        options = "--csv --page raw --clock-control none --cache-control none".split()
        options += ["-k", "regex:^(relay|product)$", "--metrics", metrics, "--log-file", str(log)]
        job = [sys.executable, "-m", __spec__.name, "--pairs", str(pairs), "--only-launch"]
        subprocess.run(["ncu", *options, *job], check=True)
        lines = [line for line in log.read_text().splitlines() if line.startswith('"')]
    for row in list(csv.DictReader(lines))[1:]:  # The first has the units.
        yield {
            figure: sum(int(row[metric].replace(",", "")) for metric in listed)
            for figure, listed in _METRICS.items()
        }


def main() -> None:
    parser = argparse.ArgumentParser(prog=f"python -m {__spec__.name}", description=__doc__)
    parser.add_argument("--pairs", type=int, default=150, help="of random layouts")
    parser.add_argument("--only-launch", action="store_true", help="what the profiler runs")
    options = parser.parse_args()
    every = launches(options.pairs)
    if options.only_launch:
        for launch in every.values():
            launch()
        return
    cores, listed, predicted = os.cpu_count() or 1, list(every.items()), dict[str, Counter[str]]()
    jobs = {str(core): partial(_predicted, dict(listed[core::cores])) for core in range(cores)}
    for _, figures in run_all(jobs, cores, _SECONDS):
        if isinstance(figures, Failure):
            sys.exit(figures.reason)
        predicted |= figures
    print(f"{'predicted / counted':40}" + "".join(f"{figure:>20}" for figure in _METRICS))
    exact = 0
    for name, counted in zip(every, _counted(options.pairs), strict=True):
        if name.startswith("pair") and all(predicted[name][f] == n for f, n in counted.items()):
            exact += 1
        else:
            cells = (f"{predicted[name][figure]} / {n}" for figure, n in counted.items())
            print(f"{name:40}" + "".join(f"{cell:>20}" for cell in cells))
    print(f"The other {exact} of {options.pairs} random pairs agree in every figure.")


if __name__ == "__main__":
    main()
