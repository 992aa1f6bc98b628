"""Whether a plan's result is plain Triton's, but for rounding.

The tensors here hold bytes. `before` is what the memory held when the launch began, or None for poison.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

POISON = 0xFF
"""NaN in each of the float types."""
_CHUNK = 1 << 23
"""The bytes that are compared at a time, which bounds the memory that it takes."""
_NEIGHBOURS = 128
_ROUNDED_ON_THE_WAY = {4: 2**-10, 8: 2**-40}
"""By a type's width. A result in 32 bits has often been through 16, as attention's weights have."""


def disagreement(got: Any, wanted: Any, before: Any, dtype: Any) -> str | None:
    """An element may be off by two roundings, and all by a quarter of one in the root mean square.

    Integers, infinities and NaNs must match.
    """
    import torch

    if all(map(torch.equal, got.split(_CHUNK), wanted.split(_CHUNK))):
        return None
    if not _holds_floats(got, dtype):
        return "some integers differ"
    written, wrong, squares = 0, 0, 0.0
    for ours, theirs, earlier in _numbers([got, wanted, before], dtype):
        is_written = _is_written(theirs, earlier)
        size = _size(theirs, is_written)
        change = size if earlier is None else size.fmin(_size(theirs - earlier, is_written))
        rounding = size * torch.finfo(dtype).eps + change * _ROUNDED_ON_THE_WAY.get(
            dtype.itemsize, 0
        )
        is_same = (ours == theirs) | (ours.isnan() & theirs.isnan())
        roundings = ((ours - theirs).abs() / rounding).where(~is_same, 0)
        written += int(is_written.sum())
        wrong += int((~(roundings <= 2)).sum())
        squares += float(roundings.square().sum())
    if wrong:
        return f"{wrong} element(s) differ by more than rounding"
    if squares > max(written, _NEIGHBOURS) / 4**2:
        return "the elements differ by more than rounding on average"
    return None


def has_numbers(wanted: Any, before: Any, dtype: Any) -> bool:
    """Whether the launch has written anything but zeros, infinities and NaN."""
    import torch

    if _holds_floats(wanted, dtype):
        return any(_is_written(*pair).any() for pair in _numbers([wanted, before], dtype))
    pairs = _numbers([wanted, before], torch.uint8)
    return any(
        (_is_written(theirs, earlier) & (theirs != POISON)).any() for theirs, earlier in pairs
    )


def _holds_floats(data: Any, dtype: Any) -> bool:
    """Torch cannot compute with pairs of 4-bit floats."""
    is_aligned = not (data.storage_offset() % dtype.itemsize or len(data) % dtype.itemsize)
    return bool(dtype.is_floating_point) and is_aligned and not str(dtype).endswith("_x2")


def _numbers(parts: list[Any], dtype: Any) -> Iterator[list[Any]]:
    for start in range(0, len(parts[0]), _CHUNK):
        yield [None if p is None else p[start : start + _CHUNK].view(dtype).double() for p in parts]


def _is_written(numbers: Any, earlier: Any) -> Any:
    is_number = numbers.isfinite() & (numbers != 0)
    return is_number if earlier is None else is_number & (numbers != earlier)


def _size(numbers: Any, is_written: Any) -> Any:
    """That of each element and of a typical neighbour, since a sum may cancel to almost nothing.

    Medians are not swayed by the large constants that stand for masked elements.
    """
    import torch

    sizes = numbers.abs().where(is_written, torch.nan)
    padded = torch.nn.functional.pad(sizes, (0, -len(sizes) % _NEIGHBOURS), value=torch.nan)
    medians = padded.view(-1, _NEIGHBOURS).nanquantile(0.5, 1, interpolation="lower")
    typical = medians.fmax(medians.nanquantile(0.25, interpolation="lower")).nan_to_num(0)
    return numbers.abs() + 2 * typical.repeat_interleave(_NEIGHBOURS)[: len(numbers)]
