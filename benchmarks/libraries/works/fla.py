"""flash-linear-attention's softmax attention, and its kernels over chunks of 64 tokens."""

from __future__ import annotations

from importlib import import_module

from torch import Tensor

from benchmarks.libraries.model import MORE, Setup, Work, as_tuned
from benchmarks.libraries.works.autotuned import autotuned
from benchmarks.libraries.works.inputs import backward, cudnn, cudnn_by_token, normal, uniform

_B, _T, _H, _D = _SHAPE = 4, 4096, 16, 128
_CHUNK = 64
_SCALE = _D**-0.5


def _gates() -> Tensor:
    """Logarithms of decays, summed within each chunk."""
    return (uniform(_B, _T // _CHUNK, _CHUNK, _H) / -16).cumsum(2).view(_B, _T, _H)


def attention() -> Setup:
    q, k, v = (normal(*_SHAPE) for _ in range(3))
    run = import_module("fla.ops.attn.parallel").parallel_attn_fwd
    vendor = cudnn_by_token(_B, q, k, v)
    return as_tuned(lambda: run(q, k, v, None, None, _SCALE)[0], vendor, is_vendor_same=True)


def attention_backward() -> Setup:
    q, k, v, gradient = (normal(*_SHAPE) for _ in range(4))
    module = import_module("fla.ops.attn.parallel")
    out, lse = module.parallel_attn_fwd(q, k, v, None, None, _SCALE)

    def forward(*qkv: Tensor) -> Tensor:
        return cudnn(*(tensor.transpose(1, 2) for tensor in qkv)).transpose(1, 2)

    return as_tuned(
        lambda: module.parallel_attn_bwd(q, k, v, out, None, lse, gradient, scale=_SCALE)[:3],
        backward(forward, (q, k, v), gradient),
        is_vendor_same=True,
    )


def chunk_states() -> Setup:
    k, v, gates = normal(*_SHAPE), normal(*_SHAPE), _gates()
    module = import_module("fla.ops.common.chunk_h")
    tiles = [{"BK": 64, "BV": 64, "num_warps": 4, "num_stages": stages} for stages in (2, 4)]
    kernels = [module.chunk_fwd_kernel_h]
    return autotuned(kernels, tiles, lambda: module.chunk_fwd_h(k, v, gates)[0], None)


def chunk_delta_states() -> Setup:
    # Small keys and weights keep the recurrence from growing.
    k, w, u, gates = normal(*_SHAPE) / 32, normal(*_SHAPE) / 32, normal(*_SHAPE), _gates()
    module = import_module("fla.ops.common.chunk_delta_h")
    tiles = [{"BV": columns, "num_warps": 4, "num_stages": 3} for columns in (32, 64)]
    kernels = [module.chunk_gated_delta_rule_fwd_kernel_h_blockdim64]
    run = module.chunk_gated_delta_rule_fwd_h
    return autotuned(kernels, tiles, lambda: run(k, w, u, gates)[:2], None)


def chunk_outputs() -> Setup:
    q, k, v = (normal(*_SHAPE) for _ in range(3))
    states, gates = normal(_B, _T // _CHUNK, _H, _D, _D), _gates()
    module = import_module("fla.ops.common.chunk_o")
    tiles = [{"BK": 128, "BV": 128}, {"BK": 64, "BV": 64}]
    kernels = [module.chunk_fwd_kernel_o]
    return autotuned(kernels, tiles, lambda: module.chunk_fwd_o(q, k, v, states, gates), None)


WORKS = [
    Work("fla_attention", MORE, attention),
    Work("fla_attention_backward", MORE, attention_backward),
    Work("fla_chunk_h", MORE, chunk_states),
    Work("fla_chunk_delta_h", MORE, chunk_delta_states),
    Work("fla_chunk_o", MORE, chunk_outputs),
]
