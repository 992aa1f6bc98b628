"""Whether one program on each multiprocessor is to loop over the whole grid's tiles."""

from __future__ import annotations

from dataclasses import replace

from layoutc.analysis.dataflow import merged_into
from layoutc.analysis.effects import orders_everything
from layoutc.analysis.kernel import is_only_function
from layoutc.analysis.slices import reachable
from layoutc.analysis.special_registers import why_tied_to_program
from layoutc.dialects import arith, lc, scf, tt, ttng
from layoutc.dialects.scope_plan import ScopePlan
from layoutc.ir import AnyValue, Effects, Op

from ..kernel import Kernel
from .consumers import runs_twice_at_once
from .options import for_launching_gpu
from .whole_kernel import ops_to_take_in

_MEMORY = "memory"


def choose_persistence(kernel: Kernel, scope: lc.Scope, plan: ScopePlan) -> ScopePlan:
    plan = replace(plan, options=for_launching_gpu(plan.options, kernel.module))
    is_wanted = bool(plan.options.multiprocessors) and _is_worth_it(kernel, scope, plan)
    return replace(plan, persistent=is_wanted and ops_of_one_tile(kernel, scope) is not None)


def _is_worth_it(kernel: Kernel, scope: lc.Scope, plan: ScopePlan) -> bool:
    """A multiprocessor with one program stands idle while that starts and ends."""
    if scope is not kernel.scopes[0] or not scope.find(ttng.WarpGroupDot):
        return False
    if any(map(deals_out_work, scope.find(scf.For))):
        return False
    return plan.consumers == 2 or not runs_twice_at_once(kernel, scope)


def ops_of_one_tile(kernel: Kernel, scope: lc.Scope) -> list[Op] | None:
    """What the loop over tiles would hold. None if the kernel's programs cannot become its trips."""
    function, uneven = kernel.function, uneven_axes(scope)
    if scope.parent is not function or len(function.regions[0].blocks) > 1:
        return None
    if scope is not kernel.scopes[0] or not is_only_function(function):
        return None
    if _MEMORY in uneven or len(uneven) > 1 or any(map(_knows_its_program, function.walk())):
        return None
    ops = ops_to_take_in(scope, _is_invariant)
    return None if any(orders_everything(o) for op in ops or () for o in op.walk()) else ops


def uneven_axes(scope: lc.Scope) -> set[str]:
    """Those of the grid along which programs differ in their number of dots."""
    return grid_axes_behind(_bounds(scope))


def _is_invariant(op: Op) -> bool:
    return op.effects is Effects.NONE and not isinstance(op, tt.ProgramId)


def _knows_its_program(op: Op) -> bool:
    """Whether the op may wait for another program, or asks the hardware which one it is in."""
    spins = isinstance(op, scf.While) and bool(op.find(tt.Atomic))
    return spins or isinstance(op, tt.Print) or bool(why_tied_to_program(op))


def deals_out_work(loop: scf.For) -> bool:
    """Whether the loop already shares its trips among the programs."""
    return isinstance(loop.lower.op, tt.ProgramId) or arith.known_integer(loop.step) is None


def _bounds(scope: lc.Scope) -> list[AnyValue]:
    """The values that decide how many dots a program does."""
    holders = {op for dot in scope.find(ttng.WarpGroupDot) for op in dot.ancestors()}
    loops = [op.operands[:3] for op in holders if isinstance(op, scf.For)]
    return [*sum(loops, ()), *(op.condition for op in holders if isinstance(op, scf.If))]


def grid_axes_behind(values: list[AnyValue]) -> set[str]:
    """The axes of the grid that some values depend on, and whether they depend on memory."""
    ops = [value.op for value in reachable(values, _data_and_control) if value.op]
    axes = {op.axis for op in ops if isinstance(op, tt.ProgramId)}
    return axes | {_MEMORY for op in ops if op.effects is Effects.DECLARED}


def _data_and_control(value: AnyValue) -> list[AnyValue]:
    """What a value is made from, with the bounds or the condition of the op that merges it."""
    op = value.op or value.block.op
    assert op is not None
    operands = op.operands[:3] if isinstance(op, scf.For) else op.operands
    return [*(merged_into(value) or ()), *operands]
