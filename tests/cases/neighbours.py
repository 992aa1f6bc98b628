"""Kernels with tiles of 64 rows, whose neighbours load the same right operand. Some cannot merge."""

import numpy as np
import triton
import triton.language as tl

from tests.cases.model import Case, Problem, Tiled, normal, wide
from tools.gpu_judge.pointer_trial import HAS_BLOCK_POINTERS

GUARD = 77.0
"""Fills the results beforehand. Their margins must keep it."""
MARGIN = 80


@triton.jit
def _place(M, N, IDS: tl.constexpr):
    """The tile's row and column, and the matrix of the batch."""
    x, batch = tl.program_id(0), 0
    tile_rows, tile_columns = tl.cdiv(M, 64), tl.cdiv(N, 128)
    if IDS == "bands":
        first = x // (4 * tile_columns) * 4
        height, within = min(tile_rows - first, 4), x % (4 * tile_columns)
        row, column = first + within % height, within // height
    elif IDS == "columns_first":
        row, column = x // tile_columns, x % tile_columns
    elif IDS == "upward":
        row, column = tile_rows - 1 - x, tl.program_id(1)
    elif IDS == "along_x":
        row, column, batch = x, tl.program_id(1), tl.program_id(2)
    else:
        row, column, batch = tl.program_id(1), x, tl.program_id(2)
    return row, column, batch


@triton.jit
def _left_tile(a, start, k, M, K, ROWS: tl.constexpr):
    lanes, ks = tl.arange(0, 64), tl.arange(0, 64)
    if ROWS == "wrapped":
        tile = tl.load(a + ((start + lanes) % M)[:, None] * K + k + ks)
    elif ROWS == "masked":
        rows = (start + lanes).to(tl.int64)[:, None]
        tile = tl.load(a + rows * K + k + ks, rows < M, 0.0)
    elif ROWS == "moved_base":
        corner = a + start.to(tl.int64) * K + k
        tile = tl.load(corner + lanes[:, None] * K + ks, lanes[:, None] < M - start, 0.0)
    elif ROWS == "block_pointer":
        block = tl.make_block_ptr(a, (M, K), (K, 1), (start, k), (64, 64), (1, 0))
        tile = tl.load(block, boundary_check=(0,), padding_option="zero")
    else:
        tile = a.load([start, k])
    return tile


@triton.jit
def scaled(
    a, b, scales, c, sums, M, N, K, width, IDS: tl.constexpr, ROWS: tl.constexpr, END: tl.constexpr
):
    row, column, batch = _place(M, N, IDS)
    if END == "early_return" and row * 64 >= M:
        return
    rows, columns = row * 64 + tl.arange(0, 64), column * 128 + tl.arange(0, 128)
    right = b + (batch * N + columns % N)[None, :] * K + tl.arange(0, 64)[:, None]
    acc = tl.zeros((64, 128), tl.float32)
    for k in range(0, K, 64):
        left = _left_tile(a, row * 64, k, M, K, ROWS)
        acc += tl.dot(left, tl.load(right)) * tl.load(scales + rows % M * K + k)[:, None]
        right += 64
    at = c + (batch * M + rows)[:, None] * width + columns
    live = (rows < M)[:, None] & (columns < N)
    if END == "atomic":
        tl.atomic_add(at, acc, live, sem="relaxed")
    elif END == "update":
        tl.store(at, acc + tl.load(at, live), live)
    elif END == "transposed":
        tl.store(tl.trans(at), tl.trans(acc), tl.trans(live))
    else:
        tl.store(at, acc, live)
    if END == "row_sums":
        tl.atomic_add(sums + rows, tl.sum(tl.where(live, acc, 0), 1), rows < M, sem="relaxed")
    elif END == "column_sums":
        tl.atomic_add(sums + columns, tl.sum(tl.where(live, acc, 0), 0), columns < N, sem="relaxed")
    elif END == "count":
        tl.atomic_add(sums, 1.0, sem="relaxed")
    elif END == "count_by_tma":
        counts = tl.make_tensor_descriptor(sums, (8, 32), (32, 1), (8, 32))
        counts.atomic_add([0, 0], tl.full((8, 32), 1, tl.float32))
    elif END == "local_rows":
        tl.store(at, acc + tl.arange(0, 64)[:, None], live)


def _before_nans(array):
    return np.concatenate([array, np.full((MARGIN, array.shape[1]), np.nan, array.dtype)])


