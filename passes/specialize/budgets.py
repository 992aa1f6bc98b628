"""Fits a scope's rings into shared and tensor memory. Triton itself checks neither."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from layoutc.analysis import footprint
from layoutc.analysis.dataflow import text_order, users_through_views
from layoutc.analysis.kernel import loops_around
from layoutc.dialects import lc, tt, ttg
from layoutc.ir import BufferType, Op
from layoutc.passmanager import option
from layoutc.target import TritonVersion

from . import marks
from .stage import Kernel, OverBudget, Stage, channels_of

_BOOKKEEPING_BYTES = 1536
"""For the captures, Triton's own barriers, and gaps left by alignment."""
_BARRIER_PAIR_BYTES = 16
_DEEP_ENOUGH = 3

SHARED_HELP = "the bytes of shared memory to stay within (default: the chip's)"


@dataclass(frozen=True)
class Memory:
    """One kind of memory, and what a kernel's buffers and ops take of it."""

    kernel: Kernel
    name: str
    unit: str
    limit: int
    of_buffer: Callable[[BufferType, TritonVersion], int]
    of_op: Callable[[Op, TritonVersion], int]
    per_slot: int = 0
    fixed: int = 0

    @classmethod
    def shared(cls, kernel: Kernel, limit: int | None = None) -> Memory:
        limit = kernel.target.shared_bytes if limit is None else limit
        sizes = footprint.shared_bytes, footprint.scratch_bytes
        overheads = _BARRIER_PAIR_BYTES, _BOOKKEEPING_BYTES
        return cls(kernel, "shared memory", "bytes", limit, *sizes, *overheads)

    @classmethod
    def tensor(cls, kernel: Kernel) -> Memory:
        sizes = footprint.tensor_memory_columns, footprint.scratch_columns
        return cls(kernel, "tensor memory", "columns", kernel.target.tensor_memory_columns, *sizes)

    def slot(self, channel: lc.Channel) -> int:
        return self.per_slot + sum(self.of_buffer(b, self.kernel.version) for b in channel.buffers)

    def needed(self, scope: ttg.WarpSpecialize) -> int:
        """The rings, the other buffers that live during the scope, and each partition's scratch."""
        function, version = self.kernel.function, self.kernel.version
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


@dataclass(frozen=True)
class FitRings(Stage, name="fit-rings"):
    """Makes rings shallower until they fit in shared and tensor memory, or declines."""

    shared_bytes: int | None = option(None, SHARED_HELP, minimum=0)

    def rewrite(self, kernel: Kernel) -> None:
        for scope in kernel.split_scopes():
            for memory in Memory.tensor(kernel), Memory.shared(kernel, self.shared_bytes):
                _fit(kernel, scope, memory)


def _fit(kernel: Kernel, scope: ttg.WarpSpecialize, memory: Memory) -> None:
    slot_size = {channel: memory.slot(channel) for channel in channels_of(scope).values()}
    wished = {channel: channel.depth for channel in slot_size}
    needed = wanted = memory.needed(scope)
    least = needed - sum((c.depth - 1) * n for c, n in slot_size.items() if n > memory.per_slot)
    if least > memory.limit:
        raise OverBudget(
            scope,
            f"it needs {least} {memory.unit} of {memory.name} even with rings of one slot, "
            f"and there are {memory.limit}",
        )
    # The deeper in loops a channel is filled, the more its ring is worth.
    nesting = {op.channel: len(loops_around(op, scope)) for op in scope.find(lc.Publish)}
    deepest = max(nesting.values(), default=0)

    def dispensability(channel: lc.Channel) -> tuple[bool, int, int, int]:
        level = nesting.get(channel.channel, 0)
        return level < deepest and channel.depth <= 2, channel.depth, -level, slot_size[channel]

    while needed > memory.limit:
        deep = [c for c, size in slot_size.items() if c.depth > 1 and size > memory.per_slot]
        channel = max(deep, key=dispensability)
        channel.depth -= 1
        needed -= slot_size[channel]
    if kernel.fallbacks == [marks.UNDEALT] and any(
        c.depth < min(depth, _DEEP_ENOUGH) and nesting.get(c.channel) == deepest
        for c, depth in wished.items()
    ):
        raise OverBudget(scope, "the epilogue would take the room of the rings")
    for channel, depth in wished.items():
        if channel.depth < depth:
            kernel.remarks.missed(
                channel,
                f"ring '{channel.channel}' has {channel.depth} slot(s), not {depth}: the kernel "
                f"would need {wanted} {memory.unit} of {memory.name}, and there are {memory.limit}",
            )


def _shares_loop(user: Op, scope: Op, alloc: Op) -> bool:
    """Whether an earlier user comes round again after the scope."""
    block = alloc.block
    return block is not None and user.ancestor_in(block) is scope.ancestor_in(block)
