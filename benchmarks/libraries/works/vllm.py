"""vLLM's matrix products, mixtures of experts and attention."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from importlib import import_module
from typing import Any

import torch
import triton.language as tl

from benchmarks.libraries.model import CORE, MORE, Setup, Work, as_tuned
from benchmarks.libraries.wheels import VLLM_FP8_MOE_TILES, VLLM_MOE_TILES
from benchmarks.libraries.works.inputs import (
    FP8,
    RAGGED,
    Routing,
    block_scaled,
    cudnn_after_prefix,
    cudnn_by_token,
    dense_experts,
    integers,
    normal,
    random_bytes,
    shuffled,
    starts_of,
    tuned_tile,
    uniform,
    writing,
)

_PAGE = 16
_SCHEMES = "use_fp8_w8a8 use_int8_w8a8 use_int8_w8a16 use_int4_w4a16 per_channel_quant".split()


def _layer(name: str) -> Any:
    return import_module(f"vllm.model_executor.layers.{name}")


def _attention(name: str) -> Any:
    return import_module(f"vllm.v1.attention.ops.{name}")


def block_fp8(M: int, N: int = 7168, K: int = 2048) -> Setup:
    operands, cublas = block_scaled(M, N, K)
    run = _layer("quantization.utils.fp8_utils").w8a8_triton_block_scaled_mm
    return as_tuned(lambda: run(*operands, [128, 128], torch.bfloat16), cublas, is_vendor_same=True)


def scaled_mm(M: int = 4096, N: int = 4096, K: int = 4096) -> Setup:
    a, b = normal(M, K, dtype=FP8), normal(N, K, dtype=FP8).T
    a_scales, b_scales = uniform(M, 1), uniform(N, 1)
    run = _layer("quantization.compressed_tensors.triton_scaled_mm").triton_scaled_mm
    return as_tuned(
        lambda: run(a, b, a_scales, b_scales, torch.bfloat16),
        lambda: torch._scaled_mm(a, b, a_scales, b_scales.T, out_dtype=torch.bfloat16),
        is_vendor_same=True,
    )


def invariant_mm(M: int, N: int = 4096, K: int = 4096) -> Setup:
    a, b = normal(M, K), normal(N, K).T
    run = import_module("vllm.model_executor.determinism.batch_invariant").matmul_persistent
    return as_tuned(lambda: run(a, b), lambda: a @ b, is_vendor_same=True)


def awq(M: int = 128, N: int = 8192, K: int = 4096) -> Setup:
    x, dense = normal(M, K, dtype=torch.float16), normal(K, N, dtype=torch.float16)
    weights, zeros = (random_bytes(rows, N // 2).view(torch.int32) for rows in (K, K // 128))
    scales = uniform(K // 128, N, dtype=torch.float16) / 8
    run = _layer("quantization.awq_triton").awq_gemm_triton
    return as_tuned(lambda: run(x, weights, scales, zeros, split_k_iters=8), lambda: x @ dense)


def moe(M: int = 4096, E: int = 8, N: int = 7168, K: int = 4096) -> Setup:
    x, weights, out = normal(M, K), normal(E, N, K), normal(M, 2, N)
    tile = tuned_tile(VLLM_MOE_TILES, M)
    routing = Routing.even(2 * M, E, tile["BLOCK_SIZE_M"])
    run = _layer("fused_moe.fused_moe").invoke_fused_moe_triton_kernel
    arguments = x, weights, out, None, None, None, *routing.tables, False, 2, tile, tl.bfloat16
    call = writing(out, run, *arguments, **dict.fromkeys(_SCHEMES, False))
    return as_tuned(call, dense_experts(2 * M, weights))


def moe_fp8(M: int = 4096, E: int = 32, N: int = 4096, K: int = 4096, top: int = 4) -> Setup:
    """Its launcher gives the weights a descriptor."""
    x, weights, out = normal(M, K, dtype=FP8), normal(E, N, K, dtype=FP8), normal(M, top, N)
    scales = uniform(M, K // 128), uniform(E, N // 128, K // 128)
    tile = tuned_tile(VLLM_FP8_MOE_TILES, M)
    routing = Routing.drawn(top * M, E, tile["BLOCK_SIZE_M"])
    run = _layer("fused_moe.fused_moe").invoke_fused_moe_triton_kernel
    arguments = x, weights, out, *scales, None, *routing.tables, False, top, tile, tl.bfloat16
    scheme = dict.fromkeys(_SCHEMES, False) | {"use_fp8_w8a8": True}
    call = writing(out, run, *arguments, **scheme, block_shape=[128, 128])
    return as_tuned(call, block_scaled(top * M, N, K)[1])


def moe_int4(M: int = 2048, E: int = 8, N: int = 4096, K: int = 4096) -> Setup:
    x, weights, out = normal(M, K), random_bytes(E, N, K // 2), normal(M, 2, N)
    scales, zeros = uniform(E, N, K // 128, dtype=x.dtype), random_bytes(E, N // 2, K // 128)
    module = _layer("fused_moe.fused_moe")
    tile = module.get_default_config(M, E, N // 2, K, 2, "int4_w4a16", [0, 128])
    routing = Routing.drawn(2 * M, E, tile["BLOCK_SIZE_M"])
    arguments = x, weights, out, scales, zeros, None, *routing.tables, False, 2, tile, tl.bfloat16
    scheme = {"use_int8_w8a16": False, "use_int4_w4a16": True, "block_shape": [0, 128]}
    call = writing(out, module.invoke_fused_moe_wna16_triton_kernel, *arguments, **scheme)
    return as_tuned(call, dense_experts(2 * M, normal(E, N, K)))


def prefill(lengths: Sequence[int], kv_heads: int) -> Setup:
    q, k, v, out = (normal(sum(lengths), heads, 128) for heads in (32, kv_heads, kv_heads, 32))
    run = _attention("triton_prefill_attention").context_attention_fwd
    call = writing(out, run, q, k, v, out, starts_of(lengths), integers(lengths), max(lengths))
    vendor = cudnn_by_token(len(lengths), q, k, v) if len(set(lengths)) == 1 else None
    return as_tuned(call, vendor, is_vendor_same=True)


def unified(batch: int, queries: int, length: int) -> Setup:
    """Either all of a sequence's tokens are queries, or its last one is."""
    q, out = (normal(batch * queries, 32, 128) for _ in range(2))
    k, v = (normal(batch * length // _PAGE, _PAGE, 8, 128) for _ in range(2))
    pages = shuffled(len(k))
    run = partial(
        _attention("triton_unified_attention").unified_attention,
        cu_seqlens_q=starts_of([queries] * batch),
        max_seqlen_q=queries,
        seqused_k=integers([length] * batch),
        max_seqlen_k=length,
        softmax_scale=128**-0.5,
        causal=True,
        window_size=(-1, -1),
        block_table=pages.view(batch, -1),
        softcap=0,
        **dict.fromkeys(("q_descale", "k_descale", "v_descale")),
    )
    vendor = cudnn_by_token(batch, q, k[pages], v[pages], is_causal=queries > 1)
    return as_tuned(writing(out, run, q, k, v, out), vendor, is_vendor_same=True)


def prefix_prefill(batch: int = 4, queries: int = 1024, prefix: int = 2048) -> Setup:
    q, k, v, out = (normal(batch * queries, heads, 128) for heads in (32, 8, 8, 32))
    pages = batch * prefix // _PAGE
    one = uniform(1).fill_(1)
    run = partial(
        _attention("prefix_prefill").context_attention_fwd,
        kv_cache_dtype="auto",
        k_cache=normal(pages, 8, 128 // 8, _PAGE, 8),
        v_cache=normal(pages, 8, 128, _PAGE),
        b_loc=shuffled(pages).view(batch, -1),
        b_start_loc=starts_of([queries] * batch),
        b_seq_len=integers([prefix + queries] * batch),
        max_seq_len=prefix + queries,
        max_input_len=queries,
        k_scale=one,
        v_scale=one,
    )
    return as_tuned(writing(out, run, q, k, v, out), cudnn_after_prefix(batch, q, prefix))


WORKS = [
    Work("vllm_block_fp8", CORE, partial(block_fp8, M=4096)),
    Work("vllm_scaled_mm", CORE, scaled_mm),
    Work("vllm_moe", CORE, moe),
    Work("vllm_prefill", CORE, partial(prefill, lengths=[4096] * 4, kv_heads=32)),
    Work("vllm_block_fp8_ragged", MORE, partial(block_fp8, M=3004)),
    Work("vllm_invariant_mm", MORE, partial(invariant_mm, M=4096)),
    Work("vllm_invariant_mm_ragged", MORE, partial(invariant_mm, M=3001)),
    Work("vllm_awq", MORE, awq),
    Work("vllm_moe_fp8", MORE, moe_fp8),
    Work("vllm_moe_int4", MORE, moe_int4),
    Work("vllm_prefill_ragged", MORE, partial(prefill, lengths=RAGGED, kv_heads=8)),
    Work("vllm_prefix_prefill", MORE, prefix_prefill),
    Work("vllm_unified_prefill", MORE, partial(unified, batch=2, queries=2048, length=2048)),
    Work("vllm_unified_decode", MORE, partial(unified, batch=64, queries=1, length=2048)),
]
