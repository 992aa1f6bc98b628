"""Reductions in the styles that people and Inductor write. Each takes rows of N numbers in `x`."""

import triton
import triton.language as tl


@triton.jit
def nan_maximum(a, b):
    return tl.where((a > b) | (a != a), a, b)


@triton.jit
def times(a, b):
    return a * b


@triton.jit
def either(a, b):
    return a | b


@triton.jit
def block(x, start, N, B: tl.constexpr, other=0):
    columns = start + tl.arange(0, B)
    return tl.load(x + tl.program_id(0) * N + columns, columns < N, other)


@triton.jit
def put(out, value):
    tl.store(out + tl.program_id(0), value)


@triton.jit
def subtracts_from_three(x, out, N, B: tl.constexpr):
    total, count = tl.full([B], 3, tl.float32), 5
    for start in range(0, N, B):
        total -= block(x, start, N, B)
        count -= tl.sum((block(x, start, N, B) > 0).to(tl.int32))
    put(out, tl.sum(total) + count)


@triton.jit
def starts_from_arguments(x, out, N, B: tl.constexpr):
    total, peak = tl.full([B], N, tl.int32), tl.zeros([B], tl.float32)
    ramp = tl.arange(0, B).to(tl.float32)
    for start in range(0, N, B):
        value = block(x, start, N, B)
        total, peak, ramp = total + value.to(tl.int32), tl.maximum(peak, value - 9), ramp + value
    put(out, tl.sum(total) + 3 * tl.max(peak) + 5 * tl.sum(ramp))


@triton.jit
def half_maximum(x, out, N, B: tl.constexpr):
    peak = tl.full([B], float("-inf"), tl.float16)
    for start in range(0, N, B):
        peak = nan_maximum(peak, block(x, start, N, B, -99).to(tl.float16))
    put(out, tl.max(peak, 0))


@triton.jit
def nan_ignoring_maximum(x, out, N, B: tl.constexpr):
    peak = tl.full([B], float("-inf"), tl.float32)
    for start in range(0, N, B):
        peak = tl.maximum(peak, block(x, start, N, B) * float("nan"))
    put(out, tl.max(peak, 0))


@triton.jit
def any_all_product(x, out, N, B: tl.constexpr):
    some, every = tl.zeros([B], tl.int1), tl.full([B], 1, tl.int1)
    product = tl.full([B], 1, tl.int64)
    for start in range(0, N, B):
        value = block(x, start, N, B)
        some, every = some | (value > 8), every & (value > -20)
        product *= tl.where(value == 7, -3, 1)
    flags = tl.reduce(some, 0, either) + 2 * tl.min(every.to(tl.int32))
    put(out, flags + tl.reduce(product, 0, times) % 1001)


@triton.jit
def square_tiles_with_no_axis(x, out, N, B: tl.constexpr):
    lanes, total = tl.arange(0, B), tl.zeros([B, B], tl.float32)
    for start in range(0, N, B):
        rows = start + lanes[:, None]
        total += tl.load(x + rows + 0 * lanes[None, :], rows < N, 0) * (lanes[None, :] % 3)
    put(out, tl.sum(total))


@triton.jit
def square_tiles_reduced_across(x, out, N, B: tl.constexpr):
    lanes, total = tl.arange(0, B), tl.zeros([B, B], tl.float32)
    for start in range(0, N, B):
        total += block(x, start, N, B)[None, :] * lanes[:, None]
    put(out, tl.max(tl.sum(total, 0)))


@triton.jit
def each_trip_sums_a_tile(x, out, N, B: tl.constexpr):
    total = 0.0
    for start in range(0, N, B):
        total += tl.sum(block(x, start, N, B)[:, None] * tl.arange(0, B)[None, :])
    put(out, total)


@triton.jit
def fuses_its_products(x, out, N, B: tl.constexpr):
    total = tl.zeros([B], tl.float32)
    for start in range(0, N, B):
        total = tl.fma(block(x, start, N, B, 1), block(x + 1, start, N, B, 2), total)
    put(out, tl.sum(total))


@triton.jit
def reorders_its_lanes(x, out, N, B: tl.constexpr):
    total = tl.zeros([B], tl.float32)
    for start in range(0, N, B):
        total += tl.reshape(block(x, start, N, B), [B], can_reorder=True)
    put(out, tl.sum(total))


