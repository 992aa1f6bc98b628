"""Persistent products whose rings only just fit beside their epilogues."""

import numpy as np
import triton
import triton.language as tl

from tests.cases.model import Case, Problem, Tiled, blank, normal, wide


@triton.jit
def _halves(tile):
    return tile.reshape(tile.shape[0], 2, tile.shape[1] // 2).permute(0, 2, 1).split()


@triton.jit
def crowded(a, b, extra, c, out, tiles, K, BM: tl.constexpr, BN: tl.constexpr, HOW: tl.constexpr):
    first, step = tl.program_id(0), tl.num_programs(0)
    for t in tl.range(first, tiles, step, flatten=HOW != "with_copy", warp_specialize=True):
        acc = tl.zeros((BM, BN), tl.float32)
        for k in range(0, K, 64):
            acc = tl.dot(a.load([t * BM, k]), b.load([0, k]).T, acc)
        if HOW == "halves":
            left, right = _halves(acc)
            c.store([t * BM, 0], left.to(tl.float16))
            c.store([t * BM, BN // 2], right.to(tl.float16))
        elif HOW == "quarters":
            left, right = _halves(acc)
            quarters = _halves(left) + _halves(right)
            for i in tl.static_range(4):
                c.store([t * BM, i * BN // 4], quarters[i].to(tl.float16))
        elif HOW == "halves_by_pointer":
            left, right = _halves(acc)
            at = out + (t * BM + tl.arange(0, BM))[:, None] * BN + tl.arange(0, BN // 2)
            tl.store(at, left.to(tl.float16))
            tl.store(at + BN // 2, right.to(tl.float16))
        elif HOW == "transposed_halves":
            left, right = _halves(acc.T)
            c.store([0, t * BM], left.to(tl.float16))
            c.store([0, t * BM + BM // 2], right.to(tl.float16))
        elif HOW == "with_copy":
            c.store([t * BM, 0], acc.to(tl.float16))
            at = out + (t * BM + tl.arange(0, BM))[:, None] * BN + tl.arange(0, BN)
            tl.store(at, (acc * 2).to(tl.float16))
        elif HOW == "residual":
            c.store([t * BM, 0], (acc + extra.load([t * BM, 0])).to(tl.float16))
        else:
            c.store([t * BM, 0], tl.cumsum(acc, 1).to(tl.float16))


def build(rng, BM, BN, HOW, block, tiles=3, k=128):
    a, b = normal(rng, (tiles * BM, k)), normal(rng, (BN, k))
    expected = wide(a) @ wide(b).T
    if HOW == "transposed_halves":
        expected = expected.T
    if HOW == "running_sum":
        expected = np.cumsum(expected, 1)
    arguments = {"a": Tiled(a, (BM, 64)), "b": Tiled(b, (BN, 64))}
    extra = normal(rng, expected.shape)
    if HOW == "residual":
        expected = expected + wide(extra)
    arguments["extra"] = Tiled(extra, block)
    arguments |= {"c": Tiled(blank(expected.shape), block), "out": blank(expected.shape)}
    written = "out" if HOW == "halves_by_pointer" else "c"
    return Problem((2,), arguments | {"tiles": tiles, "K": k}, {written: expected})


def _case(how, tile, block, warps, stages):
    constants = {"BM": tile[0], "BN": tile[1], "HOW": how}
    return Case(crowded, build, constants, warps, stages, extra={"block": block})


CASES = {
    "halves": _case("halves", (128, 256), (128, 128), 8, 4),
    "quarters": _case("quarters", (128, 256), (128, 64), 8, 4),
    "halves_by_pointer": _case("halves_by_pointer", (128, 256), (128, 128), 8, 4),
    "transposed_halves": _case("transposed_halves", (256, 128), (128, 128), 8, 3),
    "residual": _case("residual", (128, 128), (128, 128), 4, 4),
    "with_copy": _case("with_copy", (128, 128), (128, 128), 4, 6),
    "running_sum": _case("running_sum", (128, 128), (128, 128), 4, 5),
}
