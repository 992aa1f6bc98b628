"""Shared and tensor memory, as bytes that each view addresses through its own layout."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import lru_cache
from math import prod
from typing import NamedTuple

import numpy as np

from layoutc.ir import BufferType
from layoutc.layouts import LinearLayout, SharedEncoding
from layoutc.layouts.encoding import modelled
from layoutc.layouts.linear import Shape, log2
from layoutc.layouts.shared import address
from layoutc.layouts.tensor_memory import TensorMemoryEncoding
from layoutc.sim.allocations import Memory
from layoutc.sim.clocks import Access
from layoutc.sim.faults import Fault, Unwritten, UnwrittenUse
from layoutc.sim.numbers import Array, dtype_of
from layoutc.target import TritonVersion

TENSOR_MEMORY_ROWS = 128


def _places(layout: LinearLayout) -> dict[str, Array]:
    """For each input, an array in the tensor's shape of where every element is."""
    inverse = layout.invert()
    packed = np.zeros((), np.int64)
    for columns in inverse.columns:
        axis = np.zeros(1, np.int64)
        for column in columns:
            axis = np.concatenate([axis, axis ^ column])
        packed = packed[..., None] ^ axis
    places = {}
    for name, size in zip(reversed(inverse.outputs), reversed(inverse.shape), strict=True):
        places[name], packed = packed & size - 1, packed >> log2(size)
    return places


@lru_cache(maxsize=256)
def _tile(type_: BufferType, version: TritonVersion) -> tuple[Array, int]:
    """Where each element of one tile is, and how far it is to the next tile, both in elements.

    Tensor memory is numbered column by column, so that a tile's columns are in one piece too.
    """
    layout = type_.layout(version)
    if not isinstance(
        type_.encoding, TensorMemoryEncoding if type_.in_tensor_memory else SharedEncoding
    ):
        raise Fault("invalid", "a buffer's encoding is not one for the memory that it is in")
    places = _places(layout)
    if layout["block"]:
        raise Fault("unsupported", "cannot simulate a buffer that is spread over a cluster")
    if isinstance(type_.encoding, SharedEncoding):
        padding = type_.encoding.padding
        return address(places["offset"], padding), address(layout.size("offset"), padding)
    per_cell = max(1, 4 // dtype_of(type_.element).itemsize)
    cell, within = np.divmod(places["col"], per_cell)
    table = (cell * TENSOR_MEMORY_ROWS + places["row"]) * per_cell + within
    return table, max(layout.size("col"), per_cell) * TENSOR_MEMORY_ROWS


def size_in_bytes(type_: BufferType, version: TritonVersion) -> int:
    tiles = prod((type_.whole or type_.shape)[: -modelled(type_.encoding).rank])
    return _tile(type_, version)[1] * tiles * dtype_of(type_.element).itemsize


class _Footprint(NamedTuple):
    offsets: Array
    """In elements, from the view's base."""
    bytes: int
    """One bit for each byte that it covers."""


@lru_cache(maxsize=256)
def _footprint(type_: BufferType, origin: Shape, version: TritonVersion) -> _Footprint:
    table, stride = _tile(type_, version)
    leading = (type_.whole or type_.shape)[: -table.ndim]
    if leading:
        table = (np.arange(prod(leading)) * stride).reshape(*leading, *[1] * table.ndim) + table
    spans = zip(origin or (0,) * len(type_.shape), type_.shape, strict=True)
    window = table.reshape(table.shape[-len(type_.shape) :])[
        tuple(slice(o, o + n) for o, n in spans)
    ]
    if window.shape != type_.shape:
        raise Fault("out-of-bounds", "the view reaches outside the buffer that it is a part of")
    covered = np.zeros(window.max() + 1, bool)
    covered[window] = True
    mask = np.packbits(covered.repeat(dtype_of(type_.element).itemsize), bitorder="little")
    return _Footprint(np.ascontiguousarray(window), int.from_bytes(mask.tobytes(), "little"))


@dataclass(frozen=True)
class View:
    memory: Memory
    type: BufferType
    version: TritonVersion
    base: int = 0
    """In bytes."""
    origin: Shape = ()
    """Where a slice starts within the tile; nothing for the whole."""
    slot: int | None = None
    stray: str = ""
    """What is wrong with a slot outside its ring. Only a use of it is a fault."""

    def __str__(self) -> str:
        slot = "" if self.slot is None else f", slot {self.slot}"
        return f"{self.memory}{slot}"

    def check_slot(self) -> None:
        if self.stray:
            raise Fault("out-of-bounds", self.stray)

    def _locate(self) -> tuple[Array, Array, int]:
        """The memory from the base on, as elements; their offsets; and the bytes covered."""
        self.check_slot()
        offsets, covered = _footprint(self.type, self.origin, self.version)
        elements = self.memory.data[self.base :].view(dtype_of(self.type.element))
        return elements, offsets, covered << self.base

    def load(self, access: Access) -> Array | Unwritten:
        """A read into registers, whose result may yet be dropped."""
        elements, offsets, covered = self._locate()
        self.memory.touch(self, covered, access, is_write=False)
        if missing := covered & ~self.memory.written:
            stored = (value for where, value in self.memory.spoiled.items() if where & missing)
            return next(stored, Unwritten(str(self), access.event.actor))
        return elements.take(offsets)

    def read(self, access: Access) -> Array:
        values = self.load(access)
        if isinstance(values, Unwritten):
            raise UnwrittenUse(values)
        return values

    def write(self, access: Access, values: Array | Unwritten) -> None:
        elements, offsets, covered = self._locate()
        self.memory.touch(self, covered, access, is_write=True)
        if isinstance(values, Unwritten):
            self.memory.written &= ~covered
            self.memory.spoiled[covered] = values
        else:
            self.memory.written |= covered
            elements[offsets] = np.reshape(values, offsets.shape).view(elements.dtype)

    def index(self, slot: int, type_: BufferType) -> View:
        if not 0 <= slot < self.type.shape[0]:
            stray = f"{self} has {self.type.shape[0]} slots, and no slot {slot}"
            return replace(self.index(0, type_), stray=stray)
        first = slot + (self.origin[0] if self.origin else 0)
        base = self.base + first * size_in_bytes(type_, self.version)
        return replace(self, type=type_, base=base, origin=self.origin[1:], slot=first)

    def part(self, offsets: Shape, type_: BufferType) -> View:
        origin = tuple(map(sum, zip(self.origin or (0,) * len(offsets), offsets, strict=True)))
        return replace(self, type=type_, origin=origin)

    def rebased(self, type_: BufferType) -> View:
        """A view of another type that starts at this one's first element."""
        first = int(_footprint(self.type, self.origin, self.version).offsets.flat[0])
        base = self.base + first * dtype_of(self.type.element).itemsize
        return replace(self, type=type_, base=base, origin=())
