"""Doubles the rows of a kernel's tiles, and masks the added ones out where a program runs alone."""

from __future__ import annotations

from dataclasses import replace

from layoutc.analysis.affine.hints import HINT_KEYS, Hints
from layoutc.analysis.affine.polynomials import Polynomials
from layoutc.analysis.dataflow import shape_of
from layoutc.analysis.effects import orders_everything
from layoutc.analysis.special_registers import only_controls_the_grid, why_tied_to_program
from layoutc.dialects import arith, tt
from layoutc.ir import AnyValue, BufferType, Builder, Module, Op, PointerType, TensorType
from layoutc.ir.types import I32, element_of
from layoutc.rewrite.descriptors import resize_block, why_fixed
from layoutc.rewrite.ranges import range_along
from layoutc.rewrite.relayout import lay_out_anew
from layoutc.target import WARP_GROUP, TritonVersion

from ..warp_specialize.distribute.divide_rows.row_axes import Axes, block_axis


def why_not_taller(op: Op, axes: Axes) -> str | None:
    """What keeps one op from standing for two programs' ops, or from ignoring the added rows."""
    has_rows = any(value in axes for value in (*op.operands, *op.results))
    if orders_everything(op) and not only_controls_the_grid(op) and not op.is_terminator:
        return f"'{op.name}' may synchronize with other programs"
    is_update = isinstance(op, tt.AtomicRmw | tt.DescriptorReduce)
    if isinstance(op, tt.AtomicCas) or (is_update and not has_rows):
        return "each of the two would have to do this atomic"
    if has_rows and isinstance(op, tt.DescriptorWrite | tt.Assert):
        return f"'{op.name}' takes no mask, for a program that has to run alone"
    if has_rows and isinstance(op, tt.Reshape) and op.may_reorder:
        return "a reshape may mix the rows"
    if has_rows and op.name in arith.DIVISIONS and _varies_by_row(op.operands[1], axes):
        return "a row that is masked out might divide by zero"
    return why_tied_to_program(op)


def _varies_by_row(value: AnyValue, axes: Axes) -> bool:
    return value in axes and any(axes[value] in atom.axes for atom in Polynomials()[value].atoms)


def why_block_is_fixed(module: Module, load: tt.DescriptorLoad, axes: Axes) -> str | None:
    def row_axis(user: Op) -> int | None:
        if not isinstance(user, tt.DescriptorLoad):
            return None
        return block_axis(user.descriptor, user.result, axes)

    axis, *others = {row_axis(user) for user in load.descriptor.uses}
    if others or axis is None:
        return "it is also used for other tiles"
    return why_fixed(module, load.descriptor)


def double_rows(function: tt.Func, axes: Axes, version: TritonVersion) -> None:
    shapes = {value: _doubled(shape_of(value), axis) for value, axis in axes.items()}
    for value, axis in axes.items():
        op, rows = value.op, shape_of(value)[axis]
        if isinstance(op, tt.MakeRange):
            op.end += rows
        elif isinstance(op, tt.DescriptorLoad):
            resize_block(op.descriptor, axis - len(shapes[value]), 2 * rows)
        elif isinstance(value.type, BufferType):
            value.type = replace(value.type, shape=shapes[value])
        hints = Hints.of(value)
        # Nothing was promised of a run that reaches into the next program's rows.
        if op and any(runs and runs[axis] > rows for runs in (hints.contiguity, hints.constancy)):
            for key in HINT_KEYS:
                op.attributes.pop(key, None)
    lay_out_anew(function.walk(), WARP_GROUP, version, shapes)


def _doubled(shape: tuple[int, ...], axis: int) -> tuple[int, ...]:
    return tuple(size << (d == axis) for d, size in enumerate(shape))


def mask_added_rows(function: tt.Func, axes: Axes, is_paired: AnyValue, top: Builder) -> None:
    """By a bound on the rows, which a window can take. A load through a descriptor needs none."""
    for op in function.walk():
        if isinstance(op, tt.Load | tt.Store | tt.AtomicRmw) and op.pointer in axes:
            assert isinstance(op.pointer.type, TensorType)
            mask = _live_rows(top, op.pointer.type, axes[op.pointer], is_paired)
            op.mask = (
                Builder.before(op).value(arith.AndI, lhs=op.mask, rhs=mask) if op.mask else mask
            )
            if isinstance(op, tt.Load) and not isinstance(element_of(op.result.type), PointerType):
                op.other = op.other or arith.constant(top, 0, op.result.type)


def _live_rows(builder: Builder, tile: TensorType, axis: int, is_paired: AnyValue) -> AnyValue:
    rows, lanes = tile.shape[axis], range_along(builder, tile, axis)
    both, one = (arith.constant(builder, count) for count in (rows, rows // 2))
    live = builder.value(arith.Select, I32, condition=is_paired, if_true=both, if_false=one)
    bound = builder.value(tt.Splat, lanes.type, source=live)
    mask: AnyValue = builder.value(arith.CmpI, predicate="slt", lhs=lanes, rhs=bound, name="live")
    if len(tile.shape) == 1:
        return mask
    return builder.value(tt.Broadcast, arith.mask_for(tile), source=mask)
