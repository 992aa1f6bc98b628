"""Descriptors that a kernel writes to scratch memory."""

import numpy as np
import pytest

import layoutc

WRITE = """ttng.tensormap_create %at, %source, [%32, %8], [%32, %8], [%stride], [%1, %1]
  {elem_type = 7 : i32, fill_mode = 0 : i32, interleave_layout = 0 : i32, swizzle_mode = 3 : i32}
  : (!tt.ptr<i8>, !tt.ptr<f32>, i32, i32, i32, i32, i64, i32, i32) -> ()"""
FENCE = "ttng.tensormap_fenceproxy_acquire %at : !tt.ptr<i8>"
COPY = """ttng.barrier_expect %full, 1024, %yes : !bar
ttng.async_tma_copy_global_to_local %d[%0, %0] %tile, %full, %yes : !desc, !bar -> !buf"""
WAIT = "ttng.wait_barrier %full, %0 : !bar"


def simulate(*steps):
    body = "\n".join(steps)
    text = f"""
#flat = #ttg.swizzled_shared<{{vec = 1, perPhase = 1, maxPhase = 1, order = [0]}}>
#tma = #ttg.nvmma_shared<{{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 32}}>
!bar = !ttg.memdesc<1xi64, #flat, #ttg.shared_memory, mutable>
!buf = !ttg.memdesc<8x32xf32, #tma, #ttg.shared_memory, mutable>
!desc = !tt.tensordesc<8x32xf32, #tma>
module attributes {{"ttg.num-warps" = 4 : i32, ttg.target = "cuda:100"}} {{
tt.func public @kernel(%source: !tt.ptr<f32>) {{
%0 = arith.constant 0 : i32
%1 = arith.constant 1 : i32
%8 = arith.constant 8 : i32
%32 = arith.constant 32 : i32
%stride = arith.constant 128 : i64
%yes = arith.constant true
%full = ttg.local_alloc : () -> !bar
%tile = ttg.local_alloc : () -> !buf
ttng.init_barrier %full, 1 : !bar
%at = ttg.global_scratch_alloc {{alignment = 128 : i32, nbytes = 128 : i32}} : !tt.ptr<i8>
%d = ttng.reinterpret_tensor_descriptor %at : !tt.ptr<i8> to !desc
{body}
tt.return
}}}}"""
    return layoutc.simulate(text, 1, np.zeros((8, 32), np.float32))


def test_a_descriptor_may_be_written_again_once_its_copy_is_over():
    assert simulate(WRITE, FENCE, COPY, WAIT, WRITE).barrier_waits == 1


@pytest.mark.parametrize(
    ("steps", "kind", "phrase"),
    [
        ((FENCE, COPY, WAIT), "uninitialized", "no descriptor was written"),
        ((WRITE, COPY, WAIT), "missing-fence", "no tensormap_fenceproxy_acquire"),
        (
            (WRITE, FENCE, WRITE, COPY, WAIT),
            "missing-fence",
            "the write is 'ttng.tensormap_create'",
        ),
        ((WRITE, FENCE, COPY, WRITE, WAIT), "race", "overwritten while a copy may still read it"),
    ],
)
def test_faults(steps, kind, phrase):
    with pytest.raises(layoutc.SimulationError, match=phrase) as caught:
        simulate(*steps)
    assert caught.value.kind == kind


@pytest.mark.parametrize("stride", [-128, 1 << 40])
def test_a_stride_that_tma_cannot_hold_is_a_fault(stride):
    write = f"%bad = arith.constant {stride} : i64\n{WRITE.replace('%stride', '%bad')}"
    with pytest.raises(layoutc.SimulationError, match="not negative, and under 2"):
        simulate(write, FENCE, COPY, WAIT)


@pytest.mark.parametrize(
    ("width", "phrase"),
    [(257, "1 to 256 elements"), (2, "multiple of 16 bytes"), (64, "its swizzle")],
)
def test_a_box_that_tma_cannot_move_is_a_fault(width, phrase):
    write = f"%bad = arith.constant {width} : i32\n{WRITE.replace('[%32', '[%bad', 1)}"
    with pytest.raises(layoutc.SimulationError, match=phrase):
        simulate(write, FENCE, COPY, WAIT)
