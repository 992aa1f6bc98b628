"""Computes `(b.T @ a.T).T` where `b` comes from registers: `wgmma` takes only `a` from there."""

from __future__ import annotations

from dataclasses import dataclass, replace

from layoutc.analysis.dataflow import is_tensor, merged_into, passed_on_as, tensors_of
from layoutc.analysis.mma_layouts import readable_as
from layoutc.analysis.respelling import substituted
from layoutc.analysis.slices import backward_slice, web_of
from layoutc.analysis.sum_orders import rounds
from layoutc.analysis.views import ViewStep, compose, trace
from layoutc.dialects import arith, lc, tt, ttng
from layoutc.dialects.interfaces import LoadOp
from layoutc.dialects.scope_plan import plan_of
from layoutc.ir import AnyValue, BufferType, Builder, Op, TensorType, Value
from layoutc.ir.attributes import UNIT
from layoutc.layouts import Linear, NvidiaMma, RegisterEncoding, Slice
from layoutc.rewrite.dead_code import erase_unused
from layoutc.rewrite.relayout import pins_layouts, retype
from layoutc.rewrite.small_integers import convert_by_bits
from layoutc.rewrite.views import add_view
from layoutc.target import MOST_MMA_COLUMNS, TritonVersion

from .. import marks
from ..kernel import Kernel
from ..step import Step
from ..step_order import Form
from .left_operands import LeftOperands

_TRANSPOSE = (1, 0)
_COMPUTE = arith.Elementwise | tt.Join | tt.Split


@dataclass(frozen=True)
class SwapOperands(Step[lc.Scope], name="swap-operands"):
    """Keeps a right operand that threads compute, such as dequantized weights, in their registers.

    ```mlir
    %b = ttg.local_alloc %weights
    %sum = ttng.warp_group_dot %a, %b, %old : ... -> tensor<64x128xf32, #mma>
    ```
    becomes
    ```mlir
    %left = tt.trans %weights
    %right = ttg.memdesc_trans %a
    %sum = ttng.warp_group_dot %left, %right, %old : ... -> tensor<128x64xf32, #mma1>
    ```
    What reads the sum, or gives it a value, does so through a `tt.trans`, which moves no data.

    The operand's layout is carried back to its loads through reshapes, transposes, broadcasts, joins
    and splits, so each thread reads just the packed words that it unpacks. Where a join pairs
    elements of different threads, each computes both and chooses its own; with two such joins in a
    row, nothing is swapped. Small integers become
    `f16` or `bf16` by their bits and a subtraction, which is exact and needs no `cvt`.
    """

    takes = Form.SEQUENTIAL
    is_hopper_only = True

    def rewrite(self, kernel: Kernel, scope: lc.Scope) -> None:
        dots = scope.find(ttng.WarpGroupDot)
        alike = len({dot.result.type for dot in dots}) == 1
        if not alike or not all(_can_swap(kernel, scope, dot) for dot in dots):
            return
        is_every_dot = dots == kernel.analyses.get(Op.find, kernel.function, ttng.WarpGroupDot)
        if not is_every_dot or not _is_swappable(kernel, dots):
            return
        if plan_of(scope).options.exact_floats and (total := _sum_of_fragments(kernel)):
            reason = f"floats are to be exact, and '{total.name}' would take another order"
            kernel.remarks.missed(total, f"the product is not transposed: {reason}")
            return
        swapped = _swapped_sum(dots[0].result.type, kernel.warps)
        operands = LeftOperands(dots, swapped, kernel.version)
        if join := operands.joins_across_threads():
            reason = "one 'tt.join' after another pairs elements of different threads"
            kernel.remarks.missed(join, f"the product is not transposed: {reason}")
            return
        _swap_sums(dots, swapped, kernel.version)
        for dot in dots:
            _swap_operands(dot, operands.build(dot), kernel.version)
        behind = backward_slice([dot.a for dot in dots], is_tensor)
        convert_by_bits([value.op for value in behind if value.op and scope.contains(value)])
        kernel.function.attributes[marks.RELAID] = UNIT
        message = "the product is transposed, so its right operand stays in registers"
        kernel.remarks.applied(dots[0], message)


