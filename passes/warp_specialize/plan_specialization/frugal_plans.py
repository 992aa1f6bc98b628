"""Where Triton keeps many warps at work, a plan gives up registers and slots to keep them too."""

from __future__ import annotations

from layoutc.analysis.resources.occupancy import shared_bytes_for
from layoutc.analysis.resources.shared_memory import SharedMemory
from layoutc.dialects.scope_plan import ScopePlan

from ..kernel import Kernel


def runs_alone(plan: ScopePlan) -> bool:
    """Whether a program is sure to have its multiprocessor to itself."""
    return (plan.consumers or 1) > 1 or bool(plan.persistent)


def programs_to_keep(plan: ScopePlan) -> int:
    baseline = plan.options.baseline
    return baseline.programs_to_keep if baseline and not runs_alone(plan) else 1


def shared_memory_for(kernel: Kernel, plan: ScopePlan) -> SharedMemory:
    limit = plan.options.shared_bytes
    if (programs := programs_to_keep(plan)) > 1:
        share = shared_bytes_for(kernel.target, programs)
        limit = share if limit is None else min(limit, share)
    return kernel.shared_memory(limit)
