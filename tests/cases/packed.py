"""Products with weights that are packed several to a word, in the ways that kernels unpack them."""

import numpy as np
import triton
import triton.language as tl

from tests.cases.model import BF16, Case, Problem, Tiled, blank, cdiv, normal, wide

M, N, K = 144, 256, 320


@triton.jit
def joined(w, n, k, BN: tl.constexpr, BK: tl.constexpr, T: tl.constexpr):
    words = w.load([n, k // 2])
    return tl.join((words & 15).to(T) - 8, (words >> 4).to(T) - 8).reshape(BN, BK).T


@triton.jit
def permuted(w, n, k, BN: tl.constexpr, BK: tl.constexpr, T: tl.constexpr):
    words = w.load([k // 2, n]).to(tl.int8)
    return tl.join(words << 4 >> 4, words >> 4).to(T).permute(0, 2, 1).reshape(BK, BN)


@triton.jit
def shifted(w, n, k, BN: tl.constexpr, BK: tl.constexpr, T: tl.constexpr):
    nibbles = w.load([k // 8, n])[:, None, :] >> 4 * tl.arange(0, 8)[None, :, None] & 15
    return (nibbles.reshape(BK, BN) - 8).to(T)


@triton.jit
def interleaved(w, n, k, BN: tl.constexpr, BK: tl.constexpr, T: tl.constexpr):
    words, zeros = w.load([k, n // 8]), tl.arange(0, BN // 8)[None, :] % 8 * 0x11111111
    for _ in tl.static_range(3):
        words, zeros = tl.interleave(words, words), tl.interleave(zeros, zeros)
    shifts = tl.arange(0, BN)[None, :] % 8 * 4
    return ((words >> shifts & 15) - (zeros >> shifts & 15)).to(T)


@triton.jit
def split(w, n, k, BN: tl.constexpr, BK: tl.constexpr, T: tl.constexpr):
    numbers, zeros = w.load([n, 2 * k]).reshape(BN, BK, 2).split()
    return (numbers.to(T) - zeros.to(T)).T


@triton.jit
def crumbs(w, n, k, BN: tl.constexpr, BK: tl.constexpr, T: tl.constexpr):
    words = w.load([n, k // 4])
    even, odd = tl.join(words & 3, words >> 4 & 3), tl.join(words >> 2 & 3, words >> 6)
    return tl.join(even, odd).reshape(BN, BK).to(T).T


@triton.jit
def crumbs_along_n(w, n, k, BN: tl.constexpr, BK: tl.constexpr, T: tl.constexpr):
    words = w.load([k, n // 4])
    even, odd = tl.interleave(words & 3, words >> 4 & 3), tl.interleave(words >> 2 & 3, words >> 6)
    return tl.interleave(even, odd).to(T)


@triton.jit
def packed_matmul(
    a,
    w,
    c,
    scales,
    K,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
    UNPACK: tl.constexpr,
    WS: tl.constexpr,
):
    m, n = tl.program_id(0) * BM, tl.program_id(1) * BN
    scale = tl.load(scales + n + tl.arange(0, BN))
    acc = tl.zeros((BM, BN), tl.float32)
    for k in tl.range(0, K, BK, warp_specialize=WS):
        acc = tl.dot(a.load([m, k]), UNPACK(w, n, k, BN, BK, a.dtype) * scale[None, :], acc)
    c.store([m, n], acc.to(c.dtype))


def pack(fields, axis, bits, dtype):
    """Neighbours along an axis go into one word, the first into its lowest bits."""
    count = 8 * np.dtype(dtype).itemsize // bits
    grouped = np.moveaxis(fields % (1 << bits), axis, -1).reshape(fields.shape[1 - axis], -1, count)
    words = (grouped << bits * np.arange(count)).sum(-1).astype(dtype)
    return np.ascontiguousarray(np.moveaxis(words, -1, axis))


def stored(unpack, rng):
    """The words that hold some weights[K, N], and those weights."""
    nibbles, pairs = rng.integers(0, 16, (K, N)), rng.integers(-128, 128, (N, K, 2))
    return {
        joined: (pack(nibbles.T, 1, 4, np.uint8), nibbles - 8),
        permuted: (pack(nibbles - 8, 0, 4, np.uint8), nibbles - 8),
        shifted: (pack(nibbles, 0, 4, np.int32), nibbles - 8),
        interleaved: (pack(nibbles, 1, 4, np.int32), nibbles - np.arange(N) // 8 % 8),
        split: (pairs.reshape(N, -1).astype(np.int8), (pairs[..., 0] - pairs[..., 1]).T),
        crumbs: (pack(nibbles.T, 1, 2, np.uint8), nibbles % 4),
        crumbs_along_n: (pack(nibbles, 1, 2, np.uint8), nibbles % 4),
    }[unpack]


def product(rng, BM, BN, BK, UNPACK, dtype=np.float16):
    a, scales = normal(rng, (M, K), dtype), normal(rng, N, dtype, scale=0.1)
    words, weights = stored(UNPACK, rng)
    rows, columns = words.shape
    is_by_column = UNPACK in (joined, split, crumbs)
    block = (BN, columns * BK // K) if is_by_column else (rows * BK // K, columns * BN // N)
    arguments = {
        "a": Tiled(a, (BM, BK)),
        "w": Tiled(words, block),
        "c": Tiled(blank((M, N)), (BM, BN)),
        "scales": scales,
        "K": K,
    }
    scaled = (weights * wide(scales)).astype(dtype)
    return Problem((cdiv(M, BM), N // BN), arguments, {"c": wide(a) @ wide(scaled)})


def case(unpack, warps=8, dtype=np.float16):
    constants = {"BM": 128, "BN": 128, "BK": 64, "UNPACK": unpack}
    return Case(packed_matmul, product, constants, num_warps=warps, extra={"dtype": dtype})


CASES = {
    "joined": case(joined),
    "joined_4_warps": case(joined, warps=4),
    "permuted": case(permuted, dtype=BF16),
    "shifted": case(shifted),
    "interleaved": case(interleaved),
    "split": case(split),
    "crumbs": case(crumbs),
    "crumbs_along_n": case(crumbs_along_n),
}
