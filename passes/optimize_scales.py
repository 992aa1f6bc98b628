"""`--optimize-scales`."""

from __future__ import annotations

from dataclasses import dataclass

from layoutc.dialects import ttng
from layoutc.ir import Module
from layoutc.passmanager import Pass, Remarks

from .mma_operands import read_in_place


@dataclass(frozen=True)
class OptimizeScales(Pass, name="optimize-scales"):
    """Sends block scales from shared to tensor memory by tcgen05.cp, where their layout allows.

    ```mlir
    %tile = tt.descriptor_load %scales[...]
    %turned = tt.trans %tile
    %flat = tt.reshape %turned
    %a_scale = ttng.tmem_alloc %flat
    ```
    becomes
    ```mlir
    %tile = tt.descriptor_load %scales[...]
    %buffer = ttg.local_alloc %tile
    %turned = ttg.memdesc_trans %buffer
    %a_scale = ttg.memdesc_reshape %turned
    ```
    The reshapes and transposes between a scale's load and its MMA are composed into one layout.
    If `tcgen05.cp` can read that, the MMA gets a view of the loaded buffer, however the kernel
    spelled it. A descriptor's swizzle is changed if nothing else stands in the way.
    """

    def run(self, module: Module, remarks: Remarks) -> None:
        for mma in module.find(ttng.ScaledMma):
            for operand in "a_scale", "b_scale":
                read_in_place(module, mma, operand, remarks)
