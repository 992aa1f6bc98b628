"""Gives a plan up if it would be no faster than what plain Triton makes of the loop."""

from __future__ import annotations

from layoutc.analysis.affine.alignment import Alignment
from layoutc.analysis.baseline import Outlook, why_no_better
from layoutc.analysis.cost_model import copies_an_operand, turned_loads
from layoutc.analysis.kernel import innermost_loops, loops_around
from layoutc.analysis.prefetchable_loads import is_small_operand
from layoutc.dialects import lc, tt, ttg, ttng
from layoutc.dialects.lc import LOAD
from layoutc.dialects.scope_plan import ScopePlan
from layoutc.heuristics import MOST_RESIDENT_PROGRAMS
from layoutc.ir import Op
from layoutc.rewrite.window_branches import window_of

from ..distribute.async_copies import async_width, landing_buffer
from ..kernel import Kernel, NoGain
from .frugal_plans import runs_alone
from .ring_depths import busiest_channels, rings_of
from .roles import WorkerOps


def weigh_early(kernel: Kernel, scope: lc.Scope, plan: ScopePlan) -> None:
    """Once the consumers and the loader's loads are known, and before most of the work is done."""
    if plan.options.baseline is None:
        return
    work = kernel.analyses.get(WorkerOps, scope)
    for load in (op for op in work.by_role[LOAD] if loops_around(op, scope)):
        if isinstance(load, tt.Load) and not window_of(load) and not is_small_operand(load):
            width = async_width(load, landing_buffer(load), kernel.version, Alignment())
            if isinstance(width, str):
                raise NoGain(load, f"the loader would have to wait for this tile: {width}")
    programs = 1 if runs_alone(plan) else MOST_RESIDENT_PROGRAMS
    _weigh(kernel, scope, plan, programs, scope.stages)


def weigh(kernel: Kernel, scope: ttg.WarpSpecialize, plan: ScopePlan) -> None:
    """With the depths and the resident programs as they will be."""
    if plan.options.baseline is not None:
        busiest = busiest_channels(scope)
        depths = (ring.depth for ring in rings_of(scope) if ring.channel in busiest)
        _weigh(kernel, scope, plan, plan.resident_programs or 1, min(depths, default=2))


def _weigh(kernel: Kernel, scope: Op, plan: ScopePlan, programs: int, slots: int) -> None:
    baseline, consumers = plan.options.baseline, plan.consumers or 1
    assert baseline is not None
    loops = [loop for loop in innermost_loops(scope) if loop.find(ttng.WarpGroupDot)]
    turned = (load for loop in loops for load in turned_loads(loop, kernel.version))
    saves_turning = bool(baseline.turns) and slots > 1 and all(map(window_of, turned))
    outlook = Outlook(
        programs=programs,
        consumers=consumers,
        warps=consumers * (plan.warps or kernel.warps),
        slots=slots,
        saves_a_copy=saves_turning
        or (bool(baseline.copies) and not any(map(copies_an_operand, loops))),
    )
    if reason := why_no_better(baseline, outlook, loops):
        raise NoGain(scope, reason)
