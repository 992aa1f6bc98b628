"""Writes an accumulator's op: on two values, and along an axis."""

from __future__ import annotations

from dataclasses import replace
from math import prod

from layoutc.analysis.accumulators import Accumulator
from layoutc.dialects import arith, tt
from layoutc.ir import AnyValue, Block, Builder, Region, TensorType, Type
from layoutc.ir.attributes import Attribute, Dense
from layoutc.ir.op import REGISTRY
from layoutc.ir.types import I32, element_of
from layoutc.layouts import RegisterEncoding, Slice


def combine(builder: Builder, kind: str, lhs: AnyValue, rhs: AnyValue) -> AnyValue:
    return builder.value(REGISTRY[f"arith.{kind}"], lhs=lhs, rhs=rhs)


def neutral(builder: Builder, accumulator: Accumulator, type_: Type) -> AnyValue:
    return arith.constant(builder, accumulator.identity(element_of(type_)), type_)


def without_axis(type_: TensorType, axis: int) -> Type:
    """What a reduction along the axis gives."""
    shape, encoding = type_.shape[:axis] + type_.shape[axis + 1 :], type_.encoding
    sliced = Slice(axis, encoding) if isinstance(encoding, RegisterEncoding) else None
    return TensorType(shape, type_.element, sliced) if shape else type_.element


def reduce(builder: Builder, kind: str, value: AnyValue, axis: int) -> AnyValue:
    assert isinstance(value.type, TensorType)
    body, type_ = Block([value.type.element] * 2), without_axis(value.type, axis)
    op = builder.add(tt.Reduce, type_, regions=[Region(body)], sources=[value], axis=axis)
    op.properties = ("axis",)
    inside = Builder.at_end(body)
    inside.add(tt.ReduceReturn, values=[combine(inside, kind, *body.arguments)])
    return op.results[0]


def reduce_along(builder: Builder, kind: str, value: AnyValue, axes: tuple[int, ...]) -> AnyValue:
    """The axes come from the last to the first."""
    for axis in axes:
        value = reduce(builder, kind, value, axis)
    return value


def reduce_start(builder: Builder, kind: str, value: AnyValue, axes: tuple[int, ...]) -> AnyValue:
    """Where all lanes start alike, one is combined with itself, and no threads need to meet."""
    op, type_ = value.op, value.type
    assert isinstance(type_, TensorType)
    lane = replace(type_, shape=tuple(1 if a in axes else n for a, n in enumerate(type_.shape)))
    if isinstance(op, tt.Splat):
        value = builder.value(tt.Splat, lane, source=op.source)
    elif isinstance(op, arith.Constant) and isinstance(op.value, Dense) and op.value.is_splat:
        attributes: dict[str, Attribute] = {"value": Dense(op.value.literal, lane)}
        value = builder.insert(arith.Constant.create(lane, attributes=attributes)).result
    else:
        return reduce_along(builder, kind, value, axes)
    for _ in range(prod(type_.shape[axis] for axis in axes).bit_length() - 1):
        value = combine(builder, kind, value, value)
    return reduce_along(builder, kind, value, axes)


def reduce_blocks(builder: Builder, kind: str, value: AnyValue, axis: int, block: int) -> AnyValue:
    """Cuts an axis into blocks, and combines them lane by lane."""
    assert isinstance(value.type, TensorType)
    shape = value.type.shape
    if shape[axis] == block:
        return value
    cut = replace(
        value.type, shape=(*shape[:axis], shape[axis] // block, block, *shape[axis + 1 :])
    )
    return reduce(builder, kind, builder.value(tt.Reshape, cut, source=value), axis)


def lanes(builder: Builder, shape: tuple[int, ...], axis: int) -> AnyValue:
    """The index along one axis, in a tensor whose other axes have size 1."""
    size = shape[axis]
    value = builder.value(tt.MakeRange, TensorType((size,), I32), start=0, end=size)
    for other in range(len(shape)):
        if other != axis:
            grown = (*value.type.shape[:other], 1, *value.type.shape[other:])
            value = builder.value(tt.ExpandDims, TensorType(grown, I32), source=value, axis=other)
    return value


def spread(builder: Builder, value: AnyValue, shape: tuple[int, ...]) -> AnyValue:
    """A scalar, or a tensor of the same rank, repeated to fill a shape."""
    if not isinstance(value.type, TensorType):
        return (
            builder.value(tt.Splat, TensorType(shape, value.type), source=value) if shape else value
        )
    if value.type.shape == shape:
        return value
    return builder.value(tt.Broadcast, replace(value.type, shape=shape), source=value)


def below(builder: Builder, shape: tuple[int, ...], axis: int, limit: AnyValue) -> AnyValue:
    """The mask of the elements whose index along an axis is less than a scalar."""
    index = lanes(builder, shape, axis)
    assert isinstance(index.type, TensorType)
    bound = spread(builder, limit, index.type.shape)
    return spread(builder, builder.value(arith.CmpI, predicate="slt", lhs=index, rhs=bound), shape)
