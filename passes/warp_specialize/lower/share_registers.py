"""`--share-registers`."""

from __future__ import annotations

from dataclasses import dataclass

from layoutc.dialects import builtin, ttg
from layoutc.dialects.scope_plan import plan_of
from layoutc.ir.attributes import Integer
from layoutc.ir.types import I32

from ..kernel import Declined, Kernel
from ..plan_specialization.register_shares import (
    starting_registers,
    why_unavailable,
)
from ..step import Step
from ..step_order import Form
from ..warp_counts import CAP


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
    """

    takes = Form.SPLIT
    is_hopper_only = True

    def rewrite(self, kernel: Kernel, scope: ttg.WarpSpecialize) -> None:
        plan = plan_of(scope)
        programs, registers = plan.resident_programs or 1, plan.registers
        if not registers:
            return
        if len(registers) != len(scope.workers):
            raise Declined(
                scope, f"the plan must give registers for {len(scope.workers)} worker(s)"
            )
        if reason := why_unavailable(kernel, scope, programs, registers):
            raise Declined(scope, reason)
        scope.requested_registers = registers
        if programs > 1:
            module = next(op for op in scope.ancestors() if isinstance(op, builtin.ModuleOp))
            module.attributes[CAP] = Integer(starting_registers(kernel, scope, programs), I32)
            kernel.remarks.applied(scope, f"{programs} programs fit on a multiprocessor")
