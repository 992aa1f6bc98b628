"""Ops that move data between global memory and registers, through pointers."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from layoutc.dialects import tt, ttg
from layoutc.ir import AnyValue
from layoutc.sim.clocks import Access
from layoutc.sim.interpreter import handles
from layoutc.sim.machine import Partition
from layoutc.sim.numbers import Array, bits_of, dtype_of


def _unsigned(function: Callable[..., Array]) -> Callable[..., Array]:
    return lambda old, new: function(bits_of(old), bits_of(new)).view(old.dtype)


UPDATES: dict[str, Callable[..., Array]] = {
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "add": np.add,
    "fadd": np.add,
    "max": np.maximum,
    "min": np.minimum,
    "umax": _unsigned(np.maximum),
    "umin": _unsigned(np.minimum),
    "exch": lambda old, new: new,
}


def _enabled(partition: Partition, pointers: Array, mask: AnyValue | None) -> Array:
    return np.broadcast_to(True if mask is None else partition[mask], np.shape(pointers))


def load_masked(
    partition: Partition, op: tt.Load | ttg.AsyncCopy, dtype: np.dtype[Any], access: Access | None
) -> Array:
    pointers = np.asarray(partition[op.pointer])
    enabled = _enabled(partition, pointers, op.mask)
    other = op.other if isinstance(op, tt.Load) else None  # `cp.async` can fill in only zeros.
    values = np.array(partition[other]) if other else np.zeros(pointers.shape, dtype)
    values[enabled] = partition.machine.memory.load(pointers[enabled], dtype, access)[:, 0]
    return values


@handles(tt.Load)
def _load(partition: Partition, op: tt.Load) -> list[Array]:
    return [load_masked(partition, op, dtype_of(op.result.type), partition.global_access())]


@handles(tt.Store)
def _store(partition: Partition, op: tt.Store) -> None:
    if op.mask and not np.any(partition[op.mask]):
        return
    pointers, values = np.asarray(partition[op.pointer]), np.asarray(partition[op.value])
    enabled = _enabled(partition, pointers, op.mask)
    partition.machine.memory.store(pointers[enabled], values[enabled], partition.global_access())


def update(
    partition: Partition,
    pointers: Array,
    combine: Callable[..., Array],
    access: Access | None,
    *operands: Array,
) -> Array:
    """Applies `combine(old, *operands)` at each pointer, in rounds if some are the same."""
    memory, dtype = partition.machine.memory, operands[0].dtype
    old = np.empty(pointers.shape, dtype)
    left = np.arange(len(pointers))
    while len(left):
        first = np.unique(pointers[left], return_index=True)[1]
        now, left = left[first], np.delete(left, first)
        old[now] = memory.load(pointers[now], dtype, None)[:, 0]
        memory.store(
            pointers[now], combine(old[now], *(operand[now] for operand in operands)), access
        )
    return old


@handles(tt.AtomicRmw, tt.AtomicCas)
def _atomic(partition: Partition, op: tt.AtomicRmw | tt.AtomicCas) -> list[Array]:
    def swap(old: Array, expected: Array, new: Array) -> Array:
        return np.where(bits_of(old) == bits_of(expected), new, old)

    pointers = np.asarray(partition[op.pointer])
    is_swap = isinstance(op, tt.AtomicCas)
    enabled = _enabled(partition, pointers, None if isinstance(op, tt.AtomicCas) else op.mask)
    operands = [np.asarray(partition[value])[enabled] for value in op.operands[1 : 2 + is_swap]]
    combine = swap if isinstance(op, tt.AtomicCas) else UPDATES[op.kind]
    old = np.zeros(pointers.shape, operands[0].dtype)
    old[enabled] = update(
        partition, pointers[enabled], combine, partition.global_access(), *operands
    )
    return [old]
