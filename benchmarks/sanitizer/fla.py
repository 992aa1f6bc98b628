"""fla-core's operations, and what each computes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from benchmarks.sanitizer.liger import CLASSES, EPSILON, ROWS, WIDTH, rms
from benchmarks.sanitizer.model import Operation, fixed, found, labels, learnt, normal
from layoutc.bridge.compat import installed_version

T, H, D = 80, 2, 32
"""Chunks have 64 tokens, so a sequence has a whole one and a part."""
_BOUNDS = 0, 9, T
_rows, _row = partial(normal, ROWS, WIDTH), partial(normal, WIDTH)


def _tokens() -> Tensor:
    return normal(1, T, H, D, dtype=torch.float16)


def _keys() -> Tensor:
    """Of unit length, so that the delta rule does not grow."""
    return learnt(F.normalize(_tokens(), dim=-1))


def _decays(*last: int) -> Tensor:
    return learnt(F.logsigmoid(fixed(1, T, H, *last)) / 8)


def _rates() -> Tensor:
    return learnt(fixed(1, T, H, dtype=torch.float16).sigmoid())


_INPUTS: dict[str, Callable[[], Tensor]] = {
    "q": _tokens,
    "k": _keys,
    "v": _tokens,
    "g": _decays,
    "G": lambda: _decays(D),
    "b": _rates,
}
"""`g` decays each head, and `G` each of its keys' channels. `b` is the delta rule's rate."""


def _drawn(letters: str) -> Callable[[], list[Tensor]]:
    return lambda: [_INPUTS[letter]() for letter in letters]


def _recurrence(letters: str, *inputs: Tensor) -> Tensor:
    """Linear attention, token by token: the state decays, takes in a key's value, and is queried."""
    given = dict(zip(letters, inputs, strict=True))
    state, results = inputs[0].new_zeros(1, H, D, D), []
    for now in range(inputs[0].shape[1]):
        at = {letter: tensor[:, now] for letter, tensor in given.items()}
        if "g" in at or "G" in at:
            state = state * at.get("g", at.get("G")).exp().view(1, H, -1, 1)
        value = at["v"]
        if "b" in at:
            value = at["b"][..., None] * (value - torch.einsum("bhk,bhkv->bhv", at["k"], state))
        state = state + at["k"][..., None] * value[..., None, :]
        results.append(torch.einsum("bhk,bhkv->bhv", at["q"], state) / D**0.5)
    return torch.stack(results, 1)


def _linear(path: str, letters: str, **options: Any) -> Operation:
    def call(function: Any, *inputs: Tensor) -> Any:
        return function(*inputs, **options)

    return Operation(f"fla.ops.{path}", _drawn(letters), partial(_recurrence, letters), call)


def _packed(path: str, letters: str) -> Operation:
    """Sequences of different lengths, one after the other."""

    def call(function: Any, *inputs: Tensor) -> Any:
        return function(*inputs, cu_seqlens=torch.tensor(_BOUNDS, device="cuda"))

    def reference(*inputs: Tensor) -> Tensor:
        parts = ([x[:, start:end] for x in inputs] for start, end in pairwise(_BOUNDS))
        return torch.cat([_recurrence(letters, *part) for part in parts], 1)

    return Operation(f"fla.ops.{path}", _drawn(letters), reference, call)


def _retention(path: str) -> Operation:
    def reference(*qkv: Tensor) -> Tensor:
        decays = (1 - 2.0 ** (-5 - torch.arange(H, device="cuda"))).log()
        return _recurrence("qkvg", *qkv, decays.expand(1, T, H))

    return Operation(f"fla.ops.retention:{path}", _drawn("qkv"), reference)


def _naive(path: str, naive: str, inputs: Callable[[], Any]) -> Operation:
    """Against the library's own torch code."""

    def reference(*given: Any) -> Any:
        return found(f"fla.ops.{path.partition(':')[0]}.naive:{naive}")(*given)

    return Operation(f"fla.ops.{path}", inputs, reference)


def _attention(*qkv: Tensor) -> Tensor:
    by_head = (x.transpose(1, 2) for x in qkv)
    return F.scaled_dot_product_attention(*by_head, is_causal=True).transpose(1, 2)


