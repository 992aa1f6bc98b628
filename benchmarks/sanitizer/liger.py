"""liger-kernel's operations, and what each computes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from benchmarks.sanitizer.model import Operation, fixed, labels, learnt, normal

ROWS, WIDTH, CLASSES, EPSILON = 12, 200, 300, 1e-6
_rows, _row = partial(normal, ROWS, WIDTH), partial(normal, WIDTH)
_half = partial(normal, dtype=torch.bfloat16)


def _functional(name: str, inputs: Callable[[], Sequence[Any]], reference: Any) -> Operation:
    return Operation(f"liger_kernel.transformers.functional:liger_{name}", inputs, reference)


def rms(x: Tensor, weight: Tensor | float = 1.0, epsilon: float = EPSILON) -> Tensor:
    return x * (x.square().mean(-1, keepdim=True) + epsilon).rsqrt() * weight


def _poly_norm(x: Tensor, weights: Tensor, bias: Tensor) -> Tensor:
    return weights[0] * rms(x**3) + weights[1] * rms(x**2) + weights[2] * rms(x) + bias


def _sparsemax(x: Tensor) -> Tensor:
    """The threshold is the greatest of those that the k largest elements would have."""
    sums = x.sort(-1, descending=True).values.cumsum(-1) - 1
    thresholds = sums / torch.arange(1, x.shape[-1] + 1, device=x.device)
    return (x - thresholds.amax(-1, keepdim=True)).relu()


def _rotated(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    first, second = x.chunk(2, -1)
    return x * cos[:, None] + torch.cat([-second, first], -1) * sin[:, None]


def _rope_inputs(*leading: int) -> list[Tensor]:
    angles = fixed(*leading, 6, 16).tile(2)
    return [normal(2, 4, 6, 32), normal(2, 2, 6, 32), angles.cos(), angles.sin()]


def _rope(q: Tensor, k: Tensor, cos: Tensor, sin: Tensor) -> list[Tensor]:
    return [_rotated(x, cos, sin) for x in (q, k)]


def _multimodal_rope(q: Tensor, k: Tensor, cos: Tensor, sin: Tensor, sizes: list[int]) -> Any:
    def mixed(table: Tensor) -> Tensor:
        return torch.cat([part[n % 3] for n, part in enumerate(table.split(sizes * 2, -1))], -1)

    return _rope(q, k, mixed(cos), mixed(sin))


def _complex_rope(q: Tensor, k: Tensor, turns: Tensor) -> list[Tensor]:
    pairs = (torch.view_as_complex(x.unflatten(-1, (-1, 2))) for x in (q, k))
    return [torch.view_as_real(pair * turns[:, None]).flatten(-2) for pair in pairs]


def _log_shares() -> Tensor:
    return fixed(ROWS, CLASSES).log_softmax(-1)


def _jensen_shannon(log_q: Tensor, log_p: Tensor) -> Tensor:
    log_mean = torch.logaddexp(log_p, log_q) - torch.log(torch.tensor(2.0))
    halves = (log.exp() * (log - log_mean) / 2 for log in (log_p, log_q))
    return sum(halves).sum() / len(log_q)


def _head() -> list[Tensor]:
    """Hidden states, and the weights that make logits of them."""
    return [normal(ROWS, 32), normal(CLASSES, 32, scale=0.2)]


def _distilled(x: Tensor, w: Tensor, teacher: Tensor, teachers_w: Tensor) -> Tensor:
    return _jensen_shannon((x @ w.T).log_softmax(-1), (teacher @ teachers_w.T).log_softmax(-1))


def _multi_token_attention(scores: Tensor, weight: Tensor, bias: Tensor, *steps: int) -> Tensor:
    """A window of 3x3 ends at its query, and is centred on its key."""
    future = torch.ones_like(scores, dtype=torch.bool).triu(1)
    shares = scores.masked_fill(future, -torch.inf).softmax(-1)
    return F.conv2d(F.pad(shares, (1, 1, 2, 0)), weight, bias).masked_fill(future, 0)


def _neighborhood_attention(q: Tensor, k: Tensor, v: Tensor, size: int) -> Tensor:
    positions = torch.arange(q.shape[2], device=q.device)
    is_near = (positions[:, None] - positions).abs() <= size // 2
    return F.scaled_dot_product_attention(q, k, v, is_near)


def _attention_residual(blocks: Tensor, query: Tensor, weight: Tensor) -> Tensor:
    return ((rms(blocks, weight) @ query).softmax(0)[..., None] * blocks).sum(0)


def _experts_inputs() -> list[Tensor]:
    shares, chosen = fixed(24, 4).softmax(-1).topk(2)
    weights = _half(4, 128, 64, scale=0.1), _half(4, 64, 64, scale=0.1)
    return [_half(24, 64), *weights, chosen.int(), learnt(shares.bfloat16())]


def _experts(x: Tensor, up: Tensor, down: Tensor, chosen: Tensor, shares: Tensor) -> Tensor:
    gate, value = torch.einsum("td,tend->ten", x, up[chosen]).chunk(2, -1)
    return torch.einsum("ten,tedn,te->td", F.silu(gate) * value, down[chosen], shares)


OPERATIONS = {
    "rms_norm": _functional("rms_norm", lambda: [_half(ROWS, WIDTH), _half(WIDTH), EPSILON], rms),
    "rms_norm_wide": _functional("rms_norm", lambda: [normal(3, 5000), normal(5000), EPSILON], rms),
    "fused_add_rms_norm": _functional(
        "fused_add_rms_norm",
        lambda: [_rows(), _rows(), _row(), EPSILON],
        lambda x, residual, weight, epsilon: (rms(x + residual, weight), x + residual),
    ),
    "modulated_rms_norm": _functional(
        "modulated_rms_norm",
        lambda: [_rows(), _row(), _rows(), _rows()],
        lambda x, weight, scale, shift: rms(x, weight) * (1 + scale) + shift,
    ),
    "layer_norm": _functional(
        "layer_norm",
        lambda: [_rows(), _row(), _row(), EPSILON],
        lambda x, *rest: F.layer_norm(x, [WIDTH], *rest),
    ),
    "group_norm": _functional(
        "group_norm",
        lambda: [normal(2, 6, 40), normal(6), normal(6), 6, 3, EPSILON],
        lambda x, w, b, channels, groups, epsilon: F.group_norm(x, groups, w, b, epsilon),
    ),
    "poly_norm": _functional("poly_norm", lambda: [_rows(), normal(3), normal()], _poly_norm),
    "dyt": _functional(
        "dyt",
        lambda: [_rows(), normal(1), _row(), _row()],
        lambda x, alpha, gamma, beta: gamma * (alpha * x).tanh() + beta,
    ),
    "swiglu": _functional("swiglu", lambda: [_rows(), _rows()], lambda a, b: F.silu(a) * b),
    "geglu": _functional(
        "geglu", lambda: [_rows(), _rows()], lambda a, b: F.gelu(a, approximate="tanh") * b
    ),
    "relu_squared": _functional("relu_squared", lambda: [_rows()], lambda x: x.relu().square()),
    "softmax": _functional("softmax", lambda: [_rows()], lambda x: x.softmax(-1)),
    "sparsemax": _functional("sparsemax", lambda: [_rows()], _sparsemax),
    "rope": _functional("rope", partial(_rope_inputs, 1), _rope),
    "qwen2vl_mrope": _functional(
        "qwen2vl_mrope", lambda: [*_rope_inputs(3, 2), [4, 6, 6]], _multimodal_rope
    ),
    "llama4_rope": Operation(
        "liger_kernel.ops.llama4_rope:LigerLlama4RopeFunction.apply",
        lambda: [normal(2, 6, 4, 32), normal(2, 6, 2, 32), (1j * fixed(6, 16)).exp()],
        _complex_rope,
    ),
    "cross_entropy": _functional(
        "cross_entropy", lambda: [normal(ROWS, CLASSES), labels(ROWS, CLASSES)], F.cross_entropy
    ),
    "cross_entropy_smoothed": Operation(
        "liger_kernel.transformers.functional:liger_cross_entropy",
        lambda: [normal(ROWS, CLASSES), labels(ROWS, CLASSES), fixed(CLASSES).abs()],
        partial(F.cross_entropy, label_smoothing=0.1),
        lambda loss, *inputs: loss(*inputs, label_smoothing=0.1),
    ),
    "fused_linear_cross_entropy": _functional(
        "fused_linear_cross_entropy",
        lambda: [*_head(), labels(ROWS, CLASSES), normal(CLASSES)],
        lambda x, w, target, bias: F.cross_entropy(F.linear(x, w, bias), target),
    ),
    "kl_div": _functional(
        "kl_div",
        lambda: [learnt(_log_shares()), _log_shares().exp()],
        lambda log_q, p: F.kl_div(log_q, p, reduction="none").mean(),
    ),
    "fused_linear_kl_div": _functional(
        "fused_linear_kl_div",
        lambda: [*_head(), _log_shares().exp()],
        lambda x, w, p: F.kl_div((x @ w.T).log_softmax(-1), p, reduction="batchmean"),
    ),
    "jsd": _functional("jsd", lambda: [learnt(_log_shares()), _log_shares()], _jensen_shannon),
    "fused_linear_jsd": _functional(
        "fused_linear_jsd", lambda: [*_head(), *map(Tensor.detach, _head())], _distilled
    ),
    "tvd": _functional(
        "tvd",
        lambda: [learnt(_log_shares().exp()), _log_shares().exp()],
        lambda p, q: (p - q).abs().mean() / 2,
    ),
    "embedding": Operation(
        "liger_kernel.ops.experimental.embedding:LigerEmbeddingFunction.apply",
        lambda: [normal(10, 32), torch.randint(10, (2, 40), device="cuda")],
        lambda table, indices: table[indices],
    ),
    "multi_token_attention": _functional(
        "multi_token_attention",
        lambda: [normal(1, 2, 40, 40), normal(2, 2, 3, 3), normal(2), 1, 1],
        _multi_token_attention,
    ),
    "neighborhood_attention": _functional(
        "fused_neighborhood_attention",
        lambda: [*(normal(1, 2, 80, 32) for _ in range(3)), 7],
        _neighborhood_attention,
    ),
    "attn_res": _functional(
        "attn_res",
        lambda: [normal(3, 2, 5, 64), normal(64, scale=0.1), normal(64)],
        _attention_residual,
    ),
    "mhc_pre": _functional(
        "mhc_pre",
        lambda: [_half(2, 5, 4, 64), normal(2, 5, 4)],
        lambda x, shares: (x * shares[..., None]).sum(-2),
    ),
    "mhc_post_res": _functional(
        "mhc_post_res",
        lambda: [_half(2, 5, 4, 64), _half(2, 5, 64), normal(2, 5, 4), normal(2, 5, 4, 4)],
        lambda x, out, shares, mix: mix @ x + shares[..., None] * out[..., None, :],
    ),
    "fused_moe": Operation(
        "liger_kernel.ops.fused_moe:LigerFusedMoEFunction.apply", _experts_inputs, _experts
    ),
}
