"""More kernels for the scheduling passes, each in another style."""

import triton
import triton.language as tl


@triton.jit
def rms_norm(x, weight, out, N, BLOCK: tl.constexpr):
    """out[r] = x[r] / sqrt(mean(x[r]^2)) * weight, with moving pointers; grid (rows,)"""
    lanes = tl.arange(0, BLOCK)
    row = tl.program_id(0).to(tl.int64) * N
    source, squares = x + row + lanes, 0.0
    for done in range(0, N, BLOCK):
        values = tl.load(source, lanes < N - done, 0.0).to(tl.float32)
        squares = tl.sum(values * values) + squares
        source += BLOCK
    scale = tl.rsqrt(squares / N)
    source, target = x + row, out + row
    for block in range(tl.cdiv(N, BLOCK)):
        live = block * BLOCK + lanes < N
        scaled = (
            tl.load(source + lanes, live) * scale * tl.load(weight + lanes + BLOCK * block, live)
        )
        tl.store(target + lanes, scaled, live)
        source += BLOCK
        target += BLOCK


@triton.jit
def _larger(a, b):
    return tl.where((a > b) | (a != a), a, b)


@triton.jit
def row_statistics(x, peak, total, ROWS, N, XBLOCK: tl.constexpr, RBLOCK: tl.constexpr):
    """peak = max(x, 1) and total = RBLOCK + sum(x, 1), in Inductor's style; grid (cdiv(ROWS, XBLOCK),)"""
    rows = tl.program_id(0) * XBLOCK + tl.arange(0, XBLOCK)[:, None]
    lanes = tl.arange(0, RBLOCK)[None, :]
    peaks = tl.full((XBLOCK, RBLOCK), float("-inf"), tl.float32)
    sums = tl.full((XBLOCK, RBLOCK), 1.0, tl.float32)
    for start in range(0, N, RBLOCK):
        live = (start + lanes < N) & (rows < ROWS)
        values = tl.load(x + (start + lanes + N * rows), live)
        peaks = tl.where(live, _larger(peaks, values), peaks)
        sums = tl.where(live, values + sums, sums)
    tl.store(peak + rows, tl.reduce(peaks, 1, _larger)[:, None], rows < ROWS)
    tl.store(total + rows, tl.sum(sums, 1)[:, None], rows < ROWS)


@triton.jit
def column_sums(x, out, ROWS, N, BM: tl.constexpr, BN: tl.constexpr):
    """out[c] = sum(x[:, c]), as for a bias's gradient; grid (at least cdiv(N, BN),)"""
    if tl.program_id(0) * BN >= N:
        return
    columns = tl.program_id(0) * BN + tl.arange(0, BN)
    rows = tl.arange(0, BM)[:, None]
    tile = x + rows * N + columns[None, :]
    total = tl.zeros((BN,), tl.float32)
    for first in range(0, ROWS, BM):
        live = (first + rows < ROWS) & (columns < N)[None, :]
        total += tl.sum(tl.load(tile, live, 0.0).to(tl.float32), 0)
        tile += BM * N
    tl.store(out + columns, total, columns < N)


@triton.jit
def count_and_least(x, out, N: tl.constexpr, BLOCK: tl.constexpr):
    """out = [the even numbers of x, its least], for N a multiple of BLOCK and with no mask; grid (1,)"""
    count = tl.zeros((BLOCK,), tl.int32)
    least = tl.full((BLOCK,), 1 << 30, tl.int32)
    for block in range(N // BLOCK):
        values = tl.load(x + block * BLOCK + tl.arange(0, BLOCK))
        count += 1 - (values & 1)
        least = tl.minimum(values, least)
    tl.store(out, tl.sum(count))
    tl.store(out + 1, tl.min(least))


@triton.jit
def grouped_matmul(
    a, b, c, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, WS: tl.constexpr
):
    """c = a @ b, taking tiles in groups of 4 rows; grid (cdiv(M, BM) * cdiv(N, BN),)"""
    tile, per_group = tl.program_id(0), 4 * tl.cdiv(N, BN)
    height = tl.minimum(tl.cdiv(M, BM) - tile // per_group * 4, 4)
    rows = (tile // per_group * 4 + tile % per_group % height) * BM + tl.arange(0, BM)
    columns = tile % per_group // height * BN + tl.arange(0, BN)
    ks = tl.arange(0, BK)
    left = a + ((rows % M)[:, None] * K + ks[None, :])
    right = b + (ks[:, None] * N + (columns % N)[None, :])
    acc = tl.zeros((BM, BN), tl.float32)
    for k in tl.range(0, K, BK, warp_specialize=WS):
        acc += tl.dot(
            tl.load(left, ks[None, :] < K - k, 0.0), tl.load(right, ks[:, None] < K - k, 0.0)
        )
        left += BK
        right += BK * N
    inside = (columns[None, :] < N) & (rows[:, None] < M)
    tl.store(c + N * rows[:, None] + columns[None, :], acc.to(c.dtype.element_ty), inside)


@triton.jit
def batched_residual(a, b, c, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    """c[i] = c[i] / 2 + a[i] @ b[i].T; grid (batches, cdiv(N, BN), cdiv(M, BM))"""
    batch = tl.program_id(0).to(tl.int64)
    rows = tl.program_id(2) * BM + tl.arange(0, BM)[:, None]
    columns = tl.program_id(1) * BN + tl.arange(0, BN)[None, :]
    inside = (rows <= M - 1) & (columns < N)
    result = c + batch * M * N + columns + rows * N
    acc = tl.load(result, inside, 0.0).to(tl.float32) / 2
    for step in range(tl.cdiv(K, BK)):
        ks = step * BK + tl.arange(0, BK)
        x = tl.load(a + (batch * M + rows) * K + ks[None, :], (rows < M) & (ks < K)[None, :], 0.0)
        y = tl.load(
            b + (batch * N + columns) * K + ks[:, None], (columns < N) & (ks < K)[:, None], 0.0
        )
        acc = tl.dot(x, y, acc)
    tl.store(result, acc.to(c.dtype.element_ty), inside)
