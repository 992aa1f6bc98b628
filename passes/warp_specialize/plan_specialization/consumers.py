"""How many partitions multiply, and on how many warps: by the tile, and not by `num_warps`.

Two partitions with half the rows each can take turns on the tensor core, which pays where threads
have work to do between dots. Partitions that take turns over whole tiles hide each other's epilogues;
they are chosen only when asked for.
"""

from __future__ import annotations

from dataclasses import replace
from itertools import takewhile

from layoutc.analysis.cost_model import waits_for_registers
from layoutc.analysis.dataflow import is_tensor
from layoutc.analysis.kernel import innermost_loops, is_only_function
from layoutc.analysis.resources.occupancy import consumer_share, even_share, fits_twice
from layoutc.analysis.resources.registers import (
    CONSUMER_REGISTERS,
    SPARE_REGISTERS,
    instruction_registers,
    needed_registers,
)
from layoutc.analysis.views import trace
from layoutc.dialects import lc, scf, tt, ttg, ttng
from layoutc.dialects.scope_plan import MOST_CONSUMERS, ScopePlan
from layoutc.heuristics import TMA_LOADER_REGISTERS
from layoutc.ir import Effects, Op
from layoutc.rewrite.relayout import pins_layouts
from layoutc.rewrite.window_branches import window_of
from layoutc.target import WARP_GROUP, WGMMA_ROWS

from ..kernel import Declined, Kernel
from .frugal_plans import programs_to_keep
from .whole_kernel import block_to_the_end, ops_to_take_in


def report_undivided(kernel: Kernel, op: Op, reason: str, is_asked: bool) -> None:
    message = f"the rows are not divided between two partitions: {reason}"
    if is_asked:
        kernel.remarks.declined(op, f"despite consumers=2, {message}")
    else:
        kernel.remarks.missed(op, message)


def report_no_turns(kernel: Kernel, op: Op, reason: str) -> None:
    kernel.remarks.declined(op, f"the consumers do not take turns over tiles: {reason}")


def choose_consumers(kernel: Kernel, scope: lc.Scope, plan: ScopePlan) -> ScopePlan:
    asked = plan.consumers or plan.options.consumers
    is_by_tiles = (plan.split or plan.options.split) == "tiles" or asked == MOST_CONSUMERS
    plan = replace(plan, split=None)
    if not is_by_tiles or asked == 1:
        return _choose_by_rows(kernel, scope, plan, asked)
    if reason := why_not_in_turns(kernel, scope, asked or 2):
        report_no_turns(kernel, scope, reason)
        return _choose_by_rows(kernel, scope, plan, None)
    return replace(plan, consumers=asked or 2, split="tiles", warps=WARP_GROUP)


def why_not_in_turns(kernel: Kernel, scope: lc.Scope, count: int) -> str | None:
    """What keeps each of so many groups of four warps from doing whole tiles."""
    if not scope.find(ttng.WarpGroupDot):
        return "only Hopper's wgmma dots can, and the loop has none"
    warps = count * WARP_GROUP
    start = even_share(kernel.target, warps + WARP_GROUP)
    share = consumer_share(kernel.target, start, warps, WARP_GROUP, TMA_LOADER_REGISTERS)
    held = needed_registers(scope, kernel.version) - SPARE_REGISTERS
    needed = held * kernel.warps // WARP_GROUP + SPARE_REGISTERS
    if needed > share:
        return f"a whole tile needs {needed} registers a thread, and each of {count} has {share}"
    if start < (widest := instruction_registers(scope)):
        return (
            f"with {count} of them a thread starts with {start} registers, and a dot needs {widest}"
        )
    try:
        require_free_warps(kernel, scope)
    except Declined as declined:
        return declined.reason
    return None


