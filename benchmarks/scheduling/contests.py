"""Kernels at the sizes for which each scheduling pass is meant, and some for which it is not."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
from triton.tools.tensor_descriptor import TensorDescriptor

from examples.kernels import matmuls, pointers, reductions

TILE = {"BM": 128, "BN": 128, "BK": 64}


@dataclass(frozen=True)
class Work:
    kernel: Any
    grid: tuple[int, ...]
    arrays: list[Any]
    """The last is the result."""
    sizes: dict[str, int]
    """Bound for the original too, so that only the rewrite differs."""
    expected: Any
    """In float64."""
    constants: dict[str, Any]
    library: Callable[[], object] | None = None
    blocks: list[list[int]] = field(default_factory=list)

    @property
    def arguments(self) -> list[Any]:
        described = map(TensorDescriptor.from_tensor, self.arrays, self.blocks)
        return [*(described if self.blocks else self.arrays), *self.sizes.values()]


@dataclass(frozen=True)
class Contest:
    name: str
    make: Callable[[], Work]
    pipeline: str
    baseline: str = ""
    """The passes that the original gets too."""


def _normal(*shape: int, dtype: Any = torch.float32) -> Any:
    return torch.randn(shape, device="cuda", dtype=dtype)


def _broadcast_sum(rows: int) -> Work:
    x, constants = _normal(rows, 1, 2), {"XBLOCK": 2, "RBLOCK": 2048}
    expected, eager = 2 * x.double().sum((0, 1)), partial(x.expand(rows, 2, 2).sum, (0, 1))
    arrays = [x, _normal(2)]
    return Work(reductions.broadcast_sum, (1,), arrays, {"R": 2 * rows}, expected, constants, eager)


def _full_max(n: int) -> Work:
    x = _normal(n)
    arrays = [x, _normal(1)]
    return Work(
        reductions.full_max, (1,), arrays, {"N": n}, x.max().double(), {"BLOCK": 1024}, x.max
    )


def _row_sum(rows: int, n: int) -> Work:
    x = _normal(rows, n)
    arrays, expected, eager = [x, _normal(rows)], x.double().sum(1), partial(x.sum, 1)
    return Work(reductions.row_sum, (rows,), arrays, {"N": n}, expected, {"BLOCK": 1024}, eager)


def _row_constants(n: int) -> dict[str, int]:
    return {"BLOCK": 256 if n <= 1024 else 1024, "num_warps": 4 if n <= 4096 else 8}


def _softmax(rows: int, n: int) -> Work:
    x = _normal(rows, n)
    arrays, expected, eager = [x, _normal(rows, n)], x.double().softmax(1), partial(x.softmax, 1)
    return Work(reductions.softmax, (rows,), arrays, {"N": n}, expected, _row_constants(n), eager)


def _layer_norm(rows: int, n: int) -> Work:
    arrays = [_normal(*shape, dtype=torch.float16) for shape in ((rows, n), (n,), (n,), (rows, n))]
    x, weight, bias, _ = arrays
    expected = torch.layer_norm(x.double(), (n,), weight.double(), bias.double())
    eager = partial(torch.layer_norm, x, (n,), weight, bias)
    return Work(
        reductions.layer_norm, (rows,), arrays, {"N": n}, expected, _row_constants(n), eager
    )


def _matmul(m: int, n: int, k: int) -> Work:
    a, b, c = (_normal(*shape, dtype=torch.float16) for shape in ((m, k), (k, n), (m, n)))
    sizes, cublas = {"M": m, "N": n, "K": k}, partial(torch.matmul, a, b, out=c)
    grid = m // 128, n // 128
    return Work(pointers.matmul, grid, [a, b, c], sizes, a.double() @ b.double(), TILE, cublas)


def _marked_matmul(m: int, n: int, k: int) -> Work:
    a, b, c = (_normal(*shape, dtype=torch.float16) for shape in ((m, k), (n, k), (m, n)))
    constants, cublas = TILE | {"WS": True, "num_stages": 5}, partial(torch.matmul, a, b.T, out=c)
    expected, blocks = a.double() @ b.double().T, [[128, 64], [128, 64], [128, 128]]
    grid = m // 128, n // 128
    return Work(matmuls.matmul, grid, [a, b, c], {"K": k}, expected, constants, cublas, blocks)


def _epilogue(result: Any, m: int, n: int, k: int) -> Work:
    dtype = torch.bfloat16 if result is torch.bfloat16 else torch.float16
    a, b, bias = _normal(m, k, dtype=dtype), _normal(k, n, dtype=dtype), _normal(n)
    arrays, expected = (
        [a, b, bias, _normal(m, n).to(result)],
        (a.double() @ b.double() + bias).relu(),
    )
    sizes = {"M": m, "N": n, "K": k}
    return Work(pointers.matmul_bias_relu, (m // 128, n // 128), arrays, sizes, expected, TILE)


def _named(title: str, make: Callable[..., Work], shape: tuple[int, ...], *passes: str) -> Contest:
    return Contest(f"{title} {'x'.join(map(str, shape))}", partial(make, *shape), *passes)


_SPLIT, _PERSISTENT = "split-reduction", "persistent-reduction"
_BADLY_FILLED = (1536, 1536, 8192), (1792, 1280, 8192), (2176, 2176, 4096), (512, 512, 32768)
_RESULTS = {"f32": torch.float32, "bf16": torch.bfloat16, "fp8": torch.float8_e4m3fn}
CONTESTS = [
    _named("broadcast_sum", _broadcast_sum, (100_000_000,), _SPLIT),
    *(_named("full_max", _full_max, (n,), _SPLIT) for n in (1 << 14, 1 << 20, 1 << 26)),
    *(_named("row_sum", _row_sum, shape, _SPLIT) for shape in ((8, 1 << 22), (256, 1 << 14))),
    *(
        _named(title, make, (rows, n), _PERSISTENT + "{threshold=16384}" * (n > 1024))
        for title, make in (("softmax", _softmax), ("layer_norm", _layer_norm))
        for rows in (4096, 32768)
        for n in (512, 768, 1024, 4096, 16384)
    ),
    *(_named("matmul", _matmul, shape, "stream-k") for shape in _BADLY_FILLED),
    *(
        _named("matmul", _matmul, shape, "stream-k")
        for shape in ((1536, 1536, 1024), (1536, 2048, 4096))
    ),
    *(
        _named(
            "marked matmul", _marked_matmul, shape, "stream-k,warp-specialize", "warp-specialize"
        )
        for shape in _BADLY_FILLED
    ),
    *(
        _named(f"{name} result", partial(_epilogue, result), shape, "smem-epilogue")
        for name, result in _RESULTS.items()
        for shape in ((8192, 8192, 256), (8192, 8192, 1024), (4096, 4096, 4096))
    ),
]
