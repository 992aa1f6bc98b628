"""Kernels that plain Triton gets right, and that a careless rewrite does not.

They serve the simulator and the GPU alike. Each `same_` argument is the array of that name again.
"""

import numpy as np
import triton
import triton.language as tl

from tests.cases.model import Case, Problem, Tiled, normal

ROWS, TILES = 128, 2
RUNNING_TOTALS = (
    (32, tl.float32),
    *((64, t) for t in (tl.float16, tl.bfloat16, tl.float32, tl.float64)),
)
"""Widths of a head, each with a type for the softmax's running total."""


@triton.jit
def softmax_step(query, k, n, scale, peak, total, acc, rows, MASKED: tl.constexpr):
    key = k.load([n, 0])
    scores = tl.dot(query, key.T) * scale
    if MASKED:
        scores = tl.where(rows[:, None] >= n + tl.arange(0, 64)[None, :], scores, float("-inf"))
    new_peak = tl.maximum(peak, tl.max(scores, 1))
    weights, decay = tl.exp2(scores - new_peak[:, None]), tl.exp2(peak - new_peak)
    acc = tl.dot(weights.to(tl.float16), key, acc * decay[:, None])
    return new_peak, total * decay.to(total.dtype) + tl.sum(weights, 1).to(total.dtype), acc


@triton.jit
def attend(q, k, scale, N, KIND: tl.constexpr, WS: tl.constexpr, TOTAL: tl.constexpr = tl.float32):
    first = tl.program_id(0) * 128
    rows, query = first + tl.arange(0, 128), q.load([first, 0])
    peak, total = tl.full((128,), float("-inf"), tl.float32), tl.zeros((128,), TOTAL)
    acc = tl.zeros(query.shape, tl.float32)
    if KIND == "two_loops":  # The first makes no trip in the first program.
        for n in tl.range(0, first, 64, warp_specialize=WS):
            peak, total, acc = softmax_step(query, k, n, scale, peak, total, acc, rows, False)
    end = N if KIND == "full" else first + 128
    for n in tl.range(first if KIND == "two_loops" else 0, end, 64, warp_specialize=WS):
        peak, total, acc = softmax_step(query, k, n, scale, peak, total, acc, rows, KIND != "full")
    return total, acc / total[:, None]


@triton.jit
def attention(q, k, out, scale, N, KIND: tl.constexpr, TOTAL: tl.constexpr, WS: tl.constexpr):
    _, result = attend(q, k, scale, N, KIND, WS, TOTAL)
    out.store([tl.program_id(0) * 128, 0], result.to(tl.float16))


def attention_case(kind, width=64, size=1.0, scale=0.18, tiles=TILES, total=tl.float32):
    def build(rng, **_):
        shape = tiles * ROWS, width
        q, k = (np.clip(normal(rng, shape, np.float32, size), -6e4, 6e4) for _ in range(2))
        blocks = {"q": (q, ROWS), "k": (k, 64), "out": (0 * q, ROWS)}
        named = {n: Tiled(a.astype(np.float16), (rows, width)) for n, (a, rows) in blocks.items()}
        return Problem((tiles,), named | {"scale": scale, "N": tiles * ROWS}, {"out": None})

    return Case(attention, build, {"KIND": kind, "TOTAL": total}, 8, 2)


@triton.jit
def after_attention(q, k, out, same_out, copy, N, HOW: tl.constexpr, WS: tl.constexpr):
    first, lanes = tl.program_id(0) * 128, tl.arange(0, 128)
    rows, old = first + lanes, tl.load(same_out + first + 10)
    total, result = attend(q, k, 0.18, N, "full", WS)
    total += tl.sum(result, 1)
    if HOW == "default_first":
        tl.store(out + first + lanes, -1.0)
        tl.store(same_out + rows, total, total > 4)
    if HOW == "default_last":
        tl.store(out + rows, total)
        tl.store(same_out + first + lanes, -1.0, lanes % 3 == 0)
    if HOW == "read_back":
        tl.store(out + rows, rows.to(tl.float32))
        tl.store(copy + rows, tl.load(same_out + rows) + total)
    if HOW == "in_place":
        tl.store(out + rows, total + old)


