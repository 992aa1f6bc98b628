"""The order in which a reduction or a scan of floats combines its terms, which decides the rounding.

Triton goes through a thread's registers, then the lanes of a warp, and then the warps.
"""

from __future__ import annotations

from layoutc.dialects import tt
from layoutc.ir import FloatType, Op, TensorType
from layoutc.layouts.linear import unpack
from layoutc.target import TritonVersion

_CHOICES = {"arith.maxnumf", "arith.minnumf", "arith.maximumf", "arith.minimumf", "arith.select"}


def rounds(op: Op) -> bool:
    """Whether it is a reduction or a scan that computes floats, and does not just choose among them."""
    return isinstance(op, tt.Fold) and any(
        inner.name not in _CHOICES and isinstance(result.type, FloatType)
        for inner in op.body
        for result in inner.results
    )


def order_of(fold: tt.Fold, version: TritonVersion) -> list[list[int]]:
    """For registers, lanes and warps: the distances along the axis between the terms that they hold."""
    source = fold.sources[0].type
    assert isinstance(source, TensorType)
    layout = source.layout(version)
    distances = (
        [unpack(basis, source.shape)[fold.axis] for basis in layout[level]]
        for level in ("register", "lane", "warp")
    )
    return [list(filter(None, each)) for each in distances]


def crosses_threads(fold: tt.Fold, version: TritonVersion) -> bool:
    _, lanes, warps = order_of(fold, version)
    return bool(lanes or warps)
