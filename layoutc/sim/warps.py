"""Which warps access each element, going by the register layouts."""

from __future__ import annotations

from functools import cache, lru_cache
from math import prod
from typing import TYPE_CHECKING

import numpy as np

from layoutc.analysis.slices import reachable
from layoutc.dialects import cf, scf, tt, ttg, ttng
from layoutc.dialects.interfaces import PointerAccessOp
from layoutc.errors import LayoutError
from layoutc.ir import AnyValue, Effects, Op, TensorType, Type
from layoutc.layouts import LinearLayout
from layoutc.sim.clocks import FIRST_WARP, Access, Event, warps_in
from layoutc.sim.faults import Actor
from layoutc.sim.flows import becomes, decides, is_structured
from layoutc.sim.numbers import Array, dtype_of, span
from layoutc.target import TritonVersion

if TYPE_CHECKING:
    from layoutc.sim.buffers import View

_ISSUED_BY_ONE_THREAD = (
    ttng.TmaLoad,
    ttng.TmaGather,
    ttng.TmaWrite,
    ttng.TmaScatter,
    ttng.QueuedMma,
    ttng.TmemCopy,
)


@lru_cache(maxsize=256)
def _holders(layout: LinearLayout, idle: int) -> Array:
    """For each element, the warps that hold it, but for those with an `idle` bit in their number."""
    in_a_warp = span(filter(None, (*layout["register"], *layout["lane"], *layout["block"])))
    masks = np.zeros(prod(layout.shape), np.int64)
    for warp, start in enumerate(span(layout["warp"])):
        if not warp & idle:
            masks[in_a_warp ^ start] |= 1 << warp
    return masks.reshape(layout.shape)


@cache
def _for_all(warps: int) -> Array:
    return np.array(warps)


class Warps:
    """A mask of warps for each element that an op accesses, or None where that is not known."""

    def __init__(self, version: TritonVersion) -> None:
        self._version = version
        self._in_global: dict[Op, Array | None] = {}
        self._overlaps: dict[tuple[object, ...], tuple[Array, Array, Array] | None] = {}

    def in_global_memory(self, op: Op) -> Array | None:
        """In the shape of the op's pointers, or one mask for all."""
        if op not in self._in_global:
            try:
                self._in_global[op] = self._through_pointers(op)
            except LayoutError:
                self._in_global[op] = None
        return self._in_global[op]

    def overlap(
        self, earlier: Op, later: Op, theirs: View, mine: View, distance: int
    ) -> tuple[Array, Array, Array] | None:
        """Where two ops' views share bytes, `mine` being in an allocation so many bytes further on.

        For each way in which their warps meet there: an element of `mine`, and both ops' warps.
        """
        places = [(view.type, view.origin) for view in (theirs, mine)]
        key = earlier, later, *places, mine.base + distance - theirs.base
        if key not in self._overlaps:
            self._overlaps[key] = self._overlap(earlier, later, theirs, mine, distance)
        return self._overlaps[key]

    def _overlap(
        self, earlier: Op, later: Op, theirs: View, mine: View, distance: int
    ) -> tuple[Array, Array, Array] | None:
        their_warps, my_warps = self._in_buffer(earlier, theirs), self._in_buffer(later, mine)
        if their_warps is None or my_warps is None:
            return None
        their_bytes, my_bytes = _bytes_of(theirs), _bytes_of(mine) + distance
        table = np.zeros(their_bytes.max() + 2, np.int64)
        table[their_bytes] = their_warps[..., None]
        met = table[np.where((my_bytes >= 0) & (my_bytes < len(table)), my_bytes, -1)]
        met = np.bitwise_or.reduce(met, -1).reshape(-1)
        my_warps = np.broadcast_to(my_warps, mine.type.shape).reshape(-1)
        elements = np.unique(met << 32 | my_warps, return_index=True)[1]
        return elements, met[elements], my_warps[elements]

    def _in_buffer(self, op: Op, view: View) -> Array | None:
        """In a shape that broadcasts to the view's."""
        try:
            if isinstance(op, ttng.WarpGroupDot):
                results = _holders(op.result.type.layout(self._version), 0)
                axes = [-1] * (view.type is op.a.type) + [-2] * (view.type is op.b.type)
                return np.bitwise_or.reduce(results, tuple(axes or (-1, -2)), keepdims=True)
            if isinstance(op, ttg.LocalLoad | ttng.TmemLoad):
                return self._loading(op.result)
            if isinstance(op, ttg.LocalStore | ttng.TmemStore | ttg.Alloc) and op.source:
                return self._storing(op.source)
        except LayoutError:
            return None
        return self.in_global_memory(op)

    def _through_pointers(self, op: Op) -> Array | None:
        if isinstance(op, tt.Load):
            return self._loading(op.result)
        if isinstance(op, PointerAccessOp | ttg.AsyncCopy | tt.StrongAccess):
            return self._storing(op.pointer)
        return _for_all(FIRST_WARP) if isinstance(op, _ISSUED_BY_ONE_THREAD) else None

    def _storing(self, value: AnyValue) -> Array:
        """Of the warps that hold the same element, Triton lets only the first one store."""
        return self._of(value, self._copies(value.type))

    def _loading(self, value: AnyValue) -> Array:
        """All the warps that hold an element load it, but some may never use what they get."""
        idle, names = self._copies(value.type), reachable([value], _computed_from)
        for name in names:
            is_only_stored = all(_passes_on_or_stores(name, user) for user in name.uses)
            idle &= self._copies(name.type) if is_only_stored else 0
        return self._of(value, idle)

    def _of(self, value: AnyValue, idle: int) -> Array:
        if isinstance(value.type, TensorType):
            return _holders(value.type.layout(self._version), idle)
        count = ttg.warp_count(value.block.terminator) or 1
        return _for_all(sum(1 << warp for warp in range(count) if not warp & idle))

    def _copies(self, type_: Type) -> int:
        """The bits of a warp's number that change nothing about the elements that it holds."""
        if not isinstance(type_, TensorType):
            return -1
        return sum(1 << bit for bit, c in enumerate(type_.layout(self._version)["warp"]) if not c)


