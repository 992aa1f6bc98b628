"""Puts a barrier between accesses to global memory that different threads may make.

Triton gives an element to the same thread in two accesses of one shape, so a kernel may store a row
and read it back with no barrier. That no longer holds once a rewrite has dealt the elements anew.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass, field

from layoutc.analysis.effects import global_address
from layoutc.dialects import builtin, scf, ttg
from layoutc.dialects.interfaces import LoopOp
from layoutc.ir import Block, Builder, Op

_ALL_THREADS_MEET = builtin.Barrier | ttg.Barrier | ttg.WarpSpecialize


def insert_barriers(
    blocks: Iterable[Block],
    is_ordered: Callable[[Op, Op], bool],
    unordered: Container[Op] = (),
    spared: Container[Op] = (),
    is_access: Callable[[Op], object] = global_address,
) -> list[Op]:
    """Returns the barriers, each as late as it can be without entering a loop for nothing.

    `is_ordered` takes an earlier and a later access. The trips of `unordered` loops have no order,
    and `spared` loops get no barrier inside.
    """
    placer = _Placer(is_ordered, unordered, spared, is_access)
    pending: list[Op] = []
    for block in blocks:  # Triton branches between a function's blocks only forward.
        pending += placer.run(block, pending)
    return placer.barriers


@dataclass
class _Placer:
    is_ordered: Callable[[Op, Op], bool]
    unordered: Container[Op]
    spared: Container[Op]
    is_access: Callable[[Op], object]
    barriers: list[Op] = field(default_factory=list)

    def run(self, block: Block, pending: list[Op]) -> list[Op]:
        """Takes and returns the accesses that no barrier has followed."""
        for op in block:
            if isinstance(op, _ALL_THREADS_MEET):
                pending = []
            elif isinstance(op, scf.If):
                ends = [self.run(branch, pending) for branch in op.blocks] + [pending]
                pending = list(dict.fromkeys(ends[0] + ends[1]))
            elif later := list(filter(self.is_access, op.walk())):
                if any(self.is_ordered(first, second) for first in pending for second in later):
                    self.barriers.append(Builder.before(op).add(builtin.Barrier))
                    pending = []
                enters = isinstance(op, LoopOp) and op not in self.spared
                pending = pending + (self._loop(op) if enters else later)
        return pending

    def _loop(self, loop: Op) -> list[Op]:
        """The second round sees what one trip leaves for the next."""
        pending: list[Op] = []
        left: list[Op] = []
        for _ in range(1 if loop in self.unordered else 2):
            for region in loop.regions:
                pending = self.run(region.blocks[0], pending)
                left += pending
        return list(dict.fromkeys(left))
