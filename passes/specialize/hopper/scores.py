"""Takes work on each element out of softmax, where a scalar test shows that it is not needed.

A causal mask hides nothing on most trips. And for 0 < c < inf, max(x * c) is exactly max(x) * c, so
the products are needed only by the next subtraction, which Triton fuses with them.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from layoutc.dialects import arith, scf, tt, ttng
from layoutc.ir import AnyValue, Builder, TensorType
from layoutc.ir.attributes import Dense, Float
from layoutc.ir.types import F32, I1
from layoutc.layouts import NvidiaMma
from layoutc.passmanager import erase_unused

from ..stage import HopperStage, Kernel
from .demands import innermost_loops
from .ranges import all_true

_LARGEST_FLOAT = 3.4e38


@dataclass(frozen=True)
class LightenScores(HopperStage, name="lighten-scores"):
    """Masks a dot's result only on trips that need it, and scales its maxima instead of all of it."""

    def rewrite(self, kernel: Kernel) -> None:
        for loop in (loop for scope in kernel.split_scopes() for loop in innermost_loops(scope)):
            masks = filter(_masks_a_product, loop.find(arith.Select))
            skips = {branch for select in masks if (branch := _skip_mask(select, loop))}
            if skips:
                kernel.remarks.applied(loop, "the mask is applied only where it hides something")
            for reduce in loop.find(tt.Reduce):
                if _is_maximum(reduce) and _scale_late(reduce, skips):
                    kernel.remarks.applied(loop, "the maxima are taken before the scale is applied")


def _in_fragments(value: AnyValue) -> bool:
    return isinstance(value.type, TensorType) and isinstance(value.type.encoding, NvidiaMma)


def _masks_a_product(select: arith.Select) -> bool:
    is_computed = not isinstance(select.if_true.op, arith.Constant | tt.Splat)
    return _in_fragments(select.result) and is_computed and select.condition.type is not I1


def _skip_mask(select: arith.Select, loop: scf.For) -> scf.If | None:
    """Returns the branch. Its `else` is right whatever the condition."""
    builder = Builder.before(select)
    always = all_true(builder, select.condition)
    if always is None:
        return None
    branch = scf.If.build(builder, always)
    masked = Builder.at_end(branch.otherwise())
    mapping: dict[Any, Any] = {}
    _repeat(select.condition, loop, masked, mapping)
    scf.yield_also(branch.then, select.if_true)
    scf.yield_also(branch.otherwise(), masked.insert(select.clone(mapping)).result)
    condition = select.condition.op
    select.replace_with(branch.add_result(select.result.type))
    erase_unused([condition])
    return branch


def _repeat(value: AnyValue, loop: scf.For, builder: Builder, mapping: dict[Any, Any]) -> None:
    """Computes the mask again inside the branch."""
    op = value.op
    if op and value not in mapping and loop.contains(op) and isinstance(value.type, TensorType):
        for operand in op.operands:
            _repeat(operand, loop, builder, mapping)
        builder.insert(op.clone(mapping))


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


def _scale_late(reduce: tt.Reduce, skips: set[scf.If]) -> bool:
    """A branch gives the scores as `x * f`: unscaled and `c` if it may, else finished and 1."""
    scores = reduce.sources[0]
    branch = next((op for op in skips if op.results == [scores]), None)
    product = branch.then.terminator.operands[0].op if branch else scores.op
    if not isinstance(product, arith.MulF) or not any(map(_is_uniform, product.operands)):
        return False
    if branch and (branch.contains(product) or not all(map(branch.contains, product.result.uses))):
        return False
    unscaled, uniform = sorted(product.operands, key=_is_uniform)
    # The mask kept the product and the subtraction apart. Fused, they leave the product's rounding
    # error, which overflows `exp` if a bias such as -1e38 has been added to a whole row.
    dot = unscaled.op
    if branch and not (isinstance(dot, ttng.WarpGroupDot) and arith.is_zero(dot.c)):
        return False
    builder = Builder.before(branch or product)
    factor, holds = _scalar(builder, uniform), branch.condition if branch else None
    for predicate, bound in ("ogt", 0.0), ("olt", _LARGEST_FLOAT):
        test = builder.value(
            arith.CmpF, predicate=predicate, lhs=factor, rhs=arith.constant(builder, bound, F32)
        )
        holds = builder.value(arith.AndI, lhs=holds, rhs=test) if holds else test
    assert holds is not None
    if branch is None:
        branch = scf.If.build(builder, holds)
        scores.replace_uses(branch.add_result(scores.type))
        for block in branch.then, branch.otherwise():
            scf.yield_also(block, scores)
    branch.condition = holds
    Builder.at_start(branch.otherwise()).insert(product)
    branch.then.terminator.set_operands([unscaled])
    scf.yield_also(branch.then, factor)
    scf.yield_also(branch.otherwise(), arith.constant(Builder.before(branch), 1.0, F32))
    scores, late = branch.results[0], branch.add_result(F32)
    for value in scores, reduce.results[0]:
        for user in [user for user in value.uses if user is not reduce]:
            builder = Builder.before(user)
            spread = builder.value(tt.Splat, value.type, source=late)
            value.replace_uses(builder.value(arith.MulF, lhs=value, rhs=spread), [user])
    return True
