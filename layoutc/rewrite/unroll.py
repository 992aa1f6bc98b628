"""Unrolls a loop once. Two values that pass from trip to trip can then swap registers with no copy."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from layoutc.dialects import arith, scf
from layoutc.ir import AnyValue, Builder


def unroll_twice(loop: scf.For) -> None:
    """It becomes a loop over pairs of trips, and a branch for the odd one. It must make a trip."""
    builder, type_ = Builder.before(loop), loop.lower.type
    zero, one = (arith.constant(builder, number, type_) for number in (0, 1))
    # Taken as unsigned, none of this overflows.
    span = builder.value(arith.SubI, lhs=loop.upper, rhs=loop.lower)
    further = builder.value(arith.SubI, lhs=span, rhs=one)
    further = builder.value(arith.DivUI, lhs=further, rhs=loop.step)
    trips = builder.value(arith.AddI, lhs=further, rhs=one)
    count = builder.value(arith.ShRUI, lhs=trips, rhs=one)
    pairs = scf.For.build(builder, [zero, count, one], [loop.lower, *loop.initial])
    pairs.attributes |= loop.attributes
    pairs.body.terminator.erase()
    inside = Builder.at_end(pairs.body)
    inside.add(scf.Yield, values=_trip(inside, loop, _trip(inside, loop, pairs.carried)))
    odd = scf.If.build(builder, loop.runs_from(builder, pairs.results[0]))
    scf.yield_also(odd.then, *_trip(Builder.at_end(odd.then), loop, pairs.results)[1:])
    scf.yield_also(odd.otherwise(), *pairs.results[1:])
    loop.replace_with(*(odd.add_result(result.type) for result in loop.results))


def _trip(builder: Builder, loop: scf.For, arguments: Sequence[AnyValue]) -> list[AnyValue]:
    """From the counter and the carried values of one trip to those of the next."""
    mapping: dict[Any, Any] = dict(zip(loop.body.arguments, arguments, strict=True))
    *ops, _ = loop.body
    for op in ops:
        builder.insert(op.clone(mapping))
    counter = builder.value(arith.AddI, lhs=arguments[0], rhs=loop.step)
    return [counter, *(mapping.get(value, value) for value in loop.yielded)]
