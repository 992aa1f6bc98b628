"""Runs blocks op by op. The other modules register what each op with effects does."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from layoutc.ir import Block, Effects, Op, TensorType
from layoutc.sim.arithmetic import RULES
from layoutc.sim.faults import UnwrittenUse, unsupported
from layoutc.sim.machine import Partition, Steps

H = TypeVar("H", bound=Callable[..., Any])

_HANDLERS: dict[str, tuple[Callable[..., Any], bool]] = {}
_ONLY_COMPUTE = set(RULES)
_ELEMENTS_PER_TICK = 4096


def handles(*kinds: type[Op] | str, only_computes: bool = False) -> Callable[[H], H]:
    """Registers `handler(partition, op)`, which returns the results, or None if there are none.

    A handler that is a generator may block, or let other partitions run. An op that
    `only_computes` hands unwritten data on to its results; for any other, that is a fault.
    """

    def register(handler: H) -> H:
        for name in (kind if isinstance(kind, str) else kind.name for kind in kinds):
            _HANDLERS[name] = handler, inspect.isgeneratorfunction(handler)
            if only_computes:
                _ONLY_COMPUTE.add(name)
        return handler

    return register


def can_run(op: Op) -> bool:
    return op.is_terminator or op.name in RULES or op.name in _HANDLERS


def run_block(partition: Partition, block: Block, arguments: Sequence[Any] = ()) -> Steps:
    """Returns the operands of the block's terminator."""
    values, ending_with = partition.values, partition.machine.ending_with
    values.update(zip(block.arguments, arguments, strict=True))
    op = block.first
    while op is not None:
        partition.op = op
        if op.is_terminator:
            return [values[value] for value in op.operands]
        try:
            if rule := RULES.get(op.name):
                results = rule(op, *[partition[value] for value in op.operands])
                results = results if type(results) is tuple else (results,)
                _spend(partition, op)
            elif op.name not in _HANDLERS:
                raise unsupported(f"'{op.name}'")
            else:
                handler, may_block = _HANDLERS[op.name]
                results = (
                    (yield from handler(partition, op)) if may_block else handler(partition, op)
                )
                if not may_block and op.effects is not Effects.NONE:
                    _spend(partition, op)
                    yield None
        except UnwrittenUse as use:
            # A use inside the op's region is a branch or a store, and stays a fault.
            if op.name not in _ONLY_COMPUTE or partition.op is not op:
                raise
            results = [use.value] * len(op.results)
        values.update(zip(op.results, results or [None] * len(op.results), strict=True))
        for memory in ending_with.get(op, ()):
            partition.op = op
            memory.free(partition.access())
        op = op.next
    return []


def _spend(partition: Partition, op: Op) -> None:
    """Logical time: scalar arithmetic is free, and other work costs by the size of its tensors."""
    if partition.machine.timeline is not None:
        types = [value.type for value in (*op.operands, *op.results)]
        sizes = [type_.size for type_ in types if isinstance(type_, TensorType)]
        start = partition.clock.time
        partition.clock.time += max(
            op.effects is not Effects.NONE, max(sizes, default=0) // _ELEMENTS_PER_TICK
        )
        partition.trace(partition.name, start, partition.clock.time)