@triton.jit
def keeps_dims(x, out, N, B: tl.constexpr):
    rows, total = tl.arange(0, 2)[:, None], tl.zeros([2, 1], tl.float32)
    for start in range(0, N, B):
        columns = start + tl.arange(0, B)[None, :]
        total += tl.sum(tl.load(x + rows * N + columns, columns < N, 0), 1, keep_dims=True)
    tl.store(out + 2 * tl.program_id(0) + rows, total)


@triton.jit
def wide_counter_from_seven(x, out, N, B: tl.constexpr):
    total = tl.zeros([B], tl.float64)
    for start in range(7, N.to(tl.int64), B):
        total += block(x, start, N, B)
    put(out, tl.sum(total / 4))


@triton.jit
def block_counter_with_hints(x, out, N, B: tl.constexpr):
    total = 1.0
    pointers = x + tl.max_contiguous(tl.multiple_of(tl.arange(0, B), B), B)
    for index in range(tl.cdiv(N, B)):
        total += tl.sum(tl.load(pointers, tl.arange(0, B) < N - index * B, 0))
        pointers += B
    put(out, total)


@triton.jit
def strides_past_32_bits(x, out, N, B: tl.constexpr):
    stride, total = (N * 0 + 1) << 26, tl.zeros([B], tl.int64)
    places = (tl.arange(0, B) * stride).to(tl.int64)
    for _ in range(0, N, B):
        total += places >> 26
        places += B * stride
    put(out, tl.sum(total))


