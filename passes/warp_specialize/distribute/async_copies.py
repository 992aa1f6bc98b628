"""Fills a slot from global memory: by TMA, by `cp.async`, or else through registers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce
from itertools import takewhile
from typing import Any, NamedTuple

from layoutc.analysis.affine.alignment import Alignment
from layoutc.analysis.dataflow import in_text_order
from layoutc.analysis.prefetchable_loads import fills_with_zeros, is_small_operand
from layoutc.analysis.views import ViewStep, tma_buffer
from layoutc.dialects import arith, lc, scf, tt, ttg, ttng
from layoutc.dialects.interfaces import LoadOp
from layoutc.dialects.scope_plan import plan_of
from layoutc.heuristics import MOST_HELD_ADDRESSES, ROLLED_VECTORS
from layoutc.ir import Block, BufferType, Builder, Op, TensorType, Value
from layoutc.ir.attributes import Attribute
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

from ..channel_builder import PartitionBuilder, Wiring
from .rolled_copies import cache_hints, can_roll, copy_at_once, copy_in_pieces, is_asynchronous


class Copy(NamedTuple):
    load: Op
    slot: Value[BufferType]
    width: int
    """The elements that a thread copies at once, if threads do it."""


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


class SlotFiller:
    """Writes the copies into one slot of a ring. Those by `cp.async` must come first."""

    def __init__(
        self, wiring: Wiring[lc.Scope], builder: PartitionBuilder, channel: lc.Channel
    ) -> None:
        self._kernel, self._builder = wiring.kernel, builder
        self._threads = (plan_of(wiring.scope).loader_warps or WARP_GROUP) * WARP_SIZE
        self.slots = builder.enter(lc.Acquire, channel)
        self._barrier = builder.value(lc.Landing, channel=channel.channel, name="landed")

    def by_threads(self, copies: Sequence[Copy], arms: Mapping[Op, Block]) -> None:
        """A load that only one of the `arms` reads is copied only in the trips that take it."""
        kernel = self._kernel
        for load, slot, width in copies:
            assert isinstance(load, tt.Load)
            self._builder.origin = load
            builder = self._only_with(arms[load]) if load in arms else self._builder
            is_long = slot.type.size // width > MOST_HELD_ADDRESSES * self._threads
            if is_long and can_roll(load, slot.type):
                copy_in_pieces(kernel, builder, load, slot, width, ROLLED_VECTORS * self._threads)
            elif _is_copied_by_elements(load, slot.type):
                copy_at_once(kernel, builder, load, slot, width)
            else:
                operands = {"pointer": load.pointer, "destination": slot, "mask": load.mask}
                builder.add(
                    ttg.AsyncCopy, contiguity=width, attributes=cache_hints(load), **operands
                )
        # This holds the phase open until the copies land, whatever the number of threads.
        self._builder.add(ttng.AsyncCopyArrive, barrier=self._barrier)

    def _only_with(self, arm: Block) -> PartitionBuilder:
        model, builder = arm.op, self._builder
        assert isinstance(model, scf.If)
        branch = scf.If.build(builder, model.condition)
        inside = Builder.at_end(branch.then if arm is model.then else branch.otherwise())
        inside.origin = builder.origin
        return PartitionBuilder(inside, builder.partition)

    def by_descriptors(self, copies: Sequence[Copy]) -> None:
        builder, shared = self._builder, self._expect(self._builder, copies)
        for load, slot, _ in copies:
            assert isinstance(load, tt.DescriptorRead)
            builder.origin = load
            shared |= {"descriptor": load.descriptor, "attributes": cache_hints(load)}
            *outer, column = load.operands[1:]
            # A padded copy counts 4-bit elements. After 3.6, Triton's lowering doubles the index.
            encoding = slot.type.encoding
            is_padded = isinstance(encoding, NvmmaShared) and encoding.fp4_padded
            if is_padded and self._kernel.version <= TRITON_3_6:
                column = builder.value(arith.MulI, lhs=column, rhs=arith.constant(builder, 2))
            if isinstance(load, tt.DescriptorGather):
                builder.add(
                    ttng.TmaGather, rows=load.rows, column=column, destination=slot, **shared
                )
            else:
                builder.add(ttng.TmaLoad, indices=[*outer, column], destination=slot, **shared)

    def by_windows(self, copies: Sequence[Copy]) -> None:
        """Unless all the tiles fit their windows, threads copy them all, and wait for that."""
        kernel, builder = self._kernel, self._builder
        windows = [window for copy in copies if (window := window_of(copy.load))]
        branch = scf.If.build(builder, reduce(Scalars(builder).both, (w.fits for w in windows)))
        fast, slow = (
            PartitionBuilder(Builder.at_end(block), builder.partition)
            for block in (branch.then, branch.otherwise())
        )
        shared = self._expect(fast, copies)
        for (load, slot, width), window in zip(copies, windows, strict=True):
            assert isinstance(load, tt.Load)
            fast.origin = slow.origin = load
            turn = ViewStep(slot.type.shape[::-1], (1, 0))
            rows = slot if window.column_axis else add_view(fast, slot, turn, kernel.version)
            shared |= {"descriptor": window.descriptor, "attributes": _hints_for_tma(load)}
            fast.add(ttng.TmaLoad, indices=window.corner, destination=rows, **shared)
            load.pointer = window.pointer
            # A load that blocks needs company, if it is not the rare case.
            is_slow = window.is_doubtful and not is_asynchronous(load, width)
            count = self._threads * (MOST_HELD_ADDRESSES if is_slow else 1)
            copy_in_pieces(kernel, slow, load, slot, width, count)
        if branch.find(ttg.AsyncCopy):
            slow.add(ttg.AsyncWait, tokens=[slow.value(ttg.AsyncCommitGroup)], pending=0)
        slow.fence()
        slow.add(ttng.ArriveBarrier, barrier=self._barrier, count=1)

    def _expect(self, builder: Builder, copies: Sequence[Copy]) -> dict[str, Any]:
        """Returns the operands that the copies then share."""
        shared = {"barrier": self._barrier, "predicate": arith.constant(builder, True, I1)}
        builder.add(ttng.BarrierExpect, size=sum(copy.slot.type.bytes for copy in copies), **shared)
        return shared


def _hints_for_tma(load: tt.Load) -> dict[str, Attribute]:
    """TMA does not pass through L1, and Triton rejects a modifier for that cache on it."""
    hints = cache_hints(load)
    return hints if all("cache_modifier = none" in str(hint) for hint in hints.values()) else {}


def _is_copied_by_elements(load: tt.Load, buffer: BufferType) -> bool:
    """A small operand's own layout is that of its user, in which many threads hold each element."""
    return is_small_operand(load) and can_roll(load, buffer)


def async_width(
    load: tt.Load, buffer: BufferType, version: TritonVersion, alignment: Alignment
) -> int | str:
    """The elements that each `cp.async` would move, or why the load cannot be one."""
    tile = load.result.type
    assert isinstance(tile, TensorType)
    if not fills_with_zeros(load):
        return "cp.async can fill masked elements only with zeros"
    if buffer.element is not tile.element:
        return f"its elements are {tile.element}"
    # Consecutive offsets must be in one thread's first registers.
    pairs = zip(tile.layout(version)["register"], buffer.layout(version)["offset"], strict=False)
    most = 1 << len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
    width = vector_width(load, buffer, version, alignment)
    width = width if _is_copied_by_elements(load, buffer) else min(most, width)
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
