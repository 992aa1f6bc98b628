"""What TMA refuses. docs/simulator-ops.md gives the source of each rule.

Nothing checks a descriptor that a kernel makes, until a copy goes through it.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from layoutc.sim.faults import Fault
from layoutc.sim.numbers import Array, dtype_of, is_float
from layoutc.sim.tensor_maps import Descriptor, PixelBox
from layoutc.target import TMA_STRIDE_LIMIT, TMA_UNIT

_MOST_DIMENSIONS, _LARGEST_EXTENT, _LARGEST_BOX, _LARGEST_STEP = 5, 1 << 31, 256, 8
_PADDED_ALIGNMENT, _PADDED_ROW = 32, 64


def _require(holds: object, rule: str, found: object = None) -> None:
    if not holds:
        raise Fault("invalid", f"TMA needs {rule}" + (f", not {found}" * (found is not None)))


def check_addresses(descriptor: Descriptor, by_driver: bool = False) -> None:
    """The driver minds even the stride of a dimension with one element. The chip does not."""
    unit = _PADDED_ALIGNMENT if descriptor.is_padded else TMA_UNIT
    *outer, (_, innermost) = zip(descriptor.shape, descriptor.byte_strides, strict=True)
    strides = [stride for size, stride in outer if size > 1 or by_driver]
    aligned = f"a tensor's start and its strides to be multiples of {unit} bytes"
    _require(descriptor.base % unit == 0, aligned)
    for stride in strides:
        _require(stride % unit == 0, aligned, stride)
        limited = "strides that are not negative, and under 2^40 bytes"
        _require(0 <= stride < TMA_STRIDE_LIMIT, limited, stride)
    size = dtype_of(descriptor.type.element).itemsize
    _require(innermost == size, "a tensor whose last dimension is contiguous")


def check_descriptor(descriptor: Descriptor, by_driver: bool = False) -> None:
    shape, dtype = descriptor.shape, dtype_of(descriptor.type.element)
    _require(0 < len(shape) <= _MOST_DIMENSIONS, f"1 to {_MOST_DIMENSIONS} dimensions", len(shape))
    fits = min(shape) > 0 and max(shape) <= _LARGEST_EXTENT
    _require(fits, "every extent of a tensor to be from 1 to 2^31", list(shape))
    check_addresses(descriptor, by_driver)
    row = descriptor.type.shape[-1] * dtype.itemsize
    unit = _PADDED_ROW if descriptor.is_padded else TMA_UNIT
    _require(row % unit == 0, f"a block whose rows are a multiple of {unit} bytes", row)
    if descriptor.is_padded:
        rule = f"the last extent of a padded 4-bit tensor to be a multiple of {_PADDED_ROW} bytes"
        _require(shape[-1] % _PADDED_ROW == 0, rule, shape[-1])
    if by_driver and descriptor.pads_with_nan:
        _require(
            is_float(dtype) and dtype.itemsize > 1, "floats of 16 bits or more to pad with NaN"
        )
    if descriptor.pixel_box:
        _check_pixel_box(descriptor.pixel_box, shape)


def _check_pixel_box(box: PixelBox, shape: Sequence[int]) -> None:
    limit, corners = 1 << box.bits - 1, [*box.lower, *box.upper]
    fit = min(corners) >= -limit and max(corners) < limit
    _require(fit, f"the corners of this im2col box to be from {-limit} to {limit - 1}", corners)
    _require(all(box.spans(shape)), "an im2col box with at least one pixel")
    _require(max(box.steps) <= _LARGEST_STEP, f"element strides up to {_LARGEST_STEP}", box.steps)


def check_box(box: Sequence[int], element_bytes: int, swizzle: int) -> None:
    """The box is what one instruction moves. Triton cuts larger blocks into several."""
    fits = min(box) > 0 and max(box) <= _LARGEST_BOX
    _require(fits, f"a box of 1 to {_LARGEST_BOX} elements along each axis", list(box))
    row = box[-1] * element_bytes
    _require(row % TMA_UNIT == 0, f"a box whose rows are a multiple of {TMA_UNIT} bytes", row)
    _require(row <= (swizzle or row), f"a box no wider than its swizzle of {swizzle} bytes", row)


def check_corner(descriptor: Descriptor, corner: Sequence[Array]) -> None:
    column = corner[-1]
    unit = _PADDED_ROW if descriptor.is_padded else TMA_UNIT
    kind = "a block of padded 4-bit elements" if descriptor.is_padded else "a block"
    is_aligned = column * descriptor.byte_strides[-1] % unit == 0
    _require(is_aligned, f"{kind} to start at a multiple of {unit} bytes", f"at column {column}")


def check_pixel(box: PixelBox, shape: Sequence[int], pixel: list[int], offsets: list[int]) -> None:
    is_inside = all(index in span for index, span in zip(pixel, box.spans(shape), strict=True))
    _require(is_inside, "an im2col copy to start inside its box", f"at pixel {pixel}")
    _require(
        max(offsets) < 1 << box.bits, f"im2col offsets from 0 to {(1 << box.bits) - 1}", offsets
    )


def check_store(descriptor: Descriptor, corner: Sequence[Array], writes_last_column: bool) -> None:
    _require(not descriptor.is_padded, "a store's elements not to be padded 4-bit ones")
    lowest = [int(np.min(index)) for index in corner]
    _require(min(lowest) >= 0, "a store to start at no negative index", f"at {lowest}")
    row = descriptor.shape[-1] * descriptor.byte_strides[-1]
    if writes_last_column and row % TMA_UNIT:
        raise Fault(
            "invalid",
            f"TMA needs a store's last extent to be a multiple of {TMA_UNIT} bytes, not {row}: "
            f"it also writes the {-row % TMA_UNIT} bytes after each row",
        )