@triton.jit
def wide_product(a, b, K, WS: tl.constexpr):
    """Too large for four warps."""
    acc = tl.zeros((128, 256), tl.float32)
    for k in tl.range(0, K, 64, warp_specialize=WS):
        acc = tl.dot(a.load([tl.program_id(0) * 128, k]), b.load([0, k]).T, acc)
    return tl.max(acc, 1)


@triton.jit
def after_product(q, k, out, same_out, copy, N, HOW: tl.constexpr, WS: tl.constexpr):
    rows = tl.program_id(0) * 128 + tl.arange(0, 128)
    if HOW == "counts":
        code: tl.constexpr = "red.global.add.f32 [$1], 0f3F800000; mov.b32 $0, 0;"
        tl.inline_asm_elementwise(code, "=r,l", [out + rows], tl.int32, False, 1)
    if HOW == "asks_its_thread":
        thread = tl.inline_asm_elementwise("mov.u32 $0, %tid.x;", "=r,r", [rows], tl.int32, True, 1)
        tl.store(out + rows, thread.to(tl.float32))
    if HOW == "waits_for_the_grid":
        tl.extra.cuda.gdc_wait()
    if HOW == "row_before":
        tl.store(out + rows, rows.to(tl.float32))
        tl.store(copy + rows, tl.load(same_out + rows))
    best = wide_product(q, k, N, WS)
    if HOW == "row_after":
        tl.store(out + rows, rows.to(tl.float32))
        best += tl.load(same_out + rows)
    tl.store(copy + 256 + rows, best)


def epilogue_case(kernel, how):
    def build(rng, **_):
        rows, width = (256, 256) if kernel is after_product else (64, 64)
        q, k = (normal(rng, (TILES * ROWS, width)) for _ in range(2))
        out, copy = (normal(rng, 2 * TILES * ROWS, np.float32) for _ in range(2))
        named = {"q": Tiled(q, (ROWS, 64)), "k": Tiled(k, (rows, 64)), "out": out}
        named |= {"same_out": out[:], "copy": copy, "N": 256}
        return Problem((TILES,), named, {"out": None, "copy": None})

    return Case(kernel, build, {"HOW": how})


@triton.jit
def over_steps(a, b, state, same_state, flags, same_flags, STEPS, HOW: tl.constexpr):
    """`same_state` starts one step on. No loop has a mark."""
    at = tl.arange(0, 128)[:, None] * 64 + tl.arange(0, 64)[None, :]
    if HOW == "recurrence":
        for t in range(STEPS):
            update = tl.dot(a.load([t * 128, 0]), b.load([0, 0]))
            tl.store(same_state + t * 8192 + at, tl.load(state + t * 8192 + at) * 0.5 + update)
    if HOW == "layers":  # As if the tiles were dealt out, but over a grid of one.
        for t in range(tl.program_id(0), STEPS, tl.num_programs(0)):
            acc = tl.zeros((128, 64), tl.float32)
            for k in range(0, STEPS * 64, 64):
                left = tl.load(state + t * 8192 + at + k * tl.program_id(1)).to(tl.float16)
                acc = tl.dot(left, b.load([k, 0]), acc * 0.5)
            tl.store(same_state + t * 8192 + at, acc * 0.1)
    if HOW == "flags":  # Each trip sets the next one's flag.
        acc = tl.zeros((128, 64), tl.float32)
        for t in range(STEPS):
            acc = tl.dot(a.load([t * 128, 0]), b.load([0, 0]), acc * 0.5)
            if tl.load(flags + t) != 0:
                acc = tl.dot(a.load([0, 0]), b.load([t * 64, 0]), acc)
            tl.store(same_flags + t + 1, t % 2)
        tl.store(state + at, acc)
    if HOW == "table":  # The loader reads an entry that the kernel then clears.
        acc = tl.zeros((128, 64), tl.float32)
        for t in range(STEPS):
            row = tl.load(flags + t)
            tl.store(same_flags + t, 0)
            acc = tl.dot(a.load([row * 128, 0]), b.load([0, 0]), acc * 0.5)
        tl.store(state + at, acc)


