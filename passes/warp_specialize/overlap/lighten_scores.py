"""Takes work on each element out of softmax, where a scalar test shows that it is not needed.

A causal mask hides nothing on most trips. And for 0 < c < inf, max(x * c) is exactly max(x) * c, so
the products are needed only by the next subtraction, which Triton fuses with them. Where a mask
stands between the two, Triton rounds each product. Then so do we, also on trips that skip the mask.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

from layoutc.analysis.dataflow import is_tensor
from layoutc.analysis.kernel import innermost_loops
from layoutc.dialects import arith, scf, tt, ttg
from layoutc.ir import AnyValue, Builder, TensorType
from layoutc.ir.attributes import Dense, Float
from layoutc.ir.types import F32, I1
from layoutc.layouts import NvidiaMma
from layoutc.rewrite.dead_code import erase_unused
from layoutc.rewrite.fusion import Fusion, fold_into_choices, is_sum, readers_of
from layoutc.rewrite.mask_tests import all_true
from layoutc.rewrite.rematerialize import rematerialize

from ..kernel import Kernel
from ..step import Step
from ..step_order import Form


@dataclass(frozen=True)
class LightenScores(Step[ttg.WarpSpecialize], name="lighten-scores"):
    """Masks a dot's result only on trips that need it, and scales its maxima instead of all of it.

    ```mlir
    %masked = arith.select %mask, %scores, %minus_infinity
    ```
    becomes
    ```mlir
    %masked = scf.if %mask_is_all_true { scf.yield %scores } else {
      %0 = arith.select %mask, %scores, %minus_infinity
      scf.yield %0
    }
    ```
    Likewise `max(scores * c)` becomes `max(scores) * c`, behind a test that `c` is positive and finite.
    """

    takes = Form.SPLIT
    is_hopper_only = True

    def rewrite(self, kernel: Kernel, scope: ttg.WarpSpecialize) -> None:
        loops = innermost_loops(scope)
        for loop in loops:
            fold_into_choices(loop, lambda select: True)
            for reduce in loop.find(tt.Reduce):
                if _is_maximum(reduce) and _scale_late(reduce, loop):
                    kernel.remarks.applied(loop, "the maxima are taken before the scale is applied")
        # Once rows are divided or a trip is peeled, LLVM may see through a mask or a loop's entry.
        Fusion(scope).keep_apart(lambda op: isinstance(op, arith.Select) or op in loops)
        for loop in loops:
            masks = filter(_masks_a_product, loop.find(arith.Select))
            if [select for select in masks if _skip_mask(select, loop)]:
                kernel.remarks.applied(loop, "the mask is applied only where it hides something")


def _in_fragments(value: AnyValue) -> bool:
    return isinstance(value.type, TensorType) and isinstance(value.type.encoding, NvidiaMma)


def _masks_a_product(select: arith.Select) -> bool:
    is_computed = not isinstance(select.if_true.op, arith.Constant | tt.Splat)
    return _in_fragments(select.result) and is_computed and select.condition.type is not I1


def _skip_mask(select: arith.Select, loop: scf.For) -> bool:
    builder = Builder.before(select)
    always = all_true(builder, select.condition)
    if always is None:
        return False
    branch = scf.If.build(builder, always)
    masked = Builder.at_end(branch.otherwise())
    mapping = rematerialize([select.condition], masked, lambda v: is_tensor(v) and loop.contains(v))
    scf.yield_also(branch.then, select.if_true)
    scf.yield_also(branch.otherwise(), masked.insert(select.clone(mapping)).result)
    condition = select.condition.op
    select.replace_with(branch.add_result(select.result.type))
    erase_unused([condition])
    Fusion(loop).fuse_across(branch)
    return True


def _is_maximum(reduce: tt.Reduce) -> bool:
    combiner = reduce.body.first
    if combiner is None or combiner.name not in ("arith.maxnumf", "arith.maximumf"):
        return False
    is_all = list(reduce.body.terminator.operands) == combiner.results
    is_plain = is_all and set(combiner.operands) == set(reduce.body.arguments)
    return is_plain and _in_fragments(reduce.sources[0]) and combiner.results[0].type is F32


def _is_uniform(value: AnyValue) -> bool:
    op = value.op
    is_constant = (
        isinstance(op, arith.Constant) and isinstance(op.value, Dense) and op.value.is_splat
    )
    return is_constant or isinstance(op, tt.Splat)


def _scalar(builder: Builder, uniform: AnyValue) -> AnyValue:
    op = uniform.op
    if isinstance(op, arith.Constant) and isinstance(op.value, Dense):
        return builder.value(
            arith.Constant, F32, attributes={"value": Float(op.value.literal, F32)}
        )
    assert isinstance(op, tt.Splat)
    return op.source


def _scale_late(reduce: tt.Reduce, loop: scf.For) -> bool:
    """A branch writes `x * c` as `y * f` with 0 < f < inf, where y is exact: mostly x itself."""
    product, (peak,) = reduce.sources[0].op, reduce.results
    if not isinstance(product, arith.MulF) or not any(map(_is_uniform, product.operands)):
        return False
    if product.block is not reduce.block or any(map(is_sum, readers_of(peak))):
        return False
    # Where a branch stands before a sum, only the maximum keeps ptxas from fusing the product with it.
    if Fusion(loop).sums_apart_from(product):
        return False
    unscaled, uniform = sorted(product.operands, key=_is_uniform)
    builder = Builder.before(product)
    factor = _scalar(builder, uniform)
    is_positive = _lies_between(builder, factor, 0.0, math.inf)
    is_negative = _lies_between(builder, factor, -math.inf, 0.0)

    def choose(condition: AnyValue, if_true: AnyValue, if_false: AnyValue) -> AnyValue:
        return builder.value(arith.Select, condition=condition, if_true=if_true, if_false=if_false)

    # A product with zero, an infinity or NaN needs no rounding.
    one, minus_one = (arith.constant(builder, number, F32) for number in (1.0, -1.0))
    exact = choose(is_negative, minus_one, factor)
    size = builder.value(arith.MulF, lhs=factor, rhs=minus_one)
    late = choose(is_positive, factor, choose(is_negative, size, one))
    branch = scf.If.build(builder, is_positive)
    scf.yield_also(branch.then, unscaled)
    scf.yield_also(branch.otherwise(), _times(Builder.at_end(branch.otherwise()), unscaled, exact))
    scores = branch.add_result(unscaled.type)
    reduce.set_operands([scores])
    users = list(peak.uses)
    peak.replace_uses(_times(Builder.after(reduce), peak, late), users)
    holders = {user.ancestor_in(builder.block) for user in product.result.uses}
    if first := next((op for op in builder.block if op in holders), None):
        product.replace_with(_times(Builder.before(first), scores, late))
    erase_unused([product, uniform.op])
    Fusion(loop).fuse_across(branch)
    return True


def _lies_between(builder: Builder, number: AnyValue, low: float, high: float) -> AnyValue:
    above, below = (
        builder.value(
            arith.CmpF, predicate=predicate, lhs=number, rhs=arith.constant(builder, bound, F32)
        )
        for predicate, bound in (("ogt", low), ("olt", high))
    )
    return builder.value(arith.AndI, lhs=above, rhs=below)


def _times(builder: Builder, tensor: AnyValue, factor: AnyValue) -> AnyValue:
    spread = builder.value(tt.Splat, tensor.type, source=factor)
    return builder.value(arith.MulF, lhs=tensor, rhs=spread)
