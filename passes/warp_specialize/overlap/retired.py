"""The first release's steps that the scheduler has replaced. `--warp-specialize` does not run them.

Each flag has the scheduler and the expander do its part of their work.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from layoutc.dialects import lc, ttg

from ..kernel import Kernel
from ..step import Step
from ..step_order import Form
from .expand_schedules import ExpandSchedules

if TYPE_CHECKING:
    from .schedule_loops.scheduler import Scheduler
    from .schedule_loops.timetable import Timetable


@dataclass(frozen=True)
class _SomeLoops(Step[ttg.WarpSpecialize]):
    takes = Form.SPLIT
    is_hopper_only = True
    most_stages: ClassVar[int | None] = None

    def is_wanted(self, scheduler: Scheduler, timetable: Timetable) -> bool:
        return timetable.is_pipelined

    def rewrite(self, kernel: Kernel, scope: ttg.WarpSpecialize) -> None:
        from .schedule_loops.scheduler import Scheduler

        scheduler = Scheduler(kernel, scope, self.most_stages)
        scheduler.schedule_all(lambda timetable: self.is_wanted(scheduler, timetable))
        ExpandSchedules().rewrite(kernel, scope)


@dataclass(frozen=True)
class IssueAhead(_SomeLoops, name="issue-ahead"):
    """Schedules and expands the loops of Blackwell's MMA partition that gain by a second stage."""

    def is_for(self, kernel: Kernel) -> bool:
        return not kernel.is_hopper


@dataclass(frozen=True)
class OverlapSoftmax(_SomeLoops, name="overlap-softmax"):
    """Schedules and expands the loops on Hopper that gain by a second stage."""


@dataclass(frozen=True)
class OverlapDots(_SomeLoops, name="overlap-dots"):
    """Schedules and expands, in one stage, the loops with a sum that only dots add to."""

    most_stages = 1

    def is_wanted(self, scheduler: Scheduler, timetable: Timetable) -> bool:
        return bool(timetable.tasks.trip.running)


@dataclass(frozen=True)
class TakeTurns(_SomeLoops, name="take-turns"):
    """Schedules and expands, in one stage, the loops in which two consumers gain by taking turns."""

    most_stages = 1

    def is_wanted(self, scheduler: Scheduler, timetable: Timetable) -> bool:
        return scheduler.gains_by_turns(timetable)


@dataclass(frozen=True)
class LoadEarly(Step[lc.Scope], name="load-early"):
    """Moves small loads above the dots that precede them, and changes nothing else."""

    takes = Form.SEQUENTIAL
    is_hopper_only = True

    def rewrite(self, kernel: Kernel, scope: lc.Scope) -> None:
        from layoutc.analysis.pipelining.rings import Rings

        from .schedule_loops.early_loads import start_loads_early
        from .schedule_loops.scheduler import blocks_with_mmas, costs_in

        for block in blocks_with_mmas(scope):
            start_loads_early(block, Rings(scope), costs_in(kernel, block))
