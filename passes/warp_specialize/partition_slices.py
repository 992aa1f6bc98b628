"""The part of a scope that one partition runs: its own ops, and all that they need."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

from layoutc.analysis.dataflow import free_values, is_tensor, merged_into
from layoutc.analysis.prefetchable_loads import movable_ops
from layoutc.analysis.slices import reachable
from layoutc.dialects import lc, scf
from layoutc.dialects.lc import COMPUTE, DEFAULT, PARTITION
from layoutc.ir import AnyValue, Effects, Op
from layoutc.ir.attributes import IntegerArray


def partitions_of(op: Op) -> tuple[int, ...]:
    """Where an op runs. Without an attribute, a pure op goes wherever it is needed."""
    listed = op.attributes.get(PARTITION)
    if isinstance(listed, IntegerArray):
        return listed.values
    return () if op.effects is Effects.NONE else (DEFAULT,)


def assign(op: Op, *partitions: int) -> None:
    op.attributes[PARTITION] = IntegerArray(partitions)


class PartitionSlice:
    def __init__(
        self, scope: lc.Scope, partition: int, seeds: Iterable[Op], may_copy: Callable[[Op], bool]
    ) -> None:
        self.scope, self.partition, self._may_copy = scope, partition, may_copy
        self._seeds = dict.fromkeys(seeds)
        starts: list[Op | AnyValue] = list(self._seeds)
        if partition == DEFAULT:
            pairs = zip(scope.results, scope.body.terminator.operands, strict=True)
            starts += [value for result, value in pairs if result.uses]
        found = [node for node in reachable(starts, self._needs) if scope.contains(node)]
        self.ops = {node for node in found if isinstance(node, Op)}
        """With the loops and branches around them."""
        self.values = {node for node in found if not isinstance(node, Op)}
        self.foreign = [v for v in found if not isinstance(v, Op) and v.op and v.op not in self.ops]
        """What it needs from ops of other partitions."""

    def chosen(self, either: lc.Either) -> AnyValue:
        receiver = either.copy.op
        has_copy = receiver is not None and self.partition in partitions_of(receiver)
        return either.copy if has_copy else either.original

    def _needs(self, node: Op | AnyValue) -> list[Op | AnyValue]:
        if not self.scope.contains(node):
            return []
        if isinstance(node, Op):
            assert node.parent is not None
            return [*self._inputs(node), node.parent]
        op = node.op or node.block.op
        assert op is not None
        if isinstance(op, scf.Structured):
            return [op, *(merged_into(node) or ())]
        return [op] if op not in self._seeds and self._may_copy(op) else []

    def _inputs(self, op: Op) -> Sequence[AnyValue]:
        """A loop or branch needs only its bounds or condition: its results are asked for singly."""
        if isinstance(op, scf.For):
            return op.lower, op.upper, op.step
        if isinstance(op, lc.Either):
            return [self.chosen(op)]
        return op.operands if isinstance(op, scf.If) else free_values(op)


def _is_free_to_copy(op: Op) -> bool:
    if op.effects is not Effects.NONE or op.regions:
        return False
    is_scalar = all(value.type.bits for value in (*op.operands, *op.results))
    return is_scalar or not partitions_of(op)


def can_decide(scope: lc.Scope, partition: int, branch: scf.If) -> bool:
    """Whether a partition has the condition of a branch, or can compute it from scalars of its own."""

    def may_copy(op: Op) -> bool:
        is_own = partition in partitions_of(op) and not any(map(is_tensor, op.results))
        return is_own or _is_free_to_copy(op)

    return not PartitionSlice(scope, partition, [branch], may_copy).foreign


def slices_of(scope: lc.Scope) -> list[PartitionSlice]:
    """Each partition's slice, going by the `ttg.partition` attributes."""
    seeds: list[list[Op]] = [[] for _ in lc.roles_of(scope) or [COMPUTE]]
    for op in movable_ops(scope):
        for partition in partitions_of(op):
            if 0 <= partition < len(seeds):
                seeds[partition].append(op)
    return [
        PartitionSlice(scope, partition, ops, _is_free_to_copy)
        for partition, ops in enumerate(seeds)
    ]
