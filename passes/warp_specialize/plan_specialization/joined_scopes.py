"""Whether a function's scopes become one, so that one loader runs on from loop to loop."""

from __future__ import annotations

from dataclasses import replace

from layoutc.analysis.kernel import loops_around
from layoutc.analysis.prefetchable_loads import tile_loads
from layoutc.analysis.resources.loop_buffers import slot_bytes
from layoutc.dialects import lc
from layoutc.dialects.scope_plan import ScopePlan, plan_of
from layoutc.ir import BufferType, Effects, Op

from .. import marks
from ..kernel import Kernel
from .whole_kernel import blocks_around, ops_to_take_in


def choose_joining(kernel: Kernel, scope: lc.Scope, plan: ScopePlan) -> ScopePlan:
    """The first scope's plan decides for all."""
    if scope is not kernel.scopes[0] or len(kernel.scopes) == 1:
        return plan
    is_wanted = plan.options.join_scopes is not False and _share_their_rings(kernel)
    return replace(plan, joined=is_wanted and ops_of_all_scopes(kernel, scope) is not None)


def _share_their_rings(kernel: Kernel) -> bool:
    """Scopes that are apart use the same memory in turn. Joined, they must need no more."""
    loads = [
        [load for load in tile_loads(scope) if loops_around(load, scope)] for scope in kernel.scopes
    ]
    return slot_bytes(load for each in loads for load in each) == max(map(slot_bytes, loads))


def ops_of_all_scopes(kernel: Kernel, scope: lc.Scope) -> list[Op] | None:
    """From the first scope to the last, with the branches around them. None if they cannot be one."""
    scopes = kernel.function.find(lc.Scope)
    terms = {(each.stages, each.disjoint, plan_of(each).options.match) for each in scopes}
    if scope is not scopes[0] or len(terms) > 1 or marks.marked_loops(kernel.function):
        return None
    common = set.intersection(*(set(blocks_around(each)) for each in scopes))
    block = next((block for block in blocks_around(scope) if block in common), None)
    if block is None:
        return None
    all_ops: list[Op | None] = list(block)
    first, last = (all_ops.index(each.ancestor_in(block)) for each in (scope, scopes[-1]))
    ops = ops_to_take_in(
        scope, list(block)[first : last + 1], lambda op: op.effects is Effects.NONE
    )
    inside = {inner for op in ops or () for inner in op.walk()}
    buffers = (v for op in ops or () for v in op.results if isinstance(v.type, BufferType))
    return ops if all(inside.issuperset(buffer.uses) for buffer in buffers) else None
