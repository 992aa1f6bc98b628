"""Finds the axis of each tensor that runs along the rows of a partition's dots."""

from __future__ import annotations

from math import prod

from layoutc.analysis.dataflow import (
    in_text_order,
    is_tensor,
    merged_into,
    passed_on_as,
    shape_of,
    underlying,
)
from layoutc.analysis.slices import reachable
from layoutc.dialects import arith, builtin, scf, tt, ttg, ttng
from layoutc.dialects.interfaces import PointerAccessOp
from layoutc.ir import AnyValue, Block, Builder, DescriptorType, Op, TensorType
from layoutc.ir.attributes import Dense

from ...kernel import Declined

Axes = dict[AnyValue, int]
_Ties = list[tuple[AnyValue, int]]

_SAME_SHAPE = arith.Elementwise | ttg.ConvertLayout | PointerAccessOp | tt.Assert | tt.Scan
_ENDS = tt.Splat | tt.MakeRange | builtin.Poison | tt.DescriptorLoad | tt.DescriptorWrite


def is_private(buffer: AnyValue, block: Block) -> bool:
    """Whether the partition fills the buffer for itself."""
    root = underlying(buffer).op
    return isinstance(root, ttg.LocalAlloc) and root.ancestor_in(block) is not None


def block_axis(descriptor: AnyValue, tile: AnyValue, axes: Axes) -> int | None:
    """The axis of a descriptor's block that has a tile's rows, counted from the end, if one has."""
    assert isinstance(descriptor.type, DescriptorType)
    shape = shape_of(tile)
    is_plain = descriptor.type.shape[-len(shape) :] == shape
    return axes[tile] - len(shape) if is_plain and tile in axes else None


def unshare_leaves(block: Block) -> None:
    """One constant or range may serve both rows and columns."""
    for op in reversed(block.collect([])):
        is_leaf = isinstance(op, arith.Constant | tt.Splat | tt.MakeRange)
        if is_leaf and is_tensor(leaf := op.results[0]) and len(leaf.uses) > 1:
            for user in in_text_order(leaf.uses)[1:]:
                leaf.replace_uses(Builder.after(op).insert(op.clone()).results[0], [user])


def row_axes(block: Block) -> Axes:
    """Declines if some op mixes rows. Tensors that are not listed are the same for all rows."""
    axes: Axes = {}

    def cut_with(tie: tuple[AnyValue, int]) -> _Ties:
        value, axis = tie
        owner = value.op or value.block.op
        assert owner is not None
        if axes.setdefault(value, axis) != axis:
            raise Declined(owner, "one tensor is needed by rows and by columns")
        sources = merged_into(value)
        ties = [(v, axis) for v in sources] if sources else _ties(owner, value, axis, block)
        for user in value.uses:
            ties += [(v, axis) for v in passed_on_as(value, user)] or _ties(
                user, value, axis, block
            )
        return ties

    dots = (op for op in block.collect([]) if isinstance(op, ttng.WarpGroupDot))
    starts: _Ties = [(dot.result, 0) for dot in dots]
    reachable(starts, cut_with)
    return axes


def _ties(op: Op, value: AnyValue, axis: int, block: Block) -> _Ties:
    """The other values of an op that must be cut if this one is."""
    tensors = [v for v in (*op.operands, *op.results) if isinstance(v.type, TensorType)]
    is_result = value.op is op
    if (
        isinstance(op, tt.Fold)
        and axis == op.axis
        and not (is_result and isinstance(op, tt.Reduce))
    ):
        raise Declined(op, f"'{op.name}' combines different rows")
    if isinstance(op, _SAME_SHAPE):
        return [(tensor, axis) for tensor in tensors]
    if isinstance(op, tt.Join | tt.Split):
        if any(axis == len(shape_of(tensor)) for tensor in tensors):
            raise Declined(op, f"'{op.name}' pairs a row of one half with a row of the other")
        return [(tensor, axis) for tensor in tensors]
    if isinstance(op, tt.Reduce):
        full = axis + (is_result and axis >= op.axis)
        return [(v, full) for v in op.sources] + [(v, full - (full > op.axis)) for v in op.results]
    if isinstance(op, tt.Broadcast):
        return [(tensor, axis) for tensor in tensors if shape_of(tensor)[axis] > 1]
    if isinstance(op, tt.Trans | ttg.MemdescTrans):
        return [(op.source, op.order[axis])] if is_result else [(op.result, op.order.index(axis))]
    if isinstance(op, tt.ExpandDims | tt.Reshape):
        other = op.source if is_result else op.result
        return [(other, _axis_after_reshape(op, shape_of(value), axis, shape_of(other)))]
    if isinstance(op, ttng.WarpGroupDot) and axis == 0 and value is not op.b:
        return [(v, 0) for v in tensors + [op.a] * is_private(op.a, block)]
    if isinstance(op, ttg.LocalAlloc | ttg.LocalLoad) and op.source:
        buffer = op.result if isinstance(op, ttg.LocalAlloc) else op.source
        return [(v, axis) for v in tensors + [buffer] * is_private(buffer, block)]
    is_uniform = (
        isinstance(op, arith.Constant) and isinstance(op.value, Dense) and op.value.is_splat
    )
    if is_uniform or isinstance(op, _ENDS):
        return []
    noun = "the loop" if isinstance(op, scf.Structured) else f"'{op.name}'"
    raise Declined(op, f"{noun} needs all the rows at once")


def _axis_after_reshape(op: Op, shape: tuple[int, ...], axis: int, other: tuple[int, ...]) -> int:
    """The axis whose upper half is the same elements."""
    span = prod(shape[axis:])
    for index, size in enumerate(other):
        if size > 1 and prod(other[index:]) == span:
            return index
    raise Declined(op, "a reshape interleaves the two halves of the rows")
