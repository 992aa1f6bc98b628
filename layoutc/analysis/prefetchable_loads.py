"""Which loads are worth running ahead of their users, and which of those may."""

from __future__ import annotations

from layoutc.analysis.affine.alignment import Alignment
from layoutc.analysis.affine.polynomials import long_axes
from layoutc.analysis.dependences import Dependences
from layoutc.analysis.effects import is_global
from layoutc.analysis.kernel import loops_around
from layoutc.analysis.slices import forward_slice
from layoutc.analysis.views import chains_from, tma_buffer
from layoutc.dialects import arith, scf, tt, ttng
from layoutc.heuristics import BULK_LOAD_BYTES
from layoutc.ir import AnyValue, FloatType, Op, TensorType
from layoutc.ir.types import I32, element_of
from layoutc.layouts import Blocked
from layoutc.target import LEAST_COPY_BYTES, TMA_BUFFER_ALIGNMENT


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
    """The `bulk_loads`, and the small ones beside those in a loop of `wgmma` dots."""
    ops, wanted = movable_ops(root), set(bulk_loads(root))
    parents = {op.parent for op in wanted}
    loops = {op for op in parents if op and _is_innermost(op) and op.find(ttng.WarpGroupDot)}
    others = [op for op in ops if op.parent in loops and op not in wanted]
    wanted.update(
        o for o in others if isinstance(o, tt.Load) and _is_data(o) and _is_copied_whole(o)
    )
    return [op for op in ops if op in wanted]


def bulk_loads(root: Op) -> list[Op]:
    """Descriptor loads, and pointer loads that feed an MMA or are large. Failing all those, any."""
    ops = movable_ops(root)
    pointers = {op: op.result.type for op in ops if isinstance(op, tt.Load) and _is_data(op)}
    bulk = {
        op
        for op, tile in pointers.items()
        if isinstance(tile, TensorType) and tile.bytes >= BULK_LOAD_BYTES
    }
    steady = set(filter(_is_innermost, {op.parent for op in bulk}))
    wanted = {op for op in bulk if op.parent in steady} | {
        op for op in pointers if chains_from(op.result)
    }
    return [op for op in ops if op in wanted or _is_descriptor_tile(op)] or list(pointers)


def is_scattered(load: Op) -> bool:
    """Whether its elements are too small for `cp.async`, and not known to have neighbours."""
    if not isinstance(load, tt.Load) or not isinstance(tile := load.result.type, TensorType):
        return False
    held = max(tile.encoding.per_thread) if isinstance(tile.encoding, Blocked) else 1
    if held * tile.element.bits >= 8 * LEAST_COPY_BYTES:
        return False
    alignment, axes = Alignment(), long_axes(load.result)
    return all(alignment.run(load.pointer, axis, 2).stride != 1 for axis in axes)


def is_small_operand(load: Op) -> bool:
    """Of a load in `tile_loads`: whether it is one of scales, biases or statistics."""
    tile = load.results[0]
    is_small = isinstance(tile.type, TensorType) and tile.type.bytes < BULK_LOAD_BYTES
    return isinstance(load, tt.Load) and is_small and not chains_from(tile)


def fills_with_zeros(load: tt.Load) -> bool:
    """Whether zeros will do behind its mask. `cp.async` can give nothing else."""
    return load.other is None or arith.is_zero(load.other)


def _is_copied_whole(load: tt.Load) -> bool:
    """Whether `cp.async` can do it. A loader that had to wait for it would hold up its tiles."""
    tile = load.result.type
    assert isinstance(tile, TensorType)
    if not fills_with_zeros(load) or tile.element.bits < 8:
        return False
    least = 8 * LEAST_COPY_BYTES // tile.element.bits
    return least <= 1 or Alignment().vector_width(load, len(tile.shape) - 1, least) == least


def _is_innermost(op: Op | None) -> bool:
    return isinstance(op, scf.For) and len(op.find(scf.For)) == 1


def _is_data(load: tt.Load) -> bool:
    """Whether a load gives a tensor from which no address is computed."""
    if not isinstance(load.result.type, TensorType) or load.is_volatile or not load.result.uses:
        return False
    indices = filter(_may_be_an_index, forward_slice([load.result], _may_be_an_index))
    return not any(
        is_global(value) or isinstance(user, tt.AddPtr | tt.DescriptorRead)
        for value in indices
        for user in value.uses
    )


def _may_be_an_index(value: AnyValue) -> bool:
    return not isinstance(element_of(value.type), FloatType)


def _is_descriptor_tile(op: Op) -> bool:
    if not isinstance(op, tt.DescriptorRead) or not op.result.uses:
        return False
    narrow_rows = isinstance(op, tt.DescriptorGather) and op.rows.type.element is not I32
    # Every slot of a ring must start where TMA can write.
    is_aligned = op.result.type.bytes % TMA_BUFFER_ALIGNMENT == 0
    return (
        is_aligned
        and not narrow_rows
        and tma_buffer(op.descriptor.type, op.result.type) is not None
    )


def held_back(load: Op, dependences: Dependences) -> str | None:
    """Why a load must stay in program order, if it must."""
    if other := dependences.obstacle(load, is_tile=True):
        is_beside = any(loop.contains(other) for loop in loops_around(load)[:1])
        place = "in the same loop" if is_beside else "around its loop"
        return f"'{other.name}' {place} may change what it reads"
    return None
