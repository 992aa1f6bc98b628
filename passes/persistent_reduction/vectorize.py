"""Replaces a loop with its body, widened to all trips."""

from __future__ import annotations

from dataclasses import replace
from math import copysign
from typing import Any

from layoutc.analysis.accumulators import Accumulator, Term, keeps_shape
from layoutc.analysis.dataflow import shape_of, text_order
from layoutc.analysis.lane_spread import may_divide_by_zero
from layoutc.dialects import arith, tt
from layoutc.ir import AnyValue, Builder, Op, TensorType
from layoutc.ir.types import I64, element_of, with_element
from layoutc.rewrite.reductions import (
    below,
    combine,
    neutral,
    reduce,
    reduce_along,
    reduce_blocks,
    reduce_start,
    spread,
)
from layoutc.rewrite.relayout import retype
from layoutc.rewrite.scalars import Scalars

from ..scheduling.loop_splitting import advanced
from .legality import Gathering, View, Widening, view_of

_INDEX_ARITHMETIC = {"arith.addi", "arith.subi", "arith.muli", "arith.shli"}
_INDEX_ARITHMETIC |= {"tt.broadcast", "tt.expand_dims", "tt.trans"}


def unloop(widening: Widening, function: tt.Func) -> list[Op]:
    """Returns the loads and stores that were widened."""
    loop, writer = widening.loop, _Writer(widening)
    order = text_order(function)
    # In the body's own order, so that each load stays on its side of every store.
    steps: list[tuple[Op, AnyValue | None, int | None]] = [
        (value.op, value, axis) for value, axis in widening.views if value.op
    ]
    steps += [(op, None, axis) for op, axis in widening.effects.items()]
    for op, value, axis in sorted(steps, key=lambda step: order[step[0]]):
        writer.copy(op, value, axis)
    for gathering in widening.gatherings:
        writer.accumulate(gathering)
    do = Scalars(writer.builder)
    for index, advance in widening.advances.items():
        loop.results[index].replace_uses(advanced(do, loop, advance, do(widening.trips)))
    loop.erase()
    return writer.accesses


def _is_negated(term: Term, accumulator: Accumulator) -> bool:
    """Where a difference may be -0, its terms are negated and added, since -0 - -0 is 0."""
    blank = accumulator.identity(element_of(term.value.type))
    return term.is_subtracted and copysign(1, blank) < 0


