"""`--expand-schedules`."""

from __future__ import annotations

from dataclasses import dataclass

from layoutc.dialects import ttg
from layoutc.dialects.loop_schedule import STAGE
from layoutc.ir import Op

from ...kernel import Kernel
from ...step import Step
from ...step_order import Form


@dataclass(frozen=True)
class ExpandSchedules(Step[ttg.WarpSpecialize], name="expand-schedules"):
    """Turns each scheduled loop into a prologue, a loop and an epilogue, and lets its dots run on.

    ```mlir
    %s = ttng.warp_group_dot %q, %k, %zero {lc.stage = 0, lc.order = 0}
    %p = ... softmax of %s ... {lc.stage = 0, lc.order = 2}
    %next = ttng.warp_group_dot %p, %v, %sum {lc.stage = 1, lc.order = 1}
    ```
    becomes, between the first trip's stage 0 and the last trip's stage 1,
    ```mlir
    %s = ttng.warp_group_dot %q, %k, %zero {isAsync = true}
    %next = ttng.warp_group_dot %last_p, %last_v, %sum {isAsync = true}
    ttng.warp_group_dot_wait %s {pendings = 1 : i32}
    %p = ... softmax of %s ...
    ttng.warp_group_dot_wait %next {pendings = 0 : i32}
    ```
    A schedule may be edited. One that breaks a dependence is dropped, with a remark.
    """

    takes = Form.SPLIT
    is_required = True

    def has_work(self, kernel: Kernel, scope: Op) -> bool:
        return any(STAGE in op.attributes for op in scope.walk())

    def rewrite(self, kernel: Kernel, scope: ttg.WarpSpecialize) -> None:
        if self.has_work(kernel, scope):
            from .expander import expand_all  # It imports networkx.

            expand_all(kernel, scope)
