"""Loops that some Triton miscompiles, and their neighbours that all compile right.

Each takes small numbers in `x`, a result `out`, and the bounds of its inner loop.
"""

import triton
import triton.language as tl


@triton.jit
def _log(out, value):
    """Every call shows in the result, and so does their order."""
    tl.store(out, tl.load(out) * 3 + value)


@triton.jit
def window(x, out, first, last):
    for t in tl.range(3, flatten=True):
        for k in range(first, last):
            _log(out, t + k)


@triton.jit
def wide_steps(x, out, first, last):
    for t in tl.range(3, flatten=True):
        for k in range(first.to(tl.int64), last * 2, 2):
            _log(out, (t + k).to(tl.int32))


@triton.jit
def backwards(x, out, first, last):
    for t in tl.range(3, flatten=True):
        for k in range(last, first, -1):
            _log(out, t + k)


@triton.jit
def assumes_elsewhere(x, out, first, last):
    if first == 77:
        tl.assume(last > first)
        _log(out, 1)
    for t in tl.range(3, flatten=True):
        for k in range(first, last):
            _log(out, t + k)


@triton.jit
def assumes_a_trip(x, out, first, last):
    for t in tl.range(3, flatten=True):
        end = first + t + 1
        tl.assume(end > first)
        for k in range(first, end):
            _log(out, t + k)


@triton.jit
def triangle(x, out, first, last):
    for t in tl.range(3, flatten=True):
        for k in range(first, last - t):
            _log(out, t + k)


@triton.jit
def two_inner_loops(x, out, first, last):
    for t in tl.range(3, flatten=True):
        for k in range(first, last):
            _log(out, t + k)
        for k in range(last, first):
            _log(out, t - k)


@triton.jit
def counts_in_its_epilogue(x, out, first, last):
    done = first
    for _ in tl.range(3, flatten=True):
        for k in range(4):
            _log(out, done + k)
        done += last


@triton.jit
def reads_the_last_sum(x, out, first, last):
    previous = first
    for t in tl.range(3, flatten=True):
        total = 0
        for k in range(4):
            total += t + k
        _log(out, total - previous)
        previous = total


@triton.jit
def counts_in_its_prologue(x, out, first, last):
    old = first
    for _ in tl.range(3, flatten=True):
        new = old + last
        for k in range(4):
            _log(out, old * k + new)
        old = new


@triton.jit
def grows_its_bound(x, out, first, last):
    for t in tl.range(3, flatten=True):
        for k in range(tl.load(out + 1)):
            _log(out, t + k)
        tl.store(out + 1, t + 2)


@triton.jit
def loads_a_missing_bound(x, out, first, last):
    for t in tl.range(first, last, flatten=True):
        for k in range(tl.load(x + last - first).to(tl.int32)):
            _log(out, t + k)


@triton.jit
def counts_in_bytes(x, out, first, last):
    zero, one, end = (first * 0).to(tl.int8), (first * 0 + 1).to(tl.int8), (last + 12).to(tl.int8)
    for _ in tl.range(zero, end, one, flatten=True):
        for k in range(zero, end, one):
            _log(out, k)


@triton.jit
def carries_its_bound(x, out, first, last):
    length = first
    for t in range(3):
        for k in range(length):
            _log(out, t + k)
        length += 1


@triton.jit
def carries_a_stride(x, out, first, last):
    stride = 1
    for _ in range(3):
        k = 0
        while k < 6:
            _log(out, k)
            k += stride
        stride += 1


@triton.jit
def _places():
    return tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)


@triton.jit
def _step(x, k, total):
    return tl.dot(tl.load(x + k + _places()), tl.load(x + _places()), total)


@triton.jit
def _add(out, tile):
    tl.store(out + _places(), tl.load(out + _places()) + tile.to(tl.int32))


@triton.jit
def tiles(x, out, first, last):
    for t in tl.range(3, flatten=True):
        total = tl.zeros((64, 64), tl.float32)
        for k in range(2):
            total = _step(x, t + k, total)
        _add(out, total)


@triton.jit
def reads_before_the_dot(x, out, first, last):
    for t in tl.range(3, flatten=True):
        total, seen = tl.zeros((64, 64), tl.float32), tl.zeros((64, 64), tl.float32)
        for k in range(2):
            seen += total
            total = _step(x, t + k, total)
        _add(out, total + seen)


@triton.jit
def flushes_by_hand(x, out, first, last, KEEPS_THE_REST: tl.constexpr = False):
    total = tl.zeros((64, 64), tl.float32)
    for k in range(first, last):
        total = _step(x, k, total)
        if k % 2 == 1:
            _add(out, total)
            total = tl.zeros((64, 64), tl.float32)
    if KEEPS_THE_REST:
        _add(out, total)


@triton.jit
def flushes_the_rest(x, out, first, last):
    flushes_by_hand(x, out, first, last, True)


@triton.jit
def lengthens_its_tiles(x, out, first, last):
    length = first
    for _ in tl.range(last, warp_specialize=True):
        total = tl.zeros((64, 64), tl.float32)
        for k in range(length):
            total = tl.dot(x.load([0, length * 64]), x.load([0, k * 64]), total)
        _add(out, total)
        length += 1
