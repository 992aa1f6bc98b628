"""Turns a scope into a `ttg.warp_specialize`, with one region for each partition."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from layoutc.analysis.dataflow import tensors_of
from layoutc.dialects import lc, scf, ttg
from layoutc.dialects.lc import LOAD, MMA, PARTITION
from layoutc.dialects.scope_plan import plan_of
from layoutc.ir import Block, Builder, Op, Region
from layoutc.rewrite.dead_code import erase_unused
from layoutc.target import WARP_GROUP

from ..captures import bring_tensors_in, capture
from ..kernel import Declined, Kernel
from ..partition_slices import PartitionSlice, slices_of
from ..step import Step
from ..step_order import Form
from ..warp_counts import check_warps, shrink_worker
from .register_worker import fit_to_lanes


@dataclass(frozen=True)
class SplitPartitions(Step[lc.Scope], name="split-partitions"):
    """Copies each partition's ops, with the loops and branches around them, into its own region.

    ```mlir
    lc.scope {
      scf.for ... { lc.acquire ... lc.publish ... lc.wait ... lc.release }
    }
    ```
    becomes
    ```mlir
    ttg.warp_specialize(%a, %row, ...)
    default { scf.for ... { lc.wait ... lc.release } }
    partition0(...) num_warps(1) { scf.for ... { lc.acquire ... lc.publish } }
    ```
    """

    takes = Form.CONNECTED

    def rewrite(self, kernel: Kernel, scope: lc.Scope) -> ttg.WarpSpecialize:
        return _split(kernel, scope)


def _split(kernel: Kernel, scope: lc.Scope) -> ttg.WarpSpecialize:
    scope.drop_results({index for index, result in enumerate(scope.results) if not result.uses})
    slices = slices_of(scope)
    blocks: list[Block] = []
    for part in slices:
        if part.foreign:
            raise Declined(part.foreign[0].op or scope, "another partition needs this op's result")
        block = Block()
        mapping: dict[Any, Any] = {}
        _copy(scope.body, block, part, mapping)
        builder = Builder(block, None, scope)
        if blocks:
            builder.add(ttg.WarpReturn)
        else:
            yielded = scope.body.terminator.operands
            builder.add(ttg.WarpYield, values=[mapping.get(value, value) for value in yielded])
        blocks.append(block)
    op = Builder.before(scope).add(
        ttg.WarpSpecialize,
        *scf.types_of(scope.results),
        regions=map(Region, blocks),
        attributes=scope.attributes,
        worker_warps=[kernel.warps] * len(blocks[1:]),
    )
    sources = [value.op for inner in scope.walk() for value in inner.operands]
    scope.replace_with(*op.results)
    # A mask that a copy has replaced is still the loader's, where the consumers need it too.
    masks = tensors_of(inner for block in blocks[1:] for inner in block.collect([]))
    erase_unused([*sources, *(value.op for value in masks)])
    bring_tensors_in(kernel, op, blocks[1:])
    capture(op)
    _size_workers(kernel, op)
    return op


def _size_workers(kernel: Kernel, op: ttg.WarpSpecialize) -> None:
    roles = lc.roles_of(op)[1:]
    most = {MMA: WARP_GROUP, LOAD: plan_of(op).loader_warps or WARP_GROUP}
    if not most.keys() >= set(roles):
        most[MMA] = 1  # Triton shrinks no worker of a scope that shares out its own registers.
    op.worker_warps = tuple(
        shrink_worker(kernel, block, most[role]) if role in most else fit_to_lanes(kernel, block)
        for block, role in zip((region.blocks[0] for region in op.workers), roles, strict=True)
    )
    check_warps(kernel, op)


def _copy(source: Block, target: Block, part: PartitionSlice, mapping: dict[Any, Any]) -> None:
    for op in source:
        if op not in part.ops:
            continue
        if isinstance(op, lc.Either):
            chosen = part.chosen(op)
            mapping[op.result] = mapping.get(chosen, chosen)
        elif isinstance(op, scf.Structured):
            target.insert(_copy_structured(op, part, mapping))
        else:
            target.insert(op.clone(mapping)).attributes.pop(PARTITION, None)


def _copy_structured(op: scf.Structured, part: PartitionSlice, mapping: dict[Any, Any]) -> Op:
    """A loop or branch with only the results that this partition needs."""
    wanted = op.carried if isinstance(op, scf.For) else op.results
    kept = [index for index, value in enumerate(wanted) if value in part.values]
    operands = list(op.operands)
    if isinstance(op, scf.For):
        operands[3:] = [op.initial[index] for index in kept]
    copy = op.bare_copy([mapping.get(v, v) for v in operands], [op.results[i].type for i in kept])
    copy.attributes.pop(PARTITION, None)
    if isinstance(op, scf.For):
        copy.segments = (1, 1, 1, len(kept))
    for index, result in zip(kept, copy.results, strict=True):
        result.name = op.results[index].name
        mapping[op.results[index]] = result
    for region in op.regions:
        twin_region = copy.add_region(Region())
        for block in region.blocks:
            twin = twin_region.append(Block())
            for argument in block.arguments[:1] + [
                a for a in block.arguments[1:] if a in part.values
            ]:
                mapping[argument] = twin.add_argument(argument.type, argument.name)
            _copy(block, twin, part, mapping)
            yielded = [block.terminator.operands[index] for index in kept]
            Builder(twin, None, block.terminator).add(
                scf.Yield, values=[mapping.get(v, v) for v in yielded]
            )
            scf.forget_implied_location(twin.terminator)
    return copy
