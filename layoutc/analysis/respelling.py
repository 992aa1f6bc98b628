"""Which tensors must change their encoding's name together, for a conversion between them to go."""

from __future__ import annotations

from dataclasses import replace

from layoutc.analysis.dataflow import is_tensor, merged_into, passed_on_as
from layoutc.analysis.slices import reachable
from layoutc.dialects import arith, builtin, tt, ttg, ttng
from layoutc.errors import LayoutError
from layoutc.ir import AnyValue, Op, TensorType
from layoutc.ir.attributes import Attribute
from layoutc.layouts import Slice
from layoutc.target import TritonVersion

Plan = dict[AnyValue, TensorType]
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


def plan_removal(op: ttg.ConvertLayout, version: TritonVersion) -> Plan | None:
    """Gives one side the other's name. None if ops on both sides insist on their own."""
    if op.source.type is op.result.type:
        return {}
    for value, other in (op.result, op.source), (op.source, op.result):
        plan = _rename(value, other.type.encoding, version)
        if plan is not None and other not in plan:
            return plan
    return None


def _rename(start: AnyValue, new: Attribute | None, version: TritonVersion) -> Plan | None:
    assert isinstance(start.type, TensorType)
    old = start.type.encoding
    plan: Plan = {}
    for value in reachable([start], lambda v: (t for tied in _ties(v) for t in tied or ())):
        if not isinstance(value.type, TensorType):
            continue
        try:
            encoding = substituted(value.type.encoding, old, new)
        except LayoutError:  # A slice of an encoding that has no model.
            return None
        plan[value] = renamed = replace(value.type, encoding=encoding)
        is_alike = renamed is not value.type and _lie_alike(renamed, value.type, version)
        if not is_alike or None in _ties(value):
            return None
    return plan


def _ties(value: AnyValue) -> list[list[AnyValue] | None]:
    """For the op that makes a tensor and each that takes it, the values that it names alike."""
    if not is_tensor(value):
        return []
    from_users = [passed_on_as(value, user) or _tied(user) for user in value.uses]
    return [merged_into(value) or _tied(value.op), *from_users]


def _tied(op: Op | None) -> list[AnyValue] | None:
    """The values that an op wants named alike. None if it may depend on the name itself."""
    if isinstance(op, _TAKE_ANY_NAME) or (isinstance(op, ttng.TmemLoad) and not op.reduced):
        return []
    return [*op.operands, *op.results] if isinstance(op, _WANT_ONE_NAME) else None


def substituted(encoding: Attribute | None, old: object, new: Attribute | None) -> Attribute | None:
    """The encoding with `new` for `old`, also where it is a slice of that."""
    if isinstance(encoding, Slice) and encoding is not old:
        parent = substituted(encoding.base, old, new)
        return encoding if parent is None else replace(encoding, parent=parent)
    return new if encoding is old else encoding
