"""Orders the global accesses of the two partitions that share a tile's rows.

Each tells the other when it has made the earlier access, and waits to be told before it makes the
later one. The further apart the two accesses are, the less that holds either up.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from layoutc.analysis.dependences import Dependences
from layoutc.analysis.effects import accesses_in, writes_global
from layoutc.dialects import lc, ttg
from layoutc.ir import Builder, Op
from layoutc.rewrite.barriers import insert_barriers

from ... import marks
from ...channel_builder import Wiring
from ...kernel import Kernel


def place_rendezvous(
    kernel: Kernel, scope: ttg.WarpSpecialize, is_divided: Callable[[Op], bool]
) -> list[Op]:
    """Before the partition is copied. Returns the barriers that stand in for them until then."""
    ops = scope.default.collect([])
    dependences = Dependences.within(scope, ops)

    def is_ordered(first: Op, second: Op) -> bool:
        writes = [op for op in (first, second) if writes_global(op)]
        if not all(map(is_divided, writes)):  # One half writes for both.
            return dependences.may_overlap(first, second)
        return dependences.is_ordered(first, second, kernel.version)

    return insert_barriers([scope.default], is_ordered, marks.loops_over_programs(ops))


def make_rendezvous(
    kernel: Kernel, scope: ttg.WarpSpecialize, barriers: list[Op], twins: Mapping[Any, Any]
) -> None:
    """`twins` leads from the first half's ops to the second's."""
    if not barriers:
        return
    wiring = Wiring(kernel, scope)
    upper, lower = (wiring.declare(name, 1, [], scope).channel for name in ("upper", "lower"))
    for barrier in barriers:
        earliest = barrier
        while earliest.previous is not None and not accesses_in(earliest.previous):
            earliest = earliest.previous
        for own, other, tell, listen in (
            (upper, lower, earliest, barrier),
            (lower, upper, twins[earliest], twins[barrier]),
        ):
            Builder.before(tell).add(lc.Acquire, channel=own)
            Builder.before(tell).add(lc.Publish, channel=own, when="now")
            Builder.before(listen).add(lc.Wait, channel=other)
            Builder.before(listen).add(lc.Release, channel=other, when="now")
            listen.erase()
