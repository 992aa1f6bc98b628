"""Matrix products fused with other work. Sizes are multiples of the tiles."""

import triton
import triton.language as tl


@triton.jit
def rmsnorm_gemm(
    x, w, out, eps, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, WS: tl.constexpr
):
    """out = (x @ w.T) / sqrt(mean(x * x, axis=1) + eps)[:, None]"""
    m, n = tl.program_id(0) * BM, tl.program_id(1) * BN
    acc = tl.zeros((BM, BN), tl.float32)
    squares = tl.zeros((BM,), tl.float32)
    for k in tl.range(0, K, BK, warp_specialize=WS):
        tile = x.load([m, k])
        wide = tile.to(tl.float32)
        squares += tl.sum(wide * wide, 1)
        acc = tl.dot(tile, w.load([n, k]).T, acc)
    out.store([m, n], (acc * tl.rsqrt(squares / K + eps)[:, None]).to(out.dtype))


@triton.jit
def weight_bias_grad(
    dy, x, dw, db, ROWS, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, WS: tl.constexpr
):
    """dw = dy.T @ x and db = sum(dy, axis=0)"""
    m, n = tl.program_id(0) * BM, tl.program_id(1) * BN
    acc = tl.zeros((BM, BN), tl.float32)
    total = tl.zeros((BM,), tl.float32)
    for row in tl.range(0, ROWS, BK, warp_specialize=WS):
        grad = dy.load([row, m])
        acc = tl.dot(grad.T, x.load([row, n]), acc)
        total += tl.sum(grad.to(tl.float32), 0)
    dw.store([m, n], acc.to(dw.dtype))
    if n == 0:
        tl.store(db + m + tl.arange(0, BM), total)


@triton.jit
def block_sparse(
    a, b, c, keep, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, WS: tl.constexpr
):
    """c = a @ b.T, where the BM x BK block (i, j) of a counts as zero if keep[i, j] == 0"""
    m, n = tl.program_id(0) * BM, tl.program_id(1) * BN
    blocks = K // BK
    acc = tl.zeros((BM, BN), tl.float32)
    for j in tl.range(blocks, warp_specialize=WS):
        if tl.load(keep + tl.program_id(0) * blocks + j) != 0:
            acc = tl.dot(a.load([m, j * BK]), b.load([n, j * BK]).T, acc)
    c.store([m, n], acc.to(c.dtype))


@triton.jit
def best_match(q, keys, score, index, N, BM: tl.constexpr, BN: tl.constexpr, WS: tl.constexpr):
    """score = max(q @ keys.T, axis=1) and index = argmax(q @ keys.T, axis=1), the first of equals"""
    m = tl.program_id(0) * BM
    query = q.load([m, 0])
    best = tl.full((BM,), float("-inf"), tl.float32)
    where = tl.zeros((BM,), tl.int32)
    for n in tl.range(0, N, BN, warp_specialize=WS):
        value, column = tl.max(tl.dot(query, keys.load([n, 0]).T), 1, return_indices=True)
        where = tl.where(value > best, n + column, where)
        best = tl.maximum(best, value)
    tl.store(score + m + tl.arange(0, BM), best)
    tl.store(index + m + tl.arange(0, BM), where)


@triton.jit
def running_scores(q, keys, out, N, BM: tl.constexpr, BN: tl.constexpr, WS: tl.constexpr):
    """out = cumsum(q @ keys.T, axis=1)"""
    m = tl.program_id(0) * BM
    query = q.load([m, 0])
    carry = tl.zeros((BM,), tl.float32)
    for n in tl.range(0, N, BN, warp_specialize=WS):
        scores = tl.dot(query, keys.load([n, 0]).T)
        out.store([m, n], (tl.cumsum(scores, 1) + carry[:, None]).to(out.dtype))
        carry += tl.sum(scores, 1)


