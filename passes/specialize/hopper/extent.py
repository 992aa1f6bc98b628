"""Extends a scope over the code before and after it, to the end of the kernel."""

from __future__ import annotations

from collections.abc import Callable

from layoutc.analysis.dataflow import free_values
from layoutc.analysis.effects import GlobalAccesses, writes_global
from layoutc.dialects import lc, scf, tt
from layoutc.ir import AnyValue, Op
from layoutc.ir.types import BufferType, TensorType

from .. import marks
from ..fetching import held_back, tile_loads
from ..operands import fold_views
from ..scopes import foreign_synchronization
from ..stage import Kernel


def is_scalar(op: Op) -> bool:
    values = (value for inner in op.walk() for value in (*inner.operands, *inner.results))
    return not any(isinstance(value.type, TensorType | BufferType) for value in values)


def ops_to_take_in(scope: lc.Scope, may_stay: Callable[[Op], bool]) -> list[Op] | None:
    """The ops of the scope's block, itself included, that go inside. None if loads would suffer."""
    block = scope.block
    assert block is not None
    if not isinstance(block.terminator, tt.Return) or block.terminator.operands:
        return None
    inside: dict[Op | None, None] = {}
    has_written = False
    for op in list(block)[:-1]:
        is_free = not any(value.op in inside for value in free_values(op))
        if op is not scope and is_free and is_scalar(op) and may_stay(op):
            continue
        if op is not scope and foreign_synchronization(op):
            return None
        # Only within a marked loop may two arguments be taken not to overlap.
        if has_written and (isinstance(op, tt.Load | tt.DescriptorRead) or tile_loads(op)):
            return None
        has_written |= writes_global(op)
        inside[op] = None
    ops = [op for op in inside if op is not None]
    return ops if _loads_stay_free(scope, ops) else None


def _loads_stay_free(scope: lc.Scope, ops: list[Op]) -> bool:
    covered = [inner for op in ops for inner in op.walk()]
    if any(isinstance(op, tt.MakeDescriptor) for op in covered):
        return False
    accesses = GlobalAccesses(covered, scope.disjoint)
    return not any(held_back(load, scope, accesses) for load in tile_loads(scope))


def take_in(kernel: Kernel, scope: lc.Scope, ops: list[Op]) -> None:
    """`ops` comes from `ops_to_take_in`. What is not among them ends up before the scope."""
    block, body = scope.block, scope.body
    assert block is not None
    yielded: list[AnyValue] = list(body.terminator.operands)
    for result, value in zip(scope.results, yielded, strict=True):
        result.replace_uses(value)
    scope.drop_results(range(len(yielded)))
    anchor = body.first
    for op in ops:
        if op is scope:
            anchor = body.terminator
        else:
            body.insert(op, anchor)
    scope.move_before(block.terminator)
    marks.unmark(*scope.find(scf.For))
    marks.keep_pipeliner_out(scope)
    fold_views(kernel, scope)
