"""The caller's arrays, behind pointers.

Each argument lies far from all others, so that a stray pointer hits none. An address of the host,
as in a table of pointers, works too.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from layoutc.sim.clocks import Access
from layoutc.sim.faults import Fault
from layoutc.sim.global_races import Aliases, RaceFinder
from layoutc.sim.histories import Kind
from layoutc.sim.numbers import Array
from layoutc.sim.patterns import Pattern, Patterns
from layoutc.target import TMA_UNIT

FindAllocation = Callable[[int], tuple[str, Array] | None]
"""Gives the name and the bytes of the allocation that holds an address of the host."""

_REGION_BITS = 42
_MIDDLE = 1 << _REGION_BITS - 1
_FIRST_NUMBER = 1 << 60 - _REGION_BITS
"""Below this, the high bits of a pointer are those of an address of the host."""


@dataclass(eq=False)
class Region:
    name: str
    data: Array
    """The bytes from the array's first element to its last."""
    address: int
    aliases: Aliases
    origin: int = 0
    """The byte at which the argument points. Messages count elements from there."""
    written: Array | None = None
    """For a workspace, which elements hold anything yet."""
    _views: dict[int, Array] = field(default_factory=dict)

    def element(self, offset: int, size: int) -> int:
        return (offset - self.origin) // size

    def holds(self, offset: int, pattern: Pattern) -> bool:
        return offset + pattern.low >= 0 and offset + pattern.high <= len(self.data)

    def check(self, offset: int, pattern: Pattern, size: int) -> None:
        if not self.holds(offset, pattern):
            low, high = offset + pattern.low, offset + pattern.high - size
            worst = f"element {self.element(low if low < 0 else high, size)} of '{self.name}'"
            first, count = self.element(0, size), len(self.data) // size
            extent = f"whose allocation goes from {first} to {first + count - 1}"
            extent = extent if self.origin else f"which has {count}"
            raise Fault("out-of-bounds", f"pointer out of bounds: {worst}, {extent}")
        if (offset | pattern.low_bits) % size:
            raise Fault(
                "out-of-bounds", f"a pointer into '{self.name}' is not aligned to {size} bytes"
            )

    def bits(self, size: int) -> Array:
        if size not in self._views:
            self._views[size] = self.data[: len(self.data) // size * size].view(f"u{size}")
        return self._views[size]


class Piece(NamedTuple):
    """Those of an access's pointers that go into one array."""

    region: Region
    which: Any
    offset: int
    """Of the first of them."""
    pattern: Pattern

    def of(self, access: Access) -> Access:
        if self.which is ...:
            return access
        enabled = (
            np.ones(len(self.which), bool) if access.enabled is None else access.enabled.copy()
        )
        enabled[enabled] = self.which
        return access._replace(enabled=enabled)


class GlobalMemory:
    def __init__(self, find_allocation: FindAllocation | None = None) -> None:
        self.races = RaceFinder()
        self.changes = 0
        """Grows whenever a byte may have changed."""
        self._regions: list[Region] = []
        self._by_address: list[Region] = []
        self._patterns = Patterns()
        self._last_pointers: Array = None
        self._last_row, self._last_pieces = (0, 0), list[Piece]()
        self._find_allocation = find_allocation

    def add(self, name: str, array: Array, origin: int = 0) -> np.int64:
        """Returns a pointer to byte `origin` of the array, which is read and written in place."""
        extent = sum(
            (size - 1) * stride for size, stride in zip(array.shape, array.strides, strict=True)
        )
        first = array[(slice(0, 1),) * array.ndim].reshape(-1).view(np.uint8)
        length = extent + array.itemsize if array.size else 0
        data = np.lib.stride_tricks.as_strided(first, (length,), (1,))
        address = data.ctypes.data
        region = Region(name, data, address, self.races.add(address, length), origin)
        self._regions.append(region)
        self._by_address = sorted(self._regions, key=lambda each: (each.address, len(each.data)))
        number = _FIRST_NUMBER + len(self._regions) - 1
        return np.int64((number << _REGION_BITS) + _MIDDLE + origin)

    def add_workspace(self, name: str, count: int, dtype: np.dtype[Any]) -> np.int64:
        pointer = self.add(name, np.zeros(count, dtype))
        self._regions[-1].written = np.zeros(count, bool)
        return pointer

    def contents(self) -> list[Array]:
        return [region.data for region in self._regions]

    def aliases_at(self, pointer: int) -> Aliases | None:
        """For the argument that this pointer is, wherever it points."""
        index = (pointer >> _REGION_BITS) - _FIRST_NUMBER
        return self._regions[index].aliases.merged() if 0 <= index < len(self._regions) else None

    def host_addresses(self, pointers: Array) -> Array:
        """What a kernel sees as a pointer's bits. An argument counts as aligned, whatever NumPy did."""
        shifts = [
            region.address - (_FIRST_NUMBER + index << _REGION_BITS) - _MIDDLE
            for index, region in enumerate(self._regions)
        ]
        table = np.array([0, *(shift * (shift % TMA_UNIT == 0) for shift in shifts), 0], np.int64)
        return pointers + table.take((pointers >> _REGION_BITS) - _FIRST_NUMBER + 1, mode="clip")

    def split(self, pointers: Array, size: int, width: int = 1) -> list[Piece]:
        """For a row of `width` elements of `size` bytes at each pointer."""
        if not len(pointers) or not width:
            return []
        if pointers is not self._last_pointers or (size, width) != self._last_row:
            self._last_pieces = self._split(pointers, size, width)  # An atomic asks several times.
            self._last_pointers, self._last_row = pointers, (size, width)
        return self._last_pieces

    def _split(self, pointers: Array, size: int, width: int) -> list[Piece]:
        first = pointers.item(0)
        region, start, _ = self._around(first)
        pieces = [Piece(region, ..., first - start, self._patterns.of(pointers, size * width))]
        if not region.holds(first - start, pieces[0].pattern):
            pieces, left = [], np.ones(len(pointers), bool)
            while left.any():
                region, start, end = self._around(int(pointers[left].min()))
                which = left & (pointers < end)
                pattern = self._patterns.of(pointers[which], size * width)
                pieces.append(Piece(region, which, pointers[which].item(0) - start, pattern))
                left &= ~which
        for region, _, offset, pattern in pieces:
            region.check(offset, pattern, size)
        return pieces

    def _around(self, pointer: int) -> tuple[Region, int, int]:
        """Its region, the pointer to that region's start, and the first that is surely of another."""
        number = pointer >> _REGION_BITS
        if 0 <= number - _FIRST_NUMBER < len(self._regions):
            start = number << _REGION_BITS
            return self._regions[number - _FIRST_NUMBER], start + _MIDDLE, start + 2 * _MIDDLE
        region = self._holding(pointer) if 0 < number + 1 <= _FIRST_NUMBER else None
        if region is None and self._find_allocation and (found := self._find_allocation(pointer)):
            self.add(*found)
            region = self._holding(pointer)
        if region is None:
            known = "arguments or other live allocations" if self._find_allocation else "arguments"
            raise Fault(
                "out-of-bounds", f"pointer out of bounds: it points into none of the {known}"
            )
        return region, region.address, region.address + len(region.data)

    def _holding(self, address: int) -> Region | None:
        after = bisect_right(self._by_address, address, key=lambda region: region.address)
        candidates = (self._by_address[index] for index in reversed(range(after)))
        return next((r for r in candidates if address < r.address + len(r.data)), None)

    def load(
        self,
        pointers: Array,
        dtype: np.dtype[Any],
        access: Access | None,
        width: int = 1,
        kind: Kind = Kind.READ,
    ) -> Array:
        """A row of `width` elements for each of a flat array of pointers.

        With no `access`, the caller looks for races itself.
        """
        size = dtype.itemsize
        values = np.empty((len(pointers), width), dtype)
        for piece in self.split(pointers, size, width):
            region, which, offset, pattern = piece
            cells, index = pattern.within(region.bits(size), offset, size)
            values[which] = cells[index].view(dtype).reshape(-1, width)
            if region.written is not None:
                cells, index = pattern.within(region.written, offset, size)
                if not cells[index].all():
                    message = f"a read of '{region.name}' where nothing has written"
                    raise Fault("uninitialized", message)
            if access and region.aliases.merged().may_be_written:
                self.races.record(region, offset, pattern, size, kind, piece.of(access))
        return values

    def store(
        self, pointers: Array, values: Array, access: Access | None, kind: Kind = Kind.WRITE
    ) -> None:
        """Writes an element, or a row of them, at each pointer."""
        size, width = values.itemsize, values.size // max(1, len(pointers))
        for piece in self.split(pointers, size, width):
            region, which, offset, pattern = piece
            cells, index = pattern.within(region.bits(size), offset, size)
            if not cells.flags.writeable:
                raise Fault("invalid", f"the kernel writes to '{region.name}', which is read-only")
            old = cells[index]
            new = values.reshape(-1, width)[which].view(old.dtype).reshape(old.shape)
            if access:
                self.races.record(region, offset, pattern, size, kind, piece.of(access), (old, new))
            self.changes += old.tobytes() != new.tobytes()
            cells[index] = new
            if region.written is not None:
                cells, index = pattern.within(region.written, offset, size)
                cells[index] = True
