"""`--partition`. `plan_specialization/roles.py` chooses which ops are a worker's."""

from __future__ import annotations

from dataclasses import dataclass

from layoutc.analysis.dependences import Dependences
from layoutc.analysis.prefetchable_loads import movable_ops
from layoutc.dialects import lc, tt
from layoutc.dialects.lc import COMPUTE, DEFAULT, LOAD, MMA, REGISTER_ROLES
from layoutc.dialects.scope_plan import plan_of
from layoutc.ir import Effects, Op
from layoutc.rewrite.dead_code import erase_unused, is_dead
from layoutc.rewrite.window_branches import close_window
from layoutc.target import TMA_BUFFER_ALIGNMENT

from ..kernel import Declined, Kernel
from ..partition_slices import PartitionSlice, assign
from ..plan_specialization.roles import WorkerOps
from ..step import Step
from ..step_order import Form
from .async_copies import landing_buffer
from .register_worker import RegisterWorker
from .rolled_copies import can_roll


@dataclass(frozen=True)
class Partition(Step[lc.Scope], name="partition"):
    """Gives the scope its planned roles, and writes on each op the partitions that run it.

    ```mlir
    %tile = tt.descriptor_load %a[%row, %k]
    %next = ttng.warp_group_dot ...
    ```
    becomes, under `roles = ["compute", "load"]`,
    ```mlir
    %tile = tt.descriptor_load %a[%row, %k] {ttg.partition = array<i32: 1>}
    %next = ttng.warp_group_dot ... {ttg.partition = array<i32: 0>}
    ```
    A worker repeats the index arithmetic that it needs, so such an op may list several. The
    roles `rescale` and `epilogue` share one partition, which then has the name "rescale+epilogue".
    """

    takes = Form.SEQUENTIAL

    def rewrite(self, kernel: Kernel, scope: lc.Scope) -> None:
        if dead := list(filter(is_dead, movable_ops(scope))):
            erase_unused(dead)
            kernel.analyses.invalidate(scope)
        _close_idle_windows(kernel, scope)
        planned = plan_of(scope).roles or ()
        helper = RegisterWorker.of(kernel, scope, [r for r in planned if r in REGISTER_ROLES])
        work = kernel.analyses.get(WorkerOps, scope)
        workers = {role: ops for role, ops in work.by_role.items() if ops and role in planned}
        if not workers:
            raise Declined(scope, "it has no work for any of the planned workers")
        if work.by_role[MMA] and MMA not in workers:
            raise Declined(work.by_role[MMA][0], "an MMA that runs from a queue needs its worker")
        for role in (role for role in planned[1:] if role not in (*workers, *REGISTER_ROLES)):
            kernel.remarks.missed(
                scope, f"there is no '{role}' worker, since it would have no work"
            )
        if helper.ops:
            workers[helper.name] = helper.ops
        lc.set_roles(scope, [COMPUTE, *workers])

        def is_repeatable(op: Op) -> bool:
            return op in helper.spreads or work.is_repeatable(op)

        taken = {op for ops in workers.values() for op in ops}
        fixed = [op for op in work.ops if op not in taken and not is_repeatable(op)]
        slices = [
            PartitionSlice(scope, index, ops, is_repeatable)
            for index, ops in enumerate([fixed, *workers.values()])
        ]
        for op in work.ops:
            if partitions := [part.partition for part in slices if op in part.ops]:
                assign(op, *partitions)
            elif op.effects is not Effects.NONE:
                assign(op, DEFAULT)


def _close_idle_windows(kernel: Kernel, scope: lc.Scope) -> None:
    """Only a loader uses one, and only where no write of the scope may come before the load."""
    if not (windows := scope.find(lc.Window)):
        return
    loads, dependences = (
        kernel.analyses.get(WorkerOps, scope).by_role[LOAD],
        Dependences.within(scope),
    )

    def takes_window(load: Op) -> bool:
        if not isinstance(load, tt.Load) or load not in loads:
            return False
        buffer, writes = landing_buffer(load), dependences.rivals(load)
        is_written = any(dependences.may_follow(write, load) for write in writes)
        return (
            not is_written and buffer.bytes % TMA_BUFFER_ALIGNMENT == 0 and can_roll(load, buffer)
        )

    for window in [each for each in windows if not all(map(takes_window, each.result.uses))]:
        kernel.remarks.missed(
            window, "the tile keeps its pointers after all, since no loader can load it ahead"
        )
        close_window(window)
        kernel.analyses.invalidate(scope)
