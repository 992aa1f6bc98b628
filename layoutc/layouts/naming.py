"""From a map back to a name: the simplest encoding that has a given layout."""

from __future__ import annotations

from collections.abc import Iterator

from layoutc.errors import LayoutError
from layoutc.layouts.encoding import Encoding
from layoutc.layouts.linear import LinearLayout
from layoutc.layouts.shared import SWIZZLES, NvmmaShared, SharedEncoding, SharedLinear
from layoutc.target import TritonVersion


def _has_layout(encoding: Encoding, layout: LinearLayout, version: TritonVersion) -> bool:
    try:
        return encoding.layout(layout.shape, version) == layout
    except LayoutError:
        return False


def _nvmma_candidates(layout: LinearLayout, element_bits: int) -> Iterator[NvmmaShared]:
    padded = 0 in layout["offset"]
    for swizzle in reversed(SWIZZLES[1:]):
        for transposed in False, True:
            yield NvmmaShared(swizzle, transposed, element_bits, padded, len(layout.shape))


def name_buffer(
    layout: LinearLayout, element_bits: int, alignment: int, version: TritonVersion
) -> SharedEncoding:
    """A swizzled `nvmma_shared` if one has this layout, else the bases spelled out."""
    if element_bits >= 8:
        for candidate in _nvmma_candidates(layout, element_bits):
            if candidate.alignment <= alignment and _has_layout(candidate, layout, version):
                return candidate
    return SharedLinear.of(layout, alignment)
