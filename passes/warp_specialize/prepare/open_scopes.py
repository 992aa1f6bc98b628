"""Chooses the code that each `ttg.warp_specialize` will cover."""

from __future__ import annotations

from dataclasses import dataclass

from layoutc.analysis.dataflow import free_values
from layoutc.analysis.dependences import Dependences
from layoutc.analysis.effects import writes_global
from layoutc.analysis.kernel import inherited, loops_around
from layoutc.analysis.prefetchable_loads import held_back, tile_loads
from layoutc.analysis.triton_pipeliner import pipelined_loops, requested_stages
from layoutc.dialects import arith, lc, scf, tt, ttg, ttng
from layoutc.ir import Block, Builder, Module, Op, Region
from layoutc.ir.attributes import UNIT, integer_value
from layoutc.passmanager import option
from layoutc.target import WARP_GROUP

from .. import marks
from ..step import Declined, Kernel, Step

NUM_STAGES_HELP = (
    "the depth of the rings (default: the loop's num_stages, else the kernel's, else 3)"
)
DISJOINT_HELP = "take different pointer and descriptor arguments not to overlap"


@dataclass(frozen=True)
class OpenScopes(Step, name="open-scopes"):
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
            extent = Extent(
                kernel.module, marks.UNASKED not in loops[0].attributes, self.assume_disjoint
            )
            if extent.narrow(loops[0]):
                continue
            retries = {key: UNIT for key in marks.RETRIES if key in loops[0].attributes}
            self._open(kernel, extent.widen(loops[0]), extent).attributes |= retries
            if self.first_only:
                return

    def _open(self, kernel: Kernel, loop: scf.For, extent: Extent) -> lc.Scope:
        stages = self.num_stages or requested_stages(loop)
        body = Block()
        scope = Builder.before(loop).add(
            lc.Scope,
            *scf.types_of(loop.results),
            regions=[Region(body)],
            stages=max(1, kernel.module.num_stages if stages is None else stages),
        )
        if not extent.is_disjoint:
            scope.disjoint = False
        for pipelined in extent.pipelined_loops(loop):
            pipelined.attributes[lc.PIPELINED] = UNIT
        for inner, outer in zip(loop.results, scope.results, strict=True):
            outer.name = inner.name
            inner.replace_uses(outer)
        body.insert(loop)
        Builder.after(loop).add(lc.Yield, values=loop.results)
        marks.unmark(*scope.find(scf.For))
        marks.forget_schedule(scope)
        marks.keep_pipeliner_out(scope)
        return scope


@dataclass(frozen=True)
class Extent:
    """Finds the loop that a marked one's scope should cover, under what may be assumed of it."""

    module: Module
    is_asked: bool
    may_assume: bool = True

    @property
    def is_disjoint(self) -> bool:
        return self.is_asked and self.may_assume

    def pipelined_loops(self, loop: scf.For) -> list[scf.For]:
        return pipelined_loops(loop, self.module.num_stages) if self.may_assume else []

    def blocked(self, loop: scf.For) -> set[Op]:
        dependences = Dependences(loop.walk(), self.is_disjoint, self.pipelined_loops(loop))
        return {load for load in tile_loads(loop) if held_back(load, loop, dependences)}

    def narrow(self, loop: scf.For) -> bool:
        """Hands the mark to the inner loops, if loads can run ahead there that cannot here."""
        _hoist_descriptors(loop)
        blocked = self.blocked(loop)
        inner = [op for op in _loops_directly_in(loop) if tile_loads(op)]
        out_of_reach = (
            isinstance(outer, scf.While) and loop.contains(outer)
            for op in inner
            for outer in op.ancestors()
        )
        gains = ((set(tile_loads(op)) & blocked) - self.blocked(op) for op in inner)
        if not any(gains) and not any(out_of_reach):
            return False
        del loop.attributes[marks.MARK]
        for op in inner:
            op.attributes[marks.MARK] = UNIT
        return True

    def widen(self, loop: scf.For) -> scf.For:
        loads, blocked = set(tile_loads(loop)), self.blocked(loop)
        for outer in [] if marks.ALONE in loop.attributes else list(loop.ancestors()):
            if isinstance(outer, scf.If):
                continue
            if not isinstance(outer, scf.For) or foreign_synchronization(outer):
                break
            if self.blocked(outer) & loads != blocked:
                break
            if self.is_disjoint and not _inherits_promise(outer):
                break
            loop = outer
        return loop


def mark_innermost(loop: scf.For) -> bool:
    """Asks for the smallest scopes instead of this loop's. False if it had one of those already."""
    loaders = [op for op in loop.find(scf.For) if tile_loads(op)]
    innermost = [op for op in loaders if not any(map(op.contains, loaders))]
    is_smallest = innermost == [loop] and not loops_around(loop)
    if marks.ALONE in loop.attributes or not innermost or is_smallest:
        return False
    keys = [marks.MARK, marks.ALONE] + [marks.UNASKED] * (marks.UNASKED in loop.attributes)
    marks.unmark(*loop.find(scf.For))
    for op in innermost:
        op.attributes |= dict.fromkeys(keys, UNIT)
    return True


def _inherits_promise(loop: scf.For) -> bool:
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
