"""Matrix products, as people write them."""

import triton
import triton.language as tl


@triton.jit
def matmul(a, b, c, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, WS: tl.constexpr):
    """c = a @ b.T"""
    m, n = tl.program_id(0) * BM, tl.program_id(1) * BN
    acc = tl.zeros((BM, BN), tl.float32)
    for k in tl.range(0, K, BK, warp_specialize=WS):
        acc = tl.dot(a.load([m, k]), b.load([n, k]).T, acc)
    c.store([m, n], acc.to(c.dtype))


@triton.jit
def persistent(
    a,
    b,
    c,
    bias,
    M,
    N,
    K,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
    FLATTEN: tl.constexpr,
    WS: tl.constexpr,
):
    """c = relu(a @ b.T + bias), each program walking over many tiles"""
    columns = tl.cdiv(N, BN)
    for tile in tl.range(
        tl.program_id(0),
        tl.cdiv(M, BM) * columns,
        tl.num_programs(0),
        flatten=FLATTEN,
        warp_specialize=WS,
    ):
        m, n = tile // columns * BM, tile % columns * BN
        acc = tl.zeros((BM, BN), tl.float32)
        for k in range(tl.cdiv(K, BK)):
            acc = tl.dot(a.load([m, k * BK]), b.load([n, k * BK]).T, acc)
        acc += tl.load(bias + n + tl.arange(0, BN))[None, :]
        c.store([m, n], tl.maximum(acc, 0.0).to(c.dtype))


@triton.jit
def device_descriptors(
    a_ptr,
    b_ptr,
    c_ptr,
    M,
    N,
    K,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
    WS: tl.constexpr,
):
    """c = a @ b, with descriptors made in the kernel"""
    a = tl.make_tensor_descriptor(a_ptr, [M, K], [K, 1], [BM, BK])
    b = tl.make_tensor_descriptor(b_ptr, [K, N], [N, 1], [BK, BN])
    c = tl.make_tensor_descriptor(c_ptr, [M, N], [N, 1], [BM, BN])
    m, n = tl.program_id(0) * BM, tl.program_id(1) * BN
    acc = tl.zeros((BM, BN), tl.float32)
    for k in tl.range(0, K, BK, warp_specialize=WS):
        acc = tl.dot(a.load([m, k]), b.load([k, n]), acc)
    c.store([m, n], acc.to(tl.float16))


@triton.jit
def gated(
    x, w_gate, w_up, out, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, WS: tl.constexpr
):
    """out = silu(x @ w_gate.T) * (x @ w_up.T): one load feeds two MMAs"""
    m, n = tl.program_id(0) * BM, tl.program_id(1) * BN
    gate = tl.zeros((BM, BN), tl.float32)
    up = tl.zeros((BM, BN), tl.float32)
    for k in tl.range(0, K, BK, warp_specialize=WS):
        tile = x.load([m, k])
        gate = tl.dot(tile, w_gate.load([n, k]).T, gate)
        up = tl.dot(tile, w_up.load([n, k]).T, up)
    out.store([m, n], (gate * tl.sigmoid(gate) * up).to(out.dtype))


@triton.jit
def dequantize(
    a, b, c, scale, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, WS: tl.constexpr
):
    """c = a @ (b * scale).T for int8 b: the weights really do pass through registers"""
    m, n = tl.program_id(0) * BM, tl.program_id(1) * BN
    acc = tl.zeros((BM, BN), tl.float32)
    for k in tl.range(0, K, BK, warp_specialize=WS):
        weights = (b.load([n, k]).to(tl.float32) * scale).to(tl.float16)
        acc = tl.dot(a.load([m, k]), weights.T, acc)
    c.store([m, n], acc.to(c.dtype))


@triton.jit
def gathered(
    a, b, c, token, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, WS: tl.constexpr
):
    """c = a[token] @ b.T, the rows gathered by TMA (sm_100 only)"""
    m, n = tl.program_id(0) * BM, tl.program_id(1) * BN
    rows = tl.load(token + m + tl.arange(0, BM))
    acc = tl.zeros((BM, BN), tl.float32)
    for k in tl.range(0, K, BK, warp_specialize=WS):
        acc = tl.dot(a.gather(rows, k), b.load([n, k]).T, acc)
    c.store([m, n], acc.to(c.dtype))


@triton.jit
def pointer_matmul(
    a, b, c, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, WS: tl.constexpr
):
    """c = a @ b through plain pointers and masks"""
    rows = tl.program_id(0) * BM + tl.arange(0, BM)
    cols = tl.program_id(1) * BN + tl.arange(0, BN)
    acc = tl.zeros((BM, BN), tl.float32)
    for k in tl.range(0, K, BK, warp_specialize=WS):
        ks = k + tl.arange(0, BK)
        x = tl.load(
            a + rows[:, None] * K + ks[None, :], (rows[:, None] < M) & (ks[None, :] < K), 0.0
        )
        y = tl.load(
            b + ks[:, None] * N + cols[None, :], (ks[:, None] < K) & (cols[None, :] < N), 0.0
        )
        acc = tl.dot(x, y, acc)
    tl.store(
        c + rows[:, None] * N + cols[None, :],
        acc.to(tl.float16),
        (rows[:, None] < M) & (cols[None, :] < N),
    )
