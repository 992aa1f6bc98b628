"""The ops that make descriptors: as values, or in scratch memory, where TMA reads them later."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from layoutc.dialects import tt, ttg, ttng
from layoutc.ir import AnyValue, DescriptorType
from layoutc.layouts import NvmmaShared
from layoutc.layouts.shared import SWIZZLES
from layoutc.sim.clocks import Access
from layoutc.sim.faults import Fault, unsupported
from layoutc.sim.interpreter import handles
from layoutc.sim.machine import Partition
from layoutc.sim.numbers import Array, dtype_of
from layoutc.sim.tensor_maps import Descriptor, Tensormap
from layoutc.sim.tma_rules import check_box


class _InScratch(NamedTuple):
    """A descriptor that means whatever its address holds when a copy goes through it."""

    address: int
    type: DescriptorType


def fetch_descriptor(partition: Partition, value: AnyValue, copy: Access | None) -> Descriptor:
    """What a copy goes through. A descriptor in scratch memory is in use until `copy` is over."""
    held: Descriptor | _InScratch = partition[value]
    if isinstance(held, Descriptor):
        return held
    stored = partition.machine.tensormaps.get(held.address)
    if stored is None:
        raise Fault("uninitialized", "no descriptor was written at this address")
    write = (stored.written.actor, "the write is")
    if not partition.clock.knows(stored.written):
        raise Fault("race", "race on a descriptor: nothing orders this copy with its write", write)
    if not any(map(partition.clock.knows, stored.fences.values())):
        message = (
            "missing proxy fence on a descriptor: no tensormap_fenceproxy_acquire lies between "
            "its write and this copy"
        )
        raise Fault("missing-fence", message, write)
    if copy:
        stored.copies[copy.event.lane] = copy.event
    return stored.typed(held.type)


@handles(tt.MakeDescriptor)
def _make_descriptor(partition: Partition, op: tt.MakeDescriptor) -> list[Descriptor]:
    type_ = op.result.type
    shape = tuple(int(partition[size]) for size in op.shape)
    strides = [int(partition[stride]) * dtype_of(type_.element).itemsize for stride in op.strides]
    return [Descriptor(type_, int(partition[op.base]), shape, tuple(strides), op.pads_with_nan)]


@handles(ttg.GlobalScratchAlloc)
def _scratch(partition: Partition, op: ttg.GlobalScratchAlloc) -> list[Array]:
    """Only descriptors live there, so an address that belongs to no array will do.

    Triton places scratch memory when it compiles, so every trip of a loop gets the same bytes.
    """
    machine, place = partition.machine, (*partition.calls, op)
    if place not in machine.scratch:
        machine.scratch[place] = machine.scratch_used
        machine.scratch_used += op.size
    return [np.int64(machine.scratch[place])]


@handles(ttng.TensormapCreate)
def _write_descriptor(partition: Partition, op: ttng.TensormapCreate) -> None:
    shape, strides, box = (
        [int(partition[v]) for v in reversed(values)]
        for values in (op.shape, op.byte_strides, op.box)
    )
    base, address = int(partition[op.base]), int(partition[op.destination])
    if op.interleave_layout or any(partition[step] != 1 for step in op.element_strides):
        raise unsupported("a descriptor that interleaves or skips elements")

    def typed(type_: DescriptorType) -> Descriptor:
        if not isinstance(type_.encoding, NvmmaShared) or not 0 <= op.swizzle_mode < len(SWIZZLES):
            raise unsupported("a descriptor with this swizzle or encoding")
        made = replace(type_, encoding=replace(type_.encoding, swizzle=SWIZZLES[op.swizzle_mode]))
        if not len(type_.shape) == len(box) == len(shape) == len(strides) + 1:
            raise Fault("invalid", f"the descriptor was not written with {len(type_.shape)} axes")
        size = dtype_of(type_.element).itemsize
        check_box(box, size, SWIZZLES[op.swizzle_mode])
        sizes = *shape[:-1], shape[-1] // (2 if type_.encoding.fp4_padded else 1)
        return Descriptor(made, base, sizes, (*strides, size), op.fill_mode == 1)

    tensormaps = partition.machine.tensormaps
    for copy in tensormaps[address].copies.values() if address in tensormaps else ():
        if not partition.clock.knows(copy):
            message = "race on a descriptor: it is overwritten while a copy may still read it"
            raise Fault("race", message, (copy.actor, "the copy is"))
    tensormaps[address] = Tensormap(typed, partition.event())


@handles(ttng.TensormapFence)
def _acquire_descriptor(partition: Partition, op: ttng.TensormapFence) -> None:
    stored = partition.machine.tensormaps.get(int(partition[op.pointer]))
    if stored and partition.clock.knows(stored.written):
        stored.fences.setdefault(partition.lane, partition.event())


@handles(ttng.ReinterpretDescriptor)
def _point_at_descriptor(partition: Partition, op: ttng.ReinterpretDescriptor) -> list[_InScratch]:
    if not isinstance(op.result.type, DescriptorType):
        raise unsupported(f"a descriptor of type {op.result.type}")
    return [_InScratch(int(partition[op.pointer]), op.result.type)]