def steps_case(how, steps=6):
    def build(rng, **_):
        a, b = normal(rng, (steps * 128, 64)), normal(rng, (steps * 64, 64))
        state = normal(rng, (steps + 1, 128, 64), np.float32)
        flags = rng.permutation(steps + 1).astype(np.int32) % steps
        named = {"a": Tiled(a, (128, 64)), "b": Tiled(b, (64, 64)), "state": state}
        named |= {"same_state": state[1:], "flags": flags, "same_flags": flags[:], "STEPS": steps}
        return Problem((1,), named, {"state": None, "flags": None})

    return Case(over_steps, build, {"HOW": how})


@triton.jit
def clears_its_input(a, b, same_a, out, STEPS, EARLY: tl.constexpr):
    at = tl.arange(0, 128)[:, None] * 64 + tl.arange(0, 64)[None, :]
    acc = tl.zeros((128, 64), tl.float32)
    for t in range(STEPS):
        tile = a.load([t * 128, 0])
        if EARLY:
            tl.store(same_a + t * 8192 + at, 0.0)
        acc = tl.dot(tile, b.load([0, 0]), acc)
        if not EARLY:
            tl.store(same_a + t * 8192 + at, 0.0)
    tl.store(out + at, acc)


def clearing_case(early, steps=6):
    def build(rng, **_):
        a, b = normal(rng, (steps * 128, 64)), normal(rng, (64, 64))
        named = {"a": Tiled(a, (128, 64)), "b": Tiled(b, (64, 64)), "same_a": a[:]}
        named |= {"out": np.zeros((128, 64), np.float32), "STEPS": steps}
        return Problem((1,), named, {"out": None, "a": None})

    return Case(clears_its_input, build, {"EARLY": early})


@triton.jit
def feeds_back(a, b, pointer, later, STEPS, HOW: tl.constexpr):
    """`pointer` is the array of `a`, and `later` starts some tiles on in it."""
    at = tl.arange(0, 128)[:, None] * 64 + tl.arange(0, 64)[None, :]
    for t in range(STEPS):
        tile = tl.load(pointer + t * 8192 + at) if HOW == "pointer" else a.load([t * 128, 0])
        tl.store(later + t * 8192 + at, tl.dot(tile, b.load([0, 0])) * 0.1)


def feedback_case(how, stages, steps=8):
    """Each tile is stored as few trips before its load as Triton's prefetching allows."""

    def build(rng, **_):
        a, b = normal(rng, ((steps + stages) * 128, 64)), normal(rng, (64, 64))
        named = {"a": Tiled(a, (128, 64)), "b": Tiled(b, (64, 64)), "pointer": a[:]}
        return Problem((1,), named | {"later": a[stages * 128 :], "STEPS": steps}, {"a": None})

    return Case(feeds_back, build, {"HOW": how}, num_stages=stages)


@triton.jit
def stores_its_state(a, b, state, following, STEPS):
    for t in range(STEPS):
        update = tl.dot(a.load([t * 128, 0]), b.load([0, 0]))
        following.store([t * 128, 0], (state.load([t * 128, 0]) * 0.5 + update).to(tl.float16))


