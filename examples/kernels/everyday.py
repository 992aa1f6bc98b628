"""Kernels spelled as libraries spell them: pointers, strides and masks, and no descriptor or mark."""

import triton
import triton.language as tl


@triton.jit
def grouped_tile(M, N, BM: tl.constexpr, BN: tl.constexpr):
    """This program's tile, in bands of eight tile rows"""
    band_size = 8 * tl.cdiv(N, BN)
    first = tl.program_id(0) // band_size * 8
    height = min(tl.cdiv(M, BM) - first, 8)
    within = tl.program_id(0) % band_size
    return first + within % height, within // height


@triton.jit
def gemm(
    a,
    b,
    c,
    M,
    N,
    K,
    a_m,
    a_k,
    b_k,
    b_n,
    c_m,
    c_n,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
):
    """c = a @ b. Rows and columns wrap around instead of being masked, and the pointers move."""
    i, j = grouped_tile(M, N, BM, BN)
    rows, cols, ks = i * BM + tl.arange(0, BM), j * BN + tl.arange(0, BN), tl.arange(0, BK)
    a += (rows % M)[:, None] * a_m + ks[None, :] * a_k
    b += ks[:, None] * b_k + (cols % N)[None, :] * b_n
    acc = tl.zeros((BM, BN), tl.float32)
    for k in range(tl.cdiv(K, BK)):
        left = K - k * BK
        acc = tl.dot(tl.load(a, ks[None, :] < left, 0.0), tl.load(b, ks[:, None] < left, 0.0), acc)
        a += BK * a_k
        b += BK * b_k
    tl.store(
        c + rows[:, None] * c_m + cols[None, :] * c_n,
        acc.to(c.dtype.element_ty),
        (rows[:, None] < M) & (cols[None, :] < N),
    )


