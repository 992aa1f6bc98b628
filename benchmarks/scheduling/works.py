"""Each kernel with its data, its float64 result and a library's counterpart, at any size."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from math import prod
from typing import Any

import torch
from triton import cdiv
from triton.tools.tensor_descriptor import TensorDescriptor

from examples.kernels import matmuls, pointers, reductions, schedulable

_TILE = {"BM": 128, "BN": 128, "BK": 64}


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


def _normal(*shape: int, dtype: Any = torch.float32) -> Any:
    return torch.randn(shape, device="cuda", dtype=dtype)


def broadcast_sum(rows: int, **constants: int) -> Work:
    x, constants = _normal(rows, 1, 2), {"XBLOCK": 2, "RBLOCK": 2048} | constants
    expected, eager = 2 * x.double().sum((0, 1)), partial(x.expand(rows, 2, 2).sum, (0, 1))
    arrays = [x, _normal(2)]
    return Work(reductions.broadcast_sum, (1,), arrays, {"R": 2 * rows}, expected, constants, eager)


def full_max(n: int, **constants: int) -> Work:
    x, constants = _normal(n), {"BLOCK": 1024} | constants
    arrays = [x, _normal(1)]
    return Work(reductions.full_max, (1,), arrays, {"N": n}, x.max().double(), constants, x.max)


def row_sum(rows: int, n: int, **constants: int) -> Work:
    x, constants = _normal(rows, n), {"BLOCK": 1024} | constants
    arrays, expected, eager = [x, _normal(rows)], x.double().sum(1), partial(x.sum, 1)
    return Work(reductions.row_sum, (rows,), arrays, {"N": n}, expected, constants, eager)


def row_statistics(rows: int, n: int, **constants: int) -> Work:
    x, grid = _normal(rows, n), (cdiv(rows, constants["XBLOCK"]),)
    arrays, expected = [x, _normal(rows), _normal(rows)], x.double().sum(1) + constants["RBLOCK"]
    sizes = {"ROWS": rows, "N": n}
    return Work(schedulable.row_statistics, grid, arrays, sizes, expected, constants)


def column_sums(rows: int, n: int, **constants: int) -> Work:
    x, grid = _normal(rows, n, dtype=torch.float16), (cdiv(n, constants["BN"]),)
    arrays, expected, sizes = [x, _normal(n)], x.double().sum(0), {"ROWS": rows, "N": n}
    eager = partial(x.sum, 0)
    return Work(schedulable.column_sums, grid, arrays, sizes, expected, constants, eager)


def _row_constants(n: int) -> dict[str, int]:
    return {"BLOCK": 256 if n <= 1024 else 1024, "num_warps": 4 if n <= 4096 else 8}


def softmax(rows: int, n: int, **constants: int) -> Work:
    x, constants = _normal(rows, n), _row_constants(n) | constants
    arrays, expected, eager = [x, _normal(rows, n)], x.double().softmax(1), partial(x.softmax, 1)
    return Work(reductions.softmax, (rows,), arrays, {"N": n}, expected, constants, eager)


def layer_norm(rows: int, n: int, **constants: int) -> Work:
    arrays = [_normal(*shape, dtype=torch.float16) for shape in ((rows, n), (n,), (n,), (rows, n))]
    (x, weight, bias, _), constants = arrays, _row_constants(n) | constants
    expected = torch.layer_norm(x.double(), (n,), weight.double(), bias.double())
    eager = partial(torch.layer_norm, x, (n,), weight, bias)
    return Work(reductions.layer_norm, (rows,), arrays, {"N": n}, expected, constants, eager)


def rms_norm(rows: int, n: int, **constants: int) -> Work:
    arrays = [_normal(*shape, dtype=torch.bfloat16) for shape in ((rows, n), (n,), (rows, n))]
    x, weight, _ = arrays
    expected = torch.rms_norm(x.double(), (n,), weight.double(), 0.0)
    eager = partial(torch.rms_norm, x, (n,), weight)
    return Work(schedulable.rms_norm, (rows,), arrays, {"N": n}, expected, constants, eager)


def _tiles(m: int, n: int, tile: dict[str, int]) -> tuple[int, int]:
    return cdiv(m, tile["BM"]), cdiv(n, tile["BN"])


def matmul(m: int, n: int, k: int, **constants: int) -> Work:
    a, b, c = (_normal(*shape, dtype=torch.float16) for shape in ((m, k), (k, n), (m, n)))
    sizes, cublas = {"M": m, "N": n, "K": k}, partial(torch.matmul, a, b, out=c)
    tile, expected = _TILE | constants, a.double() @ b.double()
    return Work(pointers.matmul, _tiles(m, n, tile), [a, b, c], sizes, expected, tile, cublas)


def grouped_matmul(m: int, n: int, k: int, **constants: int) -> Work:
    plain = matmul(m, n, k, **constants, WS=False)
    return replace(plain, kernel=schedulable.grouped_matmul, grid=(prod(plain.grid),))


def marked_matmul(m: int, n: int, k: int, **constants: int) -> Work:
    a, b, c = (_normal(*shape, dtype=torch.float16) for shape in ((m, k), (n, k), (m, n)))
    tile = _TILE | {"WS": True, "num_stages": 5} | constants
    expected, cublas = a.double() @ b.double().T, partial(torch.matmul, a, b.T, out=c)
    blocks = [[tile[f"B{axis}"] for axis in axes] for axes in ("MK", "NK", "MN")]
    grid = _tiles(m, n, tile)
    return Work(matmuls.matmul, grid, [a, b, c], {"K": k}, expected, tile, cublas, blocks)


def epilogue(result: Any, m: int, n: int, k: int, **constants: int) -> Work:
    dtype = torch.bfloat16 if result is torch.bfloat16 else torch.float16
    a, b, bias = _normal(m, k, dtype=dtype), _normal(k, n, dtype=dtype), _normal(n)
    arrays, sizes = [a, b, bias, _normal(m, n).to(result)], {"M": m, "N": n, "K": k}
    tile, expected = _TILE | constants, (a.double() @ b.double() + bias).relu()
    return Work(pointers.matmul_bias_relu, _tiles(m, n, tile), arrays, sizes, expected, tile)
