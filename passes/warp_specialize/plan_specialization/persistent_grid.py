"""Whether one program on each multiprocessor is to loop over the whole grid's tiles."""

from __future__ import annotations

from dataclasses import replace

from layoutc.analysis.dataflow import is_tensor
from layoutc.analysis.effects import orders_everything
from layoutc.analysis.kernel import is_only_function
from layoutc.analysis.prefetchable_loads import tile_loads
from layoutc.analysis.special_registers import why_tied_to_program
from layoutc.dialects import arith, lc, scf, tt, ttng
from layoutc.dialects.scope_plan import ScopePlan
from layoutc.ir import Effects, Op

from ..kernel import Kernel
from .consumers import runs_twice_at_once
from .options import for_launching_gpu
from .uneven_tiles import sources_of
from .whole_kernel import blocks_around, ops_to_take_in


def choose_persistence(kernel: Kernel, scope: lc.Scope, plan: ScopePlan) -> ScopePlan:
    plan = replace(plan, options=for_launching_gpu(plan.options, kernel.module))
    is_wanted = bool(plan.options.multiprocessors) and _is_worth_it(kernel, scope, plan)
    return replace(plan, persistent=is_wanted and ops_of_one_tile(kernel, scope) is not None)


def _is_worth_it(kernel: Kernel, scope: lc.Scope, plan: ScopePlan) -> bool:
    """A multiprocessor with one program stands idle while that starts and ends."""
    if scope is not kernel.scopes[0] or not scope.find(ttng.WarpGroupDot):
        return False
    if any(map(deals_out_work, scope.find(scf.For))) or _searches_for_its_tile(scope):
        return False
    return (plan.consumers or 1) > 1 or not runs_twice_at_once(kernel, scope, plan)


def ops_of_one_tile(kernel: Kernel, scope: lc.Scope) -> list[Op] | None:
    """What the loop over tiles would hold. None if the kernel's programs cannot become its trips."""
    function, block = kernel.function, blocks_around(scope)[-1]
    if block.op is not function or len(function.regions[0].blocks) > 1:
        return None
    if scope is not kernel.scopes[0] or not is_only_function(function):
        return None
    if block.terminator.operands or any(map(_knows_its_program, function.walk())):
        return None
    ops = ops_to_take_in(scope, list(block)[:-1], is_invariant)
    return None if any(orders_everything(o) for op in ops or () for o in op.walk()) else ops


def _searches_for_its_tile(scope: lc.Scope) -> bool:
    """A loader cannot repeat a search or a reduction, so it would wait for the consumer's."""
    loads = tile_loads(scope)
    holders = {op for load in loads for op in load.ancestors() if isinstance(op, scf.Structured)}
    needed = [value for op in loads for value in op.operands]
    needed += [value for op in holders for value in op.operands[:3] if not is_tensor(value)]
    ops = (value.op for value in sources_of(needed) if value.op and not scope.contains(value))
    return any(op.regions and not isinstance(op, scf.Structured) for op in ops)


def is_invariant(op: Op) -> bool:
    return op.effects is Effects.NONE and not isinstance(op, tt.ProgramId)


def _knows_its_program(op: Op) -> bool:
    """Whether the op may wait for another program, or asks the hardware which one it is in."""
    spins = isinstance(op, scf.While) and bool(op.find(tt.Atomic))
    return spins or isinstance(op, tt.Print) or bool(why_tied_to_program(op))


def deals_out_work(loop: scf.For) -> bool:
    """Whether the loop already shares its trips among the programs."""
    return isinstance(loop.lower.op, tt.ProgramId) or arith.known_integer(loop.step) is None
