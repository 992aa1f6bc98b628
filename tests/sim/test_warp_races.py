"""Races between the warps of a partition, and on memory that Triton hands out again."""

import re

import numpy as np
import pytest
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon._runtime import GluonASTSource
from triton.experimental.gluon.language.nvidia import hopper

import layoutc
from layoutc.bridge.compat import installed_version
from tests.sim.programs import VERSION, fault_in, fault_of, finished


@triton.jit
def read_back(scratch, out, shift, BETWEEN: tl.constexpr):
    i = tl.arange(0, 128)
    tl.store(scratch + i, i)
    if BETWEEN == "barrier":
        tl.debug_barrier()
    elif BETWEEN == "reduction":
        tl.store(out + 128, tl.sum(i))
    tl.store(out + i, tl.load(scratch + (i ^ shift)))


@pytest.mark.parametrize(
    ("shift", "between", "warps", "races"),
    [
        (64, None, 4, True),
        (64, None, 1, False),
        (0, None, 4, False),
        (31, None, 4, False),
        (64, "barrier", 4, False),
        (64, "reduction", 4, False),
    ],
)
def test_a_warp_may_read_another_ones_store_only_after_a_barrier(shift, between, warps, races):
    scratch, out = np.zeros((2, 132), np.int32)
    fault = fault_of(read_back, 1, scratch, out, shift, BETWEEN=between, warps=warps)
    assert bool(fault) == races
    if fault:
        assert (
            "element 64: nothing orders this read with a write, since no barrier" in fault.message
        )
        assert re.findall(r"warp (\d)", fault.message) == ["0", "2"]


def test_only_the_triton_that_the_text_is_for_can_say_where_its_barriers_are():
    arguments = *np.zeros((2, 132), np.int32), 0
    text = finished(read_back, *arguments, BETWEEN=None)
    other = "3.7" if VERSION == "3.6" else "3.6"
    assert layoutc.simulate(text, 1, *arguments, version=VERSION).tells_warps_apart
    assert not layoutc.simulate(text, 1, *arguments, version=other).tells_warps_apart


@triton.jit
def bump(counter, out, SPREADS: tl.constexpr):
    old = tl.load(counter)
    tl.store(counter, old + 1)
    tl.store(out + tl.arange(0, 128 if SPREADS else 16), old)


def test_a_warp_that_never_uses_its_copy_of_a_load_cannot_race():
    counter, out = np.zeros((2, 128), np.int32)
    assert fault_of(bump, 1, counter, out, SPREADS=False) is None
    assert "this write with a read" in fault_of(bump, 1, counter, out, SPREADS=True).message


@triton.jit
def first_warp_only(data, trips, FORM: tl.constexpr):
    if FORM == "while":
        i = tl.arange(0, 16)
        total = tl.load(data + i)
        while trips > 0:
            total, trips = total + 1, trips - 1
        tl.store(data + i, total)
    elif FORM == "if":
        if tl.load(data) < trips:
            tl.store(data, trips)
    elif FORM == "if, with all warps":
        if tl.load(data) < trips:
            tl.store(data + tl.arange(0, 128), trips)
    else:
        if tl.load(data) > trips:
            return
        tl.store(data, trips)


@pytest.mark.parametrize("form", ["while", "if", "if, with all warps", "return"])
def test_nor_can_one_whose_copy_decides_only_what_another_warp_does(form):
    fault = fault_of(first_warp_only, 1, np.zeros(128, np.int32), 2, FORM=form)
    assert bool(fault) == ("all" in form)


@triton.jit
def scatter(out, places, step, ADDS: tl.constexpr):
    i = tl.arange(0, 128)
    at = out + tl.load(places + i)
    tl.store(at, tl.load(at) + 1 if ADDS else i * step)


def test_two_warps_with_the_same_index():
    out, places = np.zeros(128, np.int32), np.arange(128, dtype=np.int32)[::-1].copy()
    assert fault_of(scatter, 1, out, places, 1, ADDS=False) is None
    assert fault_of(scatter, 1, out, places, 1, ADDS=True) is None
    places[100] = places[3]
    assert fault_of(scatter, 1, out, places, 0, ADDS=False) is None
    for adds in False, True:
        fault = fault_of(scatter, 1, out, places, 1, ADDS=adds)
        assert "element 124" in fault.message
        assert sorted(re.findall(r"warp (\d)", fault.message)) == ["0", "3"]


def compiled(kernel, signature, constants=None, **options):
    signature |= dict.fromkeys(constants or (), "constexpr")
    source = GluonASTSource(kernel, signature, constants)
    return triton.compile(source, GPUTarget("cuda", 90, 32), options).asm


