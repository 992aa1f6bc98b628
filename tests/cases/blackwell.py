"""Kernels for pairs of blocks and for cluster launch control, in Triton 3.9's words."""

import ml_dtypes
import numpy as np
import triton
import triton.language as tl
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia import blackwell
from triton.experimental.gluon.language.nvidia.blackwell import clc, mbarrier, tma

from tests.cases.clusters import COLUMNS, COPIES, ROWS, in_cluster, integers, places
from tests.cases.launches import Described, Launch


@gluon.jit
def write_out(out, accumulator):
    values = accumulator.load()
    gl.store(out + places(values.shape[0], values.shape[1], values.type.layout), values)


@gluon.jit
def multiply(a, b, out, ACCUMULATOR: gl.constexpr):
    paired: gl.constexpr = ACCUMULATOR.two_ctas
    left = gl.allocate_shared_memory(a.dtype, a.block_shape, a.layout)
    right = gl.allocate_shared_memory(b.dtype, b.block_shape, b.layout)
    shape: gl.constexpr = [a.block_shape[0], b.block_shape[1]]
    total = blackwell.allocate_tensor_memory(gl.float32, shape, ACCUMULATOR)
    full = mbarrier.allocate_mbarrier(two_ctas=paired)
    empty, done = mbarrier.allocate_mbarrier(), mbarrier.allocate_mbarrier()
    senders: gl.constexpr = blackwell.tcgen05_mma_barrier_count([left, right], True, paired)
    mbarrier.init(full, count=1)
    mbarrier.init(empty, count=senders)
    mbarrier.init(done, count=senders)
    for k in range(3):
        mbarrier.wait(empty, k - 1 & 1, pred=k > 0)
        mbarrier.expect(full, a.nbytes_per_cta + b.nbytes_per_cta)
        tma.async_load(a, [0, 64 * k], full, left, multicast=True)
        tma.async_load(b, [64 * k, 0], full, right, multicast=True)
        mbarrier.wait(full, k & 1)
        blackwell.tcgen05_mma(left, right, total, use_acc=k > 0, multicast=True, mbarriers=[empty])
    blackwell.tcgen05_commit(done, descs=[left, right])
    mbarrier.wait(done, 0)
    write_out(out, total)


def _tiles(array, block, cluster, swizzle=128):
    bases = [list(basis) for basis in cluster]
    layout = gl.NVMMASharedLayout(swizzle, 8 * array.itemsize, len(block), cga_layout=bases)
    return Described(array, block, layout)


def multicast_matmul(tile, of_a, of_b, of_total, paired):
    rows, columns = (size << sum(b[d] > 0 for b in of_total) for d, size in enumerate(tile))
    a, b = integers((rows, 192), np.float16), integers((192, columns), np.float16, 1)
    layout = blackwell.TensorMemoryLayout(tile, 1, cga_layout=of_total, two_ctas=paired)
    out = np.zeros((rows, columns), np.float32)
    arguments = [_tiles(a, [rows, 64], of_a), _tiles(b, [64, columns], of_b), out, layout]
    return in_cluster(multiply, arguments, 1 << len(of_a), chip=100), a.astype(np.float32) @ b


