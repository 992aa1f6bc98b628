"""Ops that move data between global memory and registers."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from layoutc.dialects import tt, ttg
from layoutc.ir import AnyValue, Op
from layoutc.layouts import NvmmaShared
from layoutc.sim.clocks import Access
from layoutc.sim.descriptors import fetch_descriptor
from layoutc.sim.faults import Fault, unsupported
from layoutc.sim.global_memory import Descriptor
from layoutc.sim.interpreter import handles
from layoutc.sim.machine import Partition
from layoutc.sim.numbers import Array, bits_of, dtype_of, is_float
from layoutc.target import TRITON_3_6


def _unsigned(function: Callable[..., Array]) -> Callable[..., Array]:
    return lambda old, new: function(bits_of(old), bits_of(new)).view(old.dtype)


_UPDATES: dict[str, Callable[..., Array]] = {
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


def _update(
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
    combine = swap if isinstance(op, tt.AtomicCas) else _UPDATES[op.kind]
    old = np.zeros(pointers.shape, operands[0].dtype)
    old[enabled] = _update(
        partition, pointers[enabled], combine, partition.global_access(), *operands
    )
    return [old]


def _block_of(partition: Partition, op: Any, descriptor: Descriptor) -> tuple[Array, Array, slice]:
    """The block that a descriptor op names, as rows.

    Returns the pointer to each row's first element in the tensor, which rows are in the tensor,
    and which of their columns are.
    """
    by_rows = hasattr(op, "rows")
    starts = [int(partition[value]) for value in ([op.column] if by_rows else op.indices)]
    encoding = descriptor.type.encoding
    is_padded = isinstance(encoding, NvmmaShared) and encoding.fp4_padded
    if is_padded and op.name.startswith("ttng.") and partition.machine.module.version <= TRITON_3_6:
        starts[-1] //= 2  # There, a TMA op counts 4-bit elements.
    if starts[-1] * descriptor.byte_strides[-1] % 16:
        raise Fault(
            "invalid",
            f"TMA needs a block to start at a multiple of 16 bytes, not at column {starts[-1]}",
        )
    *sizes, width = descriptor.type.shape[-len(starts) :]
    *starts, column = starts
    axes = [np.arange(start, start + size) for start, size in zip(starts, sizes, strict=True)]
    first = min(max(0, -column), width)
    columns = slice(first, max(first, min(width, descriptor.shape[-1] - column)))
    pointers, inside = descriptor.pointers(
        [*([partition[op.rows]] if by_rows else axes), np.array([column + first])]
    )
    return pointers.reshape(-1), inside.reshape(-1), columns


def read_block(
    partition: Partition, op: Op, descriptor: Descriptor, access: Access | None
) -> Array:
    pointers, inside, columns = _block_of(partition, op, descriptor)
    dtype = dtype_of(descriptor.type.element)
    padding = np.nan if descriptor.pads_with_nan and is_float(dtype) else 0
    block = np.full((len(pointers), descriptor.type.shape[-1]), padding, dtype)
    width = columns.stop - columns.start
    block[inside, columns] = partition.machine.memory.load(pointers[inside], dtype, access, width)
    return block


def write_block(
    partition: Partition, op: Op, descriptor: Descriptor, values: Array, access: Access | None
) -> None:
    pointers, inside, columns = _block_of(partition, op, descriptor)
    values = np.reshape(values, (len(pointers), -1))[inside, columns]
    kind = getattr(op, "kind", None)
    if kind is None:
        partition.machine.memory.store(pointers[inside], values, access)
        return
    if kind not in _UPDATES:
        raise unsupported(f"the reduction '{kind}'")
    is_unsigned = getattr(descriptor.type.element, "sign", "") == "u" and kind in ("min", "max")
    each = np.add.outer(pointers[inside], np.arange(values.shape[1]) * values.itemsize)
    _update(
        partition, each.reshape(-1), _UPDATES["u" * is_unsigned + kind], access, values.reshape(-1)
    )


@handles(tt.DescriptorLoad, tt.DescriptorGather)
def _descriptor_load(partition: Partition, op: tt.DescriptorRead) -> list[Array]:
    access = partition.global_access()
    block = read_block(partition, op, fetch_descriptor(partition, op.descriptor, access), access)
    return [block.reshape(op.result.type.shape).view(dtype_of(op.result.type))]


@handles(tt.DescriptorStore, tt.DescriptorReduce, tt.DescriptorScatter)
def _descriptor_store(partition: Partition, op: tt.DescriptorWrite | tt.DescriptorScatter) -> None:
    access = partition.global_access()
    descriptor = fetch_descriptor(partition, op.descriptor, access)
    write_block(partition, op, descriptor, partition[op.source], access)
