"""`--share-registers`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from layoutc.dialects import builtin, tt, ttg
from layoutc.dialects.scope_plan import plan_of
from layoutc.ir.attributes import Integer
from layoutc.ir.types import I32
from layoutc.target import WARP_GROUP

from ..kernel import Declined, Kernel
from ..plan_specialization.register_shares import (
    starting_registers,
    why_unavailable,
)
from ..plan_specialization.worker_registers import has_register_worker, left_for_compute
from ..step import Step
from ..step_order import Form
from ..warp_counts import CAP, total_warps


@dataclass(frozen=True)
class ShareRegisters(Step[ttg.WarpSpecialize], name="share-registers"):
    """Gives each worker its planned registers by `setmaxnreg`, and the consumers the rest.

    ```mlir
    ttg.warp_specialize(...)
    ```
    becomes, under `registers = [40]`,
    ```mlir
    ttg.warp_specialize(...) attributes {requestedRegisters = array<i32: 40>}
    ```
    For several `resident_programs`, the module gets the `ttg.maxnreg` that leaves each its part.
    On Blackwell, only a function with a worker that rescales or runs the epilogue needs this step.
    """

    takes = Form.SPLIT

    def is_for(self, kernel: Kernel) -> bool:
        return kernel.is_hopper or has_register_worker(kernel.function)

    def rewrite(self, kernel: Kernel, scope: ttg.WarpSpecialize) -> None:
        if not kernel.is_hopper:
            _check_groups(kernel, scope)
        plan = plan_of(scope)
        programs, registers = plan.resident_programs or 1, plan.registers
        if not registers:
            return
        if len(registers) != len(scope.workers):
            raise Declined(
                scope, f"the plan must give registers for {len(scope.workers)} worker(s)"
            )
        why_not = why_unavailable if kernel.is_hopper else _why_unavailable_on_blackwell
        if reason := why_not(kernel, scope, programs, registers):
            raise Declined(scope, reason)
        scope.requested_registers = registers
        if programs > 1:
            module = next(op for op in scope.ancestors() if isinstance(op, builtin.ModuleOp))
            module.attributes[CAP] = Integer(starting_registers(kernel, scope, programs), I32)
            kernel.remarks.applied(scope, f"{programs} programs fit on a multiprocessor")


def _check_groups(kernel: Kernel, scope: ttg.WarpSpecialize) -> None:
    """Triton 3.6 fails if one scope's workers fill fewer groups of warps than another's."""
    fewest = min(kernel.analyses.get(_warps_of_workers, kernel.function))
    if total_warps(kernel, scope) - kernel.warps >= fewest + WARP_GROUP:
        raise Declined(scope, "another of the kernel's scopes has fewer groups of warps")


def _warps_of_workers(function: tt.Func) -> list[int]:
    return [sum(op.worker_warps) for op in function.find(ttg.WarpSpecialize)]


def _why_unavailable_on_blackwell(
    kernel: Kernel, scope: ttg.WarpSpecialize, programs: int, registers: Sequence[int]
) -> str | None:
    if programs > 1:
        return "resident_programs is for Hopper alone"
    left = left_for_compute(kernel, scope, starting_registers(kernel, scope, 1), registers)
    if left < kernel.target.fewest_registers:
        return "the plan shares out more registers than a multiprocessor has"
    return None
