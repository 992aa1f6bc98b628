"""`--store-directly`."""

from __future__ import annotations

from dataclasses import dataclass

from layoutc.dialects import tt, ttg
from layoutc.dialects.scope_plan import plan_of
from layoutc.ir import Builder
from layoutc.layouts import RegisterEncoding
from layoutc.passmanager import option
from layoutc.rewrite.dead_code import erase_unused
from layoutc.rewrite.recompute_in_layout import Relayout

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
            _store_directly(store)
            message = "the tile is stored from its registers, to leave room for the rings"
            kernel.remarks.applied(store, message)


def _store_directly(store: tt.Store) -> None:
    conversion, old = store.value.op, store.operands
    assert isinstance(conversion, ttg.ConvertLayout)
    tile = conversion.source
    assert isinstance(tile.type.encoding, RegisterEncoding)
    moved = Relayout(is_recomputed=bool, builder=Builder.before(store))
    store.set_operands(
        [tile if v is store.value else moved.get(v, tile.type.encoding) for v in old]
    )
    erase_unused(value.op for value in old)