@triton.jit
def blockwise_fp8(
    a,
    b,
    c,
    a_scale,
    b_scale,
    M,
    N,
    K,
    a_m,
    b_n,
    c_m,
    as_m,
    as_k,
    bs_n,
    BM: tl.constexpr,
    BN: tl.constexpr,
):
    """c = (a * a_scale) @ (b * b_scale).T, with a scale for each 1x128 of a and each 128x128 of b"""
    i, j = grouped_tile(M, N, BM, BN)
    rows, cols, ks = i * BM + tl.arange(0, BM), j * BN + tl.arange(0, BN), tl.arange(0, 128)
    a += (rows % M)[:, None] * a_m + ks[None, :]
    b += (cols % N)[None, :] * b_n + ks[:, None]
    acc = tl.zeros((BM, BN), tl.float32)
    for k in range(tl.cdiv(K, 128)):
        x = tl.load(a, ks[None, :] < K - k * 128, 0.0)
        y = tl.load(b, ks[:, None] < K - k * 128, 0.0)
        row_scale = tl.load(a_scale + rows % M * as_m + k * as_k)
        col_scale = tl.load(b_scale + cols % N // 128 * bs_n + k)
        acc += tl.dot(x, y) * row_scale[:, None] * col_scale[None, :]
        a += 128
        b += 128
    tl.store(
        c + rows[:, None] * c_m + cols[None, :],
        acc.to(tl.bfloat16),
        (rows[:, None] < M) & (cols[None, :] < N),
    )


@triton.jit
def unpack_int4(words, BN: tl.constexpr, BK: tl.constexpr):
    """[BN, BK // 2] bytes to [BN, BK] numbers from -8 to 7, low half first"""
    return tl.join((words & 15).to(tl.float16) - 8, (words >> 4).to(tl.float16) - 8).reshape(BN, BK)


@triton.jit
def int4_gemm(a, w, c, scales, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    """c = a @ (w * scales).T for 4-bit w, with a scale for each 128 of a row"""
    i, j = grouped_tile(M, N, BM, BN)
    rows, cols = i * BM + tl.arange(0, BM), j * BN + tl.arange(0, BN)
    acc = tl.zeros((BM, BN), tl.float32)
    for k in range(0, K, BK):
        x = tl.load(a + rows[:, None] * K + k + tl.arange(0, BK)[None, :], rows[:, None] < M, 0.0)
        words = tl.load(w + cols[:, None] * (K // 2) + k // 2 + tl.arange(0, BK // 2)[None, :])
        scale = tl.load(scales + k // 128 * N + cols)
        acc = tl.dot(x, (unpack_int4(words, BN, BK) * scale[:, None]).T, acc)
    tl.store(c + rows[:, None] * N + cols[None, :], acc.to(tl.float16), rows[:, None] < M)


@triton.jit
def expert_gemm(
    x, w, out, token, expert, M, N, K, TOKENS, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr
):
    """out[t] = x[t // 2] @ w[expert[r // BM]].T for t = token[r], unless t >= TOKENS"""
    i, j = grouped_tile(M, N, BM, BN)
    t = tl.load(token + i * BM + tl.arange(0, BM)).to(tl.int64)
    cols, ks = j * BN + tl.arange(0, BN), tl.arange(0, BK)
    x += (t // 2)[:, None] * K + ks[None, :]
    w += tl.load(expert + i).to(tl.int64) * N * K + (cols % N)[None, :] * K + ks[:, None]
    acc = tl.zeros((BM, BN), tl.float32)
    for k in range(0, K, BK):
        tile = tl.load(x + k, (t < TOKENS)[:, None] & (ks[None, :] < K - k), 0.0)
        acc = tl.dot(tile, tl.load(w + k, ks[:, None] < K - k, 0.0), acc)
    tl.store(
        out + t[:, None] * N + cols[None, :],
        acc.to(tl.float16),
        (t < TOKENS)[:, None] & (cols[None, :] < N),
    )


@triton.jit
def softmax_step(scores, values, peak, total, acc):
    new_peak = tl.maximum(peak, tl.max(scores, 1))
    weights = tl.exp2(scores - new_peak[:, None])
    decay = tl.exp2(peak - new_peak)
    return (
        new_peak,
        total * decay + tl.sum(weights, 1),
        tl.dot(weights.to(values.dtype), values, acc * decay[:, None]),
    )


@triton.jit
def prefill(
    q,
    k,
    v,
    out,
    lse,
    scale,
    L,
    head_stride,
    row_stride,
    BM: tl.constexpr,
    BN: tl.constexpr,
    D: tl.constexpr,
):
    """Causal attention in base 2, in two loops: the blocks below the diagonal, then those on it"""
    first, base = tl.program_id(0) * BM, tl.program_id(1).to(tl.int64) * head_stride
    rows, ns, ds = first + tl.arange(0, BM), tl.arange(0, BN), tl.arange(0, D)
    query = tl.load(q + base + rows[:, None] * row_stride + ds[None, :], rows[:, None] < L, 0.0)
    k += base + ns[None, :] * row_stride + ds[:, None]
    v += base + ns[:, None] * row_stride + ds[None, :]
    peak, total = tl.full((BM,), float("-inf"), tl.float32), tl.zeros((BM,), tl.float32)
    acc = tl.zeros((BM, D), tl.float32)
    for n in range(0, first, BN):
        scores = tl.dot(query, tl.load(k + n * row_stride)) * scale
        peak, total, acc = softmax_step(scores, tl.load(v + n * row_stride), peak, total, acc)
    for n in range(first, min(first + BM, L), BN):
        scores = tl.dot(query, tl.load(k + n * row_stride, n + ns[None, :] < L, 0.0)) * scale
        scores = tl.where(rows[:, None] >= n + ns[None, :], scores, float("-inf"))
        values = tl.load(v + n * row_stride, n + ns[:, None] < L, 0.0)
        peak, total, acc = softmax_step(scores, values, peak, total, acc)
    tl.store(lse + tl.program_id(1) * L + rows, peak + tl.log2(total), rows < L)
    tl.store(
        out + base + rows[:, None] * row_stride + ds[None, :],
        (acc / total[:, None]).to(tl.float16),
        rows[:, None] < L,
    )


@triton.jit
def gradient_step(key, value, query, d_out, lse, delta, scale, dk, dv):
    weights = tl.exp2(tl.dot(key, query.T) * scale - lse[None, :])
    dv = tl.dot(weights.to(tl.float16), d_out, dv)
    d_scores = weights * (tl.dot(value, d_out.T) - delta[None, :])
    return tl.dot(d_scores.to(tl.float16), query, dk), dv


@triton.jit
def backward_kv(
    q,
    k,
    v,
    do,
    dk_out,
    dv_out,
    lse,
    delta,
    scale,
    L,
    BM: tl.constexpr,
    BN: tl.constexpr,
    D: tl.constexpr,
):
    """The key and value gradients of full attention (dk is not yet scaled); L is a multiple of the tiles"""
    base = tl.program_id(1) * L
    own = (base + tl.program_id(0) * BN + tl.arange(0, BN))[:, None] * D + tl.arange(0, D)[None, :]
    key, value = tl.load(k + own), tl.load(v + own)
    dk, dv = tl.zeros((BN, D), tl.float32), tl.zeros((BN, D), tl.float32)
    for m in range(0, L, BM):
        rows = base + m + tl.arange(0, BM)
        tile = rows[:, None] * D + tl.arange(0, D)[None, :]
        dk, dv = gradient_step(
            key,
            value,
            tl.load(q + tile),
            tl.load(do + tile),
            tl.load(lse + rows),
            tl.load(delta + rows),
            scale,
            dk,
            dv,
        )
    tl.store(dk_out + own, dk.to(tl.float16))
    tl.store(dv_out + own, dv.to(tl.float16))
