"""`--size-consumers`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from layoutc.dialects import lc
from layoutc.dialects.scope_plan import MOST_CONSUMERS, plan_of
from layoutc.passmanager import option
from layoutc.target import WARP_GROUP

from ..kernel import Declined, Kernel
from ..plan_specialization.consumers import (
    ops_of_consumers,
    require_free_warps,
    why_not_in_turns,
    why_not_on_two_groups,
)
from ..plan_specialization.options import CONSUMERS_HELP, SPLIT_HELP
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
    For `split = "tiles"`, the kernel is laid out on the four warps that each consumer has.
    """

    takes = Form.SEQUENTIAL
    consumers: int | None = option(None, CONSUMERS_HELP, minimum=1, maximum=MOST_CONSUMERS)
    split: Literal["rows", "tiles"] = option("rows", SPLIT_HELP)

    def rewrite(self, kernel: Kernel, scope: lc.Scope) -> None:
        plan = plan_of(scope)
        if (plan.consumers, plan.warps) == (1, kernel.warps):
            return
        if plan.split == "tiles":
            _size_for_whole_tiles(kernel, scope)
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


def _size_for_whole_tiles(kernel: Kernel, scope: lc.Scope) -> None:
    plan = plan_of(scope)
    if plan.warps != WARP_GROUP or plan.consumers == 1:
        raise Declined(scope, f"taking turns needs several consumers of {WARP_GROUP} warps each")
    if reason := why_not_in_turns(kernel, scope, plan.consumers or 1):
        raise Declined(scope, reason)
    if kernel.warps != WARP_GROUP:
        lay_out_kernel(kernel, WARP_GROUP)
