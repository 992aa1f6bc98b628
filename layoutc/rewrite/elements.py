"""Computes single elements of a tensor of indices or addresses, by the tensor's own ops.

Since it takes the same steps on the same bits, an element comes out as it does in the tensor, also
where a sum wraps round.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from math import prod

from layoutc.analysis.affine.hints import HINT_KEYS
from layoutc.analysis.affine.polynomials import uniform_integer
from layoutc.analysis.dataflow import is_tensor, shape_of
from layoutc.analysis.slices import backward_slice, postorder
from layoutc.dialects import arith, lc, tt
from layoutc.ir import AnyValue, Builder, FloatType, Op, TensorType, Type
from layoutc.ir.attributes import Dense, Float
from layoutc.ir.types import I32, element_of, with_element
from layoutc.rewrite.constant_folding import simplified
from layoutc.rewrite.recompute_in_layout import follows_any_layout

Index = tuple[AnyValue | None, ...]
"""For each axis, the place along it. None is the first."""
_Node = tuple[AnyValue, Index]


def has_elements(values: Iterable[AnyValue]) -> bool:
    """Whether `Elements` can compute theirs. It would repeat the loads among their sources."""
    return all(_is_traced(value.op) for value in tensors_behind(values))


def tensors_behind(values: Iterable[AnyValue]) -> list[AnyValue]:
    return list(filter(is_tensor, backward_slice(values, is_tensor)))


def _is_traced(op: Op | None) -> bool:
    if isinstance(op, tt.Reshape):
        return not op.may_reorder
    if isinstance(op, tt.Load):
        return not op.is_volatile
    return follows_any_layout(op) or isinstance(op, tt.Trans | lc.Window)


class Elements:
    """Gives scalars, or with `like` tensors of that shape and layout, as the indices then are too.

    `place` says where to compute the element of a value.
    """

    def __init__(self, place: Callable[[AnyValue], Builder], like: Type = I32) -> None:
        self._place, self._like = place, like
        self._known: dict[_Node, AnyValue] = {}
        self._sources: dict[_Node, list[_Node]] = {}

    def at(self, value: AnyValue, index: Sequence[AnyValue | None] | None = None) -> AnyValue:
        """Without an index, the first."""
        start = _node(value, index or [None] * len(shape_of(value)))
        for node in postorder([start], self._inputs):
            if node not in self._known:
                self._known[node] = self._compute(*node)
        return self._known[start]

    def _inputs(self, node: _Node) -> list[_Node]:
        if node not in self._sources:
            value, index = node
            op = value.op if is_tensor(value) else None
            index = self._before(op, index) if isinstance(op, tt.Rearrangement) else index
            self._sources[node] = [_node(v, index) for v in op.operands] if op else []
        return self._sources[node]

    def _before(self, op: tt.Rearrangement, index: Index) -> Index:
        """Where in its source an element lay."""
        if isinstance(op, tt.Trans):
            return tuple(index[op.order.index(axis)] for axis in range(len(index)))
        if isinstance(op, tt.ExpandDims):
            return index[: op.axis] + index[op.axis + 1 :]
        if not isinstance(op, tt.Reshape):
            return index
        old, new, builder = op.source.type.shape, op.result.type.shape, self._place(op.result)

        def apply(kind: type[Op], lhs: AnyValue, number: int) -> AnyValue:
            return builder.value(kind, lhs=lhs, rhs=arith.constant(builder, number, self._like))

        flat = None
        for axis, place in enumerate(index):
            if place is not None:
                part = apply(arith.MulI, place, prod(new[axis + 1 :]))
                flat = builder.value(arith.AddI, lhs=flat, rhs=part) if flat else part
        return tuple(
            flat and apply(arith.RemSI, apply(arith.DivSI, flat, prod(old[axis + 1 :])), size)
            for axis, size in enumerate(old)
        )

    def _compute(self, value: AnyValue, index: Index) -> AnyValue:
        type_, op = with_element(self._like, element_of(value.type)), value.op
        if not is_tensor(value):
            is_spread = isinstance(type_, TensorType)
            return self._place(value).value(tt.Splat, type_, source=value) if is_spread else value
        assert op is not None
        builder, inputs = self._place(value), [self._known[n] for n in self._inputs((value, index))]
        if isinstance(op, tt.Splat | tt.Rearrangement):
            return inputs[0]
        if isinstance(op, arith.Constant):
            return _constant(builder, op, type_)
        if isinstance(op, tt.MakeRange):
            if index[0] is not None and not op.start:
                return index[0]
            start = arith.constant(builder, op.start, type_)
            return builder.value(arith.AddI, lhs=start, rhs=index[0]) if index[0] else start
        copy = op.bare_copy(inputs, [type_])
        for key in *HINT_KEYS, lc.PARTITION:
            copy.attributes.pop(key, None)
        builder.insert(copy)
        if (simpler := simplified(copy) or _without_zero(copy)) is None:
            return copy.results[0]
        copy.erase()
        return simpler


def _node(value: AnyValue, index: Sequence[AnyValue | None]) -> _Node:
    pairs = zip(index, shape_of(value), strict=False)
    return value, tuple(place if size > 1 else None for place, size in pairs)


def _without_zero(op: Op) -> AnyValue | None:
    """The first element of a range is mostly 0."""
    if isinstance(op, arith.AddI | arith.MulI | tt.AddPtr):
        for zero, other in op.operands, op.operands[::-1]:
            if arith.known_integer(zero) == 0:
                return zero if isinstance(op, arith.MulI) else other
    return None


def _constant(builder: Builder, op: arith.Constant, type_: Type) -> AnyValue:
    assert isinstance(op.value, Dense)
    if isinstance(type_, TensorType):
        attribute: Dense | Float = replace(op.value, type=type_)
    elif isinstance(type_, FloatType):
        attribute = Float(op.value.literal, type_)
    else:
        return arith.constant(builder, uniform_integer(op.result) or 0, type_)
    return builder.value(arith.Constant, type_, attributes={"value": attribute})
