"""Kernels whose descriptors are made in their loops, or anew by each program."""

import numpy as np
import triton
import triton.language as tl

from tests.cases.model import Case, Problem, blank, normal, wide

PAGE = 64


@triton.jit
def page_at(pool, table, index):
    return tl.make_tensor_descriptor(
        pool + tl.load(table + index) * 8192, [128, 64], [64, 1], [64, 64]
    )


@triton.jit
def paged(q, pool, table, out, pages, HOW: tl.constexpr, WS: tl.constexpr):
    """Each page has two halves."""
    at = tl.arange(0, 128)[:, None] * 64 + tl.arange(0, 64)[None, :]
    query, acc = tl.load(q + at), tl.zeros((128, 64), tl.float32)
    page = page_at(pool, table, 0)
    for i in tl.range(0, pages, warp_specialize=WS):
        if HOW == "every_trip" or HOW == "second_ring_sometimes" or HOW == "both_sides":
            page = page_at(pool, table, i)
        if HOW == "now_and_then" and i % 3 == 2:
            page = page_at(pool, table, i)
        if HOW == "a_trip_ahead":
            following = page_at(pool, table, i + 1)
        if HOW == "under_a_branch":
            if i % 4 != 1:
                acc = tl.dot(query, page_at(pool, table, i).load([0, 0]).T, acc)
        else:
            acc = tl.dot(query, page.load([0, 0]).T, acc)
        if HOW == "second_ring_sometimes" and i % 5 == 0:
            acc = tl.dot(query, page.load([64, 0]).T, acc)
        if HOW == "both_sides":  # What a while loop loads is the consumer's.
            j = i % 5
            while j < 1:
                acc += tl.sum(page.load([64, 0]).to(tl.float32), 0)[None, :]
                j += 1
        if HOW == "a_trip_ahead":
            page = following
    tl.store(out + at, acc)


def halves_read(how, pages):
    if how == "now_and_then":
        return [(max(i - (i + 1) % 3, 0), 0) for i in range(pages)]
    first = [(i, 0) for i in range(pages) if how != "under_a_branch" or i % 4 != 1]
    return first + [(i, 1) for i in range(0, pages, 5) if how == "second_ring_sometimes"]


def paged_problem(rng, HOW, pages=13):
    q, pool = normal(rng, (128, 64)), normal(rng, (pages + 1, 2, PAGE, 64))
    table = rng.permutation(pages + 1).astype(np.int32)
    total = sum(
        (wide(pool[table[i], half]) for i, half in halves_read(HOW, pages)),
        np.zeros((PAGE, 64)),
    )
    named = {"q": q, "pool": pool, "table": table, "out": blank((128, 64), np.float32)}
    sums = wide(pool[table[:pages:5], 1]).sum((0, 1)) * (HOW == "both_sides")
    return Problem((1,), named | {"pages": pages}, {"out": wide(q) @ total.T + sums})


@triton.jit
def grouped(a, b, c, sizes, groups, K, HOW: tl.constexpr, WS: tl.constexpr):
    """`sizes` has each group's first row, its rows, and its depth. `c` may be added to."""
    flat: tl.constexpr = HOW == "flat"
    for g in tl.range(
        tl.program_id(0), groups, tl.num_programs(0), flatten=flat, warp_specialize=WS
    ):
        first, rows = tl.load(sizes + 3 * g), tl.load(sizes + 3 * g + 1)
        depth = K if flat else tl.load(sizes + 3 * g + 2)
        start = a + first * K
        if HOW == "from_addresses":  # As from a table of pointers, which may point anywhere.
            start = (a.to(tl.int64) + first * K * 2).to(tl.pointer_type(tl.float16))
        left = tl.make_tensor_descriptor(start, [rows, K], [K, 1], [128, 64])
        right = tl.make_tensor_descriptor(b + g * 64 * K, [64, K], [K, 1], [64, 64])
        result = tl.make_tensor_descriptor(c + first * 64, [rows, 64], [64, 1], [128, 64])
        acc = tl.zeros((128, 64), tl.float32)
        for k in range(0, depth, 64):
            acc = tl.dot(left.load([0, k]), right.load([0, k]).T, acc)
        if HOW == "accumulates":
            acc += result.load([0, 0])
        result.store([0, 0], acc.to(tl.float16))


