"""The synthesized layout of a buffer, as an encoding that its chip takes."""

from __future__ import annotations

from collections.abc import Sequence

from layoutc.layouts.chips import check_cluster, check_lanes
from layoutc.layouts.encoding import Encoding
from layoutc.layouts.linear import LinearLayout
from layoutc.layouts.naming import names_of, spelled_out
from layoutc.layouts.shared import AmdRotatingShared, NvmmaShared
from layoutc.layouts.swizzling import synthesize
from layoutc.target import WAVE_SIZE, Banks, TritonVersion


def named_swizzle(
    writers: Sequence[LinearLayout],
    readers: Sequence[LinearLayout],
    bits: int,
    version: TritonVersion,
    banks: Banks,
) -> Encoding:
    """Under its simplest name, or else with its bases spelled out."""
    for registers in *writers, *readers:
        check_lanes(registers, banks)
    check_cluster(*writers, *readers)
    layout = synthesize(writers, readers, bits, banks=banks)
    foreign = NvmmaShared if banks.lanes == WAVE_SIZE else AmdRotatingShared
    names = (name for name in names_of(layout, max(bits, 8), version) if type(name) is not foreign)
    return next(names, None) or spelled_out(layout)
