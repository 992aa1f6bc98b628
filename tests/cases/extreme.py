"""One reduction of a row in many styles, and one matmul, for numbers that are not ordinary."""

import triton
import triton.language as tl

KINDS = "sum", "difference", "product", "max", "min", "nan_max", "chosen_min"
STYLES = "lanes", "masked", "inner", "apart"


@triton.jit
def _multiply(a, b):
    return a * b


@triton.jit
def _nan_max(a, b):
    return tl.maximum(a, b, tl.PropagateNan.ALL)


@triton.jit
def _chosen_min(a, b):
    return tl.where((a < b) | (a != a), a, b)


@triton.jit
def _update(total, value, KIND: tl.constexpr):
    if KIND == "sum":
        total += value
    elif KIND == "difference":
        total -= value
    elif KIND == "product":
        total *= value
    elif KIND == "max":
        total = tl.maximum(total, value)
    elif KIND == "min":
        total = tl.minimum(total, value)
    elif KIND == "nan_max":
        total = _nan_max(total, value)
    else:
        total = _chosen_min(total, value)
    return total


@triton.jit
def _reduce(lanes, KIND: tl.constexpr):
    if KIND == "product":
        total = tl.reduce(lanes, 0, _multiply)
    elif KIND == "max":
        total = tl.max(lanes, 0)
    elif KIND == "min":
        total = tl.min(lanes, 0)
    elif KIND == "nan_max":
        total = tl.reduce(lanes, 0, _nan_max)
    elif KIND == "chosen_min":
        total = tl.reduce(lanes, 0, _chosen_min)
    else:
        total = tl.sum(lanes, 0)
    return total


@triton.jit
def _start(x, START: tl.constexpr):
    """The number with these bits, or else the one before the row."""
    return (
        tl.load(x) if START is None else tl.full((), START, tl.uint32).to(tl.float32, bitcast=True)
    )


@triton.jit
def reduction(x, out, N, START: tl.constexpr, STYLE: tl.constexpr, KIND: tl.constexpr):
    """out[0], or out[:8] if the lanes stay apart, from the N / 8 blocks that follow x[0]"""
    lanes, total = tl.arange(0, 8), _start(x, START)
    if STYLE != "inner":
        total = tl.full((8,), total, tl.float32)
    for first in range(0, N, 8):
        value = tl.load(x + 1 + first + lanes)
        if STYLE == "inner":
            total = _update(total, _reduce(value, KIND), KIND)
        elif STYLE == "masked":
            total = tl.where((first + lanes) % 3 == 0, _update(total, value, KIND), total)
        else:
            total = _update(total, value, KIND)
    if STYLE == "apart":
        tl.store(out + lanes, total)
    elif STYLE == "inner":
        tl.store(out, total)
    else:
        tl.store(out, _reduce(total, KIND))


@triton.jit
def peaks_of_products(x, out, N, START: tl.constexpr, KIND: tl.constexpr):
    """out[:256] from the squares of the N / 16 tiles that follow x[0]"""
    places = tl.arange(0, 16)[:, None] * 16 + tl.arange(0, 16)
    total = tl.full((16, 16), _start(x, START), tl.float32)
    for first in range(0, N, 16):
        tile = tl.load(x + 1 + first * 16 + places).to(tl.float16)
        total = _update(total, tl.dot(tile, tile), KIND)
    tl.store(out + places, total)
