"""Fills a slot from global memory: by TMA, by `cp.async`, or else through registers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from layoutc.analysis.affine.alignment import Alignment
from layoutc.analysis.dataflow import in_text_order
from layoutc.analysis.views import tma_buffer
from layoutc.dialects import arith, lc, tt, ttg, ttng
from layoutc.dialects.interfaces import LoadOp
from layoutc.ir import BufferType, Op, TensorType, Value
from layoutc.ir.types import I1
from layoutc.layouts import NvmmaShared
from layoutc.layouts.linear import log2, unpack
from layoutc.rewrite.spilling import spill_buffer
from layoutc.target import LEAST_COPY_BYTES, TRITON_3_6, VECTOR_BYTES, TritonVersion

from ..channel_builder import PartitionBuilder


def landing_buffer(load: LoadOp) -> BufferType:
    """The buffer that a load in a worker fills. Pointer loads can fill any, so the first wanted."""
    buffer = spill_buffer(load.result.type)
    if isinstance(load, tt.DescriptorRead):
        buffer = tma_buffer(load.descriptor.type, load.result.type)
    elif allocs := [user for user in load.result.uses if isinstance(user, ttg.LocalAlloc)]:
        buffer = in_text_order(allocs)[0].result.type
    assert buffer is not None
    return buffer


def _hints(load: Op) -> dict[str, Any]:
    return {key: value for key, value in load.attributes.items() if key == "cachePolicy"}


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
        shared |= {"descriptor": load.descriptor, "destination": slot, "attributes": _hints(load)}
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


def copy_asynchronously(
    builder: PartitionBuilder, channel: lc.Channel, loads: Sequence[tuple[Op, int]]
) -> None:
    """Each load comes with the number of elements that one `cp.async` moves."""
    slots: Sequence[Value[BufferType]] = builder.enter(lc.Acquire, channel)
    for (load, width), slot in zip(loads, slots, strict=True):
        assert isinstance(load, tt.Load)
        builder.origin = load
        operands = {"pointer": load.pointer, "destination": slot, "mask": load.mask}
        builder.add(ttg.AsyncCopy, contiguity=width, attributes=_hints(load), **operands)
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
    size = tile.element.bits // 8
    registers, shared = tile.layout(version)["register"], buffer.layout(version)["offset"]
    # Consecutive offsets must be neighbours along one axis, and in one thread's first registers.
    width = 1
    for in_thread, in_buffer in zip(registers, shared, strict=False):
        if not in_thread == in_buffer == shared[0] * width or width * size >= VECTOR_BYTES:
            break
        width *= 2
    first = unpack(shared[0], tile.shape) if shared else ()
    if width > 1 and sum(first) == 1 and tile.shape[first.index(1)] >= width:
        low_bits = shared[0] * (width - 1)
        moved_apart = any(column & low_bits for column in shared[log2(width) :])
        width = 1 if moved_apart else alignment.vector_width(load, first.index(1), width)
    else:
        width = 1
    if width * size < LEAST_COPY_BYTES:
        return f"only {width * size} byte(s) at a time are known to be adjacent, aligned and masked alike"
    return width
