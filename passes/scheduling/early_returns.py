"""Turns early returns into an `scf.if` around the rest of the kernel."""

from __future__ import annotations

from typing import Any

from layoutc.dialects import cf, scf, tt
from layoutc.ir import Block, Builder, Op

from .scheduling_pass import Obstacle


def fold_early_returns(function: tt.Func, loop: Op) -> None:
    """The side of a branch that returns must not be the one with the loop."""
    region = function.regions[0]
    end = region.blocks[0]
    while isinstance(branch := end.terminator, cf.ConditionalBranch):
        sides = list(branch.successors)
        early = next((b for b in sides if _returns(b) and not loop.ancestor_in(b)), None)
        rest = next((block for block in sides if block is not early), None)
        if early is None or rest not in region.blocks[1:] or branch.if_true or branch.if_false:
            break
        builder = Builder.before(branch)
        guard = scf.If.build(builder, branch.condition)
        builder.add(tt.Return if end is region.blocks[0] else scf.Yield)
        branch.erase()
        copies: dict[Any, Any] = {}
        for op in list(early)[:-1]:  # Other branches may lead there too.
            Builder.at_end(guard.then if early is sides[0] else guard.otherwise()).insert(
                op.clone(copies)
            )
        end = guard.otherwise() if early is sides[0] else guard.then
        end.terminator.erase()
        for op in rest:
            end.insert(op)
        region.blocks.remove(rest)
    if not _returns(end):
        raise Obstacle("the kernel has branches other than early returns")
    if end is not region.blocks[0]:
        Builder.before(end.terminator).add(scf.Yield)
        end.terminator.erase()
    for op in reversed([op for block in region.blocks[1:] for op in block]):
        op.erase()
    del region.blocks[1:]


def _returns(block: Block) -> bool:
    return isinstance(block.terminator, tt.Return)
