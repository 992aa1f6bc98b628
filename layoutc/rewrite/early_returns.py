"""Turns early returns into an `scf.if` around the rest of the kernel."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from typing import Any

from layoutc.dialects import cf, scf, tt
from layoutc.ir import Block, Builder, Op


def fold_early_returns(function: tt.Func, kept: Iterable[Op]) -> bool:
    """Returns whether the function is now one block. If it has other branches, nothing changes.

    A block that several branches lead to is copied, so it must not hold an op that is to be `kept`.
    """
    region = function.regions[0]
    entry, *later = region.blocks
    if not later:
        return True
    entrances = Counter(side for block in region.blocks for side in block.terminator.successors)
    shared = {block for block in later if entrances[block] > 1}
    if not all(map(_returns_or_forks, region.blocks)) or not all(map(_returns, shared)):
        return False
    if any(op.ancestor_in(block) for op in kept for block in shared):
        return False
    branch = entry.terminator
    pending: list[tuple[Op, Op]] = [(branch, Builder.after(branch).add(tt.Return))]
    for fork, end in pending:
        if isinstance(fork, cf.ConditionalBranch):
            builder = Builder.before(end)
            builder.origin = fork
            guard = scf.If.build(builder, fork.condition)
            for side, is_then in zip(fork.successors, (True, False), strict=True):
                if side.first is not side.terminator or not _returns(side):
                    arm = guard.then if is_then else guard.otherwise()
                    _fill(arm, side, side in shared)
                    pending.append((side.terminator, arm.terminator))
    for op in reversed([branch, *(op for block in later for op in block)]):
        op.erase()
    del region.blocks[1:]
    return True


def _fill(arm: Block, side: Block, is_shared: bool) -> None:
    copies: dict[Any, Any] = {}
    for op in list(side)[:-1]:
        arm.insert(op.clone(copies) if is_shared else op, arm.terminator)


def _returns(block: Block) -> bool:
    return isinstance(block.terminator, tt.Return) and not block.terminator.operands


def _returns_or_forks(block: Block) -> bool:
    end = block.terminator
    is_fork = isinstance(end, cf.ConditionalBranch) and not end.if_true and not end.if_false
    return is_fork or _returns(block)
