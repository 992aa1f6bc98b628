"""`--pointers-to-descriptors`."""

from __future__ import annotations

from dataclasses import dataclass

from layoutc.analysis.affine.windows import Access, TileAccess, TileReader
from layoutc.analysis.cost_model import gains_by_tma_stores
from layoutc.analysis.dataflow import shape_of
from layoutc.analysis.kernel import target_name
from layoutc.analysis.prefetchable_loads import tile_loads
from layoutc.dialects import tt
from layoutc.ir import Module
from layoutc.passmanager import Pass, Remarks, option
from layoutc.rewrite.carried_offsets import carry_offsets
from layoutc.rewrite.dead_code import erase_dead_code
from layoutc.rewrite.elements import has_elements
from layoutc.target import FIRST_WITH_TMA, capability_of

from ..warp_specialize import marks
from .legality import Hazards
from .windows import open_windows


@dataclass(frozen=True)
class PointersToDescriptors(Pass, name="pointers-to-descriptors"):
    """Lets TMA load and store the tiles that a kernel addresses with pointers, strides and masks.

    ```mlir
    %tile = tt.load %pointers, %mask, %zeros
    ```
    becomes
    ```mlir
    %window = tt.make_tensor_descriptor %anchor, [..., %c128, %c64], [..., %stride, %c1]
    %tile = scf.if %fits {
      %0 = tt.descriptor_load %window[%far, %near, %row, %column]
      scf.yield %0
    } else {
      %0 = tt.load %pointers, %mask, %zeros
      scf.yield %0
    } {lc.window}
    ```
    `%fits` tests all that could not be proved. This pays only in front of `warp-specialize`, which
    gives the pointers back to each load that no loader takes.
    """

    marked: bool = option(False, "only the tiles that a loader could take, beside a marked loop")
    stores: bool = option(True, "stores as well as loads")
    assume_disjoint: bool = option(True, "in a marked loop, different arguments do not overlap")
    paying_stores: bool = option(False, "even without `stores`, those that are known to gain by it")

    def run(self, module: Module, remarks: Remarks) -> None:
        for function in module.find(tt.Func):
            candidates = self._candidates(function)
            accesses = [op for op in candidates if sum(n > 1 for n in shape_of(op.pointer)) > 1]
            if not accesses:
                continue
            name = target_name(function)
            if (capability_of(name) or 0 if name else module.capability) < FIRST_WITH_TMA:
                remarks.missed(function, "kept the pointers: the chip has no TMA")
                continue
            marks.forget_schedule(function)
            carry_offsets(function, (v for op in candidates for v in (op.pointer, op.mask) if v))
            self._rewrite(module, function, accesses, remarks)

    def _candidates(self, function: tt.Func) -> list[Access]:
        loops = marks.marked_loops(function)
        if self.marked and not loops:
            return []
        pays = self.paying_stores and bool(loops) and all(map(gains_by_tma_stores, loops))
        loads = tile_loads(function) if self.marked else function.find(tt.Load)
        ops = [*loads, *(function.find(tt.Store) if self.stores or pays else ())]
        return [op for op in ops if isinstance(op, Access)]

    def _rewrite(
        self, module: Module, function: tt.Func, accesses: list[Access], remarks: Remarks
    ) -> None:
        is_asked = not self.marked or any(map(marks.is_asked, marks.marked_loops(function)))
        reader = TileReader(is_bold=is_asked, has_elements=has_elements)
        hazards, tiles = Hazards(function, self.assume_disjoint), list[TileAccess]()
        for op in accesses:
            tile = hazards.why_not_by_tma(op) or reader.read(op)
            if isinstance(tile, str):
                remarks.missed(op, f"TMA cannot move this tile: {tile}")
            else:
                tiles.append(tile)
                size = "x".join(map(str, tile.block.shape))
                remarks.applied(op, f"TMA can move this {size} tile, through a window")
        if tiles:
            open_windows(function, tiles, module.version)
            erase_dead_code(function)
