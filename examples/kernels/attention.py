"""Attention. `softmax2` is softmax in base 2, and lengths are multiples of the tiles."""

import triton
import triton.language as tl


@triton.jit
def attention(
    q,
    k,
    v,
    out,
    scale,
    LENGTH,
    BM: tl.constexpr,
    BN: tl.constexpr,
    D: tl.constexpr,
    CAUSAL: tl.constexpr,
    WS: tl.constexpr,
):
    """out = softmax2(q @ k.T * scale) @ v per head; heads are stacked along the rows"""
    head, first = tl.program_id(1) * LENGTH, tl.program_id(0) * BM
    query = q.load([head + first, 0])
    peak = tl.full((BM,), float("-inf"), tl.float32)
    total = tl.zeros((BM,), tl.float32)
    acc = tl.zeros((BM, D), tl.float32)
    for n in tl.range(0, first + BM if CAUSAL else LENGTH, BN, warp_specialize=WS):
        scores = tl.dot(query, k.load([head + n, 0]).T) * scale
        if CAUSAL:
            visible = (first + tl.arange(0, BM))[:, None] >= (n + tl.arange(0, BN))[None, :]
            scores = tl.where(visible, scores, -1.0e6)
        new_peak = tl.maximum(peak, tl.max(scores, 1))
        weights = tl.exp2(scores - new_peak[:, None])
        decay = tl.exp2(peak - new_peak)
        total = total * decay + tl.sum(weights, 1)
        acc = tl.dot(weights.to(tl.float16), v.load([head + n, 0]), acc * decay[:, None])
        peak = new_peak
    out.store([head + first, 0], (acc / total[:, None]).to(tl.float16))


@triton.jit
def attention_dk_dv(
    q,
    k,
    v,
    do,
    dk,
    dv,
    lse,
    delta,
    LENGTH,
    BM: tl.constexpr,
    BN: tl.constexpr,
    D: tl.constexpr,
    WS: tl.constexpr,
):
    """With p = exp(q @ k.T - lse[:, None]): dv = p.T @ do and dk = (p * (do @ v.T - delta[:, None])).T @ q"""
    n = tl.program_id(0) * BN
    key, value = k.load([n, 0]), v.load([n, 0])
    key_grad = tl.zeros((BN, D), tl.float32)
    value_grad = tl.zeros((BN, D), tl.float32)
    for m in tl.range(0, LENGTH, BM, warp_specialize=WS):
        rows = m + tl.arange(0, BM)
        query, grad = q.load([m, 0]), do.load([m, 0])
        p = tl.exp(tl.dot(key, query.T) - tl.load(lse + rows)[None, :])
        value_grad = tl.dot(p.to(tl.float16), grad, value_grad)
        ds = p * (tl.dot(value, grad.T) - tl.load(delta + rows)[None, :])
        key_grad = tl.dot(ds.to(tl.float16), query, key_grad)
    dk.store([n, 0], key_grad.to(tl.float16))
    dv.store([n, 0], value_grad.to(tl.float16))


@triton.jit
def paged_decode(
    q,
    k,
    v,
    out,
    table,
    pages,
    MAX_PAGES,
    H: tl.constexpr,
    PAGE: tl.constexpr,
    D: tl.constexpr,
    WS: tl.constexpr,
):
    """out[s] = softmax2(q[s] @ ks.T) @ vs, with ks and vs the pages table[s, :pages[s]] of k
    and v end to end
    """
    s = tl.program_id(0)
    heads = (s * H + tl.arange(0, H))[:, None] * D + tl.arange(0, D)[None, :]
    inside = tl.arange(0, PAGE)[:, None] * D + tl.arange(0, D)[None, :]
    query = tl.load(q + heads)
    peak = tl.full((H,), float("-inf"), tl.float32)
    total = tl.zeros((H,), tl.float32)
    acc = tl.zeros((H, D), tl.float32)
    for i in tl.range(tl.load(pages + s), warp_specialize=WS):
        page = tl.load(table + s * MAX_PAGES + i) * (PAGE * D) + inside
        scores = tl.dot(query, tl.load(k + page).T)
        new_peak = tl.maximum(peak, tl.max(scores, 1))
        weights = tl.exp2(scores - new_peak[:, None])
        decay = tl.exp2(peak - new_peak)
        total = total * decay + tl.sum(weights, 1)
        acc = tl.dot(weights.to(tl.float16), tl.load(v + page), acc * decay[:, None])
        peak = new_peak
    tl.store(out + heads, (acc / total[:, None]).to(tl.float16))


@triton.jit
def varlen_attention(
    q, k, v, out, starts, BM: tl.constexpr, BN: tl.constexpr, D: tl.constexpr, WS: tl.constexpr
):
    """out[r, h] = causal softmax2(q[r, h] @ k[r, h].T) @ v[r, h] for each head h and r =
    starts[s]:starts[s + 1]
    """
    first, s, h = tl.program_id(0) * BM, tl.program_id(1), tl.program_id(2)
    start = tl.load(starts + s)
    if start + first >= tl.load(starts + s + 1):
        return
    query = q.load([start + first, h, 0]).reshape(BM, D)
    peak = tl.full((BM,), float("-inf"), tl.float32)
    total = tl.zeros((BM,), tl.float32)
    acc = tl.zeros((BM, D), tl.float32)
    for n in tl.range(0, first + BM, BN, warp_specialize=WS):
        scores = tl.dot(query, k.load([start + n, h, 0]).reshape(BN, D).T)
        visible = (first + tl.arange(0, BM))[:, None] >= (n + tl.arange(0, BN))[None, :]
        scores = tl.where(visible, scores, float("-inf"))
        new_peak = tl.maximum(peak, tl.max(scores, 1))
        weights = tl.exp2(scores - new_peak[:, None])
        decay = tl.exp2(peak - new_peak)
        total = total * decay + tl.sum(weights, 1)
        acc = tl.dot(
            weights.to(tl.float16), v.load([start + n, h, 0]).reshape(BN, D), acc * decay[:, None]
        )
        peak = new_peak
    out.store([start + first, h, 0], (acc / total[:, None]).to(tl.float16).reshape(BM, 1, D))