def _taylor(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    """Attention with the exponential's first three terms."""
    scores = torch.einsum("bqhd,bkhd->bhqk", q, k) / D**0.5
    weights = (1 + scores + scores**2 / 2).tril()
    return torch.einsum("bhqk,bkhd->bqhd", weights / weights.sum(-1, keepdim=True), v)


def _rwkv6(name: str) -> Operation:
    def reference(q: Tensor, k: Tensor, v: Tensor, decays: Tensor, bonus: Tensor) -> Tensor:
        """A query sees the state before its own token, and that token with a bonus."""
        earlier = _recurrence("qkvG", q.roll(-1, 1), k, v, decays)
        own = (q * bonus * k).sum(-1, keepdim=True) * v / D**0.5
        return F.pad(earlier, (0, 0, 0, 0, 1, -1)) + own

    return Operation(f"fla.ops.rwkv6:{name}", lambda: [*_drawn("qkvG")(), normal(H, D)], reference)


def _dplr_inputs() -> list[Tensor]:
    direction = _keys()
    return [*_drawn("qkv")(), learnt(-direction), learnt(direction / 2), _decays(D)]


def _dplr(*inputs: Tensor) -> Tensor:
    naive = found("fla.ops.generalized_delta_rule.dplr.naive:dplr_recurrence")
    return naive(*(x.transpose(1, 2) for x in inputs))[0].transpose(1, 2)


def _hgrn_inputs() -> list[Tensor]:
    return [normal(2, T, 48), learnt(F.logsigmoid(fixed(2, T, 48)))]


def _convolved(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    padded = F.pad(x.mT, (weight.shape[1] - 1, 0))
    return F.silu(F.conv1d(padded, weight[:, None], bias, groups=len(weight))).mT


def _rotary_inputs() -> list[Tensor]:
    angles = fixed(T, D // 2)
    return [normal(1, T, H, D), angles.cos(), angles.sin()]


def _kl_inputs() -> list[Tensor]:
    weights = normal(CLASSES, 32, scale=0.2), fixed(CLASSES, 32) / 5
    return [normal(ROWS, 32), fixed(ROWS, 32), *weights]


def _kl(x: Tensor, teacher: Tensor, weight: Tensor, teachers_weight: Tensor) -> Tensor:
    shares = (teacher @ teachers_weight.T).softmax(-1)
    return F.kl_div((x @ weight.T).log_softmax(-1), shares, reduction="batchmean")


def _by_chunk(reduce: Callable[[Tensor], Tensor]) -> Callable[[Tensor, int], Tensor]:
    return lambda x, size: torch.cat([reduce(chunk) for chunk in x.split(size, 1)], 1)


def _lower_triangles() -> list[Tensor]:
    return [(fixed(1, H, 64, 64) / 8).tril(-1).transpose(1, 2).contiguous()]


def _inverse(lower: Tensor) -> Tensor:
    return (lower.transpose(1, 2) + torch.eye(64, device="cuda")).inverse().transpose(1, 2)


OPERATIONS = {
    "chunk_linear_attn": _linear("linear_attn:chunk_linear_attn", "qkv", normalize=False),
    "fused_chunk_linear_attn": _linear(
        "linear_attn:fused_chunk_linear_attn", "qkv", normalize=False
    ),
    "chunk_retention": _retention("chunk_retention"),
    "parallel_retention": _retention("parallel_retention"),
    "chunk_simple_gla": replace(
        _linear("simple_gla:chunk_simple_gla", "qkvg"),
        has_backward=installed_version() >= (3, 7),  # Before that, fla refuses it on Hopper.
    ),
    "fused_chunk_simple_gla": _linear("simple_gla:fused_chunk_simple_gla", "qkvg"),
    "parallel_simple_gla": _linear("simple_gla:parallel_simple_gla", "qkvg"),
    "fused_recurrent_simple_gla": _linear("simple_gla:fused_recurrent_simple_gla", "qkvg"),
    "chunk_gla": _linear("gla:chunk_gla", "qkvG"),
    "chunk_gla_packed": _packed("gla:chunk_gla", "qkvG"),
    "fused_recurrent_gla": _linear("gla:fused_recurrent_gla", "qkvG"),
    "chunk_delta_rule": _linear("delta_rule:chunk_delta_rule", "qkvb"),
    "fused_recurrent_delta_rule": _linear("delta_rule:fused_recurrent_delta_rule", "qkvb"),
    "chunk_gated_delta_rule": _linear("gated_delta_rule:chunk_gated_delta_rule", "qkvgb"),
    "chunk_gated_delta_rule_packed": _packed("gated_delta_rule:chunk_gated_delta_rule", "qkvgb"),
    "chunk_kda": _linear("kda:chunk_kda", "qkvGb"),
    "chunk_hgrn": _naive("hgrn:chunk_hgrn", "naive_recurrent_hgrn", _hgrn_inputs),
    "fused_recurrent_hgrn": _naive(
        "hgrn:fused_recurrent_hgrn", "naive_recurrent_hgrn", _hgrn_inputs
    ),
    "fused_recurrent_gsa": _naive(
        "gsa:fused_recurrent_gsa", "naive_recurrent_gsa", _drawn("qkvvG")
    ),
    "chunk_gsa": _naive("gsa:chunk_gsa", "naive_recurrent_gsa", _drawn("qkvvG")),
    "chunk_rwkv6": _rwkv6("chunk_rwkv6"),
    "fused_recurrent_rwkv6": _rwkv6("fused_recurrent_rwkv6"),
    "chunk_dplr_delta_rule": Operation(
        "fla.ops.generalized_delta_rule.dplr:chunk_dplr_delta_rule", _dplr_inputs, _dplr
    ),
    "parallel_based": Operation("fla.ops.based:parallel_based", _drawn("qkv"), _taylor),
    "parallel_attn": Operation("fla.ops.attn:parallel_attn", _drawn("qvv"), _attention),
    "forgetting_attn": _naive(
        "forgetting_attn:parallel_forgetting_attn", "naive_forgetting_attn", _drawn("qvvg")
    ),
    "stickbreaking_attn": _naive(
        "stickbreaking_attn:parallel_stickbreaking_attn", "naive_stickbreaking_attn", _drawn("qvv")
    ),
    "layer_norm": Operation(
        "fla.modules.norm.layernorm:layer_norm",
        lambda: [_rows(), _row(), _row(), _rows()],
        lambda x, weight, bias, residual: F.layer_norm(x + residual, [WIDTH], weight, bias),
    ),
    "rms_norm": Operation(
        "fla.modules.norm.layernorm:rms_norm",
        lambda: [normal(3, 3000), normal(3000), None],
        lambda x, weight, bias: rms(x, weight, 1e-5),
    ),
    "rms_norm_gated": Operation(
        "fla.modules.norm.fused_norm_gate:rms_norm_gated",
        lambda: [_rows(), _rows(), _row(), None],
        lambda x, gate, weight, bias: rms(x, weight) * F.silu(gate),
    ),
    "l2norm": Operation(
        "fla.modules.norm.l2norm:l2norm",
        lambda: [_rows(), EPSILON],
        lambda x, epsilon: F.normalize(x, dim=-1),
    ),
    "swiglu": Operation(
        "fla.modules.activations:swiglu", lambda: [_rows(), _rows()], lambda a, b: F.silu(a) * b
    ),
    "logsigmoid": Operation("fla.modules.activations:logsigmoid", lambda: [_rows()], F.logsigmoid),
    "causal_conv1d": Operation(
        "fla.modules.causal_conv1d.ops:causal_conv1d",
        lambda: [normal(2, T, 48), normal(48, 4), normal(48)],
        _convolved,
        lambda convolve, *inputs: convolve(*inputs, activation="silu"),
    ),
    "token_shift": Operation(
        "fla.modules.token_shift.ops:token_shift",
        lambda: [normal(2, 20, 48)],
        lambda x: F.pad(x, (0, 0, 1, -1)) - x,
    ),
    "rotary": Operation(
        "fla.modules.rotary.ops:rotary_embedding",
        _rotary_inputs,
        lambda *inputs: found("fla.modules.rotary.ops:rotary_embedding_ref")(*inputs),
    ),
    "cross_entropy": Operation(
        "fla.modules.fused_cross_entropy.ops:cross_entropy_loss",
        lambda: [normal(ROWS, CLASSES), labels(ROWS, CLASSES)],
        partial(F.cross_entropy, reduction="none"),
        lambda loss, *inputs: loss(*inputs)[0],
    ),
    "fused_linear_cross_entropy": Operation(
        "fla.modules.fused_linear_cross_entropy.ops:fused_linear_cross_entropy_loss",
        lambda: [normal(ROWS, 32), labels(ROWS, CLASSES), normal(CLASSES, 32, scale=0.2)],
        lambda x, target, weight: F.cross_entropy(x @ weight.T, target),
    ),
    "fused_kl_div": Operation("fla.modules.fused_kl_div.ops:fused_kl_div_loss", _kl_inputs, _kl),
    "mean_pooling": Operation(
        "fla.ops.utils.pooling:mean_pooling",
        lambda: [_tokens(), 32],
        _by_chunk(lambda chunk: chunk.mean(1, keepdim=True)),
    ),
    "chunk_local_cumsum": Operation(
        "fla.ops.utils.cumsum:chunk_local_cumsum",
        lambda: [fixed(1, T, H, D), 32],
        _by_chunk(lambda chunk: chunk.cumsum(1)),
        has_backward=False,
    ),
    "solve_tril": Operation(
        "fla.ops.utils.solve_tril:solve_tril", _lower_triangles, _inverse, has_backward=False
    ),
}
