"""The blocks that descriptors name, and the ops that move them to and from registers."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from layoutc.dialects import tt, ttng
from layoutc.ir import Op, Type
from layoutc.layouts.linear import Shape
from layoutc.sim.atomic_ops import UPDATES, update
from layoutc.sim.clocks import Access
from layoutc.sim.descriptors import fetch_descriptor
from layoutc.sim.faults import Fault
from layoutc.sim.interpreter import handles
from layoutc.sim.machine import Partition
from layoutc.sim.numbers import Array, bits_of, dtype_of, is_float
from layoutc.sim.tensor_maps import Descriptor, PixelBox
from layoutc.sim.tma_rules import check_corner, check_descriptor, check_pixel, check_store
from layoutc.target import TRITON_3_6

_PADDING_NAN = 0x7FF7
"""TMA pads with these 16 bits over and over, which is a NaN in every type."""


def _corner_of(partition: Partition, op: Any, descriptor: Descriptor) -> list[Array]:
    """Where the block starts. A gather or scatter has an array of rows."""
    check_descriptor(descriptor)
    if hasattr(op, "rows"):
        corner = [partition[op.rows], int(partition[op.column])]
    else:
        corner = [int(partition[value]) for value in op.indices]
    offsets = (len(corner) - 2) * bool(descriptor.pixel_box)
    if len(corner) != len(descriptor.shape) or len(getattr(op, "offsets", ())) != offsets:
        message = f"the indices do not fit a descriptor of {len(descriptor.shape)} dimensions"
        raise Fault("invalid", message)
    is_old = partition.machine.module.version <= TRITON_3_6
    if descriptor.is_padded and op.name.startswith("ttng.") and is_old:
        corner[-1] //= 2  # There, a TMA op counts 4-bit elements.
    check_corner(descriptor, corner)
    return corner


def _pixels(
    partition: Partition, op: ttng.TmaLoad, box: PixelBox, shape: Shape, start: list[int]
) -> list[Array]:
    """Where a cluster divides the pixels, Triton moves each block's start along the last axis."""
    offsets = [int(bits_of(partition[value])) for value in op.offsets]
    buffer = op.destination.type
    splits = buffer.layout(partition.machine.module.version).bases["block"]
    count = buffer.shape[0] >> sum(basis[0] > 0 for basis in splits)
    parts = []
    for first in range(0, buffer.shape[0], count):
        own = [*start[:-1], start[-1] + first]
        check_pixel(box, shape, own[1:], offsets)
        parts.append(box.walk(shape, own, offsets, count))
    return list(np.concatenate(parts, axis=1))


def _block_of(
    partition: Partition, op: Any, descriptor: Descriptor, corner: list[Array]
) -> tuple[Array, Array, slice]:
    """The block that a descriptor op names, as rows.

    Returns the pointer to each row's first element in the tensor, which rows are in the tensor,
    and which of their columns are.
    """
    *sizes, width = descriptor.type.shape
    *starts, column = corner
    first = min(max(0, -column), width)
    columns = slice(first, max(first, min(width, descriptor.shape[-1] - column)))
    if hasattr(op, "rows"):
        rows = starts
    elif descriptor.pixel_box:
        rows = _pixels(partition, op, descriptor.pixel_box, descriptor.shape, starts)
    else:
        spans = zip(starts, sizes, strict=True)
        rows = list(np.ix_(*[np.arange(start, start + size) for start, size in spans]))
    pointers, inside = descriptor.pointers([*rows, np.array(column + first)])
    return pointers.reshape(-1), inside.reshape(-1), columns


def read_block(
    partition: Partition, op: Op, descriptor: Descriptor, access: Access | None
) -> Array:
    corner = _corner_of(partition, op, descriptor)
    pointers, inside, columns = _block_of(partition, op, descriptor, corner)
    dtype = dtype_of(descriptor.type.element)
    block = np.zeros((len(pointers), descriptor.type.shape[-1]), dtype)
    if descriptor.pads_with_nan and is_float(dtype):
        block.view(np.uint16)[:] = _PADDING_NAN
    width = columns.stop - columns.start
    values = partition.machine.memory.load(pointers[inside], dtype, access, width)
    block[inside, columns] = _round_to_tf32(values) if descriptor.rounds_to_tf32 else values
    return block


def _round_to_tf32(values: Array) -> Array:
    """To nearest even."""
    bits = bits_of(values)
    rounded = np.where(np.isnan(values), 0x7FFFFFFF, bits + 0xFFF + (bits >> 13 & 1))
    return (rounded & np.uint32(0xFFFFE000)).view(values.dtype)


def _smaller(old: Array, new: Array) -> Array:
    """Passes over NaN, and takes -0 to be less than 0."""
    return np.where((new < old) | (old != old) | (new == old) & np.signbit(new), new, old)


def _increment(old: Array, limit: Array) -> Array:
    return np.where(bits_of(old) >= bits_of(limit), 0, old + 1)


def _decrement(old: Array, limit: Array) -> Array:
    return np.where((old == 0) | (bits_of(old) > bits_of(limit)), limit, old - 1)


def _reduction(kind: str, element: Type) -> Callable[..., Array]:
    if kind in ("min", "max") and is_float(dtype_of(element)):
        return _smaller if kind == "min" else lambda old, new: -_smaller(-old, -new)
    if kind in ("min", "max") and getattr(element, "sign", "") == "u":
        return UPDATES[f"u{kind}"]
    return {"inc": _increment, "dec": _decrement, **UPDATES}[kind]


def write_block(
    partition: Partition, op: Op, descriptor: Descriptor, values: Array, access: Access | None
) -> None:
    corner = _corner_of(partition, op, descriptor)
    pointers, inside, columns = _block_of(partition, op, descriptor, corner)
    values = np.reshape(values, (len(pointers), -1))[inside, columns]
    is_at_end = corner[-1] + columns.stop == descriptor.shape[-1]
    check_store(descriptor, corner, writes_last_column=is_at_end and values.size > 0)
    kind = getattr(op, "kind", None)
    if kind is None:
        partition.machine.memory.store(pointers[inside], values, access)
        return
    each = np.add.outer(pointers[inside], np.arange(values.shape[1]) * values.itemsize)
    combine = _reduction(kind, descriptor.type.element)
    update(partition, each.reshape(-1), combine, access, values.reshape(-1))


@handles(tt.DescriptorLoad, tt.DescriptorGather)
def _descriptor_load(partition: Partition, op: tt.DescriptorRead) -> list[Array]:
    access = partition.access()
    block = read_block(partition, op, fetch_descriptor(partition, op.descriptor, access), access)
    return [block.reshape(op.result.type.shape).view(dtype_of(op.result.type))]


@handles(tt.DescriptorStore, tt.DescriptorReduce, tt.DescriptorScatter)
def _descriptor_store(partition: Partition, op: tt.DescriptorWrite | tt.DescriptorScatter) -> None:
    access = partition.access()
    descriptor = fetch_descriptor(partition, op.descriptor, access)
    write_block(partition, op, descriptor, partition[op.source], access)
