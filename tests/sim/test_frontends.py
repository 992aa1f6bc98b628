"""Ops that the example kernels do not reach, as Triton's two front ends emit them."""

from math import erf

import numpy as np
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon._runtime import GluonASTSource
from triton.experimental.gluon.language.nvidia import hopper

import layoutc
from tests.cases.model import Case, Problem, Tiled, blank, normal, simulate, ttgir, ttir, wide


@triton.jit
def later_wins(a, b):
    if a > b:
        a = b
    return a


@triton.jit(noinline=True)
def twice(x):
    return 2 * x


@triton.jit
def assorted(x, index, out, counts, summed, n):
    lanes = tl.arange(0, 64)
    values, where = tl.load(x + lanes), tl.load(index + lanes)
    tl.store(out + lanes, tl.sort(values))
    tl.store(out + 64 + lanes, tl.cumsum(values, 0, reverse=True))
    tl.store(out + 128 + lanes, tl.gather(values, where, 0))
    tl.store(
        out + 192 + lanes, tl.clamp(tl.erf(values), -0.5, 0.5) + tl.reduce(values, 0, later_wins)
    )
    steps = 0
    while n > 1:
        n //= 2
        steps += 1
    tl.store(out + 256 + lanes, tl.flip(values, 0) * twice(steps))
    tl.atomic_add(counts + where % 8, 1)
    tl.store(counts + 8 + tl.arange(0, 64), tl.histogram(where, 64))
    summed.atomic_add([0, 0], values.reshape(8, 8))


def test_scans_sorts_gathers_atomics_calls_and_while_loops():
    def build(rng):
        x, index, summed = (
            normal(rng, 64, np.float32),
            rng.integers(0, 64, 64, np.int32),
            np.ones((8, 8), np.float32),
        )
        clamped = np.clip([erf(value) for value in x], -0.5, 0.5)
        rows = [np.sort(x), wide(x)[::-1].cumsum()[::-1], x[index], clamped + x.min(), x[::-1] * 10]
        counts = np.concatenate(
            [np.bincount(index % 8, minlength=8), np.bincount(index, minlength=64)]
        )
        arguments = {
            "x": x,
            "index": index,
            "out": blank(320, np.float32),
            "counts": np.zeros(72, np.int32),
        }
        expected = {"out": np.concatenate(rows), "counts": counts, "summed": 1 + x.reshape(8, 8)}
        return Problem((1,), arguments | {"summed": Tiled(summed, (8, 8)), "n": 37}, expected)

    case = Case(assorted, build, {})
    toolchain = case.toolchain(90)
    finished = toolchain.unspecialized(toolchain.parse(ttir(case, 90)), {}).str()
    for text in ttir(case, 90), ttgir(case, 90), finished:
        simulate(text, case.problem())


@gluon.jit
def produce(source, ring, full, empty, TILES: gl.constexpr, WAIT: gl.constexpr):
    for i in range(TILES):
        if WAIT:
            hopper.mbarrier.wait(empty.index(i % 2), (i // 2 & 1) ^ 1)
        hopper.mbarrier.expect(full.index(i % 2), source.block_type.nbytes)
        hopper.tma.async_load(source, [i * 32, 0], full.index(i % 2), ring.index(i % 2))


@gluon.jit
def consume(out, ring, full, empty, TILES: gl.constexpr):
    layout: gl.constexpr = gl.BlockedLayout([1, 2], [1, 32], [4, 1], [1, 0])
    total = gl.zeros([16, 64], gl.float32, layout)
    for i in range(TILES):
        hopper.mbarrier.wait(full.index(i % 2), i // 2 & 1)
        total += ring.index(i % 2).slice(16, 16).load(layout)
        hopper.fence_async_shared()
        hopper.mbarrier.arrive(empty.index(i % 2))
    gl.store(out + gl.arange(0, 64, gl.SliceLayout(0, layout)), gl.sum(total, 0))


@gluon.jit
def sum_lower_halves(source, out, TILES: gl.constexpr, WAIT: gl.constexpr):
    ring = gl.allocate_shared_memory(gl.float32, [2, 32, 64], source.layout)
    full = gl.allocate_shared_memory(gl.int64, [2, 1], hopper.mbarrier.MBarrierLayout())
    empty = gl.allocate_shared_memory(gl.int64, [2, 1], hopper.mbarrier.MBarrierLayout())
    for i in gl.static_range(2):
        hopper.mbarrier.init(full.index(i), count=1)
        hopper.mbarrier.init(empty.index(i), count=1)
    consumer, producer = (out, ring, full, empty, TILES), (source, ring, full, empty, TILES, WAIT)
    gl.warp_specialize([(consume, consumer), (produce, producer)], [1], [24])


def run_gluon(waits):
    layout = gl.NVMMASharedLayout(128, 32, rank=2)
    signature = {
        "source": f"tensordesc<fp32[32, 64],{layout!r}>",
        "out": "*fp32",
        "TILES": "constexpr",
        "WAIT": "constexpr",
    }
    source = GluonASTSource(sum_lower_halves, signature, {"TILES": 7, "WAIT": waits})
    text = triton.compile(source, GPUTarget("cuda", 90, 32)).asm["ttgir"]
    x, out = normal(np.random.default_rng(0), (7 * 32, 64), np.float32), blank(64, np.float32)
    try:
        layoutc.simulate(text, 1, x, out)
    except layoutc.SimulationError as error:
        return error
    np.testing.assert_allclose(out, x.reshape(7, 32, 64)[:, 16:].sum((0, 1)), atol=1e-4)
    return None


def test_a_gluon_kernel_runs_and_its_missing_wait_is_found():
    assert run_gluon(waits=True) is None
    assert "test_frontends.py" in str(run_gluon(waits=False))
