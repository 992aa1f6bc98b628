"""Attention: 32 heads, and as many sequences as make 16,384 tokens."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from benchmarks.hopper.model import Data, Maker, Workload, configs
from examples.kernels import attention as kernels

ROWS = 32 * 16384
TILES = [
    (128, 128, 8, 2),
    (128, 128, 8, 3),
    (128, 64, 8, 3),
    (128, 64, 4, 3),
    (64, 64, 4, 3),
    (64, 128, 4, 2),
    (256, 64, 8, 3),
]


def attend(
    q: Any, k: Any, v: Any, scale: float, causal: bool, backend: Any = SDPBackend.FLASH_ATTENTION
) -> Any:
    """With softmax in base 2, as in the kernels."""
    with sdpa_kernel(backend):
        return torch.nn.functional.scaled_dot_product_attention(
            q, k, v, is_causal=causal, scale=scale * math.log(2)
        )


def _workload(causal: bool, width: int, length: int) -> Workload:
    def data(make: Maker) -> Data:
        q, k, v = (make.normal(ROWS, width) for _ in range(3))
        scale = width**-0.5 / math.log(2)
        return Data(q=q, k=k, v=v, out=make.blank(ROWS, width), scale=scale, LENGTH=length)

    def by_torch(d: Data, **options: Any) -> Any:
        heads = (tensor.view(-1, 32, length, width) for tensor in (d.q, d.k, d.v))
        return attend(*heads, d.scale, causal, **options)

    return Workload(
        "attention",
        f"{'causal' if causal else 'full'} d={width} {length}",
        kernels.attention,
        data,
        lambda c: {"q": (c.BM, c.D), "k": (c.BN, c.D), "v": (c.BN, c.D), "out": (c.BM, c.D)},
        lambda c: (length // c.BM, ROWS // length),
        configs("BM BN", *TILES, D=width, CAUSAL=causal),
        lambda d: {"out": by_torch(d).reshape(ROWS, width)},
        4 * ROWS * length * width / (1 + causal),
        {"vendor": lambda d: partial(by_torch, d, backend=SDPBackend.CUDNN_ATTENTION)},
    )


WORKLOADS = [
    _workload(causal, width, length)
    for causal in (False, True)
    for width in (64, 128)
    for length in (2048, 4096, 8192, 16384)
]
