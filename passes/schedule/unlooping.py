"""Replaces a loop with its body, widened to all trips."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from layoutc.analysis.accumulators import Accumulator, Term, is_identity, keeps_shape
from layoutc.analysis.dataflow import text_order
from layoutc.analysis.polynomials import shape_of
from layoutc.dialects import arith, tt
from layoutc.ir import AnyValue, Builder, Op, TensorType
from layoutc.passmanager import retype

from ..scalars import Scalars
from .combining import below, combine, neutral, reduce
from .cutting import advanced
from .widening import View, Widening, reduced_lanes, view_of


def unloop(widening: Widening, function: tt.Func) -> None:
    loop, writer = widening.loop, _Writer(widening)
    order = text_order(function)
    # In the body's own order, so that each load stays on its side of every store.
    steps: list[tuple[Op, AnyValue | None, int | None]] = [
        (value.op, value, axis) for value, axis in widening.views if value.op
    ]
    steps += [(store, None, axis) for store, axis in widening.stores.items()]
    for op, value, axis in sorted(steps, key=lambda step: order[step[0]]):
        writer.copy(op, value, axis)
    for accumulator in widening.accumulators:
        writer.accumulate(accumulator)
    do = Scalars(writer.builder)
    for index, advance in widening.advances.items():
        loop.results[index].replace_uses(advanced(do, loop, advance, do(widening.trips)))
    loop.erase()


class _Writer:
    def __init__(self, widening: Widening) -> None:
        self._widening, self.builder = widening, Builder.before(widening.loop)
        self._copies: dict[View, AnyValue] = {}

    def _get(self, view: View) -> AnyValue:
        if view in self._widening.views and view[0].op is None:
            return self._get(self._widening.sources(*view)[0])
        return self._copies.get(view, view[0])

    def copy(self, op: Op, value: AnyValue | None, axis: int | None) -> None:
        if (value, axis) in self._copies:
            return
        sources = self._widening.sources
        views = sources(value, axis) if value else [view_of(v, axis) for v in op.operands]
        if value and keeps_shape(op):  # It may reorder the lanes, and masks are still to come.
            self._copies[value, axis] = self._get(views[0])
            return
        mapping: dict[Any, Any] = {view[0]: self._get(view) for view in views}
        copy = op.clone(mapping)
        self._copies |= {(v, axis): new for v, new in zip(op.results, copy.results, strict=True)}
        if axis is not None:
            self._widen(copy, axis)
        self.builder.insert(copy)

    def _widen(self, op: Op, axis: int) -> None:
        width = self._widening.width
        for result in op.results:
            assert isinstance(result.type, TensorType)
            shape = result.type.shape
            retype(result, replace(result.type, shape=(*shape[:axis], width, *shape[axis + 1 :])))
        if isinstance(op, tt.MakeRange):
            op.end = op.start + width
        if isinstance(op, tt.Load | tt.Store) and (real := self._real_lanes(op.pointer, axis)):
            op.mask = combine(self.builder, "andi", op.mask, real) if op.mask else real

    def _real_lanes(self, like: AnyValue, axis: int) -> AnyValue | None:
        """Those that some trip had, if that is not all. A body need not have a mask of its own."""
        count = self._widening.covered
        if count == self._widening.width:
            return None
        return below(self.builder, shape_of(like), axis, arith.constant(self.builder, count))

    def accumulate(self, accumulator: Accumulator) -> None:
        builder, kind, total = self.builder, accumulator.kind, accumulator.initial
        closing = [] if accumulator.inner_reductions() else accumulator.closing_reductions()
        parts = [
            self._term(kind, term, value, axis, is_inner=not closing)
            for term, (value, axis) in zip(
                accumulator.terms, reduced_lanes(accumulator), strict=True
            )
        ]
        if is_identity(kind, total):
            total = parts.pop()
        elif closing:
            total = reduce(builder, kind, total, closing[0].axis)
        for part in parts:
            total = combine(builder, kind, total, part)
        for op in closing:
            op.replace_with(total)
        accumulator.result.replace_uses(total)

    def _term(self, kind: str, term: Term, lanes: AnyValue, axis: int, is_inner: bool) -> AnyValue:
        value = self._get((lanes, axis))
        if real := self._real_lanes(value, axis):
            value = self._masked(kind, value, real, True)
        for mask, truth in () if is_inner else term.conditions:
            value = self._masked(kind, value, self._get(view_of(mask, axis)), truth)
        value = reduce(self.builder, kind, value, axis)
        if is_inner:
            value = self._expanded_like(term.value, value)
        for mask, truth in term.conditions if is_inner else ():
            value = self._masked(kind, value, self._get((mask, None)), truth)
        return value

    def _expanded_like(self, old: AnyValue, reduced: AnyValue) -> AnyValue:
        if not isinstance(old.op, tt.ExpandDims):
            return reduced
        source = self._expanded_like(old.op.source, reduced)
        return self.builder.value(tt.ExpandDims, old.type, source=source, axis=old.op.axis)

    def _masked(self, kind: str, value: AnyValue, mask: AnyValue, truth: bool) -> AnyValue:
        blank = neutral(self.builder, kind, value.type)
        if_true, if_false = (value, blank) if truth else (blank, value)
        return self.builder.value(arith.Select, condition=mask, if_true=if_true, if_false=if_false)
