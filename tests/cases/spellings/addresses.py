"""Ways to say where a tile lies."""

import triton
import triton.language as tl

from tests.cases.spellings.frame import add, begin, write


@triton.jit
def moving_pointers(a, out, M, K, stride, shift, WS: tl.constexpr):
    rows, ks, acc = begin()
    at = a + shift + rows[:, None] * stride + ks[None, :]
    for k in tl.range(0, K, 32, warp_specialize=WS):
        acc = add(acc, tl.load(at, (rows[:, None] < M) & (ks[None, :] < K - k), 0.0))
        at += 32
    write(out, acc, rows, M)


@triton.jit
def fresh_offsets_of_64_bits(a, out, M, K, stride, lift, WS: tl.constexpr):
    rows, ks, acc = begin()
    for k in tl.range(0, K, 32, warp_specialize=WS):
        offsets = (rows.to(tl.int64) + lift)[:, None] * stride + (k + ks)[None, :]
        acc = add(acc, tl.load(a + offsets, rows[:, None] < M))
    write(out, acc, rows, M)


@triton.jit
def rows_aligned_to_four_bytes(a, out, M, K, any_stride, WS: tl.constexpr):
    rows, ks, acc = begin()
    for k in tl.range(0, K, 32, warp_specialize=WS):
        at = a + rows[:, None] * (2 * any_stride) + (k + ks)[None, :]
        acc = add(acc, tl.load(at, rows[:, None] < M, 0.0))
    write(out, acc, rows, M)


@triton.jit
def carried_offsets_that_wrap(a, out, M, K, stride, lift, low, WS: tl.constexpr):
    rows, ks, acc = begin()
    offsets = (rows + lift)[:, None] * stride + ks[None, :]
    for _ in tl.range(0, tl.cdiv(K, 32), warp_specialize=WS):
        acc = add(acc, tl.load(a + offsets, rows[:, None] >= low, 0.0))
        offsets += 32
    write(out, acc, rows, M)


@triton.jit
def contiguous_rows(a, out, M, K, stride, WS: tl.constexpr):
    rows, ks, acc = begin()
    for k in tl.range(0, K, 32, warp_specialize=WS):
        tile = tl.load(a + rows[:, None] + ks[None, :] * stride, ks[None, :] < K - k, 0.0)
        acc = add(acc, tile)
        a += 32 * stride
    write(out, acc, rows, M)


@triton.jit
def steps_from_memory(a, out, table, M, K, stride, WS: tl.constexpr):
    rows, ks, acc = begin()
    at = a + rows[:, None] * stride + ks[None, :]
    for trip in tl.range(0, K // 32, warp_specialize=WS):
        acc = add(acc, tl.load(at, rows[:, None] < M, 0.0))
        at += (tl.load(table + trip) % 4 - 1) * 32
    write(out, acc, rows, M)


@triton.jit
def pointers_into_the_next_loop(a, out, M, K, stride, WS: tl.constexpr):
    rows, ks, acc = begin()
    at = a + rows[:, None] * stride + ks[None, :]
    for _ in tl.range(0, K // 64, warp_specialize=WS):
        acc = add(acc, tl.load(at, rows[:, None] < M, 0.0))
        at += 32
    for k in tl.range(K // 64 * 32, K, 32, warp_specialize=WS):
        acc = add(acc, tl.load(at, (rows[:, None] < M) & (k + ks[None, :] < K), 0.0))
        at += 32
    write(out, acc, rows, M)


@triton.jit
def block_pointers(a, out, M, K, stride, WS: tl.constexpr):
    _, _, acc = begin()
    first = tl.program_id(0) * 64
    block = tl.make_block_ptr(a, (M, K), (stride, 1), (first, 0), (64, 32), (1, 0))
    for _k in tl.range(0, K, 32, warp_specialize=WS):
        acc = add(acc, tl.load(block, boundary_check=(0, 1), padding_option="zero"))
        block = tl.advance(block, (0, 32))
    result = tl.make_block_ptr(out, (M, 32), (48, 1), (first, 0), (64, 32), (1, 0))
    tl.store(result, acc.to(tl.float16), boundary_check=(0,))


@triton.jit
def all_from_memory(a, out, table, K, WS: tl.constexpr):
    rows, ks, acc = begin()
    own = table + tl.program_id(0)
    base, stride, bound = tl.load(own) * 64, tl.load(own + 2) * 16 - 64, tl.load(own + 3) * 9
    for k in tl.range(0, K, 32, warp_specialize=WS):
        at = a + base + rows[:, None] * stride + (k + ks)[None, :]
        acc = add(acc, tl.load(at, rows[:, None] < bound, 0.0))
    write(out, acc, rows, 128)


@triton.jit
def sequences_of_any_length(a, out, starts, stride, WS: tl.constexpr):
    rows, ks, acc = begin()
    first = tl.load(starts + tl.program_id(0))
    length = tl.load(starts + tl.program_id(0) + 1) - first
    for n in tl.range(0, length, 64, warp_specialize=WS):
        own = n + tl.arange(0, 64)
        at = a + (first + own)[:, None] * stride + ks[None, :]
        acc = add(acc, tl.load(at, own[:, None] < length, 0.0))
    write(out, acc, rows, 128)


@triton.jit
def one_stage_and_an_early_return(a, out, M, K, stride, WS: tl.constexpr):
    if tl.program_id(0) * 64 >= M:
        return
    rows, ks, acc = begin()
    for k in tl.range(0, K, 32, num_stages=1, warp_specialize=WS):
        acc = add(acc, tl.load(a + rows[:, None] * stride + (k + ks)[None, :]))
    write(out, acc, rows, M)


@triton.jit
def with_cache_hints(a, out, K, stride, WS: tl.constexpr):
    rows, ks, acc = begin()
    for k in tl.range(0, K, 32, warp_specialize=WS):
        at = a + rows[:, None] * stride + (k + ks)[None, :]
        acc = add(acc, tl.load(at, cache_modifier=".cg"))
        acc = add(acc, tl.load(at + 32, eviction_policy="evict_last"))
    write(out, acc, rows, 128)
