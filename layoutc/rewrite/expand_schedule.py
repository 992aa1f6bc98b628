"""Software pipelining: writes the prologue, the loop and the epilogue for any schedule.

With three stages, where A(i) stands for the ops of stage 0 on trip i, B for stage 1, and C for 2:

    if the loop makes two trips or more:
        A(0);  A(1) B(0)
        for each further trip i:  A(i) B(i - 1) C(i - 2), in the schedule's order
        B(last) C(last - 1);  C(last)
    else:
        the loop as it was

No op runs for a trip that the loop does not make. With two stages, no trip is left for the last line.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from layoutc.analysis.dataflow import free_values
from layoutc.dialects import arith, scf
from layoutc.dialects.loop_schedule import Places
from layoutc.ir import AnyValue, Block, Builder, Op

_Lookup = Callable[[AnyValue, int], AnyValue]
"""Gives what a value of the loop is in a trip."""


class Expanded(NamedTuple):
    loop: scf.For
    copies: dict[Op, Op]
    """Leads from each op to its copy in that loop."""


def expand(loop: scf.For, places: Places) -> Expanded:
    """`places` must keep the dependences of the body's ops."""
    if any(place.stage for place in places.values()):
        return _Expander(loop, places).run()
    reorder(loop.body, places)
    return Expanded(loop, {op: op for op in places})


def reorder(block: Block, places: Places) -> None:
    """Goes by the order alone."""
    for op in sorted(places, key=lambda op: places[op].order):
        op.move_before(block.terminator)


def guard_against_few_trips(loop: scf.For, least: int = 1) -> None:
    """Puts the loop in a branch that is taken only if it makes so many trips."""
    outside, counter = Builder.before(loop), loop.lower
    runs = loop.runs_from(outside, counter)
    for _ in range(least - 1):
        counter = outside.value(arith.AddI, lhs=counter, rhs=loop.step)
        runs = outside.value(arith.AndI, lhs=runs, rhs=loop.runs_from(outside, counter))
    guard, otherwise = scf.If.build(outside, runs), loop.clone() if least > 1 else None
    Builder.at_end(guard.then).insert(loop)
    if otherwise:
        Builder.at_end(guard.otherwise()).insert(otherwise)
    others = otherwise.results if otherwise else loop.initial
    for result, other in zip(loop.results, others, strict=True):
        if result.uses:
            result.replace_uses(guard.add_result(result.type, result.name))
            scf.yield_also(guard.then, result)
            scf.yield_also(guard.otherwise(), other)


class _Expander:
    """The prologue counts trips from the first. The new loop and the epilogue count them from the
    latest that has started, so there they are 0 or negative."""

    def __init__(self, loop: scf.For, places: Places) -> None:
        self._loop, self._order = loop, sorted(places, key=lambda op: places[op].order)
        self._stage = {op: place.stage for op, place in places.items()}
        self._last = max(self._stage.values())
        self._index = {value: index for index, value in enumerate(loop.carried)}
        self._made: dict[tuple[_Lookup, int], dict[Any, Any]] = {}
        """For each part of the code and each trip, the copies that it has made."""
        self._carried: dict[tuple[AnyValue, int], int] = {}
        """What the new loop carries: values of earlier trips."""

    def run(self) -> Expanded:
        loop, last = self._loop, self._last
        guard_against_few_trips(loop, last)
        builder, counter = Builder.before(loop), loop.lower
        for started in range(last):
            self._copies(self._in_prologue, started)[loop.counter] = counter
            self._emit(builder, self._in_prologue, started, range(started + 1))
            counter = builder.value(arith.AddI, lhs=counter, rhs=loop.step)
        self._steady = steady = scf.For.build(builder, [counter, loop.upper, loop.step])
        steady.attributes |= loop.attributes
        copies = self._emit(Builder.at_end(steady.body), self._in_loop, 0, range(last + 1))
        for beyond in range(1, last + 1):
            self._emit(builder, self._in_epilogue, beyond, range(beyond, last + 1))
        for result, yielded in zip(loop.results, loop.yielded, strict=True):
            if result.uses:
                result.replace_uses(self._in_epilogue(yielded, 0))
        # To yield one value may take carrying another.
        while len(steady.yielded) < len(self._carried):
            for value, trip in list(self._carried)[len(steady.yielded) :]:
                scf.yield_also(steady.body, self._in_loop(value, trip + 1))
        loop.erase()
        return Expanded(steady, copies)

    def _copies(self, part: _Lookup, trip: int) -> dict[Any, Any]:
        return self._made.setdefault((part, trip), {})

    def _emit(self, builder: Builder, part: _Lookup, newest: int, stages: range) -> dict[Op, Op]:
        copies = {}
        for op in (op for op in self._order if self._stage[op] in stages):
            trip = newest - self._stage[op]
            mapping: dict[Any, Any] = {value: part(value, trip) for value in free_values(op)}
            copies[op] = builder.insert(op.clone(mapping))
            self._copies(part, trip).update(zip(op.results, copies[op].results, strict=True))
        return copies

    def _in_prologue(self, value: AnyValue, trip: int) -> AnyValue:
        loop = self._loop
        if (index := self._index.get(value)) is not None:
            return self._in_prologue(loop.yielded[index], trip - 1) if trip else loop.initial[index]
        return self._copies(self._in_prologue, trip)[value] if value.block is loop.body else value

    def _in_loop(self, value: AnyValue, trip: int) -> AnyValue:
        loop = self._loop
        if value.block is not loop.body:
            return value
        # Only the oldest trip may be the loop's first.
        if value in self._index and trip > -self._last:
            return self._in_loop(loop.yielded[self._index[value]], trip - 1)
        if value is loop.counter and trip == 0:
            return self._steady.counter
        if value.op and trip + self._stage[value.op] == 0:
            copy: AnyValue = self._copies(self._in_loop, trip)[value]
            return copy
        index = self._carry(value, trip)
        return self._steady.carried[index]

    def _in_epilogue(self, value: AnyValue, trip: int) -> AnyValue:
        loop = self._loop
        if value.block is not loop.body:
            return value
        if value in self._index and trip > 1 - self._last:
            return self._in_epilogue(loop.yielded[self._index[value]], trip - 1)
        if value.op and trip + self._stage[value.op] > 0:
            copy: AnyValue = self._copies(self._in_epilogue, trip)[value]
            return copy
        index = self._carry(value, trip - 1)
        return self._steady.results[index]

    def _carry(self, value: AnyValue, trip: int) -> int:
        if (value, trip) not in self._carried:
            self._steady.carry(self._in_prologue(value, self._last + trip), value.name)
            self._carried[value, trip] = len(self._carried)
        return self._carried[value, trip]
