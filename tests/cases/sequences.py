"""Kernels with loops in sequence, in branches and behind early returns."""

from itertools import pairwise

import numpy as np
import triton
import triton.language as tl

from tests.cases.attention import attend
from tests.cases.model import Case, Problem, Tiled, blank, cdiv, normal, wide


@triton.jit
def softmax_step(scores, values, peak, total, acc):
    new_peak = tl.maximum(peak, tl.max(scores, 1))
    weights = tl.exp2(scores - new_peak[:, None])
    decay = tl.exp2(peak - new_peak)
    acc = tl.dot(weights.to(values.dtype), values, acc * decay[:, None])
    return new_peak, total * decay + tl.sum(weights, 1), acc


@triton.jit
def two_loops(
    q, k, v, k_rows, v_rows, out, starts, LENGTH,
    BM: tl.constexpr, BN: tl.constexpr, D: tl.constexpr,
    GATHERS: tl.constexpr, RAGGED: tl.constexpr, WS: tl.constexpr,
):  # fmt: skip
    """Causal attention: the blocks below the diagonal, perhaps by pointers, then those on it."""
    first, base, length = tl.program_id(0) * BM, tl.program_id(1) * LENGTH, LENGTH
    if RAGGED:
        base = tl.load(starts + tl.program_id(1))
        length = tl.load(starts + tl.program_id(1) + 1) - base
        if first >= length:
            return
    rows, ns, ds = first + tl.arange(0, BM), tl.arange(0, BN), tl.arange(0, D)
    query = q.load([base + first, 0])
    peak, total = tl.full((BM,), float("-inf"), tl.float32), tl.zeros((BM,), tl.float32)
    acc = tl.zeros((BM, D), tl.float32)
    for n in tl.range(0, first, BN, warp_specialize=WS):
        if GATHERS:
            keys = tl.load(k_rows + (base + n + ns)[None, :] * D + ds[:, None])
            values = tl.load(v_rows + (base + n + ns)[:, None] * D + ds[None, :])
        else:
            keys, values = k.load([base + n, 0]).T, v.load([base + n, 0])
        peak, total, acc = softmax_step(tl.dot(query, keys), values, peak, total, acc)
    for n in tl.range(first, min(first + BM, length), BN, warp_specialize=WS):
        scores = tl.dot(query, k.load([base + n, 0]).T)
        scores = tl.where(rows[:, None] >= n + ns[None, :], scores, float("-inf"))
        peak, total, acc = softmax_step(scores, v.load([base + n, 0]), peak, total, acc)
    result = (acc / total[:, None]).to(tl.float16)
    tl.store(out + (base + rows)[:, None] * D + ds[None, :], result, rows[:, None] < length)


def causal_problem(rng, BM, BN, D, GATHERS, RAGGED, lengths=None):
    lengths = lengths or ((300, 0, 1, 130) if RAGGED else (384, 384))
    starts = np.cumsum([0, *lengths], dtype=np.int32)
    q, k, v = (normal(rng, (starts[-1], D), scale=0.4) for _ in range(3))
    parts = [slice(*ends) for ends in pairwise(starts) if ends[0] < ends[1]]
    expected = np.concatenate([attend(q[s], k[s], v[s], causal=True) for s in parts])
    arguments = {
        "q": Tiled(q, (BM, D)),
        "k": Tiled(k, (BN, D)),
        "v": Tiled(v, (BN, D)),
        "k_rows": k,
        "v_rows": v,
        "out": blank(q.shape),
        "starts": starts,
        "LENGTH": lengths[0],
    }
    return Problem((cdiv(max(lengths), BM), len(lengths)), arguments, {"out": expected})


