"""Which of a program's accesses to global memory must stay in their order.

Any two may overlap. What frees a pair is a mark on a loop that holds both, that they belong to
different programs, or that plain Triton would not keep their order either.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Collection, Iterator, Sequence
from functools import cache

from layoutc.analysis.dataflow import underlying
from layoutc.analysis.effects import (
    GlobalAccesses,
    Roots,
    are_apart,
    global_address,
    roots_of,
    writes_global,
)
from layoutc.analysis.slices import users_through, users_through_views
from layoutc.analysis.triton_pipeliner import prefetched_loads
from layoutc.dialects import lc, scf, tt, ttg, ttng
from layoutc.dialects.interfaces import LoopOp, MmaOp
from layoutc.dialects.lc import is_disjoint
from layoutc.ir import Block, Op
from layoutc.target import TRITON_3_9, TritonVersion

BY_TMA = tt.DescriptorWrite | tt.DescriptorScatter | ttng.TmaWrite | ttng.TmaScatter
_Alike = dict[tuple[Block | None, type[Op]], list[Op]]


class Dependences:
    """Those among `ops`, which are in the order of the text. Loops that are not listed do not count.

    With `disjoint`, different arguments do not overlap within any of the loops. `pipelined` are the
    loops in which to allow what Triton's pipeliner would do.
    """

    def __init__(self, ops: Sequence[Op], disjoint: bool, pipelined: Collection[Op] = ()) -> None:
        self._order = {op: index for index, op in enumerate(ops)}
        self._disjoint, self._pipelined = disjoint, pipelined
        self._by_argument = GlobalAccesses(ops)
        self._prefetched, self._loops = cache(prefetched_loads), cache(self._loops_around)
        self._roots, self._consumers = cache(_roots_of_access), cache(_consumers)
        self.accesses = [op for op in ops if global_address(op)]
        self.writes = list(filter(writes_global, self.accesses))
        self._groups = cache(self._group)

    @classmethod
    def within(cls, scope: Op, ops: Sequence[Op] | None = None) -> Dependences:
        """Under what an `lc.scope`, or the `ttg.warp_specialize` that it has become, may assume."""
        ops = scope.walk() if ops is None else ops
        return cls(ops, is_disjoint(scope), {op for op in ops if lc.PIPELINED in op.attributes})

    def _loops_around(self, op: Op) -> list[Op]:
        """Innermost first, and without those whose trips are different programs."""
        loops = (o for o in op.ancestors() if isinstance(o, LoopOp))
        return [o for o in loops if o in self._order and lc.PROGRAMS not in o.attributes]

    def _shared_loops(self, first: Op, second: Op) -> list[Op]:
        return [loop for loop in self._loops(first) if loop in self._loops(second)]

    def _are_of_different_arguments(self, first: Op, second: Op) -> bool:
        return are_apart(self._roots(first), self._roots(second))

    def may_overlap(self, first: Op, second: Op) -> bool:
        is_promised = self._disjoint and bool(self._shared_loops(first, second))
        return not (is_promised and self._are_of_different_arguments(first, second))

    def _group(self, writes_only: bool) -> dict[tuple[Op | None, Roots], _Alike]:
        groups: dict[tuple[Op | None, Roots], _Alike] = {}
        for op in self.writes if writes_only else self.accesses:
            group = groups.setdefault((next(reversed(self._loops(op)), None), self._roots(op)), {})
            group.setdefault((op.block, type(op)), []).append(op)
        return groups

    def rivals(self, op: Op, writes_only: bool = True) -> Iterator[Op]:
        """Enough of the accesses that may overlap an op's to stand for them all.

        Accesses of one kind, in one block, and through the same arguments differ only in whether
        they come before the op. So the first of them is taken, and the first after the op.
        """
        place = self._order.__getitem__
        for group in self._groups(writes_only).values():
            if self.may_overlap(next(iter(group.values()))[0], op):
                for alike in group.values():
                    after = bisect_right(alike, place(op), key=place)
                    yield from dict.fromkeys([alike[0], *alike[after : after + 1]])

    def may_follow(self, first: Op, second: Op) -> bool:
        """Whether one program can come to `second` after `first`, and touch the same bytes."""
        follows = self._shared_loops(first, second) or (
            self._order[first] < self._order[second] and not _exclude_each_other(first, second)
        )
        return bool(follows) and self.may_overlap(first, second)

    def _is_deferred(self, write: Op, later: Op) -> bool:
        """In a pipelined loop, Triton waits for a TMA store to land only when the loop has ended."""
        loops = self._shared_loops(write, later)
        is_own = loops == self._loops(write)[:1] and any(o in self._pipelined for o in loops)
        return is_own and isinstance(write, tt.DescriptorStore)

    def _is_prefetched(self, load: Op, write: Op) -> bool:
        loops = self._shared_loops(load, write)
        return (
            len(loops) == 1 and loops[0] in self._pipelined and load in self._prefetched(loops[0])
        )

    def _is_for_dots(self, load: Op) -> bool:
        loop = next(iter(self._loops(load)), None)
        is_prefetched = loop in self._pipelined and load in self._prefetched(loop)
        return is_prefetched or all(isinstance(user, MmaOp) for user in self._consumers(load))

    def is_passed(self, write: Op, load: Op) -> bool:
        """Whether Triton runs the load ahead of the write, but by fewer trips than it has stages."""
        is_ahead = self.may_follow(write, load) and self._is_prefetched(load, write)
        return is_ahead and not self._is_deferred(write, load)

    def obstacle(self, load: Op, is_tile: bool) -> Op | None:
        """What keeps a load from being done by a worker, which runs ahead or lags behind.

        A worker tells when it has done a small load. A tile is known to be there only at its use.
        """
        if other := self._by_argument.conflict(load):
            return other
        for write in self.rivals(load):
            is_free = self._is_prefetched(load, write) or (
                self._is_deferred(write, load) and self._is_for_dots(load)
            )
            if self.may_follow(write, load) and not is_free:
                return write
            if is_tile and self.may_follow(load, write) and not self.lands_before(load, write):
                return write
        return None

    def lands_before(self, load: Op, write: Op) -> bool:
        """Whether the kernel's own warps have waited for a tile by the time they next write.

        A later stage must not move that wait past the write.
        """
        assert load.block is not None
        order = self._order
        is_next_trip = order[write] < order[load]
        for user in self._consumers(load):
            waits = [user.ancestor_in(load.block) or user]
            if isinstance(user, ttng.QueuedMma):
                reads = users_through_views(underlying(user.accumulator))
                waits = [
                    op
                    for op in reads
                    if isinstance(op, ttng.TmemLoad) and order.get(op, -1) > order[user]
                    if op.block and write.ancestor_in(op.block)
                ]
            if any(
                self._shared_loops(w, write) if is_next_trip else order[w] <= order[write]
                for w in waits
            ):
                return True
        return False

    def is_ordered(self, first: Op, second: Op, version: TritonVersion) -> bool:
        """Whether plain Triton may keep `second` behind `first`, where one of them writes."""
        if not (writes_global(first) or writes_global(second)) or not self.may_overlap(
            first, second
        ):
            return False
        is_unrelated = self._are_of_different_arguments(first, second)
        if isinstance(first, BY_TMA) and (is_unrelated or isinstance(second, BY_TMA)):
            # Before 3.9 it waits only until the store's source has been read.
            never_lands = version < TRITON_3_9 and writes_global(second)
            return not (never_lands or self._is_deferred(first, second))
        # It puts no proxy fence between a thread's store and a later one by TMA.
        return not (is_unrelated and isinstance(second, BY_TMA) and writes_global(first))


def _exclude_each_other(first: Op, second: Op) -> bool:
    """Whether they stand in the two arms of a branch."""
    holder = next((outer for outer in first.ancestors() if outer.contains(second)), None)
    if not isinstance(holder, scf.If) or holder is second:
        return False
    return (first.ancestor_in(holder.then) is None) != (second.ancestor_in(holder.then) is None)


def _roots_of_access(op: Op) -> Roots:
    address = global_address(op)
    return None if address is None else roots_of(address)


def _consumers(load: Op) -> list[Op]:
    """The ops that do more with a tile than move it about."""
    moves = ttg.ConvertLayout | ttg.LocalAlloc | ttg.View | tt.Rearrangement
    return users_through(load.results[0], lambda user: isinstance(user, moves))
