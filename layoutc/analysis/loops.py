"""What a loop's values depend on, and how they change from one trip to the next."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from layoutc.analysis.slices import backward_slice
from layoutc.dialects import arith, scf, tt
from layoutc.ir import AnyValue, Effects, Op


def arguments_behind(values: Iterable[AnyValue], function: tt.Func) -> list[str]:
    """The names of the function's arguments that these values are computed from."""
    sources = set(backward_slice(values))
    named = enumerate(function.arguments)
    return [value.name or f"arg{index}" for index, value in named if value in sources]


def is_invariant(value: AnyValue, loop: Op) -> bool:
    inside = filter(loop.contains, backward_slice([value], loop.contains))
    return all(source.op and source.op.effects is Effects.NONE for source in inside)


@dataclass(frozen=True)
class Advance:
    """A carried integer or pointer, to which every trip adds the same steps, each with a sign."""

    initial: AnyValue
    steps: list[tuple[AnyValue, int]]


def advance_of(loop: scf.For, carried: AnyValue) -> Advance | None:
    index = loop.carried.index(carried)
    value, steps = loop.yielded[index], []
    while value is not carried:
        op = value.op
        if op is None or op.block is not loop.body:
            return None
        if not isinstance(op, tt.AddPtr | arith.AddI | arith.SubI):
            return None
        value, step = op.operands
        if isinstance(op, arith.AddI) and is_invariant(value, loop):
            value, step = step, value
        if not is_invariant(step, loop):
            return None
        steps.append((step, -1 if isinstance(op, arith.SubI) else 1))
    return Advance(loop.initial[index], steps)
