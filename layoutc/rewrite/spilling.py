"""Passes a value in registers to another partition, through shared memory."""

from __future__ import annotations

from layoutc.dialects import arith, tt, ttg
from layoutc.ir import AnyValue, BufferType, Builder, PointerType, TensorType, Type
from layoutc.ir.types import I1, I8, I64, element_of, with_element
from layoutc.layouts import Blocked, SwizzledShared
from layoutc.target import WARP_SIZE


def spill_buffer(type_: Type) -> BufferType | None:
    """A buffer that can hold a scalar or a tensor; None for anything else."""
    element = element_of(type_)
    if not element.bits:
        return None
    shape = type_.shape if isinstance(type_, TensorType) else (1,)
    stored = I64 if isinstance(element, PointerType) else I8 if element is I1 else element
    # With the tensor's own order, each thread's neighbouring elements stay neighbours.
    encoding = type_.encoding if isinstance(type_, TensorType) else None
    order = encoding.order if isinstance(encoding, Blocked) else tuple(reversed(range(len(shape))))
    return BufferType(shape, stored, SwizzledShared(1, 1, 1, order))


def _in_registers(type_: Type, buffer: BufferType, warps: int) -> TensorType:
    one_element = Blocked((1,), (WARP_SIZE,), (warps,), (0,))
    encoding = type_.encoding if isinstance(type_, TensorType) else one_element
    return TensorType(buffer.shape, buffer.element, encoding)


def storable(builder: Builder, value: AnyValue, buffer: BufferType, warps: int) -> AnyValue:
    """The value as a tensor of the buffer's shape and elements."""
    type_ = value.type
    if element_of(type_) is not buffer.element:
        cast = arith.ExtUI if element_of(type_) is I1 else tt.PtrToInt
        value = builder.value(cast, with_element(type_, buffer.element), source=value)
    if isinstance(type_, TensorType):
        return value
    return builder.value(tt.Splat, _in_registers(type_, buffer, warps), source=value)


def reload(builder: Builder, buffer: AnyValue, type_: Type, warps: int) -> AnyValue:
    """Reads back what `storable` made of a value of this type."""
    assert isinstance(buffer.type, BufferType)
    value = builder.value(ttg.LocalLoad, _in_registers(type_, buffer.type, warps), source=buffer)
    if not isinstance(type_, TensorType):
        value = builder.value(tt.Unsplat, source=value)
    if value.type is not type_:
        cast = arith.TruncI if element_of(type_) is I1 else tt.IntToPtr
        value = builder.value(cast, type_, source=value)
    return value
