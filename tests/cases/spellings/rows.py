"""Rows that do not simply count up: wrapped, clamped, paged and gathered."""

import triton
import triton.language as tl

from tests.cases.spellings.frame import add, begin, write


@triton.jit
def sum_over(a, places, K, stride, WS: tl.constexpr):
    _, ks, acc = begin()
    at = a + places[:, None] * stride + ks[None, :]
    for k in tl.range(0, K, 32, warp_specialize=WS):
        acc = add(acc, tl.load(at, ks[None, :] < K - k, 0.0))
        at += 32
    return acc


@triton.jit
def wrapped_and_hidden(a, out, M, K, stride, WS: tl.constexpr):
    rows, _, _ = begin()
    write(out, sum_over(a, rows % M, K, stride, WS), rows, M)


@triton.jit
def wrapped_and_stored(a, out, M, K, stride, WS: tl.constexpr):
    rows, ks, _ = begin()
    tl.store(out + rows[:, None] * 32 + ks[None, :], sum_over(a, rows % M, K, stride, WS))


@triton.jit
def clamped_and_summed(a, out, M, K, stride, WS: tl.constexpr):
    rows, _, _ = begin()
    acc = sum_over(a, tl.where(rows < M, rows, 0), K, stride, WS)
    write(out, acc + tl.sum(acc, 0)[None, :], rows, M)


@triton.jit
def clamped_under_another_bound(a, out, M, K, stride, WS: tl.constexpr):
    rows, _, _ = begin()
    write(out, sum_over(a, tl.minimum(rows, M - 1), K, stride, WS), rows, M + 5)


@triton.jit
def wrapped_under_a_reduced_bound(a, out, table, M, K, stride, WS: tl.constexpr):
    rows, ks, _ = begin()
    live = rows < M + tl.max(tl.load(table + tl.arange(0, 4))[None, :], 1)
    acc = sum_over(a, rows % M, K, stride, WS)
    tl.store(out + rows[:, None] * 32 + ks[None, :], acc, live[:, None])


@triton.jit
def wrapped_under_bounds_of_two_signs(a, b, out, M, K, stride, WS: tl.constexpr):
    rows, _, _ = begin()
    acc, bound = sum_over(a, rows % M, K, stride, WS), M - 100
    write(out, acc, rows, bound)
    write(b, acc, rows.to(tl.uint32), bound.to(tl.uint32))


@triton.jit
def gathered(a, out, table, M, K, stride, WS: tl.constexpr):
    rows, _, _ = begin()
    write(out, sum_over(a, tl.load(table + rows, rows < M, 0), K, stride, WS), rows, M)


@triton.jit
def sum_of_pages(a, out, table, M, stride, page, WS: tl.constexpr):
    rows, ks, acc = begin()
    for n in tl.range(0, M, 64, warp_specialize=WS):
        own = n + tl.arange(0, 64)
        places = tl.load(table + own // page, own < M, 0) * page + own % page
        acc = add(acc, tl.load(a + places[:, None] * stride + ks[None, :], own[:, None] < M, 0.0))
    write(out, acc, rows, 128)


@triton.jit
def pages_of_two_tiles(a, out, table, M, stride, WS: tl.constexpr):
    sum_of_pages(a, out, table, M, stride, 128, WS)


@triton.jit
def pages_of_a_few_rows(a, out, table, M, stride, WS: tl.constexpr):
    sum_of_pages(a, out, table, M, stride, 4, WS)


@triton.jit
def pages_of_any_size(a, out, table, M, stride, page, WS: tl.constexpr):
    sum_of_pages(a, out, table, M, stride, page, WS)


@triton.jit
def a_page_for_each_tile(a, out, table, M, stride, WS: tl.constexpr):
    rows, ks, acc = begin()
    lanes = tl.arange(0, 64)
    for n in tl.range(0, M, 64, warp_specialize=WS):
        page = a + tl.load(table + n // 64).to(tl.int64) * 64 * stride
        tile = tl.load(page + lanes[:, None] * stride + ks[None, :], lanes[:, None] < M - n, 0.0)
        acc = add(acc, tile)
    write(out, acc, rows, 128)
