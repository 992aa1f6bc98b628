"""What a descriptor holds."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from layoutc.ir import DescriptorType
from layoutc.layouts import NvmmaShared
from layoutc.sim.clocks import Event, Lane
from layoutc.sim.numbers import Array


@dataclass(frozen=True)
class PixelBox:
    """The pixels of each image that an im2col copy walks over, by spatial axis."""

    lower: tuple[int, ...]
    """From the image's first pixel."""
    upper: tuple[int, ...]
    """From its last."""
    steps: tuple[int, ...]
    """The step between images, and then that along each axis."""

    @property
    def bits(self) -> int:
        """The width of a corner, and of an offset: the axes share 16 bits."""
        return 16 // len(self.lower)

    def spans(self, shape: Sequence[int]) -> list[range]:
        edges = zip(self.lower, shape[1:-1], self.upper, strict=True)
        return [range(lower, size + upper) for lower, size, upper in edges]

    def walk(
        self, shape: Sequence[int], start: list[int], offsets: list[int], count: int
    ) -> list[Array]:
        """The indices along each axis but the channels' of `count` pixels from `start` on.

        Each axis that passes the box's end starts again, and carries into the one before it.
        """
        axes: list[Array] = []
        moves = np.arange(count)
        spatial = zip(self.spans(shape), start[1:], self.steps[1:], offsets, strict=True)
        for span, first, step, offset in reversed(list(spatial)):
            first_lap, lap = (len(range(at, span.stop, step)) for at in (first, span.start))
            laps, rest = np.divmod(moves - first_lap, lap)
            index = np.where(moves < first_lap, first + moves * step, span.start + rest * step)
            axes.insert(0, index + offset)
            moves = np.where(moves < first_lap, 0, laps + 1)
        return [start[0] + moves * self.steps[0], *axes]


@dataclass(frozen=True)
class Descriptor:
    type: DescriptorType
    """What it was made as. Its encoding, not a buffer's, decides where TMA puts the bytes."""
    base: int
    shape: tuple[int, ...]
    byte_strides: tuple[int, ...]
    pads_with_nan: bool = False
    rounds_to_tf32: bool = False
    pixel_box: PixelBox | None = None

    @property
    def is_padded(self) -> bool:
        """Whether it has 4-bit elements, of which each 8 bytes take 16 in shared memory."""
        return isinstance(self.type.encoding, NvmmaShared) and self.type.encoding.fp4_padded

    def pointers(self, axes: list[Array]) -> tuple[Array, Array]:
        """The pointers at these indices, which broadcast together; and which are inside.

        Addresses wrap at 2^64, which ragged descriptors count on.
        """
        pointers, inside = np.int64(self.base), np.True_
        for indices, size, stride in zip(axes, self.shape, self.byte_strides, strict=True):
            pointers = pointers + indices.astype(np.int64) * stride
            inside = inside & (indices >= 0) & (indices < size)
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
