"""How many slots each ring keeps, so that all fit in shared and tensor memory."""

from __future__ import annotations

from dataclasses import replace

from layoutc.analysis.kernel import loops_around
from layoutc.analysis.resources.accounting import Memory
from layoutc.dialects import lc, ttg
from layoutc.dialects.lc import channels_of
from layoutc.dialects.scope_plan import ScopePlan
from layoutc.heuristics import DEEP_ENOUGH_RING
from layoutc.ir import Op

from ..kernel import Kernel, OverBudget

Depths = dict[lc.Channel, int]


def rings_of(scope: Op) -> list[lc.Channel]:
    return [channel for channel in channels_of(scope).values() if channel.buffers]


def memories_for(kernel: Kernel, plan: ScopePlan) -> tuple[Memory, Memory]:
    return kernel.tensor_memory(), kernel.shared_memory(plan.options.shared_bytes)


def choose_depths(kernel: Kernel, scope: ttg.WarpSpecialize, plan: ScopePlan) -> ScopePlan:
    depths = {ring: ring.depth for ring in rings_of(scope)}
    for memory in memories_for(kernel, plan):
        depths = _fit(kernel, scope, plan, memory, depths)
    return replace(plan, depths=tuple(depths.values()))


def _fit(
    kernel: Kernel, scope: ttg.WarpSpecialize, plan: ScopePlan, memory: Memory, wished: Depths
) -> Depths:
    slot_size = {ring: memory.slot(ring) for ring in wished}
    given_up = sum((ring.depth - depth) * slot_size[ring] for ring, depth in wished.items())
    needed = wanted = memory.needed(scope) - given_up
    takers = [ring for ring in wished if slot_size[ring] > memory.per_slot]
    least = needed - sum((wished[ring] - 1) * slot_size[ring] for ring in takers)
    if least > memory.limit:
        raise OverBudget(
            scope,
            f"it needs {least} {memory.unit} of {memory.name} even with rings of one slot, "
            f"and there are {memory.limit}",
        )
    # The deeper in loops a channel is filled, the more its ring is worth.
    nesting = {op.channel: len(loops_around(op, scope)) for op in scope.find(lc.Publish)}
    deepest, depths = max(nesting.values(), default=0), dict(wished)

    def dispensability(ring: lc.Channel) -> tuple[bool, int, int, int]:
        level = nesting.get(ring.channel, 0)
        return level < deepest and depths[ring] <= 2, depths[ring], -level, slot_size[ring]

    while needed > memory.limit:
        ring = max((ring for ring in takers if depths[ring] > 1), key=dispensability)
        depths[ring] -= 1
        needed -= slot_size[ring]
    for ring in (ring for ring in takers if depths[ring] < wished[ring]):
        is_starved = depths[ring] < DEEP_ENOUGH_RING and nesting.get(ring.channel) == deepest
        if is_starved and plan.persistent and plan.consumers != 2:
            raise OverBudget(scope, "the epilogue would take the room of the rings")
        kernel.remarks.missed(
            ring,
            f"ring '{ring.channel}' has {depths[ring]} slot(s), not {wished[ring]}: the kernel "
            f"would need {wanted} {memory.unit} of {memory.name}, and there are {memory.limit}",
        )
    return depths
