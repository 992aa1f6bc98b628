"""Converts small integers to 16-bit floats with no conversion instruction, and to the same bits.

A multiprocessor converts 16 integers a cycle, which is as slow as the dot that takes them. But
from 1024 to 2047 the f16 numbers are the integers, so `x` put into the fraction of 1024 is
1024 + x, and a subtraction, of two numbers at a time, leaves `x`.
"""

from __future__ import annotations

from collections.abc import Iterable

from layoutc.analysis.integer_ranges import range_of
from layoutc.dialects import arith, tt
from layoutc.ir import AnyValue, Builder, IntegerType, Op
from layoutc.ir.types import element_of, with_element
from layoutc.rewrite.dead_code import erase_unused

_I16 = IntegerType(16)
_UNIT_STEPS = {"f16": (1024, 0x6400), "bf16": (128, 0x4300)}
"""The power of two from which a type's numbers lie 1 apart, and its bits."""
_IS_SIGNED = {"arith.sitofp": True, "arith.uitofp": False}


def convert_by_bits(ops: Iterable[Op]) -> None:
    """Rewrites those of the ops that convert an integer of a small enough range."""
    for op in ops:
        if op.name in _IS_SIGNED and str(element_of(op.results[0].type)) in _UNIT_STEPS:
            _convert(op, _IS_SIGNED[op.name])


def _convert(op: Op, is_signed: bool) -> None:
    (source,), (result,) = op.operands, op.results
    base, bits = _UNIT_STEPS[str(element_of(result.type))]
    least, most = range_of(source, is_signed)
    bias = max(-least, 0)
    if max(most, 0) + bias >= base:
        return
    builder = Builder.before(op)
    short = _as_short(builder, source, is_signed)
    fraction = arith.constant(builder, bits + bias, short.type)
    merged = builder.value(arith.AddI if bias else arith.OrI, lhs=short, rhs=fraction)
    raised = builder.value(tt.Bitcast, result.type, source=merged)
    excess, replaced = base + bias, op
    # A zero point goes into the same subtraction, if the type holds the sum: one rounding, as before.
    if (point := _zero_point(result)) and point.is_integer() and abs(point) + bias <= base:
        excess, replaced = excess + int(point), next(iter(result.uses))
    offset = arith.constant(builder, excess, result.type)
    replaced.replace_with(builder.value(arith.SubF, lhs=raised, rhs=offset))
    if replaced is not op:
        erase_unused([op])


def _as_short(builder: Builder, value: AnyValue, is_signed: bool) -> AnyValue:
    width = element_of(value.type).bits
    if width == _I16.bits:
        return value
    cast = arith.TruncI if width > _I16.bits else arith.ExtSI if is_signed else arith.ExtUI
    return builder.value(cast, with_element(value.type, _I16), source=value)


def _zero_point(value: AnyValue) -> float | None:
    """The constant that the value's only user takes from it."""
    user, *others = value.uses or [None]
    if others or not isinstance(user, arith.SubF) or user.lhs is not value:
        return None
    return arith.known_float(user.rhs)
