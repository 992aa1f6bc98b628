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
from layoutc.layouts.tensor_memory import TensorMemoryEncoding, TensorMemoryScales
from layoutc.sim.allocations import Memory
from layoutc.sim.clocks import Access
from layoutc.sim.faults import Fault, Unwritten, UnwrittenUse
from layoutc.sim.numbers import Array, dtype_of, span
from layoutc.target import WARP_SIZE, TritonVersion

TENSOR_MEMORY_ROWS = 128
BLOCK_STRIDE = 1 << 19
"""In a cluster, how far each block's bytes of a buffer lie from those of the block before."""


def copied_over(layout: LinearLayout) -> int:
    """The bits of a block's number that change nothing about the elements that it holds."""
    return sum(1 << bit for bit, column in enumerate(layout["block"]) if not column)


def members(mask: int) -> list[int]:
    """The numbers that have no other bits."""
    return [number for number in range(mask + 1) if not number & ~mask]


def places_of(layout: LinearLayout) -> dict[str, Array]:
    """For each input, an array in the tensor's shape of where every element is."""
    inverse = layout.invert()
    packed = np.zeros((), np.int64)
    for columns in inverse.columns:
        packed = packed[..., None] ^ span(columns)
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
    places, size = places_of(layout), dtype_of(type_.element).itemsize
    blocks = places["block"] * (BLOCK_STRIDE // size)
    if isinstance(type_.encoding, SharedEncoding):
        padding = type_.encoding.padding
        return blocks + address(places["offset"], padding), address(layout.size("offset"), padding)
    per_cell = max(1, 4 // size)
    cell, within = np.divmod(places["col"], per_cell)
    table = (cell * TENSOR_MEMORY_ROWS + places["row"]) * per_cell + within
    return blocks + table, max(layout.size("col"), per_cell) * TENSOR_MEMORY_ROWS


def size_in_bytes(type_: BufferType, version: TritonVersion) -> int:
    """In each block."""
    tiles = prod((type_.whole or type_.shape)[: -modelled(type_.encoding).rank])
    return _tile(type_, version)[1] * tiles * dtype_of(type_.element).itemsize


def size_in_cluster(type_: BufferType, version: TritonVersion) -> int:
    return (type_.layout(version).size("block") - 1) * BLOCK_STRIDE + size_in_bytes(type_, version)


class _Footprint(NamedTuple):
    offsets: Array
    """In elements, from the view's base."""
    copies: list[int]
    """How far from there each copy of an element is, in rising order."""
    bytes: int
    """One bit for each byte that it covers."""


def _cover(offsets: Array, copies: list[int], size: int) -> _Footprint:
    covered = np.zeros(offsets.max(initial=0) + copies[-1] + 1, bool)
    for copy in copies:
        covered[offsets + copy] = True
    mask = np.packbits(covered.repeat(size), bitorder="little")
    return _Footprint(offsets, copies, int.from_bytes(mask.tobytes(), "little"))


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
    size = dtype_of(type_.element).itemsize
    copies = [block * BLOCK_STRIDE // size for block in members(copied_over(type_.layout(version)))]
    if isinstance(type_.encoding, TensorMemoryScales):  # Each warp's rows hold all of them.
        rows = range(0, TENSOR_MEMORY_ROWS, WARP_SIZE)
        copies = [copy + row * max(1, 4 // size) for copy in copies for row in rows]
    return _cover(np.ascontiguousarray(window), copies, size)


@dataclass(frozen=True, eq=False)
class Choice:
    """Some of a view's elements, by their row-major indices."""

    elements: Array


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
    choice: Choice | None = None

    def __str__(self) -> str:
        slot = "" if self.slot is None else f", slot {self.slot}"
        return f"{self.memory}{slot}"

    def check_slot(self) -> None:
        if self.stray:
            raise Fault("out-of-bounds", self.stray)

    def _footprint(self) -> _Footprint:
        self.check_slot()
        whole = _footprint(self.type, self.origin, self.version)
        if self.choice is None:
            return whole
        size = dtype_of(self.type.element).itemsize
        return _cover(whole.offsets.take(self.choice.elements), whole.copies, size)

    def _elements(self) -> Array:
        return self.memory.data[self.base :].view(dtype_of(self.type.element))

    def blocks(self) -> Array:
        """For each element, the first block of the cluster that has it."""
        return self.byte_offsets() // BLOCK_STRIDE

    def byte_offsets(self) -> Array:
        """Where each element starts in its allocation."""
        return self.base + self._footprint().offsets * dtype_of(self.type.element).itemsize

    def load(self, access: Access) -> Array | Unwritten:
        """A read into registers, whose result may yet be dropped."""
        footprint = self._footprint()
        covered = footprint.bytes << self.base
        self.memory.touch(self, covered, access, is_write=False)
        if missing := covered & ~self.memory.written:
            stored = (value for where, value in self.memory.spoiled.items() if where & missing)
            return next(stored, Unwritten(str(self), access.event.actor))
        return self._elements().take(footprint.offsets)

    def read(self, access: Access) -> Array:
        values = self.load(access)
        if isinstance(values, Unwritten):
            raise UnwrittenUse(values)
        return values

    def write(self, access: Access, values: Array | Unwritten) -> None:
        offsets, _, covered = self._footprint()
        covered <<= self.base

        def is_same() -> bool:
            is_whole = isinstance(values, np.ndarray) and not covered & ~self.memory.written
            return is_whole and self._elements()[offsets].tobytes() == np.asarray(values).tobytes()

        self.memory.touch(self, covered, access, is_write=True, is_same=is_same)
        if isinstance(values, Unwritten):
            self.memory.written &= ~covered
            self.memory.spoiled[covered] = values
        else:
            self.memory.written |= covered
            self.put(values)

    def put(self, values: Array) -> None:
        """Changes the bytes, for an access that has been checked."""
        elements, (offsets, copies, _) = self._elements(), self._footprint()
        for copy in copies:
            elements[copy:][offsets] = np.reshape(values, offsets.shape).view(elements.dtype)

    def index(self, slot: int, type_: BufferType) -> View:
        if not 0 <= slot < self.type.shape[0]:
            stray = f"{self} has {self.type.shape[0]} slots, and no slot {slot}"
            return replace(self.index(0, type_), stray=stray)
        first = slot + (self.origin[0] if self.origin else 0)
        slot_type = replace(type_, whole=type_.whole[-len(type_.shape) :]) if type_.whole else type_
        base = self.base + first * size_in_bytes(slot_type, self.version)
        return replace(self, type=type_, base=base, origin=self.origin[1:], slot=first)

    def part(self, offsets: Shape, type_: BufferType) -> View:
        origin = tuple(map(sum, zip(self.origin or (0,) * len(offsets), offsets, strict=True)))
        return replace(self, type=type_, origin=origin)

    def rebased(self, type_: BufferType) -> View:
        """A view of another type that starts at this one's first element."""
        first = int(_footprint(self.type, self.origin, self.version).offsets.flat[0])
        base = self.base + first * dtype_of(self.type.element).itemsize
        return replace(self, type=type_, base=base, origin=())
