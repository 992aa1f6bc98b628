"""Which loads are worth running ahead of their users, and which of those may."""

from __future__ import annotations

from layoutc.analysis.effects import GlobalAccesses
from layoutc.analysis.views import tma_buffer
from layoutc.dialects import scf, tt
from layoutc.ir import Op
from layoutc.ir.types import I32

_TMA_ALIGNMENT = 128


def movable_ops(root: Op) -> list[Op]:
    """The ops under `root` that can go to different partitions.

    Loops and branches are copied into each partition that needs them, so they are looked into.
    Any other op with regions stays in one piece.
    """
    found = []
    for op in (op for region in root.regions for block in region.blocks for op in block):
        if isinstance(op, scf.Structured):
            found += movable_ops(op)
        elif not op.is_terminator:
            found.append(op)
    return found


def tile_loads(root: Op) -> list[Op]:
    return [op for op in movable_ops(root) if _is_tile_load(op)]


def _is_tile_load(op: Op) -> bool:
    if not isinstance(op, tt.DescriptorRead) or not op.result.uses:
        return False
    narrow_rows = isinstance(op, tt.DescriptorGather) and op.rows.type.element is not I32
    # Every slot of a ring must start where TMA can write.
    is_aligned = op.result.type.bytes % _TMA_ALIGNMENT == 0
    return (
        is_aligned
        and not narrow_rows
        and tma_buffer(op.descriptor.type, op.result.type) is not None
    )


def held_back(load: Op, root: Op, accesses: GlobalAccesses) -> str | None:
    """Why a load must stay in program order within `root`, if it must."""
    if other := accesses.conflict(load):
        return f"'{other.name}' in the same loop may change what it reads"
    if isinstance(load, tt.DescriptorRead) and _is_made_in(root, load):
        return "its descriptor is made in the loop, and would be overwritten while a copy reads it"
    return None


def _is_made_in(root: Op, load: tt.DescriptorRead) -> bool:
    if not root.contains(load.descriptor):
        return False
    # A descriptor that is only chosen in the loop, among some made before it, is safe.
    return any(op.result.type is load.descriptor.type for op in root.find(tt.MakeDescriptor))
