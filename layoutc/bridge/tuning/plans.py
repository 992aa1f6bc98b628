"""The plans that a tuner tries, and the route of each.

A plan is `triton`, `planner`, or a pipeline that takes the place of the hook's `warp-specialize`, on
every loop that a loader could feed. One with a scheduling pass is launched as by `layoutc.schedule`.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from layoutc.bridge.routes import (
    CHOOSER,
    MERGER,
    PLANNER,
    WINDOWS,
    Route,
    takes_unmarked_loops,
    with_preparation,
)
from layoutc.passmanager import parse_pipeline
from layoutc.records.decisions import PLANNER_PLAN, TRITON_PLAN, Decision, changes_launch, passes_of

SPECIALIZING = (
    "warp-specialize",
    "warp-specialize{num-stages=2}",
    "warp-specialize{num-stages=4}",
    "warp-specialize{num-stages=6}",
    "warp-specialize{multiprocessors=0}",
    "warp-specialize{split=tiles num-stages=6}",
)
REORDERING = "stream-k", "split-reduction", "persistent-reduction"
_CAREFUL: dict[str, Any] = {"assume_disjoint": False, "exact_floats": True}
"""A plan may take no liberty that the hook's own options forbid."""
_EVERY_LOOP = f"{CHOOSER}{{unmarked=true cost-model=false}}"


def route_of(plan: str, hooks: Route) -> Route:
    """For a plan that keeps the launch. `hooks` is the hook's own route."""
    passes = [current for current in hooks.passes if current.name not in (CHOOSER, MERGER)]
    specializer = next((current for current in passes if current.name == PLANNER), None)
    if plan == TRITON_PLAN:
        return replace(hooks, passes=())
    if specializer is None:
        return hooks
    if plan == PLANNER_PLAN:
        is_auto = takes_unmarked_loops(hooks.passes)
        return hooks if is_auto else replace(hooks, passes=with_preparation(passes, "auto"))
    place, planned = passes.index(specializer), list(passes_of(plan))
    for name, careful in _CAREFUL.items():
        if getattr(specializer, name, None) is careful:
            planned = [replace(p, **{name: careful}) if hasattr(p, name) else p for p in planned]
    passes[place : place + 1] = planned
    if all(current.name != PLANNER for current in planned):
        return replace(hooks, passes=tuple(p for p in passes if p.name != WINDOWS or p in planned))
    first = next(index for index, p in enumerate(passes) if p.name in (WINDOWS, PLANNER))
    passes[first:first] = parse_pipeline(_EVERY_LOOP)
    return replace(hooks, passes=tuple(passes))


def usual_plan(decisions: Sequence[Decision]) -> str:
    """The one that the kernel itself is compiled with: that of the longest launch."""
    keeping = (decision for decision in decisions if not changes_launch(decision.plan))
    longest = max(keeping, key=lambda each: each.microseconds.get(each.plan, 0), default=None)
    if longest:
        return longest.plan
    return TRITON_PLAN if any(PLANNER_PLAN in each.rejected for each in decisions) else PLANNER_PLAN
