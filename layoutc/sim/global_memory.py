"""The caller's arrays, behind pointers."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from layoutc.sim.clocks import Access, Event
from layoutc.sim.faults import Fault
from layoutc.sim.numbers import Array

_REGION_BITS = 44
_MIDDLE = 1 << _REGION_BITS - 1


class _Runs(NamedTuple):
    """Sorted, disjoint ranges of the caller's own addresses, so that aliases are seen as such."""

    first: int
    pattern: bytes
    """Starts, then ends, counted from `first`. All the tiles of a loop share one such object."""

    def bounds(self) -> Array:
        return np.frombuffer(self.pattern, np.int64).reshape(2, -1) + self.first

    def overlaps(self, other: _Runs) -> bool:
        (starts, ends), (other_starts, other_ends) = self.bounds(), other.bounds()
        after = np.searchsorted(other_ends, starts, "right")
        inside = after < len(other_ends)
        return bool((other_starts[after[inside]] < ends[inside]).any())


@lru_cache(maxsize=64)
def _shared(pattern: bytes) -> bytes:
    return pattern


def _runs(starts: Array, length: int) -> _Runs:
    starts = np.sort(starts, axis=None, kind="stable")
    breaks = np.flatnonzero(np.diff(starts) > length)
    bounds = starts[:1], starts[breaks + 1], starts[breaks] + length, starts[-1:] + length
    return _Runs(int(starts[0]), _shared((np.concatenate(bounds) - starts[0]).tobytes()))


@dataclass
class _History:
    """The accesses of this program to some arrays that may overlap, which others may not know of."""

    reads: list[tuple[_Runs, Event]] = field(default_factory=list)
    writes: list[tuple[_Runs, Event]] = field(default_factory=list)


@dataclass
class Region:
    name: str
    data: Array
    """The bytes from the array's first element to its last."""
    history: _History
    written: Array | None = None
    """For a workspace, which elements hold anything yet."""

    def rows(self, offsets: Array, dtype: np.dtype[Any], width: int) -> tuple[Array, Array]:
        """The data as a row of `width` elements from each element on, and each offset's row."""
        size = dtype.itemsize
        low, high = offsets.min() // size, offsets.max() // size + width - 1
        count = len(self.data) // size
        if low < 0 or high >= count:
            worst = f"element {low if low < 0 else high} of '{self.name}', which has {count}"
            raise Fault("out-of-bounds", f"pointer out of bounds: {worst}")
        if (offsets & size - 1).any():
            raise Fault(
                "out-of-bounds", f"a pointer into '{self.name}' is not aligned to {size} bytes"
            )
        rows = np.ndarray((count - width + 1, width), f"u{size}", self.data, strides=(size, size))
        return rows.view(dtype), offsets // size


class GlobalMemory:
    def __init__(self) -> None:
        self._regions: list[Region] = []

    def add(self, name: str, array: Array) -> np.int64:
        """Returns a pointer to the array, which is then read and written in place."""
        extent = sum(
            (size - 1) * stride for size, stride in zip(array.shape, array.strides, strict=True)
        )
        first = array[(slice(0, 1),) * array.ndim].reshape(-1).view(np.uint8)
        length = extent + array.itemsize if array.size else 0
        data = np.lib.stride_tricks.as_strided(first, (length,), (1,))
        aliases = [region for region in self._regions if np.may_share_memory(region.data, data)]
        history = aliases[0].history if aliases else _History()
        for region in aliases:
            region.history = history
        self._regions.append(Region(name, data, history))
        return np.int64((len(self._regions) << _REGION_BITS) + _MIDDLE)

    def add_workspace(self, name: str, count: int, dtype: np.dtype[Any]) -> np.int64:
        pointer = self.add(name, np.zeros(count, dtype))
        self._regions[-1].written = np.zeros(count, bool)
        return pointer

    def contents(self) -> list[Array]:
        return [region.data for region in self._regions]

    def forget_accesses(self) -> None:
        for region in self._regions:
            region.history.reads.clear()
            region.history.writes.clear()

    def _split(self, pointers: Array) -> list[tuple[Region, Any, Array]]:
        """For each array that is pointed into: which of the pointers those are, and their offsets."""
        numbers = pointers >> _REGION_BITS
        low, high = int(numbers.min()), int(numbers.max())
        if low < 1 or high > len(self._regions):
            raise Fault(
                "out-of-bounds", "pointer out of bounds: it points into none of the arguments"
            )
        offsets = (pointers & (1 << _REGION_BITS) - 1) - _MIDDLE
        if low == high:
            return [(self._regions[low - 1], ..., offsets)]
        return [
            (self._regions[n - 1], numbers == n, offsets[numbers == n]) for n in np.unique(numbers)
        ]

    def load(
        self, pointers: Array, dtype: np.dtype[Any], access: Access | None, width: int = 1
    ) -> Array:
        """A row of `width` elements for each of a flat array of pointers.

        With no `access`, nothing else can be going on at the same time.
        """
        values = np.empty((len(pointers), width), dtype)
        for region, which, offsets in self._split(pointers) if values.size else ():
            rows, indices = region.rows(offsets, dtype, width)
            values[which] = rows[indices]
            if region.written is not None and not region.written[indices].all():
                raise Fault("uninitialized", f"a read of '{region.name}' where nothing has written")
            _track(region, offsets, width * dtype.itemsize, access, is_write=False)
        return values

    def store(self, pointers: Array, values: Array, access: Access | None) -> None:
        """Writes an element, or a row of them, at each pointer."""
        for region, which, offsets in self._split(pointers) if values.size else ():
            values = values.reshape(len(pointers), -1)
            rows, indices = region.rows(offsets, values.dtype, values.shape[1])
            if not rows.flags.writeable:
                raise Fault("invalid", f"the kernel writes to '{region.name}', which is read-only")
            _track(region, offsets, values[0].nbytes, access, is_write=True)
            rows[indices] = values[which]
            if region.written is not None:
                region.written[np.add.outer(indices, np.arange(values.shape[1]))] = True


def _track(
    region: Region, offsets: Array, size: int, access: Access | None, is_write: bool
) -> None:
    """Two writes never count as a race: Triton's own specializer makes both consumers store one tile."""
    if access is None:
        return
    history = region.history
    runs = _runs(offsets + region.data.ctypes.data, size)
    mine, theirs = ("write", "read") if is_write else ("read", "write")
    for other, event in history.reads if is_write else history.writes:
        if not access.clock.knows(event) and runs.overlaps(other):
            message = f"race on '{region.name}' in global memory: nothing orders this {mine} with a {theirs}"
            raise Fault("race", message, (event.actor, f"the {theirs} is"))
    (history.writes if is_write else history.reads).append((runs, access.event))
