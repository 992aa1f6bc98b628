"""Matrix products fused with other work. Every branch is taken both ways."""

import numpy as np

from examples.kernels import fused as kernels
from tests.cases.matmuls import operands, tile, tiles
from tests.cases.model import FP8, Case, Problem, Tiled, blank, normal, wide

M, N, K = 256, 256, 448


def linear(rng, BM, BN, BK):
    arguments, product = operands(rng, BM, BN, BK, m=M, n=N, k=K)
    return dict(zip(("x", "w", "out"), arguments.values(), strict=True)), product


def rmsnorm_gemm(rng, BM, BN, BK):
    arguments, product = linear(rng, BM, BN, BK)
    norm = np.sqrt((wide(arguments["x"].array) ** 2).mean(1, keepdims=True) + 0.25)
    return Problem(tiles(BM, BN, M, N), arguments | {"eps": 0.25, "K": K}, {"out": product / norm})


def weight_bias_grad(rng, BM, BN, BK):
    dy, x = normal(rng, (K, M)), normal(rng, (K, N))
    arguments = {
        "dy": Tiled(dy, (BK, BM)),
        "x": Tiled(x, (BK, BN)),
        "dw": Tiled(blank((M, N)), (BM, BN)),
        "db": blank(M, np.float32),
        "ROWS": K,
    }
    return Problem(
        tiles(BM, BN, M, N), arguments, {"dw": wide(dy).T @ wide(x), "db": wide(dy).sum(0)}
    )


def block_sparse(rng, BM, BN, BK):
    keep = np.array(
        [[1, 0, 1, 1, 0, 1, 1, 1, 0, 1], [0] * 10, [0, 1, 1, 1, 1, 0, 0, 1, 1, 0]], np.int32
    )
    m, k = 3 * BM, 10 * BK
    arguments, _ = operands(rng, BM, BN, BK, m=m, n=N, k=k)
    a, b = (wide(arguments[name].array) for name in "ab")
    expected = (a * keep.repeat(BM, 0).repeat(BK, 1)) @ b.T
    return Problem(tiles(BM, BN, m, N), arguments | {"keep": keep, "K": k}, {"c": expected})


def _queries_and_keys(rng, BM, BN):
    # Small integers make the scores exact, so that ties are real and fall the same way.
    q, keys = (rng.integers(-3, 4, (rows, 64)).astype(np.float16) for rows in (M, 7 * BN))
    return {"q": Tiled(q, (BM, 64)), "keys": Tiled(keys, (BN, 64))}, wide(q) @ wide(keys).T


