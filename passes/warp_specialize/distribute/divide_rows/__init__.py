"""Turns the compute partition into two, each of four warps and with half of the rows."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from typing import Any

from layoutc.analysis.affine.hints import HINT_KEYS
from layoutc.analysis.dataflow import outermost, shape_of
from layoutc.analysis.effects import orders_everything, writes_global
from layoutc.analysis.kernel import loops_around
from layoutc.analysis.slices import all_users
from layoutc.dialects import arith, lc, tt, ttg, ttng
from layoutc.dialects.lc import COMPUTE
from layoutc.dialects.scope_plan import plan_of
from layoutc.ir import AnyValue, Block, BufferType, Builder, Op
from layoutc.ir.attributes import Dense, Integer
from layoutc.layouts import NvmmaShared, SwizzledShared
from layoutc.layouts.linear import pack
from layoutc.rewrite.dead_code import erase_unused
from layoutc.rewrite.descriptors import shrink_block, why_fixed
from layoutc.target import SWIZZLE_PERIOD, WARP_GROUP

from ...captures import bring_tensors_in, capture
from ...kernel import Declined, Kernel
from ...step import Step
from ...step_order import Form
from ...warp_counts import count_scopes, lay_out_kernel
from ..consumer_copies import copy_consumer
from .rendezvous import make_rendezvous, place_rendezvous
from .row_axes import Axes, block_axis, row_axes, unshare_leaves


@dataclass(frozen=True)
class DivideRows(Step[ttg.WarpSpecialize], name="divide-rows"):
    """Runs each half of a tile's rows in a partition of its own, where the plan has two consumers.

    ```mlir
    default { %sum = ttng.warp_group_dot %a, %b, ... -> tensor<128x128xf32> }
    ```
    becomes
    ```mlir
    default {
      %upper = ttg.memdesc_subslice %a[0, 0]
      %sum = ttng.warp_group_dot %upper, %b, ... -> tensor<64x128xf32>
    }
    partition0(...) num_warps(4) {
      %lower = ttg.memdesc_subslice %a[64, 0]
      %sum = ttng.warp_group_dot %lower, %b, ... -> tensor<64x128xf32>
    }
    ```
    """

    takes = Form.SPLIT
    is_hopper_only = True

    def rewrite(self, kernel: Kernel, scope: ttg.WarpSpecialize) -> None:
        if plan_of(scope).divides_rows and lc.roles_of(scope).count(COMPUTE) == 1:
            _divide(kernel, scope)


def _divide(kernel: Kernel, op: ttg.WarpSpecialize) -> None:
    if op.results or kernel.analyses.get(count_scopes, kernel.function) > 1:
        raise Declined(op, "the scope does not cover all of the kernel's work")
    bring_tensors_in(kernel, op, [op.default])
    unshare_leaves(op.default)
    axes = row_axes(op.default)
    _check_effects(op, axes)
    _shrink_descriptors(kernel, op, axes)
    barriers = place_rendezvous(kernel, op, lambda access: _is_divided(access, axes))
    mapping = copy_consumer(op)
    second = op.regions[1].blocks[0]
    make_rendezvous(kernel, op, barriers, mapping)
    twins = {mapping[value]: axis for value, axis in axes.items()}
    shapes = _Half(kernel, 0, axes).take(op.default) | _Half(kernel, 1, twins).take(second)
    lay_out_kernel(kernel, WARP_GROUP, shapes)
    capture(op)


def _is_divided(op: Op, axes: Axes) -> bool:
    return any(value in axes for value in op.operands)


def _check_effects(scope: ttg.WarpSpecialize, axes: Axes) -> None:
    """What is not divided is done twice, or by the first half."""
    for op in scope.default.collect([]):
        if orders_everything(op) or isinstance(op, lc.Acquire | tt.Print | tt.DescriptorRead):
            raise Declined(op, f"'{op.name}' cannot be done in two halves")
        if isinstance(op, tt.Atomic) and op.result.uses and not _is_divided(op, axes):
            raise Declined(op, "both halves need the result of one atomic")
        if isinstance(op, ttg.LocalAlloc) and op.result not in axes and loops_around(op, scope):
            raise Declined(op, "both halves would compute the same operand")


def _shrink_descriptors(kernel: Kernel, scope: ttg.WarpSpecialize, axes: Axes) -> None:
    def axis_from_end(user: Op) -> int | None:
        if not isinstance(user, tt.DescriptorWrite):
            return None
        return block_axis(user.descriptor, user.source, axes)

    stores = [op for op in scope.find(tt.DescriptorWrite) if op.source in axes]
    for descriptor, store in {outermost(op.descriptor): op for op in stores}.items():
        axis, *others = {axis_from_end(user) for user in all_users(descriptor)}
        reason = why_fixed(kernel.module, descriptor)
        if reason or others or axis is None:
            reason = reason or "it is also used for whole tiles"
            raise Declined(store, f"the descriptor cannot be changed to half a tile: {reason}")
        shrink_block(descriptor, axis, 2)
        type_ = store.descriptor.type
        if isinstance(type_.encoding, NvmmaShared):
            type_.encoding.with_rank(len(type_.shape)).layout(type_.shape, kernel.version)


class _Half:
    def __init__(self, kernel: Kernel, index: int, axes: Axes) -> None:
        self._kernel, self._index, self._axes = kernel, index, axes

    def take(self, block: Block) -> dict[AnyValue, tuple[int, ...]]:
        """Rewrites all but the tensors' types, and returns their new shapes."""
        for op in block.collect([]):
            self._rewrite(op)
        shapes = {value: _halved(shape_of(value), axis) for value, axis in self._axes.items()}
        for value, shape in shapes.items():
            if isinstance(value.type, BufferType):
                value.type = replace(value.type, shape=shape)
                value.type.layout(self._kernel.version)
        return shapes

    def _rewrite(self, op: Op) -> None:
        axes = self._axes
        axis = axes.get(op.results[0]) if op.results else None
        if axis is not None:
            _weaken_hints(op, shape_of(op.results[0])[axis] // 2)
        if isinstance(op, tt.MakeRange) and axis is not None:
            half = (op.end - op.start) // 2
            op.start += half * self._index
            op.end = op.start + half
        elif isinstance(op, ttng.WarpGroupDot) and op.a not in axes:
            op.a = self._slice(op, op.a, 0)
        elif isinstance(op, ttg.LocalLoad) and axis is not None and op.source not in axes:
            op.source = self._slice(op, op.source, axis)
        elif isinstance(op, tt.DescriptorWrite) and op.source in axes and self._index:
            shape, indices, builder = op.source.type.shape, list(op.indices), Builder.before(op)
            axis = axes[op.source] - len(shape)
            offset = arith.constant(builder, shape[axis] // 2)
            indices[axis] = builder.value(arith.AddI, lhs=indices[axis], rhs=offset)
            op.indices = indices
        elif self._index and not op.regions and writes_global(op) and not _is_divided(op, axes):
            sources = [value.op for value in op.operands]
            op.erase()
            erase_unused(sources)

    def _slice(self, user: Op, buffer: Any, axis: int) -> Any:
        """Only a half that lies at a fixed distance from the other is sure to be read right."""
        type_: BufferType = buffer.type
        shape = _halved(type_.shape, axis)
        offsets = tuple(size * (d == axis) for d, size in enumerate(shape))
        bit, columns = pack(offsets, type_.shape), type_.layout(self._kernel.version)["offset"]
        distance = type_.element.bits // 8 << columns.index(bit) if bit in columns else 1
        is_apart = sum(bool(column & bit) for column in columns) == 1
        is_plain = isinstance(type_.encoding, SwizzledShared) and type_.encoding.max_phase == 1
        is_whole = isinstance(type_.encoding, NvmmaShared) and distance % SWIZZLE_PERIOD == 0
        if not is_apart or not (is_whole or (is_plain and isinstance(user, ttg.LocalLoad))):
            raise Declined(user, "the two halves of a tile are interleaved in shared memory")
        part = replace(type_, shape=shape, whole=type_.shape)
        offsets = tuple(offset * self._index for offset in offsets)
        return Builder.before(user).value(ttg.MemdescSubslice, part, source=buffer, offsets=offsets)


def _halved(shape: tuple[int, ...], axis: int) -> tuple[int, ...]:
    return tuple(size >> (d == axis) for d, size in enumerate(shape))


def _weaken_hints(op: Op, most: int) -> None:
    """What the user promised of whole runs of rows holds of halves only up to their length."""
    for key in HINT_KEYS:
        hint = op.attributes.get(key)
        if isinstance(hint, Dense):
            literal = re.sub(r"\d+", lambda number: str(min(int(number[0]), most)), hint.literal)
            op.attributes[key] = replace(hint, literal=literal)
        elif isinstance(hint, Integer):
            op.attributes[key] = replace(hint, value=min(hint.value, most))
