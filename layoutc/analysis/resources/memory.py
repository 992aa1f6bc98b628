"""The shared and tensor memory that a specialized kernel needs."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from layoutc.analysis.dataflow import text_order
from layoutc.analysis.resources import footprint
from layoutc.analysis.slices import users_through_views
from layoutc.dialects import lc, tt, ttg
from layoutc.dialects.lc import channels_of
from layoutc.ir import BufferType, Op
from layoutc.target import TritonVersion

_BOOKKEEPING_BYTES = 1536
"""For the captures, Triton's own barriers, and gaps left by alignment."""


_BARRIER_PAIR_BYTES = 16


@dataclass(frozen=True)
class Memory:
    """One kind of memory, and what a kernel's buffers and ops take of it."""

    function: tt.Func
    version: TritonVersion
    name: str
    unit: str
    limit: int
    of_buffer: Callable[[BufferType, TritonVersion], int]
    of_op: Callable[[Op, TritonVersion], int]
    per_slot: int = 0
    fixed: int = 0

    @classmethod
    def shared(cls, function: tt.Func, version: TritonVersion, limit: int) -> Memory:
        sizes = footprint.shared_bytes, footprint.scratch_bytes
        overheads = _BARRIER_PAIR_BYTES, _BOOKKEEPING_BYTES
        return cls(function, version, "shared memory", "bytes", limit, *sizes, *overheads)

    @classmethod
    def tensor(cls, function: tt.Func, version: TritonVersion, limit: int) -> Memory:
        sizes = footprint.tensor_memory_columns, footprint.scratch_columns
        return cls(function, version, "tensor memory", "columns", limit, *sizes)

    def slot(self, channel: lc.Channel) -> int:
        return self.per_slot + sum(self.of_buffer(b, self.version) for b in channel.buffers)

    def needed(self, scope: ttg.WarpSpecialize) -> int:
        """The rings, the other buffers that live during the scope, and each partition's scratch."""
        function, version = self.function, self.version
        total = self.fixed + sum(c.depth * self.slot(c) for c in channels_of(scope).values())
        order = text_order(function)
        for alloc in function.find(ttg.Alloc):
            users = users_through_views(alloc.result)
            outlives = any(
                order[user] >= order[scope] or _shares_loop(user, scope, alloc) for user in users
            )
            if scope.contains(alloc) or (order[alloc] < order[scope] and outlives):
                total += self.of_buffer(alloc.result.type, version)
        for load in function.find(tt.DescriptorRead):
            # Triton may leave an earlier tile where it landed until the scope uses it.
            if not scope.contains(load) and any(map(scope.contains, load.result.uses)):
                total += self.of_op(load, version)
        partitions = (region.blocks[0].collect([]) for region in scope.regions)
        return total + sum(max(self.of_op(op, version) for op in ops) for ops in partitions)


def _shares_loop(user: Op, scope: Op, alloc: Op) -> bool:
    """Whether an earlier user comes round again after the scope."""
    block = alloc.block
    return block is not None and user.ancestor_in(block) is scope.ancestor_in(block)
