"""Looped reductions over contiguous rows."""

import triton
import triton.language as tl


@triton.jit
def softmax(x, out, N, BLOCK: tl.constexpr):
    """out[r] = softmax(x[r]) over rows of N, in three sweeps; grid (rows,)"""
    row = tl.program_id(0) * N
    peaks = tl.full((BLOCK,), float("-inf"), tl.float32)
    for start in range(0, N, BLOCK):
        cols = start + tl.arange(0, BLOCK)
        peaks = tl.maximum(peaks, tl.load(x + row + cols, cols < N, float("-inf")))
    peak = tl.max(peaks, 0)
    totals = tl.zeros((BLOCK,), tl.float32)
    for start in range(0, N, BLOCK):
        cols = start + tl.arange(0, BLOCK)
        totals += tl.exp(tl.load(x + row + cols, cols < N, float("-inf")) - peak)
    total = tl.sum(totals, 0)
    for start in range(0, N, BLOCK):
        cols = start + tl.arange(0, BLOCK)
        values = tl.load(x + row + cols, cols < N, float("-inf"))
        tl.store(out + row + cols, tl.exp(values - peak) / total, cols < N)


@triton.jit
def layer_norm(x, weight, bias, out, N, BLOCK: tl.constexpr):
    """out[r] = (x[r] - mean) / sqrt(variance + 1e-5) * weight + bias over rows of N; grid (rows,)"""
    row = tl.program_id(0) * N
    sums = tl.zeros((BLOCK,), tl.float32)
    for start in range(0, N, BLOCK):
        cols = start + tl.arange(0, BLOCK)
        sums += tl.load(x + row + cols, cols < N, 0.0).to(tl.float32)
    mean = tl.sum(sums, 0) / N
    squares = tl.zeros((BLOCK,), tl.float32)
    for start in range(0, N, BLOCK):
        cols = start + tl.arange(0, BLOCK)
        centred = tl.where(
            cols < N, tl.load(x + row + cols, cols < N, 0.0).to(tl.float32) - mean, 0.0
        )
        squares += centred * centred
    scale = 1.0 / tl.sqrt(tl.sum(squares, 0) / N + 1e-5)
    for start in range(0, N, BLOCK):
        cols = start + tl.arange(0, BLOCK)
        normed = (tl.load(x + row + cols, cols < N, 0.0).to(tl.float32) - mean) * scale
        result = normed * tl.load(weight + cols, cols < N) + tl.load(bias + cols, cols < N)
        tl.store(out + row + cols, result.to(out.dtype.element_ty), cols < N)


@triton.jit
def row_sum(x, out, N, BLOCK: tl.constexpr):
    """out[r] = sum(x[r]) over rows of N, with a scalar accumulator; grid (rows,)"""
    row = tl.program_id(0)
    total = 0.0
    for block in range(tl.cdiv(N, BLOCK)):
        cols = block * BLOCK + tl.arange(0, BLOCK)
        total += tl.sum(tl.load(x + row * N + cols, cols < N, 0.0), 0)
    tl.store(out + row, total)


@triton.jit
def broadcast_sum(x, out, R, XBLOCK: tl.constexpr, RBLOCK: tl.constexpr):
    """out[c] = sum of x[r // 2, c] over r < R, for x of [R / 2, 2], in Inductor's style; grid (1,)"""
    columns = tl.program_id(0) * XBLOCK + tl.arange(0, XBLOCK)[:, None]
    lanes = tl.arange(0, RBLOCK)[None, :]
    sums = tl.zeros((XBLOCK, RBLOCK), tl.float32)
    for start in range(0, R, RBLOCK):
        r = start + lanes
        live = (r < R) & (columns < 2)
        values = tl.load(x + (columns + 2 * (r // 2)), live, 0.0, eviction_policy="evict_last")
        sums = tl.where(live, sums + values, sums)
    tl.store(out + columns, tl.sum(sums, 1)[:, None], columns < 2)


@triton.jit
def full_max(x, out, N, BLOCK: tl.constexpr):
    """out[0] = max(x[:N]); grid (1,)"""
    peaks = tl.full((BLOCK,), float("-inf"), tl.float32)
    for start in range(0, N, BLOCK):
        offsets = start + tl.arange(0, BLOCK)
        peaks = tl.maximum(peaks, tl.load(x + offsets, offsets < N, float("-inf")))
    tl.store(out, tl.max(peaks, 0))
