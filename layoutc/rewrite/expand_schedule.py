"""Software pipelining in two stages: each trip does the early part of one and the late part of the last.

if the loop runs:
    early(first)
    for each further trip:  early(this trip) and late(the one before), in any order given
    late(last)
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from layoutc.analysis.dataflow import free_values
from layoutc.analysis.slices import backward_slice
from layoutc.dialects import arith, scf
from layoutc.ir import AnyValue, Builder, Effects, Op


def early_part(loop: scf.For, seeds: Sequence[Op]) -> set[Op] | None:
    """The seeds with all that they need, in this trip or from earlier ones; None unless that is pure."""
    operands = [value for op in seeds for value in free_values(op)]
    needed = backward_slice(operands, lambda value: value.block is loop.body)
    makers = {value.op for value in needed if value.op and value.block is loop.body} - set(seeds)
    pure = Effects.NONE, Effects.NESTED
    is_pure = all(inner.effects in pure for op in makers for inner in op.walk())
    return makers.union(seeds) if is_pure else None


def guard_against_no_trip(loop: scf.For) -> None:
    """Puts the loop in a branch that is taken only if it makes a trip."""
    outside = Builder.before(loop)
    guard = scf.If.build(outside, loop.runs_from(outside, loop.lower))
    Builder.at_end(guard.then).insert(loop)
    for result, initial in zip(loop.results, loop.initial, strict=True):
        if result.uses:
            result.replace_uses(guard.add_result(result.type, result.name))
            scf.yield_also(guard.then, result)
            scf.yield_also(guard.otherwise(), initial)


@dataclass
class Skewed:
    """What `skew` made. Each mapping leads from an original op to its copy in that place."""

    loop: scf.For
    prologue: dict[Any, Any]
    early: dict[Any, Any]
    late: dict[Any, Any]
    epilogue: dict[Any, Any]


class _Stages:
    def __init__(self, loop: scf.For, early: set[Op]) -> None:
        self.loop = loop
        ops = [op for op in loop.body if not op.is_terminator]
        self.early, self.late = (
            [op for op in ops if op in early],
            [op for op in ops if op not in early],
        )
        needed = {value for op in self.early for value in free_values(op)}
        ahead: set[int] = set()
        late = set(self.late)
        free = {i for i, value in enumerate(loop.yielded) if value.op not in late}
        while more := {i for i in free if loop.carried[i] in needed} - ahead:
            ahead |= more
            needed.update(loop.yielded[index] for index in more)
        self.ahead = sorted(ahead)
        """The carried values that the early part advances. The late part has the others."""
        self.behind = [index for index in range(len(loop.carried)) if index not in ahead]
        own = {loop.counter, *(loop.carried[index] for index in ahead)}
        used = [v for op in self.late for v in free_values(op)] + [
            loop.yielded[i] for i in self.behind
        ]
        self.crossing = [
            value for value in dict.fromkeys(used) if value in own or value.op in early
        ]

    def mapping(self, indices: list[int], values: Sequence[AnyValue]) -> dict[Any, Any]:
        return {
            self.loop.carried[index]: value for index, value in zip(indices, values, strict=True)
        }

    def yields(self, indices: list[int], mapping: dict[Any, Any]) -> list[AnyValue]:
        return [
            mapping.get(self.loop.yielded[index], self.loop.yielded[index]) for index in indices
        ]

    def late_mapping(self, values: Sequence[AnyValue]) -> dict[Any, Any]:
        """From what the skewed loop carries: the early part's, the late part's, then the crossing."""
        first, second = len(self.ahead), len(self.ahead) + len(self.behind)
        crossing = dict(zip(self.crossing, values[second:], strict=True))
        return self.mapping(self.behind, values[first:second]) | crossing


def skew(loop: scf.For, early: set[Op], order: Sequence[Op]) -> Skewed:
    """`order` lists all the body's ops as a steady trip runs them.

    An early op that needs what a late one yields must come after it there.
    """
    stages = _Stages(loop, early)
    ahead, behind, crossing = stages.ahead, stages.behind, stages.crossing
    guard_against_no_trip(loop)
    builder = Builder.before(loop)

    prologue: dict[Any, Any] = dict(
        zip(loop.body.arguments, [loop.lower, *loop.initial], strict=True)
    )
    for op in stages.early:
        builder.insert(op.clone(prologue))
    initial = [
        *stages.yields(ahead, prologue),
        *(loop.initial[i] for i in behind),
        *(prologue[v] for v in crossing),
    ]
    second = builder.value(arith.AddI, lhs=loop.lower, rhs=loop.step)
    steady = scf.For.build(builder, [second, loop.upper, loop.step], initial)
    steady.attributes |= loop.attributes

    now = stages.mapping(ahead, steady.carried[: len(ahead)]) | {loop.counter: steady.counter}
    before = stages.late_mapping(steady.carried)
    fed = dict(zip(loop.yielded, loop.carried, strict=True))
    inside = Builder.at_end(steady.body)
    for op in order:
        inside.insert(op.clone(now if op in early else before))
        now.update({fed[v]: before[v] for v in op.results if v in fed and op not in early})
    yields = [
        *stages.yields(ahead, now),
        *stages.yields(behind, before),
        *(now[v] for v in crossing),
    ]
    steady.body.terminator.values = yields  # type: ignore[attr-defined]

    epilogue = stages.late_mapping(steady.results)
    for op in stages.late:
        builder.insert(op.clone(epilogue))
    finals = dict(
        zip(
            ahead + behind,
            steady.results[: len(ahead)] + stages.yields(behind, epilogue),
            strict=True,
        )
    )
    loop.replace_with(*(finals[index] for index in range(len(loop.results))))
    return Skewed(steady, prologue, now, before, epilogue)
