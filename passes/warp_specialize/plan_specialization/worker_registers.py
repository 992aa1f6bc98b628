"""The registers of a Blackwell scope's workers, where one of them holds an accumulator's tile.

Triton would give that worker 88, whatever the tile. Other kernels leave the choice to Triton.
"""

from __future__ import annotations

from collections.abc import Sequence

from layoutc.analysis.dataflow import tensors_of
from layoutc.analysis.resources.occupancy import whole_steps
from layoutc.analysis.resources.registers import registers_in
from layoutc.dialects import lc, tt, ttg
from layoutc.dialects.lc import COMPUTE, LOAD, MMA
from layoutc.heuristics import CONSUMER_MARGIN, POINTER_LOADER_REGISTERS, TMA_LOADER_REGISTERS
from layoutc.target import WARP_GROUP

from ..kernel import Declined, Kernel
from ..step_order import scopes_in
from ..warp_counts import total_warps


def has_register_worker(function: tt.Func) -> bool:
    roles = (role for scope in scopes_in(function) for role in lc.roles_of(scope))
    return any(role not in (COMPUTE, MMA, LOAD) for role in roles)


def worker_registers(kernel: Kernel, scope: ttg.WarpSpecialize, start: int) -> tuple[int, ...]:
    """Each gets what it needs of the `start` a thread, and the compute partition what is left."""
    most, roles = kernel.target.thread_registers, lc.roles_of(scope)[1:]
    computing, *needs = (_need(kernel, scope, index) for index in range(len(scope.regions)))
    if max(needs) > most:
        raise Declined(scope, f"a worker's thread would need {max(needs)} registers")
    if (left := left_for_compute(kernel, scope, start, needs)) < min(computing, most):
        reason = f"the compute partition would have {left} registers, and needs {computing}"
        raise Declined(scope, reason)
    # With the fewest, the addresses of a wide MMA spill.
    ample = [max(need, TMA_LOADER_REGISTERS) for need in needs]
    if left_for_compute(kernel, scope, start, ample) >= min(computing + CONSUMER_MARGIN, most):
        needs = ample
    surplus = max(left_for_compute(kernel, scope, start, needs) - most, 0)
    return tuple(
        need if role in (MMA, LOAD) else min(need + surplus, most)
        for role, need in zip(roles, needs, strict=True)
    )


def _need(kernel: Kernel, scope: ttg.WarpSpecialize, partition: int) -> int:
    block, target = scope.regions[partition].blocks[0], kernel.target
    if lc.roles_of(scope)[partition] in (MMA, LOAD):
        return (
            POINTER_LOADER_REGISTERS if tensors_of(block.collect([])) else target.fewest_registers
        )
    needed = registers_in(scope, block, kernel.version)
    return whole_steps(target, needed + target.register_step - 1)


def left_for_compute(
    kernel: Kernel, scope: ttg.WarpSpecialize, start: int, registers: Sequence[int]
) -> int:
    """Workers of fewer than four warps share a group, which takes the largest of their requests."""
    workers = list(zip(scope.worker_warps, registers, strict=True))
    taken = sum(warps * count for warps, count in workers if warps >= WARP_GROUP)
    taken += WARP_GROUP * max((count for warps, count in workers if warps < WARP_GROUP), default=0)
    return whole_steps(kernel.target, (start * total_warps(kernel, scope) - taken) // kernel.warps)
