"""Which tensors must change their encoding's name together, for a conversion between them to go."""

from __future__ import annotations

from dataclasses import replace

from layoutc.analysis.dataflow import merged_into, passed_on_as
from layoutc.analysis.slices import reachable
from layoutc.dialects import amdg, arith, builtin, tt, ttg, ttng
from layoutc.errors import LayoutError
from layoutc.ir import AnyValue, Op, TensorType
from layoutc.ir.attributes import Attribute
from layoutc.ir.types import UNKNOWN
from layoutc.layouts import Blocked, Slice
from layoutc.target import TritonVersion

Retyping = dict[AnyValue, TensorType]
"""New types, each with the same layout as the old."""

_TAKE_ANY_NAME = (
    arith.Constant
    | builtin.Poison
    | tt.Splat
    | tt.Unsplat
    | tt.MakeRange
    | tt.Trans
    | tt.Reshape
    | tt.DescriptorLoad
    | tt.DescriptorWrite
    | tt.Assert
    | tt.Print
    | ttg.ConvertLayout
    | ttg.Alloc
    | ttg.LocalLoad
    | ttg.LocalStore
    | ttng.TmemStore
)
_WANT_ONE_NAME = (
    arith.Elementwise
    | tt.Load
    | tt.Store
    | tt.Atomic
    | tt.Broadcast
    | tt.ExpandDims
    | tt.Fold
    | ttg.AsyncCopy
)


def is_no_op(op: ttg.ConvertLayout, version: TritonVersion) -> bool:
    return _lie_alike(op.source.type, op.result.type, version)


def _lie_alike(a: TensorType, b: TensorType, version: TritonVersion) -> bool:
    try:
        return a is b or a.layout(version) == b.layout(version)
    except LayoutError:
        return False


def retyping_to_remove(op: ttg.ConvertLayout, version: TritonVersion) -> Retyping | None:
    """Gives one side the other's name. None if ops on both sides insist on their own."""
    if op.source.type is op.result.type:
        return {}
    for value, other in (op.result, op.source), (op.source, op.result):
        retyping = _rename(value, other.type.encoding, version)
        if retyping is not None and other not in retyping:
            return retyping
    return None


def _rename(start: AnyValue, new: Attribute | None, version: TritonVersion) -> Retyping | None:
    assert isinstance(start.type, TensorType)
    old, retyping = start.type.encoding, Retyping()
    pinned: list[AnyValue] = []

    def named_alike(value: AnyValue) -> list[AnyValue]:
        if pinned or not isinstance(value.type, TensorType):
            return []
        ties = [merged_into(value) or _tied(value.op)]
        ties += [passed_on_as(value, user) or _tied(user) for user in value.uses]
        renamed = _renamed(value.type, old, new, version)
        if renamed is None or None in ties or not _is_lowered(value.op, renamed):
            pinned.append(value)
            return []
        retyping[value] = renamed
        return [other for tied in ties for other in tied or ()]

    reachable([start], named_alike)
    return None if pinned else retyping


def _is_lowered(maker: Op | None, type_: TensorType) -> bool:
    """Triton's verifier takes a scan in any encoding, but its lowering only in a `blocked` one."""
    return not isinstance(maker, tt.Scan) or isinstance(type_.encoding, Blocked)


def _renamed(
    type_: TensorType, old: object, new: Attribute | None, version: TritonVersion
) -> TensorType | None:
    """None unless that changes the name and keeps the layout."""
    try:
        renamed = replace(type_, encoding=substituted(type_.encoding, old, new))
    except LayoutError:  # A slice of an encoding that has no model.
        return None
    return renamed if renamed is not type_ and _lie_alike(renamed, type_, version) else None


def _tied(op: Op | None) -> list[AnyValue] | None:
    """The values that an op wants named alike. None if it may depend on the name itself."""
    if isinstance(op, _TAKE_ANY_NAME) or (isinstance(op, ttng.TmemLoad) and not op.reduced):
        return []
    if op and amdg.accessed_tensor(op):
        values = [*op.operands, *op.results]
        return None if any(value.type is UNKNOWN for value in values) else values
    return [*op.operands, *op.results] if isinstance(op, _WANT_ONE_NAME) else None


def substituted(encoding: Attribute | None, old: object, new: Attribute | None) -> Attribute | None:
    """The encoding with `new` for `old`, also where it is a slice of that."""
    if isinstance(encoding, Slice) and encoding is not old:
        parent = substituted(encoding.base, old, new)
        return encoding if parent is None else replace(encoding, parent=parent)
    return new if encoding is old else encoding
