"""Kernels with no marked loop. A size among a case's constants is static; any other is an argument."""

import numpy as np

from examples.kernels import pointers, reductions
from tests.cases.matmuls import tile, tiles
from tests.cases.model import BF16, Case, Problem, blank, normal, wide


def sized(static, **sizes):
    """The sizes that the kernel takes as arguments."""
    return {name: size for name, size in sizes.items() if name not in static}


def softmax(rng, rows=5, n=1008, **static):
    n = static.get("N", n)
    x = normal(rng, (rows, n), np.float32, 3)
    weights = np.exp(wide(x) - wide(x).max(1, keepdims=True))
    arguments = {"x": x, "out": blank(x.shape, np.float32), **sized(static, N=n)}
    return Problem((rows,), arguments, {"out": weights / weights.sum(1, keepdims=True)})


def layer_norm(rng, rows=5, n=768, **static):
    n = static.get("N", n)
    x, weight, bias = normal(rng, (rows, n)) + np.float16(1), normal(rng, n), normal(rng, n)
    centred = wide(x) - wide(x).mean(1, keepdims=True)
    expected = centred / np.sqrt(centred.var(1, keepdims=True) + 1e-5) * weight + bias
    arguments = {
        "x": x,
        "weight": weight,
        "bias": bias,
        "out": blank(x.shape),
        **sized(static, N=n),
    }
    return Problem((rows,), arguments, {"out": expected})


def row_sum(rng, rows=5, n=1008, **static):
    n = static.get("N", n)
    x = normal(rng, (rows, n), np.float32)
    arguments = {"x": x, "out": blank(rows, np.float32), **sized(static, N=n)}
    return Problem((rows,), arguments, {"out": wide(x).sum(1)})


def broadcast_sum(rng, n=50_000, **static):
    n = static.get("R", n)
    x = rng.standard_normal((n // 2, 2), np.float32)
    arguments = {"x": x, "out": blank(2, np.float32), **sized(static, R=n)}
    return Problem((1,), arguments, {"out": 2 * x.sum(0, np.float64)})


def full_max(rng, n=50_000, **static):
    n = static.get("N", n)
    x = normal(rng, n, np.float32) - np.float32(9)
    arguments = {"x": x, "out": blank(1, np.float32), **sized(static, N=n)}
    return Problem((1,), arguments, {"out": wide(x).max(keepdims=True)})


def matmul(rng, BM, BN, BK, m=208, n=336, k=464, dtype=np.float16, result=None, **static):
    """With a `result` type, the kernel adds a bias and applies a ReLU."""
    m, n, k = (static.get(name, size) for name, size in zip("MNK", (m, n, k), strict=True))
    arguments = {"a": normal(rng, (m, k), dtype), "b": normal(rng, (k, n), dtype)}
    expected = wide(arguments["a"]) @ wide(arguments["b"])
    if result:
        arguments["bias"] = normal(rng, n, np.float32)
        expected = np.maximum(expected + arguments["bias"], 0)
    arguments |= {"c": blank((m, n), result or dtype), **sized(static, M=m, N=n, K=k)}
    return Problem(tiles(BM, BN, m, n), arguments, {"c": expected})


def with_epilogue(dtype, result):
    return Case(pointers.matmul_bias_relu, matmul, tile(), extra={"dtype": dtype, "result": result})


CASES = {
    "softmax": Case(reductions.softmax, softmax, {"N": 1000, "BLOCK": 256}),
    "softmax_dynamic": Case(reductions.softmax, softmax, {"BLOCK": 256}),
    "layer_norm": Case(reductions.layer_norm, layer_norm, {"N": 768, "BLOCK": 256}),
    "row_sum": Case(reductions.row_sum, row_sum, {"BLOCK": 256}),
    "broadcast_sum": Case(
        reductions.broadcast_sum, broadcast_sum, {"R": 200_000, "XBLOCK": 2, "RBLOCK": 2048}
    ),
    "broadcast_sum_dynamic": Case(
        reductions.broadcast_sum, broadcast_sum, {"XBLOCK": 2, "RBLOCK": 2048}
    ),
    "full_max": Case(reductions.full_max, full_max, {"N": 100_000, "BLOCK": 1024}),
    "matmul_static": Case(pointers.matmul, matmul, tile(M=384, N=256, K=1024)),
    "matmul_dynamic": Case(pointers.matmul, matmul, tile()),
    "epilogue_f32": with_epilogue(np.float16, np.float32),
    "epilogue_bf16": with_epilogue(BF16, BF16),
}
