"""Lets a tile's TMA store finish while the next tile is computed."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from layoutc.analysis.kernel import loops_around
from layoutc.analysis.slices import all_users
from layoutc.analysis.views import tma_buffer
from layoutc.dialects import arith, tt, ttg, ttng
from layoutc.dialects.scope_plan import plan_of
from layoutc.ir import AnyValue, Block, BufferType, Builder, TensorType, Value
from layoutc.passmanager import option
from layoutc.rewrite.dead_code import erase_unused
from layoutc.rewrite.descriptors import shrink_block
from layoutc.rewrite.split_columns import split_columns
from layoutc.target import TRITON_3_9

from ..captures import capture
from ..kernel import Declined, Kernel, before_channels
from ..plan_specialization.options import SHARED_HELP
from ..plan_specialization.stores import (
    buffer_count,
    deferrable_stores,
    most_slices,
    partition_holding,
    stored_tile,
)
from ..step import Step
from ..step_order import Form


@dataclass(frozen=True)
class StageStores(Step[ttg.WarpSpecialize], name="stage-stores"):
    """Gives descriptor stores in a loop one buffer, and waits for each only before the next.

    ```mlir
    tt.descriptor_store %c[%row, %column], %tile
    ```
    becomes
    ```mlir
    ttng.async_tma_store_wait {pendings = 0 : i32}
    ttg.local_store %tile, %staged
    ttng.fence_async_shared
    ttng.async_tma_copy_local_to_global %c[%row, %column] %staged
    ```
    Triton's pipeliner would do this, but it is kept out of specialized loops. Where the plan's
    `store_slices` say so, a tile goes out in slices, through a smaller buffer.
    """

    takes = Form.SPLIT
    shared_bytes: int | None = option(None, SHARED_HELP, minimum=0)

    def rewrite(self, kernel: Kernel, scope: ttg.WarpSpecialize) -> None:
        groups = kernel.analyses.get(deferrable_stores, scope, kernel.version)
        counts = plan_of(scope).store_slices or ()
        if len(counts) != len(groups):
            raise Declined(scope, f"the plan slices {len(counts)} descriptor(s), not {len(groups)}")
        stager, slices = _Stager(kernel, scope), dict[tt.DescriptorStore, int]()
        for (descriptor, stores), count in zip(groups.items(), counts, strict=True):
            if count > 1:
                stager.shrink(descriptor, stores, count)
            slices |= dict.fromkeys(stores, count)
        if slices:
            stager.run(slices)


class _Stager:
    def __init__(self, kernel: Kernel, scope: ttg.WarpSpecialize) -> None:
        self._kernel, self._scope = kernel, scope
        self._buffers: dict[tuple[Block, BufferType, int], list[AnyValue]] = {}

    def shrink(self, descriptor: AnyValue, own: list[tt.DescriptorStore], count: int) -> None:
        """Cuts the descriptor's block, and the stores through it that are not to be staged here."""
        if count > (most := most_slices(self._kernel, descriptor)):
            raise Declined(own[0], f"the tile can be stored in at most {most} slice(s)")
        shrink_block(descriptor, -1, count)
        for store in all_users(descriptor):
            assert isinstance(store, tt.DescriptorStore)
            for builder, piece, indices in () if store in own else self._cut(store, count):
                builder.add(
                    tt.DescriptorStore, descriptor=store.descriptor, indices=indices, source=piece
                )
        message = f"the tile is stored in {count} slices, to leave room for the rings"
        self._kernel.remarks.applied(own[0], message)

    def run(self, slices: dict[tt.DescriptorStore, int]) -> None:
        scope = self._scope
        for store in filter(slices.__contains__, scope.find(tt.DescriptorStore)):
            if slices[store] > 1 or loops_around(store, scope):
                self._stage(store, slices[store])
        for block in dict.fromkeys(block for block, _, _ in self._buffers):
            Builder.at_end(block).add(ttng.TmaStoreWait, pending=0)
        for buffer in (buffer for buffers in self._buffers.values() for buffer in buffers):
            Builder.after(scope).add(ttg.LocalDealloc, buffer=buffer)
        capture(scope)

    def _cut(
        self, store: tt.DescriptorStore, count: int
    ) -> Iterator[tuple[Builder, Value[TensorType], list[AnyValue]]]:
        """Gives each piece with its indices, for the caller to store. Then erases the store."""
        builder, (*outer, column) = Builder.before(store), store.indices
        pieces: list[Any] = split_columns(builder, stored_tile(store), count, self._kernel.version)
        yield builder, pieces[0], [*outer, column]
        for index, piece in enumerate(pieces[1:], 1):
            offset = arith.constant(builder, index * piece.type.shape[-1])
            yield builder, piece, [*outer, builder.value(arith.AddI, lhs=column, rhs=offset)]
        source = store.source.op
        store.erase()
        erase_unused([source])

    def _stage(self, store: tt.DescriptorStore, count: int) -> None:
        read_only = self._kernel.version >= TRITON_3_9
        for index, (builder, piece, indices) in enumerate(self._cut(store, count)):
            buffers = self._buffers_for(store, piece.type, buffer_count(count))
            buffer = buffers[index % len(buffers)]
            builder.add(ttng.TmaStoreWait, pending=len(buffers) - 1, read_only=read_only)
            builder.add(ttg.LocalStore, source=piece, destination=buffer)
            builder.add(ttng.FenceAsyncShared, cluster=False)
            builder.add(ttng.TmaStore, descriptor=store.descriptor, indices=indices, source=buffer)

    def _buffers_for(
        self, store: tt.DescriptorStore, tile: TensorType, count: int
    ) -> list[AnyValue]:
        type_ = tma_buffer(store.descriptor.type, tile)
        assert type_ is not None
        key = partition_holding(store, self._scope), replace(type_, mutable=True), count
        if key not in self._buffers:
            builder = before_channels(self._scope)
            allocated = (builder.value(ttg.LocalAlloc, key[1], name="staged") for _ in range(count))
            self._buffers[key] = list(allocated)
        return self._buffers[key]
