"""Ops that move data between global memory and registers, and those that make descriptors."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from layoutc.dialects import tt, ttg, ttng
from layoutc.ir import AnyValue, DescriptorType, Op
from layoutc.layouts import NvmmaShared
from layoutc.layouts.shared import SWIZZLES
from layoutc.sim.clocks import Access
from layoutc.sim.faults import Fault, unsupported
from layoutc.sim.global_memory import Descriptor
from layoutc.sim.interpreter import handles
from layoutc.sim.machine import Partition
from layoutc.sim.numbers import Array, bits_of, dtype_of, is_float
from layoutc.target import TRITON_3_6

_NAN_PADDING = 2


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


def make_descriptor(
    type_: DescriptorType, base: int, shape: list[int], byte_strides: list[int], nan: bool = False
) -> Descriptor:
    if base % 16 or any(stride % 16 for stride in byte_strides[:-1]):
        raise Fault(
            "invalid", "TMA needs a tensor's start and its strides to be multiples of 16 bytes"
        )
    if byte_strides[-1] != dtype_of(type_.element).itemsize:
        raise Fault("invalid", "TMA needs a tensor whose last dimension is contiguous")
    return Descriptor(type_, base, tuple(shape), tuple(byte_strides), nan)


@handles(tt.MakeDescriptor)
def _make_descriptor(partition: Partition, op: tt.MakeDescriptor) -> list[Descriptor]:
    type_ = op.result.type
    shape = [int(partition[size]) for size in op.shape]
    strides = [int(partition[stride]) * dtype_of(type_.element).itemsize for stride in op.strides]
    return [
        make_descriptor(type_, int(partition[op.base]), shape, strides, op.padding == _NAN_PADDING)
    ]


@handles(ttg.GlobalScratchAlloc)
def _scratch(partition: Partition, op: ttg.GlobalScratchAlloc) -> list[Array]:
    """Only descriptors live there, so an address that belongs to no array will do."""
    partition.machine.scratch_used += op.size
    return [np.int64(partition.machine.scratch_used - op.size)]


@handles(ttng.TensormapCreate)
def _write_descriptor(partition: Partition, op: ttng.TensormapCreate) -> None:
    shape, strides = (
        [int(partition[v]) for v in reversed(values)] for values in (op.shape, op.byte_strides)
    )
    base = int(partition[op.base])

    def typed(type_: DescriptorType) -> Descriptor:
        if not isinstance(type_.encoding, NvmmaShared) or not 0 <= op.swizzle_mode < len(SWIZZLES):
            raise unsupported("a descriptor with this swizzle or encoding")
        made = replace(type_, encoding=replace(type_.encoding, swizzle=SWIZZLES[op.swizzle_mode]))
        sizes = [*shape[:-1], shape[-1] // (2 if type_.encoding.fp4_padded else 1)]
        return make_descriptor(
            made, base, sizes, [*strides, dtype_of(type_.element).itemsize], op.fill_mode == 1
        )

    partition.machine.descriptors[int(partition[op.destination])] = typed


@handles(ttng.TensormapFence)
def _descriptor_fence(partition: Partition, op: Op) -> None:
    """Descriptors are values here, so there is no stale copy to flush."""


@handles(ttng.ReinterpretDescriptor)
def _read_descriptor(partition: Partition, op: ttng.ReinterpretDescriptor) -> list[Descriptor]:
    typed = partition.machine.descriptors.get(int(partition[op.pointer]))
    if typed is None or not isinstance(op.result.type, DescriptorType):
        raise Fault("uninitialized", "no descriptor was written at this address")
    return [typed(op.result.type)]


def _block_of(partition: Partition, op: Any) -> tuple[Descriptor, Array, Array, slice]:
    """The block that a descriptor op names, as rows.

    Returns the pointer to each row's first element in the tensor, which rows are in the tensor,
    and which of their columns are.
    """
    descriptor: Descriptor = partition[op.descriptor]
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
    return descriptor, pointers.reshape(-1), inside.reshape(-1), columns


def read_block(partition: Partition, op: Op, access: Access | None) -> Array:
    descriptor, pointers, inside, columns = _block_of(partition, op)
    dtype = dtype_of(descriptor.type.element)
    padding = np.nan if descriptor.pads_with_nan and is_float(dtype) else 0
    block = np.full((len(pointers), descriptor.type.shape[-1]), padding, dtype)
    width = columns.stop - columns.start
    block[inside, columns] = partition.machine.memory.load(pointers[inside], dtype, access, width)
    return block


def write_block(partition: Partition, op: Op, values: Array, access: Access | None) -> None:
    descriptor, pointers, inside, columns = _block_of(partition, op)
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
    block = read_block(partition, op, partition.global_access())
    return [block.reshape(op.result.type.shape).view(dtype_of(op.result.type))]


@handles(tt.DescriptorStore, tt.DescriptorReduce, tt.DescriptorScatter)
def _descriptor_store(partition: Partition, op: tt.DescriptorWrite | tt.DescriptorScatter) -> None:
    write_block(partition, op, partition[op.source], partition.global_access())