@triton.jit
def clears_its_values(q, k, v, same_v, out, N):
    query, acc = q.load([0, 0]), tl.zeros((128, 128), tl.float32)
    at = tl.arange(0, 64)[:, None] * 128 + tl.arange(0, 128)[None, :]
    for n in range(0, N, 64):
        weights = tl.exp2(tl.dot(query, k.load([n, 0]).T) * 0.01)
        acc = tl.dot(weights.to(tl.float16), v.load([n, 0]), acc)
        tl.store(same_v + n * 128 + at, 0.0)
    out.store([0, 0], acc.to(tl.float16))


def clearing_attention_case():
    def build(rng, **_):
        rows = {"q": 128, "k": 64, "v": 64}
        named = {name: Tiled(normal(rng, (256, 128)), (n, 128)) for name, n in rows.items()}
        named |= {"same_v": named["v"].array[:], "out": Tiled(normal(rng, (128, 128)), (128, 128))}
        return Problem((1,), named | {"N": 256}, {"out": None, "v": None})

    return Case(clears_its_values, build, {}, 8)


AFTER_ATTENTION = ["default_first", "default_last", "read_back", "in_place"]
OVER_STEPS = ["recurrence", "layers", "flags", "table"]


@triton.jit
def stores_each_product(a, b, out, K, WS: tl.constexpr):
    for k in tl.range(0, K, 64, warp_specialize=WS):
        product = tl.dot(a.load([0, k]), b.load([0, k]).T)
        out.store([k * 4, 0], product.to(tl.float16))


def stores_each_product_case(warps, k=1024):
    """With one slot, the next tile lands as soon as this one is released."""

    def build(rng, **_):
        a, b = (rng.integers(-3, 4, (rows, k)).astype(np.float16) for rows in (256, 64))
        out = Tiled(np.zeros((k * 4, 64), np.float16), (256, 64))
        tiles = {"a": Tiled(a, (256, 64)), "b": Tiled(b, (64, 64)), "out": out}
        return Problem((1,), tiles | {"K": k}, {"out": None})

    return Case(stores_each_product, build, {}, warps, 1)


@triton.jit
def chained_dots(a, b, biases, out, trips, HOW: tl.constexpr, WS: tl.constexpr):
    rows = tl.arange(0, 64)
    acc, fixed = tl.zeros((64, 64), tl.float32), b.load([0, 0])
    for trip in tl.range(0, trips, warp_specialize=WS):
        left, turn = a.load([0, trip * 64]), (trip % 2).to(tl.float16)
        if HOW == "own_operand_twice":
            acc = tl.dot(left, fixed + turn, acc)
            acc = tl.load(biases + trip * 64 + rows)[:, None] * trip - acc
            acc = tl.dot(left + turn, fixed, acc)
            acc = tl.dot(left, fixed + turn, acc)
        else:
            acc = tl.dot(left, fixed, acc)
    if HOW == "cut_to_bf16":
        acc = tl.dot(a.load([0, 0]), fixed, acc)
        acc = (acc.to(tl.int32, bitcast=True) & -65536).to(tl.float32, bitcast=True)
    tl.store(out + rows[:, None] * 64 + rows, acc)


def chained_dots_case(how, trips=5):
    """Small integers, so that every sum is exact."""

    def build(rng, **_):
        a, b = (rng.integers(-1, 2, (64, n * 64)).astype(np.float16) for n in (trips, 1))
        biases, acc = rng.integers(-2, 3, (trips, 64, 1)).astype(np.float32), 0
        for trip, left in enumerate(np.split(a.astype(float), trips, 1)):
            if how == "own_operand_twice":
                acc = biases[trip] * trip - acc + (left + trip % 2) @ b
            else:
                acc = acc + left @ b * (1 if trip else 2)
        tiles = {"a": Tiled(a, (64, 64)), "b": Tiled(b, (64, 64)), "biases": biases}
        others = {"out": np.zeros((64, 64), np.float32), "trips": trips}
        return Problem((1,), tiles | others, {"out": acc})

    return Case(chained_dots, build, {"HOW": how})
