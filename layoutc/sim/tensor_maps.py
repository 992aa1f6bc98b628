"""What a descriptor holds."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from layoutc.ir import DescriptorType
from layoutc.sim.clocks import Event, Lane
from layoutc.sim.numbers import Array


@dataclass(frozen=True)
class Descriptor:
    type: DescriptorType
    """What it was made as. Its encoding, not a buffer's, decides where TMA puts the bytes."""
    base: int
    shape: tuple[int, ...]
    byte_strides: tuple[int, ...]
    pads_with_nan: bool = False

    def pointers(self, axes: list[Array]) -> tuple[Array, Array]:
        """The pointers of a block, given its indices along each axis; and which are inside."""
        pointers, inside = np.int64(self.base), np.True_
        for indices, size, stride in zip(axes, self.shape, self.byte_strides, strict=True):
            pointers = np.add.outer(pointers, indices.astype(np.int64) * stride)
            inside = np.logical_and.outer(inside, (indices >= 0) & (indices < size))
        return pointers, inside


@dataclass
class Tensormap:
    """A descriptor that the kernel wrote to scratch memory."""

    typed: Callable[[DescriptorType], Descriptor]
    """The bytes do not say what type they will be read as."""
    written: Event
    fences: dict[Lane, Event] = field(default_factory=dict)
    """Each partition's first since the write."""
    copies: dict[Lane, Event] = field(default_factory=dict)
    """Each lane's last through this descriptor."""
