"""Products that are scaled in each trip by a chain of factors, in the ways that kernels spell those."""

import numpy as np
import triton
import triton.language as tl

from tests.cases.model import Case, Problem, blank, cdiv, wide

M, K, BK = 144, 192, 64
TRIPS = K // BK


@triton.jit
def wrapped(product, row, scales, columns, N, group, scalar):
    return product * row[:, None] * tl.load(scales + columns % N // 128 * 3)[None, :]


@triton.jit
def grouped(product, row, scales, columns, N, group, scalar):
    return product * row[:, None] * tl.load(scales + columns % N // group * 3)[None, :]


@triton.jit
def outer(product, row, scales, columns, N, group, scalar):
    column = tl.load(scales + columns.to(tl.int64) // group * 3, columns < N, 0.0)
    return row[:, None] * column[None, :] * product


@triton.jit
def loaded(product, row, scales, columns, N, group, scalar):
    return product * row[:, None] * tl.load(scales) * scalar * 0.3


@triton.jit
def twice(product, row, scales, columns, N, group, scalar):
    column = tl.load(scales + columns % N * 3)[None, :]
    return product * row[:, None] * column * row[:, None] * column


@triton.jit
def scaled_matmul(
    a,
    b,
    c,
    a_scales,
    b_scales,
    M,
    N,
    K,
    group,
    scalar,
    BM: tl.constexpr,
    BN: tl.constexpr,
    SCALE: tl.constexpr,
    WS: tl.constexpr,
):
    rows = tl.program_id(0) * BM + tl.arange(0, BM)
    columns, ks = tl.program_id(1) * BN + tl.arange(0, BN), tl.arange(0, 64)
    a_scales += rows % M * 3
    acc = tl.zeros((BM, BN), tl.float32)
    for k in tl.range(K // 64, warp_specialize=WS):
        x = tl.load(a + (rows % M)[:, None] * K + k * 64 + ks[None, :])
        y = tl.load(b + (columns % N)[None, :] * K + k * 64 + ks[:, None])
        acc += SCALE(tl.dot(x, y), tl.load(a_scales), b_scales + k, columns, N, group, scalar)
        a_scales += 1
    is_live = (rows < M)[:, None] & (columns < N)[None, :]
    tl.store(c + rows[:, None] * N + columns[None, :], acc, is_live)


def product(rng, BM, BN, SCALE, n=336, group=128):
    """With small integers, the dots are exact, and only the scaling rounds."""
    a, b = (rng.integers(-8, 9, (size, K)).astype(np.float16) for size in (M, n))
    rows, blocks = (rng.uniform(0.5, 2, (size, TRIPS)).astype(np.float32) for size in (M, n))
    arguments = {"a": a, "b": b, "c": blank((M, n), np.float32), "a_scales": rows}
    arguments |= {"b_scales": blocks, "M": M, "N": n, "K": K, "group": group, "scalar": -1.7}
    rows, columns = wide(rows), wide(blocks)[np.arange(n) // (128 if SCALE is wrapped else group)]
    if SCALE is loaded:
        columns = np.broadcast_to(wide(blocks)[0] * -1.7 * 0.3, columns.shape)
    if SCALE is twice:
        rows, columns = rows**2, wide(blocks) ** 2
    left, right = wide(a) * rows.repeat(BK, 1), wide(b) * columns.repeat(BK, 1)
    return Problem((cdiv(M, BM), cdiv(n, BN)), arguments, {"c": left @ right.T})


def case(scale, rows=128, warps=8):
    return Case(scaled_matmul, product, {"BM": rows, "BN": 128, "SCALE": scale}, num_warps=warps)


CASES = {
    "wrapped": case(wrapped),
    "grouped": case(grouped, rows=64, warps=4),
    "outer": case(outer, warps=4),
    "loaded": case(loaded),
    "twice": case(twice),
}
