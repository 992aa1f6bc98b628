"""`--optimize-swizzles`."""

from __future__ import annotations

from dataclasses import dataclass

from layoutc.analysis.buffer_swizzles import buffers_in
from layoutc.dialects import tt, ttg
from layoutc.ir import Module
from layoutc.passmanager import Pass, Remarks
from layoutc.rewrite.swizzles import relay, swizzle

_NO_BETTER = "of the layouts that its copies and views allow, none was found that costs less"


@dataclass(frozen=True)
class OptimizeSwizzles(Pass, name="optimize-swizzles"):
    """Gives each buffer that only threads touch the layout with the fewest bank conflicts.

    ```mlir
    #shared = #ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [1, 0]}>
    %tile = ttg.local_alloc %by_rows : (...) -> !ttg.memdesc<32x32xf32, #shared, #smem>
    %by_columns = ttg.local_load %tile
    ```
    becomes, if each thread has four adjacent elements of a row on both sides,
    ```mlir
    #shared = #ttg.swizzled_shared<{vec = 4, perPhase = 1, maxPhase = 8, order = [1, 0]}>
    ```
    The buffer's views change with it. One that TMA or the tensor core uses keeps its layout.
    Where threads only carry a tile from one buffer to another, their own layout is chosen too.
    """

    takes_finished = True
    needs_op = ttg.LocalLoad.name

    def run(self, module: Module, remarks: Remarks) -> None:
        for load in module.find(ttg.LocalLoad):
            if gain := relay(load, module.version):
                remarks.applied(load, gain)
        for function in module.find(tt.Func):
            for buffer in buffers_in(function, module.version):
                if gain := swizzle(buffer):
                    remarks.applied(buffer.alloc, gain)
                if buffer.has_conflicts:
                    reason = buffer.obstacle or _NO_BETTER
                    remarks.missed(buffer.alloc, f"a buffer still has bank conflicts: {reason}")
