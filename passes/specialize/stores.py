"""Lets a tile's TMA store finish while the next tile is computed."""

from __future__ import annotations

from dataclasses import dataclass, replace

from layoutc.analysis.effects import GlobalAccesses
from layoutc.analysis.kernel import loops_around
from layoutc.analysis.views import tma_buffer
from layoutc.dialects import lc, tt, ttg, ttng
from layoutc.ir import AnyValue, BufferType, Builder
from layoutc.layouts import NvmmaShared
from layoutc.passmanager import erase_unused
from layoutc.target import TRITON_3_9

from .fetching import movable_ops
from .stage import Kernel, Stage


@dataclass(frozen=True)
class StageStores(Stage, name="stage-stores"):
    """Gives descriptor stores in a loop one buffer, and waits for each only before the next.

    Triton's pipeliner would do this, but it is kept out of specialized loops.
    """

    def rewrite(self, kernel: Kernel) -> None:
        for scope in kernel.scopes():
            accesses = GlobalAccesses(scope.walk(), scope.disjoint)
            releases = any(op.ordering != "relaxed" for op in scope.find(tt.Atomic))
            buffers: dict[BufferType, AnyValue] = {}
            for store in [] if releases else movable_ops(scope):
                if isinstance(store, tt.DescriptorStore) and _can_overlap(store, scope, accesses):
                    _stage(kernel, scope, store, buffers)
            if buffers:
                Builder.at_end(scope.body).add(ttng.TmaStoreWait, pending=0)
            for buffer in buffers.values():
                Builder.after(scope).add(ttg.LocalDealloc, buffer=buffer)


def _can_overlap(store: tt.DescriptorStore, scope: lc.Scope, accesses: GlobalAccesses) -> bool:
    encoding = store.descriptor.type.encoding
    if not isinstance(encoding, NvmmaShared) or encoding.fp4_padded:
        return False
    if scope.contains(store.descriptor) or not loops_around(store, scope):
        return False
    # Triton does not order two descriptor stores either: it waits only until the source is read.
    return accesses.conflict(store, ignore=tt.DescriptorStore) is None


def _stage(
    kernel: Kernel, scope: lc.Scope, store: tt.DescriptorStore, buffers: dict[BufferType, AnyValue]
) -> None:
    tile = store.source
    type_ = tma_buffer(store.descriptor.type, tile.type)
    assert type_ is not None
    if type_ not in buffers:
        mutable = replace(type_, mutable=True)
        buffers[type_] = Builder.before(scope).value(ttg.LocalAlloc, mutable, name="staged")
    builder = Builder.before(store)
    builder.add(ttng.TmaStoreWait, pending=0, read_only=kernel.version >= TRITON_3_9)
    source = tile.op.source if isinstance(tile.op, ttg.ConvertLayout) else tile
    builder.add(ttg.LocalStore, source=source, destination=buffers[type_])
    builder.add(ttng.FenceAsyncShared, cluster=False)
    builder.add(
        ttng.TmaStore, descriptor=store.descriptor, indices=store.indices, source=buffers[type_]
    )
    store.erase()
    erase_unused([tile.op])
