"""Makes a block's `wgmma` dots asynchronous, and waits for each just before it is needed.

Dots finish in order, and a wait says how many of the last may still be running. So the dots of this
trip are counted from 0, and those of earlier trips have negative numbers.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from math import inf
from typing import NamedTuple

from layoutc.analysis.dataflow import is_tensor, merged_into, underlying
from layoutc.analysis.pipelining.costs import Costs, Unit
from layoutc.analysis.pipelining.running_sums import RunningSum, may_be_asynchronous
from layoutc.analysis.slices import reachable
from layoutc.dialects import arith, builtin, lc, scf, ttg, ttng
from layoutc.heuristics import SHORTEST_OVERLAP
from layoutc.ir import AnyValue, Block, Builder, Op
from layoutc.target import TRITON_3_9, WARP_GROUP


class Need(NamedTuple):
    dot: Op
    op: Op
    distance: int
    """The trips from the one that issued the dot to the one in which the op needs it finished."""


def let_dots_run_on(
    block: Block,
    needs: Iterable[Need],
    sums: Sequence[RunningSum],
    held: Mapping[Op, Op | None],
    costs: Costs,
) -> bool:
    """Returns whether the dots of `sums` may be running when a trip ends. All others have finished.

    `held` has each wait for a slot, with the release of that slot if that comes in the same trip.
    """
    dots = [op for op in block if isinstance(op, ttng.WarpGroupDot) and may_be_asynchronous(op)]
    if not dots:
        return False
    number: dict[Op, int] = {dot: index for index, dot in enumerate(dots)}
    running = {dot for each in sums for dot in each.dots}
    ending = [Need(dot, block.terminator, 0) for dot in dots if dot not in running]
    latest: dict[Op, int] = {}
    for dot, op, distance in (*needs, *ending):
        needed = number[dot] - distance * len(dots)
        latest[op] = max(latest.get(op, needed), needed)
    last_finished = max(latest.values(), default=-inf)
    runs_on = last_finished < len(dots) - 1
    for value, arm in dict.fromkeys(reader for each in sums for reader in each.readers):
        first = next(op for op in arm if any(inner in value.uses for inner in op.walk()))
        wait_for_dots(Builder.before(first), [value], 0)
    _Waits(block, dots, held, costs).insert(latest, last_finished - len(dots))
    return runs_on


def wait_for_dots(builder: Builder, values: list[AnyValue], pending: int) -> Op:
    """Inserts a wait. All that follows it in its block takes the tensors only through it.

    A buffer keeps its name: Triton would take a wait's result for another, and free this one.
    """
    wait = builder.add(ttng.WarpGroupDotWait, *scf.types_of(values), values=values, pending=pending)
    earlier = set()
    for op in builder.block:
        earlier.add(op)
        if op is wait:
            break
    for old, new in zip(values, wait.results, strict=True):
        if is_tensor(old):
            holders = ((user, user.ancestor_in(builder.block)) for user in old.uses)
            old.replace_uses(new, [user for user, op in holders if op and op not in earlier])
    return wait


class _Waits:
    def __init__(
        self,
        block: Block,
        dots: list[ttng.WarpGroupDot],
        held: Mapping[Op, Op | None],
        costs: Costs,
    ) -> None:
        self._block, self._dots, self._held, self._costs = block, dots, held, costs
        self._issued = 0
        self._names: dict[int, AnyValue] = {}
        """The sums of this trip's dots that no later dot has gone on with."""
        self._passed: dict[Op, None] = {}
        self._since: list[Op] = []
        """The ops since the last dot or wait."""

    def insert(self, latest: Mapping[Op, int], finished: float) -> None:
        """`latest` has the last dot that each op needs, and `finished` that which the trip before has."""
        for op in self._block:
            if latest.get(op, finished) > finished:
                self._wait(op, int(max(finished, -1)) + 1, latest[op])
                finished = latest[op]
            self._passed[op] = None
            self._since.append(op)
            if self._issued < len(self._dots) and op is self._dots[self._issued]:
                self._issue(self._dots[self._issued])

    def _issue(self, dot: ttng.WarpGroupDot) -> None:
        dot.is_async = True
        total = dot.c
        self._names = {index: name for index, name in self._names.items() if name is not total}
        self._names[self._issued] = dot.result
        self._issued, self._since = self._issued + 1, []
        for alloc in _own_buffers(dot):
            if not isinstance(alloc.next, ttng.FenceAsyncShared):
                Builder.after(alloc).add(ttng.FenceAsyncShared, cluster=False)

    def _wait(self, op: Op, first: int, last: int) -> None:
        """For this trip's dots from `first` to `last`, and any of earlier trips."""
        dots, pending = self._dots, self._issued - 1 - last
        if not pending and first == last and op.previous is dots[last]:
            del dots[last].attributes["isAsync"]
            return
        builder = Builder.before(op)
        self._pause(builder)
        # A wait must take a value. With none of its own, it takes the next that a dot will add to.
        awaited = [index for index in self._names if first <= index <= last]
        indices = awaited or list(self._names)[-1:]
        values = [self._names[index] for index in indices] or [self._next_sum()]
        # Triton keeps a buffer until its last use.
        buffers = [
            alloc.result for dot in dots[first : max(last + 1, 0)] for alloc in _own_buffers(dot)
        ]
        wait = wait_for_dots(builder, [*values, *dict.fromkeys(buffers)], pending)
        self._names |= dict(zip(indices, wait.results, strict=False))
        self._passed[wait], self._since = None, []
        if buffers and self._needs_a_barrier(op):
            builder.add(builtin.Barrier)

    def _needs_a_barrier(self, following: Op) -> bool:
        """After a wait, another group of warps may still be reading a buffer that is now free.

        Before 3.9, Triton takes any barrier since the dot's issue to have ended that. A release has one.
        """
        signal = following.next if isinstance(following, ttng.FenceAsyncShared) else following
        is_at_risk = self._costs.warps > WARP_GROUP and self._costs.version < TRITON_3_9
        return is_at_risk and not isinstance(signal, lc.Release)

    def _pause(self, builder: Builder) -> None:
        """ptxas would move a wait up past the work that the dots are there to hide."""
        work = (op for op in self._since if any(map(is_tensor, op.results)))
        if self._costs.usage(work)[Unit.ARITHMETIC] < SHORTEST_OVERLAP:
            return
        for wait, release in self._held.items():
            if isinstance(wait, lc.Wait) and wait in self._passed and release not in self._passed:
                builder.add(lc.Pause, channel=wait.channel)
                return

    def _next_sum(self) -> AnyValue:
        """Before any dot of a trip is issued, only those of running sums can be unfinished.

        A sum may have yet to pass through a branch. One that no wait has taken is preferred.
        """

        def exists(value: AnyValue) -> bool:
            maker = value.op or value.block.op
            holder = maker and maker.ancestor_in(self._block)
            return holder is None or holder in self._passed

        sums = [dot.c for dot in self._dots]
        names = reachable(sums, lambda name: () if exists(name) else merged_into(name) or ())
        usable = (
            name for name in names if exists(name) and not isinstance(name.op, arith.Constant)
        )
        return min(usable, key=lambda name: isinstance(name.op, ttng.WarpGroupDotWait))


def _own_buffers(dot: ttng.WarpGroupDot) -> list[ttg.LocalAlloc]:
    """The operands that the partition has put in shared memory itself."""
    allocs = (underlying(operand).op for operand in (dot.a, dot.b))
    own = (op for op in allocs if isinstance(op, ttg.LocalAlloc))
    return [
        op for op in own if any(isinstance(outer, ttg.WarpSpecialize) for outer in op.ancestors())
    ]
