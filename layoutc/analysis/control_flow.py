"""Which ops of a function may run before which, and where a value can be used."""

from __future__ import annotations

from layoutc.analysis.slices import reachable
from layoutc.dialects import scf
from layoutc.dialects.interfaces import LoopOp
from layoutc.ir import AnyValue, Block, Op
from layoutc.ir.dominance import dominator_tree


def may_run_before(first: Op, second: Op) -> bool:
    """Whether one program can come to `second` after `first`."""
    around = set(second.ancestors())
    shared = [op for op in first.ancestors() if op in around]
    if any(isinstance(op, LoopOp) for op in shared):
        return True
    mine, theirs = (
        next(o for o in (op, *op.ancestors()) if o.parent is shared[0]) for op in (first, second)
    )
    assert mine.block is not None and theirs.block is not None
    if theirs.block in reachable(_successors(mine.block), _successors):
        return True
    if mine.block is theirs.block:
        return precedes(mine, theirs)
    return mine.block.region is not theirs.block.region and not isinstance(shared[0], scf.If)


def is_available_at(value: AnyValue, op: Op) -> bool:
    """Whether the op could take the value as an operand."""
    block = value.block
    if holder := op.ancestor_in(block):
        return value.op is None or precedes(value.op, holder)
    assert block.region is not None
    blocks = block.region.blocks
    if len(blocks) == 1:
        return False
    tree = dominator_tree(blocks[0])
    return any(map(op.ancestor_in, reachable([block], lambda each: tree.get(each, ()))))


def _successors(block: Block) -> tuple[Block, ...]:
    return block.terminator.successors


def precedes(first: Op, second: Op) -> bool:
    """Whether `second` stands later in the same block."""
    op = first.next
    while op is not None and op is not second:
        op = op.next
    return op is second
