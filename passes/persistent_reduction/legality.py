"""Whether a loop's trips can be done at once, in tensors that are wider along the axis it walks.

They can if a value's element in trip t and lane l is what trip 0 would give in lane t*B + l.
"""

from __future__ import annotations

from math import prod
from typing import Any, NamedTuple

from layoutc.analysis.accumulators import Accumulator, keeps_shape
from layoutc.analysis.affine.algebra import TRIP, Polynomial, lane
from layoutc.analysis.affine.polynomials import Polynomials, is_index
from layoutc.analysis.dataflow import shape_of
from layoutc.analysis.effects import orders_everything, roots_of
from layoutc.analysis.slices import reachable
from layoutc.analysis.special_registers import why_tied_to_thread
from layoutc.dialects import arith, scf, tt
from layoutc.dialects.interfaces import DotOp
from layoutc.ir import AnyValue, Effects, Op
from layoutc.ir.attributes import Dense
from layoutc.ir.types import I32, element_of

from ..scheduling.aliasing import are_of_different_arguments, may_be_a_shift, offset_of
from ..scheduling.loop_splitting import carried_by
from ..scheduling.scheduling_pass import Obstacle

View = tuple[AnyValue, int | None]
"""A value, and its axis that goes with the trips. With None, it must be the same on all trips."""
_WIDENED = arith.Elementwise | tt.Splat | tt.Broadcast | tt.MakeRange


def view_of(value: AnyValue, axis: int | None) -> View:
    shape = shape_of(value)
    return value, axis if axis is not None and shape and shape[axis] > 1 else None


class Gathering(NamedTuple):
    """How an accumulator's terms are brought together, once they hold all trips."""

    accumulator: Accumulator
    lanes: list[tuple[AnyValue, int]]
    """For each term, the tensor that is widened, and its axis."""
    is_inner: bool
    """Whether each trip reduces its own lanes."""
    closing: list[tt.Reduce]
    """The reductions after the loop. With neither kind, the lanes stay apart."""

    @classmethod
    def of(cls, accumulator: Accumulator, axis: int | None) -> Gathering:
        """Along the given axis if the accumulator has it, else along that of its reductions."""
        shape, closing = shape_of(accumulator.result), accumulator.closing_reductions()
        if axis is None or axis >= len(shape) or shape[axis] == 1:
            if inner := accumulator.inner_reductions():
                return cls(accumulator, [_reduced_by(op, axis) for op in inner], True, [])
            if not closing:
                raise Obstacle(
                    f"'{accumulator.result.name}' does not gather a block of lanes, or their "
                    "reduction as it is"
                )
            axis = accumulator.axes_of(closing[0])[0]
        lanes = [(term.value, axis) for term in accumulator.terms]
        return cls(
            accumulator, lanes, False, [op for op in closing if axis in accumulator.axes_of(op)]
        )

    @property
    def views(self) -> list[View]:
        views = []
        for term, (value, axis) in zip(self.accumulator.terms, self.lanes, strict=True):
            views += [view_of(each, axis) for each in (value, term.factor) if each]
            views += [view_of(mask, None if self.is_inner else axis) for mask, _ in term.conditions]
        return views


