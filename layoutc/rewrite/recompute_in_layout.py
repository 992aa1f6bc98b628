"""Gives a tensor in another layout, by computing it again there instead of converting it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace

from layoutc.analysis.dataflow import is_tensor
from layoutc.analysis.slices import backward_slice, postorder
from layoutc.dialects import arith, tt, ttg
from layoutc.ir import AnyValue, Builder, Op, TensorType
from layoutc.ir.attributes import Dense
from layoutc.layouts import RegisterEncoding, Slice
from layoutc.rewrite.relayout import retype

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


class Relayout:
    """Clones the ops behind a tensor as far as `is_recomputed` wants, and converts their inputs.

    New ops go to the builder or, without one, each after the op that it stands for.
    """

    def __init__(
        self, is_recomputed: Callable[[AnyValue], object], builder: Builder | None = None
    ) -> None:
        self._is_recomputed, self._builder = is_recomputed, builder
        self._copies: dict[_Node, AnyValue] = {}

    def get(self, value: AnyValue, encoding: RegisterEncoding) -> AnyValue:
        if not is_tensor(value):
            return value
        for node in postorder([(value, encoding)], self._inputs):
            if node not in self._copies:
                self._copies[node] = self._copy(*node)
        return self._copies[value, encoding]

    def _cloned_op(self, value: AnyValue) -> Op | None:
        return value.op if follows_any_layout(value.op) and self._is_recomputed(value) else None

    def _inputs(self, node: _Node) -> list[_Node]:
        value, encoding = node
        op = self._cloned_op(value)
        inner = Slice(op.axis, encoding) if isinstance(op, tt.ExpandDims) else encoding
        return [(source, inner) for source in op.operands if is_tensor(source)] if op else []

    def _copy(self, value: AnyValue, encoding: RegisterEncoding) -> AnyValue:
        assert isinstance(value.type, TensorType)
        type_, op = replace(value.type, encoding=encoding), self._cloned_op(value)
        beside = Builder.after(value.op) if value.op else Builder.at_start(value.block)
        builder = self._builder or beside
        if op is None:
            return builder.value(ttg.ConvertLayout, type_, source=value)
        inputs = {node[0]: self._copies[node] for node in self._inputs((value, encoding))}
        if isinstance(op, ttg.ConvertLayout):
            return inputs[op.source]
        result = builder.insert(op.clone(inputs)).results[0]
        retype(result, type_)
        return result
