"""Liger's fused SwiGLU, alone and in a mixture of experts."""

from __future__ import annotations

from importlib import import_module
from typing import Any

import torch

from benchmarks.libraries.model import MORE, Setup, Work
from benchmarks.libraries.works.autotuned import autotuned
from benchmarks.libraries.works.inputs import dense_experts, normal, uniform


def swiglu(M: int = 4096, N: int = 4096, K: int = 4096) -> Setup:
    """All its operands have descriptors. The vendor makes only the two products."""
    x, weights = normal(1, M, K), normal(2 * N, K) / K**0.5
    module = import_module("liger_kernel.ops.mlp")
    tile = {"BLOCK_K": 64, "GROUP_SIZE_M": 8, "num_stages": 3}
    return autotuned(
        [module._swiglu_kernel_forward],
        [tile | {"BLOCK_M": 128, "num_warps": 8}, tile | {"BLOCK_M": 64, "num_warps": 4}],
        lambda: module.gemm_swiglu(x, *weights.chunk(2), gate_multiplier=1.0)[0],
        lambda: x @ weights.T,
    )


def moe(M: int = 4096, E: int = 8, N: int = 2048, K: int = 2048, top: int = 2) -> Setup:
    """A layer's forward pass, but for the routing, which waits for the host and so fits no graph."""
    x, up, down = normal(M, K), normal(E, 2 * N, K) / K**0.5, normal(E, K, N)
    shares, chosen = uniform(M, E).topk(top)
    arguments = x, up, down, chosen.to(torch.int32), shares.to(x.dtype)
    module: Any = import_module("liger_kernel.ops.fused_moe")
    routing = module.compute_routing_metadata(arguments[3], E)
    module.compute_routing_metadata = lambda *unused: routing
    del module._token_gather_weighted_sum_kernel.configs[1:]
    tile = {"BLOCK_N": 128, "BLOCK_K": 64}
    products = [dense_experts(top * M, weights) for weights in (up, down)]
    return autotuned(
        [module._fused_up_proj_swiglu_kernel, module._fused_down_proj_kernel],
        [tile | {"num_warps": 4, "num_stages": 3}, tile | {"num_warps": 8, "num_stages": 4}],
        lambda: module.LigerFusedMoEFunction.apply(*arguments),
        lambda: [product() for product in products],
    )


WORKS = [Work("liger_swiglu", MORE, swiglu), Work("liger_moe", MORE, moe)]
