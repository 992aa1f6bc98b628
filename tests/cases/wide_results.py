"""Tiles so large that converting them for a pointer store would take the rings' shared memory."""

import numpy as np
import triton
import triton.language as tl

from tests.cases.model import Case, Problem, Tiled, blank, cdiv, normal, wide


@triton.jit
def through_pointers(a, b, c, order, M, N, K, HOW: tl.constexpr):
    for m in tl.range(tl.program_id(0) * 128, M, tl.num_programs(0) * 128, warp_specialize=True):
        acc = tl.zeros((128, 256), tl.float32)
        for k in range(0, K, 64):
            acc = tl.dot(a.load([m, k]), b.load([0, k]).T, acc)
        rows, columns = m + tl.arange(0, 128), tl.arange(0, 256)[None, :]
        inside = (rows[:, None] < M) & (columns < N)
        if HOW == "scattered":
            rows = tl.load(order + rows, rows < M, 0)
        if HOW == "transposed":
            at = c + columns * M + rows[:, None]
        else:
            at = c + rows[:, None].to(tl.int64) * N + columns
        if HOW == "in_place":
            acc += tl.load(at, inside)
        tl.store(at, acc.to(c.dtype.element_ty), inside)


def build(rng, HOW, m=400, n=208, k=192):
    a, b, order = normal(rng, (m, k)), normal(rng, (n, k)), rng.permutation(m).astype(np.int32)
    expected = wide(a) @ wide(b).T
    if HOW == "transposed":
        expected = expected.T
    if HOW == "scattered":
        expected = expected[np.argsort(order)]
    c = blank(expected.shape, np.float16 if HOW == "half" else np.float32)
    if HOW == "in_place":
        c[:], expected = 100, expected + 100
    arguments = {"a": Tiled(a, (128, 64)), "b": Tiled(b, (256, 64)), "c": c, "order": order}
    return Problem((cdiv(m, 256),), arguments | {"M": m, "N": n, "K": k}, {"c": expected})


CASES = {
    how: Case(through_pointers, build, {"HOW": how}, 8, 4)
    for how in ("plain", "transposed", "scattered", "in_place", "half")
}
