"""The kernels that `torch.compile` generates: FlexAttention, and the templates of `mm` and `bmm`."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from benchmarks.libraries.model import CORE, MORE, Call, Setup, Tile, Work
from benchmarks.libraries.works import inputs
from benchmarks.libraries.works.inputs import RAGGED, backward, cudnn, integers, normal

Mask = Callable[[Tensor, Tensor, Tensor, Tensor], Tensor]


def _compiled(function: Callable[..., Any], options: dict[str, Any]) -> Callable[..., Any]:
    """Anew, since the hook does not reach what Dynamo has already compiled."""
    import torch._functorch.config
    import torch._inductor.config

    torch.compiler.reset()
    torch._functorch.config.donated_buffer = False  # A backward pass is run many times.
    torch._inductor.config.triton.autotune_pointwise = False
    compiled: Callable[..., Any] = torch.compile(function, dynamic=False, options=options)
    return compiled


def _causal() -> Mask:
    return lambda batch, head, query, key: query >= key


def _window() -> Mask:
    return lambda batch, head, query, key: (query >= key) & (query - key < 1024)


def _documents() -> Mask:
    owner = integers([index for index, length in enumerate(RAGGED) for _ in range(length)])
    return lambda batch, head, query, key: (query >= key) & (owner[query] == owner[key])


def _soft_cap(score: Tensor, batch: Tensor, head: Tensor, query: Tensor, key: Tensor) -> Tensor:
    return 30 * torch.tanh(score / 30)


def flex(
    make_mask: Callable[[], Mask] = _causal,
    *,
    batch: int = 4,
    length: int = 4096,
    d: int = 128,
    is_capped: bool = False,
    use_tma: bool = False,
    is_backward: bool = False,
) -> Setup:
    from torch.nn.attention.flex_attention import create_block_mask, flex_attention

    q, k, v, gradient = (normal(batch, 32, length, d) for _ in range(4))
    options = {
        "block_mask": create_block_mask(make_mask(), None, None, length, length, inputs.DEVICE),
        "score_mod": _soft_cap if is_capped else None,
        "kernel_options": {"USE_TMA": True} if use_tma else None,
    }

    def call_of(forward: Callable[..., Tensor]) -> Call:
        return backward(forward, (q, k, v), gradient) if is_backward else partial(forward, q, k, v)

    def bind(tile: Tile) -> Call:
        return call_of(partial(_compiled(flex_attention, {}), **options))

    vendor = call_of(cudnn) if make_mask is _causal else None
    return Setup(bind, [{}], vendor, is_vendor_same=not is_capped)


def product(*batch: int, M: int, N: int, K: int) -> Setup:
    """Under `max-autotune`, with Inductor's list of choices cut down to the one tile."""
    a, b = normal(*batch, M, K), normal(*batch, N, K).mT

    def bind(tile: Tile) -> Call:
        options = {
            "max_autotune": True,
            "max_autotune_gemm_backends": "TRITON",
            "test_configs.autotune_choice_desc_regex": "".join(
                rf"(?=.*\b{name}={value}\b)" for name, value in tile.items()
            ),
        }
        return partial(_compiled(lambda a, b: a @ b, options), a, b)

    names = "BLOCK_M", "BLOCK_N", "BLOCK_K", "num_warps", "num_stages"
    rows = (128, 128, 64, 4, 3), (128, 128, 64, 8, 5)
    tiles = [dict(zip(names, row, strict=True)) for row in rows]
    return Setup(bind, tiles, lambda: a @ b, is_vendor_same=True)


_tma = partial(flex, use_tma=True)

WORKS = [
    Work("flex_causal", CORE, flex),
    Work("flex_window", MORE, partial(flex, _window)),
    Work("flex_document", MORE, partial(flex, _documents, batch=2, length=8192)),
    Work("flex_backward", MORE, partial(flex, batch=2, is_backward=True)),
    Work("flex_tma_d64", MORE, partial(_tma, d=64)),
    Work("flex_tma_softcap", MORE, partial(_tma, is_capped=True)),
    Work(
        "flex_tma_softcap_document",
        MORE,
        partial(_tma, _documents, batch=2, length=8000, is_capped=True),
    ),
    Work("flex_tma_backward", MORE, partial(_tma, batch=2, is_backward=True)),
    Work("inductor_mm", MORE, partial(product, M=4096, N=4096, K=4096)),
    Work("inductor_bmm", MORE, partial(product, 16, M=2048, N=2048, K=1024)),
]
