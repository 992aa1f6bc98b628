"""Whether a buffer in shared memory may take another layout, and which would be best."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from layoutc.analysis.dataflow import aliases_in_workers
from layoutc.analysis.frequency import frequency
from layoutc.analysis.kernel import target_name
from layoutc.analysis.slices import reachable, web_of
from layoutc.dialects import arith, scf, tt, ttg
from layoutc.dialects.interfaces import MmaOp
from layoutc.errors import LayoutError
from layoutc.ir import AnyValue, BufferType, Op, TensorType
from layoutc.layouts import LinearLayout, SharedEncoding, SharedLinear, SwizzledShared
from layoutc.layouts.linear import is_power_of_two, log2, pack, pack_all
from layoutc.layouts.naming import names_of
from layoutc.layouts.swizzling import Copy, Cost, best_layout
from layoutc.target import VECTOR_BYTES, Banks, TritonVersion, banks_of, capability_of

_VIEWS = ttg.MemdescIndex | ttg.MemdescSubslice | ttg.MemdescTrans | ttg.MemdescReshape
_COPIES = ttg.LocalAlloc | ttg.LocalLoad | ttg.LocalStore | ttg.AsyncCopy
_CARRIERS = scf.Structured | scf.While | scf.Return | scf.Condition | arith.Select
_TAKE_ANY_LAYOUT = _VIEWS | _COPIES | _CARRIERS | ttg.WarpSpecialize | ttg.LocalDealloc
_ALIGNMENT = 16


@dataclass(frozen=True)
class Swizzle:
    """A better layout for a buffer."""

    types: dict[BufferType, BufferType]
    """The new type for each that the buffer and its views have."""
    before: Cost
    after: Cost


@dataclass(frozen=True)
class Buffer:
    """An allocation, with its views and whatever loops and branches merge with those.

    In unfinished TTGIR, Triton `will_fold` a conversion into the copy next to it.
    """

    alloc: ttg.LocalAlloc
    version: TritonVersion
    will_fold: bool = False

    @cached_property
    def values(self) -> list[AnyValue]:
        return reachable([self.alloc.result], _tied_to)

    @cached_property
    def ops(self) -> list[Op]:
        """Those that make or take any of the values."""
        around = (op for value in self.values for op in (value.op, *value.uses) if op)
        return list(dict.fromkeys(around))

    @cached_property
    def _types(self) -> list[BufferType]:
        return list(dict.fromkeys(v.type for v in self.values if isinstance(v.type, BufferType)))

    @cached_property
    def obstacle(self) -> str | None:
        """Why the layout must stay as it is."""
        target = target_name(self.alloc)
        if target and capability_of(target) is None:
            return f"layoutc changes no swizzle for {target}, whose copies it has never timed"
        for op in self.ops:
            if not isinstance(op, _TAKE_ANY_LAYOUT):
                reads = "the tensor core reads it" if isinstance(op, MmaOp) else None
                return reads or f"'{op.name}' depends on its layout"
        if any(v.op is None and not isinstance(v.block.op, _TAKE_ANY_LAYOUT) for v in self.values):
            return "it is merged with a buffer from outside"
        try:
            return self._odd_layout()
        except LayoutError as error:
            return error.message

    def _odd_layout(self) -> str | None:
        layouts = [type_.layout(self.version) for type_ in self._types]
        if 0 in layouts[0]["offset"]:
            return "its layout has holes"
        is_tiled = len({len(layout.all_columns) for layout in layouts}) == 1
        for op in self.ops:
            if isinstance(op, ttg.MemdescIndex | ttg.MemdescSubslice):
                is_tiled &= op.source.type.encoding is op.result.type.encoding
        for _, tensor, buffer in self._transfers():
            is_tiled &= len(tensor.layout(self.version).shape) == _encoding(buffer).rank
        return None if is_tiled else "its views do not all see one tile"

    @property
    def _bits(self) -> int:
        return max(self.alloc.result.type.element.bits, 8)

    @cached_property
    def _layout(self) -> LinearLayout:
        return self.alloc.result.type.layout(self.version)

    def _transfers(self) -> Iterator[tuple[Op, TensorType, BufferType]]:
        for op in self.ops:
            if sides := sides_of(op):
                yield from ((op, each, sides[1]) for each in self._folded(op, sides[0]))

    def _folded(self, op: Op, tensor: TensorType) -> list[TensorType]:
        if self.will_fold and isinstance(op, ttg.LocalLoad):
            users = op.result.uses
            seen = (u.result.type if isinstance(u, ttg.ConvertLayout) else tensor for u in users)
            return list(dict.fromkeys(seen))
        source = op.source if isinstance(op, ttg.LocalAlloc | ttg.LocalStore) else None
        if self.will_fold and source and isinstance(source.op, ttg.ConvertLayout):
            return [source.op.source.type]
        return [tensor]

    def _from_view(self, layout: LinearLayout, view: BufferType) -> LinearLayout:
        """In the coordinates of the allocation. A slice has those of the tile that it is cut from."""
        tile = view.layout(self.version)
        columns = tuple(pack_all(bases, tile.shape) for bases in layout.bases.values())
        in_tile = LinearLayout(layout.inputs, columns, tile.outputs, tile.shape)
        return in_tile.compose(tile.invert()).compose(self._layout)

    @cached_property
    def copies(self) -> list[Copy]:
        """Those that are alike are one, with the weight of all. There must be no `obstacle`."""
        weights: dict[Copy, int] = {}
        for op, tensor, view in self._transfers():
            registers = self._from_view(tensor.layout(self.version), view)
            copy = Copy(registers, is_store=not isinstance(op, ttg.LocalLoad))
            if isinstance(op, ttg.AsyncCopy):
                copy = self._as_wide_as_now(copy, op)
            warps = registers.size("warp")
            weights[copy] = weights.get(copy, 0) + frequency(op) * warps
        return [replace(copy, weight=weight) for copy, weight in weights.items()]

    def _as_wide_as_now(self, copy: Copy, op: ttg.AsyncCopy) -> Copy:
        """Without a `contiguity`, the addresses may allow any width that the layout does."""
        most = op.contiguity if op.contiguity > 1 else 8 * VECTOR_BYTES // self._bits
        now = replace(copy, in_order=most).access(self._layout, self._bits, self._banks)
        return replace(copy, in_order=8 * now.vector_bytes // self._bits)

    @property
    def _banks(self) -> Banks:
        return banks_of(target_name(self.alloc)) or Banks()

    @cached_property
    def _cuts(self) -> list[int]:
        """The bits of the index that tell one slice from another."""
        cuts = []
        for view in self._types:
            tile = view.layout(self.version).shape
            for axis, size in enumerate(view.shape[-len(tile) :]):
                for bit in range(log2(size), log2(tile[axis])):
                    at = pack([(d == axis) << bit for d in range(len(tile))], tile)
                    cuts.append(self._in_allocation(at, view))
        return cuts

    def _in_allocation(self, index: int, view: BufferType) -> int:
        tile = view.layout(self.version)
        point = LinearLayout(("point",), ((index,),), tile.outputs, tile.shape)
        return self._from_view(point, view)["point"][0]

    @cached_property
    def better(self) -> Swizzle | None:
        """None if there is an `obstacle`, or if no layout takes fewer passes or instructions."""
        if self.obstacle or not self.copies or not all(map(is_power_of_two, self._cuts)):
            return None
        copies, bits, banks = self.copies, self._bits, self._banks
        padding = _encoding(self.alloc.result.type).padding
        before = Cost.of(copies, (c.access(self._layout, bits, banks, padding) for c in copies))
        best = best_layout(copies, bits, banks, self._layout["block"], sum(set(self._cuts)))
        after = Cost.of(copies, (copy.access(best, bits, banks) for copy in copies))
        if (after.passes, after.instructions) >= (before.passes, before.instructions):
            return None
        moved = best.compose(self._layout.invert())
        types = {old: self._renamed(old, moved) for old in self._types}
        return Swizzle(types, before, after) if self._triton_takes(types) else None

    def _renamed(self, view: BufferType, moved: LinearLayout) -> BufferType:
        layout = moved.compose(view.layout(self.version))
        named = (e for e in names_of(layout, None, self.version) if isinstance(e, SwizzledShared))
        return replace(view, encoding=next(named, None) or SharedLinear.of(layout, _ALIGNMENT))

    def _triton_takes(self, types: dict[BufferType, BufferType]) -> bool:
        """It aborts on a transposed slice of a `shared_linear`."""
        turned = (op.source.type for op in self.ops if isinstance(op, ttg.MemdescTrans))
        return not any(
            isinstance(types[old].encoding, SharedLinear) and old.whole for old in turned
        )


def buffers_in(function: tt.Func, version: TritonVersion, will_fold: bool) -> Iterator[Buffer]:
    """Allocations that must share a layout are one."""
    seen: set[AnyValue] = set()
    for alloc in function.find(ttg.LocalAlloc):
        if alloc.result not in seen:
            buffer = Buffer(alloc, version, will_fold)
            seen.update(buffer.values)
            yield buffer


def sides_of(op: Op) -> tuple[TensorType, BufferType] | None:
    """The registers and the shared memory between which an op copies."""
    if isinstance(op, ttg.LocalLoad):
        return op.result.type, op.source.type
    if isinstance(op, ttg.LocalStore):
        return op.source.type, op.destination.type
    if isinstance(op, ttg.AsyncCopy):
        return op.pointer.type, op.destination.type
    if isinstance(op, ttg.LocalAlloc) and op.source:
        return op.source.type, op.result.type
    return None


def _encoding(buffer: BufferType) -> SharedEncoding:
    assert isinstance(buffer.encoding, SharedEncoding)
    return buffer.encoding


def _tied_to(value: AnyValue) -> list[AnyValue]:
    tied = web_of([value]) + aliases_in_workers(value)
    for op in value.op or value.block.op, *value.uses:
        if isinstance(op, _VIEWS | arith.Select):
            tied += [v for v in (*op.operands, *op.results) if isinstance(v.type, BufferType)]
        loop = op.parent if op and op.is_terminator else op
        if isinstance(loop, scf.While):
            tied += [other for other in _carried_by(loop) if other.type is value.type]
    return tied


def _carried_by(loop: scf.While) -> Iterator[AnyValue]:
    yield from (*loop.operands, *loop.results)
    for block in (region.blocks[0] for region in loop.regions):
        yield from (*block.arguments, *block.terminator.operands)
