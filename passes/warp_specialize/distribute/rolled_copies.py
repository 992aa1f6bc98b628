"""Fills a slot through pointers a piece at a time, so that a thread holds only a few addresses.

The buffer's layout maps each offset to a row and a column. So the slot is seen as a plain row of
vectors, and each thread asks the load's own ops for the address of the vector that it fills.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from functools import reduce

from layoutc.analysis.effects import may_change_memory
from layoutc.analysis.triton_pipeliner import NUM_STAGES
from layoutc.dialects import arith, scf, tt, ttg
from layoutc.ir import AnyValue, BufferType, Builder, Op, TensorType, Value
from layoutc.ir.attributes import Attribute, Dense, Integer, Opaque
from layoutc.ir.types import I32, with_element
from layoutc.layouts import Blocked, SharedEncoding, Slice, SwizzledShared
from layoutc.layouts.linear import log2, unpack
from layoutc.rewrite.elements import Elements, has_elements, tensors_behind
from layoutc.target import LEAST_COPY_BYTES, WARP_GROUP, WARP_SIZE

from ..channel_builder import PartitionBuilder
from ..kernel import Kernel

_NOT_UNROLLED = Opaque(("#llvm.loop_annotation<unroll = <disable = true>>",))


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
    return is_wide and (load.other is None or arith.is_zero(load.other))


def copy_in_pieces(
    kernel: Kernel,
    builder: PartitionBuilder,
    load: tt.Load,
    slot: Value[BufferType],
    width: int,
    per_thread: int,
) -> None:
    """In vectors of `width` elements, of which a thread copies `per_thread` in each trip."""
    vectors = slot.type.size // width
    count = min(vectors, per_thread * WARP_GROUP * WARP_SIZE)
    piece = BufferType(
        (count, width), slot.type.element, SwizzledShared(1, 1, 1, (1, 0)), mutable=True
    )
    pieces = replace(piece, shape=(vectors // count, *piece.shape))
    plain = builder.value(ttg.MemdescReinterpret, pieces, source=slot, name="pieces")
    loop = scf.For.build(builder, [arith.constant(builder, n) for n in (0, vectors // count, 1)])
    loop.attributes |= {NUM_STAGES: Integer(0, I32), "llvm.loop_annotation": _NOT_UNROLLED}
    inside = PartitionBuilder(Builder.at_end(loop.body), builder.partition)
    inside.origin = load
    spread = TensorType(
        piece.shape, I32, Blocked((1, width), (WARP_SIZE, 1), (kernel.warps, 1), (1, 0))
    )
    writer = _Vectors(inside, spread)

    bases = slot.type.layout(kernel.version)["offset"][log2(width) :]
    places = [unpack(basis, slot.type.shape) for basis in bases]
    numbers = writer.numbers(loop.counter)
    index = [
        writer.mapped(numbers, [p[axis] for p in places]) for axis in range(len(slot.type.shape))
    ]
    elements = Elements(lambda value: inside, numbers.type)
    pointer, mask, other = (
        value and writer.widened(elements.at(value, index))
        for value in (load.pointer, load.mask, load.other)
    )
    assert pointer is not None
    pointer = writer.counted_up(pointer, width * piece.element.bits // 8)
    destination = inside.value(ttg.MemdescIndex, piece, source=plain, index=loop.counter)
    if is_asynchronous(load, width):
        fields = {"pointer": pointer, "mask": mask, "destination": destination}
        inside.add(ttg.AsyncCopy, contiguity=width, attributes=cache_hints(load), **fields)
    else:
        tile = inside.value(tt.Load, pointer=pointer, mask=mask, other=other)
        inside.add(ttg.LocalStore, source=tile, destination=destination)


def cache_hints(load: Op) -> dict[str, Attribute]:
    return {key: value for key, value in load.attributes.items() if key == "cachePolicy"}


class _Vectors:
    """Writes tensors with an element for each vector of a piece, and makes them a vector wide."""

    def __init__(self, builder: Builder, spread: TensorType) -> None:
        assert isinstance(spread.encoding, Blocked)
        self._builder, self._spread, self._encoding = builder, spread, spread.encoding

    def _range(self, axis: int) -> Value[TensorType]:
        length = self._spread.shape[axis]
        type_ = TensorType((length,), I32, Slice(1 - axis, self._encoding))
        return self._builder.value(tt.MakeRange, type_, start=0, end=length)

    def _apply(self, kind: type[Op], lhs: AnyValue, number: int) -> AnyValue:
        rhs = arith.constant(self._builder, number, lhs.type)
        return self._builder.value(kind, lhs=lhs, rhs=rhs)

    def numbers(self, piece: AnyValue) -> AnyValue:
        """Those of a piece's vectors, within the slot."""
        within, first = self._range(0), self._apply(arith.MulI, piece, self._spread.shape[0])
        firsts = self._builder.value(tt.Splat, within.type, source=first)
        return self._builder.value(arith.OrI, lhs=firsts, rhs=within, name="vector")

    def mapped(self, numbers: AnyValue, images: list[int]) -> AnyValue | None:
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