@triton.jit
def guarded_store(
    a,
    b,
    c,
    live,
    M,
    N,
    K,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
    FLATTEN: tl.constexpr,
    WS: tl.constexpr,
):
    """c = a @ b.T in each block i of BM rows with live[i] != 0; the other rows of c are left alone"""
    columns = N // BN
    for tile in tl.range(
        tl.program_id(0), M // BM * columns, tl.num_programs(0), flatten=FLATTEN, warp_specialize=WS
    ):
        m, n = tile // columns * BM, tile % columns * BN
        acc = tl.zeros((BM, BN), tl.float32)
        for k in range(K // BK):
            acc = tl.dot(a.load([m, k * BK]), b.load([n, k * BK]).T, acc)
        if tl.load(live + tile // columns) != 0:
            c.store([m, n], acc.to(c.dtype))


@triton.jit
def merge_heads(
    x,
    w,
    out,
    HEADS,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BH: tl.constexpr,
    D: tl.constexpr,
    WS: tl.constexpr,
):
    """out[m, n] = sum over h, d of x[h, m, d] * w[n, h * D + d]"""
    m, n = tl.program_id(0) * BM, tl.program_id(1) * BN
    acc = tl.zeros((BM, BN), tl.float32)
    for h in tl.range(0, HEADS, BH, warp_specialize=WS):
        tile = x.load([h, m, 0]).permute(1, 0, 2).reshape(BM, BH * D)
        acc = tl.dot(tile, w.load([n, h * D]).T, acc)
    out.store([m, n], acc.to(out.dtype))


@triton.jit
def pointwise_conv(
    image,
    w,
    out,
    CHANNELS,
    BH: tl.constexpr,
    W: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
    WS: tl.constexpr,
):
    """out[y * W + x, n] = sum over c of image[c, y, x] * w[n, c]"""
    y, n = tl.program_id(0) * BH, tl.program_id(1) * BN
    acc = tl.zeros((BH * W, BN), tl.float32)
    for c in tl.range(0, CHANNELS, BK, warp_specialize=WS):
        pixels = image.load([c, y, 0]).reshape(BK, BH * W).T
        acc = tl.dot(pixels, w.load([n, c]).T, acc)
    out.store([y * W, n], acc.to(out.dtype))


@triton.jit
def moe_gather(
    x,
    w,
    out,
    token,
    expert,
    N,
    K,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
    WS: tl.constexpr,
):
    """out[i, n] = sum over k of x[token[i], k] * w[expert[i // BM] * N + n, k]"""
    m, n = tl.program_id(0) * BM, tl.program_id(1) * BN
    rows = tl.load(token + m + tl.arange(0, BM))
    first = tl.load(expert + tl.program_id(0)) * N
    acc = tl.zeros((BM, BN), tl.float32)
    for k in tl.range(0, K, BK, warp_specialize=WS):
        tile = tl.load(x + rows[:, None] * K + (k + tl.arange(0, BK))[None, :])
        acc = tl.dot(tile, w.load([first + n, k]).T, acc)
    out.store([m, n], acc.to(out.dtype))


@triton.jit
def split_k_atomic(
    a_ptr, b_ptr, c, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, WS: tl.constexpr
):
    """c += a @ b, the K blocks being dealt out over the third grid axis"""
    a = tl.make_tensor_descriptor(a_ptr, [M, K], [K, 1], [BM, BK])
    b = tl.make_tensor_descriptor(b_ptr, [K, N], [N, 1], [BK, BN])
    m, n = tl.program_id(0) * BM, tl.program_id(1) * BN
    acc = tl.zeros((BM, BN), tl.float32)
    for k in tl.range(tl.program_id(2) * BK, K, tl.num_programs(2) * BK, warp_specialize=WS):
        acc = tl.dot(a.load([m, k]), b.load([k, n]), acc)
    tl.atomic_add(
        c + (m + tl.arange(0, BM))[:, None] * N + (n + tl.arange(0, BN))[None, :],
        acc,
        sem="relaxed",
    )


@triton.jit
def int8_gemm(
    a_ptr,
    b_ptr,
    c_ptr,
    scale,
    M,
    N,
    K,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
    WS: tl.constexpr,
):
    """c = (a @ b) * scale for int8 a and b, summed in int32"""
    a = tl.make_tensor_descriptor(a_ptr, [M, K], [K, 1], [BM, BK])
    b = tl.make_tensor_descriptor(b_ptr, [K, N], [N, 1], [BK, BN])
    c = tl.make_tensor_descriptor(c_ptr, [M, N], [N, 1], [BM, BN])
    m, n = tl.program_id(0) * BM, tl.program_id(1) * BN
    acc = tl.zeros((BM, BN), tl.int32)
    for k in tl.range(0, K, BK, warp_specialize=WS):
        acc = tl.dot(a.load([m, k]), b.load([k, n]), acc, out_dtype=tl.int32)
    c.store([m, n], (acc.to(tl.float32) * scale).to(tl.float16))


@triton.jit
def group_quantize(x, out, scales, N, BM: tl.constexpr, GROUP: tl.constexpr, WS: tl.constexpr):
    """scales[m, g] = max(abs(x[m, g * GROUP:(g + 1) * GROUP])) / 448; out[m, n] = x[m, n] /
    scales[m, n // GROUP]
    """
    m = tl.program_id(0) * BM
    for g in tl.range(N // GROUP, warp_specialize=WS):
        tile = x.load([m, g * GROUP]).to(tl.float32)
        scale = tl.max(tl.abs(tile), 1) / 448.0
        tl.store(scales + (m + tl.arange(0, BM)) * (N // GROUP) + g, scale)
        out.store([m, g * GROUP], (tile / scale[:, None]).to(out.dtype))
