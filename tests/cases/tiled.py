"""Matmuls in many styles, for stream-K and the shared-memory epilogue."""

import numpy as np
import triton
import triton.language as tl

from tests.cases.model import FP8, Case, Problem, Tiled, blank, cdiv, normal, wide

BLOCK = 32
B = tl.constexpr(BLOCK)


@triton.jit
def _product(a, b, rows, columns, M, N, K, first, last):
    total = tl.zeros((B, B), tl.float32)
    for k in range(first, last, B):
        ks = k + tl.arange(0, B)
        x = tl.load(a + rows[:, None] * K + ks, (rows[:, None] < M) & (ks < K), other=0.0)
        y = tl.load(b + ks[:, None] * N + columns, (ks[:, None] < K) & (columns < N), other=0.0)
        total += tl.dot(x, y)
    return total


@triton.jit
def _indices():
    return tl.program_id(0) * B + tl.arange(0, B), tl.program_id(1) * B + tl.arange(0, B)


@triton.jit
def _put(c, value, rows, columns, M, N):
    tl.store(c + rows[:, None] * N + columns, value, (rows[:, None] < M) & (columns < N))


@triton.jit
def _grouped(tile, M, N):
    per_group = 2 * tl.cdiv(N, B)
    first = tile // per_group * 2
    height = min(tl.cdiv(M, B) - first, 2)
    return first + tile % per_group % height, tile % per_group // height


@triton.jit
def assuming(a, b, c, M, N, K):
    i, j = _grouped(tl.program_id(0), M, N)
    tl.assume(i >= 0)
    tl.assume(K > 0)
    rows, columns, ks = i * B + tl.arange(0, B), j * B + tl.arange(0, B), tl.arange(0, B)
    left, right = a + (rows % M)[:, None] * K + ks, b + ks[:, None] * N + columns % N
    total = tl.zeros((B, B), tl.float32)
    for k in range(tl.cdiv(K, B)):
        x = tl.load(left, ks[None, :] < K - k * B, other=0.0)
        total = tl.dot(x, tl.load(right, ks[:, None] < K - k * B, other=0.0), total)
        left, right = left + B, right + B * N
    _put(c, total, rows, columns, M, N)


@triton.jit
def checked_both_ways(a, b, c, M, N, K):
    """What a block pointer with `boundary_check` becomes."""
    i, j = _grouped(tl.program_id(0), M, N)
    rows = (i * B).to(tl.int64) + tl.arange(0, B).to(tl.int64)[:, None]
    columns = (j * B).to(tl.int64) + tl.arange(0, B).to(tl.int64)[None, :]
    total = _product(a, b, i * B + tl.arange(0, B), j * B + tl.arange(0, B), M, N, K, 0, K)
    mask = (rows >= 0) & (rows < M) & (columns >= 0) & (columns < N)
    tl.store(c + rows * N + columns, total, mask)


@triton.jit
def host_descriptors(a, b, c, M, N, K):
    row, column = tl.program_id(0) * B, tl.program_id(1) * B
    total = tl.zeros((B, B), tl.float16)
    for k in range(0, K, B):
        total = tl.dot(a.load([row, k]), b.load([k, column]), total, out_dtype=tl.float16)
    c.store([row, column], total)


@triton.jit
def integers(a, b, c, M, N, K):
    rows = tl.program_id(0).to(tl.int64) * B + tl.arange(0, B)
    columns = tl.program_id(1).to(tl.int64) * B + tl.arange(0, B)
    total = tl.full((B, B), 7, tl.int32)
    for k in range(K - B, -B, -B):
        ks = k + tl.arange(0, B)
        x = tl.load(a + rows[:, None] * K + ks, (rows[:, None] < M) & (ks >= 0), other=0)
        y = tl.load(b + ks[:, None] * N + columns, (ks[:, None] >= 0) & (columns < N), other=0)
        total += tl.dot(x, y)
    _put(c, total - 7, rows, columns, M, N)


@triton.jit
def block_scales(a, b, c, M, N, K, scales):
    rows, columns = _indices()
    total = tl.zeros((B, B), tl.float32)
    for k in range(0, K, B):
        ks = k + tl.arange(0, B)
        x = tl.load(a + rows[:, None] * K + ks, (rows[:, None] < M) & (ks < K), other=0.0)
        y = tl.load(b + ks[:, None] * N + columns, (ks[:, None] < K) & (columns < N), other=0.0)
        total += tl.dot(x, y) * tl.load(scales)
        scales += 1
    _put(c, total, rows, columns, M, N)


@triton.jit
def two_outputs(a, b, c, M, N, K, d):
    rows, columns = _indices()
    if tl.program_id(0) * B >= M:
        return
    total = _product(a, b, rows, columns, M, N, K, 0, K)
    _put(c, total, rows, columns, M, N)
    _put(d, tl.trans(total), columns, rows, N, M)


