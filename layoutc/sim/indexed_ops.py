"""Gathers, scatters and atomics in shared memory."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from layoutc.dialects import ttg
from layoutc.ir import AnyValue
from layoutc.layouts.linear import unpack
from layoutc.sim.atomic_ops import UPDATES
from layoutc.sim.buffers import Choice, View
from layoutc.sim.faults import Fault, Unwritten, unsupported
from layoutc.sim.interpreter import handles
from layoutc.sim.machine import Partition
from layoutc.sim.numbers import Array


def _chosen(partition: Partition, op: ttg.IndexedAccess, mask: AnyValue | None = None) -> View:
    """The elements that the op accesses, in a row."""
    view: View = partition[op.buffer]
    indices = partition[op.indices]
    enabled = np.broadcast_to(True if mask is None else partition[mask], indices.shape)
    places = list(np.nonzero(enabled))
    places[op.axis] = indices[enabled]
    for axis, (along, size) in enumerate(zip(places, view.type.shape, strict=True)):
        if (outside := along[(along < 0) | (along >= size)]).size:
            message = f"{view} has {size} elements along axis {axis}, and no element {outside[0]}"
            raise Fault("out-of-bounds", message)
    partition.machine.report.shared_bytes_through_registers += (
        len(places[0]) * view.type.bytes // view.type.size
    )
    return replace(view, choice=Choice(np.ravel_multi_index(places, view.type.shape)))


def _require_one_copy(partition: Partition, op: ttg.IndexedAccess) -> None:
    """Each block changes only its own copy of a buffer, and here all copies are kept alike."""
    version = partition.machine.module.version
    pairs = zip(*(v.type.layout(version)["block"] for v in (op.indices, op.buffer)), strict=False)
    if any(unpack(held, op.indices.type.shape)[op.axis] and not kept for held, kept in pairs):
        raise unsupported(f"'{op.name}' where the blocks of a cluster get copies that differ")


@handles(ttg.LocalGather)
def _gather(partition: Partition, op: ttg.LocalGather) -> list[Array]:
    values = _chosen(partition, op).load(partition.access())
    return [values if isinstance(values, Unwritten) else values.reshape(op.result.type.shape)]


@handles(ttg.LocalScatter)
def _scatter(partition: Partition, op: ttg.LocalScatter) -> None:
    _require_one_copy(partition, op)
    held = partition.values[op.values]
    values = held if isinstance(held, Unwritten) else partition.use(held)
    _chosen(partition, op).write(partition.access(), values)


@handles(ttg.LocalAtomic)
def _atomic(partition: Partition, op: ttg.LocalAtomic) -> list[Array]:
    """It counts as a read, since two atomics do not race."""
    _require_one_copy(partition, op)
    view, values = _chosen(partition, op, op.mask), partition[op.values]
    enabled = np.broadcast_to(True if op.mask is None else partition[op.mask], values.shape)
    assert view.choice is not None
    _, cells = np.unique(view.choice.elements, return_inverse=True)
    old, operands = view.read(partition.access()), values[enabled]
    now = np.empty_like(old)
    now[cells] = old
    left = np.arange(len(cells))
    while len(left):
        first = np.unique(cells[left], return_index=True)[1]
        turn, left = left[first], np.delete(left, first)
        old[turn] = now[cells[turn]]
        now[cells[turn]] = UPDATES[op.kind](old[turn], operands[turn])
    view.put(now[cells])
    result = np.zeros_like(values)
    result[enabled] = old
    return [result]
