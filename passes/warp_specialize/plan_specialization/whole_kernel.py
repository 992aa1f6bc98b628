"""Whether a scope can cover the code before and after it too, and the branches around it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from itertools import takewhile

from layoutc.analysis.dataflow import free_values
from layoutc.analysis.dependences import Dependences
from layoutc.analysis.effects import accesses_in, writes_global
from layoutc.analysis.prefetchable_loads import held_back, tile_loads
from layoutc.analysis.views import chains_from
from layoutc.dialects import lc, scf, tt, ttg
from layoutc.dialects.interfaces import LoadOp, LoopOp
from layoutc.ir import Block, BufferType, Op, TensorType

from .. import marks
from ..kernel import Kernel
from .extents import foreign_synchronization


def is_scalar(op: Op) -> bool:
    values = (value for inner in op.walk() for value in (*inner.operands, *inner.results))
    return not any(isinstance(value.type, TensorType | BufferType) for value in values)


def blocks_around(scope: lc.Scope) -> list[Block]:
    """From its own outward, as far as only branches hold it."""
    branches = takewhile(lambda outer: isinstance(outer, scf.If), scope.ancestors())
    return [op.block for op in (scope, *branches) if op.block]


def block_to_the_end(kernel: Kernel, scope: lc.Scope) -> Block | None:
    """The innermost one that ends the kernel, and holds its specialized loops and their operands.

    A branch around that block stays outside, so a program that returns early starts no worker.
    """
    function = kernel.function
    loops = [*marks.marked_loops(function), *function.find(lc.Scope)]
    ends = [b for b in blocks_around(scope) if _ends_kernel(b) and _holds(b, loops)]
    operands = [op for op in function.walk() if isinstance(op, LoadOp) and chains_from(op.result)]
    return next((block for block in ends if _holds(block, operands)), ends[0] if ends else None)


def _holds(block: Block, ops: Iterable[Op]) -> bool:
    return all(op.ancestor_in(block) for op in ops)


def _ends_kernel(block: Block) -> bool:
    end, owner = block.terminator, block.op
    if isinstance(owner, scf.If) and owner.block:
        return (
            not end.operands and owner.next is owner.block.terminator and _ends_kernel(owner.block)
        )
    return isinstance(end, tt.Return) and not end.operands


def ops_to_take_in(
    scope: lc.Scope, span: list[Op], may_stay: Callable[[Op], bool]
) -> list[Op] | None:
    """Those that go inside, of a run of ops that holds the scope. None if loads would suffer."""
    inside: dict[Op | None, None] = {}
    # Scratch memory lies at the same address for all of a program's tiles.
    for op in (op for op in span if not isinstance(op, ttg.GlobalScratchAlloc)):
        is_free = not any(value.op in inside for value in free_values(op))
        if not (is_free and is_scalar(op) and may_stay(op)) or op.find(lc.Scope):
            inside[op] = None
    ops = [op for op in inside if op is not None]
    if any(foreign_synchronization(op) for op in ops if op is not scope):
        return None
    # What the scope assumes of its loops would come to hold of these too.
    loops = (loop for op in ops for loop in op.walk() if isinstance(loop, LoopOp))
    others = (loop for loop in loops if not scope.contains(loop))
    if scope.disjoint and any(len(accesses_in(o)) > 1 and writes_global(o) for o in others):
        return None
    return ops if _reads_come_first(scope, span) and _loads_stay_free(scope, ops) else None


def _reads_come_first(scope: lc.Scope, span: list[Op]) -> bool:
    """Only within a marked loop may two arguments be taken not to overlap.

    So around it, every load must come before anything is written, whichever way the branches go.
    """
    late: list[Op] = []

    def has_written_after(ops: Iterable[Op], has_written: bool) -> bool:
        for op in ops:
            if isinstance(op, scf.If):
                arms = [has_written_after(arm, has_written) for arm in op.blocks]
                has_written = any(arms)
                continue
            # A loop writes from its start on, since the next trip's loads follow this one's stores.
            writes = writes_global(op)
            if has_written or (writes and op is not scope):
                late.extend(inner for inner in op.walk() if isinstance(inner, LoadOp))
            has_written |= writes
        return has_written

    has_written_after(span, False)
    return not late


def _loads_stay_free(scope: lc.Scope, ops: list[Op]) -> bool:
    covered = [inner for op in ops for inner in op.walk()]
    dependences = Dependences.within(scope, covered)
    loads = (load for op in covered if isinstance(op, lc.Scope) for load in tile_loads(op))
    return not any(held_back(load, dependences) for load in loads)
