"""`--schedule-loops`."""

from __future__ import annotations

from dataclasses import dataclass

from layoutc.dialects import ttg
from layoutc.dialects.loop_schedule import MOST_STAGES
from layoutc.passmanager import option

from ...kernel import Kernel
from ...plan_specialization.options import SCHEDULE_STAGES_HELP
from ...step import Step
from ...step_order import Form


@dataclass(frozen=True)
class ScheduleLoops(Step[ttg.WarpSpecialize], name="schedule-loops"):
    """Gives each op of a loop with MMAs a stage and a place in the order, by modulo scheduling.

    ```mlir
    %s = ttng.warp_group_dot %q, %k, %zero
    %p = ... softmax of %s ...
    %next = ttng.warp_group_dot %p, %v, %sum
    ```
    becomes
    ```mlir
    %s = ttng.warp_group_dot %q, %k, %zero {lc.stage = 0, lc.order = 0}
    %p = ... softmax of %s ... {lc.stage = 0, lc.order = 2}
    %next = ttng.warp_group_dot %p, %v, %sum {lc.stage = 1, lc.order = 1}
    ```
    A remark gives the cycles that a trip should take, and what bounds it. Small loads that follow
    such a loop move above it.
    """

    takes = Form.SPLIT
    schedule_stages: int | None = option(None, SCHEDULE_STAGES_HELP, minimum=1, maximum=MOST_STAGES)

    def rewrite(self, kernel: Kernel, scope: ttg.WarpSpecialize) -> None:
        from .scheduler import Scheduler  # It imports networkx.

        scheduler = Scheduler(kernel, scope)
        scheduler.start_loads_early()
        scheduler.schedule_all()
