"""Fits a scope's rings into shared and tensor memory. Triton itself checks neither."""

from __future__ import annotations

from dataclasses import dataclass

from layoutc.analysis.kernel import loops_around
from layoutc.analysis.resources.memory import Memory
from layoutc.dialects import lc, ttg
from layoutc.dialects.lc import channels_of
from layoutc.passmanager import option

from .. import marks
from ..step import Kernel, OverBudget, Step

_DEEP_ENOUGH = 3

SHARED_HELP = "the bytes of shared memory to stay within (default: the chip's)"


@dataclass(frozen=True)
class FitRings(Step, name="fit-rings"):
    """Makes rings shallower until they fit in shared and tensor memory, or declines."""

    shared_bytes: int | None = option(None, SHARED_HELP, minimum=0)

    def rewrite(self, kernel: Kernel) -> None:
        for scope in kernel.split_scopes():
            for memory in kernel.tensor_memory(), kernel.shared_memory(self.shared_bytes):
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
