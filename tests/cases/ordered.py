"""Kernels whose results hang on the order of their own accesses, or on what is fused.

Each takes f32 arrays `x`, `out` and `again`, which may be `out` once more, and a length.
"""

import triton
import triton.language as tl


@triton.jit
def _product(x, N):
    """A 64x64 tile of sums, and the places of its elements in the program's part of a result."""
    lanes, total = tl.arange(0, 64), tl.zeros((64, 64), tl.float32)
    for k in range(0, N, 16):
        tile = tl.load(x + lanes[:, None] * N + k + tl.arange(0, 16)).to(tl.float16)
        total = tl.dot(tile, tl.trans(tile), total)
    return total, tl.program_id(0) * 4096 + lanes[:, None] * 64 + lanes


@triton.jit
def _sums(x, N):
    lanes, total = tl.arange(0, 128), tl.zeros((128,), tl.float32)
    for first in range(0, N, 128):
        total += tl.load(x + first + lanes)
    return total


@triton.jit
def _ask(CODE: tl.constexpr, PURE: tl.constexpr):
    return tl.inline_asm_elementwise(CODE, "=r", [], tl.int32, PURE, 1).to(tl.float32)


@triton.jit
def tile_stored_once(x, out, again, N):
    total, places = _product(x, N)
    tl.store(out + places, total + tl.load(again + places))


@triton.jit
def tile_overwritten(x, out, again, N):
    total, places = _product(x, N)
    tl.store(out + places, -1.0)
    tl.store(again + places, total)


@triton.jit
def tile_read_back(x, out, again, N):
    total, places = _product(x, N)
    tl.store(out + places, total)
    tl.store(again + (1 << 16) + places, tl.load(again + places) * 2)


@triton.jit
def row_read_back(x, out, again, N):
    """With more than 4 warps, several load each element of the row."""
    total, places = _product(x, N)
    row = (1 << 16) + tl.program_id(0) * 128 + tl.arange(0, 128)
    tl.store(out + row, tl.max(total) + tl.arange(0, 128))
    tl.store(out + places, total + tl.sum(tl.load(again + row)))


@triton.jit
def row_updated(x, out, again, N):
    total, places = _product(x, N)
    row = (1 << 16) + tl.program_id(0) * 128 + tl.arange(0, 128)
    old = tl.load(out + row)
    tl.store(again + row, old + 1)
    tl.store(out + places, total + tl.sum(old))


@triton.jit
def tile_added_to(x, out, again, N):
    total, places = _product(x, N)
    tl.store(out + places, 1.0)
    tl.atomic_add(again + places, total, sem="relaxed")


@triton.jit
def sums_read_back(x, out, again, N):
    row, total = tl.program_id(0) * 128 + tl.arange(0, 128), _sums(x, N)
    tl.store(out + row, total)
    tl.store(out + (1 << 16) + row, tl.load(again + row) * 2)


@triton.jit
def blocks_read_back(x, out, again, N):
    row, total = tl.program_id(0) * N + tl.arange(0, 128), tl.zeros((128,), tl.float32)
    for first in range(0, N, 128):
        tl.store(out + row + first, tl.load(x + row + first) * 2)
        total += tl.load(again + row + first)
    tl.store(out + (1 << 16) + tl.program_id(0), tl.sum(total))


@triton.jit
def blocks_added_to(x, out, again, N):
    row, total = tl.program_id(0) * N + tl.arange(0, 128), tl.sum(_sums(x, N))
    for first in range(0, N, 128):
        tl.store(out + row + first, total + (row + first))
    tl.atomic_add(again + row, 1.0, sem="relaxed")


@triton.jit
def lags_by_a_block(x, out, again, N, stride, own_stride):
    lanes, total = tl.arange(0, 128), tl.zeros((128,), tl.float32)
    for first in range(0, N, 128):
        total += tl.load(again + tl.program_id(0) * own_stride + first + lanes)
        tl.store(out + tl.program_id(0) * stride + first + 128 + lanes, 1.0)
    tl.store(x, tl.sum(total))


