"""Fits a scope's rings into shared and tensor memory. Triton itself checks neither."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from layoutc.analysis import footprint
from layoutc.analysis.dataflow import text_order, users_through_views
from layoutc.dialects import lc, tt, ttg
from layoutc.ir import BufferType, Op
from layoutc.passmanager import option
from layoutc.target import TritonVersion

from .fetching import movable_ops
from .slices import partitions_of
from .stage import Kernel, OverBudget, Stage, channels_of

_BOOKKEEPING_BYTES = 1536
"""For the captures, Triton's own barriers, and gaps left by alignment."""
_BARRIER_PAIR_BYTES = 16

SHARED_HELP = "the bytes of shared memory to stay within (default: the chip's)"


@dataclass(frozen=True)
class _Memory:
    name: str
    unit: str
    limit: int
    of_buffer: Callable[[BufferType, TritonVersion], int]
    of_op: Callable[[Op, TritonVersion], int]
    per_slot: int = 0
    fixed: int = 0


@dataclass(frozen=True)
class FitRings(Stage, name="fit-rings"):
    """Makes rings shallower until they fit in shared and tensor memory, or declines."""

    shared_bytes: int | None = option(None, SHARED_HELP, minimum=0)

    def rewrite(self, kernel: Kernel) -> None:
        for scope in kernel.scopes():
            target = kernel.target
            limit = target.shared_bytes if self.shared_bytes is None else self.shared_bytes
            shared = _Memory(
                "shared memory", "bytes", limit, footprint.shared_bytes, footprint.scratch_bytes,
                _BARRIER_PAIR_BYTES, _BOOKKEEPING_BYTES,
            )  # fmt: skip
            tensor = _Memory(
                "tensor memory", "columns", target.tensor_memory_columns,
                footprint.tensor_memory_columns, footprint.scratch_columns,
            )  # fmt: skip
            for memory in tensor, shared:
                _fit(kernel, scope, memory)


def _fit(kernel: Kernel, scope: lc.Scope, memory: _Memory) -> None:
    version = kernel.version
    slot_size = {
        channel: memory.per_slot + sum(memory.of_buffer(b, version) for b in channel.buffers)
        for channel in channels_of(scope).values()
    }
    wished = {channel: channel.depth for channel in slot_size}
    needed = _other_needs(kernel, scope, memory) + sum(c.depth * n for c, n in slot_size.items())
    wanted = needed
    least = needed - sum((c.depth - 1) * n for c, n in slot_size.items() if n > memory.per_slot)
    if least > memory.limit:
        raise OverBudget(
            scope,
            f"it needs {least} {memory.unit} of {memory.name} even with rings of one slot, "
            f"and there are {memory.limit}",
        )
    # The deeper in loops a channel is filled, the more its ring is worth.
    nesting = {op.channel: len(list(op.ancestors())) for op in scope.find(lc.Publish)}
    while needed > memory.limit:
        deep = [c for c, size in slot_size.items() if c.depth > 1 and size > memory.per_slot]
        channel = max(deep, key=lambda c: (c.depth, -nesting.get(c.channel, 0), slot_size[c]))
        channel.depth -= 1
        needed -= slot_size[channel]
    for channel, depth in wished.items():
        if channel.depth < depth:
            kernel.remarks.missed(
                channel,
                f"ring '{channel.channel}' has {channel.depth} slot(s), not {depth}: the kernel "
                f"would need {wanted} {memory.unit} of {memory.name}, and there are {memory.limit}",
            )


def _other_needs(kernel: Kernel, scope: lc.Scope, memory: _Memory) -> int:
    """Buffers that live during the scope, and each partition's largest scratch space."""
    order = text_order(kernel.function)
    total = memory.fixed
    for alloc in kernel.function.find(ttg.Alloc):
        users = users_through_views(alloc.result)
        outlives = any(
            order[user] > order[scope] or _shares_loop(user, scope, alloc) for user in users
        )
        if scope.contains(alloc) or (order[alloc] < order[scope] and outlives):
            total += memory.of_buffer(alloc.result.type, kernel.version)
    for load in kernel.function.find(tt.DescriptorRead):
        # Triton may leave an earlier tile where it landed until the scope uses it.
        if not scope.contains(load) and any(map(scope.contains, load.result.uses)):
            total += memory.of_op(load, kernel.version)
    scratch: dict[int, int] = {}
    for piece in movable_ops(scope):
        size = max(memory.of_op(op, kernel.version) for op in piece.walk())
        for partition in partitions_of(piece) if size else ():
            scratch[partition] = max(scratch.get(partition, 0), size)
    return total + sum(scratch.values())


def _shares_loop(user: Op, scope: lc.Scope, alloc: Op) -> bool:
    """Whether an earlier user comes round again after the scope."""
    return alloc.block is not None and user.ancestor_in(alloc.block) is scope.ancestor_in(
        alloc.block
    )
