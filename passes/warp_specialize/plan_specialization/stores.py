"""How a scope's results leave, where the usual way would take shared memory from the rings."""

from __future__ import annotations

from dataclasses import replace
from functools import cache

from layoutc.analysis.dataflow import outermost
from layoutc.analysis.dependences import Dependences
from layoutc.analysis.effects import GlobalAccesses
from layoutc.analysis.kernel import loops_around
from layoutc.analysis.resources.shared_memory import SharedMemory
from layoutc.analysis.slices import all_users
from layoutc.analysis.views import tma_buffer
from layoutc.dialects import tt, ttg
from layoutc.dialects.lc import channels_of
from layoutc.dialects.scope_plan import ScopePlan
from layoutc.heuristics import FEWEST_STORE_SLICES, MOST_STORE_SLICES
from layoutc.ir import AnyValue, Block, Op, TensorType, Value
from layoutc.layouts import NvidiaMma, NvmmaShared
from layoutc.rewrite.descriptors import why_fixed
from layoutc.rewrite.direct_stores import can_store_unconverted
from layoutc.rewrite.split_columns import most_pieces
from layoutc.target import TritonVersion

from ..kernel import Kernel
from .frugal_plans import shared_memory_for

_FILLS_A_SECTOR = 32
"""Four threads hold eight neighbours of a row. With this many bits each, they are 32 bytes."""


def choose_direct_stores(kernel: Kernel, scope: ttg.WarpSpecialize, plan: ScopePlan) -> ScopePlan:
    memory = shared_memory_for(kernel, plan)
    stores = storable_from_registers(scope)
    if not stores or (lacking := memory.needed(scope) - memory.limit) <= 0:
        return replace(plan, direct_stores=False)
    slot = max(map(memory.slot, channels_of(scope).values()))
    saved = sum(memory.of_op(store.value.op) for store in stores if store.value.op)
    return replace(plan, direct_stores=saved > (lacking - 1) % slot)  # It buys a slot.


def storable_from_registers(scope: ttg.WarpSpecialize) -> list[tt.Store]:
    """A tile that is updated in place is converted for its load anyway."""
    loads = GlobalAccesses(scope.find(tt.Load))
    return [op for op in scope.find(tt.Store) if _can_skip(op) and not loads.conflict(op)]


def _can_skip(store: tt.Store) -> bool:
    if not isinstance(conversion := store.value.op, ttg.ConvertLayout):
        return False
    type_ = conversion.source.type
    is_wide = isinstance(type_.encoding, NvidiaMma) and type_.element.bits >= _FILLS_A_SECTOR
    return is_wide and can_store_unconverted(store)


def choose_store_slices(kernel: Kernel, scope: ttg.WarpSpecialize, plan: ScopePlan) -> ScopePlan:
    """Cuts descriptors' blocks until the rings have their room."""
    groups = kernel.analyses.get(deferrable_stores, scope, kernel.version)
    memory = shared_memory_for(kernel, plan)
    deferred = [store for stores in groups.values() for store in stores]
    lacking, counts = _needed_if_whole(memory, scope, deferred) - memory.limit if groups else 0, []
    for descriptor, stores in groups.items():
        most = most_slices(kernel, descriptor) if lacking > 0 else 1
        partitions = {partition_holding(store, scope) for store in stores}
        whole = stores[0].source.type.bytes * len(partitions)
        count = min(most, FEWEST_STORE_SLICES)
        while count < most and _saved(whole, count) < lacking:
            count *= 2
        lacking -= _saved(whole, count)
        counts.append(count)
    return replace(plan, store_slices=tuple(counts))


def _needed_if_whole(
    memory: SharedMemory, scope: ttg.WarpSpecialize, stores: list[tt.DescriptorStore]
) -> int:
    """A store in a loop keeps its buffer for all trips, so no other op's scratch can share it."""
    staged = {store for store in stores if loops_around(store, scope)}
    buffers = {
        (partition_holding(store, scope), tma_buffer(store.descriptor.type, store.source.type))
        for store in staged
    }
    kept = sum(memory.of_buffer(buffer) for _, buffer in buffers if buffer)
    return memory.usage(scope, without=staged).total + kept


def _saved(whole: int, slices: int) -> int:
    return whole - whole * buffer_count(slices) // slices


def buffer_count(slices: int) -> int:
    """With two, one slice is written while the other is read."""
    return 2 if slices > 2 else 1


def deferrable_stores(
    scope: ttg.WarpSpecialize, version: TritonVersion
) -> dict[AnyValue, list[tt.DescriptorStore]]:
    """By descriptor, the stores that need not have landed before the partition goes on."""
    stores = scope.find(tt.DescriptorStore)
    if not stores or any(op.ordering != "relaxed" for op in scope.find(tt.Atomic)):
        return {}
    # A wait for `cp.async` orders nothing but those copies, which count by their own addresses.
    waits = ttg.AsyncCommitGroup | ttg.AsyncWait
    accesses = GlobalAccesses(op for op in scope.walk() if not isinstance(op, waits))
    groups: dict[AnyValue, list[tt.DescriptorStore]] = {}
    dependences_in = cache(lambda block: Dependences.within(scope, block.collect([])))
    for store in stores:
        encoding, descriptor = store.descriptor.type.encoding, outermost(store.descriptor)
        if not isinstance(encoding, NvmmaShared) or encoding.fp4_padded:
            continue
        if accesses.conflict(store, ignore=tt.DescriptorStore):
            continue
        dependences = dependences_in(partition_holding(store, scope))
        rivals = dependences.rivals(store, writes_only=False)
        later = (op for op in rivals if dependences.may_follow(store, op))
        if not any(dependences.is_ordered(store, op, version) for op in later):
            groups.setdefault(descriptor, []).append(store)
    return groups


def partition_holding(op: Op, scope: ttg.WarpSpecialize) -> Block:
    return next(region.blocks[0] for region in scope.regions if op.ancestor_in(region.blocks[0]))


def stored_tile(store: tt.DescriptorStore) -> Value[TensorType]:
    source = store.source.op
    return source.source if isinstance(source, ttg.ConvertLayout) else store.source


def most_slices(kernel: Kernel, descriptor: AnyValue) -> int:
    """Every store through the descriptor is cut alike, into slices at least one swizzled row wide."""
    most = 1 if why_fixed(kernel.module, descriptor) else MOST_STORE_SLICES
    for store in all_users(descriptor):
        if not isinstance(store, tt.DescriptorStore):
            return 1
        type_, tile = store.descriptor.type, stored_tile(store)
        encoding, width = type_.encoding, tile.type.shape[-1]
        assert isinstance(encoding, NvmmaShared)
        if encoding.transposed or not encoding.swizzle or type_.shape[-1] != width:
            return 1
        most = min(most, most_pieces(tile, kernel.version), width // encoding.row_elements)
    return max(most, 1)
