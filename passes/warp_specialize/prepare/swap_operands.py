"""Computes `(b.T @ a.T).T` where `b` comes from registers: `wgmma` takes only `a` from there."""

from __future__ import annotations

from dataclasses import dataclass, replace

from layoutc.analysis.dataflow import is_tensor, merged_into, passed_on_as, tensors_of
from layoutc.analysis.mma_layouts import readable_as
from layoutc.analysis.respelling import substituted
from layoutc.analysis.slices import reachable, web_of
from layoutc.analysis.views import ViewStep, compose, trace
from layoutc.dialects import arith, lc, tt, ttng
from layoutc.dialects.interfaces import LoadOp
from layoutc.ir import AnyValue, BufferType, Builder, Op, TensorType, Value
from layoutc.ir.attributes import UNIT
from layoutc.layouts import DotOperand, Linear, NvidiaMma, RegisterEncoding, Slice
from layoutc.rewrite.dead_code import erase_unused
from layoutc.rewrite.fusion import is_sum, path_to_product
from layoutc.rewrite.recompute_in_layout import Relayout
from layoutc.rewrite.relayout import pins_layouts, retype
from layoutc.rewrite.views import add_view
from layoutc.target import MOST_MMA_COLUMNS, TritonVersion

from .. import marks
from ..kernel import Kernel
from ..step import Step
from ..step_order import Form

_TRANSPOSE = (1, 0)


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
    What reads the sum gets a `tt.trans` of it, which moves no data.
    """

    takes = Form.SEQUENTIAL
    is_hopper_only = True

    def rewrite(self, kernel: Kernel, scope: lc.Scope) -> None:
        dots = scope.find(ttng.WarpGroupDot)
        alike = len({dot.result.type for dot in dots}) == 1
        if not alike or not all(_can_swap(kernel, scope, dot) for dot in dots):
            return
        is_every_dot = dots == kernel.analyses.get(Op.find, kernel.function, ttng.WarpGroupDot)
        if is_every_dot and _is_swappable(kernel, dots):
            _swap(dots, kernel.warps, kernel.version)
            kernel.function.attributes[marks.RELAID] = UNIT
            message = "the product is transposed, so its right operand stays in registers"
            kernel.remarks.applied(dots[0], message)


def _can_swap(kernel: Kernel, scope: lc.Scope, dot: ttng.WarpGroupDot) -> bool:
    rows, columns = dot.result.type.shape
    left, right = trace(dot.a), trace(dot.b)
    if rows > MOST_MMA_COLUMNS or columns < 16 * kernel.warps:
        return False
    is_computed = isinstance(right.tile.op, arith.Elementwise) and scope.contains(right.tile)
    if not is_computed or [step.order for step in right.steps] not in ([], [_TRANSPOSE]):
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
    """The sums start as constants, and no other op is tied to the old layout."""
    starts = (v.op for v in _sums(dots) if merged_into(v) is None and v.op not in dots)
    ops = kernel.function.walk()
    fixed = tt.Trans | tt.Reshape | tt.Return
    is_tied = pins_layouts(ops) or any(
        isinstance(op, tt.Dot) or (isinstance(op, fixed) and _in_fragments(op)) for op in ops
    )
    return all(isinstance(op, arith.Constant) for op in starts) and not is_tied


def _in_fragments(op: Op) -> bool:
    encodings = [
        v.type.encoding for v in (*op.operands, *op.results) if isinstance(v.type, TensorType)
    ]
    return any(isinstance(encoding, NvidiaMma | Slice) for encoding in encodings)


def _swap(dots: list[ttng.WarpGroupDot], warps: int, version: TritonVersion) -> None:
    old = dots[0].result.type
    (rows, columns), fragments = old.shape, old.encoding
    assert isinstance(fragments, NvidiaMma)
    instruction = (16, rows, *fragments.instruction[2:])
    swapped = replace(fragments, warps=(warps, 1), instruction=instruction)
    new = TensorType((columns, rows), old.element, swapped)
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
        seen = value.type
        retype(value, new)
        for user in [u for u in value.uses if u not in dots and not passed_on_as(value, u)]:
            view = Builder.before(user).value(tt.Trans, seen, source=value, order=_TRANSPOSE)
            value.replace_uses(view, [user])
    for dot in dots:
        _swap_operands(dot, DotOperand(0, swapped, 2), version)


def _swap_operands(dot: ttng.WarpGroupDot, encoding: DotOperand, version: TritonVersion) -> None:
    right, builder = trace(dot.b), Builder.before(dot)
    computed = right.tile
    assert isinstance(computed.type, TensorType)
    if right.steps:
        left = _computed_in(computed, encoding)
    else:
        shape = computed.type.shape[::-1]
        wanted = TensorType(shape, computed.type.element, encoding)
        before = Linear.of(wanted.layout(version).transpose(_TRANSPOSE))
        source = _computed_in(computed, before)
        left = builder.value(tt.Trans, wanted, source=source, order=_TRANSPOSE)
    buffer: Value[BufferType] = dot.a  # type: ignore[assignment]
    dot.a, dot.b = left, add_view(builder, buffer, _turn(buffer), version)
    erase_unused(right.ops[-1:])


def _computed_in(value: AnyValue, encoding: RegisterEncoding) -> AnyValue:
    """The value in another layout, converted as far up as possible, where elements are narrowest."""
    recomputed = set(reachable([value], _private_inputs))
    # No conversion may come between a product and its sum.
    for total in [v.op for v in recomputed if v.op and is_sum(v.op)]:
        recomputed.update(step for term in total.operands for step in path_to_product(term))
    return Relayout(lambda v: v in recomputed and _is_recomputable(v)).get(value, encoding)


def _is_recomputable(value: AnyValue) -> bool:
    kinds = arith.Elementwise | arith.Constant | tt.Splat | tt.Broadcast
    return isinstance(value.op, kinds) and not isinstance(value.op, tt.Foreign)


def _private_inputs(value: AnyValue) -> list[AnyValue]:
    operands = value.op.operands if value.op and _is_recomputable(value) else ()
    return [source for source in operands if is_tensor(source) and len(source.uses) == 1]
