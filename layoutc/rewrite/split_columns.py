"""Cuts a tensor into bands of columns, without moving any element to another thread."""

from __future__ import annotations

from layoutc.dialects import tt
from layoutc.ir import AnyValue, Builder, TensorType
from layoutc.layouts import Linear, LinearLayout
from layoutc.layouts.pairs import unpaired
from layoutc.target import TritonVersion


def most_pieces(tensor: AnyValue, version: TritonVersion) -> int:
    assert isinstance(tensor.type, TensorType)
    layout, width, count = tensor.type.layout(version), tensor.type.shape[-1], 1
    while (bit := width // count // 2) and bit in layout["register"]:
        if sum(bool(column & bit) for column in layout.all_columns) > 1:
            break
        count *= 2
    return count


def split_columns(
    builder: Builder, tensor: AnyValue, count: int, version: TritonVersion
) -> list[AnyValue]:
    if count == 1:
        return [tensor]
    assert isinstance(tensor.type, TensorType)
    element, (*outer, width) = tensor.type.element, tensor.type.shape

    def typed(layout: LinearLayout) -> TensorType:
        return TensorType(layout.shape, element, Linear.of(layout))

    layout = tensor.type.layout(version).reshape((*outer, 2, width // 2))
    pairs = builder.value(tt.Reshape, typed(layout), source=tensor)
    order = (*range(len(outer)), len(outer) + 1, len(outer))
    layout = layout.transpose(order)
    pairs = builder.value(tt.Trans, typed(layout), source=pairs, order=order)
    half = unpaired(layout)
    assert half is not None
    halves = builder.add(tt.Split, typed(half), typed(half), source=pairs).results
    return [piece for h in halves for piece in split_columns(builder, h, count // 2, version)]
