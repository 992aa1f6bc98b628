"""The blocks that descriptors name, and the ops that move them to and from registers."""

from __future__ import annotations

from typing import Any

import numpy as np

from layoutc.dialects import tt
from layoutc.ir import Op
from layoutc.layouts import NvmmaShared
from layoutc.sim.clocks import Access
from layoutc.sim.descriptors import fetch_descriptor
from layoutc.sim.faults import Fault, unsupported
from layoutc.sim.global_ops import UPDATES, update
from layoutc.sim.interpreter import handles
from layoutc.sim.machine import Partition
from layoutc.sim.numbers import Array, bits_of, dtype_of, is_float
from layoutc.sim.tensor_maps import Descriptor
from layoutc.target import TRITON_3_6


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
    *sizes, width = descriptor.type.shape
    *starts, column = starts
    first = min(max(0, -column), width)
    columns = slice(first, max(first, min(width, descriptor.shape[-1] - column)))
    if by_rows:
        rows = [partition[op.rows]]
    elif descriptor.pixel_box:
        offsets = [int(bits_of(partition[value])) for value in op.offsets]
        rows = descriptor.pixel_box.walk(descriptor.shape[:-1], starts, offsets, sizes[0])
    else:
        spans = zip(starts, sizes, strict=True)
        rows = list(np.ix_(*[np.arange(start, start + size) for start, size in spans]))
    pointers, inside = descriptor.pointers([*rows, np.array(column + first)])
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
    return _round_to_tf32(block) if descriptor.rounds_to_tf32 else block


def _round_to_tf32(block: Array) -> Array:
    """To nearest even."""
    bits = bits_of(block)
    rounded = (bits + 0xFFF + (bits >> 13 & 1)) & np.uint32(0xFFFFE000)
    return np.where(np.isfinite(block), rounded.view(block.dtype), block)


def write_block(
    partition: Partition, op: Op, descriptor: Descriptor, values: Array, access: Access | None
) -> None:
    pointers, inside, columns = _block_of(partition, op, descriptor)
    values = np.reshape(values, (len(pointers), -1))[inside, columns]
    kind = getattr(op, "kind", None)
    if kind is None:
        partition.machine.memory.store(pointers[inside], values, access)
        return
    if kind not in UPDATES:
        raise unsupported(f"the reduction '{kind}'")
    is_unsigned = getattr(descriptor.type.element, "sign", "") == "u" and kind in ("min", "max")
    each = np.add.outer(pointers[inside], np.arange(values.shape[1]) * values.itemsize)
    update(
        partition, each.reshape(-1), UPDATES["u" * is_unsigned + kind], access, values.reshape(-1)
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
