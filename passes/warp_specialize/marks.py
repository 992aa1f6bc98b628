"""The attributes with which Triton marks loops, and those that tell it to keep off ours."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from layoutc.analysis.dataflow import is_tensor
from layoutc.analysis.kernel import loops_around
from layoutc.analysis.triton_pipeliner import NUM_STAGES
from layoutc.dialects import scf, tt
from layoutc.dialects.lc import PIPELINED, PROGRAMS
from layoutc.dialects.scope_plan import PLAN, ScopePlan, plan_of, set_plan
from layoutc.ir import Op
from layoutc.ir.attributes import Integer
from layoutc.ir.types import I32
from layoutc.target import WARP_GROUP

MARK = "tt.warp_specialize"
ALONE = "lc.alone"
"""On a marked loop: its scope is not to take in the loops around it."""
UNASKED = "lc.unasked"
"""On a marked loop: the mark is the cost model's, so the user has promised nothing."""
RELAID = "lc.relaid"
"""On a function: its tensors' elements have gone to other threads."""
_FORGOING: dict[str, dict[str, Any]] = {
    "lc.undivided": {"consumers": 1},
    "lc.undealt": {"multiprocessors": 0},
}
_DECIDING: dict[str, dict[str, Any]] = {
    "lc.divide": {"consumers": 2, "warps": WARP_GROUP},
    "lc.dealt": {"persistent": True},
}
"""What stood in place of a plan's options and decisions, before plans were printed."""
_SCHEDULE = (
    "loop.stage",
    "loop.cluster",
    "tt.latency",
    "tt.self_latency",
    "tt.scheduled_max_stage",
)


def marked_loops(root: Op) -> list[scf.For]:
    return [loop for loop in root.find(scf.For) if MARK in loop.attributes]


def is_asked(op: Op) -> bool:
    """Whether it is a loop that the user has marked."""
    return MARK in op.attributes and UNASKED not in op.attributes


def loops_over_programs(ops: Iterable[Op]) -> set[Op]:
    return {op for op in ops if PROGRAMS in op.attributes}


def own_loops_around(op: Op, scope: Op) -> list[scf.For]:
    """Innermost first, and without those whose trips are different programs."""
    return [loop for loop in loops_around(op, scope) if PROGRAMS not in loop.attributes]


def forget_schedule(root: Op) -> None:
    """Triton schedules afresh, but a stale schedule would wake its pipeliner for our ops."""
    for op in root.walk():
        if op.attributes:
            for key in _SCHEDULE:
                op.attributes.pop(key, None)


def forget_order(root: Op) -> None:
    for loop in root.find(scf.For):
        for key in PIPELINED, PROGRAMS:
            loop.attributes.pop(key, None)


def unmark(*loops: scf.For) -> None:
    for loop in loops:
        for key in MARK, UNASKED, ALONE, PLAN:
            loop.attributes.pop(key, None)


def keep_pipeliner_out(root: Op) -> None:
    """Any number but 0 lets it make dots asynchronous while their slots' releases stay put.

    In the loops around, it would keep buffers of its own alive beside the rings.
    """
    for loop in root.find(scf.For) + loops_around(root):
        loop.attributes[NUM_STAGES] = Integer(0, I32)


def hand_on(source: Op, loops: Iterable[scf.For]) -> None:
    """Marks other loops in place of a marked one, on the same terms."""
    terms = {key: source.attributes[key] for key in (MARK, UNASKED) if key in source.attributes}
    plan = ScopePlan(options=plan_of(source).options)
    assert isinstance(source, scf.For)
    unmark(source)
    for loop in loops:
        loop.attributes |= terms
        set_plan(loop, plan)


def upgrade(op: Op) -> None:
    """Turns the marks that the first release printed between its steps into a plan."""
    for key in [key for key in op.attributes if key in _FORGOING or key in _DECIDING]:
        del op.attributes[key]
        plan = plan_of(op)
        options = replace(plan.options, **_FORGOING.get(key, {}))
        set_plan(op, replace(plan, options=options, **_DECIDING.get(key, {})))


def awaits_retry(loop: Op) -> bool:
    """Whether the first release printed this loop after undoing its steps, to begin anew."""
    return (
        not loop.attributes.keys().isdisjoint([ALONE, *_FORGOING]) and PLAN not in loop.attributes
    )


def keep_invariants_in(root: Op) -> None:
    """LLVM would compute an epilogue's addresses once for all tiles, and spill them meanwhile."""
    for loop in loops_over_programs(root.find(scf.For)):
        if any(is_tensor(store.pointer) for store in loop.find(tt.Store)):
            loop.attributes[scf.LLVM_OPTIONS] = scf.llvm_options(without="licm")
