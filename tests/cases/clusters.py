"""Gluon kernels for clusters, im2col and indexed shared memory, in Triton 3.9's words.

Each builder returns a launch, and what its last array must hold afterwards.
"""

import itertools

import numpy as np
import triton
import triton.language as tl
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia import hopper
from triton.experimental.gluon.language.nvidia.hopper import mbarrier, tma

from tests.cases.launches import Described, Launch

ROWS, COLUMNS, COPIES = (1, 0), (0, 1), (0, 0)


def integers(shape, dtype, seed=0):
    """Small enough that every sum of products is exact."""
    return np.random.default_rng(seed).integers(-3, 4, shape).astype(dtype)


def numbered(*shape, dtype=np.float32):
    return np.arange(1, 1 + np.prod(shape)).astype(dtype).reshape(shape)


def in_cluster(kernel, arguments, blocks, **more):
    return Launch(kernel, arguments, options={"num_ctas": blocks}, **more)


@gluon.constexpr_function
def spread(cluster):
    return gl.BlockedLayout([1, 1], [1, 32], [4, 1], [1, 0], cga_layout=[list(b) for b in cluster])


@gluon.constexpr_function
def row_major(cluster):
    return gl.SwizzledSharedLayout(1, 1, 1, [1, 0], cga_layout=[list(b) for b in cluster])


@gluon.jit
def places(HEIGHT: gl.constexpr, WIDTH: gl.constexpr, LAYOUT: gl.constexpr):
    rows = gl.arange(0, HEIGHT, gl.SliceLayout(1, LAYOUT))
    return rows[:, None] * WIDTH + gl.arange(0, WIDTH, gl.SliceLayout(0, LAYOUT))[None, :]


@triton.jit
def matmul(a, b, c, depth):
    total = tl.zeros((256, 128), tl.float32)
    for k in range(0, depth, 64):
        total += tl.dot(a.load([0, k]), b.load([k, 0]))
    c.store([0, 0], total.to(tl.float16))


def plain_matmul(chip=90):
    a, b = integers((200, 256), np.float16), integers((256, 128), np.float16, 1)
    c = np.zeros((200, 128), np.float16)
    arguments = [Described(a, [256, 64]), Described(b, [64, 128]), Described(c, [256, 128]), 256]
    return in_cluster(matmul, arguments, 2, chip=chip), a.astype(np.float32) @ b


@gluon.jit
def negate(source, out, BYTES: gl.constexpr, MULTICAST: gl.constexpr):
    layout: gl.constexpr = spread(source.layout.cga_layout)
    tile = gl.allocate_shared_memory(gl.float32, [32, 64], source.layout)
    full = mbarrier.allocate_mbarrier()
    mbarrier.init(full, count=1)
    mbarrier.expect(full, BYTES)
    tma.async_load(source, [8, 0], full, tile, multicast=MULTICAST)
    mbarrier.wait(full, 0)
    gl.store(out + places(32, 64, layout), -tile.load(layout))


def tma_load(cluster, multicast, size):
    x, out = numbered(40, 64), np.zeros((32, 64), np.float32)
    layout = gl.NVMMASharedLayout(128, 32, 2, cga_layout=[list(b) for b in cluster])
    arguments = [Described(x, [32, 64], layout), out, size, multicast]
    return in_cluster(negate, arguments, 1 << len(cluster)), -x[8:]


@gluon.jit
def see_anew(x, out, WRITTEN: gl.constexpr, READ: gl.constexpr):
    values = gl.load(x + places(32, 64, spread(WRITTEN)))
    tile = gl.allocate_shared_memory(gl.float32, [32, 64], row_major(WRITTEN), values)
    other = tile.reinterpret(gl.float32, [32, 64], row_major(READ))
    gl.store(out + places(32, 64, spread(READ)), other.load(spread(READ)))


def reinterpreted():
    """Each block keeps its own bytes."""
    x = numbered(32, 64)
    launch = in_cluster(see_anew, [x, np.zeros_like(x), (ROWS,), (COLUMNS,)], 2)
    return launch, np.hstack(x.reshape(2, 32, 32))


@gluon.jit
def send(x, out, HELD: gl.constexpr, KEPT: gl.constexpr, BYTES: gl.constexpr, PAIRED: gl.constexpr):
    tile = gl.allocate_shared_memory(gl.float32, [32, 64], row_major(KEPT))
    full = mbarrier.allocate_mbarrier(two_ctas=PAIRED)
    mbarrier.init(full, count=1)
    mbarrier.expect(full, BYTES)
    hopper.cluster.barrier()
    hopper.async_store(tile, gl.load(x + places(32, 64, spread(HELD))), full)
    mbarrier.wait(full, 0)
    hopper.cluster.barrier()
    gl.store(out + places(32, 64, spread(KEPT)), tile.load(spread(KEPT)))


def async_store(held, kept, size, paired=False):
    x = numbered(32, 64)
    return in_cluster(send, [x, np.zeros_like(x), (held,), (kept,), size, paired], 2), x


@gluon.jit
def send_halves(x, out):
    tile = gl.allocate_shared_memory(gl.float32, [32, 64], row_major([[1, 0]]))
    full = mbarrier.allocate_mbarrier()
    mbarrier.init(full, count=1)
    mbarrier.expect(full, 4096)
    hopper.cluster.barrier()
    for half in gl.static_range(2):
        values = gl.load(x + 1024 * half + places(16, 64, spread([[0, 1]])))
        hopper.async_store(tile.slice(16 * half, 16), values, full)
    mbarrier.wait(full, 0)
    hopper.cluster.barrier()
    gl.store(out + places(32, 64, spread([[1, 0]])), tile.load(spread([[1, 0]])))


