"""`--store-directly`."""

from __future__ import annotations

from dataclasses import dataclass

from layoutc.dialects import ttg
from layoutc.dialects.scope_plan import plan_of
from layoutc.passmanager import option
from layoutc.rewrite.direct_stores import store_unconverted

from ..kernel import Kernel
from ..plan_specialization.options import SHARED_HELP
from ..plan_specialization.stores import storable_from_registers
from ..step import Step
from ..step_order import Form


@dataclass(frozen=True)
class StoreDirectly(Step[ttg.WarpSpecialize], name="store-directly"):
    """Stores 32-bit results through pointers in the dot's own layout, to leave room for the rings.

    Triton would first send the tile through shared memory, to make the stores wider. So
    ```mlir
    %wide = ttg.convert_layout %sum : tensor<128x256xf32, #mma> -> tensor<128x256xf32, #blocked>
    tt.store %pointers, %wide : tensor<128x256x!tt.ptr<f32>, #blocked>
    ```
    becomes, under `direct_stores = true`, with the addresses computed anew,
    ```mlir
    tt.store %recomputed, %sum : tensor<128x256x!tt.ptr<f32>, #mma>
    ```
    """

    takes = Form.SPLIT
    is_hopper_only = True
    shared_bytes: int | None = option(None, SHARED_HELP, minimum=0)

    def rewrite(self, kernel: Kernel, scope: ttg.WarpSpecialize) -> None:
        for store in storable_from_registers(scope) if plan_of(scope).direct_stores else ():
            store_unconverted(store, kernel.version)
            message = "the tile is stored from its registers, to leave room for the rings"
            kernel.remarks.applied(store, message)
