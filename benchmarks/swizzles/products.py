"""Matrix products whose operands pass through threads, on their way to or from shared memory."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import torch
import triton
import triton.language as tl


@triton.jit
def product(
    a,
    b,
    c,
    N: tl.constexpr,
    K: tl.constexpr,
    A_STRIDES: tl.constexpr,
    B_STRIDES: tl.constexpr,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
    PRECISION: tl.constexpr,
):
    rows = tl.program_id(0) * BM + tl.arange(0, BM)[:, None]
    columns = tl.program_id(1) * BN + tl.arange(0, BN)[None, :]
    sums = tl.zeros((BM, BN), c.dtype.element_ty)
    for start in range(0, K, BK):
        ks = start + tl.arange(0, BK)
        x = tl.load(a + rows * A_STRIDES[0] + ks[None, :] * A_STRIDES[1])
        y = tl.load(b + ks[:, None] * B_STRIDES[0] + columns * B_STRIDES[1])
        sums = tl.dot(x, y, sums, input_precision=PRECISION, out_dtype=sums.dtype)
    tl.store(c + rows * N + columns, sums)


@dataclass(frozen=True)
class Product:
    element: str
    orders: str
    """As in BLAS: `n` for a row-major operand, `t` for a column-major one."""
    tile: tuple[int, int, int]
    rows: int = 4096
    precision: str = "tf32"

    @property
    def name(self) -> str:
        precision = f" {self.precision}" * (self.element == "float32")
        return f"{self.element}{precision} {self.orders} {'x'.join(map(str, self.tile))}"

    def launch(self, size: int = 4096) -> tuple[Any, torch.Tensor]:
        """Returns the compiled kernel and the product."""
        torch.manual_seed(0)
        rows, dtype = min(self.rows, size), getattr(torch, self.element)
        a, b = (
            torch.randn(shape, device="cuda").mul(4).to(dtype)
            for shape in ((rows, size), (size, size))
        )
        a, b = (
            x if o == "n" else x.mT.contiguous().mT
            for x, o in zip((a, b), self.orders, strict=True)
        )
        sums = {"int8": torch.int32, "float64": torch.float64}.get(self.element, torch.float32)
        c = torch.empty(rows, size, device="cuda", dtype=sums)
        grid = rows // self.tile[0], size // self.tile[1]
        options = a.stride(), b.stride(), *self.tile, self.precision
        return product[grid](a, b, c, size, size, *options), c


PRODUCTS = [
    *(Product("float32", orders, (64, 64, 32), 1024, "ieee") for orders in ("nn", "nt", "tn")),
    Product("float32", "nt", (128, 64, 16), 1024, "ieee"),
    *(Product("float32", orders, (32, 64, 64), 256) for orders in ("nn", "nt", "tn")),
    Product("float32", "nt", (32, 64, 32), 256, "tf32x3"),
    *(Product("float32", orders, (128, 128, 32)) for orders in ("nn", "tn", "tt")),
    Product("float32", "nn", (64, 64, 32)),
    Product("float32", "nn", (128, 64, 32), 128),
    *(Product("float64", orders, (64, 64, 16), 1024) for orders in ("nn", "nt")),
    *(Product("int8", orders, (32, 64, 128), 256) for orders in ("nn", "nt")),
    Product("int8", "nn", (128, 128, 128)),
    Product("float8_e4m3fn", "nn", (128, 128, 64)),
    *(Product("float16", orders, (16, 64, 128), 16) for orders in ("nn", "nt")),
]