def store_to_one_block_at_a_time():
    x = numbered(32, 64)
    return in_cluster(send_halves, [x, np.zeros_like(x)], 2), x


@gluon.jit
def take_turns(out, COUNT: gl.constexpr):
    shared, own = mbarrier.allocate_mbarrier(two_ctas=True), mbarrier.allocate_mbarrier()
    mbarrier.init(shared, count=COUNT)
    mbarrier.init(own, count=1)
    for turn in range(3):
        mbarrier.arrive(shared, count=2)
        mbarrier.wait(shared, turn & 1)
        mbarrier.arrive(own, from_cta=2)
        mbarrier.wait(own, turn & 1)
        gl.store(out + turn, turn + 1)
    hopper.cluster.barrier()


def remote_arrivals(count=2):
    """The first of each pair hears from both, and then tells both."""
    return in_cluster(take_turns, [np.zeros(3, np.int32), count], 4), [1, 2, 3]


@gluon.jit
def shuffle(x, order, out, CLUSTER: gl.constexpr):
    layout: gl.constexpr = spread(CLUSTER)
    at = places(8, 32, layout)
    values, where = gl.load(x + at), gl.load(order + at)
    tile = gl.allocate_shared_memory(gl.int32, [8, 32], row_major(CLUSTER))
    tile.scatter(values, where, 1)
    gl.store(out + at, tile.gather(where // 2, 1))
    tile.atomic_scatter_add(values, where // 4, 1, mask=values > 0)
    gl.store(out + 256 + at, tile.load(layout))
    gl.store(out + 512 + at, tile.atomic_scatter_xchg(values, where, 1))


def indexed(cluster=()):
    x = integers((8, 32), np.int32)
    order = np.random.default_rng(1).permuted(
        np.tile(np.arange(32, dtype=np.int32), (8, 1)), axis=1
    )
    tile, rows = np.empty_like(x), np.arange(8)[:, None]
    tile[rows, order] = x
    gathered = tile[rows, order // 2]
    np.add.at(tile, (rows, order // 4), np.maximum(x, 0))
    arguments = [x, order, np.zeros((3, 8, 32), np.int32), cluster]
    return in_cluster(shuffle, arguments, 1 << len(cluster)), [gathered, tile, tile[rows, order]]


@gluon.jit
def unfold(images, out, START: gl.constexpr, OFFSETS: gl.constexpr):
    layout: gl.constexpr = spread(images.layout.cga_layout)
    tile = gl.allocate_shared_memory(gl.float32, [64, 64], images.layout)
    full = mbarrier.allocate_mbarrier()
    mbarrier.init(full, count=1)
    mbarrier.expect(full, images.nbytes_per_cta)
    tma.async_load_im2col(images, START, OFFSETS, full, tile)
    mbarrier.wait(full, 0)
    gl.store(out + places(64, 64, layout), tile.load(layout))


def im2col(sizes, padding, step, offsets, skipped=0, cluster=()):
    """One tap of a convolution with a filter of 3 along each axis, from some output pixel on."""
    x, rank = numbered(3, *sizes, 48), len(sizes)
    outputs = [range(-padding, size + padding - 2, step) for size in sizes]
    pixels = list(itertools.product(range(70), *outputs))[skipped : skipped + 64]
    padded = np.pad(x, [(0, 70), *[(padding, padding)] * rank, (0, 16)])
    expected = [padded[(n, *(np.add(at, offsets) + padding))] for n, *at in pixels]
    images = Described(
        x,
        [64, 64],
        gl.NVMMASharedLayout(128, 32, 2, cga_layout=[list(b) for b in cluster]),
        element_strides=[1, *[step] * rank, 1],
        pixel_box_lower_corner=[-padding] * rank,
        pixel_box_upper_corner=[padding - 2] * rank,
    )
    arguments = [images, np.zeros((64, 64), np.float32), (*pixels[0], 0), offsets]
    return in_cluster(unfold, arguments, 1 << len(cluster)), expected


def im2col_by_halves():
    """The second block starts 32 pixels on, which with a step of 2 is not where the first ends."""
    launch, expected = im2col([200], 1, 2, (1,), cluster=(ROWS,))
    return launch, expected[:32] + expected[16:48]


ON_HOPPER = {
    "plain_matmul": plain_matmul,
    "multicast": lambda: tma_load((COPIES, COLUMNS), True, 4096),
    "copies_without_multicast": lambda: tma_load((COPIES,), False, 8192),
    "split_load": lambda: tma_load((ROWS, COLUMNS), False, 2048),
    "reinterpreted": reinterpreted,
    "store_across_blocks": lambda: async_store(COLUMNS, ROWS, 4096),
    "store_from_copies": lambda: async_store(COPIES, ROWS, 8192),
    "store_to_one_block_at_a_time": store_to_one_block_at_a_time,
    "remote_arrivals": remote_arrivals,
    "indexed": indexed,
    "indexed_in_a_cluster": lambda: indexed((ROWS,)),
    "im2col_1d": lambda: im2col([30], 1, 1, (2,), skipped=40),
    "im2col_2d": lambda: im2col([9, 8], 1, 2, (0, 2), skipped=3),
    "im2col_3d": lambda: im2col([4, 5, 6], 0, 1, (1, 2, 0), skipped=5),
    "im2col_in_a_cluster": lambda: im2col([9, 8], 1, 1, (1, 0), cluster=(COLUMNS,)),
    "im2col_by_halves": im2col_by_halves,
}
