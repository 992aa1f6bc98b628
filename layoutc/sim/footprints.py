"""One access to global memory, as it is remembered: where it went, and which warp went where."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np

from layoutc.sim.clocks import Event
from layoutc.sim.numbers import Array


class Pattern:
    """The offsets of an access from its first one. All the tiles of an op usually share one."""

    def __init__(self, offsets: Array) -> None:
        self.offsets = offsets

    @cached_property
    def has_repeats(self) -> bool:
        offsets = self.offsets
        return not (np.diff(offsets) > 0).all() and len(np.unique(offsets)) < len(offsets)


class Footprint(NamedTuple):
    event: Event
    first: int
    """In bytes, from the start of the arrays that share a shadow."""
    pattern: Pattern
    length: int
    """The bytes at each offset."""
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

    def warps_at(self, places: Array) -> Array | None:
        """All the warps that have accessed each of some bytes of the footprint."""
        warps = self.warps()
        if warps is None:
            return None
        order = np.argsort(self.pattern.offsets, kind="stable")
        offsets = self.pattern.offsets[order]
        starts = np.flatnonzero(np.diff(offsets, prepend=offsets[0] - 1))
        at = np.searchsorted(offsets[starts], places - self.first, "right") - 1
        return np.bitwise_or.reduceat(warps[order], starts)[at]

    def is_retraced_by(self, other: Footprint) -> bool:
        """Whether each place has one warp, which is the same in both: an update in place."""
        holders = self.holders
        return (
            holders is not None
            and holders is other.holders
            and (self.first, self.length) == (other.first, other.length)
            and np.array_equal(self.pattern.offsets, other.pattern.offsets)
            and np.array_equal(np.asarray(self.enabled), np.asarray(other.enabled))
            and not other.pattern.has_repeats
        )
