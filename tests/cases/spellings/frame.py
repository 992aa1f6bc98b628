"""What the kernels share. Each multiplies 64 rows of `a` by fixed weights, 32 columns at a time.

The weights are computed, so a tile that arrives by TMA or `cp.async` can only be the one spelled out.
"""

import triton
import triton.language as tl


@triton.jit
def begin():
    """This program's rows, a tile's columns, and a sum of nothing."""
    rows = tl.program_id(0) * 64 + tl.arange(0, 64)
    return rows, tl.arange(0, 32), tl.zeros((64, 32), tl.float32)


@triton.jit
def add(acc, tile):
    lanes = tl.arange(0, 32)
    weights = (lanes[:, None] * 3 + lanes[None, :]) % 7 - 3
    return tl.dot(tile, weights.to(tl.float16), acc)


@triton.jit
def write(out, acc, rows, bound):
    at = out + rows[:, None] * 48 + tl.arange(0, 32)[None, :]
    tl.store(at, acc.to(tl.float16), rows[:, None] < bound)


@triton.jit
def product(a, K, WS: tl.constexpr):
    """For the kernels that spell a store."""
    rows, ks, acc = begin()
    for k in tl.range(0, K, 32, warp_specialize=WS):
        acc = add(acc, tl.load(a + rows[:, None] * 128 + (k + ks)[None, :]))
    return rows, ks, acc.to(tl.float16)