def grouped_problem(rng, HOW, groups=11, k=256):
    rows = rng.integers(1, 129, groups)
    depths = np.resize([k, 0, 0, 64, 64, 0, 64, k], groups) if HOW != "flat" else [k] * groups
    firsts = np.cumsum(rows) - rows
    a, b, c = (
        normal(rng, (rows.sum(), k)),
        normal(rng, (groups, 64, k)),
        normal(rng, (rows.sum(), 64)),
    )
    products = [
        wide(a[first : first + count, :depth]) @ wide(b[g, :, :depth]).T
        for g, (first, count, depth) in enumerate(zip(firsts, rows, depths, strict=True))
    ]
    sizes = np.stack([firsts, rows, depths], 1).astype(np.int32)
    named = {"a": a, "b": b, "c": c, "sizes": sizes, "groups": groups, "K": k}
    return Problem((2,), named, {"c": np.concatenate(products) + wide(c) * (HOW == "accumulates")})


@triton.jit
def by_heads(q, k, v, out, lengths, N, HOW: tl.constexpr, WS: tl.constexpr):
    """Attention, with descriptors of one head. Rows past its length are read as zeros."""
    head, first = tl.program_id(1), tl.program_id(0) * 128
    length = tl.load(lengths + head) if HOW == "from_memory" else N
    start = head * N * 64
    queries = tl.make_tensor_descriptor(q + start, [length, 64], [64, 1], [128, 64])
    keys = tl.make_tensor_descriptor(k + start, [length, 64], [64, 1], [64, 64])
    values = tl.make_tensor_descriptor(v + start, [length, 64], [64, 1], [64, 64])
    results = tl.make_tensor_descriptor(out + start, [length, 64], [64, 1], [128, 64])
    if HOW == "in_place":
        queries = results
    query, total = queries.load([first, 0]), tl.zeros((128,), tl.float32)
    acc = tl.zeros((128, 64), tl.float32)
    for n in tl.range(0, N, 64, warp_specialize=WS):
        weights = tl.exp2(tl.dot(query, keys.load([n, 0]).T) * 0.1)
        total += tl.sum(weights, 1)
        acc = tl.dot(weights.to(tl.float16), values.load([n, 0]), acc)
    results.store([first, 0], (acc / total[:, None]).to(tl.float16))


def heads_problem(rng, HOW, heads=3, n=256):
    q, k, v, out = (normal(rng, (heads, n, 64)) for _ in range(4))
    q = out.copy() if HOW == "in_place" else q
    lengths = rng.integers(1, n, heads) if HOW == "from_memory" else np.full(heads, n)
    inside = (np.arange(n) < lengths[:, None])[..., None]
    weights = np.exp2(wide(q * inside) @ wide(k * inside).swapaxes(1, 2) * 0.1)
    result = weights @ wide(v * inside) / weights.sum(2, keepdims=True)
    named = {"q": q, "k": k, "v": v, "out": out, "lengths": lengths.astype(np.int32), "N": n}
    return Problem((n // 128, heads), named, {"out": np.where(inside, result, wide(out))})


PAGED = [
    "every_trip",
    "second_ring_sometimes",
    "now_and_then",
    "under_a_branch",
    "a_trip_ahead",
    "both_sides",
]
CASES = {
    **{f"paged_{how}": Case(paged, paged_problem, {"HOW": how}) for how in PAGED},
    **{
        f"grouped_{how}": Case(grouped, grouped_problem, {"HOW": how})
        for how in ("nested", "flat", "accumulates", "from_addresses")
    },
    **{
        f"heads_{how}": Case(by_heads, heads_problem, {"HOW": how}, 8, 4)
        for how in ("from_ids", "from_memory", "in_place")
    },
}
