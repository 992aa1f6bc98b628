"""A Gluon kernel that passes tiles through a ring of buffers, and reads them through some view."""

from random import Random

import numpy as np
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia.ampere import async_copy

import layoutc
from tests.cases.launches import VERSION, Launch

VIEWS = "whole", "transposed", "reshaped", "lower half", "right half"
async_load = getattr(async_copy, "async_load", async_copy.async_copy_global_to_shared)


@gluon.jit
def places(ROWS: gl.constexpr, COLUMNS: gl.constexpr, LAYOUT: gl.constexpr):
    rows = gl.arange(0, ROWS, gl.SliceLayout(1, LAYOUT))
    return rows[:, None] * COLUMNS + gl.arange(0, COLUMNS, gl.SliceLayout(0, LAYOUT))[None, :]


@gluon.jit
def relay(
    x,
    y,
    tiles,
    R: gl.constexpr,
    C: gl.constexpr,
    WRITER: gl.constexpr,
    SHARED: gl.constexpr,
    READER: gl.constexpr,
    VIEW: gl.constexpr,
    ASYNC: gl.constexpr,
):
    ring = gl.allocate_shared_memory(x.dtype.element_ty, [2, R, C], SHARED)
    for tile in range(tiles):
        slot, source = ring.index(tile % 2), x + tile * R * C + places(R, C, WRITER)
        if ASYNC:
            async_load(slot, source)
            async_copy.commit_group()
            async_copy.wait_group(0)
        else:
            slot.store(gl.load(source))
        if VIEW == "transposed":
            seen = slot.permute((1, 0)).load(READER)
        elif VIEW == "reshaped":
            seen = slot.reshape((2 * R, C // 2)).load(READER)
        elif VIEW == "lower half":
            seen = slot.slice(R // 2, R // 2, 0).load(READER)
        elif VIEW == "right half":
            seen = slot.slice(C // 2, C // 2, 1).load(READER)
        else:
            seen = slot.load(READER)
        gl.store(y + tile * seen.numel + places(seen.shape[0], seen.shape[1], READER), seen)


def _blocked(random, order, run):
    lanes, warps = 1 << random.randrange(6), 1 << random.randrange(3)
    own = [run if axis == order[0] else random.choice([1, 1, 2]) for axis in range(2)]
    return gl.BlockedLayout(own, [lanes, 32 // lanes], [warps, 4 // warps], order)


def _reader(random):
    mma = gl.NVMMADistributedLayout([2, 0], [2, 2], [16, 8])
    operand = gl.DotOperandLayout(random.randrange(2), mma, random.choice([1, 2, 4]))
    blocked = _blocked(random, random.choice([[0, 1], [1, 0]]), 1 << random.randrange(4))
    return random.choice([mma, operand, blocked, blocked])


def drawn(seed):
    """The launch, and what it must leave in its second argument."""
    random, view = Random(seed), VIEWS[seed % len(VIEWS)]
    rows, columns = random.choice([32, 64]), random.choice([32, 64])
    dtype = np.dtype(random.choice([np.int8, np.int16, np.int16, np.int32, np.int32, np.int64]))
    is_async = random.random() < 0.4
    run = max(1, random.choice([4, 8, 16]) // dtype.itemsize)
    writer = _blocked(random, [1, 0] if is_async else random.choice([[0, 1], [1, 0]]), run)
    shared = gl.SwizzledSharedLayout(
        1, 1, 1, [1, 0] if is_async else random.choice([[0, 1], [1, 0]])
    )
    x = np.random.default_rng(seed).integers(-100, 100, (3, rows, columns)).astype(dtype)
    seen = {
        "transposed": x.transpose(0, 2, 1),
        "lower half": x[:, rows // 2 :],
        "right half": x[:, :, columns // 2 :],
    }
    expected = seen.get(view, x).flatten()
    constants = [rows, columns, writer, shared, _reader(random), view, is_async]
    return Launch(relay, [x, np.zeros_like(expected), 3, *constants]), expected


def swizzled(launch):
    return layoutc.optimize(launch.ttgir(), "optimize-swizzles", version=VERSION)
