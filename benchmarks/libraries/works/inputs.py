"""Random inputs that several works take, and the vendor's calls on them."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from random import Random
from typing import Any

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from benchmarks.libraries.model import Call
from benchmarks.libraries.stand_ins import path_of

DEVICE = "cuda"
FP8 = torch.float8_e4m3fn
RAGGED = 4001, 77, 2500, 1, 3333, 1024, 1999, 640
"""Lengths of sequences."""


def normal(*shape: int, dtype: torch.dtype = torch.bfloat16) -> Tensor:
    drawn = torch.bfloat16 if dtype == FP8 else dtype
    return torch.randn(shape, device=DEVICE, dtype=drawn).to(dtype)


def uniform(*shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
    return torch.rand(shape, device=DEVICE, dtype=dtype)


def random_bytes(*shape: int) -> Tensor:
    return torch.randint(256, shape, device=DEVICE, dtype=torch.uint8)


def integers(values: Sequence[int]) -> Tensor:
    return torch.tensor(values, dtype=torch.int32, device=DEVICE)


def shuffled(count: int) -> Tensor:
    return torch.randperm(count, device=DEVICE, dtype=torch.int32)


def starts_of(lengths: Sequence[int]) -> Tensor:
    return integers([0, *accumulate(lengths)])


def writing(result: Any, launch: Callable[..., object], *arguments: Any, **named: Any) -> Call:
    """The call of a launcher that returns nothing, and writes into `result`."""

    def call() -> Any:
        launch(*arguments, **named)
        return result

    return call


def tuned_tile(file: str, tokens: int) -> dict[str, Any]:
    """The entry of a library's table of tiles that is nearest to this number of tokens."""
    tiles = json.loads(path_of(file).read_text())
    return dict(tiles[min(filter(str.isdigit, tiles), key=lambda key: abs(int(key) - tokens))])


def cudnn(q: Tensor, k: Tensor, v: Tensor, is_causal: bool = True) -> Tensor:
    """Attention on [batch, heads, length, d]."""
    with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
        return torch.nn.functional.scaled_dot_product_attention(
            q, k, v, is_causal=is_causal, enable_gqa=q.shape[1] != k.shape[1]
        )


def cudnn_by_token(batch: int, *qkv: Tensor, is_causal: bool = True) -> Call:
    """Attention on [batch * length, heads, d]."""
    q, k, v = (tensor.view(batch, -1, *tensor.shape[-2:]).transpose(1, 2) for tensor in qkv)
    return lambda: cudnn(q, k, v, is_causal).transpose(1, 2)


def cudnn_after_prefix(batch: int, q: Tensor, prefix: int) -> Call:
    """Unmasked attention to as many keys, of 8 heads, as a query after the prefix sees on average."""
    k, v = (normal(batch * prefix + len(q) // 2, 8, q.shape[-1]) for _ in range(2))
    return cudnn_by_token(batch, q, k, v, is_causal=False)


def backward(forward: Callable[..., Tensor], inputs: Sequence[Tensor], gradient: Tensor) -> Call:
    """Runs the forward pass now, and gives the call of the backward pass alone."""
    leaves = [tensor.detach().requires_grad_() for tensor in inputs]
    result = forward(*leaves)
    return lambda: torch.autograd.grad(result, leaves, gradient, retain_graph=True)


def block_scaled(M: int, N: int, K: int) -> tuple[tuple[Tensor, ...], Call]:
    """fp8 operands, with a scale for each 1x128 of a and 128x128 of b, and cuBLAS on them."""
    a, b = normal(M, K, dtype=FP8), normal(N, K, dtype=FP8)
    a_scales, b_scales = uniform(K // 128, M).T, uniform(N // 128, K // 128)

    def cublas() -> Tensor:
        return torch._scaled_mm(a, b.T, a_scales, b_scales.T, out_dtype=torch.bfloat16)

    return (a, b, a_scales, b_scales), cublas


def dense_experts(rows: int, weights: Tensor) -> Call:
    """cuBLAS on as many rows, already gathered and evenly spread over the experts."""
    experts, _, K = weights.shape
    x = normal(experts, rows // experts, K, dtype=weights.dtype)
    return lambda: x @ weights.mT


@dataclass(frozen=True)
class Routing:
    """Which rows go to which expert, in blocks of one expert each."""

    rows: Tensor
    """The number of rows stands for padding."""
    experts: Tensor
    padded_count: Tensor

    @classmethod
    def even(cls, rows: int, experts: int, block: int) -> Routing:
        owners = [first // (rows // experts) for first in range(0, rows, block)]
        return cls(shuffled(rows), integers(owners), integers([rows]))

    @classmethod
    def drawn(cls, rows: int, experts: int, block: int) -> Routing:
        """As a server makes it: with room for the worst case, so that the last blocks are idle."""
        chosen = Random(0).choices(range(experts), k=rows)
        order: list[int] = []
        owners: list[int] = []
        for expert in range(experts):
            order += [row for row in range(rows) if chosen[row] == expert]
            order += [rows] * (-len(order) % block)
            owners += [expert] * (len(order) // block - len(owners))
        idle = rows // block + experts - len(owners)
        padded = order + [rows] * (idle * block)
        return cls(integers(padded), integers(owners + [-1] * idle), integers([len(order)]))

    @property
    def tables(self) -> tuple[Tensor, Tensor, Tensor]:
        return self.rows, self.experts, self.padded_count
