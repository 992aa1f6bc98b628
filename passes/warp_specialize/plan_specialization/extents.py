"""Which loop a marked one's scope covers, and how far its loads may run ahead.

A scope grows outward, so that loads run ahead into the next tile. It shrinks to the inner loops
where the outer one stores what the inner ones load.
"""

from __future__ import annotations

from collections.abc import Container
from dataclasses import dataclass, replace

from layoutc.analysis.dataflow import free_values
from layoutc.analysis.dependences import Dependences
from layoutc.analysis.effects import writes_global
from layoutc.analysis.kernel import inherited, loops_around
from layoutc.analysis.prefetchable_loads import held_back, tile_loads
from layoutc.analysis.resources.loop_buffers import tile_bytes
from layoutc.analysis.triton_pipeliner import pipelined_loops, stages_of
from layoutc.dialects import arith, lc, scf, tt, ttg, ttng
from layoutc.dialects.scope_plan import MOST_STAGES, ScopePlan, plan_of, set_plan
from layoutc.heuristics import COMFORTABLE_RING, DEEP_ENOUGH_RING, DEEPEST_PIPELINE, RING_BYTES
from layoutc.ir import Module, Op
from layoutc.ir.attributes import UNIT, integer_value
from layoutc.passmanager.analyses import Analyses
from layoutc.target import WARP_GROUP

from .. import marks
from ..kernel import Declined, Kernel
from ..step_order import PLANNER


@dataclass(frozen=True)
class Assumptions:
    """What may be taken for granted about a marked loop's accesses."""

    num_stages: int
    is_asked: bool
    may_assume: bool = True

    @classmethod
    def of(cls, module: Module, loop: scf.For) -> Assumptions:
        is_asked = marks.UNASKED not in loop.attributes
        return cls(module.num_stages, is_asked, plan_of(loop).options.assume_disjoint is not False)

    @property
    def is_disjoint(self) -> bool:
        return self.is_asked and self.may_assume

    def pipelined_loops(self, loop: scf.For) -> list[scf.For]:
        return pipelined_loops(loop, self.num_stages) if self.may_assume else []


def choose_stages(kernel: Kernel, loop: scf.For, plan: ScopePlan) -> ScopePlan:
    stages = plan.options.num_stages or stages_of(loop, kernel.module)
    if not plan.options.num_stages:
        if stages < 2 and marks.UNASKED in loop.attributes:
            stages = DEEP_ENOUGH_RING
        stages = max(stages, _stages_to_hide_latency(kernel, loop, plan))
    return replace(plan, stages=min(max(stages, 1), MOST_STAGES))


