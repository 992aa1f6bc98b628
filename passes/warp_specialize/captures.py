"""Makes the workers of a `ttg.warp_specialize` see nothing but their arguments."""

from __future__ import annotations

from functools import cache

from layoutc.analysis.dataflow import allocation_of, is_tensor, outermost, values_of
from layoutc.analysis.effects import may_change_memory
from layoutc.analysis.slices import backward_slice
from layoutc.dialects import arith, tt, ttg
from layoutc.dialects.interfaces import MmaOp
from layoutc.ir import AnyValue, Block, Builder, Effects, Op
from layoutc.rewrite.dead_code import erase_unused
from layoutc.rewrite.rematerialize import rematerialize
from layoutc.rewrite.spilling import reload, spill_buffer, storable

from .kernel import Declined, Kernel, before_channels


def outer_values(block: Block) -> list[AnyValue]:
    ops = block.collect([])
    defined = {*block.arguments, *values_of(ops)}
    return list(dict.fromkeys(v for op in ops for v in op.operands if v not in defined))


def _replace_in(block: Block, replacements: dict[AnyValue, AnyValue]) -> None:
    for op in block.collect([]):
        if not replacements.keys().isdisjoint(op.operands):
            op.set_operands([replacements.get(value, value) for value in op.operands])


def bring_tensors_in(kernel: Kernel, op: ttg.WarpSpecialize, blocks: list[Block]) -> None:
    """A tensor cannot be captured: the worker computes it again, or else reads a copy."""

    @cache
    def is_repeated(value: AnyValue) -> bool:
        return is_tensor(value) and value.op is not None and _is_repeatable(value.op, op)

    for block in blocks:
        tensors = list(filter(is_tensor, backward_slice(outer_values(block), is_repeated)))
        builder = Builder.at_start(block)
        copies = {v: _spill(kernel, op, builder, v) for v in tensors if not is_repeated(v)}
        _replace_in(block, rematerialize(tensors, builder, is_repeated, copies))
        erase_unused(value.op for value in tensors if is_repeated(value))


def _is_repeatable(op: Op, scope: Op) -> bool:
    if isinstance(op, tt.Load):
        return _stays_unchanged(op, scope)
    return op.effects is Effects.NONE and not op.regions and not isinstance(op, MmaOp)


def _stays_unchanged(load: Op, scope: Op) -> bool:
    """Whether what the load reads is still the same until the scope has ended."""
    assert load.block is not None
    last = scope.ancestor_in(load.block)
    op: Op | None = load
    while op is not None and not may_change_memory(op):
        if op is last:
            return True
        op = op.next
    return False


def _spill(kernel: Kernel, op: ttg.WarpSpecialize, inside: Builder, value: AnyValue) -> AnyValue:
    type_ = spill_buffer(value.type)
    if type_ is None:
        raise Declined(op, f"a worker needs a {value.type}, which cannot be passed to it")
    outside = before_channels(op)
    tensor = storable(outside, value, type_, kernel.warps)
    buffer = outside.value(ttg.LocalAlloc, type_, source=tensor, name=value.name)
    return reload(inside, buffer, value.type, kernel.warps)


def capture(op: ttg.WarpSpecialize) -> None:
    """Passes in whatever the workers use from outside. Constants are copied instead."""
    blocks = [region.blocks[0] for region in op.workers]
    needs = [outer_values(block) for block in blocks]
    wanted = dict.fromkeys(value for values in needs for value in values)
    added = [v for v in wanted if not isinstance(v.op, arith.Constant) and v not in op.operands]
    op.captures = (*op.operands, *added)
    for block, values in zip(blocks, needs, strict=True):
        for value in added:
            block.add_argument(value.type, value.name)
        mapping: dict[AnyValue, AnyValue] = dict(zip(op.operands, block.arguments, strict=True))
        builder = Builder.at_start(block)
        for value in values:
            if isinstance(value.op, arith.Constant):
                builder.insert(value.op.clone(mapping))
        _replace_in(block, mapping)
    erase_unused(value.op for value in wanted)


def take_views_outside(op: ttg.WarpSpecialize) -> None:
    """Of each captured buffer that a TMA load fills. The workers capture those views instead.

    Triton makes such a buffer and its views mutable, but overlooks the views in workers.
    """
    ops = (inner for region in op.workers for inner in region.blocks[0].collect([]))
    for view in [each for each in ops if isinstance(each, ttg.View) and len(each.operands) == 1]:
        source = outermost(view.source)
        if not op.contains(source) and _is_filled_by_tma(allocation_of(source)):
            view.set_operands([source])
            view.move_before(op)


def _is_filled_by_tma(buffer: AnyValue) -> bool:
    source = buffer.op.source if isinstance(buffer.op, ttg.LocalAlloc) else None
    return source is not None and isinstance(source.op, tt.DescriptorRead)


def drop_capture(op: ttg.WarpSpecialize, value: AnyValue) -> None:
    """For one that no worker uses any longer."""
    index = op.operands.index(value)
    op.captures = (*op.operands[:index], *op.operands[index + 1 :])
    for region in op.workers:
        del region.blocks[0].arguments[index]