class Widening:
    """Making one checks the loop, and changes nothing."""

    @classmethod
    def of(cls, loop: scf.For, polynomials: Polynomials, trips: int) -> Widening:
        """Finds the axis that the loop walks. The likeliest one gives the reason if none fits."""
        accumulators, _ = carried_by(loop)
        shapes = [shape_of(each.result) for each in accumulators]
        inner = (op for each in accumulators for op in each.inner_reductions())
        shapes += [shape_of(_reduced_by(op, None)[0]) for op in inner]
        own = {axis for shape in shapes for axis, size in enumerate(shape) if size > 1}
        axes: list[int | None] = [*sorted(own, reverse=True)]
        is_plain = all(a.inner_reductions() or a.closing_reductions() for a in accumulators)
        axes.insert(0 if is_plain else len(axes), None)
        obstacles = []
        for axis in axes:
            try:
                return cls(loop, polynomials, trips, axis)
            except Obstacle as obstacle:
                obstacles.append(obstacle)
        raise obstacles[0]

    def __init__(
        self, loop: scf.For, polynomials: Polynomials, trips: int, walked: int | None
    ) -> None:
        self.loop, self.trips, self._polynomials = loop, trips, polynomials
        accumulators, self.advances = carried_by(loop)
        self._check_effects()
        self.gatherings = [Gathering.of(each, walked) for each in accumulators]
        self.stores = {op: self._axis_of(op) for op in loop.body if isinstance(op, tt.Store)}
        roots = [(op.pointer, axis) for op, axis in self.stores.items()]
        roots += [root for each in self.gatherings for root in each.lanes]
        widths = {shape_of(value)[axis] for value, axis in roots}
        if len(widths) != 1 or widths == {1}:
            raise Obstacle("it does not walk along one axis in blocks of one size")
        self.block = widths.pop()
        self.covered = trips * self.block
        self.width = 1 << (self.covered - 1).bit_length()
        self.views: dict[View, None] = {}
        self.effects: dict[Op, int | None] = dict(self.stores.items())
        """The ops that have no result, each with its axis."""
        for op in loop.body:
            if isinstance(op, tt.Assert):
                self.effects[op] = self._axis_like(op.condition, roots)
        for op, axis in self.effects.items():
            self._visit([view_of(value, axis) for value in op.operands], op)
        for gathering in self.gatherings:
            self._visit(gathering.views, loop)
        self._check_overlap()

    @property
    def is_contiguous(self) -> bool:
        loads = ((value.op, axis) for value, axis in self.views if axis is not None)
        pointers = (
            self._polynomials[op.pointer].slope(lane(a))
            for op, a in loads
            if isinstance(op, tt.Load)
        )
        return any(slope.constant == 1 for slope in pointers)

    @property
    def keeps_lanes_apart(self) -> bool:
        """Whether some accumulator's blocks must be combined lane by lane, across the threads."""
        return self.trips > 1 and not all(g.is_inner or g.closing for g in self.gatherings)

    @property
    def elements(self) -> int:
        """Those of its largest tensor, once widened."""
        sizes = (prod(shape_of(value)) for value, axis in self.views if axis is not None)
        return max(sizes, default=0) // self.block * self.width

    def may_overflow(self, offset: AnyValue, axis: int) -> bool:
        """Whether 32 bits that spanned one block of a strided axis would have to span them all."""
        if element_of(offset.type) is not I32 or shape_of(offset)[axis] == 1:
            return False
        index = self._polynomials[offset]
        stride = index.slope(lane(axis)).constant
        is_short = stride is not None and abs(stride) * self.width < 1 << 30
        return not is_short and not _goes_by_place(index, axis, self.block)

    def _axis_of(self, store: tt.Store) -> int:
        address = self._polynomials[store.pointer]
        for axis, size in reversed(list(enumerate(shape_of(store.pointer)))):
            is_direct = all(axis not in a.axes for a in address.atoms if a.kind == "value")
            if is_direct and lane(axis) in address.atoms and _goes_by_place(address, axis, size):
                return axis
        raise Obstacle("two trips may store to the same place", store)

    def _axis_like(self, value: AnyValue, roots: list[tuple[AnyValue, int]]) -> int | None:
        shape = shape_of(value)
        axes = (axis for root, axis in roots if len(shape_of(root)) == len(shape))
        return next((axis for axis in axes if shape[axis] == self.block), None)

    def _check_effects(self) -> None:
        for op in self.loop.walk()[1:]:
            if orders_everything(op) or isinstance(op, tt.Atomic | tt.Print):
                raise Obstacle(f"'{op.name}' must stay in its trip", op)
            is_known = isinstance(op, tt.Load | tt.Store | tt.Assert) and op.parent is self.loop
            if isinstance(op, DotOp) or not (is_known or op.effects is Effects.NONE):
                raise Obstacle(f"'{op.name}' cannot be widened", op)

    def _visit(self, views: list[View], user: Op) -> None:
        def checked_sources(view: View) -> list[View]:
            value, axis = view
            if view in self.views or (axis is None and not self.loop.contains(value)):
                return []
            self.views[view] = None
            sources = self.sources(value, axis)
            if value.op and (not is_index(value) or self._polynomials.is_opaque(value)):
                self._check_indices(sources, value.op)
            return sources

        self._check_indices(views, user)
        reachable(views, checked_sources)

    def _check_indices(self, views: list[View], user: Op) -> None:
        indices = [(self._polynomials[value], axis) for value, axis in views if is_index(value)]
        if indices and isinstance(user, arith.CmpI) and user.predicate[0] != "u":
            indices = [(indices[0][0] - indices[1][0], indices[0][1])]
        if not all(_goes_by_place(index, axis, self.block) for index, axis in indices):
            raise Obstacle("its counter is used other than as block start + lane", user)

    def sources(self, value: AnyValue, axis: int | None) -> list[View]:
        op, loop = value.op, self.loop
        if op and (reason := why_tied_to_thread(op)):
            raise Obstacle(reason, op)
        if value is loop.counter:
            return [(loop.lower, None)]
        if value in loop.carried and not self._polynomials.is_opaque(value):
            return [(loop.initial[loop.carried.index(value)], axis)]
        if isinstance(op, tt.ExpandDims):
            return [view_of(op.source, None if axis is None else axis - (axis > op.axis))]
        if isinstance(op, tt.Trans):
            return [view_of(op.source, None if axis is None else op.order[axis])]
        if isinstance(op, tt.Reduce) and not any(map(loop.contains, _captured(op))):
            return [
                view_of(v, None if axis is None else axis + (axis >= op.axis)) for v in op.sources
            ]
        if isinstance(op, arith.Constant):
            if axis is None or (isinstance(op.value, Dense) and op.value.is_splat):
                return []
        elif isinstance(op, tt.Load) and not loop.contains(op):
            raise Obstacle("each trip uses the same block, which is loaded before the loop", op)
        elif op and (isinstance(op, tt.Load) or _is_plain(op, axis)):
            return [view_of(operand, axis) for operand in op.operands]
        raise Obstacle(f"'{op.name if op else value.name}' cannot be widened", op)

    def _check_overlap(self) -> None:
        accesses: list[tuple[Any, int | None]] = list(self.stores.items())
        accesses += [
            (value.op, axis) for value, axis in self.views if isinstance(value.op, tt.Load)
        ]
        for store, axis in self.stores.items():
            for other, other_axis in accesses:
                mine, theirs = pointers = store.pointer, other.pointer
                gap = offset_of(mine, self._polynomials) - offset_of(theirs, self._polynomials)
                is_same = (
                    gap.constant == 0 and axis == other_axis and len(roots_of(mine) or ()) == 1
                )
                is_elsewhere = not may_be_a_shift(gap) or (
                    element_of(mine.type) is not element_of(theirs.type)
                )
                are_apart = are_of_different_arguments(*pointers) and is_elsewhere
                if other is not store and not is_same and not are_apart:
                    raise Obstacle("one trip may read or overwrite what another stores", store)


def _reduced_by(op: tt.Reduce, axis: int | None) -> tuple[AnyValue, int]:
    """Its tensor and axis. With no axis it flattens the tensor, and then any may be the one."""
    (source,) = op.sources
    if not isinstance(source.op, tt.Reshape) or len(shape_of(source)) != 1:
        return source, op.axis
    last = len(shape_of(source.op.source)) - 1
    return source.op.source, last if axis is None else min(axis, last)


def _goes_by_place(index: Polynomial, axis: int | None, block: int) -> bool:
    """Whether a trip later is the same as a block further along the axis."""
    later = index.substitute({TRIP: Polynomial.of(TRIP) + 1})
    if axis is None:
        return later == index
    return later == index.substitute({lane(axis): Polynomial.of(lane(axis)) + block})


def _is_plain(op: Op, axis: int | None) -> bool:
    is_pure = op.effects is Effects.NONE and not op.regions
    return is_pure and (axis is None or isinstance(op, _WIDENED) or keeps_shape(op))


def _captured(op: Op) -> list[AnyValue]:
    return [v for inner in op.walk()[1:] for v in inner.operands if not op.contains(v)]
