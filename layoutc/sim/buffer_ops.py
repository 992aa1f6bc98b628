"""Allocation, views, and copies between registers and shared or tensor memory."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from layoutc.dialects import ttg, ttng
from layoutc.ir import AnyValue, Op
from layoutc.sim.buffers import View, size_in_cluster
from layoutc.sim.faults import Fault, Unwritten, unsupported
from layoutc.sim.interpreter import handles
from layoutc.sim.lifetimes import last_user, users_of
from layoutc.sim.machine import Partition
from layoutc.sim.numbers import Array
from layoutc.target import WARP_GROUP


def _count(partition: Partition, view: View) -> None:
    report = partition.machine.report
    if not view.type.in_tensor_memory:
        report.shared_bytes_through_registers += view.type.bytes
        return
    report.tensor_memory_bytes_through_registers += view.type.bytes
    if partition.warps < WARP_GROUP:
        raise Fault(
            "invalid", f"tensor memory needs {WARP_GROUP} warps, and here are {partition.warps}"
        )


def _store(partition: Partition, view: View, source: AnyValue) -> None:
    _count(partition, view)
    held = partition.values[source]
    view.write(partition.access(), held if isinstance(held, Unwritten) else partition.use(held))


def _load(partition: Partition, view: View) -> Array | Unwritten:
    _count(partition, view)
    return view.load(partition.access())


@handles(ttg.LocalAlloc, ttng.TmemAlloc)
def _allocate(partition: Partition, op: ttg.Alloc) -> list[Any]:
    machine = partition.machine
    type_, version = op.result.type, machine.module.version
    if op not in machine.buffers:
        machine.allocate(op, size_in_cluster(type_, version))
        if _is_freed_implicitly(op):
            machine.ending_with.setdefault(last_user(op), []).append(machine.buffers[op])
    memory = machine.buffers[op]
    memory.written, memory.spoiled, memory.freed_by = 0, {}, None
    view = View(memory, type_, version)
    if op.source:
        _store(partition, view, op.source)
    return [view, None][: len(op.results)]


def _is_freed_implicitly(alloc: ttg.Alloc) -> bool:
    users = users_of(alloc.result)
    is_operand = any(isinstance(user, ttng.WarpGroupDot) for user in users)
    return is_operand and not any(isinstance(user, ttg.LocalDealloc) for user in users)


@handles(ttg.LocalDealloc)
def _free(partition: Partition, op: ttg.LocalDealloc) -> None:
    partition[op.buffer].memory.free(partition.access())


@handles(ttg.LocalLoad)
def _local_load(partition: Partition, op: ttg.LocalLoad) -> list[Array]:
    return [_load(partition, partition[op.source])]


@handles(ttg.LocalStore)
def _local_store(partition: Partition, op: ttg.LocalStore) -> None:
    _store(partition, partition[op.destination], op.source)


@handles(ttng.TmemLoad)
def _tmem_load(partition: Partition, op: ttng.TmemLoad) -> list[Any]:
    values = _load(partition, partition[op.source])
    results = [values] + [None] * bool(op.token)
    if isinstance(values, Unwritten):
        return results + [values] * bool(op.reduced)
    if op.reduced:
        largest = "max" in str(op.attributes.get("redOp"))
        choose = [[np.fmin, np.fmax], [np.minimum, np.maximum]][op.keeps_nan][largest]
        results.append(choose.reduce(np.abs(values) if op.takes_magnitudes else values, 1))
    return results


@handles(ttng.TmemStore)
def _tmem_store(partition: Partition, op: ttng.TmemStore) -> None:
    if partition.holds(op.predicate):
        _store(partition, partition[op.destination], op.source)


@handles(ttg.MemdescIndex)
def _index(partition: Partition, op: ttg.MemdescIndex) -> list[View]:
    return [partition[op.source].index(int(partition[op.index]), op.result.type)]


@handles(ttg.MemdescSubslice)
def _subslice(partition: Partition, op: ttg.MemdescSubslice) -> list[View]:
    return [partition[op.source].part(op.offsets, op.result.type)]


@handles(ttng.TmemSubslice)
def _tmem_subslice(partition: Partition, op: ttng.TmemSubslice) -> list[View]:
    """Where the result has a layout of its own, as in 3.6, only its first column is inherited."""
    source: View = partition[op.source]
    type_ = op.result.type
    offsets = tuple(op.offset * (d == op.dimension) for d in range(len(type_.shape)))
    whole = source.type.whole or source.type.shape
    part = source.part(offsets, replace(source.type, shape=type_.shape, whole=whole))
    is_same_layout = (type_.encoding, type_.whole) == (source.type.encoding, whole)
    return [part if is_same_layout else part.rebased(replace(type_, whole=None))]


@handles(ttg.MemdescTrans, ttg.MemdescReshape, ttg.MemdescReinterpret)
def _retype(partition: Partition, op: ttg.View) -> list[View]:
    """Only the type changes. If its layout is not the right one, the numbers will show it."""
    view: View = partition[op.source]
    if isinstance(op, ttg.MemdescTrans) and view.origin:
        return [replace(view, type=op.result.type, origin=tuple(view.origin[d] for d in op.order))]
    if any(view.origin) and isinstance(op, ttg.MemdescReshape):
        raise unsupported("a reshape of a slice, which Triton does not compile either")
    return [view.rebased(op.result.type)]


@handles(ttng.FenceAsyncShared)
def _fence(partition: Partition, op: Op) -> None:
    partition.clock.fence()


@handles(ttng.TmemWait)
def _tmem_wait(partition: Partition, op: Op) -> None:
    """A load or store is taken to be over with its op: Triton adds the waits that make it so."""


@handles(ttg.WarpId)
def _warp_id(partition: Partition, op: Op) -> list[Array]:
    if partition.warps > 1:
        raise unsupported("'ttg.warp_id' in more than one warp, since they would part ways")
    return [np.int32(0)]
