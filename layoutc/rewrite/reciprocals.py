"""Divides a 32-bit scalar by multiplying it with a reciprocal, which then leaves the loops that it can."""

from __future__ import annotations

from layoutc.dialects import arith, math, tt
from layoutc.ir import AnyValue, Builder, Op
from layoutc.ir.types import I32
from layoutc.rewrite.code_motion import hoist_between


def divide_by_reciprocal(op: arith.Binary) -> None:
    """For `divsi` and `remsi`.

    The reciprocal is short by at most 2^-32, so the guess for a dividend of up to 2^31 is short by at most 1.
    """
    builder, before = Builder.before(op), op.previous

    def apply(kind: type[Op], lhs: AnyValue, rhs: AnyValue, **fields: str) -> AnyValue:
        return builder.value(kind, lhs=lhs, rhs=rhs, **fields)

    zero, one, ones = (arith.constant(builder, number) for number in (0, 1, -1))
    # The kernel may never have divided by it, so it may be 0.
    divisor = apply(arith.MaxUI, builder.value(math.AbsI, source=op.rhs), one)
    reciprocal = apply(arith.DivUI, ones, divisor)
    hoist_between(before, op)
    dividend = builder.value(math.AbsI, source=op.lhs)
    guess = apply(tt.MulHiUI, dividend, reciprocal)
    rest = apply(arith.SubI, dividend, apply(arith.MulI, guess, divisor))
    is_short = apply(arith.CmpI, rest, divisor, predicate="uge")
    whole = apply(arith.AddI, guess, builder.value(arith.ExtUI, I32, source=is_short))
    is_negative = apply(arith.CmpI, apply(arith.XOrI, op.lhs, op.rhs), zero, predicate="slt")
    negated = apply(arith.SubI, zero, whole)
    result = builder.value(arith.Select, condition=is_negative, if_true=negated, if_false=whole)
    if isinstance(op, arith.RemSI):
        # In this form Triton still sees which powers of two divide it.
        result = apply(arith.SubI, op.lhs, apply(arith.MulI, result, op.rhs))
    assert result.op is not None
    result.name, result.op.attributes = op.result.name, op.attributes
    op.replace_with(result)