@triton.jit
def tile_asks(x, out, again, N, CODE: tl.constexpr, PURE: tl.constexpr):
    answer = _ask(CODE, PURE)
    total, places = _product(x, N)
    tl.store(out + places, total + answer)


@triton.jit
def sums_ask(x, out, again, N, CODE: tl.constexpr, PURE: tl.constexpr):
    total = tl.zeros((128,), tl.float32)
    for first in range(0, N, 128):
        total += tl.load(x + first + tl.arange(0, 128)) + _ask(CODE, PURE)
    tl.store(out, tl.sum(total))


@triton.jit
def tile_printed(x, out, again, N):
    total, _ = _product(x, N)
    tl.device_print("peak", tl.max(total))


@triton.jit
def tile_asserted(x, out, again, N):
    tl.device_assert(N % 16 == 0, "whole steps")
    total, places = _product(x, N)
    tl.device_assert(total == total, "a number")
    tl.store(out + places, total)


@triton.jit
def scaled_under_a_flag(x, out, again, N):
    lanes = tl.arange(0, 128)
    value = tl.load(x + lanes)
    if N > 0:
        value *= tl.load(again)
    tl.store(out + lanes, value - tl.load(again + lanes))


@triton.jit
def scaled_under_a_mask(x, out, again, N):
    lanes = tl.arange(0, 128)
    scores = tl.where(lanes < N, tl.load(x + lanes) * tl.load(again), float("-inf"))
    tl.store(out + lanes, scores - tl.max(scores))


@triton.jit
def halves_under_a_mask(x, out, again, N):
    lanes = tl.arange(0, 128)
    value = tl.load(x + lanes).to(tl.float16)
    tl.store(out + lanes, tl.where(lanes < N, value * value, value) - tl.load(again).to(tl.float16))


@triton.jit
def fused_and_masked(x, out, again, N):
    lanes = tl.arange(0, 128)
    product, shift = tl.load(x + lanes) * tl.load(again), tl.load(again + lanes)
    tl.store(out + lanes, product + shift)
    tl.store(out + 128 + lanes, tl.where(lanes < N, product, 0.0) - shift)


@triton.jit
def scaled_twice(x, out, again, N):
    lanes = tl.arange(0, 128)
    value = tl.load(x + lanes) * tl.load(again) * (N - 1023).to(tl.float32)
    tl.store(out + lanes, value - tl.load(again + lanes))


@triton.jit
def shifted_by_a_product(x, out, again, N):
    lanes = tl.arange(0, 128)
    tl.store(out + lanes, tl.load(x + lanes) - N.to(tl.float32) * 0.1 * N.to(tl.float32))


@triton.jit
def centred(x, out, again, N):
    lanes, mean = tl.arange(0, 128), tl.sum(_sums(x, N)) * tl.load(again)
    tl.store(out + N, mean)
    for first in range(0, N, 128):
        tl.store(out + first + lanes, tl.load(x + first + lanes) - mean)


@triton.jit
def shares_a_product(x, out, again, N):
    lanes = tl.arange(0, 128)
    weights, peaks = tl.load(x + lanes) * tl.load(again), tl.zeros((128,), tl.float32)
    for first in range(0, N, 128):
        peaks = tl.maximum(peaks, tl.load(x + first + lanes) * weights)
    tl.store(out + lanes, tl.max(peaks) - weights)


@triton.jit
def masked_by_its_length(x, out, again, N):
    lanes, most = tl.arange(0, 32), tl.zeros((32,), tl.float32)
    scale, peak = tl.load(again), tl.load(again + 1)
    for first in range(0, 1000, 32):
        scaled = tl.load(x + first + lanes) * scale
        most = tl.maximum(most, tl.where(first + lanes < 1000, scaled, float("-inf")) - peak)
    tl.store(out + N, tl.max(most))


@triton.jit
def stored_twice(x, out, again, N):
    lanes = tl.arange(0, 512)
    tl.store(out + N + lanes, 2.0)
    tl.store(again + tl.num_programs(0) * 4 + lanes, -1.0, lanes % 3 == 0)
