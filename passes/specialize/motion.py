"""Moves an op earlier, together with the arithmetic that it needs."""

from __future__ import annotations

from layoutc.ir import Effects, Op


def what_must_move(op: Op, anchor: Op, order: dict[Op, int]) -> list[Op] | None:
    """The ops to put before `anchor`, in order, so that `op` can stand there; None if it cannot."""
    moved, pending = {op}, [op]
    while pending:
        for value in pending.pop().operands:
            source = value.op
            if source is None and anchor.contains(value):
                return None
            if source is None or source in moved or order.get(source, -1) < order[anchor]:
                continue
            # Integer division traps on zero, so nothing leaves the branch that guards it.
            guarded = source.block is not anchor.block and source.parent is not anchor
            if source.effects is not Effects.NONE or source.regions or guarded:
                return None
            moved.add(source)
            pending.append(source)
    return sorted(moved, key=order.__getitem__)


def hoist_before(op: Op, anchor: Op, order: dict[Op, int]) -> bool:
    """`order` numbers the ops as they stood in the text; those that move get the anchor's number."""
    ops = what_must_move(op, anchor, order)
    for moved in ops or ():
        moved.move_before(anchor)
        order[moved] = order[anchor]
    return ops is not None
