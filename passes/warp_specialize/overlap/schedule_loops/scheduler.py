"""Schedules the blocks of one scope, within what its plan leaves them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import cycle

from layoutc.analysis.dataflow import is_tensor
from layoutc.analysis.pipelining.costs import Costs, TensorCoreOp, Unit, Usage
from layoutc.analysis.pipelining.rings import Rings
from layoutc.analysis.pipelining.running_sums import may_be_asynchronous
from layoutc.analysis.pipelining.trip import Trip, loop_of
from layoutc.analysis.resources.registers import CONSUMER_REGISTERS, SPARE_REGISTERS
from layoutc.dialects import lc, scf, ttg, ttng
from layoutc.dialects.lc import COMPUTE
from layoutc.dialects.loop_schedule import SYNCHRONOUS, TAKES_TURNS, UNROLLED, set_places
from layoutc.dialects.scope_plan import plan_of
from layoutc.heuristics import (
    CONSUMER_MARGIN,
    DEEPEST_SCHEDULE,
    INTERVAL_TOLERANCE,
    SHARED_UNIT_SLACK,
    SHORTEST_TURN,
)
from layoutc.ir import Block, BufferType
from layoutc.ir.attributes import UNIT

from ...kernel import Kernel
from ...plan_specialization.register_shares import most_for_consumers
from ..limits import is_one_burst, why_one_stage
from .cleared_sums import clear_by_flag
from .early_loads import start_loads_early
from .held_operands import hold_operands, holdable_dots, registers_to_hold
from .prediction import prediction
from .search import Budget, best_timetable, leanest, with_prompt_releases, with_work_before_dots
from .task_graph import TaskGraph
from .timetable import Timetable

_UNCOUNTED_REGISTERS = SPARE_REGISTERS + CONSUMER_MARGIN
"""The margin is for results that are made before their operands are gone."""


@dataclass
class Scheduler:
    kernel: Kernel
    scope: ttg.WarpSpecialize
    most_stages: int | None = None

    @cached_property
    def rings(self) -> Rings:
        return Rings(self.scope)

    def schedule_all(self, is_wanted: Callable[[Timetable], bool] = lambda _: True) -> None:
        for loop in self.scope.find(scf.For):
            for index in range(len(loop.carried)):
                clear_by_flag(loop, index)
        blocks = list(filter(gets_a_schedule, blocks_with_mmas(self.scope)))
        own = [block for block in blocks if block.terminator.ancestor_in(self.scope.default)]
        originals = dict(zip(blocks[len(own) :], cycle(own)))
        timetables: dict[Block, Timetable] = {}
        for block in blocks:
            original = timetables.get(originals.get(block, block))
            twin = original and original.for_twin(block)
            timetables[block] = timetable = twin or self._schedule(block)
            if is_wanted(timetable) and not twin:
                self._explain(timetable)
        for timetable in filter(is_wanted, timetables.values()):
            self._write(timetable)

    def start_loads_early(self) -> None:
        for block in blocks_with_mmas(self.scope):
            if not gets_a_schedule(block):
                start_loads_early(block, self.rings, costs_in(self.kernel, block))

    def _schedule(self, block: Block) -> Timetable:
        trip, costs = Trip(block, self.rings), costs_in(self.kernel, block)
        obstacle = why_one_stage(trip) or self._why_no_gain(trip)
        stages = self.most_stages or plan_of(self.scope).options.schedule_stages or DEEPEST_SCHEDULE
        busiest = max(self._usage(trip, costs).values())
        budget = Budget(1 if obstacle else stages, self._registers, busiest)
        timetable = best_timetable(TaskGraph(trip, costs), budget)
        if trip.dots and not timetable.is_pipelined and stages > 1:
            self._say_why_not_pipelined(timetable, replace(budget, stages=2), obstacle)
        if not timetable.is_pipelined or not trip.dots:
            return timetable
        timetable = self._with_registers_settled(timetable)
        # In turns, a consumer has time to spare, and whatever stands between its dots holds up both.
        longest = max(timetable.interval, busiest * self.gains_by_turns(timetable))
        return with_prompt_releases(with_work_before_dots(timetable, longest))

    def _with_registers_settled(self, timetable: Timetable) -> Timetable:
        """Masks and indices take registers that no claim counts, and spills cost more than a gap."""
        trip, costs = timetable.tasks.trip, timetable.tasks.costs
        assert trip.loop is not None
        lean = leanest(timetable, INTERVAL_TOLERANCE)
        held = registers_to_hold(holdable_dots(trip.loop), costs.warps)
        if lean.registers + held + CONSUMER_MARGIN <= self._registers:
            return replace(lean, holds_operands=held > 0)
        return leanest(lean, SHARED_UNIT_SLACK)

    def _write(self, timetable: Timetable) -> None:
        trip = timetable.tasks.trip
        assert trip.loop is not None
        if trip.is_unrolled:
            trip.loop.attributes[UNROLLED] = UNIT
        if self.gains_by_turns(timetable):
            trip.loop.attributes[TAKES_TURNS] = UNIT
        if timetable.registers > self._registers:
            for dot in (dot for dot in trip.dots if is_tensor(dot.operands[0])):
                dot.attributes[SYNCHRONOUS] = UNIT
        if timetable.holds_operands:
            hold_operands(trip.loop)
        set_places(timetable.places)

    def _explain(self, timetable: Timetable) -> None:
        trip, remarks = timetable.tasks.trip, self.kernel.remarks
        assert trip.loop is not None
        if timetable.is_pipelined and trip.dots:
            remarks.applied(trip.loop, "the register work overlaps the last trip's dots")
        elif timetable.is_pipelined:
            message = "the next trip's first MMA is issued before the wait for register code"
            remarks.applied(trip.loop, message)
        remarks.applied(trip.loop, prediction(timetable, self._usage(trip, timetable.tasks.costs)))

    def _usage(self, trip: Trip, costs: Costs) -> Usage:
        """That of a multiprocessor, while each of its consumers makes one trip."""
        programs = plan_of(self.scope).resident_programs or 1
        usage = Usage({u: cycles * self._consumers for u, cycles in costs.usage(trip.ops).items()})
        channels = (op.channel for op in trip.ops if isinstance(op, lc.Wait))
        loaded = (self.rings.channels[name] for name in channels if self.rings.is_loaded(name))
        usage[Unit.COPIES] = costs.copying(buffer for ring in loaded for buffer in ring.buffers)
        return Usage({unit: cycles * programs for unit, cycles in usage.items()})

    @cached_property
    def _consumers(self) -> int:
        """Those that are in a loop at once. Of any that take turns over tiles, only one is."""
        return 1 if self.scope.find(lc.TakeOver) else lc.roles_of(self.scope).count(COMPUTE)

    @cached_property
    def _registers(self) -> int:
        """What a consumer's thread has for its large values."""
        kernel, scope, plan = self.kernel, self.scope, plan_of(self.scope)
        share = CONSUMER_REGISTERS
        if plan.registers and kernel.is_hopper:
            programs, loader = plan.resident_programs or 1, plan.registers[-1]
            share = most_for_consumers(kernel, scope, programs, loader)
        return min(share, CONSUMER_REGISTERS) - _UNCOUNTED_REGISTERS

    def _why_no_gain(self, trip: Trip) -> str | None:
        if trip.dots and (plan_of(self.scope).resident_programs or 1) > 1:
            return "another program on the multiprocessor fills the gaps"
        lefts = [dot.operands[0] for dot in trip.dots]
        is_made = len(lefts) == 1 and is_tensor(lefts[0]) and lefts[0].block is trip.block
        if is_made and self._consumers == 2:
            return "one consumer makes its operand during the other's dot"
        return None

    def _say_why_not_pipelined(
        self, timetable: Timetable, budget: Budget, obstacle: str | None
    ) -> None:
        """Only where threads wait for a dot, and a second stage is all that the trip lacks."""
        trip = timetable.tasks.trip
        if trip.running.issuperset(trip.dots):
            return
        if any(self.rings.depth(wait.channel) < 2 for wait in trip.slots):
            obstacle = "the loader cannot be a trip ahead"
        if not obstacle and timetable.interval > budget.busiest:
            unbounded = replace(budget, registers=1 << 16, may_unroll=False)
            if best_timetable(timetable.tasks, unbounded, timetable).is_pipelined:
                most = budget.registers + _UNCOUNTED_REGISTERS
                obstacle = f"it would need more than {most} registers a thread"
        if obstacle and trip.loop:
            message = f"the register work does not overlap the dots: {obstacle}"
            self.kernel.remarks.missed(trip.loop, message)

    def gains_by_turns(self, timetable: Timetable) -> bool:
        """Two consumers that fall into step leave the tensor core idle while their threads work.

        A turn keeps them apart. It costs a barrier, and cannot help where the threads are the bound.
        """
        trip, costs = timetable.tasks.trip, timetable.tasks.costs
        if self._consumers != 2 or not is_one_burst(trip, timetable.places):
            return False
        usage = costs.usage(trip.ops)
        makes_operands = any(is_tensor(dot.operands[0]) for dot in trip.dots)
        has_work = makes_operands or not trip.running.issuperset(trip.dots)
        is_long = makes_operands or usage[Unit.TENSOR_CORE] >= SHORTEST_TURN
        # Such a dot runs during all of its threads' work, which a wait for the turn would only delay.
        is_hidden = timetable.is_pipelined and len(trip.dots) == 1
        is_bound = usage[Unit.TENSOR_CORE] > usage[Unit.SPECIAL]
        return has_work and is_long and is_bound and not is_hidden


def costs_in(kernel: Kernel, block: Block) -> Costs:
    return Costs(kernel.target, kernel.version, ttg.warp_count(block.terminator) or kernel.warps)


def blocks_with_mmas(scope: scf.Structured | ttg.WarpSpecialize) -> list[Block]:
    """Those that hold one at any depth."""
    mmas = (op for op in scope.walk() if isinstance(op, TensorCoreOp))
    holders = (holder for op in mmas for holder in (op, *op.ancestors()) if scope.contains(holder))
    return list(dict.fromkeys(holder.block for holder in holders if holder.block))


def gets_a_schedule(block: Block) -> bool:
    """One in a loop, with MMAs of its own, unless it has been expanded already."""
    loop = loop_of(block)
    if loop is None or any(isinstance(value.type, BufferType) for value in loop.carried):
        return False
    if any(isinstance(op, ttng.WarpGroupDotWait) or _is_running(op) for op in block):
        return False
    return any(may_be_asynchronous(op) or isinstance(op, ttng.QueuedMma) for op in block)


def _is_running(op: object) -> bool:
    return isinstance(op, ttng.WarpGroupDot) and op.is_async