@gluon.jit
def shared_operand(b, out, sums, trips, WARPS: gl.constexpr, MEETS: gl.constexpr):
    rows: gl.constexpr = gl.BlockedLayout([1, 8], [4, 8], [WARPS, 1], [1, 0])
    shared: gl.constexpr = gl.NVMMASharedLayout(128, 16, rank=2)
    column = gl.arange(0, 64, gl.SliceLayout(0, rows))[None, :]
    tall = gl.arange(0, 128, gl.SliceLayout(1, rows))[:, None] * 64 + column
    square = gl.arange(0, 64, gl.SliceLayout(1, rows))[:, None] * 64 + column
    left = gl.allocate_shared_memory(gl.float16, [128, 64], shared, gl.load(b + tall))
    right = gl.allocate_shared_memory(gl.float16, [64, 64], shared)
    acc = gl.zeros(
        [128, 64], gl.float32, gl.NVMMADistributedLayout([3, 0], [WARPS, 1], [16, 64, 16])
    )
    lanes = gl.arange(0, 256, gl.BlockedLayout([1], [32], [WARPS], [0]))
    for t in range(trips):
        right.store(gl.load(b + t * 4096 + square))
        hopper.fence_async_shared()
        acc = hopper.warpgroup_mma(left, right, acc, is_async=True)
        gl.store(sums + t, gl.sum(lanes + t, 0))
        acc, _ = hopper.warpgroup_mma_wait(0, deps=[acc, right])
        if MEETS:
            gl.store(sums + t, gl.max(lanes + t, 0))
    gl.store(out + tall, gl.convert_layout(acc, rows))


@pytest.mark.parametrize(("warps", "meets"), [(4, False), (8, False), (8, True)])
def test_a_wait_for_a_dot_covers_only_the_waiting_warp_group(warps, meets):
    signature = {"b": "*fp16", "out": "*fp32", "sums": "*i32", "trips": "i32"}
    code = compiled(shared_operand, signature, {"WARPS": warps, "MEETS": meets}, num_warps=warps)
    ptx = code["ptx"]
    wait = ptx.index("wgmma.wait_group")
    back = re.compile(r"bra(?:\.uni)?\s+(\S+);").search(ptx, wait)
    top = ptx.index(f"{back[1]}:")
    has_barrier = "bar.sync" in ptx[wait : back.start()] + ptx[top : ptx.index("st.shared", top)]
    assert has_barrier or installed_version() < (3, 9) or warps == 4
    arrays = np.ones(8192, np.float16), np.zeros(8192, np.float32), np.zeros(2, np.int32)
    fault = fault_in(code["ttgir"], 1, *arrays, 2)
    assert (fault and fault.kind) == (None if has_barrier or warps == 4 else "race")


store_tile = getattr(hopper.tma, "async_store", None) or hopper.tma.async_copy_shared_to_global


@gluon.jit
def dead_tile(out, other, NEXT: gl.constexpr, KEEPS: gl.constexpr):
    rows: gl.constexpr = gl.BlockedLayout([1, 2], [1, 32], [4, 1], [1, 0])
    tile = gl.allocate_shared_memory(gl.float32, [32, 64], out.layout)
    tile.store(gl.full([32, 64], 1, gl.float32, rows))
    hopper.fence_async_shared()
    store_tile(out, [0, 0], tile)
    if NEXT == "buffer":
        second = gl.allocate_shared_memory(gl.float32, [32, 64], out.layout)
        second.store(gl.full([32, 64], 2, gl.float32, rows))
        hopper.fence_async_shared()
        store_tile(out, [32, 0], second)
    else:
        lanes = gl.arange(0, 1024, gl.BlockedLayout([1], [32], [4], [0]))
        at = other + gl.arange(0, 1024, gl.BlockedLayout([8], [32], [4], [0]))
        gl.store(other + 1024 + lanes, gl.convert_layout(gl.load(at), lanes.type.layout))
    hopper.tma.store_wait(0)
    if KEEPS:
        tile._keep_alive()


@pytest.mark.parametrize(
    ("following", "phrase"),
    [
        ("buffer", "which Triton has placed in the bytes of"),
        ("conversion", "Triton lends its bytes"),
    ],
)
def test_a_dead_buffers_bytes_go_to_another_while_tma_reads_them(following, phrase):
    layout = gl.NVMMASharedLayout(128, 32, rank=2)
    signature = {"out": f"tensordesc<fp32[32, 64],{layout!r}>", "other": "*fp32"}
    arrays = np.zeros((64, 64), np.float32), np.zeros(2048, np.float32)
    texts = [
        compiled(dead_tile, signature, {"NEXT": following, "KEEPS": keeps})["ttgir"]
        for keeps in (False, True)
    ]
    assert phrase in fault_in(texts[0], 1, *arrays).message
    assert fault_in(texts[1], 1, *arrays) is None
