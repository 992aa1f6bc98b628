"""Tells from a few scalars that every element of a mask is true."""

from __future__ import annotations

from functools import partial, reduce

from layoutc.analysis.affine.algebra import Polynomial, signed
from layoutc.analysis.affine.bounds import RangeTest, Span, range_tests
from layoutc.dialects import arith
from layoutc.ir import AnyValue, Builder, Op


def all_true(builder: Builder, mask: AnyValue) -> AnyValue | None:
    """A scalar that is true only if every element of the mask is; None if none can be built."""
    tests = range_tests(mask)
    if not tests:
        return None
    proofs = [_holds(builder, test) if isinstance(test, RangeTest) else test for test in tests]
    return reduce(partial(_apply, builder, arith.AndI), proofs)


def _holds(builder: Builder, test: RangeTest) -> AnyValue:
    def compare(predicate: str, lhs: AnyValue, rhs: AnyValue) -> AnyValue:
        return builder.value(arith.CmpI, predicate=predicate, lhs=lhs, rhs=rhs)

    (least, below), (above, most) = _ends(builder, test.small), _ends(builder, test.large)
    # If the ends are out of order, the sum has wrapped round.
    in_order = _apply(
        builder, arith.AndI, compare("sle", least, below), compare("sle", above, most)
    )
    is_below = compare("slt" if test.is_strict else "sle", below, above)
    return _apply(builder, arith.AndI, in_order, is_below)


def _ends(builder: Builder, span: Span) -> list[AnyValue]:
    base = _evaluate(builder, span.base)
    offsets = (arith.constant(builder, signed(end, 32)) for end in (span.low, span.high))
    return [_apply(builder, arith.AddI, base, offset) for offset in offsets]


def _evaluate(builder: Builder, form: Polynomial) -> AnyValue:
    """On 32 bits, so that it wraps round as the mask's own arithmetic does."""
    terms = []
    for atoms, factor in form.terms:
        factors = [atom.value for atom in atoms if atom.value]
        factors += [arith.constant(builder, factor)] if factor != 1 else []
        terms.append(reduce(partial(_apply, builder, arith.MulI), factors))
    return reduce(partial(_apply, builder, arith.AddI), terms or [arith.constant(builder, 0)])


def _apply(builder: Builder, kind: type[Op], lhs: AnyValue, rhs: AnyValue) -> AnyValue:
    return builder.value(kind, lhs=lhs, rhs=rhs)
