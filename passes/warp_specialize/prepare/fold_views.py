"""Keeps MMA operands out of registers wherever their layouts allow."""

from __future__ import annotations

from dataclasses import dataclass

from layoutc.analysis.prefetchable_loads import movable_ops
from layoutc.dialects import lc
from layoutc.dialects.interfaces import buffer_operands

from ...mma_operands import read_in_place
from ..kernel import Kernel
from ..step import Step
from ..step_order import Form
from .carried_buffers import carry_contents


@dataclass(frozen=True)
class FoldViews(Step[lc.Scope], name="fold-views"):
    """Lets MMAs read loaded tiles in place, through any chain of reshapes and transposes.

    ```mlir
    %tile = tt.descriptor_load ... -> tensor<2x64x64xf16>
    %flat = tt.reshape %tile
    %a = ttg.local_alloc %flat
    ```
    becomes
    ```mlir
    %tile = tt.descriptor_load ... -> tensor<2x64x64xf16>
    %buffer = ttg.local_alloc %tile
    %a = ttg.memdesc_reshape %buffer
    ```
    """

    takes = Form.SEQUENTIAL

    def rewrite(self, kernel: Kernel, scope: lc.Scope) -> None:
        fold_views(kernel, scope)


def fold_views(kernel: Kernel, scope: lc.Scope) -> None:
    carry_contents(scope)
    for op in movable_ops(scope):
        for operand in buffer_operands(op):
            read_in_place(kernel.module, op, operand, kernel.remarks)
