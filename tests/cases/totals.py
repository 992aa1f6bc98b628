"""Products that keep a running reduction beside their sum, and softmax in its usual spellings."""

import numpy as np
import triton
import triton.language as tl

from tests.cases.model import Case, Problem, Tiled, blank, normal, wide

SIDE, BK = 128, 64


@triton.jit
def operand_rows(total, x, product, gate):
    return total + tl.sum(x.to(tl.float32), 1)


@triton.jit
def operand_columns(total, x, product, gate):
    return total + tl.sum(x.T.to(tl.float32), 0)


@triton.jit
def rows(total, x, product, gate):
    return tl.sum(product, 1) + total


@triton.jit
def columns(total, x, product, gate):
    return total + tl.sum(product, 0)


@triton.jit
def peaks(total, x, product, gate):
    return tl.maximum(total, tl.max(product - 1000, 0))


@triton.jit
def counts(total, x, product, gate):
    return total + tl.sum((product > 0).to(tl.int32), 1)


@triton.jit
def least(total, x, product, gate):
    return tl.minimum(total, tl.min(product.to(tl.int32) + 1000, 1))


@triton.jit
def everything(total, x, product, gate):
    return total + tl.sum(tl.abs(product))


@triton.jit
def gated_rows(total, x, product, gate):
    return gate * total + tl.sum(tl.exp2(tl.clamp(product, 0.0, 3.0)), 1)


@triton.jit
def gated_columns(total, x, product, gate):
    return total * gate + tl.sum(tl.where(x.T > 0, tl.exp2(x.T.to(tl.float32)), 0), 0)


@triton.jit
def gated_everything(total, x, product, gate):
    return total * gate + tl.sum(tl.exp2(tl.clamp(product, 0.0, 2.0)))


@triton.jit
def gated_signs(total, x, product, gate):
    return total * gate + tl.sum(product, 1)


@triton.jit
def times(left, right):
    return left * right


