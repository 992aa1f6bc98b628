"""Where an access goes, counted from its first pointer. All the tiles of an op usually share that,
so bounds, alignment and contiguous runs are worked out once for all of them."""

from __future__ import annotations

from collections import defaultdict, deque
from functools import cached_property, partial

import numpy as np

from layoutc.sim.numbers import Array

_RECENT = 6


class Pattern:
    """`length` bytes at each of some offsets."""

    def __init__(self, data: bytes, length: int) -> None:
        self.data, self.length = data, length
        offsets = self.offsets = np.frombuffer(data, np.int64)
        self.low, self.high = int(offsets.min()), int(offsets.max()) + length
        self.low_bits = int(np.bitwise_or.reduce(offsets))
        self.starts, self.run = offsets, length
        """The same bytes in the same order, as runs of `run` bytes."""
        self._indices: dict[int, Array] = {}
        if len(offsets) > 1 and offsets[1] == length:
            ends = np.flatnonzero(offsets[1:] - offsets[:-1] != length) + 1
            count = int(np.gcd.reduce(ends, initial=len(offsets)))
            self.starts, self.run = offsets[::count], count * length

    @cached_property
    def has_repeats(self) -> bool:
        starts = np.sort(self.starts)
        return bool((starts[1:] - starts[:-1] < self.run).any())

    @cached_property
    def distinct(self) -> Array:
        return np.unique(self.offsets)

    def within(self, cells: Array, first: int, grain: int) -> tuple[Array, Array | slice]:
        """An array and an index that give its runs among `cells`, each for `grain` bytes."""
        start, width = (first + self.low) // grain, self.run // grain
        if len(self.starts) == 1:
            return cells, slice(start, start + width)
        if grain not in self._indices:
            self._indices[grain] = (self.starts - self.low) // grain
        if width == 1:
            return cells[start:], self._indices[grain]
        size, count = cells.itemsize, (self.high - self.low) // grain - width + 1
        rows = np.ndarray((count, width), cells.dtype, cells, start * size, (size, size))
        return rows, self._indices[grain]


class Patterns:
    def __init__(self) -> None:
        self._recent = defaultdict[tuple[int, int], deque[Pattern]](partial(deque, maxlen=_RECENT))

    def of(self, pointers: Array, length: int) -> Pattern:
        data = (pointers - pointers[0]).tobytes() if len(pointers) > 1 else bytes(8)
        recent = self._recent[len(data).bit_length(), length]
        for pattern in recent:
            if pattern.data == data:
                return pattern
        recent.appendleft(Pattern(data, length))
        return recent[0]
