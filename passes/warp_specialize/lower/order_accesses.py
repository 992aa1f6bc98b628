"""Keeps a program's own global accesses in order, where other threads or partitions now make them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

from layoutc.analysis.dependences import Dependences
from layoutc.analysis.effects import writes_global
from layoutc.analysis.kernel import loops_around
from layoutc.analysis.triton_pipeliner import pipelined_loops, prefetched_loads, requested_stages
from layoutc.dialects import ttg
from layoutc.dialects.interfaces import PointerAccessOp
from layoutc.ir import Op
from layoutc.rewrite.barriers import insert_barriers

from .. import marks
from ..kernel import Kernel
from ..step import Step
from ..step_order import Form, scopes_in


@dataclass(frozen=True)
class OrderAccesses(Step[ttg.WarpSpecialize], name="order-accesses"):
    """Puts a barrier between two accesses through pointers that may overlap, if one of them writes.

    ```mlir
    tt.store %row, %x
    %y = tt.load %same
    ```
    becomes
    ```mlir
    tt.store %row, %x
    gpu.barrier
    %y = tt.load %same
    ```
    It does so throughout a specialized kernel. Triton pipelines no loop that has a barrier, so such
    a loop gets none unless its elements have gone to other threads.
    """

    takes = Form.SPLIT
    is_required = True

    def rewrite(self, kernel: Kernel, scope: ttg.WarpSpecialize) -> None:
        for block in (region.blocks[0] for region in scope.regions):
            ops = block.collect([])
            is_ordered = partial(_conflict, Dependences.within(scope, ops))
            insert_barriers([block], is_ordered, marks.loops_over_programs(ops), (), _is_by_threads)

    def run_alone(self, kernel: Kernel) -> None:
        """A function whose last marked loop has been declined has no scope, and still needs this."""
        if marks.RELAID in kernel.function.attributes and not scopes_in(kernel.function):
            self.finish(kernel)
        else:
            super().run_alone(kernel)

    def finish(self, kernel: Kernel) -> None:
        function = kernel.function
        is_relaid = marks.RELAID in function.attributes
        # The loads of a loop that is still marked could not run ahead of a barrier either.
        spared = {o for loop in marks.marked_loops(function) for o in (loop, *loops_around(loop))}
        if not spared:
            function.attributes.pop(marks.RELAID, None)
        if not is_relaid:
            loops = pipelined_loops(function, kernel.module.num_stages)
            spared.update(o for o in loops if prefetched_loads(o) or requested_stages(o))
        is_ordered = partial(_conflict, Dependences(function.walk(), disjoint=False))
        insert_barriers(function.regions[0].blocks, is_ordered, (), spared, _is_by_threads)


def _is_by_threads(op: Op) -> bool:
    """Triton's lowering of a TMA copy has a barrier of its own."""
    return isinstance(op, PointerAccessOp)


def _conflict(dependences: Dependences, first: Op, second: Op) -> bool:
    writes = writes_global(first) or writes_global(second)
    return writes and dependences.may_overlap(first, second)
