"""The chip for which a question about layouts is asked."""

from __future__ import annotations

from collections.abc import Sequence

from layoutc.errors import LayoutError, UsageError
from layoutc.layouts.amd import AmdMatrix, AmdMfma
from layoutc.layouts.encoding import Encoding
from layoutc.layouts.linear import LinearLayout
from layoutc.layouts.registers import DotOperand, Slice
from layoutc.layouts.shared import AmdRotatingShared
from layoutc.target import AMD_CHIPS, WAVE_SIZE, Banks, banks_of

DEFAULT_TARGET = "sm_90"
UNKNOWN_BANKS = "layoutc does not know the banks of the chips that amd_wmma is for"
_MFMA_OF_GFX950 = 4


def implied_target(encodings: Sequence[Encoding], layouts: Sequence[LinearLayout]) -> str:
    """An AMD chip if an encoding is AMD's or a warp has 64 lanes."""
    roots = list(map(_root, encodings))
    if any(isinstance(root, AmdMfma) and root.version >= _MFMA_OF_GFX950 for root in roots):
        return "gfx950"
    is_amds = any(isinstance(root, AmdMatrix | AmdRotatingShared) for root in roots)
    has_waves = any(layout.size("lane") == WAVE_SIZE for layout in layouts)
    return "gfx942" if is_amds or has_waves else DEFAULT_TARGET


def is_wmma(encoding: Encoding | None) -> bool:
    """Whether it is for AMD's chips of 32 lanes, whose banks layoutc does not know."""
    root = encoding and _root(encoding)
    return isinstance(root, AmdMatrix) and not isinstance(root, AmdMfma)


def _root(encoding: Encoding) -> Encoding:
    return _root(encoding.base) if isinstance(encoding, DotOperand | Slice) else encoding


def known_banks(target: str) -> Banks:
    banks = banks_of(target) if isinstance(target, str) and target else None
    if banks is None:
        known = ", ".join(["sm_90", "sm_100", *AMD_CHIPS])
        raise UsageError(f"unknown target {target!r}: expected one such as {known}")
    return banks


def check_lanes(registers: LinearLayout, banks: Banks) -> None:
    if (lanes := registers.size("lane")) != banks.lanes:
        raise LayoutError(
            f"a warp of this chip has {banks.lanes} lanes, and the layout has {lanes}"
        )


def check_cluster(*layouts: LinearLayout) -> None:
    """Warps may differ between the users of a buffer, but all are in one cluster."""
    if len(counts := sorted({layout.size("block") for layout in layouts})) > 1:
        raise LayoutError(f"the layouts are for clusters of {counts[0]} and of {counts[1]} CTAs")
