"""Whether a scope can cover the code before and after it too, to the end of the kernel."""

from __future__ import annotations

from collections.abc import Callable

from layoutc.analysis.dataflow import free_values, text_order
from layoutc.analysis.dependences import Dependences
from layoutc.analysis.effects import accesses_in, writes_global
from layoutc.analysis.prefetchable_loads import held_back, tile_loads
from layoutc.dialects import lc, scf, tt
from layoutc.dialects.interfaces import LoadOp, LoopOp
from layoutc.ir import BufferType, Op, TensorType

from .extents import foreign_synchronization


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
    for op in list(block)[:-1]:
        is_free = not any(value.op in inside for value in free_values(op))
        if op is not scope and is_free and is_scalar(op) and may_stay(op):
            continue
        if op is not scope and foreign_synchronization(op):
            return None
        inside[op] = None
    ops = [op for op in inside if op is not None]
    # What the scope assumes of its loops would come to hold of these too.
    others = (
        loop for op in ops if op is not scope for loop in op.walk() if isinstance(loop, LoopOp)
    )
    if scope.disjoint and any(len(accesses_in(o)) > 1 and writes_global(o) for o in others):
        return None
    return ops if _reads_come_first(scope) and _loads_stay_free(scope, ops) else None


def _reads_come_first(scope: lc.Scope) -> bool:
    """Only within a marked loop may two arguments be taken not to overlap.

    So around it, every load must come before anything is written.
    """
    block, function = scope.block, scope.parent
    assert block is not None and function is not None
    order = text_order(function)
    steps = [step for op in block for step in ([op] if op is scope else op.walk())]
    # A loop writes from its start on, since the next trip's loads follow this one's stores.
    writes = (op for op in steps if not isinstance(op, scf.If) and writes_global(op))
    first_write = next((order[op] for op in writes), len(order))
    reads = (op for op in steps if op is scope or isinstance(op, LoadOp))
    return all(order[read] <= first_write for read in reads)


def _loads_stay_free(scope: lc.Scope, ops: list[Op]) -> bool:
    covered = [inner for op in ops for inner in op.walk()]
    dependences = Dependences.within(scope, covered)
    return not any(held_back(load, dependences) for load in tile_loads(scope))
