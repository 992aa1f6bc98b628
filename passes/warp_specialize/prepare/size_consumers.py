"""Decides how many groups of warps multiply, going by the tile and not by `num_warps`."""

from __future__ import annotations

from dataclasses import dataclass

from layoutc.analysis.kernel import innermost_loops
from layoutc.analysis.resources import demands
from layoutc.dialects import lc, tt, ttg, ttng
from layoutc.ir import Effects, Op, TensorType
from layoutc.ir.attributes import UNIT
from layoutc.passmanager import option
from layoutc.rewrite.relayout import pins_layouts
from layoutc.target import WARP_GROUP

from .. import marks
from ..step import HopperStep, Kernel
from ..warp_counts import lay_out_kernel
from .extend_scope import ops_to_take_in, take_in

CONSUMERS_HELP = "on Hopper, 2 divides a tile's rows between two partitions, and 1 never does"
GROUP_ROWS = 64
"""The rows of one `wgmma`."""


@dataclass(frozen=True)
class SizeConsumers(HopperStep, name="size-consumers"):
    """Gives a tile that is too large for four warps eight, or plans to divide its rows.

    Two partitions with half the rows each can take turns on the tensor core, which pays where
    threads have work to do between dots.
    """

    consumers: int | None = option(None, CONSUMERS_HELP, minimum=1, maximum=2)

    def rewrite(self, kernel: Kernel) -> None:
        for scope in kernel.scopes():
            dots = scope.find(ttng.WarpGroupDot)
            if not dots or any(dot.result.type.shape[0] < 2 * GROUP_ROWS for dot in dots):
                continue
            needed = demands.peak_registers(scope, kernel.version) + demands.SPARE_REGISTERS
            is_too_large = kernel.warps == WARP_GROUP and needed > demands.CONSUMER_REGISTERS
            divides = self._wants_division(kernel, scope)
            if not (divides or is_too_large) or not _may_change_warps(kernel):
                continue
            if pinned := pins_layouts(kernel.function.walk()):
                message = f"the kernel keeps its warps, since '{pinned.name}' depends on them"
                kernel.remarks.missed(pinned, message)
            elif not (divides and _plan_division(kernel, scope)) and is_too_large:
                lay_out_kernel(kernel, 2 * WARP_GROUP)
                message = f"the tile needs {needed} registers a thread on 4 warps, so it gets 8"
                kernel.remarks.applied(scope, message)

    def _wants_division(self, kernel: Kernel, scope: lc.Scope) -> bool:
        if marks.UNDIVIDED in scope.attributes or kernel.warps > 2 * WARP_GROUP:
            return False
        if self.consumers is not None:
            return self.consumers == 2
        has_idle_time = any(map(demands.waits_for_registers, innermost_loops(scope)))
        return has_idle_time and not runs_twice_at_once(kernel, scope)


def runs_twice_at_once(kernel: Kernel, scope: lc.Scope) -> bool:
    """Whether two programs fit on a multiprocessor, so that each fills the other's gaps."""
    is_divided = marks.DIVIDE in scope.attributes
    return not is_divided and demands.fits_twice(scope, scope.stages, kernel.warps, kernel.version)


def _may_change_warps(kernel: Kernel) -> bool:
    """The number of warps is the module's, so it must hold nothing else that relies on it."""
    alone = len(kernel.module.find(tt.Func)) == 1 and not kernel.function.find(ttg.WarpSpecialize)
    takes_tensors = any(isinstance(value.type, TensorType) for value in kernel.function.arguments)
    gives_tensors = bool(kernel.function.signature.results)
    return alone and not takes_tensors and not gives_tensors


def _plan_division(kernel: Kernel, scope: lc.Scope) -> bool:
    """Each consumer does all the work on its rows, from the first load to the last store."""
    before = set()
    op: Op | None = scope
    while (op := op and op.previous) is not None:
        before.add(op)

    def may_stay(op: Op) -> bool:
        return op.effects is Effects.NONE or (op in before and isinstance(op, tt.Load))

    ops = ops_to_take_in(scope, may_stay)
    if ops is None or len(kernel.scopes()) > 1:
        return False
    if not {*marks.marked_loops(kernel.function)} <= {o for op in ops for o in op.walk()}:
        return False
    take_in(kernel, scope, ops)
    scope.attributes[marks.DIVIDE] = UNIT
    kernel.fallbacks.append(marks.UNDIVIDED)
    return True