def _choose_by_rows(
    kernel: Kernel, scope: lc.Scope, plan: ScopePlan, asked: int | None
) -> ScopePlan:
    unchanged = replace(plan, consumers=1, warps=kernel.warps)
    if reason := why_not_on_two_groups(kernel, scope):
        if asked == 2:
            report_undivided(kernel, scope, reason, is_asked=True)
        return unchanged
    divides = asked == 2 if asked else _gains_by_dividing(kernel, scope, plan)
    needed = needed_registers(scope, kernel.version)
    is_too_large = kernel.warps == WARP_GROUP and needed > CONSUMER_REGISTERS
    if not divides and not is_too_large:
        return unchanged
    try:
        require_free_warps(kernel, scope)
    except Declined as declined:
        if asked == 2:
            report_undivided(kernel, declined.op, declined.reason, is_asked=True)
        else:
            kernel.remarks.missed(declined.op, declined.reason)
        return unchanged
    if divides:
        try:
            ops_of_consumers(kernel, scope)
            return replace(plan, consumers=2, warps=WARP_GROUP)
        except Declined as declined:
            report_undivided(kernel, declined.op, declined.reason, asked == 2)
    if not is_too_large:
        return unchanged
    kernel.remarks.applied(
        scope, f"the tile needs {needed} registers a thread on 4 warps, so it gets 8"
    )
    return replace(unchanged, warps=2 * WARP_GROUP)


def _gains_by_dividing(kernel: Kernel, scope: lc.Scope, plan: ScopePlan) -> bool:
    loops = innermost_loops(scope)
    has_idle_time = any(map(waits_for_registers, loops))
    has_idle_time |= kernel.warps == 2 * WARP_GROUP and any(map(_gathers_its_rows, loops))
    return has_idle_time and not runs_twice_at_once(kernel, scope, plan)


def _gathers_its_rows(loop: scf.For) -> bool:
    """What threads have copied needs a fence in each trip, at which eight warps would stand together."""
    tiles = [trace(dot.a).tile.op for dot in loop.find(ttng.WarpGroupDot)]
    copied = [op for op in tiles if isinstance(op, tt.Load) and not window_of(op)]
    return len(tiles) == 1 and any(map(loop.contains, copied))


def runs_twice_at_once(kernel: Kernel, scope: lc.Scope, plan: ScopePlan) -> bool:
    """Whether two programs fit on a multiprocessor, so that each fills the other's gaps."""
    if programs_to_keep(plan) > 1:
        return True
    return fits_twice(kernel.target, scope, scope.stages, kernel.warps, kernel.version)


def why_not_on_two_groups(kernel: Kernel, scope: lc.Scope) -> str | None:
    """What keeps the dots from running on two groups of four warps, together or apart."""
    rows = min((dot.result.type.shape[0] for dot in scope.find(ttng.WarpGroupDot)), default=0)
    if not rows:
        return "only Hopper's wgmma dots can be, and the loop has none"
    if rows < 2 * WGMMA_ROWS:
        return f"a dot has {rows} rows, and each half needs {WGMMA_ROWS}"
    if kernel.warps > 2 * WARP_GROUP:
        return f"the kernel has {kernel.warps} warps, and the halves have {WARP_GROUP} each"
    return None


def require_free_warps(kernel: Kernel, scope: lc.Scope) -> None:
    """The number of warps is the module's, so it must hold nothing else that relies on it."""
    function, reason = kernel.function, None
    if scope is not kernel.scopes[0] or function.find(ttg.WarpSpecialize):
        reason = "another specialized loop goes by them"
    elif not is_only_function(function):
        reason = "the module's other functions go by them"
    elif any(map(is_tensor, function.arguments)) or function.signature.results:
        reason = "its caller goes by them"
    elif pinned := pins_layouts(function.walk()):
        raise Declined(pinned, f"the kernel keeps its warps, since '{pinned.name}' depends on them")
    if reason:
        raise Declined(scope, f"the kernel keeps its warps, since {reason}")


def ops_of_consumers(kernel: Kernel, scope: lc.Scope) -> list[Op]:
    """Each consumer does all the work on its rows, from the first load to the last store."""
    block = block_to_the_end(kernel, scope)
    holder = scope.ancestor_in(block) if block else None
    before = set(takewhile(lambda op: op is not holder, block or ()))

    def may_stay(op: Op) -> bool:
        return op.effects is Effects.NONE or (op in before and isinstance(op, tt.Load))

    ops = ops_to_take_in(scope, list(block)[:-1], may_stay) if block else None
    if ops is None:
        raise Declined(scope, "the code before and after the loop cannot run in two halves")
    return ops
