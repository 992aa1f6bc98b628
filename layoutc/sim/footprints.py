"""One access to global memory, as it is remembered: where it went, and which warp went where."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from layoutc.sim.clocks import ALL_WARPS, Event
from layoutc.sim.numbers import Array
from layoutc.sim.patterns import Pattern


class Footprint(NamedTuple):
    event: Event
    first: int
    """In bytes, from the start of the arrays that share a shadow."""
    pattern: Pattern
    holders: Array | None
    """The warps at each of the op's pointers, if they are known."""
    enabled: Array | None

    def offsets(self) -> Array:
        return self.pattern.offsets + self.first

    def warps(self) -> Array | None:
        """At each offset."""
        if self.holders is None or not self.holders.ndim:
            return self.holders and np.full(len(self.pattern.offsets), self.holders)
        holders = self.holders.reshape(-1)
        return holders if self.enabled is None else holders[self.enabled]

    def all_warps(self) -> int:
        return ALL_WARPS if self.holders is None else int(np.bitwise_or.reduce(self.holders, None))

    def _holding(self, places: Array) -> Array:
        """For each byte, the last of the distinct offsets that is not beyond it."""
        return np.searchsorted(self.pattern.distinct, places - self.first, "right") - 1

    def has(self, places: Array) -> Array:
        within = places - self.first - self.pattern.distinct[self._holding(places)]
        return (within >= 0) & (within < self.pattern.length)

    def warps_at(self, places: Array) -> Array | None:
        """All the warps that have accessed each of some bytes of the footprint."""
        warps = self.warps()
        if warps is None:
            return None
        order = np.argsort(self.pattern.offsets, kind="stable")
        starts = np.searchsorted(self.pattern.offsets[order], self.pattern.distinct)
        return np.bitwise_or.reduceat(warps[order], starts)[self._holding(places)]

    def is_retraced_by(self, other: Footprint) -> bool:
        """Whether each place has one warp, which is the same in both: an update in place."""
        is_alike = self.first == other.first and self.pattern is other.pattern
        if not is_alike or self.holders is None or self.holders is not other.holders:
            return False
        mine, theirs = (b"" if f.enabled is None else f.enabled.tobytes() for f in (self, other))
        return mine == theirs and not self.pattern.has_repeats
