"""Moves ops: up or down within their block, or out of the op that holds them."""

from __future__ import annotations

from collections.abc import Iterable

from layoutc.dialects import scf
from layoutc.ir import Block, Effects, Op


def hoist_after(op: Op, anchor: Op) -> bool:
    """Moves `op` up to `anchor`, unless it depends on something between them that is not pure."""
    moving, needed = [op], set(op.operands)
    between = op.previous
    while between is not anchor:
        assert between is not None
        if not needed.isdisjoint(between.results):
            if between.effects is not Effects.NONE or between.regions:
                return False
            moving.append(between)
            needed.update(between.operands)
        between = between.previous
    for moved in moving:
        moved.move_after(anchor)
    return True


def sink(op: Op) -> None:
    """Moves a pure op down to the first op of its block that needs it."""
    assert op.block is not None
    holders = {user.ancestor_in(op.block) for result in op.results for user in result.uses}
    later = op.next
    while later is not None and later not in holders:
        later = later.next
    if later is not None:
        op.move_before(later)


def hoist_invariants(ops: Iterable[Op]) -> None:
    """Moves pure ops that cannot trap out of each loop and branch that defines nothing they take."""
    for op in ops:
        while isinstance(outer := op.parent, scf.For | scf.If):
            if any(map(outer.contains, op.operands)):
                break
            op.move_before(outer)


def hoist_between(start: Op | None, end: Op) -> None:
    """`hoist_invariants` for the ops after `start`, or from the top of the block, up to `end`."""
    ops, op = [], end.previous
    while op is not start and op is not None:
        ops.append(op)
        op = op.previous
    hoist_invariants(reversed(ops))


def inline(block: Block, op: Op) -> None:
    """Replaces an op with the contents of one of its blocks."""
    *ops, end = block
    for inner in ops:
        inner.move_before(op)
    op.replace_with(*end.operands)
