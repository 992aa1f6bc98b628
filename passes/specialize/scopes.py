"""Chooses the code that each `ttg.warp_specialize` will cover."""

from __future__ import annotations

from dataclasses import dataclass

from layoutc.analysis.dataflow import free_values
from layoutc.analysis.effects import GlobalAccesses, writes_global
from layoutc.analysis.kernel import inherited, loops_around
from layoutc.dialects import arith, lc, scf, tt, ttg, ttng
from layoutc.ir import Block, Builder, Op, Region
from layoutc.ir.attributes import UNIT, integer_value
from layoutc.passmanager import option
from layoutc.target import WARP_GROUP

from . import marks
from .fetching import held_back, tile_loads
from .stage import Declined, Kernel, Stage

NUM_STAGES_HELP = (
    "the depth of the rings (default: the loop's num_stages, else the kernel's, else 3)"
)
DISJOINT_HELP = "take different pointer and descriptor arguments not to overlap"


@dataclass(frozen=True)
class OpenScopes(Stage, name="open-scopes"):
    """Wraps each marked loop in an lc.scope, with the loops around it if loads gain by that.

    A scope grows outward so that loads run ahead into the next tile. It shrinks to the inner
    loops where the outer one makes a descriptor, or stores what the inner ones load.
    """

    num_stages: int | None = option(None, NUM_STAGES_HELP, minimum=1, maximum=64)
    assume_disjoint: bool = option(True, DISJOINT_HELP)
    first_only: bool = option(False, "open one scope a function, and leave the other marks")

    def rewrite(self, kernel: Kernel) -> None:
        while loops := marks.marked_loops(kernel.function):
            _check_kernel(kernel, loops[0])
            if self._narrow(loops[0]):
                continue
            retries = {key: UNIT for key in marks.RETRIES if key in loops[0].attributes}
            self._open(kernel, self._widen(loops[0])).attributes |= retries
            if self.first_only:
                return

    def _blocked(self, loop: scf.For) -> set[Op]:
        accesses = GlobalAccesses(loop.walk(), self.assume_disjoint)
        return {load for load in tile_loads(loop) if held_back(load, loop, accesses)}

    def _narrow(self, loop: scf.For) -> bool:
        """Hands the mark to the inner loops, if loads can run ahead there that cannot here."""
        _hoist_descriptors(loop)
        blocked = self._blocked(loop)
        inner = [op for op in _loops_directly_in(loop) if tile_loads(op)]
        out_of_reach = (
            isinstance(outer, scf.While) and loop.contains(outer)
            for op in inner
            for outer in op.ancestors()
        )
        gains = ((set(tile_loads(op)) & blocked) - self._blocked(op) for op in inner)
        if not any(gains) and not any(out_of_reach):
            return False
        del loop.attributes[marks.MARK]
        for op in inner:
            op.attributes[marks.MARK] = UNIT
        return True

    def _widen(self, loop: scf.For) -> scf.For:
        loads, blocked = set(tile_loads(loop)), self._blocked(loop)
        for outer in [] if marks.ALONE in loop.attributes else list(loop.ancestors()):
            if isinstance(outer, scf.If):
                continue
            if not isinstance(outer, scf.For) or foreign_synchronization(outer):
                break
            if self._blocked(outer) & loads != blocked or not _may_overlap_trips(outer):
                break
            loop = outer
        return loop

    def _open(self, kernel: Kernel, loop: scf.For) -> lc.Scope:
        stages = self.num_stages or marks.requested_stages(loop)
        body = Block()
        scope = Builder.before(loop).add(
            lc.Scope,
            *scf.types_of(loop.results),
            regions=[Region(body)],
            stages=max(1, kernel.module.num_stages if stages is None else stages),
        )
        if not self.assume_disjoint:
            scope.disjoint = False
        for inner, outer in zip(loop.results, scope.results, strict=True):
            outer.name = inner.name
            inner.replace_uses(outer)
        body.insert(loop)
        Builder.after(loop).add(lc.Yield, values=loop.results)
        marks.unmark(*scope.find(scf.For))
        marks.forget_schedule(scope)
        marks.keep_pipeliner_out(scope)
        return scope


def mark_innermost(loop: scf.For) -> bool:
    """Asks for the smallest scopes instead of this loop's. False if it had one of those already."""
    loaders = [op for op in loop.find(scf.For) if tile_loads(op)]
    innermost = [op for op in loaders if not any(map(op.contains, loaders))]
    is_smallest = innermost == [loop] and not loops_around(loop)
    if marks.ALONE in loop.attributes or not innermost or is_smallest:
        return False
    marks.unmark(*loop.find(scf.For))
    for op in innermost:
        op.attributes |= {marks.MARK: UNIT, marks.ALONE: UNIT}
    return True


def _may_overlap_trips(loop: scf.For) -> bool:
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


def _hoist_descriptors(loop: scf.For) -> None:
    for op in loop.find(tt.MakeDescriptor):
        if not any(loop.contains(value) for value in free_values(op)):
            op.move_before(loop)


def foreign_synchronization(loop: Op) -> Op | None:
    kinds = ttng.BarrierOp | ttng.TmaLoad | ttng.Commit | ttng.WarpGroupDotWait | ttg.AsyncCopy
    for op in loop.walk():
        if isinstance(op, kinds | ttg.WarpSpecialize | lc.Scope) or getattr(op, "is_async", False):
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
    if op := foreign_synchronization(loop):
        raise Declined(op, f"it is already pipelined or specialized: it holds '{op.name}'")
