"""Matrix products through pointers and masks, with no loop marked."""

import triton
import triton.language as tl


@triton.jit
def matmul(a, b, c, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    """c[M, N] = a[M, K] @ b[K, N], with pointers carried by the loop; grid (cdiv(M, BM), cdiv(N, BN))"""
    rows = tl.program_id(0) * BM + tl.arange(0, BM)[:, None]
    cols = tl.program_id(1) * BN + tl.arange(0, BN)[None, :]
    ks = tl.arange(0, BK)
    a_tile = a + rows * K + ks[None, :]
    b_tile = b + ks[:, None] * N + cols
    acc = tl.zeros((BM, BN), tl.float32)
    for k in range(tl.cdiv(K, BK)):
        live = ks < K - k * BK
        x = tl.load(a_tile, (rows < M) & live[None, :], 0.0)
        y = tl.load(b_tile, live[:, None] & (cols < N), 0.0)
        acc = tl.dot(x, y, acc)
        a_tile += BK
        b_tile += BK * N
    tl.store(c + rows * N + cols, acc.to(c.dtype.element_ty), (rows < M) & (cols < N))


@triton.jit
def matmul_bias_relu(a, b, bias, c, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    """c[M, N] = relu(a[M, K] @ b[K, N] + bias[N]), stored in c's type; grid (cdiv(M, BM), cdiv(N, BN))"""
    rows = tl.program_id(0) * BM + tl.arange(0, BM)[:, None]
    cols = tl.program_id(1) * BN + tl.arange(0, BN)[None, :]
    acc = tl.zeros((BM, BN), tl.float32)
    for k in range(0, K, BK):
        ks = k + tl.arange(0, BK)
        x = tl.load(a + rows * K + ks[None, :], (rows < M) & (ks[None, :] < K), 0.0)
        y = tl.load(b + ks[:, None] * N + cols, (ks[:, None] < K) & (cols < N), 0.0)
        acc = tl.dot(x, y, acc)
    result = tl.maximum(acc + tl.load(bias + cols, cols < N, 0.0), 0.0)
    tl.store(c + rows * N + cols, result.to(c.dtype.element_ty), (rows < M) & (cols < N))
