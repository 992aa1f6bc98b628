"""Carries what a part of a loop has accumulated from one kernel to the next, in a workspace."""

from __future__ import annotations

from dataclasses import dataclass
from math import prod

from layoutc.analysis.accumulators import Accumulator
from layoutc.analysis.dataflow import shape_of
from layoutc.dialects import arith, tt
from layoutc.ir import AnyValue, Builder, FloatType, Op, PointerType, TensorType, Type
from layoutc.ir.types import F32, I32, element_of, with_element
from layoutc.rewrite.reductions import lanes, reduce_along, spread
from layoutc.rewrite.scalars import Scalar


@dataclass(frozen=True)
class Partial:
    """An accumulator's slots in a workspace. Narrow numbers are kept there in 32 bits."""

    accumulator: Accumulator
    workspace: AnyValue
    closing: list[tt.Reduce]
    """Those of its users that are done before it is stored."""

    @classmethod
    def add_to(cls, function: tt.Func, accumulator: Accumulator, reduced: bool) -> Partial:
        element = element_of(accumulator.result.type)
        wide = element if element.bits >= 32 else F32 if isinstance(element, FloatType) else I32
        workspace = function.add_argument(PointerType(wide), "partials", divisibility=16)
        return cls(accumulator, workspace, accumulator.closing_reductions() if reduced else [])

    @property
    def _results(self) -> list[AnyValue]:
        return [op.results[0] for op in self.closing] or [self.accumulator.result]

    @property
    def element(self) -> Type:
        assert isinstance(self.workspace.type, PointerType)
        return self.workspace.type.pointee

    @property
    def shape(self) -> tuple[int, ...]:
        return shape_of(self._results[0])

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def type(self) -> Type:
        return with_element(self._results[0].type, self.element)

    def pointers(self, slot: Scalar, shape: tuple[int, ...]) -> AnyValue:
        """To as many elements as fill the shape, from the start of a slot on."""
        builder = slot.scalars.builder
        start = builder.value(tt.AddPtr, pointer=self.workspace, offset=(slot * self.size).to())
        pointers = spread(builder, start, shape)
        for axis in range(len(shape)):
            index = lanes(builder, shape, axis)
            stride = arith.constant(builder, prod(shape[axis + 1 :]), index.type)
            offset = spread(builder, builder.value(arith.MulI, lhs=index, rhs=stride), shape)
            pointers = builder.value(tt.AddPtr, pointer=pointers, offset=offset)
        return pointers

    def store(self, slot: Scalar) -> None:
        builder, accumulator = slot.scalars.builder, self.accumulator
        value = _cast(builder, accumulator.result, self.element)
        if self.closing:
            axes = accumulator.axes_of(self.closing[0])
            value = reduce_along(builder, accumulator.kind, value, axes)
        builder.add(tt.Store, pointer=self.pointers(slot, self.shape), value=value)

    def hand_over(self, builder: Builder, total: AnyValue) -> None:
        """Gives the epilogue the combined partials in place of the loop's result."""
        value = _cast(builder, total, element_of(self.accumulator.result.type))
        for result in self._results:
            result.replace_uses(value)
        for op in self.closing:
            op.erase()


def partial_size(accumulator: Accumulator) -> int:
    """The elements that are left of it after its closing reduction, if it has one."""
    closing = accumulator.closing_reductions()
    return prod(shape_of(closing[0].results[0] if closing else accumulator.result))


def _cast(builder: Builder, value: AnyValue, element: Type) -> AnyValue:
    """Extending by the sign keeps the order of integers, be they signed or not."""
    if element_of(value.type) is element:
        return value
    grows = element.bits > element_of(value.type).bits
    kinds: tuple[type[Op], ...] = (
        (arith.TruncF, arith.ExtF)
        if isinstance(element, FloatType)
        else (arith.TruncI, arith.ExtSI)
    )
    type_ = TensorType(shape, element) if (shape := shape_of(value)) else element
    return builder.value(kinds[grows], type_, source=value)
