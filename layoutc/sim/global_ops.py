"""Loads and stores through pointers."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from layoutc.dialects import tt, ttg
from layoutc.ir import AnyValue, Op
from layoutc.sim.clocks import Access
from layoutc.sim.histories import Kind
from layoutc.sim.interpreter import handles
from layoutc.sim.machine import Partition
from layoutc.sim.numbers import Array, dtype_of


class Selection(NamedTuple):
    """The pointers of an op that its mask lets through."""

    pointers: Array
    shape: tuple[int, ...]
    enabled: Array | None
    """Flat, or None for all."""

    def of(self, values: Array) -> Array:
        flat = np.asarray(values).reshape(-1)
        return flat if self.enabled is None else flat[self.enabled]

    def spread(self, values: Array, others: Array | None = None) -> Array:
        """Puts a value for each of the pointers into a whole tile."""
        if self.enabled is None:
            return values.reshape(self.shape)
        tile = np.zeros(self.shape, values.dtype) if others is None else np.array(others, order="C")
        tile.reshape(-1)[self.enabled] = values
        return tile

    def made_by(self, access: Access) -> Access:
        return access if self.enabled is None else access._replace(enabled=self.enabled)


def select(pointers: Array, mask: Array | None) -> Selection:
    shape, flat = np.shape(pointers), np.asarray(pointers).reshape(-1)
    if mask is None or np.count_nonzero(mask) == mask.size:
        return Selection(flat, shape, None)
    enabled = np.broadcast_to(mask, shape).reshape(-1)
    return Selection(flat[enabled], shape, enabled)


def selection_of(partition: Partition, pointer: AnyValue, mask: AnyValue | None) -> Selection:
    return select(partition[pointer], partition[mask] if mask else None)


def load_masked(
    partition: Partition,
    op: tt.Load | ttg.AsyncCopy,
    dtype: np.dtype[Any],
    access: Access,
    kind: Kind = Kind.READ,
) -> Array:
    selection = selection_of(partition, op.pointer, op.mask)
    other = op.other if isinstance(op, tt.Load) else None  # `cp.async` can fill in only zeros.
    memory = partition.machine.memory
    values = memory.load(selection.pointers, dtype, selection.made_by(access), kind=kind)
    if kind is Kind.POLL:
        partition.note_poll(selection.pointers, values)
    return selection.spread(values[:, 0], partition[other] if other else None)


@handles(tt.Load)
def _load(partition: Partition, op: tt.Load) -> list[Array]:
    """A volatile load is an atomic one that orders nothing."""
    kind = Kind.POLL if op.is_volatile else Kind.READ
    return [load_masked(partition, op, dtype_of(op.result.type), partition.access(), kind)]


@handles(tt.Store)
def _store(partition: Partition, op: tt.Store) -> None:
    if op.mask and not np.count_nonzero(partition[op.mask]):
        return
    selection = selection_of(partition, op.pointer, op.mask)
    values, access = selection.of(partition[op.value]), selection.made_by(partition.access())
    partition.machine.memory.store(selection.pointers, values, access)


@handles(tt.PtrToInt, only_computes=True)
def _address(partition: Partition, op: Op) -> list[Array]:
    return [partition.machine.memory.host_addresses(partition[op.operands[0]])]
