"""Masks on loads and stores, and what the hidden elements become."""

import triton
import triton.language as tl

from tests.cases.spellings.frame import add, begin, product, write


@triton.jit
def bounds_the_other_way_round(a, out, M, any_K, stride, WS: tl.constexpr):
    rows, ks, acc = begin()
    for k in tl.range(0, any_K, 32, warp_specialize=WS):
        mask = (rows[:, None] <= M - 1) & (any_K > k + ks[None, :])
        acc = add(acc, tl.load(a + rows[:, None] * stride + (k + ks)[None, :], mask, 0.0))
    write(out, acc, rows, 128)


@triton.jit
def both_bounds_and_a_condition(a, out, M, K, stride, low, WS: tl.constexpr):
    rows, ks, acc = begin()
    for k in tl.range(0, K, 32, warp_specialize=WS):
        mask = (rows[:, None] >= low) & (rows[:, None] < M) & (k != 32)
        acc = add(acc, tl.load(a + rows[:, None] * stride + (k + ks)[None, :], mask, 0.0))
    write(out, acc, rows, 128)


@triton.jit
def triangle(a, out, K, stride, WS: tl.constexpr):
    rows, ks, acc = begin()
    for k in tl.range(0, K, 32, warp_specialize=WS):
        mask = rows[:, None] >= (k + ks)[None, :]
        acc = add(acc, tl.load(a + rows[:, None] * stride + (k + ks)[None, :], mask, 0.0))
    write(out, acc, rows, 128)


@triton.jit
def ones_behind_the_mask(a, out, M, K, stride, WS: tl.constexpr):
    rows, ks, acc = begin()
    for k in tl.range(0, K, 32, warp_specialize=WS):
        mask = (rows[:, None] < M) & (ks[None, :] < K - k)
        acc = add(acc, tl.load(a + rows[:, None] * stride + (k + ks)[None, :], mask, 1.0))
    write(out, acc, rows, 128)


@triton.jit
def infinity_and_negative_zero(a, b, out, M, K, stride, WS: tl.constexpr):
    rows, ks, acc = begin()
    negative_zero = tl.zeros((64, 32), tl.float32) * -1.0  # Triton reads the literal as 0.0.
    for k in tl.range(0, K, 32, num_stages=1, warp_specialize=WS):
        at, mask = rows[:, None] * stride + (k + ks)[None, :], rows[:, None] < M
        floored = tl.maximum(tl.load(a + at, mask, float("-inf")).to(tl.float32), -3.0)
        is_negative = 1.0 / tl.load(b + at, mask, negative_zero).to(tl.float32) < 0
        acc = add(acc, tl.where(is_negative, floored, 1.0).to(tl.float16))
    write(out, acc, rows, 128)


@triton.jit
def store_within_two_bounds(a, out, M, K, any_K, stride, shift, WS: tl.constexpr):
    rows, ks, result = product(a, K, WS)
    mask = (rows[:, None] < M) & (ks[None, :] < any_K - 64)
    tl.store(out + shift + rows[:, None] * stride + ks[None, :], result, mask)


@triton.jit
def store_from_a_lower_bound(a, out, M, K, stride, low, WS: tl.constexpr):
    rows, ks, result = product(a, K, WS)
    mask = (rows[:, None] >= low) & (rows[:, None] < M)
    tl.store(out + rows[:, None] * stride + ks[None, :], result, mask)


@triton.jit
def store_to_wrapped_rows(a, out, M, K, stride, WS: tl.constexpr):
    rows, ks, result = product(a, K, WS)
    tl.store(out + (rows % M)[:, None] * stride + ks[None, :], result, rows[:, None] < M)
