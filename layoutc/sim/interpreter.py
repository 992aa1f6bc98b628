"""Runs blocks op by op. The other modules register what each op with effects does."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

from layoutc.ir import AnyValue, Block, Effects, Op, TensorType
from layoutc.sim.allocations import use_scratch
from layoutc.sim.arithmetic import RULES
from layoutc.sim.faults import UnwrittenUse, unsupported
from layoutc.sim.kernel import Lowering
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


class _Instruction(NamedTuple):
    """An op, with all that need be looked up only once."""

    op: Op
    operands: tuple[AnyValue, ...]
    rule: Callable[..., Any] | None
    handler: Callable[..., Any]
    may_block: bool
    has_effects: bool
    barrier_before: bool
    barrier_after: bool
    scratch: range | None
    fence_before: bool


def _refuse(partition: Partition, op: Op) -> None:
    raise unsupported(f"'{op.name}'")


def _instruction(op: Op, lowering: Lowering) -> _Instruction:
    return _Instruction(
        op,
        tuple(op.operands),
        None if op.name in _HANDLERS else RULES.get(op.name),
        *_HANDLERS.get(op.name, (_refuse, False)),
        op.effects is not Effects.NONE,
        op in lowering.barrier_before,
        op in lowering.barrier_after,
        lowering.scratch.get(op),
        op in lowering.fence_before,
    )


def run_block(partition: Partition, block: Block, arguments: Sequence[Any] = ()) -> Steps:
    """Returns the operands of the block's terminator."""
    values, machine = partition.values, partition.machine
    kernel, ending_with = machine.kernel, machine.ending_with
    if block not in kernel.instructions:
        kernel.instructions[block] = [_instruction(op, kernel.lowering) for op in block]
    values.update(zip(block.arguments, arguments, strict=True))
    for instruction in kernel.instructions[block]:
        op, operands, rule, handler, may_block, has_effects, before, after, scratch, fence = (
            instruction
        )
        partition.op = op
        if fence:
            partition.clock.fence()
        if before:
            partition.meet()
        if op.is_terminator:
            return [values[value] for value in operands]
        try:
            if rule:
                results = rule(op, *[partition.use(values[value]) for value in operands])
                results = results if type(results) is tuple else (results,)
            elif may_block:
                results = yield from handler(partition, op)
            else:
                results = handler(partition, op)
        except UnwrittenUse as use:
            # A use inside the op's region is a branch or a store, and stays a fault.
            if op.name not in _ONLY_COMPUTE or partition.op is not op:
                raise
            results = [use.value] * len(op.results)
        values.update(zip(op.results, results or [None] * len(op.results), strict=True))
        if machine.timeline and (rule or (has_effects and not may_block)):
            _spend(partition, op)
        if scratch:
            partition.op = op
            use_scratch(machine.buffers.values(), scratch, partition.access())
        if after:
            partition.meet()
        if turn := partition.turn:
            partition.turn = None
            yield turn
        elif has_effects and machine.is_concurrent and not (rule or may_block):
            yield None
        for memory in ending_with.get(op, ()):
            partition.op = op
            memory.free(partition.access())
    return []


def _spend(partition: Partition, op: Op) -> None:
    """Logical time: scalar arithmetic is free, and other work costs by the size of its tensors."""
    types = [value.type for value in (*op.operands, *op.results)]
    size = max((type_.size for type_ in types if isinstance(type_, TensorType)), default=0)
    start = partition.clock.time
    partition.clock.time += max(op.effects is not Effects.NONE, size // _ELEMENTS_PER_TICK)
    partition.trace(partition.name, start, partition.clock.time)
