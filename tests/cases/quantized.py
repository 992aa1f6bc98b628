"""Products with 4-bit weights through pointers, with zeros and scales for each group, as in libraries."""

import numpy as np
import triton
import triton.language as tl

from tests.cases.model import Case, Problem, blank, normal, wide
from tests.cases.packed import pack

M, N, K, GROUP = 128, 256, 256, 128


@triton.jit
def nibbles_along_n(words, n, BN: tl.constexpr):
    """Each word is loaded for each of its eight columns."""
    columns = n + tl.arange(0, BN)
    return (tl.load(words + columns // 8) >> columns % 8 * 4 & 15)[None, :]


@triton.jit
def broadcast(a, w, zeros, scale, acc, n, k, N, K, BN: tl.constexpr):
    words = tl.load(w + (k // 8 + tl.arange(0, 8))[:, None] * N + n + tl.arange(0, BN)[None, :])
    nibbles = (words[:, None, :] >> 4 * tl.arange(0, 8)[None, :, None] & 15).reshape(64, BN)
    weights = (nibbles - nibbles_along_n(zeros, n, BN)).to(tl.float16) * scale
    return tl.dot(tl.load(a + tl.arange(0, 64)[None, :]), weights, acc)


@triton.jit
def repeated(a, w, zeros, scale, acc, n, k, N, K, BN: tl.constexpr):
    """GPTQ's: each word is loaded for each of its eight rows."""
    ks = tl.arange(0, 64)[:, None]
    words = tl.load(w + (k // 8 + ks // 8) * N + n + tl.arange(0, BN)[None, :])
    weights = (words >> ks % 8 * 4 & 15) * scale - nibbles_along_n(zeros, n, BN) * scale
    return tl.dot(tl.load(a + tl.arange(0, 64)[None, :]), weights, acc)


@triton.jit
def awq(a, w, zeros, scale, acc, n, k, N, K, BN: tl.constexpr):
    """AWQ's: words along N, with their nibbles in another order."""
    eighths = n // 8 + tl.arange(0, BN // 8)[None, :]
    words = tl.load(w + (k + tl.arange(0, 64))[:, None] * (N // 8) + eighths)
    points = tl.load(zeros + eighths)
    for _ in tl.static_range(3):
        words, points = tl.interleave(words, words), tl.interleave(points, points)
    order = (tl.arange(0, 2)[None, :] * 4 + tl.arange(0, 4)[:, None]).reshape(8)
    shifts = tl.broadcast_to(4 * order[None, :], (64 * BN // 8, 8)).reshape(64, BN)
    points = tl.broadcast_to(points, (64, BN))
    weights = ((words >> shifts & 15) - (points >> shifts & 15)) * scale
    return tl.dot(tl.load(a + tl.arange(0, 64)[None, :]), weights, acc)


@triton.jit
def low_and_high(w, zeros, scale, n, k, K, BN: tl.constexpr):
    words = tl.load(
        w + (n + tl.arange(0, BN))[None, :] * (K // 2) + k // 2 + tl.arange(0, 32)[:, None]
    )
    zero = nibbles_along_n(zeros, n, BN).to(tl.float16)
    return ((words & 15).to(tl.float16) - zero) * scale, (
        (words >> 4).to(tl.float16) - zero
    ) * scale


@triton.jit
def halves(a, w, zeros, scale, acc, n, k, N, K, BN: tl.constexpr):
    """A byte holds rows 32 apart, and each half has a dot of its own."""
    low, high = low_and_high(w, zeros, scale, n, k, K, BN)
    acc = tl.dot(tl.load(a + tl.arange(0, 32)[None, :]), low, acc)
    return tl.dot(tl.load(a + 32 + tl.arange(0, 32)[None, :]), high, acc)


@triton.jit
def stacked(a, w, zeros, scale, acc, n, k, N, K, BN: tl.constexpr):
    low, high = low_and_high(w, zeros, scale, n, k, K, BN)
    weights = tl.join(low, high).permute(2, 0, 1).reshape(64, BN)
    return tl.dot(tl.load(a + tl.arange(0, 64)[None, :]), weights, acc)


@triton.jit
def summed(a, w, zeros, scale, acc, n, k, N, K, BN: tl.constexpr):
    """The scale is applied to the product of a group."""
    low, high = low_and_high(w, zeros, 1.0, n, k, K, BN)
    weights = tl.join(low, high).permute(2, 0, 1).reshape(64, BN)
    return acc + tl.dot(tl.load(a + tl.arange(0, 64)[None, :]), weights) * scale.to(tl.float32)


@triton.jit
def columns_apart(a, w, zeros, scale, acc, n, k, N, K, BN: tl.constexpr):
    """A byte holds two neighbouring columns."""
    pairs = n // 2 + tl.arange(0, BN // 2)[None, :]
    words = tl.load(w + (k + tl.arange(0, 64))[:, None] * (N // 2) + pairs)
    nibbles = tl.interleave(words & 15, words >> 4).to(tl.float16)
    weights = (nibbles - nibbles_along_n(zeros, n, BN).to(tl.float16)) * scale
    return tl.dot(tl.load(a + tl.arange(0, 64)[None, :]), weights, acc)


@triton.jit
def quantized_matmul(
    a, w, zeros, scales, c, N, K, BN: tl.constexpr, STEP: tl.constexpr, WS: tl.constexpr
):
    rows, n = tl.arange(0, 128)[:, None], tl.program_id(0) * BN
    columns = n + tl.arange(0, BN)[None, :]
    acc = tl.zeros((128, BN), tl.float32)
    for k in tl.range(0, K, 64, warp_specialize=WS):
        scale, points = tl.load(scales + k // 128 * N + columns), zeros + k // 128 * (N // 8)
        acc = STEP(a + rows * K + k, w, points, scale, acc, n, k, N, K, BN)
    tl.store(c + rows * N + columns, acc.to(tl.float16))


def in_awq_order(nibbles):
    return nibbles.reshape(-1, 4, 2).transpose(0, 2, 1).reshape(nibbles.shape)


def stored(step, nibbles, zeros):
    if step is awq:
        return (pack(in_awq_order(each), 1, 4, np.int32) for each in (nibbles, zeros))
    if step in (broadcast, repeated):
        words = pack(nibbles, 0, 4, np.int32)
    elif step is columns_apart:
        words = pack(nibbles, 1, 4, np.uint8)
    else:
        words = pack(nibbles.T.reshape(N, -1, 2, 32).swapaxes(2, 3).reshape(N, K), 1, 4, np.uint8)
    return words, pack(zeros, 1, 4, np.int32)


def product(rng, BN, STEP):
    a, scales = normal(rng, (M, K)), normal(rng, (K // GROUP, N), scale=0.1)
    nibbles, zeros = rng.integers(0, 16, (K, N)), rng.integers(0, 16, scales.shape)
    words, points = stored(STEP, nibbles, zeros)
    arguments = {"a": a, "w": words, "zeros": points, "scales": scales, "c": blank((M, N))}
    weights = (nibbles - zeros.repeat(GROUP, 0)) * wide(scales).repeat(GROUP, 0)
    return Problem((N // BN,), arguments | {"N": N, "K": K}, {"c": wide(a) @ weights})


STEPS = broadcast, repeated, awq, halves, stacked, summed, columns_apart
CASES = {
    step.__name__: Case(quantized_matmul, product, {"BN": 128, "STEP": step}, num_warps=8)
    for step in STEPS
}
