"""The part of a scope that one partition runs: its own ops, and all that they need."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from layoutc.analysis.dataflow import free_values, merged_into
from layoutc.analysis.prefetchable_loads import movable_ops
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


class Slice:
    def __init__(
        self, scope: lc.Scope, partition: int, seeds: Iterable[Op], may_copy: Callable[[Op], bool]
    ) -> None:
        self.scope, self.partition = scope, partition
        self.ops: set[Op] = set()
        """With the loops and branches around them."""
        self.values: set[AnyValue] = set()
        self.foreign: list[AnyValue] = []
        """What it needs from ops of other partitions."""
        self._may_copy = may_copy
        self._pending: list[AnyValue] = []
        for op in seeds:
            self._include(op)
        if partition == DEFAULT:
            pairs = zip(scope.results, scope.body.terminator.operands, strict=True)
            self._pending += [value for result, value in pairs if result.uses]
        while self._pending:
            self._need(self._pending.pop())

    def _include(self, op: Op | None) -> None:
        while op is not None and op is not self.scope and op not in self.ops:
            self.ops.add(op)
            if isinstance(op, scf.For):
                self._pending += [op.lower, op.upper, op.step]
            elif isinstance(op, lc.Either):
                self._pending.append(self.chosen(op))
            else:
                self._pending += op.operands if isinstance(op, scf.If) else free_values(op)
            op = op.parent

    def chosen(self, either: lc.Either) -> AnyValue:
        receiver = either.copy.op
        has_copy = receiver is not None and self.partition in partitions_of(receiver)
        return either.copy if has_copy else either.original

    def _need(self, value: AnyValue) -> None:
        if value in self.values or not self.scope.contains(value):
            return
        self.values.add(value)
        op = value.op or value.block.op
        assert op is not None
        if isinstance(op, scf.Structured):
            self._include(op)
            self._pending += merged_into(value) or ()
        elif op not in self.ops and not self._may_copy(op):
            self.foreign.append(value)
        else:
            self._include(op)


def _is_free_to_copy(op: Op) -> bool:
    if op.effects is not Effects.NONE or op.regions:
        return False
    is_scalar = all(value.type.bits for value in (*op.operands, *op.results))
    return is_scalar or not partitions_of(op)


def slices_of(scope: lc.Scope) -> list[Slice]:
    """Each partition's slice, going by the `ttg.partition` attributes."""
    seeds: list[list[Op]] = [[] for _ in lc.roles_of(scope) or [COMPUTE]]
    for op in movable_ops(scope):
        for partition in partitions_of(op):
            if 0 <= partition < len(seeds):
                seeds[partition].append(op)
    return [Slice(scope, partition, ops, _is_free_to_copy) for partition, ops in enumerate(seeds)]
