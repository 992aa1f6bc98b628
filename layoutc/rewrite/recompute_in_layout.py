"""Gives a tensor in another layout, by computing it again there instead of converting it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace

from layoutc.analysis.dataflow import is_tensor, shape_of
from layoutc.analysis.slices import backward_slice, postorder
from layoutc.analysis.views import undoing_step_of
from layoutc.dialects import arith, tt, ttg
from layoutc.ir import AnyValue, Builder, Op, TensorType
from layoutc.ir.attributes import Dense
from layoutc.ir.types import I32
from layoutc.layouts import Linear, LinearLayout, RegisterEncoding, Slice
from layoutc.layouts.pairs import paired, unpaired
from layoutc.layouts.registers import without_register_copies
from layoutc.rewrite.ranges import range_along
from layoutc.rewrite.relayout import converted, retype
from layoutc.target import TritonVersion

_Node = tuple[AnyValue, RegisterEncoding]
_FOLLOW_ANY_LAYOUT = arith.Elementwise | tt.Splat | tt.MakeRange | tt.Broadcast | tt.ExpandDims


def follows_any_layout(op: Op | None) -> bool:
    """Whether the op gives the same elements in whichever layout its operands come."""
    if isinstance(op, arith.Constant):
        return isinstance(op.value, Dense) and op.value.is_splat
    return isinstance(op, _FOLLOW_ANY_LAYOUT | ttg.ConvertLayout) and not isinstance(op, tt.Foreign)


def takes_any_layout(values: Iterable[AnyValue]) -> bool:
    """Whether they are computed from scalars and ranges alone, so that no layout needs a conversion."""
    tensors = filter(is_tensor, backward_slice(values, is_tensor))
    return all(follows_any_layout(value.op) for value in tensors)


def renames_registers(op: Op | None) -> bool:
    """Whether the op leaves each element in its thread, so its result's layout gives its operands'."""
    is_reshape = isinstance(op, tt.Reshape) and not op.may_reorder
    return is_reshape or isinstance(op, tt.Trans | tt.Join | tt.Split)


class Relayout:
    """Clones the ops behind a tensor as far as `is_recomputed` wants, and converts their inputs.

    New ops go to the builder or, without one, each after the op that it stands for.
    """

    def __init__(
        self,
        version: TritonVersion,
        is_recomputed: Callable[[AnyValue], object],
        builder: Builder | None = None,
    ) -> None:
        self._version, self._is_recomputed, self._builder = version, is_recomputed, builder
        self._copies: dict[_Node, AnyValue] = {}

    def get(self, value: AnyValue, encoding: RegisterEncoding) -> AnyValue:
        if not is_tensor(value):
            return value
        for node in postorder([(value, encoding)], self._inputs):
            if node not in self._copies:
                self._copies[node] = self._copy(*node)
        return self._copies[value, encoding]

    def doubled_twice(self, value: AnyValue, encoding: RegisterEncoding) -> Op | None:
        """A join whose sides `get` would both compute, though they hold such a join themselves."""
        is_doubled: dict[_Node, bool] = {}
        for node in postorder([(value, encoding)], self._inputs):
            inputs, op = self._inputs(node), node[0].op
            is_behind = any(is_doubled[each] for each in inputs)
            doubles = op is not None and len(set(inputs)) > 1 and self._spreads(op, node[1])
            if doubles and is_behind:
                return op
            is_doubled[node] = doubles or is_behind
        return None

    def _layout(self, value: AnyValue, encoding: RegisterEncoding) -> LinearLayout:
        return without_register_copies(encoding.layout(shape_of(value), self._version))

    def _operands_encoding(
        self, value: AnyValue, encoding: RegisterEncoding
    ) -> RegisterEncoding | None:
        """None if the value is not computed again."""
        op = value.op
        if op is None or not self._is_recomputed(value):
            return None
        if follows_any_layout(op):
            return Slice(op.axis, encoding) if isinstance(op, tt.ExpandDims) else encoding
        if not renames_registers(op):
            return None
        layout = self._layout(value, encoding)
        if self._spreads(op, encoding):
            return Slice(len(layout.shape) - 1, encoding)
        if step := undoing_step_of(op):
            return Linear.of(step.apply(layout))
        before = unpaired(layout) if isinstance(op, tt.Join) else paired(layout)
        return Linear.of(before) if before else None

    def _spreads(self, op: Op, encoding: RegisterEncoding) -> bool:
        """Whether it is a join for which each thread computes both sides, and takes the one it needs.

        That is free if they are the same, and the only way if a pair lies across threads.
        """
        if not isinstance(op, tt.Join):
            return False
        return op.lhs is op.rhs or unpaired(self._layout(op.result, encoding)) is None

    def _inputs(self, node: _Node) -> list[_Node]:
        op, inner = node[0].op, self._operands_encoding(*node)
        return [(v, inner) for v in op.operands if is_tensor(v)] if op and inner else []

    def _copy(self, value: AnyValue, encoding: RegisterEncoding) -> AnyValue:
        assert isinstance(value.type, TensorType)
        type_, op = replace(value.type, encoding=encoding), value.op
        builder = self._builder or (Builder.after(op) if op else Builder.at_start(value.block))
        if op is None or self._operands_encoding(value, encoding) is None:
            return converted(builder, value, type_)
        inputs = {node[0]: self._copies[node] for node in self._inputs((value, encoding))}
        if isinstance(op, ttg.ConvertLayout):
            return inputs[op.source]
        if self._spreads(op, encoding):
            return _chosen_by_place(builder, type_, *(inputs[side] for side in op.operands))
        made = type_
        # Where a thread holds an element twice, Triton's versions count its registers differently.
        if renames_registers(op) and 0 in type_.layout(self._version)["register"]:
            made = replace(type_, encoding=Linear.of(self._layout(value, encoding)))
        results = builder.insert(op.clone(inputs)).results
        for result in results:
            retype(result, made)
        return converted(builder, results[op.results.index(value)], type_)


def _chosen_by_place(
    builder: Builder, pairs: TensorType, first: AnyValue, second: AnyValue
) -> AnyValue:
    last = len(pairs.shape) - 1

    def spread(half: AnyValue) -> AnyValue:
        thin = replace(pairs, shape=(*pairs.shape[:last], 1))
        source = builder.value(tt.ExpandDims, thin, source=half, axis=last)
        return builder.value(tt.Broadcast, pairs, source=source)

    if first is second:
        return spread(first)
    place = range_along(builder, pairs, last)
    place = builder.value(tt.Broadcast, replace(pairs, element=I32), source=place)
    zero = arith.constant(builder, 0, place.type)
    is_first = builder.value(arith.CmpI, predicate="eq", lhs=place, rhs=zero)
    first, second = spread(first), spread(second)
    return builder.value(arith.Select, condition=is_first, if_true=first, if_false=second)