@triton.jit
def either_side(a, b, out, M, N, GROUPS, BM: tl.constexpr, BN: tl.constexpr, D: tl.constexpr,
                WS: tl.constexpr):  # fmt: skip
    """As attention's gradients: some programs hold a tile of a and stream b, and the others swap."""
    ms, ns, ds = tl.arange(0, BM), tl.arange(0, BN), tl.arange(0, D)
    first = tl.program_id(0) * BM
    acc = tl.zeros((BM, D), tl.float32)
    if first < M:
        held = tl.load(a + (first + ms)[:, None] * D + ds[None, :])
        for n in tl.range(0, N, BN, warp_specialize=WS):
            tile = tl.load(b + (n + ns)[:, None] * D + ds[None, :])
            acc = tl.dot(tl.maximum(tl.dot(held, tile.T), 0.0).to(tl.float16), tile, acc)
    else:
        held = tl.load(b + (first - M + ms)[:, None] * D + ds[None, :])
        for _ in range(GROUPS):
            for n in tl.range(0, M // 2, BN, warp_specialize=WS):
                tile = tl.load(a + (n + ns)[:, None] * D + ds[None, :])
                acc = tl.dot(tl.minimum(tl.dot(held, tile.T), 0.0).to(tl.float16), tile, acc)
            for n in tl.range(M // 2, M, BN, warp_specialize=WS):
                tile = tl.load(a + (n + ns)[:, None] * D + ds[None, :])
                acc = tl.dot(tl.maximum(tl.dot(held, tile.T), 0.0).to(tl.float16), tile, acc)
    tl.store(out + (first + ms)[:, None] * D + ds[None, :], acc)


def either_problem(rng, BM, BN, D, m=256, n=384, groups=2):
    a, b = normal(rng, (m, D), scale=0.3), normal(rng, (n, D), scale=0.3)
    scores = wide(b) @ wide(a).T
    mixed = np.hstack([np.minimum(scores[:, : m // 2], 0), np.maximum(scores[:, m // 2 :], 0)])
    expected = np.vstack([np.maximum(scores.T, 0) @ wide(b), groups * mixed @ wide(a)])
    arguments = {"a": a, "b": b, "out": blank(expected.shape, np.float32)}
    return Problem(
        ((m + n) // BM,), arguments | {"M": m, "N": n, "GROUPS": groups}, {"out": expected}
    )


@triton.jit
def by_expert(x, w, out, experts, used, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr,
              WS: tl.constexpr):  # fmt: skip
    """Adds each block of rows times its expert's weights. A block with no expert gets ones."""
    block, columns = (
        tl.program_id(0),
        (tl.program_id(1) + tl.program_id(2) * tl.num_programs(1)) * BN,
    )
    if block >= tl.load(used):
        return
    out += (block * BM + tl.arange(0, BM))[:, None] * N + columns + tl.arange(0, BN)[None, :]
    expert = tl.load(experts + block)
    if expert < 0:
        tl.store(out, tl.full((BM, BN), 1.0, tl.float32))
        return
    weights = tl.make_tensor_descriptor(w, [3 * N, K], [K, 1], [BN, BK])
    acc = tl.zeros((BM, BN), tl.float32)
    for k in tl.range(0, K, BK, warp_specialize=WS):
        acc = tl.dot(x.load([block * BM, k]), weights.load([expert * N + columns, k]).T, acc)
    tl.store(out, tl.load(out) + acc)


def expert_problem(rng, BM, BN, BK, grid=(4, 2, 1), used=3):
    """It adds in place, so a tile that is done twice shows."""
    n, k = grid[1] * grid[2] * BN, 2 * BK
    x, w = normal(rng, (grid[0], BM, k)), normal(rng, (3, n, k))
    experts = (np.arange(grid[0], dtype=np.int32) + 2) % 4 - 1
    out = normal(rng, (grid[0], BM, n), np.float32)
    expected = wide(out)
    for block, expert in enumerate(experts[:used]):
        expected[block] = 1 if expert < 0 else out[block] + wide(x[block]) @ wide(w[expert]).T
    arguments = {"x": Tiled(x.reshape(-1, k), (BM, BK)), "w": w, "out": out, "experts": experts}
    arguments |= {"used": np.array([used], np.int32), "N": n, "K": k}
    return Problem(grid, arguments, {"out": expected})


def causal(bm, bn, d, warps, stages, gathers=False, ragged=False):
    constants = {"BM": bm, "BN": bn, "D": d, "GATHERS": gathers, "RAGGED": ragged}
    return Case(two_loops, causal_problem, constants, warps, stages)


CASES = {
    "two_loops": causal(128, 128, 128, 8, 2),
    "two_small_loops": causal(64, 64, 64, 4, 2),
    "gathered_then_plain": causal(128, 64, 128, 8, 3, gathers=True),
    "ragged": causal(128, 128, 128, 8, 2, ragged=True),
    "either_side": Case(either_side, either_problem, {"BM": 128, "BN": 64, "D": 128}, 8, 3),
    "by_expert": Case(by_expert, expert_problem, {"BM": 128, "BN": 128, "BK": 128}, 8, 2),
    "by_small_expert": Case(by_expert, expert_problem, {"BM": 64, "BN": 16, "BK": 16}, 4, 2),
}
