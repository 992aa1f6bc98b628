"""Kernels that find their tile from its number by several divisions."""

import numpy as np
import triton
import triton.language as tl

from tests.cases.model import Case, Problem, normal, wide


@triton.jit
def scattered(a, b, c, period, height, width, K, SKIPS: tl.constexpr, WS: tl.constexpr):
    """With SKIPS, each program that would divide by zero returns first."""
    x = tl.program_id(0)
    rest = x % period
    if SKIPS and rest == 0:
        return
    place = (x - 7) // (rest if SKIPS else rest - period) + 1000
    row, column = place % height * 128, place // height % width * 64
    rows, columns, ks = tl.arange(0, 128)[:, None], tl.arange(0, 64), tl.arange(0, 16)
    acc = tl.zeros((128, 64), tl.float32)
    for k in tl.range(0, K, 16, warp_specialize=WS):
        left = tl.load(a + (row + rows) * K + k + ks)
        acc = tl.dot(left, tl.load(b + (column + columns) * K + k + ks[:, None]), acc)
    tl.store(c + (x * 128 + rows) * 64 + columns, acc)


def build_scattered(rng, SKIPS, programs=70, period=5, height=3, width=4, k=16):
    a, b = normal(rng, (height * 128, k)), normal(rng, (width * 64, k))
    c = np.full((programs, 128, 64), 77, np.float32)
    expected = wide(c)
    for x in range(programs):
        if divisor := x % period - period * (not SKIPS):
            column, row = divmod(int((x - 7) / divisor) + 1000, height)
            left, right = wide(a).reshape(-1, 128, k), wide(b).reshape(-1, 64, k)
            expected[x] = left[row] @ right[column % width].T
    sizes = {"period": period, "height": height, "width": width, "K": k}
    return Problem((programs,), {"a": a, "b": b, "c": c} | sizes, {"c": expected})


CASES = {
    name: Case(scattered, build_scattered, {"SKIPS": skips}, capabilities=(90,))
    for name, skips in {"every_program": False, "behind_a_return": True}.items()
}
ON_ONE_MULTIPROCESSOR = "warp-specialize{multiprocessors=1 consumers=2}"