def _can_swap(kernel: Kernel, scope: lc.Scope, dot: ttng.WarpGroupDot) -> bool:
    rows, columns = dot.result.type.shape
    left, right = trace(dot.a), trace(dot.b)
    if rows > MOST_MMA_COLUMNS or columns < 16 * kernel.warps:
        return False
    if not isinstance(right.tile.op, _COMPUTE) or not scope.contains(right.tile):
        return False
    if any(isinstance(op, tt.Reshape) and op.may_reorder for op in right.ops):
        return False
    if not isinstance(dot.a.type, BufferType) or not isinstance(left.tile.op, LoadOp):
        return False
    turned = compose(dot.a.type.layout(kernel.version), [_turn(dot.a)])
    return dot.a.type.element.bits == 16 and bool(readable_as(dot, "b", turned))


def _turn(value: AnyValue) -> ViewStep:
    assert isinstance(value.type, TensorType | BufferType)
    return ViewStep(value.type.shape[::-1], _TRANSPOSE)


def _sums(dots: list[ttng.WarpGroupDot]) -> list[AnyValue]:
    return web_of([value for dot in dots for value in (dot.c, dot.result)])


def _is_swappable(kernel: Kernel, dots: list[ttng.WarpGroupDot]) -> bool:
    """No op is tied to the old layout, and no sum starts as an argument."""
    ops = kernel.function.walk()
    fixed = tt.Trans | tt.Reshape | tt.Join | tt.Split | tt.Return
    is_tied = pins_layouts(ops) or any(
        isinstance(op, tt.Dot) or (isinstance(op, fixed) and _in_fragments(op)) for op in ops
    )
    return all(value.op or merged_into(value) for value in _sums(dots)) and not is_tied


def _sum_of_fragments(kernel: Kernel) -> Op | None:
    return next((op for op in kernel.function.walk() if rounds(op) and _in_fragments(op)), None)


def _in_fragments(op: Op) -> bool:
    """Whether one of its tensors lies as a sum does, or as a slice of one."""
    for value in *op.operands, *op.results:
        encoding = value.type.encoding if isinstance(value.type, TensorType) else None
        while isinstance(encoding, Slice):
            encoding = encoding.base
        if isinstance(encoding, NvidiaMma):
            return True
    return False


def _swapped_sum(old: TensorType, warps: int) -> TensorType:
    (rows, columns), fragments = old.shape, old.encoding
    assert isinstance(fragments, NvidiaMma)
    instruction = (16, rows, *fragments.instruction[2:])
    swapped = replace(fragments, warps=(warps, 1), instruction=instruction)
    return TensorType((columns, rows), old.element, swapped)


def _swap_sums(dots: list[ttng.WarpGroupDot], new: TensorType, version: TritonVersion) -> None:
    fragments = dots[0].result.type.encoding
    turned_back = Linear.of(new.layout(version).transpose(_TRANSPOSE))
    sums = _sums(dots)
    function = next(op for op in dots[0].ancestors() if isinstance(op, tt.Func))
    for value in tensors_of(function.walk()):
        assert isinstance(value.type, TensorType) and isinstance(
            value.type.encoding, RegisterEncoding
        )
        encoding = substituted(value.type.encoding, fragments, turned_back)
        retype(value, replace(value.type, encoding=encoding))
    for value in sums:
        seen, op = value.type, value.op
        inner = [user for user in value.uses if user in dots or passed_on_as(value, user)]
        if op and op not in dots and not merged_into(value) and not isinstance(op, arith.Constant):
            turned = Builder.after(op).value(tt.Trans, new, source=value, order=_TRANSPOSE)
            value.replace_uses(turned, inner)
            continue
        retype(value, new)
        for user in [user for user in value.uses if user not in inner]:
            view = Builder.before(user).value(tt.Trans, seen, source=value, order=_TRANSPOSE)
            value.replace_uses(view, [user])


def _swap_operands(dot: ttng.WarpGroupDot, left: AnyValue, version: TritonVersion) -> None:
    buffer: Value[BufferType] = dot.a  # type: ignore[assignment]
    unused = dot.b.op
    dot.a, dot.b = left, add_view(Builder.before(dot), buffer, _turn(buffer), version)
    erase_unused([unused])
