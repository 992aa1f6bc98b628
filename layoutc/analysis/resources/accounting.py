"""Adds up buffers by live range, as Triton's allocators do, for any kind of memory."""

from __future__ import annotations

from collections.abc import Container
from dataclasses import dataclass, replace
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

    def allocated_by(self, op: Op) -> int:
        """The size of the buffer that an op makes, which lives until its result's last use."""
        return self.of_buffer(op.result.type) if isinstance(op, ttg.Alloc) else 0

    def is_view(self, op: Op) -> bool:
        return isinstance(op, ttg.View)

    def slot(self, channel: lc.Channel) -> int:
        return self.per_slot + sum(map(self.of_buffer, channel.buffers))

    def needed(self, scope: ttg.WarpSpecialize) -> int:
        return self.usage(scope).total

    def usage(self, scope: ttg.WarpSpecialize, without: Container[Op] = ()) -> Usage:
        """The ops in `without` are taken to need no scratch."""
        channels, sources = lc.channels_of(scope).values(), _sources(scope)
        rings = sum(channel.depth * self.slot(channel) for channel in channels)
        fresh = (op for op in sources if op not in self._order)
        buffers = self._live[self._order[scope]] + sum(map(self.allocated_by, fresh))
        # Partitions run at once, so each has scratch of its own.
        partitions = (region.blocks[0].collect([]) for region in scope.regions)
        scratch = [self._fullest(ops, without) for ops in partitions]
        sizes = [(self.of_buffer(buffer), c.depth) for c in channels for buffer in c.buffers]
        sizes += [(self.allocated_by(op), 1) for op in sources]
        return Usage(rings, buffers, sum(scratch), self._overhead(scratch, sizes))

    def around(self, loop: Op, planned: Usage) -> Usage:
        """Adds to the buffers planned for a loop what else is live in it, and its ops' scratch."""
        buffers = max(planned.buffers, self._live[self._order[loop]])
        return replace(planned, buffers=buffers, scratch=max(map(self.of_op, loop.walk())))

    def peak(self) -> int:
        """For the whole function as it stands, with no loop pipelined."""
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

    def _overhead(self, scratch: list[int], sizes: list[tuple[int, int]]) -> int:
        """A scope's bookkeeping, given each partition's scratch and each buffer's size and depth."""
        return self.bookkeeping

    def _fullest(self, ops: list[Op], without: Container[Op]) -> int:
        live = self._live_at({op: place for place, op in enumerate(ops)})
        scratch = (0 if op in without else self.of_op(op) for op in ops)
        return max(held + own for held, own in zip(live, scratch, strict=False))

    def _live_at(self, order: dict[Op, int]) -> list[int]:
        """For each of these ops, the size of those of their buffers that are live at it."""
        changes = [0] * (len(order) + 1)
        ends: dict[Op, int] = {}
        for op, place in reversed(order.items()):
            last = op.regions[-1].blocks[-1].last if op.regions and op.regions[-1].blocks else None
            ends[op] = ends[last] if last else place
        for op, place in order.items():
            if size := self.allocated_by(op):
                changes[place] += size
                changes[max(ends.get(user, place) for user in (op, *self._holders(op))) + 1] -= size
        return list(accumulate(changes))

    def _holders(self, maker: Op) -> list[Op]:
        """The users of an op's buffer. A loop, branch or scope stands for those inside it."""

        def aliases(value: AnyValue) -> list[AnyValue]:
            views = [user.results[0] for user in value.uses if self.is_view(user)]
            passed = (alias for user in value.uses for alias in passed_on_as(value, user))
            return [*views, *(alias for alias in passed if isinstance(alias.type, BufferType))]

        names = reachable(maker.results[:1], aliases)
        # A tensor leaves its buffer at once, unless Triton sinks that load into a user's region.
        return [
            user.ancestor_in(value.block) or user
            for value in names
            for user in value.uses
            if isinstance(value.type, BufferType) or user.block is not value.block
        ]


def _sources(scope: Op) -> set[Op]:
    """The ops outside a scope whose results it uses, or views of them."""
    ops = scope.walk()
    sources = {underlying(value).op for op in ops for value in op.operands}
    return {op for op in sources.difference(ops) if op}
