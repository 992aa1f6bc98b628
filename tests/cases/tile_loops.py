"""Loops over tiles whose inner loops have register work, so that an epilogue can hide behind it."""

import numpy as np
import triton
import triton.language as tl

from tests.cases import attention, matmuls
from tests.cases.model import Case, Problem, Tiled, blank, normal, wide


@triton.jit
def attend_to(query, k, v, acc, peak, total, start, end, scale, BN: tl.constexpr, WS: tl.constexpr):
    for n in tl.range(start, end, BN, warp_specialize=WS):
        scores = tl.dot(query, k.load([n, 0]).T) * scale
        new_peak = tl.maximum(peak, tl.max(scores, 1))
        weights = tl.exp2(scores - new_peak[:, None])
        decay = tl.exp2(peak - new_peak)
        total = total * decay + tl.sum(weights, 1)
        acc = tl.dot(weights.to(tl.float16), v.load([n, 0]), acc * decay[:, None])
        peak = new_peak
    return acc, peak, total


@triton.jit
def persistent_attention(
    q, k, v, out, lse, scale, ROWS, LENGTH, BM: tl.constexpr, BN: tl.constexpr, D: tl.constexpr
):
    for tile in tl.range(tl.program_id(0), ROWS // BM, tl.num_programs(0), warp_specialize=True):
        head = tile * BM // LENGTH * LENGTH
        peak = tl.full((BM,), float("-inf"), tl.float32)
        total, acc = tl.zeros((BM,), tl.float32), tl.zeros((BM, D), tl.float32)
        query = q.load([tile * BM, 0])
        acc, peak, total = attend_to(
            query, k, v, acc, peak, total, head, head + LENGTH, scale, BN, False
        )
        out.store([tile * BM, 0], (acc / total[:, None]).to(tl.float16))
        tl.store(lse + tile * BM + tl.arange(0, BM), peak + tl.log2(total))


@triton.jit
def attention_in_two_loops(
    q, k, v, out, scale, LENGTH, BM: tl.constexpr, BN: tl.constexpr, D: tl.constexpr,
    RESCALES: tl.constexpr,
):  # fmt: skip
    """Unless it `RESCALES`, the second loop only adds products, which are all zero."""
    head, first = tl.program_id(1) * LENGTH, tl.program_id(0) * BM
    query = q.load([head + first, 0])
    peak = tl.full((BM,), float("-inf"), tl.float32)
    total, acc = tl.zeros((BM,), tl.float32), tl.zeros((BM, D), tl.float32)
    middle, end = head + (first if RESCALES else LENGTH), head + LENGTH
    acc, peak, total = attend_to(query, k, v, acc, peak, total, head, middle, scale, BN, True)
    if RESCALES:
        acc, peak, total = attend_to(query, k, v, acc, peak, total, middle, end, scale, BN, True)
    else:
        for n in tl.range(head, end, BN, warp_specialize=True):
            acc = tl.dot(q.load([-BM, 0]), v.load([n, 0]), acc)
    out.store([head + first, 0], (acc / total[:, None]).to(tl.float16))


@triton.jit
def persistent_dequantize(
    a, b, c, sums, scale, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr,
    FLATTEN: tl.constexpr, ENDING: tl.constexpr,
):  # fmt: skip
    """c = a @ (b * scale).T for int8 b. Each `ENDING` does something else beside that store."""
    across = tl.cdiv(N, BN)
    tiles = tl.cdiv(M, BM) * across
    for tile in tl.range(
        tl.program_id(0), tiles, tl.num_programs(0), flatten=FLATTEN, warp_specialize=True
    ):
        m, n = tile // across * BM, tile % across * BN
        acc = tl.zeros((BM, BN), tl.float32)
        for k in range(0, K, BK):
            weights = (b.load([n, k]).to(tl.float32) * scale).to(tl.float16)
            acc = tl.dot(a.load([m, k]), weights.T, acc)
        if ENDING == "thread":
            acc = tl.inline_asm_elementwise(
                "{ .reg .u32 t; mov.u32 t, %tid.x; mov.f32 $0, $1; }", "=f,f", [acc], tl.float32, True, 1
            )  # fmt: skip
        c.store([m, n], acc.to(tl.float16))
        if ENDING == "twice":
            tl.store(sums + tile * BM + tl.arange(0, BM), 0.0)
        if ENDING == "sums" or ENDING == "twice":
            tl.store(sums + tile * BM + tl.arange(0, BM), tl.sum(acc, 1))


def persistent_attention_problem(rng, BM, BN, D, length=384):
    problem = attention.attention(rng, BM, BN, D, False, length)
    q, k = (wide(problem.arguments[name].array).reshape(-1, length, D) for name in "qk")
    scores = q @ k.transpose(0, 2, 1) * problem.arguments["scale"]
    lse = np.log2(np.exp2(scores).sum(2)).ravel()
    *tensors, scale, _ = problem.arguments.items()
    arguments = dict([*tensors, ("lse", blank(lse.shape, np.float32)), scale])
    arguments |= {"ROWS": lse.size, "LENGTH": length}
    return Problem((2,), arguments, problem.expected | {"lse": lse})


def two_loops_problem(rng, BM, BN, D, RESCALES):
    return attention.attention(rng, BM, BN, D, False, length=384, heads=1)


def dequantize_problem(rng, BM, BN, BK, FLATTEN, ENDING, k=208):
    m, n = 3 * BM, 2 * BN
    arguments, _ = matmuls.operands(rng, BM, BN, BK, m=m, n=n, k=k)
    weights = rng.integers(-128, 128, (n, k or BK), np.int8)
    arguments |= {"b": Tiled(weights, (BN, BK)), "sums": normal(rng, 2 * m, np.float32)}
    arguments |= {"scale": 0.03, "M": m, "N": n, "K": k}
    product = wide(arguments["a"].array)[:, :k] @ (weights[:, :k] * 0.03).T
    sums = product.reshape(3, BM, 2, BN).sum(3).transpose(0, 2, 1).ravel()
    return Problem(
        (2,), arguments, {"c": product} | ({"sums": sums} if ENDING in ("sums", "twice") else {})
    )


def dequantizing(ending="", flatten=False, bn=128):
    constants = {"BM": 128, "BN": bn, "BK": 64, "FLATTEN": flatten, "ENDING": ending}
    return Case(persistent_dequantize, dequantize_problem, constants, capabilities=(100,))


def attending(bm, bn, d, warps=4):
    constants = attention.tile(bm, bn, d)
    return Case(persistent_attention, persistent_attention_problem, constants, warps, 2, (100,))


def in_two_loops(rescales):
    constants = attention.tile(128, 64, 64, RESCALES=rescales)
    return Case(attention_in_two_loops, two_loops_problem, constants, 4, 2, (100,))


CASES = {
    "persistent_attention": attending(128, 64, 128),
    "persistent_attention_wide": attending(128, 64, 256),
    "two_rescaling_loops": in_two_loops(True),
    "one_rescaling_loop_of_two": in_two_loops(False),
    "dequantize_nested": dequantizing(),
    "dequantize_flat": dequantizing(flatten=True),
    "dequantize_and_sum": dequantizing("sums"),
    "dequantize_and_store_twice": dequantizing("twice"),
    "dequantize_by_thread": dequantizing("thread"),
    "dequantize_wide": dequantizing(bn=256),
}