@triton.jit
def strided_split(a, b, c, M, N, K):
    """What its loop carries starts at a program's id, and steps by the grid's extent."""
    rows, columns = _indices()
    total, block = tl.zeros((B, B), tl.float32), tl.program_id(2)
    for _ in range(tl.cdiv(K, B * tl.num_programs(2))):
        ks = block * B + tl.arange(0, B)
        x = tl.load(a + rows[:, None] * K + ks, (rows[:, None] < M) & (ks < K), other=0.0)
        y = tl.load(b + ks[:, None] * N + columns, (ks[:, None] < K) & (columns < N), other=0.0)
        total += tl.dot(x, y)
        block += tl.num_programs(2)
    tl.atomic_add(c + rows[:, None] * N + columns, total, (rows[:, None] < M) & (columns < N))


@triton.jit
def chunked_split(a, b, c, M, N, K):
    rows, columns = _indices()
    chunk, part = tl.cdiv(K, B * tl.num_programs(2)) * B, tl.program_id(2)
    total = _product(a, b, rows, columns, M, N, K, part * chunk, (part + 1) * chunk)
    tl.atomic_add(c + rows[:, None] * N + columns, total, (rows[:, None] < M) & (columns < N))


@triton.jit
def remainders(a, b, c, M, N, K):
    """Its mask counts what is left of the matrix, and it adds to the result in place."""
    rows, columns = _indices()
    lanes = tl.arange(0, B)
    mask = (lanes[:, None] < M - tl.program_id(0) * B) & (N - tl.program_id(1) * B > lanes)
    out = c + rows[:, None] * N + columns
    tl.store(out, tl.load(out, mask) + _product(a, b, rows, columns, M, N, K, 0, K), mask)


@triton.jit
def persistent(a, b, c, M, N, K):
    tile = tl.program_id(0)
    for _ in range(tl.cdiv(tl.cdiv(M, B) * tl.cdiv(N, B) - tile, tl.num_programs(0))):
        i, j = _grouped(tile, M, N)
        rows, columns = i * B + tl.arange(0, B), j * B + tl.arange(0, B)
        _put(c, _product(a, b, rows, columns, M, N, K, 0, K), rows, columns, M, N)
        tile += tl.num_programs(0)


@triton.jit(noinline=True)
def _start_of(block):
    return block * B


@triton.jit(noinline=True)
def _own_start():
    return tl.program_id(1) * B


@triton.jit
def calling(a, b, c, M, N, K, ASKS: tl.constexpr):
    rows = _start_of(tl.program_id(0)) + tl.arange(0, B)
    columns = (_own_start() if ASKS else tl.program_id(1) * B) + tl.arange(0, B)
    _put(c, _product(a, b, rows, columns, M, N, K, 0, K), rows, columns, M, N)


@triton.jit
def skips_a_column(a, b, c, M, N, K):
    """A program that only updates its tile, as one for a missing expert clears it."""
    rows, columns = _indices()
    old = tl.load(c + rows[:, None] * N + columns, (rows[:, None] < M) & (columns < N))
    if tl.program_id(1) == 1:
        _put(c, 2 * old, rows, columns, M, N)
        return
    _put(c, old + _product(a, b, rows, columns, M, N, K, 0, K), rows, columns, M, N)


def _case(kernel, grid=lambda i, j: (i, j), operands=np.float16, result=np.float16, **constants):
    def build(rng, m=80, n=48, k=1136, **_):
        a, b = (normal(rng, shape, operands, 4) for shape in ((m, k), (k, n)))
        c, more, weights = blank((m, n), result), {}, 1
        if result is np.float32:
            c = normal(rng, (m, n), result)
        if kernel is block_scales:
            more["scales"] = normal(rng, cdiv(k, BLOCK), np.float32)
            weights = more["scales"].repeat(BLOCK)[:k]
        expected = {"c": wide(a) * weights @ wide(b) + (c if result is np.float32 else 0)}
        if kernel is skips_a_column:
            c *= 1000
            expected["c"] = wide(a) @ wide(b) + c
            expected["c"][:, BLOCK : 2 * BLOCK] = 2 * c[:, BLOCK : 2 * BLOCK]
        if kernel is two_outputs:
            more["d"], expected["d"] = blank((n, m)), expected["c"].T
        if kernel is host_descriptors:
            a, b, c = (Tiled(array, (BLOCK, BLOCK)) for array in (a, b, c))
        arguments = {"a": a, "b": b, "c": c, "M": m, "N": n, "K": k} | more
        return Problem(grid(cdiv(m, BLOCK), cdiv(n, BLOCK)), arguments, expected)

    return Case(kernel, build, constants)


CASES = {
    "assuming": _case(assuming, lambda i, j: (i * j,)),
    "checked_both_ways": _case(checked_both_ways, lambda i, j: (i * j,)),
    "host_descriptors": _case(host_descriptors),
    "integers": _case(integers, operands=np.int8, result=np.int32),
    "block_scales": _case(block_scales, operands=FP8),
    "two_outputs": _case(two_outputs, lambda i, j: (i + 3, j)),
    "strided_split": _case(strided_split, lambda i, j: (i, j, 2), result=np.float32),
    "chunked_split": _case(chunked_split, lambda i, j: (i, j, 2), result=np.float32),
    "remainders": _case(remainders, result=np.float32),
    "skips_a_column": _case(skips_a_column, result=np.float32),
    "persistent": _case(persistent, lambda i, j: (4,)),
    "calling": _case(calling, ASKS=False),
    "calling_for_its_id": _case(calling, ASKS=True),
}
