"""Numbers the elements of a tile along one axis, in the tile's own layout."""

from __future__ import annotations

from layoutc.dialects import tt
from layoutc.ir import AnyValue, Builder, TensorType
from layoutc.ir.types import I32
from layoutc.layouts import RegisterEncoding, Slice


def range_along(builder: Builder, tile: TensorType, axis: int) -> AnyValue:
    """Its other axes have length 1, for a broadcast to spread."""
    others = [d for d in range(len(tile.shape)) if d != axis]
    shape, encoding = [n if d == axis else 1 for d, n in enumerate(tile.shape)], tile.encoding
    assert isinstance(encoding, RegisterEncoding)
    types = [TensorType(tuple(shape), I32, encoding)]
    for d in reversed(others):
        del shape[d]
        encoding = Slice(d, encoding)
        types.append(TensorType(tuple(shape), I32, encoding))
    indices: AnyValue = builder.value(tt.MakeRange, types.pop(), start=0, end=tile.shape[axis])
    for d in others:
        indices = builder.value(tt.ExpandDims, types.pop(), source=indices, axis=d)
    return indices
