"""Asynchronous copies between global and shared memory: TMA, and `cp.async`.

The bytes move when a copy is issued; what comes later is the news that it is over. No right
program can tell the difference, and a wrong one is caught by the clocks in every schedule.
"""

from __future__ import annotations

from dataclasses import replace

from layoutc.dialects import ttg, ttng
from layoutc.ir import Op
from layoutc.layouts import NvmmaShared
from layoutc.sim.barrier_ops import arrive_later, barrier_at, land_later, start_copy
from layoutc.sim.block_ops import read_block, write_block
from layoutc.sim.buffers import View
from layoutc.sim.clusters import bytes_per_block
from layoutc.sim.descriptors import fetch_descriptor
from layoutc.sim.faults import Fault, unsupported
from layoutc.sim.global_ops import load_masked
from layoutc.sim.interpreter import handles
from layoutc.sim.machine import Partition
from layoutc.sim.numbers import dtype_of
from layoutc.sim.tensor_maps import Descriptor
from layoutc.target import TRITON_3_9, WARP_SIZE

_LATENCY, _BYTES_PER_TICK = 20, 4096
_STORE_READS, _STORE_WRITES, _COPIES = "TMA store (source)", "TMA store", "cp.async"


def _duration(view: View) -> int:
    return _LATENCY + view.type.bytes // _BYTES_PER_TICK


def _as_tma_sees(view: View, descriptor: Descriptor) -> View:
    """TMA knows only where the buffer starts. The descriptor says how the bytes lie there."""
    encoding = descriptor.type.encoding
    if not isinstance(encoding, NvmmaShared):
        raise unsupported("TMA through a descriptor that has no nvmma_shared encoding")
    own = view.type.encoding
    encoding = encoding.with_rank(len(view.type.shape))
    if isinstance(own, NvmmaShared):
        cluster = own.with_rank(encoding.rank).cluster
        encoding = replace(encoding, transposed=own.transposed, cluster=cluster)
    whole = view.type.whole and view.type.whole[-len(view.type.shape) :]
    seen = replace(view, type=replace(view.type, encoding=encoding, whole=whole))
    if view.base % encoding.alignment:
        message = (
            f"TMA needs {view} at a multiple of {encoding.alignment} bytes, not at {view.base}"
        )
        raise Fault("invalid", message)
    return seen


@handles(ttng.TmaLoad, ttng.TmaGather)
def _tma_load(partition: Partition, op: ttng.TmaLoad | ttng.TmaGather) -> None:
    if not partition.holds(op.predicate):
        return
    work = start_copy(partition, op.barrier, "TMA load", _duration(partition[op.destination]))
    descriptor = fetch_descriptor(partition, op.descriptor, work)
    view = _as_tma_sees(partition[op.destination], descriptor)
    block = read_block(partition, op, descriptor, work)
    if block.nbytes != view.type.bytes:
        raise Fault(
            "invalid",
            f"the descriptor's block has {block.nbytes} bytes, {view} has {view.type.bytes}",
        )
    view.write(work, block)
    land_later(partition, op.barrier, work, bytes_per_block(view))


@handles(ttng.TmaStore, ttng.TmaReduce, ttng.TmaScatter)
def _tma_store(partition: Partition, op: ttng.TmaWrite | ttng.TmaScatter) -> None:
    duration = _duration(partition[op.source])
    reading = partition.issue(partition.own_lane(_STORE_READS, team=1), _STORE_READS, duration // 2)
    descriptor = fetch_descriptor(partition, op.descriptor, reading)
    values = _as_tma_sees(partition[op.source], descriptor).read(reading)
    writing = partition.issue(partition.own_lane(_STORE_WRITES, team=1), _STORE_WRITES, duration)
    write_block(partition, op, descriptor, values, writing)
    partition.close_group(_STORE_READS)
    partition.close_group(_STORE_WRITES)


@handles(ttng.TmaStoreWait)
def _tma_store_wait(partition: Partition, op: ttng.TmaStoreWait) -> None:
    """Before 3.9 every such wait means only that the sources may be overwritten."""
    partition.wait_for_groups(_STORE_READS, op.pending)
    if not op.read_only and partition.machine.module.version >= TRITON_3_9:
        partition.wait_for_groups(_STORE_WRITES, op.pending)


@handles(ttg.AsyncCopy)
def _async_copy(partition: Partition, op: ttg.AsyncCopy) -> None:
    view: View = partition[op.destination]
    lane = partition.own_lane(_COPIES, team=1)
    work = partition.issue(lane, _COPIES, _duration(view))._replace(by_threads=True)
    view.write(work, load_masked(partition, op, dtype_of(view.type.element), work))


@handles(ttg.AsyncCommitGroup)
def _commit_group(partition: Partition, op: Op) -> None:
    partition.close_group(_COPIES)


@handles(ttg.AsyncWait)
def _async_wait(partition: Partition, op: ttg.AsyncWait) -> None:
    partition.wait_for_groups(_COPIES, op.pending)


@handles(ttng.AsyncCopyArrive)
def _arrive_after_copies(partition: Partition, op: ttng.AsyncCopyArrive) -> None:
    barrier = barrier_at(partition, op.barrier)
    threads = partition.warps * WARP_SIZE
    if not op.keeps_count:
        barrier.check_in_phase(partition.clock, partition.actor)
        barrier.signal(partition.event(), partition.clock, arrivals=-threads)
    work = partition.issue(partition.own_lane(_COPIES, team=1), _COPIES, 0, in_order=True)
    partition.meet(work.clock)
    arrive_later(partition, barrier, work, threads)