class _Writer:
    def __init__(self, widening: Widening) -> None:
        self._widening, self.builder = widening, Builder.before(widening.loop)
        self._copies: dict[View, AnyValue] = {}
        self._extended: dict[AnyValue, AnyValue] = {}
        self.accesses: list[Op] = []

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
        is_extended = isinstance(op, tt.AddPtr | arith.ExtSI)
        if is_extended and axis is not None and self._widening.may_overflow(op.operands[-1], axis):
            mapping[op.operands[-1]] = wide = self._in_64_bits(mapping[op.operands[-1]])
            if isinstance(op, arith.ExtSI):
                self._copies[op.results[0], axis] = wide
                return
        copy = op.clone(mapping)
        self._copies |= {(v, axis): new for v, new in zip(op.results, copy.results, strict=True)}
        if axis is not None:
            self._widen(copy, axis)
        self.builder.insert(copy)

    def _in_64_bits(self, index: AnyValue) -> AnyValue:
        """Does a tensor's sums and products over again."""
        if index not in self._extended:
            op, type_ = index.op, with_element(index.type, I64)
            if op is not None and op.name in _INDEX_ARITHMETIC:
                copy = op.clone({operand: self._in_64_bits(operand) for operand in op.operands})
                copy.results[0].type = type_
                self._extended[index] = self.builder.insert(copy).results[0]
            else:
                self._extended[index] = self.builder.value(arith.ExtSI, type_, source=index)
        return self._extended[index]

    def _widen(self, op: Op, axis: int) -> None:
        width = self._widening.width
        for result in op.results:
            assert isinstance(result.type, TensorType)
            shape = result.type.shape
            retype(result, replace(result.type, shape=(*shape[:axis], width, *shape[axis + 1 :])))
        if isinstance(op, tt.MakeRange):
            op.end = op.start + width
        elif isinstance(op, tt.Load | tt.Store):
            self.accesses.append(op)
            if real := self._real_lanes(op.pointer, axis):
                op.mask = combine(self.builder, "andi", op.mask, real) if op.mask else real
        elif isinstance(op, tt.Assert):
            op.condition = self._padded(True, op.condition, axis)
        elif isinstance(op, arith.Binary) and may_divide_by_zero(op):
            # To LLVM a division by zero is undefined even if nothing uses its result.
            op.rhs = self._padded(1, op.rhs, axis)

    def _padded(self, number: float, value: AnyValue, axis: int) -> AnyValue:
        """With a number in the lanes that no trip had."""
        real = self._real_lanes(value, axis)
        return self._masked(number, value, real, True) if real else value

    def _real_lanes(self, like: AnyValue, axis: int) -> AnyValue | None:
        """Those that some trip had, if that is not all. A body need not have a mask of its own."""
        count = self._widening.covered
        if count == self._widening.width:
            return None
        return below(self.builder, shape_of(like), axis, arith.constant(self.builder, count))

    def accumulate(self, gathering: Gathering) -> None:
        accumulator, closing = gathering.accumulator, gathering.closing
        builder, kind, total = self.builder, accumulator.kind, accumulator.initial
        if closing and accumulator.starts_at_identity:
            # Not left out: it is what `maxnumf` gives for a row of NaNs, and `addf` for one of -0.
            total = neutral(builder, accumulator, closing[0].results[0].type)
        elif closing:
            total = reduce_start(builder, kind, total, accumulator.axes_of(closing[0]))
        for term, (lanes, axis) in zip(accumulator.terms, gathering.lanes, strict=True):
            part = self._term(gathering, term, lanes, axis)
            is_subtracted = term.is_subtracted and not _is_negated(term, accumulator)
            step = kind.replace("add", "sub") if is_subtracted else kind
            total = combine(builder, step, total, part)
        for op in closing:
            op.replace_with(total)
        # What still uses it after the reductions have gone is dead.
        accumulator.result.replace_uses(accumulator.initial if closing else total)

    def _term(self, gathering: Gathering, term: Term, lanes: AnyValue, axis: int) -> AnyValue:
        kind, element = gathering.accumulator.kind, element_of(term.value.type)
        blank, value = gathering.accumulator.identity(element), self._get((lanes, axis))
        if term.factor:
            value = combine(self.builder, "mulf", value, self._get((term.factor, axis)))
        if gathering.is_inner:
            reduced = reduce(self.builder, kind, self._padded(blank, value, axis), axis)
            value = self._shaped_like(term.value, kind, reduced)
        if _is_negated(term, gathering.accumulator):
            zero = arith.constant(self.builder, -0.0, value.type)
            value = combine(self.builder, "subf", zero, value)
        if not gathering.is_inner:
            value = self._padded(blank, value, axis)
        for mask, truth in term.conditions:
            view = view_of(mask, None if gathering.is_inner else axis)
            value = self._masked(blank, value, self._get(view), truth)
        if gathering.is_inner:
            return value
        if gathering.closing:
            return reduce_along(
                self.builder, kind, value, gathering.accumulator.axes_of(gathering.closing[0])
            )
        return reduce_blocks(self.builder, kind, value, axis, self._widening.block)

    def _shaped_like(self, old: AnyValue, kind: str, reduced: AnyValue) -> AnyValue:
        """Without the axes that a trip's reduction flattened, and with those that it kept."""
        if isinstance(old.op, tt.Splat):
            return spread(
                self.builder, self._shaped_like(old.op.source, kind, reduced), shape_of(old)
            )
        if not isinstance(old.op, tt.ExpandDims):
            while len(shape_of(reduced)) > len(shape_of(old)):
                reduced = reduce(self.builder, kind, reduced, 0)
            return reduced
        source = self._shaped_like(old.op.source, kind, reduced)
        return self.builder.value(tt.ExpandDims, old.type, source=source, axis=old.op.axis)

    def _masked(self, number: float, value: AnyValue, mask: AnyValue, truth: bool) -> AnyValue:
        blank = arith.constant(self.builder, number, value.type)
        if_true, if_false = (value, blank) if truth else (blank, value)
        return self.builder.value(arith.Select, condition=mask, if_true=if_true, if_false=if_false)
