"""Whether a buffer in shared memory may take another layout, and which would be best."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from layoutc.analysis.buffer_webs import buffer_web, why_spelled_so
from layoutc.analysis.dataflow import ops_around
from layoutc.analysis.frequency import frequency
from layoutc.analysis.kernel import target_name
from layoutc.analysis.shared_copies import SharedCopy, copies_of, padding_of
from layoutc.analysis.slices import users_through
from layoutc.analysis.views import step_of
from layoutc.dialects import tt, ttg
from layoutc.dialects.interfaces import MmaOp
from layoutc.errors import LayoutError
from layoutc.ir import AnyValue, BufferType, Op
from layoutc.layouts import LinearLayout, SharedLinear
from layoutc.layouts.copies import Copy, Cost, cost_of
from layoutc.layouts.linear import is_power_of_two, pack
from layoutc.layouts.naming import name_for_threads
from layoutc.layouts.recipe import Bases
from layoutc.layouts.swizzling import best_layout, is_simple, reswizzled
from layoutc.target import Banks, TritonVersion, capability_of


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
        return buffer_web(self.alloc.result)

    @cached_property
    def ops(self) -> list[Op]:
        return ops_around(self.values)

    @cached_property
    def _types(self) -> list[BufferType]:
        return list(dict.fromkeys(v.type for v in self.values if isinstance(v.type, BufferType)))

    @cached_property
    def obstacle(self) -> str | None:
        """Why the layout must stay as it is."""
        target = target_name(self.alloc)
        if target and capability_of(target) is None:
            return f"layoutc changes no swizzle for {target}, whose copies it has never timed"
        if reason := why_spelled_so(self.values):
            return reason
        try:
            return self._odd_layout()
        except LayoutError as error:
            return error.message

    @property
    def has_conflicts(self) -> bool:
        """With the types that its values have now."""
        try:
            return any(each.access().wasted_passes for each in self.transfers)
        except LayoutError:
            return False

    def _odd_layout(self) -> str | None:
        layouts = [type_.layout(self.version) for type_ in self._types]
        if "offset" not in layouts[0].inputs or 0 in layouts[0]["offset"]:
            return "its layout has holes"
        is_tiled = len({len(layout.all_columns) for layout in layouts}) == 1
        for op in self.ops:
            if isinstance(op, ttg.MemdescIndex | ttg.MemdescSubslice):
                is_tiled &= op.source.type.encoding is op.result.type.encoding
            elif isinstance(op, ttg.View) and (step := step_of(op)):
                seen = step.apply(op.source.type.layout(self.version))
                is_tiled &= seen == op.result.type.layout(self.version)
        if not is_tiled or not all(map(is_power_of_two, self._cuts)):
            return "its views do not all see one tile"
        return None if self.copies else "nothing copies to it or from it"

    @cached_property
    def _layout(self) -> LinearLayout:
        return self.alloc.result.type.layout(self.version)

    @cached_property
    def transfers(self) -> list[SharedCopy]:
        return [each for op in self.ops for each in copies_of(op, self.version, self.will_fold)]

    def _from_view(self, layout: LinearLayout, view: BufferType) -> LinearLayout:
        """From the coordinates of a view's tile to those of the allocation's."""
        return layout.compose(view.layout(self.version).invert()).compose(self._layout)

    @cached_property
    def copies(self) -> list[Copy]:
        """Those that are alike are one, with the weight of all."""
        weights: dict[Copy, int] = {}
        for each in self.transfers:
            copy = each.copy
            copy = replace(copy, registers=self._from_view(copy.registers, each.view.type))
            weights[copy] = weights.get(copy, 0) + frequency(each.op) * copy.registers.size("warp")
        return [replace(copy, weight=weight) for copy, weight in weights.items()]

    @cached_property
    def _cuts(self) -> set[int]:
        """The bits of the index that tell one slice from another."""
        cuts = set[int]()
        for view in self._types:
            tile = view.layout(self.version)
            within = pack([size - 1 for size in view.shape[-len(tile.shape) :]], tile.shape)
            bits = tuple(bit for bit in tile.index_bits if not bit & within)
            slices = LinearLayout(("slice",), (bits,), tile.outputs, tile.shape)
            cuts.update(self._from_view(slices, view)["slice"])
        return cuts

    @cached_property
    def better(self) -> Swizzle | None:
        """None if there is an `obstacle`, or if no other layout gains enough."""
        if self.obstacle:
            return None
        before = self._cost(self._layout, padding_of(self.alloc.result.type))
        best = min(self._candidates(), key=lambda layout: self._merit(self._cost(layout)))
        after = self._cost(best)
        if self._merit(after) >= self._merit(before) or not is_simple(best):
            return None
        moved = best.compose(self._layout.invert())
        types = {old: self._renamed(old, moved) for old in self._types}
        return Swizzle(types, before, after) if self._triton_takes(types) else None

    def _cost(self, layout: LinearLayout, padding: Bases = ()) -> Cost:
        return cost_of(self.copies, layout, *self._bits_and_banks, padding)

    @property
    def _bits_and_banks(self) -> tuple[int, Banks]:
        return self.transfers[0].bits, self.transfers[0].banks

    def _candidates(self) -> Iterator[LinearLayout]:
        """The smaller change first. `cp.async` slows down if it scatters a line over several rows."""
        chip = self._bits_and_banks
        yield reswizzled(self._layout, self.copies, *chip, sum(self._cuts))
        if not any(copy.in_order for copy in self.copies):
            yield best_layout(self.copies, *chip, self._layout["block"], sum(self._cuts))

    def _merit(self, cost: Cost) -> tuple[int, int]:
        """A wider vector in place of several narrow ones takes a thread's elements in another order.

        Where a dot wants them in its own, the moves between registers cost more than that saves.
        """
        loaded = (op.result for op in self.ops if isinstance(op, ttg.LocalLoad))
        users = (user for tensor in loaded for user in users_through(tensor, _is_conversion))
        return cost.passes, 0 if any(isinstance(op, MmaOp) for op in users) else cost.instructions

    def _renamed(self, view: BufferType, moved: LinearLayout) -> BufferType:
        layout = moved.compose(view.layout(self.version))
        return replace(view, encoding=name_for_threads(layout, self.version))

    def _triton_takes(self, types: dict[BufferType, BufferType]) -> bool:
        """It aborts on a transposed slice of a `shared_linear`."""
        turned = (op.source.type for op in self.ops if isinstance(op, ttg.MemdescTrans))
        return not any(
            isinstance(types[old].encoding, SharedLinear) and old.whole for old in turned
        )


def buffers_in(function: tt.Func, version: TritonVersion) -> Iterator[Buffer]:
    """Allocations that must share a layout are one."""
    seen: set[AnyValue] = set()
    for alloc in function.find(ttg.LocalAlloc):
        if alloc.result not in seen:
            buffer = Buffer(alloc, version)
            seen.update(buffer.values)
            yield buffer


def _is_conversion(op: Op) -> bool:
    return isinstance(op, ttg.ConvertLayout)
