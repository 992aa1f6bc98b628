"""A shared layout as Gluon code."""

from __future__ import annotations

from layoutc.layouts import LinearLayout, SwizzledShared
from layoutc.layouts.naming import name_for_threads
from layoutc.target import TritonVersion


def gluon_code(shared: LinearLayout, version: TritonVersion) -> str:
    """An expression in which `gl` is `triton.experimental.gluon.language`."""
    if isinstance(name := name_for_threads(shared, version), SwizzledShared):
        phases = f"vec={name.vector}, per_phase={name.per_phase}, max_phase={name.max_phase}"
        cluster = f", cga_layout={list(map(list, name.cluster))}" if name.cluster else ""
        return f"gl.SwizzledSharedLayout({phases}, order={list(name.order)}{cluster})"
    blocks = f", block_bases={shared.bases['block']}" if shared["block"] else ""
    return f"gl.SharedLinearLayout(offset_bases={shared.bases['offset']}{blocks})"
