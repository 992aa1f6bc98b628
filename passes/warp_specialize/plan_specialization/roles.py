"""Which workers a scope gets, and which ops are theirs. Here a load's partition is chosen.

A load of a tile goes to the `load` worker, unless something holds it in program order. An MMA that
runs from a queue goes to the `mma` worker. On Blackwell, the work that `register_jobs.py` finds goes
to a worker for `rescale` and `epilogue`, where that pays. All other work is the `compute` partition's.
"""

from __future__ import annotations

from dataclasses import replace

from layoutc.analysis.affine.alignment import Alignment
from layoutc.analysis.dataflow import is_tensor
from layoutc.analysis.dependences import Dependences
from layoutc.analysis.effects import is_removable
from layoutc.analysis.pipelining.costs import Costs
from layoutc.analysis.prefetchable_loads import (
    held_back,
    is_small_operand,
    movable_ops,
    tile_loads,
)
from layoutc.analysis.slices import forward_slice
from layoutc.dialects import lc, scf, tt, ttg, ttng
from layoutc.dialects.interfaces import MmaOp
from layoutc.dialects.lc import COMPUTE, DEFAULT, EPILOGUE, LOAD, MMA, REGISTER_ROLES, RESCALE
from layoutc.dialects.scope_plan import ScopePlan
from layoutc.heuristics import FEW_VECTORS, INTERVAL_TOLERANCE
from layoutc.ir import Effects, Op
from layoutc.rewrite.window_branches import window_of
from layoutc.target import WARP_GROUP, WARP_SIZE

from ..distribute.async_copies import landing_buffer, vector_width
from ..distribute.rolled_copies import is_asynchronous
from ..kernel import Declined, Kernel
from ..partition_slices import partitions_of
from .register_jobs import RegisterJobs
from .role_costs import TripCosts

_TRIPS = {RESCALE: "a trip", EPILOGUE: "a trip and an epilogue"}


def choose_roles(kernel: Kernel, scope: lc.Scope, plan: ScopePlan) -> ScopePlan:
    work = kernel.analyses.get(WorkerOps, scope)
    for load, reason in work.held.items():
        if not work.by_role[LOAD]:
            raise Declined(load, f"no load can run ahead: {reason}")
        kernel.remarks.missed(load, f"this load does not run ahead: {reason}")
    workers = [role for role, ops in work.by_role.items() if ops]
    if not workers and (inner := scope.find(scf.While)):
        raise Declined(inner[0], "loads inside a while loop cannot run ahead")
    if not workers:
        raise Declined(scope, "it has no load of a tile that could run ahead")
    return replace(plan, roles=(COMPUTE, *workers, *_register_roles(kernel, scope, plan)))


def _register_roles(kernel: Kernel, scope: lc.Scope, plan: ScopePlan) -> list[str]:
    work = kernel.analyses.get(WorkerOps, scope)
    if not work.by_role[MMA]:
        return []
    jobs, chosen = RegisterJobs(scope, work).by_role, list[str]()
    costs = Costs(kernel.target, kernel.version, kernel.warps)
    for role, job in jobs.items():
        if role in (plan.failed_roles or ()):
            continue
        trips = [TripCosts(costs, work, loop, jobs, role == EPILOGUE) for loop in job.loops]
        without, with_ = (max(t.cycles(r) for t in trips) for r in (chosen, [*chosen, role]))
        cycles = f"{_TRIPS[role]} should take {with_} cycles with it, and {without} without"
        if with_ > without * (1 - INTERVAL_TOLERANCE):
            kernel.remarks.missed(job.ops[0], f"there is no '{role}' worker: {cycles}")
        elif job.obstacle:
            message = f"there is no '{role}' worker: {job.obstacle.reason}"
            kernel.remarks.missed(job.obstacle.op, message)
        else:
            kernel.remarks.applied(job.ops[0], f"a worker takes the role '{role}': {cycles}")
            chosen.append(role)
    return chosen


def last_register_role(plan: ScopePlan) -> str | None:
    """The first to give up: an epilogue runs once a tile, and rescaling in every trip."""
    return next((role for role in reversed(REGISTER_ROLES) if role in (plan.roles or ())), None)


def without_role(plan: ScopePlan, role: str) -> ScopePlan:
    return replace(plan, failed_roles=(*(plan.failed_roles or ()), role))


def choose_loader_warps(kernel: Kernel, scope: lc.Scope, plan: ScopePlan) -> ScopePlan:
    """One warp needs no barriers of its own. With four, each has a quarter of the addresses."""
    loads = [op for op in tile_loads(scope) if isinstance(op, tt.Load)]
    loads = [op for op in loads if DEFAULT not in partitions_of(op)]
    if not loads:
        return plan
    is_light = all(_is_light(kernel, op) for op in loads)
    return replace(plan, loader_warps=1 if is_light else WARP_GROUP)


def _is_light(kernel: Kernel, load: tt.Load) -> bool:
    """Whether threads copy it seldom, or have little to copy."""
    window = window_of(load)
    if window and not window.is_doubtful:
        return True
    if not window and not is_small_operand(load):
        return False
    buffer = landing_buffer(load)
    width = vector_width(load, buffer, kernel.version, Alignment())
    most = FEW_VECTORS if window else WARP_SIZE
    return is_asynchronous(load, width) and buffer.size // width <= most


class WorkerOps:
    """The ops of a scope that a worker may take over, and those that it may repeat."""

    def __init__(self, scope: lc.Scope) -> None:
        self.ops = movable_ops(scope)
        self._dependences = Dependences.within(scope)
        self._tiles = set(tile_loads(scope))
        self._plain = set(filter(self._is_plain, self.ops))
        work = [value for op in self.ops if op not in self._plain for value in op.results]
        derived = forward_slice(work, lambda value: is_tensor(value) and scope.contains(value))
        self.computed = set(filter(is_tensor, derived))
        """The tensors that depend on the scope's real work, which no worker can repeat."""
        loads = [op for op in self.ops if op in self._tiles]
        self.held = {load: reason for load in loads if (reason := self._why_held(load))}
        self.by_role: dict[str, list[Op]] = {
            MMA: [op for op in self.ops if isinstance(op, ttng.QueuedMma)],
            LOAD: [load for load in loads if load not in self.held],
        }

    def is_repeatable(self, op: Op) -> bool:
        is_free = op in self._plain and self.computed.isdisjoint(op.operands)
        return is_free or isinstance(op, ttg.View)

    def is_register_work(self, op: Op) -> bool:
        """Whether it reads or makes a tensor that no worker can repeat, and is not a tile's load."""
        values = (*op.operands, *op.results)
        return op not in self._tiles and not self.computed.isdisjoint(values)

    def _why_held(self, load: Op) -> str | None:
        if computed := next((v for v in load.operands if v in self.computed), None):
            parts = {load.mask: "mask", load.other: "'other'"} if isinstance(load, tt.Load) else {}
            subject = f"{parts[computed]} comes" if computed in parts else "addresses come"
            return f"its {subject} from what the loop computes"
        return held_back(load, self._dependences)

    def _is_plain(self, op: Op) -> bool:
        """Whether running an op a second time gives the same result, and does nothing else."""
        if op.regions or not is_removable(op) or isinstance(op, MmaOp):
            return False
        if isinstance(op, tt.Load):
            return op not in self._tiles and not self._dependences.obstacle(op, is_tile=False)
        return op.effects is Effects.NONE
