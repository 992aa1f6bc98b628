"""`--size-consumers`."""

from __future__ import annotations

from dataclasses import dataclass

from layoutc.dialects import lc
from layoutc.dialects.scope_plan import plan_of
from layoutc.passmanager import option
from layoutc.target import WARP_GROUP

from ..kernel import Declined, Kernel
from ..plan_specialization.consumers import (
    ops_of_consumers,
    require_free_warps,
    why_not_on_two_groups,
)
from ..plan_specialization.options import CONSUMERS_HELP
from ..step import Step
from ..step_order import Form
from ..warp_counts import lay_out_kernel
from .extend_scope import take_in


@dataclass(frozen=True)
class SizeConsumers(Step[lc.Scope], name="size-consumers"):
    """Lays the kernel out on the planned number of warps, or readies it for two consumers.

    For `warps = 8`, every layout in the kernel doubles its warps:
    ```mlir
    #mma = #ttg.nvidia_mma<{warpsPerCTA = [4, 1], ...}>
    ```
    becomes
    ```mlir
    #mma = #ttg.nvidia_mma<{warpsPerCTA = [8, 1], ...}>
    ```
    For `consumers = 2`, the scope takes in the code before and after it, for `divide-rows` to halve.
    """

    takes = Form.SEQUENTIAL
    consumers: int | None = option(None, CONSUMERS_HELP, minimum=1, maximum=2)

    def rewrite(self, kernel: Kernel, scope: lc.Scope) -> None:
        plan = plan_of(scope)
        if (plan.consumers, plan.warps) == (1, kernel.warps):
            return
        if (plan.consumers, plan.warps) not in ((2, WARP_GROUP), (1, 2 * WARP_GROUP)):
            raise Declined(
                scope, f"{plan.consumers} consumer(s) cannot have {plan.warps} warps each"
            )
        if reason := why_not_on_two_groups(kernel, scope):
            raise Declined(scope, reason)
        require_free_warps(kernel, scope)
        if plan.consumers == 2:
            take_in(kernel, scope, ops_of_consumers(kernel, scope))
        else:
            lay_out_kernel(kernel, 2 * WARP_GROUP)