def best_match(rng, BM, BN):
    arguments, scores = _queries_and_keys(rng, BM, BN)
    arguments |= {"score": blank(M, np.float32), "index": blank(M, np.int32), "N": 7 * BN}
    return Problem((M // BM,), arguments, {"score": scores.max(1), "index": scores.argmax(1)})


def running_scores(rng, BM, BN):
    arguments, scores = _queries_and_keys(rng, BM, BN)
    arguments |= {"out": Tiled(blank(scores.shape), (BM, BN)), "N": 7 * BN}
    return Problem((M // BM,), arguments, {"out": scores.cumsum(1)})


def guarded_store(rng, BM, BN, BK, FLATTEN, k=4 * 64):
    live = np.array([1, 0, 1, 1, 0, 0, 1], np.int32)
    m = len(live) * BM
    arguments, product = operands(rng, BM, BN, BK, m=m, n=N, k=k)
    arguments["c"].array[:] = 7
    expected = np.where(live.repeat(BM)[:, None], product, 7)
    return Problem((2,), arguments | {"live": live, "M": m, "N": N, "K": k}, {"c": expected})


def merge_heads(rng, BM, BN, BH, D, heads=16):
    x, w = normal(rng, (heads, M, D)), normal(rng, (N, heads * D))
    arguments = {
        "x": Tiled(x, (BH, BM, D)),
        "w": Tiled(w, (BN, BH * D)),
        "out": Tiled(blank((M, N)), (BM, BN)),
        "HEADS": heads,
    }
    expected = np.einsum("hmd,nhd->mn", wide(x), wide(w).reshape(N, heads, D), optimize=True)
    return Problem(tiles(BM, BN, M, N), arguments, {"out": expected})


def pointwise_conv(rng, BH, W, BN, BK):
    image, w = normal(rng, (K, 2 * BH, W)), normal(rng, (N, K))
    arguments = {
        "image": Tiled(image, (BK, BH, W)),
        "w": Tiled(w, (BN, BK)),
        "out": Tiled(blank((2 * BH * W, N)), (BH * W, BN)),
        "CHANNELS": K,
    }
    return Problem((2, N // BN), arguments, {"out": wide(image).reshape(K, -1).T @ wide(w).T})


def moe_gather(rng, BM, BN, BK):
    x, w = normal(rng, (300, K)), normal(rng, (3, N, K))
    token, expert = (
        rng.integers(0, 300, M, np.int32),
        np.resize(np.array([2, 0], np.int32), M // BM),
    )
    arguments = {
        "x": x,
        "w": Tiled(w.reshape(-1, K), (BN, BK)),
        "out": Tiled(blank((M, N)), (BM, BN)),
        "token": token,
        "expert": expert,
        "N": N,
        "K": K,
    }
    blocks = [
        wide(x[rows]) @ wide(w[e]).T for rows, e in zip(token.reshape(-1, BM), expert, strict=True)
    ]
    return Problem(tiles(BM, BN, M, N), arguments, {"out": np.concatenate(blocks)})


def split_k_atomic(rng, BM, BN, BK, k=2 * K):
    a, b, c = normal(rng, (M, k)), normal(rng, (k, N)), normal(rng, (M, N), np.float32)
    arguments = {"a_ptr": a, "b_ptr": b, "c": c, "M": M, "N": N, "K": k}
    return Problem((*tiles(BM, BN, M, N), 3), arguments, {"c": c + wide(a) @ wide(b)})


def int8_gemm(rng, BM, BN, BK, k=2 * K):
    a, b = rng.integers(-128, 128, (M, k), np.int8), rng.integers(-128, 128, (k, N), np.int8)
    arguments = {
        "a_ptr": a,
        "b_ptr": b,
        "c_ptr": blank((M, N)),
        "scale": 2.0**-10,
        "M": M,
        "N": N,
        "K": k,
    }
    return Problem(tiles(BM, BN, M, N), arguments, {"c_ptr": wide(a) @ wide(b) * 2.0**-10})


def group_quantize(rng, BM, GROUP, groups=7):
    x = normal(rng, (2 * BM, groups * GROUP))
    scales = np.abs(wide(x)).reshape(2 * BM, groups, GROUP).max(2) / 448
    arguments = {
        "x": Tiled(x, (BM, GROUP)),
        "out": Tiled(blank(x.shape, FP8), (BM, GROUP)),
        "scales": blank(scales.shape, np.float32),
        "N": groups * GROUP,
    }
    return Problem((2,), arguments, {"scales": scales, "out": wide(x) / scales.repeat(GROUP, 1)})


CASES = {
    "rmsnorm_gemm": Case(kernels.rmsnorm_gemm, rmsnorm_gemm, tile()),
    "weight_bias_grad": Case(kernels.weight_bias_grad, weight_bias_grad, tile()),
    "block_sparse": Case(kernels.block_sparse, block_sparse, tile()),
    "best_match": Case(kernels.best_match, best_match, {"BM": 128, "BN": 128}),
    "running_scores": Case(kernels.running_scores, running_scores, {"BM": 128, "BN": 64}),
    "guarded_store_flat": Case(kernels.guarded_store, guarded_store, tile(FLATTEN=True)),
    "guarded_store_nested": Case(kernels.guarded_store, guarded_store, tile(FLATTEN=False)),
    "merge_heads": Case(
        kernels.merge_heads, merge_heads, {"BM": 128, "BN": 128, "BH": 2, "D": 64}, 4, 2
    ),
    "pointwise_conv": Case(
        kernels.pointwise_conv, pointwise_conv, {"BH": 2, "W": 64, "BN": 128, "BK": 64}
    ),
    "moe_gather": Case(kernels.moe_gather, moe_gather, tile()),
    "split_k_atomic": Case(kernels.split_k_atomic, split_k_atomic, tile()),
    "int8_gemm": Case(kernels.int8_gemm, int8_gemm, tile(bk=128)),
    "group_quantize": Case(kernels.group_quantize, group_quantize, {"BM": 32, "GROUP": 128}),
}
