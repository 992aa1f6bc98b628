"""SGLang's attention, block-scaled product and mixture of experts."""

from __future__ import annotations

from functools import partial
from importlib import import_module
from typing import Any

import torch
import triton.language as tl

from benchmarks.libraries.model import CORE, MORE, Setup, Work, as_tuned
from benchmarks.libraries.wheels import SGLANG_FP8_MOE_TILES
from benchmarks.libraries.works.inputs import (
    FP8,
    Routing,
    block_scaled,
    cudnn_after_prefix,
    cudnn_by_token,
    integers,
    normal,
    shuffled,
    starts_of,
    tuned_tile,
    uniform,
    writing,
)


def _ops(name: str) -> Any:
    return import_module(f"sglang.kernels.ops.{name}")


def extend(queries: int, prefix: int, kv_heads: int, batch: int = 4) -> Setup:
    """The prefix's tokens lie anywhere in the cache."""
    q, k, v, out = (normal(batch * queries, heads, 128) for heads in (32, kv_heads, kv_heads, 32))
    cached = max(1, batch * prefix)
    run = partial(
        _ops("attention.extend_attention").extend_attention_fwd,
        k_buffer=normal(cached, kv_heads, 128),
        v_buffer=normal(cached, kv_heads, 128),
        qo_indptr=starts_of([queries] * batch),
        kv_indptr=starts_of([prefix] * batch),
        kv_indices=shuffled(cached),
        custom_mask=None,
        is_causal=True,
        mask_indptr=None,
        max_len_extend=queries,
        k_scale=1.0,
        v_scale=1.0,
    )
    vendor = cudnn_after_prefix(batch, q, prefix) if prefix else cudnn_by_token(batch, q, k, v)
    return as_tuned(writing(out, run, q, k, v, out), vendor, is_vendor_same=not prefix)


def decode(batch: int = 64, length: int = 2048, splits: int = 8) -> Setup:
    q, out = (normal(batch, 32, 128) for _ in range(2))
    k, v = (normal(batch * length, 8, 128) for _ in range(2))
    tokens = shuffled(batch * length)
    run = partial(
        _ops("attention.decode_attention").decode_attention_fwd,
        kv_indptr=starts_of([length] * batch),
        kv_indices=tokens,
        attn_logits=uniform(batch, 32, splits, 128),
        attn_lse=uniform(batch, 32, splits),
        num_kv_splits=integers([splits] * batch),
        max_kv_splits=splits,
        sm_scale=128**-0.5,
        k_scale=1.0,
        v_scale=1.0,
    )
    vendor = cudnn_by_token(batch, q, k[tokens], v[tokens], is_causal=False)
    return as_tuned(writing(out, run, q, k, v, out), vendor, is_vendor_same=True)


def block_fp8(M: int = 4096, N: int = 7168, K: int = 2048) -> Setup:
    operands, cublas = block_scaled(M, N, K)
    run = _ops("gemm.fp8_kernel").w8a8_block_fp8_matmul_triton
    return as_tuned(lambda: run(*operands, [128, 128], torch.bfloat16), cublas, is_vendor_same=True)


def moe_fp8(M: int = 4096, E: int = 36, N: int = 4096, K: int = 2048, top: int = 4) -> Setup:
    """The second product of a layer: its rows come sorted, and both operands have descriptors."""
    tile = tuned_tile(SGLANG_FP8_MOE_TILES, M)
    use_tma = tile.pop("USE_TMA")
    routing = Routing.drawn(top * M, E, tile["BLOCK_SIZE_M"])
    rows, out = len(routing.rows), normal(M, top, N)
    run = partial(
        _ops("moe.fused_moe_triton_kernels").invoke_fused_moe_kernel,
        A=normal(rows, K, dtype=FP8),
        B=normal(E, N, K, dtype=FP8),
        bias=None,
        A_scale=uniform(rows, K // 128),
        B_scale=uniform(E, N // 128, K // 128),
        B_zp=None,
        topk_weights=uniform(M, top),
        topk_ids=shuffled(M * top),  # Only their number is read.
        sorted_token_ids=routing.rows,
        expert_ids=routing.experts,
        num_tokens_post_padded=routing.padded_count,
        mul_routed_weight=True,
        top_k=1,
        config=tile,
        compute_type=tl.bfloat16,
        use_fp8_w8a8=True,
        use_int8_w8a8=False,
        use_int8_w8a16=False,
        use_int4_w4a16=False,
        per_channel_quant=False,
        block_shape=[128, 128],
        a_use_tma=use_tma,
        b_use_tma=use_tma,
        filter_expert=False,
    )
    return as_tuned(writing(out, run, C=out), block_scaled(top * M, N, K)[1])


WORKS = [
    Work("sglang_extend", CORE, partial(extend, queries=4096, prefix=0, kv_heads=32)),
    Work("sglang_extend_prefix", MORE, partial(extend, queries=1024, prefix=2048, kv_heads=8)),
    Work("sglang_decode", MORE, decode),
    Work("sglang_block_fp8", MORE, block_fp8),
    Work("sglang_moe_fp8", MORE, moe_fp8),
]