def _bytes_of(view: View) -> Array:
    return view.byte_offsets()[..., None] + np.arange(dtype_of(view.type.element).itemsize)


def _passes_on_or_stores(value: AnyValue, user: Op) -> bool:
    if isinstance(user, scf.Structured) and decides(value, user):
        return all(map(_is_the_first_warps, user.walk()))
    if isinstance(user, cf.ConditionalBranch) and not any(value in each for each in user.passed):
        blocks = reachable(user.successors, lambda block: block.terminator.successors)
        return all(_is_the_first_warps(op) for block in blocks for op in block.collect([]))
    if is_structured(user):
        return not decides(value, user)
    if user.is_terminator:
        return isinstance(user.parent, tt.Fold)
    return user.effects is Effects.NONE or isinstance(user, PointerAccessOp | tt.StrongAccess)


def _is_the_first_warps(op: Op) -> bool:
    """Whether it makes no difference if the other warps run this op or skip it."""
    is_scalar = not any(isinstance(value.type, TensorType) for value in (*op.operands, *op.results))
    is_plain = op.effects is Effects.NONE or isinstance(op, scf.Structured | tt.Load | tt.Store)
    return is_scalar and is_plain


def _computed_from(value: AnyValue) -> list[AnyValue]:
    """The result of an atomic is not among them: one warp runs it, and tells the others."""
    users = (user for user in value.uses if not isinstance(user, tt.Atomic | tt.StrongAccess))
    return [later for user in users for later in becomes(value, user)]


def first_unordered(
    earlier: Event, theirs: Array, access: Access, mine: Array
) -> tuple[int, int, int] | None:
    """Takes the two accesses' warps at each place that they share.

    Returns a place, and a warp of the earlier access that a warp of the later one does not follow.
    """
    pairs, places = np.unique(theirs.astype(np.int64) << 32 | mine, return_index=True)
    for pair, place in sorted(
        zip(pairs.tolist(), places.tolist(), strict=True), key=lambda p: p[1]
    ):
        for warp in warps_in(pair & 0xFFFFFFFF):
            known = access.clock.parts_known(earlier, access.partition, warp)
            if missing := pair >> 32 & 0xFFFFFFFF & ~known:
                return place, warps_in(missing)[0], warp
    return None


def blamed(event: Event, warp: int | None) -> Actor:
    """Which warp issues a copy or an MMA is Triton's choice, and tells the kernel's author nothing."""
    is_issued = isinstance(event.actor.op, _ISSUED_BY_ONE_THREAD)
    return event.actor._replace(warp=None if is_issued else warp)


def lacking_barrier(earlier: Event, access: Access) -> str:
    """The end of a message, if the two accesses would be ordered if each partition were one warp."""
    clock, releases = access.clock, earlier.lane.releases
    if clock.knows(earlier) and earlier.lane.owner is access.partition:
        return ", since no barrier lies between them"
    if clock.knows(earlier) or (releases and releases.parts(earlier.step, clock.heard) > 0):
        return ", since one warp gives the signal after the other access, with no barrier before it"
    if releases and releases.parts(earlier.step, clock.overheard):
        return ", since one warp runs the acquiring atomic, with no barrier after it"
    return ""
