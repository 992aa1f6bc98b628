"""Lets a tile's TMA store finish while the next tile is computed."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from layoutc.analysis.dataflow import outermost
from layoutc.analysis.dependences import Dependences
from layoutc.analysis.effects import GlobalAccesses
from layoutc.analysis.kernel import loops_around
from layoutc.analysis.resources.memory import Memory
from layoutc.analysis.slices import all_users
from layoutc.analysis.views import tma_buffer
from layoutc.dialects import arith, tt, ttg, ttng
from layoutc.ir import AnyValue, Block, BufferType, Builder, TensorType, Value
from layoutc.layouts import NvmmaShared
from layoutc.passmanager import option
from layoutc.rewrite.dead_code import erase_unused
from layoutc.rewrite.descriptors import shrink_block, why_fixed
from layoutc.rewrite.split_columns import most_pieces, split_columns
from layoutc.target import TRITON_3_9

from ..captures import capture
from ..step import Kernel, Step, before_channels
from .fit_rings import SHARED_HELP

_MOST_PIECES = 8


@dataclass(frozen=True)
class StageStores(Step, name="stage-stores"):
    """Gives descriptor stores in a loop one buffer, and waits for each only before the next.

    Triton's pipeliner would do this, but it is kept out of specialized loops. If whole tiles leave
    too little room for the rings, they go out in slices.
    """

    shared_bytes: int | None = option(None, SHARED_HELP, minimum=0)

    def rewrite(self, kernel: Kernel) -> None:
        for scope in kernel.split_scopes():
            if all(op.ordering == "relaxed" for op in scope.find(tt.Atomic)):
                _Stager(kernel, scope).run(kernel.shared_memory(self.shared_bytes))


def _tile(store: tt.DescriptorStore) -> AnyValue:
    source = store.source.op
    return source.source if isinstance(source, ttg.ConvertLayout) else store.source


def _shape(tile: AnyValue) -> tuple[int, ...]:
    assert isinstance(tile.type, TensorType)
    return tile.type.shape


class _Stager:
    def __init__(self, kernel: Kernel, scope: ttg.WarpSpecialize) -> None:
        self._kernel, self._scope = kernel, scope
        blocks = (region.blocks[0] for region in scope.regions)
        self._dependences = {
            block: Dependences.within(scope, block.collect([])) for block in blocks
        }
        self._buffers: dict[tuple[Block, BufferType, int], list[AnyValue]] = {}

    def run(self, memory: Memory) -> None:
        scope = self._scope
        accesses = GlobalAccesses(scope.walk())
        stores = [op for op in scope.find(tt.DescriptorStore) if self._can_overlap(op, accesses)]
        pieces = self._slice(stores, memory.needed(scope) - memory.limit)
        for store in stores:
            if pieces[store] > 1 or loops_around(store, scope):
                self._stage(store, pieces[store])
        for block in dict.fromkeys(block for block, _, _ in self._buffers):
            Builder.at_end(block).add(ttng.TmaStoreWait, pending=0)
        for buffer in (buffer for buffers in self._buffers.values() for buffer in buffers):
            Builder.after(scope).add(ttg.LocalDealloc, buffer=buffer)
        capture(scope)

    def _can_overlap(self, store: tt.DescriptorStore, accesses: GlobalAccesses) -> bool:
        encoding = store.descriptor.type.encoding
        if not isinstance(encoding, NvmmaShared) or encoding.fp4_padded:
            return False
        if self._scope.contains(outermost(store.descriptor)):
            return False
        if accesses.conflict(store, ignore=tt.DescriptorStore):
            return False
        dependences, version = self._dependences[self._partition(store)], self._kernel.version
        later = (op for op in dependences.accesses if dependences.may_follow(store, op))
        return not any(dependences.is_ordered(store, op, version) for op in later)

    def _slice(
        self, stores: list[tt.DescriptorStore], lacking: int
    ) -> dict[tt.DescriptorStore, int]:
        """Cuts descriptors' blocks until `lacking` bytes are saved. Returns each store's pieces."""
        pieces = dict.fromkeys(stores, 1)
        for descriptor in dict.fromkeys(outermost(store.descriptor) for store in stores):
            own = [store for store in stores if outermost(store.descriptor) is descriptor]
            users = all_users(descriptor)
            every = [user for user in users if isinstance(user, tt.DescriptorStore)]
            if lacking <= 0 or every != users or why_fixed(self._kernel.module, descriptor):
                continue
            most = min(self._most_pieces(store) for store in every)
            whole = own[0].source.type.bytes * len({self._partition(store) for store in own})
            count = min(most, 4)
            while count < most and whole - whole * _buffer_count(count) // count < lacking:
                count *= 2
            if count > 1:
                shrink_block(descriptor, -1, count)
                for store in (store for store in every if store not in own):
                    for builder, piece, indices in self._cut(store, count):
                        builder.add(
                            tt.DescriptorStore,
                            descriptor=store.descriptor,
                            indices=indices,
                            source=piece,
                        )
                pieces |= dict.fromkeys(own, count)
                lacking -= whole - whole * _buffer_count(count) // count
                message = f"the tile is stored in {count} slices, to leave room for the rings"
                self._kernel.remarks.applied(own[0], message)
        return pieces

    def _most_pieces(self, store: tt.DescriptorStore) -> int:
        """A piece is at least one swizzled row wide."""
        encoding, tile = store.descriptor.type.encoding, _tile(store)
        assert isinstance(encoding, NvmmaShared)
        width = _shape(tile)[-1]
        if encoding.transposed or not encoding.swizzle or store.descriptor.type.shape[-1] != width:
            return 1
        in_registers = most_pieces(tile, self._kernel.version)
        return min(_MOST_PIECES, in_registers, width // encoding.row_elements)

    def _partition(self, store: tt.DescriptorStore) -> Block:
        return next(r.blocks[0] for r in self._scope.regions if store.ancestor_in(r.blocks[0]))

    def _cut(
        self, store: tt.DescriptorStore, count: int
    ) -> Iterator[tuple[Builder, Value[TensorType], list[AnyValue]]]:
        """Gives each piece with its indices, for the caller to store. Then erases the store."""
        builder, (*outer, column) = Builder.before(store), store.indices
        pieces: list[Any] = split_columns(builder, _tile(store), count, self._kernel.version)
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
            buffers = self._buffers_for(store, piece.type, _buffer_count(count))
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
        key = self._partition(store), replace(type_, mutable=True), count
        if key not in self._buffers:
            builder = before_channels(self._scope)
            allocated = (builder.value(ttg.LocalAlloc, key[1], name="staged") for _ in range(count))
            self._buffers[key] = list(allocated)
        return self._buffers[key]


def _buffer_count(pieces: int) -> int:
    """With two, one slice is written while the other is read."""
    return 2 if pieces > 2 else 1
