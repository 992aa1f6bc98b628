"""The two spellings of an access that TMA does where it can: a branch, and an `lc.window`.

Triton can read the branch. Between the steps of warp specialization, the other leaves a load one op.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from layoutc.analysis.affine.windows import TileAccess
from layoutc.analysis.kernel import loops_around
from layoutc.analysis.triton_pipeliner import NUM_STAGES
from layoutc.dialects import lc, scf, tt
from layoutc.ir import AnyValue, Builder, Op, TensorType
from layoutc.ir.attributes import UNIT, Integer, integer_value
from layoutc.ir.types import I32
from layoutc.layouts import Blocked, Linear
from layoutc.rewrite.code_motion import inline
from layoutc.rewrite.dead_code import erase_unused
from layoutc.rewrite.direct_stores import can_store_unconverted, store_unconverted
from layoutc.target import TritonVersion

_WINDOW = "lc.window"
"""On such a branch: the axis along which the tile's elements are adjacent."""
_DOUBTFUL = "lc.doubtful"
"""Likewise: it may well take its second arm time after time."""
_OWN_STAGES = "lc.own_stages"
"""On a loop around one: its `tt.num_stages` as it was, or unit if it had none."""
_TRANSPOSE = 1, 0


def branch_around(
    access: TileAccess,
    window: AnyValue,
    corner: Sequence[AnyValue],
    fits: AnyValue,
    version: TritonVersion,
) -> None:
    op, column_axis = access.op, access.column_axis
    branch = scf.If.build(Builder.before(op), fits)
    branch.attributes[_WINDOW] = Integer(column_axis)
    if access.is_doubtful:
        branch.attributes[_DOUBTFUL] = UNIT
    builder, tile = Builder.at_end(branch.then), op.result if isinstance(op, tt.Load) else op.value
    assert isinstance(tile.type, TensorType)
    moved = tile.type if column_axis else _transposed(tile.type, version)
    Builder.at_end(branch.otherwise()).insert(op)
    if isinstance(op, tt.Store):
        if not column_axis:
            tile = builder.value(tt.Trans, moved, source=tile, order=_TRANSPOSE)
        builder.add(tt.DescriptorStore, descriptor=window, indices=corner, source=tile)
        if can_store_unconverted(op):  # So the rare case takes no shared memory from the rings.
            store_unconverted(op, version)
        return
    loaded = builder.value(tt.DescriptorLoad, moved, descriptor=window, indices=corner)
    if not column_axis:
        loaded = builder.value(tt.Trans, tile.type, source=loaded, order=_TRANSPOSE)
    tile.replace_uses(branch.add_result(tile.type, tile.name))
    scf.yield_also(branch.then, loaded)
    scf.yield_also(branch.otherwise(), tile)
    # Triton's pipeliner would take the second arm for the trips that the loop never makes.
    for loop in loops_around(branch):
        loop.attributes.setdefault(_OWN_STAGES, loop.attributes.get(NUM_STAGES, UNIT))
        loop.attributes[NUM_STAGES] = Integer(0, I32)


def _transposed(type_: TensorType, version: TritonVersion) -> TensorType:
    encoding = type_.encoding
    if isinstance(encoding, Blocked):
        sizes = encoding.per_thread[::-1], encoding.threads[::-1], encoding.warps[::-1]
        encoding = Blocked(*sizes, encoding.order[::-1])
    elif encoding is not None:
        encoding = Linear.of(type_.layout(version).transpose(_TRANSPOSE))
    return replace(type_, shape=type_.shape[::-1], encoding=encoding)


def fold_branches(function: Op) -> None:
    """Turns each branch around a load into that load, through an `lc.window`."""
    for branch in function.find(scf.If):
        axis = integer_value(branch.attributes.get(_WINDOW))
        copies, loads = branch.find(tt.DescriptorLoad), branch.find(tt.Load)
        if axis is None or len(copies) != 1 or len(loads) != 1:
            continue
        (copy,), (load,) = copies, loads
        if copy.block is not branch.then or any(map(branch.contains, copy.operands)):
            continue
        load.pointer = Builder.before(load).value(
            lc.Window,
            pointer=load.pointer,
            descriptor=copy.descriptor,
            corner=copy.indices,
            fits=branch.condition,
            column_axis=axis,
            is_doubtful=_DOUBTFUL in branch.attributes,
        )
        inline(branch.otherwise(), branch)
    for loop in function.find(scf.For):
        if _OWN_STAGES in loop.attributes and not any(map(_is_left_over, loop.find(scf.If))):
            loop.attributes[NUM_STAGES] = loop.attributes.pop(_OWN_STAGES)
            if loop.attributes[NUM_STAGES] is UNIT:
                del loop.attributes[NUM_STAGES]


def _is_left_over(branch: scf.If) -> bool:
    """Triton may have merged two such branches, if they were written into TTIR."""
    kinds = zip(branch.blocks, (tt.DescriptorLoad, tt.Load), strict=False)
    return sum(any(isinstance(op, kind) for op in block) for block, kind in kinds) == 2


def window_of(load: Op) -> lc.Window | None:
    window = load.pointer.op if isinstance(load, tt.Load) else None
    return window if isinstance(window, lc.Window) else None


def close_window(window: lc.Window) -> None:
    """Leaves its load as the kernel had it."""
    sources = [value.op for value in window.operands]
    window.replace_with(window.pointer)
    erase_unused(sources)


def close_windows(root: Op) -> None:
    for window in root.find(lc.Window):
        close_window(window)
