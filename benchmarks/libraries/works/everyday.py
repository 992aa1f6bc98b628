"""The project's own pointer kernels, from examples/kernels/everyday.py."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from triton import cdiv

from benchmarks.libraries.model import EVERYDAY, Call, Setup, Tile, Work
from benchmarks.libraries.works import inputs
from benchmarks.libraries.works.inputs import Routing, cudnn, random_bytes, uniform, writing
from examples.kernels import everyday

_half = partial(inputs.normal, dtype=torch.float16)
_BATCH, _HEADS, _LENGTH = 4, 32, 4096


def _tiles(names: str, *rows: Sequence[int]) -> list[Tile]:
    keys = [*names.split(), "num_warps", "num_stages"]
    return [dict(zip(keys, row, strict=True)) for row in rows]


def _by_tile(kernel: Any, c: Any, *arguments: Any) -> Callable[[Tile], Call]:
    """A program for each tile of c."""
    M, N = c.shape
    launch = kernel[lambda tile: (cdiv(M, tile["BM"]) * cdiv(N, tile["BN"]),)]
    return lambda tile: writing(c, launch, *arguments, **tile)


def gemm(M: int = 4096, N: int = 4096, K: int = 4096) -> Setup:
    a, b, c = _half(M, K), _half(N, K).T, _half(M, N)
    bind = _by_tile(everyday.gemm, c, a, b, c, M, N, K, *a.stride(), *b.stride(), *c.stride())
    tiles = _tiles("BM BN BK", (128, 256, 64, 8, 3), (128, 256, 64, 8, 4), (128, 128, 64, 4, 3))
    return Setup(bind, tiles, lambda: a @ b, is_vendor_same=True)


def blockwise_fp8(M: int = 4096, N: int = 7168, K: int = 4096) -> Setup:
    (a, b, a_scales, b_scales), cublas = inputs.block_scaled(M, N, K)
    c = inputs.normal(M, N)
    strides = K, K, N, *a_scales.stride(), b_scales.stride(0)
    bind = _by_tile(everyday.blockwise_fp8, c, a, b, c, a_scales, b_scales, M, N, K, *strides)
    tiles = _tiles("BM BN", (64, 128, 4, 3), (64, 128, 4, 4), (128, 128, 8, 4))
    return Setup(bind, tiles, cublas, is_vendor_same=True)


def int4_gemm(M: int = 2048, N: int = 8192, K: int = 4096) -> Setup:
    a, weights, c, dense = _half(M, K), random_bytes(N, K // 2), _half(M, N), _half(N, K)
    scales = uniform(K // 128, N, dtype=torch.float16)
    bind = _by_tile(everyday.int4_gemm, c, a, weights, c, scales, M, N, K)
    tiles = _tiles(
        "BM BN BK",
        (128, 128, 64, 4, 3),
        (128, 128, 64, 8, 4),
        (256, 128, 64, 8, 4),
        (256, 128, 128, 8, 2),
    )
    return Setup(bind, tiles, lambda: a @ dense.T)


def expert_gemm(tokens: int = 4096, E: int = 8, N: int = 4096, K: int = 4096) -> Setup:
    M = 2 * tokens
    x, weights, out = _half(tokens, K), _half(E, N, K), _half(M, N)
    routing = Routing.even(M, E, block=128)
    arguments = x, weights, out, routing.rows, routing.experts, M, N, K, M
    bind = _by_tile(everyday.expert_gemm, out, *arguments)
    tiles = _tiles("BM BN BK", (128, 256, 64, 8, 3), (128, 256, 64, 8, 4), (128, 128, 64, 4, 3))
    return Setup(bind, tiles, inputs.dense_experts(M, weights))


def prefill(D: int) -> Setup:
    q, k, v, out = (_half(_BATCH, _HEADS, _LENGTH, D) for _ in range(4))
    lse, scale = uniform(_BATCH, _HEADS, _LENGTH), D**-0.5 / math.log(2)
    launch = everyday.prefill[lambda tile: (_LENGTH // tile["BM"], _BATCH * _HEADS)]
    arguments = q, k, v, out, lse, scale, _LENGTH, _LENGTH * D, D
    tiles = _tiles("BM BN", (128, 128, 8, 3), (128, 64, 8, 3), (64, 64, 4, 3))
    return Setup(
        lambda tile: writing(out, launch, *arguments, D=D, **tile),
        tiles,
        lambda: cudnn(q, k, v),
        is_vendor_same=True,
    )


def backward_kv(heads: int = 32, D: int = 128) -> Setup:
    q, k, v, gradient, dk, dv = (_half(heads, _LENGTH, D) for _ in range(6))
    lse, delta = uniform(heads, _LENGTH) + math.log2(_LENGTH), uniform(heads, _LENGTH)
    launch = everyday.backward_kv[lambda tile: (_LENGTH // tile["BN"], heads)]
    arguments = q, k, v, gradient, dk, dv, lse, delta, D**-0.5 / math.log(2), _LENGTH
    tiles = _tiles("BM BN", (64, 128, 8, 3), (32, 128, 8, 3), (64, 64, 4, 2))
    return Setup(lambda tile: writing((dk, dv), launch, *arguments, D=D, **tile), tiles, None)


WORKS = [
    Work("gemm", EVERYDAY, gemm),
    Work("blockwise_fp8", EVERYDAY, blockwise_fp8),
    Work("int4_gemm", EVERYDAY, int4_gemm),
    Work("expert_gemm", EVERYDAY, expert_gemm),
    Work("prefill_d128", EVERYDAY, partial(prefill, 128)),
    Work("prefill_d64", EVERYDAY, partial(prefill, 64)),
    Work("backward_kv", EVERYDAY, backward_kv),
]
