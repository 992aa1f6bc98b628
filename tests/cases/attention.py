"""Attention, forward and backward."""

import numpy as np

from examples.kernels import attention as kernels
from tests.cases.model import Case, Problem, Tiled, blank, normal, wide


def attend(q, k, v, scale=1.0, causal=False):
    scores = wide(q) @ wide(k).T * scale
    if causal:
        scores[np.triu_indices_from(scores, 1)] = -np.inf
    weights = np.exp2(scores - scores.max(1, keepdims=True))
    return weights @ wide(v) / weights.sum(1, keepdims=True)


def attention(rng, BM, BN, D, CAUSAL, length=640, heads=2, scale=0.2):
    q, k, v = (normal(rng, (heads, length, D)) for _ in range(3))
    expected = np.concatenate([attend(*head, scale, CAUSAL) for head in zip(q, k, v, strict=True)])
    arguments = {
        "q": Tiled(q.reshape(-1, D), (BM, D)),
        "k": Tiled(k.reshape(-1, D), (BN, D)),
        "v": Tiled(v.reshape(-1, D), (BN, D)),
        "out": Tiled(blank(expected.shape), (BM, D)),
        "scale": scale,
        "LENGTH": length,
    }
    return Problem((length // BM, heads), arguments, {"out": expected})


def attention_dk_dv(rng, BM, BN, D, length=384):
    q, k, v, do = (normal(rng, (length, D), scale=0.5) for _ in range(4))
    scores = wide(q) @ wide(k).T
    lse = np.log(np.exp(scores).sum(1)).astype(np.float32)
    delta = normal(rng, length, np.float32)
    p = np.exp(scores - lse[:, None])
    arguments = {
        "q": Tiled(q, (BM, D)),
        "k": Tiled(k, (BN, D)),
        "v": Tiled(v, (BN, D)),
        "do": Tiled(do, (BM, D)),
        "dk": Tiled(blank(k.shape), (BN, D)),
        "dv": Tiled(blank(k.shape), (BN, D)),
        "lse": lse,
        "delta": delta,
        "LENGTH": length,
    }
    dk = (p * (wide(do) @ wide(v).T - delta[:, None])).T @ wide(q)
    return Problem((length // BN,), arguments, {"dk": dk, "dv": p.T @ wide(do)})


def paged_decode(rng, H, PAGE, D):
    pages = np.array([7, 1, 4], np.int32)
    table = rng.integers(0, 12, (len(pages), 16), np.int32)
    q = normal(rng, (len(pages), H, D), scale=0.3)
    k, v = normal(rng, (12, PAGE, D)), normal(rng, (12, PAGE, D))
    used = [row[:count] for row, count in zip(table, pages, strict=True)]
    expected = [attend(q[s], k[u].reshape(-1, D), v[u].reshape(-1, D)) for s, u in enumerate(used)]
    arguments = {"q": q, "k": k, "v": v, "out": blank(q.shape), "table": table, "pages": pages}
    return Problem((len(pages),), arguments | {"MAX_PAGES": 16}, {"out": np.stack(expected)})


def varlen_attention(rng, BM, BN, D, heads=2):
    starts = np.array([0, 5, 6, 8], np.int32) * BM
    q, k, v = (normal(rng, (starts[-1], heads, D), scale=0.5) for _ in range(3))
    expected = np.empty(q.shape)
    for rows in map(slice, starts, starts[1:]):
        for h in range(heads):
            expected[rows, h] = attend(q[rows, h], k[rows, h], v[rows, h], causal=True)
    arguments = {
        "q": Tiled(q, (BM, 1, D)),
        "k": Tiled(k, (BN, 1, D)),
        "v": Tiled(v, (BN, 1, D)),
        "out": Tiled(blank(q.shape), (BM, 1, D)),
        "starts": starts,
    }
    return Problem((5, 3, heads), arguments, {"out": expected})


def tile(bm, bn, d, **more):
    return {"BM": bm, "BN": bn, "D": d, **more}


CASES = {
    "attention": Case(kernels.attention, attention, tile(128, 128, 128, CAUSAL=False), 4, 2),
    "attention_8_warps": Case(
        kernels.attention, attention, tile(128, 128, 128, CAUSAL=False), 8, 2
    ),
    "attention_causal": Case(kernels.attention, attention, tile(128, 64, 64, CAUSAL=True), 4, 2),
    "attention_dk_dv": Case(kernels.attention_dk_dv, attention_dk_dv, tile(64, 128, 64), 4, 2),
    "paged_decode": Case(kernels.paged_decode, paged_decode, {"H": 64, "PAGE": 64, "D": 128}),
    "varlen_attention": Case(kernels.varlen_attention, varlen_attention, tile(128, 128, 128), 4, 2),
}
