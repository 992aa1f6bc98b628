"""Fills a slot from global memory: by TMA, by `cp.async`, or else through registers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from itertools import takewhile
from typing import Any

from layoutc.analysis.affine.alignment import Alignment
from layoutc.analysis.dataflow import in_text_order
from layoutc.analysis.views import ViewStep, tma_buffer
from layoutc.dialects import arith, lc, scf, tt, ttg, ttng
from layoutc.dialects.interfaces import LoadOp
from layoutc.heuristics import FALLBACK_VECTORS, MOST_HELD_ADDRESSES, ROLLED_VECTORS
from layoutc.ir import BufferType, Builder, Op, TensorType, Value
from layoutc.ir.types import I1
from layoutc.layouts import NvmmaShared
from layoutc.layouts.linear import log2, unpack
from layoutc.rewrite.scalars import Scalars
from layoutc.rewrite.spilling import spill_buffer
from layoutc.rewrite.views import add_view
from layoutc.rewrite.window_branches import window_of
from layoutc.target import (
    LEAST_COPY_BYTES,
    TRITON_3_6,
    VECTOR_BYTES,
    WARP_GROUP,
    WARP_SIZE,
    TritonVersion,
)

from ..channel_builder import PartitionBuilder
from ..kernel import Kernel
from .rolled_copies import cache_hints, can_roll, copy_in_pieces


def landing_buffer(load: LoadOp) -> BufferType:
    """The buffer that a load in a worker fills. Pointer loads can fill any, so the first wanted."""
    buffer = spill_buffer(load.result.type)
    if isinstance(load, tt.DescriptorRead):
        buffer = tma_buffer(load.descriptor.type, load.result.type)
    elif (window := window_of(load)) and isinstance(tile := load.result.type, TensorType):
        buffer = tma_buffer(window.descriptor.type, tile)
        assert buffer is not None and isinstance(buffer.encoding, NvmmaShared)
        turned = replace(buffer.encoding, transposed=not window.column_axis)
        buffer = replace(buffer, encoding=turned)
    elif allocs := [user for user in load.result.uses if isinstance(user, ttg.LocalAlloc)]:
        buffer = in_text_order(allocs)[0].result.type
    assert buffer is not None
    return buffer


def copy_by_tma(
    builder: PartitionBuilder, channel: lc.Channel, loads: Sequence[Op], version: TritonVersion
) -> None:
    slots = builder.enter(lc.Acquire, channel)
    barrier = builder.value(lc.Landing, channel=channel.channel, name="landed")
    shared: dict[str, Any] = {"barrier": barrier, "predicate": arith.constant(builder, True, I1)}
    builder.add(ttng.BarrierExpect, size=sum(slot.type.bytes for slot in slots), **shared)
    for load, slot in zip(loads, slots, strict=True):
        assert isinstance(load, tt.DescriptorRead)
        builder.origin = load
        shared |= {
            "descriptor": load.descriptor,
            "destination": slot,
            "attributes": cache_hints(load),
        }
        *outer, column = load.operands[1:]
        # A padded copy counts 4-bit elements. After 3.6, Triton's lowering doubles the index.
        encoding = slot.type.encoding
        if isinstance(encoding, NvmmaShared) and encoding.fp4_padded and version <= TRITON_3_6:
            column = builder.value(arith.MulI, lhs=column, rhs=arith.constant(builder, 2))
        if isinstance(load, tt.DescriptorGather):
            builder.add(ttng.TmaGather, rows=load.rows, column=column, **shared)
        else:
            builder.add(ttng.TmaLoad, indices=[*outer, column], **shared)
    builder.leave(lc.Publish, channel, "copies")


def copy_through_windows(
    kernel: Kernel, builder: PartitionBuilder, channel: lc.Channel, loads: Sequence[tuple[Op, int]]
) -> None:
    """Unless all the tiles fit their windows, threads copy them all, in vectors of the given widths."""
    slots = builder.enter(lc.Acquire, channel)
    barrier = builder.value(lc.Landing, channel=channel.channel, name="landed")
    windows = [window for load, _ in loads if (window := window_of(load))]
    branch = scf.If.build(builder, reduce(Scalars(builder).both, (w.fits for w in windows)))
    fast, slow = (
        PartitionBuilder(Builder.at_end(block), builder.partition)
        for block in (branch.then, branch.otherwise())
    )
    shared: dict[str, Any] = {"barrier": barrier, "predicate": arith.constant(fast, True, I1)}
    fast.add(ttng.BarrierExpect, size=sum(slot.type.bytes for slot in slots), **shared)
    for (load, width), window, slot in zip(loads, windows, slots, strict=True):
        assert isinstance(load, tt.Load)
        fast.origin = slow.origin = load
        turn = ViewStep(slot.type.shape[::-1], (1, 0))
        rows = slot if window.column_axis else add_view(fast, slot, turn, kernel.version)
        shared |= {"descriptor": window.descriptor, "indices": window.corner, "destination": rows}
        fast.add(ttng.TmaLoad, attributes=cache_hints(load), **shared)
        load.pointer = window.pointer
        copy_in_pieces(kernel, slow, load, slot, width, FALLBACK_VECTORS)
    if branch.find(ttg.AsyncCopy):
        slow.add(ttg.AsyncWait, tokens=[slow.value(ttg.AsyncCommitGroup)], pending=0)
    slow.fence()
    slow.add(ttng.ArriveBarrier, barrier=barrier, count=1)
    builder.leave(lc.Publish, channel, "copies")


def copy_asynchronously(
    kernel: Kernel, builder: PartitionBuilder, channel: lc.Channel, loads: Sequence[tuple[Op, int]]
) -> None:
    """Each load comes with the number of elements that one `cp.async` moves."""
    slots: Sequence[Value[BufferType]] = builder.enter(lc.Acquire, channel)
    for (load, width), slot in zip(loads, slots, strict=True):
        assert isinstance(load, tt.Load)
        builder.origin = load
        is_long = slot.type.size // width > MOST_HELD_ADDRESSES * WARP_GROUP * WARP_SIZE
        if is_long and can_roll(load, slot.type):
            copy_in_pieces(kernel, builder, load, slot, width, ROLLED_VECTORS)
        else:
            operands = {"pointer": load.pointer, "destination": slot, "mask": load.mask}
            builder.add(ttg.AsyncCopy, contiguity=width, attributes=cache_hints(load), **operands)
    # This holds the phase open until the copies land, whatever the number of threads.
    builder.add(ttng.AsyncCopyArrive, barrier=builder.value(lc.Landing, channel=channel.channel))
    builder.leave(lc.Publish, channel)


def async_width(
    load: tt.Load, buffer: BufferType, version: TritonVersion, alignment: Alignment
) -> int | str:
    """The elements that each `cp.async` would move, or why the load cannot be one."""
    tile = load.result.type
    assert isinstance(tile, TensorType)
    if load.other and not arith.is_zero(load.other):
        return "cp.async can fill masked elements only with zeros"
    if buffer.element is not tile.element:
        return f"its elements are {tile.element}"
    # Consecutive offsets must be in one thread's first registers.
    pairs = zip(tile.layout(version)["register"], buffer.layout(version)["offset"], strict=False)
    most = 1 << len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
    width = min(most, vector_width(load, buffer, version, alignment))
    if (size := width * tile.element.bits // 8) < LEAST_COPY_BYTES:
        return f"only {size} byte(s) at a time are known to be adjacent, aligned and masked alike"
    return width


def vector_width(
    load: tt.Load, buffer: BufferType, version: TritonVersion, alignment: Alignment
) -> int:
    """The most elements that are neighbours along one axis, in global memory and in the buffer."""
    offsets, width = buffer.layout(version)["offset"], 1
    for offset in offsets:
        if offset != offsets[0] * width or width * buffer.element.bits >= 8 * VECTOR_BYTES:
            break
        width *= 2
    first = unpack(offsets[0], buffer.shape) if offsets else ()
    if width == 1 or sum(first) != 1:
        return 1
    axis, width = first.index(1), min(width, buffer.shape[first.index(1)])
    if any(offset & offsets[0] * (width - 1) for offset in offsets[log2(width) :]):
        return 1
    if load.other and alignment.run(load.other, axis, width).stride != 0:
        return 1
    return alignment.vector_width(load, axis, width)
