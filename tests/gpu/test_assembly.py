"""Kernels whose results show which elements share a thread and a register."""

import numpy as np
import pytest
import triton
import triton.language as tl

import layoutc
from layoutc.bridge.compat import installed_version

pytestmark = pytest.mark.gpu


@triton.jit
def rotated_bytes(x, out, places, tile):
    text: tl.constexpr = "prmt.b32 $0, $2, $3, 0x4321; prmt.b32 $1, $2, $3, 0x0765;"
    moved = tl.inline_asm_elementwise(text, "=r,=r,r,r", [tile.to(tl.int8)], tl.int8, True, 8)
    tl.store(out + places, moved)


@triton.jit
def mixed_widths(x, out, places, tile):
    text: tl.constexpr = "mov.b32 $0, $4; add.s32 $1, $5, $4; cvt.u32.u16 $2, $3;"
    operands = [tile.to(tl.int8), tile]
    halves, words = tl.inline_asm_elementwise(
        text, "=r,=r,=r,h,r,r", operands, (tl.int16, tl.int32), True, 2
    )
    tl.store(out + places, halves + 3 * words)


@triton.jit
def after_a_dot(x, out, places, tile):
    small = (tile & 3).to(tl.float16)
    text: tl.constexpr = "mov.b32 $0, $5; mov.b32 $1, $6; mov.b32 $2, $7; mov.u32 $3, %tid.x;"
    product = tl.dot(small, small).to(tl.int32)
    moved = tl.inline_asm_elementwise(text, "=r,=r,=r,=r,r,r,r,r", [product], tl.int32, True, 4)
    tl.store(out + places, moved)


@triton.jit
def tied_and_widened(x, out, places, tile):
    text: tl.constexpr = "mad.lo.s32 $0, $0, $2, $3;"
    operands = [tile, tile.to(tl.int16) & 0x7FFF, tl.program_id(0) + 5]
    tl.store(out + places, tl.inline_asm_elementwise(text, "=r,0,r,r", operands, tl.int32, True, 1))


@triton.jit
def tritons_own_fp8(x, out, places, tile):
    widened = tile.to(tl.int8).to(tl.float8e4b15, bitcast=True).to(tl.float16)
    tl.store(out + places, (widened * 0.7).to(tl.float8e4b15).to(tl.int8, bitcast=True))


@triton.jit
def through_memory(x, out, places, tile):
    text: tl.constexpr = """{ .reg .pred p; .reg .b32 t; ld.global.nc.L1::no_allocate.s8 t, [$1+1];
        setp.lt.s32 p, t, 0; @p st.global.b32 [$2], t; @!p atom.global.inc.u32 $0, [$2], 7;
        red.relaxed.gpu.global.min.s32 [$2], $3; }"""
    tl.inline_asm_elementwise(
        text, "=r,l,l,r", [x + places, out + places, tile], tl.int32, False, 1
    )


@triton.jit
def on_a_tile(x, out, BODY: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    places = tl.arange(0, 64)[:, None] * ROWS + tl.arange(0, 64)[None, :] * COLUMNS
    BODY(x, out, places, tl.load(x + places))


BODIES = rotated_bytes, mixed_widths, after_a_dot, tied_and_widened, tritons_own_fp8, through_memory


@pytest.mark.parametrize("strides", [(64, 1), (1, 64)])
@pytest.mark.parametrize("body", BODIES, ids=lambda body: body.__name__)
def test_assembly_gets_the_registers_that_it_gets_on_the_chip(body, strides):
    import torch

    x = np.random.default_rng(0).integers(-(1 << 31), 1 << 31, 4096, np.int32)
    ours, chips = np.zeros_like(x), torch.zeros(4096, dtype=torch.int32, device="cuda")
    compiled = on_a_tile[(1,)](torch.from_numpy(x).cuda(), chips, body, *strides)
    layoutc.simulate(compiled.asm["ttgir"], 1, x, ours, version=str(installed_version()))
    assert ours.any()
    np.testing.assert_array_equal(ours, chips.cpu().numpy())


@triton.jit
def gather(x, indices, out):
    lanes = tl.arange(0, 32)
    tl.store(out + lanes, tl.gather(tl.load(x + lanes), tl.load(indices + lanes), 0))


def test_a_gather_within_a_warp_wraps_what_the_simulator_refuses():
    import torch

    arrays = np.int32([np.arange(32), np.arange(32) * 5 - 40, np.zeros(32)])
    on_chip = torch.from_numpy(arrays).cuda()
    compiled = gather[(1,)](*on_chip)
    np.testing.assert_array_equal(on_chip[2].cpu().numpy(), arrays[1] % 32)
    with pytest.raises(layoutc.SimulationError, match="index -40 is out of range"):
        layoutc.simulate(compiled.asm["ttgir"], 1, *arrays, version=str(installed_version()))
