"""Fills a slot through pointers a piece at a time, so that a thread holds only a few addresses.

The buffer's layout maps each offset to a row and a column. So the slot is seen as a plain row of
vectors, and each thread asks the load's own ops for the address of the vector that it fills.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import reduce

from layoutc.analysis.effects import may_change_memory
from layoutc.analysis.prefetchable_loads import fills_with_zeros
from layoutc.analysis.triton_pipeliner import NUM_STAGES
from layoutc.dialects import arith, lc, scf, tt, ttg
from layoutc.ir import AnyValue, BufferType, Builder, Op, TensorType, Value
from layoutc.ir.attributes import Attribute, Dense, Integer
from layoutc.ir.types import I32, with_element
from layoutc.layouts import Blocked, SharedEncoding, Slice, SwizzledShared
from layoutc.layouts.linear import log2, unpack
from layoutc.rewrite.elements import Elements, Index, has_elements, tensors_behind
from layoutc.target import LEAST_COPY_BYTES, WARP_SIZE, TritonVersion

from ..channel_builder import PartitionBuilder
from ..kernel import Kernel


def can_roll(load: tt.Load, buffer: BufferType) -> bool:
    """Indices that were loaded are loaded again, so nothing may have changed them."""
    is_dense = isinstance(buffer.encoding, SharedEncoding) and not buffer.encoding.padding
    if not is_dense or not has_elements(load.operands) or buffer.element.bits < 8:
        return False
    tables = [value.op for value in tensors_behind(load.operands) if isinstance(value.op, tt.Load)]
    return not any(_may_change_between(table, load) for table in tables)


def _may_change_between(table: Op, load: Op) -> bool:
    assert table.block is not None
    last, op = load.ancestor_in(table.block), table.next
    while op is not None and op is not last and not may_change_memory(op):
        op = op.next
    return last is None or op is not last or may_change_memory(last)


def is_asynchronous(load: tt.Load, width: int) -> bool:
    assert isinstance(load.result.type, TensorType)
    is_wide = width * load.result.type.element.bits >= 8 * LEAST_COPY_BYTES
    return is_wide and fills_with_zeros(load)


def copy_in_pieces(
    kernel: Kernel,
    builder: PartitionBuilder,
    load: tt.Load,
    slot: Value[BufferType],
    width: int,
    count: int,
) -> None:
    """In a loop, each trip of which copies `count` vectors of `width` elements."""
    vectors = slot.type.size // width
    piece = _plain(slot.type, min(count, vectors), width)
    trips = vectors // piece.shape[0]
    pieces = replace(piece, shape=(trips, *piece.shape))
    plain = builder.value(ttg.MemdescReinterpret, pieces, source=slot, name="pieces")
    loop = scf.For.build(builder, [arith.constant(builder, n) for n in (0, trips, 1)])
    loop.attributes |= {
        NUM_STAGES: Integer(0, I32),
        scf.LLVM_OPTIONS: scf.llvm_options(without="unroll"),
    }
    inside = PartitionBuilder(Builder.at_end(loop.body), builder.partition)
    inside.origin = load
    destination = inside.value(ttg.MemdescIndex, piece, source=plain, index=loop.counter)
    index = _Vectors(inside, piece, kernel.warps).places(slot.type, kernel.version, loop.counter)
    _copy(kernel, inside, load, destination, index, lambda value: inside)


def copy_at_once(
    kernel: Kernel, builder: PartitionBuilder, load: tt.Load, slot: Value[BufferType], width: int
) -> None:
    """Each step of an address is computed where the kernel computes it, and so no more often."""
    whole = _plain(slot.type, slot.type.size // width, width)
    entry = Builder.at_start(kernel.function.regions[0].blocks[0])
    index = _Vectors(entry, whole, kernel.warps).places(slot.type, kernel.version)

    def beside(value: AnyValue) -> Builder:
        place = Builder.after(value.op) if value.op else Builder.at_start(value.block)
        holder = place.block.op
        assert holder is not None
        if any(isinstance(op, lc.Scope) for op in (holder, *holder.ancestors())):
            return PartitionBuilder(place, builder.partition)
        return entry if place.block is entry.block and not value.op else place

    destination = builder.value(ttg.MemdescReinterpret, whole, source=slot)
    _copy(kernel, builder, load, destination, index, beside)


def _plain(buffer: BufferType, vectors: int, width: int) -> BufferType:
    return BufferType(
        (vectors, width), buffer.element, SwizzledShared(1, 1, 1, (1, 0)), mutable=True
    )


def _copy(
    kernel: Kernel,
    builder: Builder,
    load: tt.Load,
    destination: Value[BufferType],
    index: Index,
    place: Callable[[AnyValue], Builder],
) -> None:
    vectors, width = _Vectors(builder, destination.type, kernel.warps), destination.type.shape[1]
    elements = Elements(place, vectors.along(0))
    pointer, mask, other = (
        value and vectors.widened(elements.at(value, index))
        for value in (load.pointer, load.mask, None if is_asynchronous(load, width) else load.other)
    )
    assert pointer is not None
    pointer = vectors.counted_up(pointer, width * destination.type.element.bits // 8)
    if is_asynchronous(load, width):
        fields = {"pointer": pointer, "mask": mask, "destination": destination}
        builder.add(ttg.AsyncCopy, contiguity=width, attributes=cache_hints(load), **fields)
    else:
        tile = builder.value(tt.Load, pointer=pointer, mask=mask, other=other)
        builder.add(ttg.LocalStore, source=tile, destination=destination)


def cache_hints(load: Op) -> dict[str, Attribute]:
    return {key: value for key, value in load.attributes.items() if key == "cachePolicy"}


class _Vectors:
    """Writes tensors with an element for each vector of a piece, and makes them a vector wide."""

    def __init__(self, builder: Builder, piece: BufferType, warps: int) -> None:
        self._builder = builder
        self._encoding = Blocked((1, piece.shape[1]), (WARP_SIZE, 1), (warps, 1), (1, 0))
        self._spread = TensorType(piece.shape, I32, self._encoding)

    def along(self, axis: int) -> TensorType:
        return TensorType((self._spread.shape[axis],), I32, Slice(1 - axis, self._encoding))

    def _range(self, axis: int) -> AnyValue:
        type_ = self.along(axis)
        return self._builder.value(tt.MakeRange, type_, start=0, end=type_.size)

    def _apply(self, kind: type[Op], lhs: AnyValue, number: int) -> AnyValue:
        rhs = arith.constant(self._builder, number, lhs.type)
        return self._builder.value(kind, lhs=lhs, rhs=rhs)

    def places(
        self, slot: BufferType, version: TritonVersion, piece: AnyValue | None = None
    ) -> Index:
        """Where in the tile each vector of a piece starts."""
        (count, width), numbers = self._spread.shape, self._range(0)
        if piece is not None:
            first = self._apply(arith.MulI, piece, count)
            firsts = self._builder.value(tt.Splat, numbers.type, source=first)
            numbers = self._builder.value(arith.OrI, lhs=firsts, rhs=numbers, name="vector")
        bases = [unpack(b, slot.shape) for b in slot.layout(version)["offset"][log2(width) :]]
        axes = range(len(slot.shape))
        return tuple(self._mapped(numbers, [basis[axis] for basis in bases]) for axis in axes)

    def _mapped(self, numbers: AnyValue, images: list[int]) -> AnyValue | None:
        """The linear map that takes bit i to `images[i]`. Bits that move equally far move at once."""
        masks: dict[int, int] = defaultdict(int)
        for source, image in enumerate(images):
            for target in (bit for bit in range(image.bit_length()) if image >> bit & 1):
                masks[target - source] |= 1 << source
        parts = []
        for shift, mask in masks.items():
            part = self._apply(arith.AndI, numbers, mask)
            kind = arith.ShLI if shift > 0 else arith.ShRSI
            parts.append(self._apply(kind, part, abs(shift)) if shift else part)
        if not parts:
            return None
        return reduce(lambda a, b: self._builder.value(arith.XOrI, lhs=a, rhs=b), parts)

    def widened(self, value: AnyValue, axis: int = 1) -> AnyValue:
        assert isinstance(value.type, TensorType)
        wide = with_element(self._spread, value.type.element)
        shape = tuple(1 if each == axis else size for each, size in enumerate(self._spread.shape))
        narrow = TensorType(shape, value.type.element, self._encoding)
        value = self._builder.value(tt.ExpandDims, narrow, source=value, axis=axis)
        return value if narrow is wide else self._builder.value(tt.Broadcast, wide, source=value)

    def counted_up(self, firsts: AnyValue, alignment: int) -> AnyValue:
        """From the address of each vector, those of its elements."""
        steps = self.widened(self._range(1), axis=0)
        hint = Dense(f"[1, {alignment}]", TensorType((2,), I32))
        return self._builder.value(
            tt.AddPtr, pointer=firsts, offset=steps, attributes={"tt.divisibility": hint}
        )