def _stages_to_hide_latency(kernel: Kernel, loop: scf.For, plan: ScopePlan) -> int:
    """A kernel tuned for plain Triton has too few, unless it is one product through descriptors.

    A loop that writes may pass no more trips' stores than it does under Triton.
    """
    baseline, dots = plan.options.baseline, loop.find(ttng.WarpGroupDot)
    if not baseline or writes_global(loop) or len(dots) < (1 if baseline.by_pointers else 2):
        return 0
    if baseline.programs != 1 and not baseline.merges:
        return 0
    deepest = DEEPEST_PIPELINE if len(dots) == 1 else COMFORTABLE_RING
    slot = max(tile_bytes(loop), 1)
    if len(dots) > 1 and deepest * slot > RING_BYTES and not baseline.by_pointers:
        return 0  # A third slot would take the room of the buffer that results leave through.
    least = DEEP_ENOUGH_RING if DEEP_ENOUGH_RING * slot < kernel.target.shared_bytes else 0
    return max(min(RING_BYTES // slot, deepest), least)


class Extents:
    """Takes a function's marked loops in the order of the text."""

    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self._holding_scopes = {outer for scope in kernel.scopes for outer in scope.ancestors()}

    def choose(self, loop: scf.For) -> scf.For | None:
        """Moves the mark to the loop to be covered. None if it has gone to inner loops instead."""
        _check_kernel(self._kernel, loop)
        plan, covered = plan_of(loop), loop
        if plan.after is None:
            analyses, assumptions = self._kernel.analyses, Assumptions.of(self._kernel.module, loop)
            _hoist_descriptors(loop, analyses)
            if _gains_by_narrowing(loop, assumptions, analyses):
                marks.hand_on(loop, _inner_loaders(loop))
                return None
            covered = widest_loop(loop, assumptions, analyses, self._holding_scopes)
        if covered is not loop:
            _hoist_descriptors(covered, self._kernel.analyses)
            marks.hand_on(loop, [covered])
        marks.unmark(*covered.find(scf.For)[1:])
        set_plan(covered, replace(plan, after=PLANNER))
        self._holding_scopes.update(covered.ancestors())
        return covered


def _held_loads(loop: scf.For, assumptions: Assumptions) -> set[Op]:
    pipelined = set(assumptions.pipelined_loops(loop))
    dependences = Dependences(loop.walk(), assumptions.is_disjoint, pipelined)
    return {load for load in tile_loads(loop) if held_back(load, dependences)}


def _inner_loaders(loop: Op) -> list[scf.For]:
    return [inner for inner in _loops_directly_in(loop) if tile_loads(inner)]


def _gains_by_narrowing(loop: scf.For, assumptions: Assumptions, analyses: Analyses) -> bool:
    """Whether loads can run ahead in the inner loops that cannot in this one."""
    for inner in _inner_loaders(loop):
        if any(isinstance(op, scf.While) and loop.contains(op) for op in inner.ancestors()):
            return True
        held = analyses.get(_held_loads, loop, assumptions).intersection(tile_loads(inner))
        if held and held - analyses.get(_held_loads, inner, assumptions):
            return True
    return False


def widest_loop(
    loop: scf.For, assumptions: Assumptions, analyses: Analyses, taken: Container[Op] = ()
) -> scf.For:
    """The outermost loop around this one in which its loads are as free as they are here."""
    widest = loop
    for outer in [] if marks.ALONE in loop.attributes else list(loop.ancestors()):
        if isinstance(outer, scf.If):
            continue
        if not isinstance(outer, scf.For) or outer in taken:
            break
        if analyses.get(foreign_synchronization, outer):
            break
        held = analyses.get(_held_loads, outer, assumptions).intersection(tile_loads(loop))
        if held != analyses.get(_held_loads, loop, assumptions):
            break
        if assumptions.is_disjoint and not inherits_promise(outer):
            break
        widest = outer
    return widest


def narrow_down_to(loop: scf.For) -> None:
    """Hands a mark inward again, as in the attempt that has been undone."""
    for outer in reversed(loops_around(loop)):
        if marks.MARK in outer.attributes:
            marks.hand_on(outer, _inner_loaders(outer))


def mark_innermost(loop: scf.For) -> bool:
    """Asks for the smallest scopes instead of this loop's. False if it had one of those already."""
    loaders = [op for op in loop.find(scf.For) if tile_loads(op)]
    outer = {around for op in loaders for around in loops_around(op)}
    innermost = [op for op in loaders if op not in outer]
    is_smallest = innermost == [loop] and not loops_around(loop)
    if marks.ALONE in loop.attributes or not innermost or is_smallest:
        return False
    marks.unmark(*loop.find(scf.For)[1:])
    marks.hand_on(loop, innermost)
    for op in innermost:
        op.attributes[marks.ALONE] = UNIT
    return True


def inherits_promise(loop: scf.For) -> bool:
    """Whether to take it that no trip reads what an earlier one wrote through another argument.

    The user says so by marking a loop. A loop that deals tiles out over the programs cannot rely
    on any order. But a loop over time steps may well be given one tensor twice.
    """
    deals_tiles = isinstance(loop.lower.op, tt.ProgramId) and arith.known_integer(loop.step) != 1
    return marks.MARK in loop.attributes or deals_tiles or not writes_global(loop)


def _loops_directly_in(outer: Op) -> list[scf.For]:
    found = []
    for op in (op for region in outer.regions for block in region.blocks for op in block):
        found += [op] if isinstance(op, scf.For) else _loops_directly_in(op)
    return found


def _hoist_descriptors(loop: scf.For, analyses: Analyses) -> None:
    for op in loop.find(tt.MakeDescriptor):
        if not any(loop.contains(value) for value in free_values(op)):
            op.move_before(loop)
            analyses.invalidate(loop)


def foreign_synchronization(loop: Op) -> Op | None:
    kinds = ttng.BarrierOp | ttng.TmaLoad | ttng.Commit | ttng.WarpGroupDotWait | ttg.AsyncCopy
    for op in loop.walk():
        if isinstance(op, kinds | ttg.WarpSpecialize) or getattr(op, "is_async", False):
            return op
    return None


def _check_kernel(kernel: Kernel, loop: scf.For) -> None:
    target, warps = kernel.target, kernel.warps
    if warps % WARP_GROUP:
        raise Declined(
            loop, f"it needs a multiple of {WARP_GROUP} warps, and the kernel has {warps}"
        )
    if warps + WARP_GROUP > target.warps:
        raise Declined(loop, f"the kernel's {warps} warps leave no room for more")
    if (integer_value(inherited(loop, "ttg.num-ctas")) or 1) != 1:
        raise Declined(loop, "clusters (num_ctas > 1) are not supported")
    if kernel.function.visibility != "public":
        raise Declined(loop, "it is in a function that is called, not in the kernel itself")
    if any(isinstance(outer, ttg.WarpSpecialize | lc.Scope) for outer in loop.ancestors()):
        raise Declined(loop, "it is already inside a partition")
    if op := foreign_synchronization(loop) or next(iter(loop.find(lc.Scope)), None):
        raise Declined(op, f"it is already pipelined or specialized: it holds '{op.name}'")
