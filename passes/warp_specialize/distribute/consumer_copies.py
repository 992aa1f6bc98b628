"""Adds a compute partition that begins as a copy of the kernel's own."""

from __future__ import annotations

from typing import Any

from layoutc.dialects import lc, ttg
from layoutc.dialects.lc import COMPUTE
from layoutc.ir import Builder
from layoutc.target import WARP_GROUP


def copy_consumer(scope: ttg.WarpSpecialize) -> dict[Any, Any]:
    """The copy becomes the first worker, and has yet to capture what it uses.

    Returns what leads from the original's ops and values to the copy's.
    """
    mapping: dict[Any, Any] = {}
    region = scope.regions[0].clone(mapping)
    block = region.blocks[0]
    Builder.before(block.terminator).add(ttg.WarpReturn)
    block.terminator.erase()
    for value in scope.operands:
        block.add_argument(value.type, value.name)
    scope.regions.insert(1, scope.add_region(region))
    del scope.regions[-1]
    scope.worker_warps = (WARP_GROUP, *scope.worker_warps)
    lc.set_roles(scope, [COMPUTE, *lc.roles_of(scope)])
    return mapping
