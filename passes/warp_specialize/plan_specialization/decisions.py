"""The decisions of which a plan is made, each with the steps that go by it.

A decision is made just before the first of those steps, on the IR as it then stands in the
rehearsal. So ring depths, say, are fitted to the very buffers that the kernel will have.
"""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any, NamedTuple

from layoutc.dialects.scope_plan import ScopePlan, plan_of
from layoutc.ir import Op

from ..kernel import Kernel
from ..step_order import place_of
from .consumers import choose_consumers
from .extents import choose_stages
from .joined_scopes import choose_joining
from .persistent_grid import choose_persistence
from .register_shares import choose_registers
from .ring_depths import choose_depths
from .roles import choose_loader_warps, choose_roles
from .stores import choose_direct_stores, choose_store_slices
from .weighing import weigh, weigh_early


class Decision(NamedTuple):
    choose: Callable[[Kernel, Any, ScopePlan], ScopePlan]
    entries: tuple[str, ...]
    """Of several, the first is a count that is 1 if a plan gives only the last."""
    steps: tuple[str, ...]


_DECISIONS = (
    Decision(choose_stages, ("stages",), ("open-scopes",)),
    Decision(choose_joining, ("joined",), ("join-scopes",)),
    Decision(choose_consumers, ("consumers", "split", "warps"), ("size-consumers",)),
    Decision(choose_persistence, ("persistent",), ("deal-tiles",)),
    Decision(choose_roles, ("roles",), ("partition",)),
    Decision(choose_loader_warps, ("loader_warps",), ("make-channels", "split-partitions")),
    Decision(choose_direct_stores, ("direct_stores",), ("store-directly",)),
    Decision(choose_store_slices, ("store_slices",), ("stage-stores",)),
    Decision(choose_depths, ("depths",), ("fit-rings",)),
    Decision(
        choose_registers,
        ("resident_programs", "registers"),
        ("overlap-softmax", "schedule-loops", "share-registers"),
    ),
)
_WEIGHINGS: dict[str, Callable[[Kernel, Any, ScopePlan], None]] = {
    "partition": weigh_early,
    "overlap-softmax": weigh,
    "schedule-loops": weigh,
}


def decided_for(step: str, kernel: Kernel, scope: Op) -> ScopePlan:
    """The scope's plan, with all that the step goes by. What it already says is kept."""
    plan = plan_of(scope)
    for choose, entries, steps in _DECISIONS:
        if step in steps and getattr(plan, entries[-1]) is None:
            plan = choose(kernel, scope, plan)
        elif step in steps and getattr(plan, entries[0]) is None:
            count: dict[str, Any] = {entries[0]: 1}
            plan = replace(plan, **count)
    if step in _WEIGHINGS:
        _WEIGHINGS[step](kernel, scope, plan)
    return plan


def entries_for(step: str, plan: ScopePlan) -> list[str]:
    """Those that the plan has, and that the step goes by."""
    entries = (entry for each in _DECISIONS if step in each.steps for entry in each.entries)
    return [entry for entry in entries if getattr(plan, entry) is not None]


def reopened(plan: ScopePlan, step: str, skipped: Collection[str] = ()) -> ScopePlan:
    """Without the decisions for this step and later ones, nor those that were never carried out."""
    undecided: dict[str, Any] = {
        entry: None
        for _, entries, steps in _DECISIONS
        if steps[-1] in skipped or place_of(steps[-1]) >= place_of(step)
        for entry in entries
    }
    return replace(plan, **undecided)
