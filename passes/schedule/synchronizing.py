"""Keeps a store in order with other accesses to its array, once either has been widened.

A kernel that reads back what it stored counts on each element going to the same thread both times.
Triton deals a wider tensor out differently, and not alike for all accesses.
"""

from __future__ import annotations

from layoutc.analysis.effects import roots_of
from layoutc.analysis.kernel import loops_around
from layoutc.analysis.loops import sources_of
from layoutc.dialects import builtin, tt, ttg
from layoutc.ir import Builder, Op

_Access = tt.Load | tt.Store


def synchronize(function: tt.Func, widened: set[Op]) -> None:
    _add_barriers(function.walk(), widened, [])
    around = (loop for op in function.walk() if op in widened for loop in loops_around(op))
    for loop in dict.fromkeys(around):
        # What one trip leaves pending meets the next.
        _add_barriers(loop.walk(), widened, _add_barriers(loop.walk(), widened, []))


def _add_barriers(ops: list[Op], widened: set[Op], pending: list[_Access]) -> list[_Access]:
    """Takes and returns the accesses that no barrier has followed."""
    for op in ops:
        if isinstance(op, builtin.Barrier | ttg.Barrier):
            pending = _not_ordered_by(op, pending)
        elif isinstance(op, _Access):
            rivals = [other for other in pending if op in widened or other in widened]
            is_guarded = isinstance(op.previous, builtin.Barrier)
            if not is_guarded and any(_may_race(other, op) for other in rivals):
                pending = _not_ordered_by(Builder.before(op).add(builtin.Barrier), pending)
            pending.append(op)
    return pending


def _not_ordered_by(barrier: Op, accesses: list[_Access]) -> list[_Access]:
    """One in a branch or a loop may not be reached from outside it."""
    assert barrier.block is not None
    return [op for op in accesses if not op.ancestor_in(barrier.block)]


def _may_race(first: _Access, second: _Access) -> bool:
    if first is second or (isinstance(first, tt.Load) and isinstance(second, tt.Load)):
        return False
    mine, theirs = roots_of(first.pointer), roots_of(second.pointer)
    if mine and theirs and mine.isdisjoint(theirs):
        return False
    return isinstance(first, tt.Store) or first.result not in sources_of(second.operands)
