"""Kernels with no marked loop. A size among a case's constants is static; any other is an argument."""

from math import prod

import numpy as np

from examples.kernels import pointers, reductions, schedulable
from tests.cases.matmuls import tile, tiles
from tests.cases.model import BF16, FP8, Case, Problem, blank, cdiv, normal, wide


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


def rms_norm(rng, rows=5, n=1008, **static):
    n = static.get("N", n)
    x, weight = normal(rng, (rows, n)), normal(rng, n)
    arguments = {"x": x, "weight": weight, "out": blank(x.shape), **sized(static, N=n)}
    expected = wide(x) / np.sqrt((wide(x) ** 2).mean(1, keepdims=True)) * weight
    return Problem((rows,), arguments, {"out": expected})


def row_statistics(rng, XBLOCK, RBLOCK, rows=7, n=1008, **static):
    rows, n = static.get("ROWS", rows), static.get("N", n)
    x = normal(rng, (rows, n), np.float32) - np.float32(9)
    outputs = {name: blank(rows, np.float32) for name in ("peak", "total")}
    expected = {"peak": wide(x).max(1), "total": RBLOCK + wide(x).sum(1)}
    arguments = {"x": x, **outputs, **sized(static, ROWS=rows, N=n)}
    return Problem((cdiv(rows, XBLOCK),), arguments, expected)


def column_sums(rng, BM, BN, rows=1001, n=80, **static):
    rows, n = static.get("ROWS", rows), static.get("N", n)
    x = normal(rng, (rows, n))
    arguments = {"x": x, "out": blank(n, np.float32), **sized(static, ROWS=rows, N=n)}
    return Problem((cdiv(n, BN) + 1,), arguments, {"out": wide(x).sum(0)})


def count_and_least(rng, N, BLOCK):
    x = rng.integers(5, 1 << 20, N, np.int32)
    expected = np.array([(x % 2 == 0).sum(), x.min()], np.float64)
    return Problem((1,), {"x": x, "out": blank(2, np.int32)}, {"out": expected})


def grouped_matmul(rng, dtype=np.float16, **sizes):
    problem = matmul(rng, **sizes)
    problem.grid = (prod(problem.grid),)
    problem.arguments["c"] = problem.arguments["c"].astype(dtype)
    return problem


def batched_residual(rng, BM, BN, BK, batches=3, m=100, n=144, k=720):
    a, b, c = (normal(rng, (batches, *shape)) for shape in ((m, k), (n, k), (m, n)))
    expected = wide(c) / 2 + wide(a) @ wide(b).transpose(0, 2, 1)
    arguments = {"a": a, "b": b, "c": c, "M": m, "N": n, "K": k}
    return Problem((batches, cdiv(n, BN), cdiv(m, BM)), arguments, {"c": expected})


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
    "epilogue_fp8": with_epilogue(np.float16, FP8),
    "rms_norm": Case(schedulable.rms_norm, rms_norm, {"BLOCK": 128}),
    "row_statistics": Case(schedulable.row_statistics, row_statistics, {"XBLOCK": 4, "RBLOCK": 64}),
    "column_sums": Case(schedulable.column_sums, column_sums, {"BM": 32, "BN": 32}),
    "count_and_least": Case(schedulable.count_and_least, count_and_least, {"N": 640, "BLOCK": 128}),
    "grouped_matmul": Case(schedulable.grouped_matmul, grouped_matmul, tile(64, 128, 32)),
    "batched_residual": Case(schedulable.batched_residual, batched_residual, tile(64, 64, 64)),
}
