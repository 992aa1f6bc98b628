"""Moves an op up within its block, together with the arithmetic that it needs."""

from __future__ import annotations

from layoutc.ir import Effects, Op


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
