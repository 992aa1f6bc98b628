"""Adds up buffers by live range, as Triton's allocators do, for any kind of memory."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import ClassVar

from layoutc.analysis.dataflow import passed_on_as, text_order, underlying
from layoutc.analysis.slices import reachable
from layoutc.dialects import lc, tt, ttg
from layoutc.ir import AnyValue, BufferType, Op
from layoutc.target import TritonVersion


@dataclass(frozen=True)
class Usage:
    """What a scope or a loop takes of one kind of memory, at its fullest."""

    rings: int = 0
    buffers: int = 0
    """Those that other code has allocated, and that stay for all trips."""
    scratch: int = 0
    """What its own ops take for a while."""
    bookkeeping: int = 0
    """An upper bound for barriers of Triton's own, captures, and gaps left by alignment."""

    @property
    def data(self) -> int:
        return self.rings + self.buffers + self.scratch

    @property
    def total(self) -> int:
        return self.data + self.bookkeeping


class Memory:
    """One kind of memory in one function. Make one for a step, and ask it about every scope.

    The function is walked once. A scope's ops, its rings, and the buffers allocated for it since that
    walk are read anew for each question.
    """

    name: ClassVar[str]
    unit: ClassVar[str]
    per_slot: ClassVar[int] = 0
    """What each slot of a ring takes beside its buffers."""
    bookkeeping: ClassVar[int] = 0

    def __init__(self, function: tt.Func, version: TritonVersion, limit: int) -> None:
        self.function, self.version, self.limit = function, version, limit

    def of_buffer(self, buffer: BufferType) -> int:
        raise NotImplementedError

    def of_op(self, op: Op) -> int:
        """The scratch that an op takes while it runs."""
        raise NotImplementedError

    def slot(self, channel: lc.Channel) -> int:
        return self.per_slot + sum(map(self.of_buffer, channel.buffers))

    def needed(self, scope: ttg.WarpSpecialize) -> int:
        return self.usage(scope).total

    def usage(self, scope: ttg.WarpSpecialize) -> Usage:
        """Partitions run at once, so each has scratch of its own."""
        rings = sum(c.depth * self.slot(c) for c in lc.channels_of(scope).values())
        partitions = [region.blocks[0].collect([]) for region in scope.regions]
        buffers = self._live[self._order[scope]] + sum(map(self._held, _inputs(scope)))
        return Usage(rings, buffers, sum(map(self._fullest, partitions)), self.bookkeeping)

    def peak(self) -> int:
        """For the whole function, in which Triton must have no loop left to pipeline."""
        scopes = self.function.find(ttg.WarpSpecialize)
        inside = {op for scope in scopes for op in scope.walk()}
        outside = (
            self._live[place] + self.of_op(op) + self.bookkeeping
            for op, place in self._order.items()
            if op not in inside
        )
        return max(*outside, *map(self.needed, scopes))

    @cached_property
    def _order(self) -> dict[Op, int]:
        return text_order(self.function)

    @cached_property
    def _live(self) -> list[int]:
        return self._live_at(self._order)

    def _held(self, source: Op) -> int:
        """What an op before a scope keeps for it, beyond what the walk has found."""
        is_new = isinstance(source, ttg.Alloc) and source not in self._order
        return self.of_buffer(source.results[0].type) if is_new else 0

    def _fullest(self, ops: list[Op]) -> int:
        allocs = (op for op in ops if isinstance(op, ttg.Alloc))
        return sum(self.of_buffer(op.result.type) for op in allocs) + max(map(self.of_op, ops))

    def _live_at(self, order: dict[Op, int]) -> list[int]:
        """For each of these ops, the size of those of their buffers that are live at it."""
        changes = [0] * (len(order) + 1)
        ends: dict[Op, int] = {}
        for op, place in reversed(order.items()):
            last = op.regions[-1].blocks[-1].last if op.regions and op.regions[-1].blocks else None
            ends[op] = ends[last] if last else place
        for op, place in order.items():
            if isinstance(op, ttg.Alloc) and (size := self.of_buffer(op.result.type)):
                changes[place] += size
                changes[max(ends.get(user, place) for user in (op, *_holders(op))) + 1] -= size
        return list(accumulate(changes))


def _inputs(scope: Op) -> set[Op]:
    """The ops outside a scope whose results it uses, or views of them."""
    ops = scope.walk()
    sources = {underlying(value).op for op in ops for value in op.operands}
    return {op for op in sources.difference(ops) if op}


def _holders(alloc: ttg.Alloc) -> list[Op]:
    """The buffer's users. A loop, branch or scope stands for those inside it."""

    def aliases(value: AnyValue) -> list[AnyValue]:
        views = [user.result for user in value.uses if isinstance(user, ttg.View)]
        return [*views, *(alias for user in value.uses for alias in passed_on_as(value, user))]

    names = reachable([alloc.result], aliases)
    return [user.ancestor_in(value.block) or user for value in names for user in value.uses]