@triton.jit
def divides_by_what_is_left(x, out, N, B: tl.constexpr):
    total = tl.zeros([B], tl.int32)
    for start in range(0, N // B * B, B):
        total += 1000 // (N // B * B - start - tl.arange(0, B))
    put(out, tl.sum(total))


@triton.jit(debug=True)
def asserts_and_gathers(x, out, N, B: tl.constexpr):
    total = tl.zeros([B], tl.float32)
    for start in range(0, N // B * B, B):
        columns = start + tl.arange(0, B)
        tl.device_assert(columns < N, "in the row")
        total += tl.load(x + tl.load(x + columns).to(tl.int32) + 9)
    put(out, tl.sum(total))


@triton.jit
def stores_and_returns(x, out, N, B: tl.constexpr):
    if tl.program_id(0) == 1:
        tl.atomic_add(out + 1, 5)
        return
    if tl.program_id(0) < 2:
        total = tl.zeros([B], tl.float32)
        for start in range(0, N, B):
            total += block(x, start, N, B)
        put(out, tl.sum(total))
    else:
        put(out, 2 * tl.load(out + 2))


@triton.jit
def sums_into_one_lane(x, out, N, B: tl.constexpr):
    total = tl.zeros([1], tl.float32)
    for number in range(tl.cdiv(N, B)):
        total += tl.sum(block(x, number * B, N, B))
    tl.store(out + tl.program_id(0) + tl.arange(0, 1), total)


@triton.jit
def sums_a_whole_tile(x, out, N, B: tl.constexpr):
    rows, total = tl.arange(0, 4)[:, None], tl.full([4, B], 2, tl.float32)
    for start in range(0, N, B):
        columns = start + tl.arange(0, B)[None, :]
        total += tl.load(x + rows * N + columns, columns < N, 0)
    put(out, tl.sum(total))


@triton.jit
def chooses_by_length(x, out, N, B: tl.constexpr):
    if N <= 4:
        total = tl.sum(block(x, 0, N, B))
    else:
        total = 0.0
        for start in range(0, N, B):
            value = block(x, start, N, B)
            if N > 70:
                value *= block(x, start, N, B, 1) + tl.load(x)
            total += tl.sum(value)
    put(out, total)


@triton.jit
def lags_by_an_argument(x, out, N, B: tl.constexpr):
    total = tl.zeros([B], tl.float32)
    for start in range(0, 64, B):
        columns = start + tl.arange(0, B)
        total += tl.load(x + columns)
        tl.store(out + N + columns, tl.load(x + columns) + 1)
    put(out, tl.sum(total))


@triton.jit
def scales_each_sum(x, out, N, B: tl.constexpr):
    total = 0.0
    for number in range(tl.cdiv(N, B)):
        total += tl.sum(block(x, number * B, N, B)) / 4
    put(out, total)


@triton.jit
def reads_its_length(x, out, N, B: tl.constexpr):
    total = tl.zeros([B], tl.float32)
    for start in range(0, tl.load(x).to(tl.int32), B):
        total += block(x, start, N, B)
    put(out, tl.sum(total))


@triton.jit
def returns_early(x, out, N, B: tl.constexpr):
    if tl.program_id(0) == 1:
        return
    least = tl.full([B], 2, tl.uint32)
    for start in range(0, N, B):
        mask = start + tl.arange(0, B) < N
        least = tl.where(
            mask, tl.minimum(block(x, start, N, B).to(tl.int32).to(tl.uint32), least), least
        )
    put(out, tl.sum(least))


@triton.jit
def reads_back(x, out, N, B: tl.constexpr):
    row, total = out + tl.program_id(0) * N, tl.zeros([B], tl.float32)
    for start in range(0, N, B):
        columns, value = start + tl.arange(0, B), tl.abs(block(x, start, N, B))
        tl.store(row + columns, value, columns < N)
        total += value
    for start in range(0, N, B):
        columns = start + tl.arange(0, B)
        tl.store(row + columns, block(out, start, N, B) - tl.sum(total), columns < N)


@triton.jit
def in_place_over_rows(x, out, N, B: tl.constexpr):
    for row in range(tl.program_id(0), 5, tl.num_programs(0)):
        peak = tl.full([B], -99, tl.float32)
        for start in range(0, N, B):
            columns = start + tl.arange(0, B)
            peak = tl.maximum(peak, tl.load(x + row * N + columns, columns < N, -99))
        for start in range(0, N, B):
            columns = start + tl.arange(0, B)
            value = tl.load(x + row * N + columns, columns < N)
            tl.store(x + row * N + columns, value - tl.max(peak), columns < N)


@triton.jit
def stores_booleans(x, out, N, B: tl.constexpr):
    flags, total = out.to(tl.pointer_type(tl.int1)), tl.zeros([B], tl.float32)
    for start in range(0, N, B):
        total += block(x, start, N, B)
    for start in range(0, N, B):
        columns = start + tl.arange(0, B)
        is_above = block(x, start, N, B) * N > tl.sum(total)
        tl.store(flags + tl.program_id(0) * N + columns, is_above, columns < N)


@triton.jit
def unrolled(x, out, N, B: tl.constexpr):
    total = tl.zeros([B], tl.float32)
    for start in range(0, N, 2 * B):
        for part in tl.static_range(2):
            total += block(x, start + part * B, N, B)
    put(out, tl.sum(total))


@triton.jit
def weighs_by_trip(x, out, N, B: tl.constexpr):
    total = tl.zeros([B], tl.float32)
    for start in range(0, N, B):
        total += block(x, start, N, B) * start
    put(out, tl.sum(total))


@triton.jit
def backwards(x, out, N, B: tl.constexpr):
    total = tl.zeros([B], tl.float32)
    for index in range(tl.cdiv(N, B) - 1, -1, -1):
        total += block(x, index * B, N, B)
    put(out, tl.sum(total))


@triton.jit
def online_softmax(x, out, N, B: tl.constexpr):
    peak, total = float("-inf"), 0.0
    for start in range(0, N, B):
        value = block(x, start, N, B, -99)
        higher = tl.maximum(peak, tl.max(value))
        total = total * tl.exp(peak - higher) + tl.sum(tl.exp(value - higher))
        peak = higher
    put(out, peak + tl.log(total))


@triton.jit
def welford(x, out, N, B: tl.constexpr):
    mean, squares = tl.zeros([B], tl.float32), tl.zeros([B], tl.float32)
    for start in range(0, N, B):
        delta = block(x, start, N, B) - mean
        mean += delta / (start // B + 1)
        squares += delta * (block(x, start, N, B) - mean)
    put(out, tl.sum(squares))


@triton.jit
def argmax(x, out, N, B: tl.constexpr):
    peak, place = tl.full([B], -99, tl.float32), tl.zeros([B], tl.int32)
    for start in range(0, N, B):
        value = block(x, start, N, B, -99)
        place = tl.where(value > peak, start + tl.arange(0, B), place)
        peak = tl.maximum(peak, value)
    put(out, tl.max(place))


@triton.jit
def alternates(x, out, N, B: tl.constexpr):
    total = tl.zeros([B], tl.float32)
    for start in range(0, N, B):
        total = block(x, start, N, B) - total
    put(out, tl.sum(total))
