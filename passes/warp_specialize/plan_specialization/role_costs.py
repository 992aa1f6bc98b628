"""The cycles of a trip with and without a worker for register work, by the scheduler's `Costs`."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from typing import TYPE_CHECKING

from layoutc.analysis.dataflow import underlying
from layoutc.analysis.pipelining.costs import Costs, Unit
from layoutc.analysis.prefetchable_loads import movable_ops
from layoutc.analysis.slices import reachable
from layoutc.dialects import scf, ttg, ttng
from layoutc.dialects.lc import EPILOGUE, LOAD, RESCALE
from layoutc.ir import Op, TensorType

from .register_jobs import Job

if TYPE_CHECKING:
    from .roles import WorkerOps


class TripCosts:
    """For one trip of a loop, and if it `ends_a_tile`, the epilogue after it."""

    def __init__(
        self, costs: Costs, work: WorkerOps, loop: scf.For, jobs: dict[str, Job], ends_a_tile: bool
    ) -> None:
        trip = movable_ops(loop)
        self._costs, self._mmas = costs, [op for op in trip if isinstance(op, ttng.QueuedMma)]
        self._jobs: dict[str, Job] = {}
        for role, job in jobs.items():
            if role == RESCALE and (ops := list(filter(loop.contains, job.ops))):
                inputs = [v for v in job.inputs if any(map(loop.contains, v.uses))]
                self._jobs[role] = replace(job, ops=ops, inputs=inputs)
            elif role == EPILOGUE and ends_a_tile:
                self._jobs[role] = job
        loads = set(work.by_role[LOAD]).intersection(trip)
        leaving = {op for job in jobs.values() for op in job.ops}
        # A tile that only goes into a buffer will land there.
        leaving |= {op for op in trip if isinstance(op, ttg.Alloc) and _fills_from(op, loads)}
        staying = [op for op in trip if work.is_register_work(op) and op not in leaving]
        self._staying = _with_masks(staying, set(filter(work.is_repeatable, trip)))
        self._usage = costs.usage([*self._mmas, *self._staying])
        for job in self._jobs.values():
            self._usage.update(costs.usage(job.ops))
        tiles = (value.type for load in loads for value in load.results)
        self._usage[Unit.COPIES] = costs.copying(t for t in tiles if isinstance(t, TensorType))

    def cycles(self, roles: Collection[str]) -> int:
        """If a worker takes these roles. The busiest unit, or the slowest partition, sets the pace."""
        costs = self._costs
        computing, working = costs.duration(self._staying), 0
        for role, job in self._jobs.items():
            if role in roles:
                channels = 2 * len(job.inputs) * costs.target.synchronization_cycles
                computing += channels
                working += channels + self._on_four_warps(job.ops)
            else:
                computing += costs.duration(job.ops)
        return max(*self._usage.values(), computing, working, self._round_trip())

    def _on_four_warps(self, ops: list[Op]) -> int:
        issuing = self._costs.usage(ops)[Unit.ARITHMETIC] * self._costs.target.issue_interval
        return max(self._costs.duration(ops), issuing)

    def _round_trip(self) -> int:
        """An accumulator's MMAs and its rescaling wait for each other, wherever that runs."""
        costs, ops = self._costs, self._jobs[RESCALE].ops if RESCALE in self._jobs else []
        stored = {underlying(op.destination) for op in ops if isinstance(op, ttng.TmemStore)}
        mmas = [mma for mma in self._mmas if underlying(mma.accumulator) in stored]
        latency = max(map(costs.latency, mmas), default=0)
        return costs.usage(mmas)[Unit.TENSOR_CORE] + latency + costs.duration(ops)


def _with_masks(ops: list[Op], repeatable: set[Op]) -> list[Op]:
    """These, and what their partition computes for them from indices alone."""
    return reachable(ops, lambda op: [v.op for v in op.operands if v.op and v.op in repeatable])


def _fills_from(alloc: Op, loads: set[Op]) -> bool:
    return any(value.op in loads for value in alloc.operands)