def build_scaled(rng, IDS, ROWS, END, m=300, n=200, k=256, batches=1):
    batches = batches if IDS in ("along_x", "along_y") else 1
    a, b = normal(rng, (m, k)), normal(rng, (batches * n, k))
    scales = rng.uniform(0.5, 2, (m, k)).astype(np.float32)
    product = (wide(a) * np.repeat(scales[:, ::64], 64, 1)) @ wide(b).T
    width = (n // 16 + 2) * 16
    c = np.full((batches * m + MARGIN, width), GUARD, np.float32)
    sums = np.full(m + n + MARGIN, GUARD, np.float32)
    expected = {"c": wide(c), "sums": wide(sums)}
    before = GUARD if END in ("atomic", "update") else 0
    expected["c"][: batches * m, :n] = np.concatenate(np.hsplit(product, batches)) + before
    if END == "row_sums":
        expected["sums"][:m] += product.sum(1)
    rows, columns = triton.cdiv(m, 64) + 3 * (END == "early_return"), triton.cdiv(n, 128)
    grid = {
        "upward": (rows, columns),
        "along_x": (rows, columns, batches),
        "along_y": (columns, rows, batches),
    }.get(IDS, (rows * columns,))
    left = Tiled(a, (64, 64)) if ROWS == "descriptor" else _before_nans(a)
    arguments = {"a": left, "b": _before_nans(b), "scales": _before_nans(scales), "c": c}
    return Problem(
        grid, arguments | {"sums": sums, "M": m, "N": n, "K": k, "width": width}, expected
    )


@triton.jit
def by_expert(a, b, scales, c, tokens, experts, used, M, K):
    block, column = tl.program_id(0), tl.program_id(1)
    if block >= tl.load(used):
        return
    rows = tl.load(tokens + block * 64 + tl.arange(0, 64))
    columns, ks = column * 128 + tl.arange(0, 128), tl.arange(0, 64)
    at, live = c + rows[:, None] * 256 + columns, (rows < M)[:, None]
    expert = tl.load(experts + block)
    if expert < 0:
        tl.store(at, 0.0, live)
        return
    acc = tl.zeros((64, 128), tl.float32)
    for k in range(0, K, 64):
        left = tl.load(a + rows[:, None] * K + k + ks, live, 0.0)
        right = tl.load(b + (expert * 256 + columns)[None, :] * K + k + ks[:, None])
        acc += tl.dot(left, right) * tl.load(scales + expert * K + k)
    tl.store(at, acc, live)


def build_by_expert(rng, experts=(0, 0, 0, 1, -1, -1, 2, -1, 1), k=256):
    """The tables end with the blocks that are used, so a load for a later block would fault."""
    m = 64 * len(experts) - 48
    a, b = normal(rng, (m, k)), normal(rng, (3, 256, k))
    scales = rng.uniform(0.5, 2, (3, k)).astype(np.float32)
    tokens = rng.permutation(64 * len(experts)).astype(np.int32)
    c = np.full((m + MARGIN, 256), GUARD, np.float32)
    expected = wide(c)
    for expert, block in zip(experts, tokens.reshape(-1, 64), strict=True):
        rows, factors = block[block < m], np.repeat(scales[expert, ::64], 64)
        expected[rows] = (wide(a[rows]) * factors) @ wide(b[expert]).T * (expert >= 0)
    tables = {"experts": np.array(experts, np.int32), "used": np.array([len(experts)], np.int32)}
    arguments = {"a": a, "b": b, "scales": scales, "c": c, "tokens": tokens, **tables}
    return Problem((len(experts) + 4, 2), arguments | {"M": m, "K": k}, {"c": expected})


@triton.jit
def attend(q, k, v, out, M, N, IS_CAUSAL: tl.constexpr):
    rows, ds = tl.program_id(0) * 64 + tl.arange(0, 64)[:, None], tl.arange(0, 128)
    query = tl.load(q + rows * 128 + ds, rows < M, 0.0)
    total, acc = tl.zeros((64,), tl.float32), tl.zeros((64, 128), tl.float32)
    for n in range(0, (tl.program_id(0) + 1) * 64 if IS_CAUSAL else N, 32):
        keys = (n + tl.arange(0, 32)[:, None]) * 128 + ds
        weights = tl.exp(tl.dot(query, tl.load(k + keys).T) / 32)
        total += tl.sum(weights, 1)
        acc = tl.dot(weights.to(tl.float16), tl.load(v + keys), acc)
    tl.store(out + rows * 128 + ds, acc / total[:, None], rows < M)


def build_attend(rng, IS_CAUSAL, m=272, n=128):
    q, k, v = (normal(rng, (rows, 128)) for rows in (m, n, n))
    weights = np.exp(wide(q) @ wide(k).T / 32)
    out = np.full((m + MARGIN, 128), 1, np.float32)
    expected = wide(out)
    expected[:m] = weights @ wide(v) / weights.sum(1, keepdims=True)
    arguments = {"q": _before_nans(q), "k": k, "v": v, "out": out, "M": m, "N": n}
    return Problem((triton.cdiv(m, 64),), arguments, {"out": expected})


def _scaled(ids, rows, end):
    return Case(scaled, build_scaled, {"IDS": ids, "ROWS": rows, "END": end}, capabilities=(90,))


PRODUCTS = {
    "bands": _scaled("bands", "wrapped", "store"),
    "columns_first": _scaled("columns_first", "masked", "update"),
    "along_x": _scaled("along_x", "moved_base", "early_return"),
    "along_y": _scaled("along_y", "block_pointer" if HAS_BLOCK_POINTERS else "masked", "atomic"),
    "descriptor": _scaled("bands", "descriptor", "transposed"),
    "row_sums": _scaled("along_x", "wrapped", "row_sums"),
}
BY_EXPERT = Case(by_expert, build_by_expert, {}, capabilities=(90,))
ATTENTION = Case(attend, build_attend, {"IS_CAUSAL": False}, capabilities=(90,))
UNMERGED = {
    "no neighbour has the next rows": _scaled("upward", "masked", "store"),
    "'tt.reduce' combines different rows": _scaled("bands", "masked", "column_sums"),
    "each of the two would have to do this atomic": _scaled("bands", "masked", "count"),
    "would have to do this atomic": _scaled("bands", "masked", "count_by_tma"),
    "the rows of 'arith.sitofp' do not go on": _scaled("bands", "masked", "local_rows"),
    "all else the same": Case(attend, build_attend, {"IS_CAUSAL": True}, capabilities=(90,)),
}
