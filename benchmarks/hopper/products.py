"""Matrix products: plain, gated, persistent, and with quantized weights."""

from __future__ import annotations

from functools import partial
from typing import Any

import torch

from benchmarks.hopper.model import Data, Maker, Workload, configs
from examples.kernels import matmuls

SHAPES = [(2048,) * 3, (4096,) * 3, (8192,) * 3, (8192, 8192, 1024), (4096, 14336, 4096)]
TILES = [
    (128, 256, 64, 8, 3),
    (128, 256, 64, 8, 4),
    (256, 128, 64, 8, 4),
    (128, 128, 64, 4, 3),
    (128, 128, 64, 4, 5),
    (128, 128, 64, 8, 4),
    (128, 256, 64, 4, 3),
]
NARROW = [(128, 128, 64, 8, 3), (128, 128, 64, 8, 4), (256, 64, 64, 8, 4), (128, 64, 64, 4, 3)]
SIZE = 4096
MULTIPROCESSORS = 132


def tiled(rows: list[tuple[int, ...]] = TILES, **fixed: Any) -> list[Any]:
    return configs("BM BN BK", *rows, **fixed)


def blocks(left: str = "a", right: str = "b", out: str = "c") -> Any:
    """For operands that both have K innermost."""
    shapes = [(left, "BM", "BK"), (right, "BN", "BK"), (out, "BM", "BN")]
    return lambda c: {
        name: (getattr(c, rows), getattr(c, columns))
        for names, rows, columns in shapes
        for name in names.split()
    }


def grid(m: int = SIZE, n: int = SIZE) -> Any:
    return lambda c: (m // c.BM, n // c.BN)


def product(a: Any, b: Any) -> Any:
    return a.float() @ b.float().T


def operands(
    make: Maker, m: int = SIZE, n: int = SIZE, k: int = SIZE, dtype: Any = torch.float16
) -> Data:
    a, b = make.normal(m, k, dtype=dtype), make.normal(n, k, dtype=dtype)
    return Data(a=a, b=b, c=make.blank(m, n, dtype=dtype), M=m, N=n, K=k)


def _matmul(dtype: Any, m: int, n: int, k: int) -> Workload:
    return Workload(
        "matmul",
        f"{'fp16' if dtype is torch.float16 else 'bf16'} {m}x{n}x{k}",
        matmuls.matmul,
        partial(operands, m=m, n=n, k=k, dtype=dtype),
        blocks(),
        grid(m, n),
        tiled(),
        lambda d: {"c": product(d.a, d.b)},
        2 * m * n * k,
        {"vendor": lambda d: partial(torch.matmul, d.a, d.b.T, out=d.c)},
    )


def _compiled(function: Any, *arguments: Any) -> Any:
    return partial(torch.compile(function, dynamic=False), *arguments)


def _gate(x: Any, gate: Any, up: Any) -> Any:
    return torch.nn.functional.silu(x @ gate.T) * (x @ up.T)


def _gated_data(make: Maker) -> Data:
    x, gate, up = (make.normal(SIZE, SIZE, scale=scale) for scale in (1.0, 0.02, 0.02))
    return Data(x=x, w_gate=gate, w_up=up, out=make.blank(SIZE, SIZE), K=SIZE)


def _layer(a: Any, b: Any, bias: Any) -> Any:
    return torch.relu(torch.addmm(bias, a, b.T))


def _with_bias(make: Maker) -> Data:
    return Data(**vars(operands(make)), bias=make.normal(SIZE, dtype=torch.float32))


def _quantized(make: Maker) -> Data:
    weights = make.integers(-128, 128, SIZE, SIZE, dtype=torch.int8)
    return Data(**vars(operands(make)) | {"b": weights, "scale": 0.01})


def _pointers(make: Maker) -> Data:
    data = operands(make)
    return Data(a_ptr=data.a, b_ptr=data.b, c_ptr=data.c, M=SIZE, N=SIZE, K=SIZE)


WORKLOADS = [
    *(_matmul(dtype, *shape) for dtype in (torch.float16, torch.bfloat16) for shape in SHAPES),
    Workload(
        "fused",
        "device_descriptors",
        matmuls.device_descriptors,
        _pointers,
        lambda c: {},
        grid(),
        tiled(),
        lambda d: {"c_ptr": product(d.a_ptr, d.b_ptr.T)},
        2 * SIZE**3,
        {"vendor": lambda d: partial(torch.matmul, d.a_ptr, d.b_ptr, out=d.c_ptr)},
    ),
    Workload(
        "fused",
        "pointer_matmul",
        matmuls.pointer_matmul,
        operands,
        lambda c: {},
        grid(),
        tiled(TILES[:4]),
        lambda d: {"c": product(d.a, d.b.T)},
        2 * SIZE**3,
        {"vendor": lambda d: partial(torch.matmul, d.a, d.b, out=d.c)},
    ),
    Workload(
        "fused",
        "gated",
        matmuls.gated,
        _gated_data,
        blocks("x", "w_gate w_up", "out"),
        grid(),
        tiled(NARROW),
        lambda d: {"out": _gate(d.x.float(), d.w_gate.float(), d.w_up.float())},
        4 * SIZE**3,
        {"torch.compile": lambda d: _compiled(_gate, d.x, d.w_gate, d.w_up)},
    ),
    Workload(
        "fused",
        "persistent",
        matmuls.persistent,
        _with_bias,
        blocks(),
        lambda c: (MULTIPROCESSORS,),
        tiled(TILES[:6], FLATTEN=True) + tiled(TILES[:6], FLATTEN=False),
        lambda d: {"c": torch.relu(product(d.a, d.b) + d.bias)},
        2 * SIZE**3,
        {"torch.compile": lambda d: _compiled(_layer, d.a, d.b, d.bias.half())},
    ),
    Workload(
        "fused",
        "dequantize",
        matmuls.dequantize,
        _quantized,
        blocks(),
        grid(),
        tiled([*TILES[:6], (256, 128, 128, 8, 2), (256, 64, 64, 4, 3)]),
        lambda d: {"c": product(d.a, (d.b * d.scale).half())},
        2 * SIZE**3,
        {"vendor": lambda d: partial(torch.matmul, d.a, (d.b * d.scale).half().T, out=d.c)},
    ),
]