@triton.jit
def products(total, x, product, gate):
    """Each row's product is 1 or -1, but that of one thread's columns overflows in four trips."""
    sizes = tl.where(tl.arange(0, 128) // 2 % 2 == 0, 2.0, 0.5)
    return total * tl.reduce(tl.where(product > 0, sizes, -sizes), 1, times)


@triton.jit
def read_twice(total, x, product, gate):
    return total + tl.sum(tl.where(product > total[:, None], product, 0), 1)


@triton.jit
def other_op(total, x, product, gate):
    return tl.maximum(total, tl.sum(product, 1))


IN_NUMPY = {
    operand_rows: lambda total, x, product, gate: total + x.sum(1),
    operand_columns: lambda total, x, product, gate: total + x.sum(1),
    rows: lambda total, x, product, gate: total + product.sum(1),
    columns: lambda total, x, product, gate: total + product.sum(0),
    peaks: lambda total, x, product, gate: np.maximum(total, product.max(0) - 1000),
    counts: lambda total, x, product, gate: total + (product > 0).sum(1),
    least: lambda total, x, product, gate: np.minimum(total, product.min(1) + 1000),
    everything: lambda total, x, product, gate: total + np.abs(product).sum(),
    gated_rows: lambda total, x, product, gate: total * gate + (2 ** product.clip(0, 3)).sum(1),
    gated_columns: lambda total, x, product, gate: total * gate + (2**x * (x > 0)).sum(1),
    gated_everything: lambda total, x, product, gate: (
        total * gate + (2 ** product.clip(0, 2)).sum()
    ),
    gated_signs: lambda total, x, product, gate: total * gate + product.sum(1),
    products: lambda total, x, product, gate: total * np.where(product > 0, 1, -1).prod(1),
    read_twice: lambda total, x, product, gate: (
        total + np.where(product > total[:, None], product, 0).sum(1)
    ),
    other_op: lambda total, x, product, gate: np.maximum(total, product.sum(1)),
}


@triton.jit
def totals(
    a, b, starts, gates, out, last, K, UPDATE: tl.constexpr, WIDTH: tl.constexpr, WS: tl.constexpr
):
    lanes = tl.arange(0, WIDTH) if WIDTH > 1 else 0
    total, product = tl.load(starts + lanes), tl.zeros((128, 128), tl.float32)
    for k in tl.range(0, K, 64, warp_specialize=WS):
        x = a.load([0, k])
        product = tl.dot(x, b.load([0, k]).T)
        total = UPDATE(total, x, product, tl.load(gates + k + lanes))
    last.store([0, 0], product.to(tl.float16))
    tl.store(out + lanes, total)


def total_problem(rng, UPDATE, WIDTH, trips=5):
    """All values are small integers, so every order gives the same bits."""
    a, b = (rng.integers(-3, 4, (SIDE, 5 * BK)).astype(np.float16) for _ in range(2))
    dtype = np.int32 if UPDATE in (counts, least) else np.float32
    starts = (rng.integers(-90, 90, WIDTH) + {peaks: -900, least: 900}.get(UPDATE, 0)).astype(dtype)
    gates, total = rng.integers(-2, 3, 5 * BK + SIDE).astype(np.float32), wide(starts)
    for k in range(0, trips * BK, BK):
        x, y = wide(a[:, k : k + BK]), wide(b[:, k : k + BK])
        total = IN_NUMPY[UPDATE](total, x, x @ y.T, gates[k : k + WIDTH])
    arguments = {"a": Tiled(a, (SIDE, BK)), "b": Tiled(b, (SIDE, BK)), "starts": starts}
    arguments |= {"gates": gates, "out": blank(WIDTH, dtype)}
    arguments |= {"last": Tiled(blank((SIDE, SIDE)), (SIDE, SIDE)), "K": trips * BK}
    return Problem((1,), arguments, {"out": total})


TOTALS = {
    f"{update.__name__}-{warps}": Case(
        totals,
        total_problem,
        {"UPDATE": update, "WIDTH": 1 if update in (everything, gated_everything) else SIDE},
        num_warps=warps,
    )
    for update in IN_NUMPY
    for warps in (4, 8)
}


@triton.jit
def total_as_factor(a, b, out, K, WS: tl.constexpr):
    first, second = tl.zeros((128,), tl.float32), tl.zeros((128,), tl.float32)
    for k in tl.range(0, K, 64, warp_specialize=WS):
        first += tl.sum(tl.dot(a.load([0, k]), b.load([0, k]).T), 1)
    for k in tl.range(0, K, 64, warp_specialize=WS):
        second = second * first + tl.sum(tl.exp(tl.dot(a.load([0, k]), b.load([0, k]).T)), 1)
    tl.store(out + tl.arange(0, 128), second)


def factor_problem(rng):
    a, b = (normal(rng, (SIDE, 2 * BK), scale=0.1) for _ in range(2))
    early, late = (wide(a[:, k : k + BK]) @ wide(b[:, k : k + BK]).T for k in (0, BK))
    expected = np.exp(early).sum(1) * (early + late).sum(1) + np.exp(late).sum(1)
    arguments = {"a": Tiled(a, (SIDE, BK)), "b": Tiled(b, (SIDE, BK))}
    return Problem(
        (1,), arguments | {"out": blank(SIDE, np.float32), "K": 2 * BK}, {"out": expected}
    )


TOTAL_AS_FACTOR = Case(total_as_factor, factor_problem, {}, num_warps=8)


@triton.jit
def guarded(scores, peak):
    peak = tl.maximum(peak, tl.max(scores, 1))
    peak = tl.where(peak > float("-inf"), peak, 0.0)
    return tl.exp(scores - peak[:, None]), peak


@triton.jit
def scaled(scores, peak):
    scores *= 0.75
    peak = tl.maximum(peak, tl.max(scores, 1))
    return tl.exp(scores - peak[:, None]), peak


@triton.jit
def masked_late(scores, peak):
    peak = tl.maximum(peak, tl.max(scores, 1))
    return tl.exp(tl.where(scores < 0, scores, float("-inf")) - peak[:, None]), peak


@triton.jit
def doubled(scores, peak):
    peak = tl.maximum(peak, tl.max(scores, 1))
    return tl.exp(scores - 2 * peak[:, None]), peak


@triton.jit
def across(scores, peak):
    return tl.exp(scores - tl.max(scores, 0)[:, None]), peak


@triton.jit
def shifted(scores, peak):
    peak = tl.maximum(peak, tl.max(scores, 1))
    return tl.exp(scores - (peak + 95)[:, None]), peak


@triton.jit
def less_a_sum(scores, peak):
    peak = tl.sum(tl.abs(scores), 1) * 0.04
    return tl.exp(scores - peak[:, None]), peak


@triton.jit
def last_weights(a, b, out, K, WEIGH: tl.constexpr, WS: tl.constexpr):
    peak, weights = tl.full((128,), float("-inf"), tl.float32), tl.zeros((128, 128), tl.float32)
    for k in tl.range(0, K, 64, warp_specialize=WS):
        latest, peak = WEIGH(tl.dot(a.load([0, k]), b.load([0, k]).T), peak)
        weights = tl.where(k <= 192, latest, weights)  # Or LLVM computes them after the loop.
    lanes = tl.arange(0, 128)
    tl.store(out + lanes[:, None] * 128 + lanes[None, :], weights)


def weights_problem(rng, WEIGH):
    """The scores of a row lie so far apart that some weights are subnormal."""
    a, b = (normal(rng, (SIDE, 4 * BK), scale=2.0) for _ in range(2))
    scores = [wide(x) @ wide(y).T for x, y in zip(np.hsplit(a, 4), np.hsplit(b, 4), strict=True)]
    peaks = np.max(scores, (0, 2))[:, None]
    exponents = {
        guarded: scores[-1] - peaks,
        scaled: (scores[-1] - peaks) * 0.75,
        masked_late: np.where(scores[-1] < 0, scores[-1], -np.inf) - peaks,
        doubled: scores[-1] - 2 * peaks,
        across: scores[-1] - scores[-1].max(0)[:, None],
        shifted: scores[-1] - peaks - 95,
        less_a_sum: scores[-1] - np.abs(scores[-1]).sum(1, keepdims=True) * 0.04,
    }
    arguments = {"a": Tiled(a, (SIDE, BK)), "b": Tiled(b, (SIDE, BK))}
    arguments |= {"out": blank((SIDE, SIDE), np.float32), "K": 4 * BK}
    return Problem((1,), arguments, {"out": np.exp(exponents[WEIGH])})


WEIGHTS = {
    weigh.__name__: Case(last_weights, weights_problem, {"WEIGH": weigh})
    for weigh in (guarded, scaled, masked_late, doubled, across, shifted, less_a_sum)
}
