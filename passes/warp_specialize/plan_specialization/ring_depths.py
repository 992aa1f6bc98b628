"""How many slots each ring keeps, so that all fit in shared and tensor memory."""

from __future__ import annotations

from dataclasses import replace
from itertools import takewhile

from layoutc.analysis.resources.accounting import Memory
from layoutc.dialects import lc, scf, ttg
from layoutc.dialects.lc import LOAD, channels_of
from layoutc.dialects.scope_plan import ScopePlan
from layoutc.heuristics import DEEP_ENOUGH_RING
from layoutc.ir import Op

from ..kernel import Kernel, OverBudget, Starved
from ..marks import own_loops_around
from .frugal_plans import shared_memory_for

Depths = dict[lc.Channel, int]


def rings_of(scope: Op) -> list[lc.Channel]:
    return [channel for channel in channels_of(scope).values() if channel.buffers]


def memories_for(kernel: Kernel, plan: ScopePlan) -> tuple[Memory, Memory]:
    return kernel.tensor_memory(), shared_memory_for(kernel, plan)


def choose_depths(kernel: Kernel, scope: ttg.WarpSpecialize, plan: ScopePlan) -> ScopePlan:
    depths = {ring: ring.depth for ring in rings_of(scope)}
    for memory in memories_for(kernel, plan):
        depths = _fit(kernel, scope, plan, memory, depths)
    return replace(plan, depths=tuple(depths.values()))


def _fit(
    kernel: Kernel, scope: ttg.WarpSpecialize, plan: ScopePlan, memory: Memory, wished: Depths
) -> Depths:
    """The rings that a loader fills in every trip of the innermost loops are the last to give way."""
    room = _Room(memory, scope, wished)
    wanted = room.needed
    if (least := wanted - room.spare_in(room.rings)) > memory.limit:
        raise OverBudget(
            scope,
            f"it needs {least} {memory.unit} of {memory.name} even with rings of one slot, "
            f"and there are {memory.limit}",
        )
    busiest, loaded = busiest_channels(scope), _loaded_channels(scope)
    steady = [ring for ring in room.rings if ring.channel in busiest]
    occasional = [ring for ring in room.rings if ring.channel not in busiest]
    computed = [ring for ring in steady if ring.channel not in loaded]
    room.take_from(occasional)
    if room.needed - room.spare_in(computed) <= memory.limit:
        room.take_from(computed)
    room.take_from(steady)
    room.give_back(occasional)
    if plan.persistent:
        streamed = [ring for ring in steady if ring not in computed]
        room.level_for(streamed, occasional, 2 if plan.divides_rows else DEEP_ENOUGH_RING)
    for ring in (ring for ring in room.rings if room.depths[ring] < wished[ring]):
        is_starved = room.depths[ring] < DEEP_ENOUGH_RING and ring.channel in busiest
        if is_starved and plan.persistent and not plan.divides_rows:
            raise OverBudget(scope, "the epilogue would take the room of the rings")
        if is_starved and room.depths[ring] == 1 and _has_smaller_scopes(kernel, scope, ring):
            raise Starved(scope, f"ring '{ring.channel}' would have one slot")
        kernel.remarks.missed(
            ring,
            f"ring '{ring.channel}' has {room.depths[ring]} slot(s), not {wished[ring]}: the kernel "
            f"would need {wanted} {memory.unit} of {memory.name}, and there are {memory.limit}",
        )
    return room.depths


def _has_smaller_scopes(kernel: Kernel, scope: ttg.WarpSpecialize, ring: lc.Channel) -> bool:
    """Whether a loader fills the ring in a nest of the kernel's own loops."""
    fillings = (op for op in scope.find(lc.Publish) if op.channel == ring.channel)
    is_nested = any(len(own_loops_around(op, scope)) > 1 for op in fillings)
    return kernel.may_shrink_scopes and is_nested and ring.channel in _loaded_channels(scope)


def busiest_channels(scope: ttg.WarpSpecialize) -> set[str]:
    """Those filled deepest in loops, and there under the fewest branches, as a flattened loop has."""
    ranks: dict[str, tuple[int, int]] = {}
    for op in scope.find(lc.Publish):
        around = list(takewhile(lambda outer: outer is not scope, op.ancestors()))
        branches = sum(isinstance(outer, scf.If) for outer in around)
        rank = len(around) - branches, -branches
        ranks[op.channel] = max(rank, ranks.get(op.channel, rank))
    highest = max(ranks.values(), default=None)
    return {channel for channel, rank in ranks.items() if rank == highest}


def _loaded_channels(scope: ttg.WarpSpecialize) -> set[str]:
    regions = zip(scope.regions, lc.roles_of(scope), strict=False)
    ops = (op for region, role in regions if role == LOAD for op in region.blocks[0].collect([]))
    return {op.channel for op in ops if isinstance(op, lc.Publish)}


class _Room:
    """One kind of memory, as its rings lose and regain slots."""

    def __init__(self, memory: Memory, scope: ttg.WarpSpecialize, wished: Depths) -> None:
        self._limit, self._wished, self.depths = memory.limit, wished, dict(wished)
        self._slot = {ring: memory.slot(ring) for ring in wished}
        self.rings = [ring for ring in wished if self._slot[ring] > memory.per_slot]
        given_up = sum((ring.depth - depth) * self._slot[ring] for ring, depth in wished.items())
        self.needed = memory.needed(scope) - given_up

    def spare_in(self, rings: list[lc.Channel]) -> int:
        return sum((self.depths[ring] - 1) * self._slot[ring] for ring in rings)

    def take_from(self, rings: list[lc.Channel]) -> None:
        """From the deepest and then the largest, until all fits or they have one slot each."""
        for depth in range(max((self.depths[ring] for ring in rings), default=1), 1, -1):
            for ring in sorted(rings, key=lambda ring: -self._slot[ring]):
                if self.needed > self._limit and self.depths[ring] == depth:
                    self._change(ring, -1)

    def give_back(self, rings: list[lc.Channel]) -> None:
        for ring in sorted(rings, key=self._slot.__getitem__):
            left = (self._limit - self.needed) // self._slot[ring]
            self._change(ring, min(left, self._wished[ring] - self.depths[ring]))

    def level_for(
        self, steady: list[lc.Channel], occasional: list[lc.Channel], fewest: int
    ) -> None:
        """A slot that only some of a loop's rings have is worth less than one for the next tile."""
        least = min((self.depths[ring] for ring in steady), default=0)
        spare = sum((self.depths[ring] - least) * self._slot[ring] for ring in steady)
        room = self._limit - self.needed + spare
        single = (ring for ring in occasional if self.depths[ring] == 1 < self._wished[ring])
        if least >= fewest and any(self._slot[ring] <= room for ring in single):
            for ring in steady:
                self._change(ring, least - self.depths[ring])
            self.give_back(occasional)

    def _change(self, ring: lc.Channel, slots: int) -> None:
        self.depths[ring] += slots
        self.needed += slots * self._slot[ring]
