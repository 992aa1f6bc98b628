"""A product with gathered rows, whose tiles differ in their trips."""

import numpy as np
import triton
import triton.language as tl

from tests.cases.model import Case, Problem, Tiled, normal, wide


@triton.jit
def gathered(
    x, w, w_tiles, out, out_tiles, rows, trips, N, K,
    BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, HOW: tl.constexpr, WS: tl.constexpr,
):  # fmt: skip
    """Each block of rows has its own number of trips. One with fewer than none is left as it is."""
    block, column = tl.program_id(0), tl.program_id(1) * BN
    count = tl.load(trips + block)
    if count < 0:
        return
    own, ns, ks = block * BM + tl.arange(0, BM), column + tl.arange(0, BN), tl.arange(0, BK)
    taken = tl.load(rows + own)
    acc = tl.zeros((BM, BN), tl.float32)
    for k in tl.range(0, count * BK, BK, warp_specialize=WS):
        tile = tl.load(x + taken[:, None] * K + k + ks[None, :])
        if HOW == "descriptors":
            weights = w_tiles.load([column, k]).T
        else:
            weights = tl.load(w + ns[None, :] * K + k + ks[:, None])
        acc = tl.dot(tile, weights, acc)
    if HOW == "descriptors":
        out_tiles.store([block * BM, column], acc.to(tl.float16))
    elif HOW == "in_place":
        target = out + own[:, None] * N + ns[None, :]
        tl.store(target, (tl.load(target) + acc).to(tl.float16))
    else:
        tl.store(out + taken[:, None] * N + ns[None, :], acc.to(tl.float16))


def gathered_problem(rng, BM, BN, BK, HOW, blocks=7, columns=2, most=5):
    trips = rng.integers(-1, most + 1, blocks, dtype=np.int32)
    trips[rng.integers(blocks)] = most
    rows = rng.permutation(blocks * BM).astype(np.int32)
    n, k = columns * BN, most * BK
    x, w, out = normal(rng, (len(rows), k)), normal(rng, (n, k)), normal(rng, (len(rows), n))
    expected = wide(out)
    for block in np.flatnonzero(trips >= 0):
        own, end = np.arange(block * BM, (block + 1) * BM), trips[block] * BK
        product = wide(x)[rows[own], :end] @ wide(w)[:, :end].T
        target = rows[own] if HOW == "scattered" else own
        expected[target] = product + expected[target] * (HOW == "in_place")
    by_descriptor = HOW == "descriptors"
    arguments = {
        "x": x,
        "w": w,
        "w_tiles": Tiled(w, (BN, BK)),
        "out": out.copy() if by_descriptor else out,
        "out_tiles": Tiled(out if by_descriptor else out.copy(), (BM, BN)),
        "rows": rows,
        "trips": trips,
        "N": n,
        "K": k,
    }
    return Problem(
        (blocks, columns), arguments, {"out_tiles" if by_descriptor else "out": expected}
    )


def _case(how, rows=64, columns=64, warps=4):
    constants = {"BM": rows, "BN": columns, "BK": 32, "HOW": how}
    return Case(gathered, gathered_problem, constants, warps, capabilities=(90,))


CASES = {how: _case(how) for how in ("scattered", "descriptors", "in_place")}
CASES["eight_warps"] = _case("scattered", 128, 128, warps=8)
