"""`--band-rescaling`."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from layoutc.analysis.dataflow import is_tensor
from layoutc.analysis.effects import is_removable
from layoutc.analysis.resources.registers import registers_of
from layoutc.analysis.slices import postorder
from layoutc.dialects import arith, lc, tt, ttg, ttng
from layoutc.dialects.lc import RESCALE, channels_of
from layoutc.heuristics import BAND_REGISTERS
from layoutc.ir import AnyValue, BufferType, Builder, Op, TensorType
from layoutc.ir.attributes import Dense, Integer
from layoutc.ir.types import I32
from layoutc.layouts import Linear, LinearLayout, TensorMemory
from layoutc.rewrite.dead_code import erase_unused
from layoutc.rewrite.relayout import retype
from layoutc.rewrite.split_columns import most_pieces
from layoutc.target import TRITON_3_9, TritonVersion

from ..kernel import Kernel
from ..step import Step
from ..step_order import Form, scopes_in
from .register_worker import has_a_row_a_lane


@dataclass(frozen=True)
class BandRescaling(Step[ttg.WarpSpecialize], name="band-rescaling"):
    """Rescales a wide accumulator in bands of columns, so that its worker needs few registers.

    ```mlir
    %old = ttng.tmem_load %sum : ... -> tensor<128x128xf32>
    %new = arith.mulf %old, %decay
    ttng.tmem_store %new, %sum, %true
    ```
    becomes, for the columns from 0 and again for those from 64,
    ```mlir
    %band = ttng.tmem_subslice %sum {offset = 0 : i32}
    %old = ttng.tmem_load %band : ... -> tensor<128x64xf32>
    %new = arith.mulf %old, %decay
    ttng.tmem_store %new, %band, %true
    ```
    """

    takes = Form.SPLIT

    def is_for(self, kernel: Kernel) -> bool:
        return not kernel.is_hopper and any(map(_rescaling_stores, scopes_in(kernel.function)))

    def has_work(self, kernel: Kernel, scope: Op) -> bool:
        return any(
            _band_count(store, scope, kernel.version) > 1 for store in _rescaling_stores(scope)
        )

    def rewrite(self, kernel: Kernel, scope: ttg.WarpSpecialize) -> None:
        for store in _rescaling_stores(scope):
            if (count := _band_count(store, scope, kernel.version)) > 1:
                kernel.remarks.applied(store, f"the accumulator is written in {count} bands")
                for index in range(count):
                    _Band(store, index, count, kernel.version).write()
                source = store.source.op
                store.erase()
                erase_unused([source])


def _rescaling_stores(scope: Op) -> list[ttng.TmemStore]:
    if not isinstance(scope, ttg.WarpSpecialize):
        return []
    regions = zip(lc.roles_of(scope), scope.regions, strict=False)
    blocks = (region.blocks[0] for role, region in regions if RESCALE in role.split("+"))
    return [op for block in blocks for op in block.collect([]) if isinstance(op, ttng.TmemStore)]


def _tiles_of(store: ttng.TmemStore) -> list[AnyValue]:
    """What is stored, after all the tiles that it is made of element by element."""

    def inputs(tile: AnyValue) -> list[AnyValue]:
        is_made = isinstance(tile.op, arith.Elementwise)
        return list(filter(is_tensor, tile.op.operands)) if tile.op and is_made else []

    return postorder([store.source], inputs)


def _band_count(store: ttng.TmemStore, scope: Op, version: TritonVersion) -> int:
    """A band keeps each element in its thread, and is one block of tensor memory high."""
    buffer = store.destination.type
    if not has_a_row_a_lane(buffer) or buffer.element.bits != 32:
        return 1
    ops = [tile.op for tile in _tiles_of(store)]
    if not all(_has_bands(op, store.destination) for op in ops):
        return 1
    work: set[Op] = {op for op in ops if isinstance(op, arith.Elementwise | ttng.TmemLoad)}
    if not _can_move_down(work, store, scope):
        return 1
    wanted = registers_of(store.source, version) // BAND_REGISTERS
    return min(wanted, most_pieces(store.source, version))


def _has_bands(op: Op | None, buffer: AnyValue) -> bool:
    if isinstance(op, ttng.TmemLoad):
        return op.source is buffer
    if isinstance(op, tt.Broadcast):
        return op.source.type.shape[-1] == 1
    if isinstance(op, arith.Constant):
        return isinstance(op.value, Dense) and op.value.is_splat
    return isinstance(op, arith.Elementwise | tt.Splat) and len(op.results) == 1


def _can_move_down(ops: set[Op], store: Op, scope: Op) -> bool:
    """Past nothing but arithmetic, and the receipt of values through shared memory."""
    rings = (ring for ring in channels_of(scope).values() if ring.buffers)
    shared = {ring.channel for ring in rings if not ring.buffers[0].in_tensor_memory}
    op, left = store.previous, set(ops)
    while left and op is not None and not op.regions:
        receives = isinstance(op, lc.ChannelOp) and op.channel in shared
        if not (op in left or receives or is_removable(op)):
            return False
        left.discard(op)
        op = op.previous
    return not left


class _Band:
    def __init__(
        self, store: ttng.TmemStore, index: int, count: int, version: TritonVersion
    ) -> None:
        self._store, self._builder = store, Builder.before(store)
        rows, columns = store.source.type.shape
        self._shape = rows, columns // count
        self._encoding = _narrowed(store.source.type.layout(version), self._shape)
        self._buffer = self._view(index * self._shape[1], version)

    def _view(self, offset: int, version: TritonVersion) -> AnyValue:
        whole = self._store.destination.type
        type_: BufferType = replace(whole, shape=self._shape, whole=whole.whole or whole.shape)
        if version < (3, 8):
            assert isinstance(whole.encoding, TensorMemory)
            width = min(whole.encoding.block_n, self._shape[1])
            type_ = replace(type_, encoding=replace(whole.encoding, block_n=width))
        attributes = {"N" if version < TRITON_3_9 else "offset": Integer(offset, I32)}
        source = self._store.destination
        return self._builder.value(ttng.TmemSubslice, type_, source=source, attributes=attributes)

    def write(self) -> None:
        copies: dict[Any, Any] = {self._store.destination: self._buffer}
        for tile in _tiles_of(self._store):
            assert tile.op is not None and isinstance(tile.type, TensorType)
            if isinstance(tile.op, tt.Broadcast):
                column = tile.op.source
                type_ = replace(column.type, encoding=self._encoding)
                copies[column] = self._builder.value(ttg.ConvertLayout, type_, source=column)
            (band,) = self._builder.insert(tile.op.clone(copies)).results
            retype(band, TensorType(self._shape, tile.type.element, self._encoding))
        self._builder.insert(self._store.clone(copies))


def _narrowed(layout: LinearLayout, shape: tuple[int, int]) -> Linear:
    """Without the registers that hold the other bands."""
    bases = {
        name: [basis for basis in listed if basis[1] < shape[1]]
        for name, listed in layout.bases.items()
    }
    return Linear.of(LinearLayout.from_bases(bases, shape))