@gluon.jit
def to_tensor_memory(packed, ROWS: gl.constexpr, CLUSTER: gl.constexpr):
    by_rows = packed.reshape([ROWS // 128, 1, 32, 4, 4]).permute([0, 3, 2, 1, 4]).reshape([ROWS, 4])
    layout: gl.constexpr = blackwell.TensorMemoryScalesLayout(cga_layout=CLUSTER)
    scales = blackwell.allocate_tensor_memory(gl.uint8, [ROWS, 4], layout)
    blackwell.tcgen05_copy(by_rows, scales)
    return scales


@gluon.jit
def fetch(source, full):
    tile = gl.allocate_shared_memory(source.dtype, source.block_shape, source.layout)
    tma.async_load(source, [0] * len(source.block_shape), full, tile, multicast=True)
    return tile


@gluon.jit
def multiply_scaled(a, b, a_scales, b_scales, out):
    full, done = mbarrier.allocate_mbarrier(two_ctas=True), mbarrier.allocate_mbarrier()
    mbarrier.init(full, count=1)
    mbarrier.init(done, count=1)
    mbarrier.expect(full, a.nbytes_per_cta + b.nbytes_per_cta + 2 * 512)
    left, right = fetch(a, full), fetch(b, full)
    of_left, of_right = fetch(a_scales, full), fetch(b_scales, full)
    mbarrier.wait(full, 0)
    layout: gl.constexpr = blackwell.TensorMemoryLayout([128, 128], 1, [[1, 0]], two_ctas=True)
    total = blackwell.allocate_tensor_memory(gl.float32, [256, 128], layout)
    scales = to_tensor_memory(of_left, 256, [[1, 0]]), to_tensor_memory(of_right, 128, [[0, 0]])
    right = right.permute([1, 0])
    blackwell.tcgen05_mma_scaled(
        left, right, total, *scales, "e2m1", "e2m1", use_acc=False, mbarriers=[done]
    )
    mbarrier.wait(done, 0)
    write_out(out, total)


def scaled_pair():
    rng, described, numbers = np.random.default_rng(0), [], []
    for rows, scale_basis in (256, [1, 0, 0]), (128, [0, 0, 0]):
        codes, scales = (
            rng.integers(0, 16, (rows, 128), "u1"),
            rng.integers(125, 129, (rows, 4), "u1"),
        )
        factors = 2.0 ** (scales.repeat(32, 1) - 127.0)
        numbers.append(codes.view(ml_dtypes.float4_e2m1fn).astype(float) * factors)
        packed = scales.reshape(-1, 4, 32, 4).swapaxes(1, 2).reshape(-1, 2, 256)
        values = _tiles(codes[:, ::2] | codes[:, 1::2] << 4, [rows, 64], [ROWS], 64)
        described.append((values, _tiles(packed, list(packed.shape), [scale_basis], 0)))
    (a, a_scales), (b, b_scales) = described
    arguments = [a, b, a_scales, b_scales, np.zeros((256, 128), np.float32)]
    return in_cluster(multiply_scaled, arguments, 2, chip=100), numbers[0] @ numbers[1].T


@gluon.jit
def steal(starts, visits):
    layout: gl.constexpr = gl.SwizzledSharedLayout(1, 1, 1, [0], cga_layout=[[0]])
    answer = gl.allocate_shared_memory(gl.int64, [2], layout)
    full = mbarrier.allocate_mbarrier()
    mbarrier.init(full, count=1)
    x, y, phase, goes_on = gl.program_id(0), gl.program_id(1), 0, gl.to_tensor(True)
    gl.atomic_add(starts, 1)
    while goes_on:
        mbarrier.expect(full, 16)
        clc.try_cancel(answer, full)
        gl.atomic_add(visits + x * gl.num_programs(1) + y, 1)
        mbarrier.wait(full, phase)
        taken = clc.load_result(answer)
        x, y, phase, goes_on = (
            taken.program_id(0),
            taken.program_id(1),
            phase ^ 1,
            taken.is_canceled(),
        )
        blackwell.cluster.barrier()


def stealing():
    arguments = [np.zeros(1, np.int32), np.zeros((5, 3), np.int32)]
    return in_cluster(steal, arguments, 2, grid=(5, 3), chip=100), np.ones((5, 3))


@triton.jit
def tiles(a, b, c, depth):
    row, column = 128 * tl.program_id(0), 128 * tl.program_id(1)
    total = tl.zeros((128, 128), tl.float32)
    for k in tl.range(0, depth, 64, warp_specialize=True):
        total += tl.dot(a.load([row, k]), b.load([k, column]))
    c.store([row, column], total.to(tl.float16))


def stealing_matmul():
    a, b = integers((384, 128), np.float16), integers((128, 256), np.float16, 1)
    c = np.zeros((384, 256), np.float16)
    arguments = [Described(a, [128, 64]), Described(b, [64, 128]), Described(c, [128, 128]), 128]
    return Launch(tiles, arguments, (3, 2), 100, {"clc": True}), a.astype(np.float32) @ b


ON_BLACKWELL = {
    "pair": lambda: multicast_matmul((64, 128), [ROWS], [COLUMNS], [ROWS], True),
    "two_pairs": lambda: multicast_matmul(
        (128, 128), [ROWS, (2, 0)], [COLUMNS, COPIES], [ROWS, (2, 0)], True
    ),
    "square": lambda: multicast_matmul(
        (128, 64), [ROWS, COPIES], [COPIES, COLUMNS], [ROWS, COLUMNS], False
    ),
    "scaled_pair": scaled_pair,
    "stealing": stealing,
    "stealing_matmul": stealing_matmul,
}
