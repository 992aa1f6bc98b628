"""Kernels with one fault each. With CURED, each is as its finding's cure would have it."""

import triton
import triton.language as tl


@triton.jit
def tile(pointer, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    return pointer + tl.arange(0, ROWS)[:, None] * COLUMNS + tl.arange(0, COLUMNS)[None, :]


@triton.jit
def turned_tile(pointer, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    return pointer + tl.arange(0, ROWS)[:, None] + tl.arange(0, COLUMNS)[None, :] * ROWS


@triton.jit
def mirrored(x, y, n, CURED: tl.constexpr):
    i = tl.arange(0, 512)
    if CURED:
        total = tl.load(x + i % 8 * 64 + i // 8 % 8 * 8 + i // 64) + tl.load(x + i)
    else:
        cube = tl.load(x + i).reshape(8, 8, 8)
        total = (tl.permute(cube, (2, 1, 0)) + cube).reshape(512)
    tl.store(y + i, total)


@triton.jit
def symmetrized(x, y, n, CURED: tl.constexpr):
    square = tl.load(tile(x, 64, 64))
    turned = tl.load(tile(x + 4096, 64, 64)) if CURED else square.T
    tl.store(tile(y, 64, 64), square + turned)


@triton.jit
def column_major(x, y, n, CURED: tl.constexpr):
    tl.store(tile(y, 64, 64) if CURED else turned_tile(y, 64, 64), tl.load(tile(x, 64, 64)))


@triton.jit
def unaligned(x, y, n, CURED: tl.constexpr):
    start, i = tl.program_id(0) * n, tl.arange(0, 2048)
    if CURED:
        start = tl.multiple_of(start, 16)
    tl.store(y + start + i, tl.load(x + i))


@triton.jit
def strided(x, y, n, CURED: tl.constexpr):
    i = tl.arange(0, 2048)
    tl.store(y + i * (1 if CURED else n), tl.load(x + i))


@triton.jit
def wrapped(x, y, n, CURED: tl.constexpr):
    i = tl.arange(0, 2048)
    at = (i + tl.program_id(0) * 2048) % n
    if CURED:
        at = tl.max_contiguous(tl.multiple_of(at, 4), 4)
    tl.store(y + at, tl.load(x + i))


@triton.jit
def scattered(x, y, n, CURED: tl.constexpr):
    i = tl.arange(0, 2048)
    tl.store(y + tl.load(x + i), tl.load(x + 2048 + i))


@triton.jit
def widened(x, y, n, CURED: tl.constexpr):
    columns = tl.arange(0, 128)
    if CURED:
        columns = tl.max_contiguous(columns, 4)
    at = tl.arange(0, 32)[:, None] * 1024 + columns[None, :]
    tl.store(y + at, tl.load(x + at).to(tl.float32))


@triton.jit
def maxima(x, y, n, CURED: tl.constexpr):
    i = tl.arange(0, 1024)
    if CURED:
        i = tl.max_contiguous(i, 1)
    tl.atomic_max(y + i, tl.load(x + i).to(tl.int32))


@triton.jit
def split_halves(x, y, n, CURED: tl.constexpr):
    if CURED:
        at = x + tl.arange(0, 32)[:, None] * 128 + tl.arange(0, 64)[None, :]
        left, right = tl.load(at), tl.load(at + 64)
    else:
        left, right = tl.load(tile(x, 32, 128)).reshape(32, 2, 64).permute(0, 2, 1).split()
    tl.store(tile(y, 32, 64), left * right)


@triton.jit
def joined_halves(x, y, n, CURED: tl.constexpr):
    left = tl.load(tile(x, 32, 64))
    if CURED:
        at = y + tl.arange(0, 32)[:, None] * 128 + tl.arange(0, 64)[None, :]
        tl.store(at, left)
        tl.store(at + 64, left * left)
    else:
        tl.store(tile(y, 32, 128), tl.join(left, left * left).permute(0, 2, 1).reshape(32, 128))


@triton.jit
def interleaved(x, y, n, CURED: tl.constexpr):
    i = tl.arange(0, 2048)
    if CURED:
        i = tl.max_contiguous(i, 4)
    even = tl.load(x + i)
    tl.store(y + tl.arange(0, 4096), tl.interleave(even, even * even))


@triton.jit
def deinterleaved(x, y, n, CURED: tl.constexpr):
    i = tl.arange(0, 2048)
    if CURED:
        i = tl.max_contiguous(i, 4)
    even, odd = tl.load(x + tl.arange(0, 4096)).reshape(2048, 2).split()
    tl.store(y + i, even * odd)


@triton.jit
def weighted_rows(x, y, n, CURED: tl.constexpr):
    k = 0
    while k < n:
        at = y + k * 512 + tl.arange(0, 512)[None, :]
        weights = tl.load(tl.broadcast_to(at, (8, 512)) if CURED else at)
        rows = tile(x + k * 4096, 8, 512)
        tl.store(rows, tl.load(rows) * weights)
        k += 1


@triton.jit
def turned_keys(x, y, n, CURED: tl.constexpr):
    query, total = tl.load(tile(x, 64, 64)), tl.zeros((64, 64), tl.float32)
    for k in range(n):
        at = y + k * 4096
        keys = tl.load(turned_tile(at, 64, 64)) if CURED else tl.load(tile(at, 64, 64)).T
        total += tl.exp2(tl.dot(query, keys))
    tl.store(tile(y, 64, 64), total)


@triton.jit
def stored_products(x, y, n, CURED: tl.constexpr):
    out = tl.make_tensor_descriptor(y, [n * 128, 64], [64, 1], [128, 64])
    weights = tl.load(tile(x, 64, 64))
    for k in range(n):
        product = tl.dot(tl.load(tile(x + k * 8192, 128, 64)), weights).to(tl.float16)
        if CURED:
            out.store([k * 128, 0], product)
        else:
            tl.store(tile(y + k * 8192, 128, 64), product)


@triton.jit
def gated(x, y, n, CURED: tl.constexpr):
    weights, total = tl.load(tile(x, 64, 64)), tl.zeros((128, 64), tl.float32)
    for k in tl.range(n, num_stages=3 if CURED else None):
        gate = tl.load(tile(y + k * 8192, 128, 64))
        total += tl.dot(tl.load(tile(x + k * 8192, 128, 64)), weights) * gate
    tl.store(tile(y, 128, 64), total)


@triton.jit
def scaled_rows(x, y, n, CURED: tl.constexpr):
    weights, total = tl.load(tile(x, 64, 64)), tl.zeros((128, 64), tl.float32)
    for k in tl.range(n, num_stages=3 if CURED else None):
        gate = tl.load(y + k * 128 + tl.arange(0, 128))
        total += tl.dot(tl.load(tile(x + k * 8192, 128, 64)), weights) * gate[:, None]
    tl.store(tile(y, 128, 64), total)


@triton.jit
def running_sums(x, y, n, CURED: tl.constexpr):
    weights, total = tl.load(tile(x, 64, 64)), tl.zeros((128, 64), tl.float32)
    i = tl.arange(0, 64)
    for k in range(n):
        scores = tl.dot(tl.load(tile(x + k * 8192, 128, 64)), weights)
        if CURED:
            sums = tl.dot(scores.to(tl.float16), (i[:, None] <= i[None, :]).to(tl.float16))
        else:
            sums = tl.cumsum(scores, 1)
        total += sums * scores
    tl.store(tile(y, 128, 64), total)


@triton.jit
def attended(x, y, n, ROWS: tl.constexpr, TYPE: tl.constexpr):
    query, total = tl.load(tile(x, ROWS, 64)).to(TYPE), tl.zeros((ROWS, 64), tl.float32)
    for k in range(n):
        keys = tl.load(turned_tile(x + k * 4096, 64, 64)).to(TYPE)
        values = tl.load(turned_tile(y + k * 4096, 64, 64)).to(TYPE)
        total = tl.dot(tl.exp2(tl.dot(query, keys)).to(TYPE), values, total)
    tl.store(tile(y, ROWS, 64), total)


@triton.jit
def few_rows(x, y, n, CURED: tl.constexpr):
    attended(x, y, n, 64 if CURED else 16, tl.float16)


@triton.jit
def wide_weights(x, y, n, CURED: tl.constexpr):
    attended(x, y, n, 64, tl.float16 if CURED else tl.float32)


@triton.jit
def right_operand(x, y, n, CURED: tl.constexpr):
    state = tl.zeros((64, 64), tl.float32)
    for k in range(n):
        keys = tl.load(tile(x + k * 4096, 64, 64))
        if CURED:
            state = tl.dot(state.to(tl.float16), keys.T, state + 1)
        else:
            state = tl.dot(keys, state.to(tl.float16), state + 1)
    tl.store(tile(y, 64, 64), state)


@triton.jit
def crosswise_operand(x, y, n, CURED: tl.constexpr):
    total = tl.zeros((128, 128), tl.float32)
    for k in range(n):
        at = x + k * 8192
        right = tl.load(turned_tile(at, 64, 128) if CURED else tile(at, 64, 128))
        total = tl.dot(tl.load(tile(at, 128, 64)), right, total)
    tl.store(tile(y, 128, 128), total)


@triton.jit
def unrolled(x, y, n, CURED: tl.constexpr):
    for k in tl.static_range(3):
        tl.store(turned_tile(y + k * 4096, 64, 64), tl.load(tile(x + k * 4096, 64, 64)))
    for k in range(5):
        tl.store(turned_tile(y + k * 4096, 64, 64), tl.load(tile(x + k * 4096, 64, 64)))
