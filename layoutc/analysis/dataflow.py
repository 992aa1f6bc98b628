"""How values pass through structured control flow and through views."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TypeVar

from layoutc.dialects import scf, ttg
from layoutc.ir import AnyValue, Block, BufferType, Op, TensorType

O = TypeVar("O", bound=Op)  # noqa: E741


def merged_into(value: AnyValue) -> list[AnyValue] | None:
    """The values that a loop or branch passes on as `value`; None if it is not such a value."""
    owner = value.owner
    if isinstance(owner, Block):
        outer = owner.op
        if isinstance(outer, ttg.WarpSpecialize) and any(
            owner is r.blocks[0] for r in outer.workers
        ):
            return [outer.captured(value)]
        if not isinstance(outer, scf.For) or value is outer.counter:
            return None
        index = outer.carried.index(value)
        return [outer.initial[index], outer.yielded[index]]
    if isinstance(owner, scf.For):
        return [owner.carried[owner.results.index(value)]]
    if isinstance(owner, scf.Structured):
        return [block.terminator.operands[owner.results.index(value)] for block in owner.blocks]
    return None


def passed_on_as(value: AnyValue, user: Op) -> list[AnyValue]:
    """The arguments and results that a use as an initial or yielded value turns into."""
    if isinstance(user, scf.For):
        owner, operands = user, user.initial
    elif isinstance(user, scf.Return) and isinstance(user.parent, scf.Structured):
        owner, operands = user.parent, user.operands  # type: ignore[assignment]
    else:
        return []
    indices = [index for index, operand in enumerate(operands) if operand is value]
    carried = [owner.carried[index] for index in indices] if isinstance(owner, scf.For) else []
    return carried + [owner.results[index] for index in indices]


def free_values(op: Op) -> list[AnyValue]:
    """The operands of an op, and what the ops inside it use from outside."""
    if not op.regions:
        return list(op.operands)
    used = (value for inner in op.walk() for value in inner.operands)
    return [value for value in dict.fromkeys(used) if not op.contains(value)]


def only_user(value: AnyValue) -> Op | None:
    """The op that takes it, if there is one use in all."""
    return next(iter(value.uses)) if sum(value.uses.values()) == 1 else None


def underlying(buffer: AnyValue) -> AnyValue:
    """The buffer of which this one is a view."""
    while isinstance(buffer.op, ttg.View):
        buffer = buffer.op.source
    return buffer


def unconverted(value: AnyValue) -> AnyValue:
    """The tensor as it was before any conversions of its layout."""
    while isinstance(value.op, ttg.ConvertLayout):
        value = value.op.source
    return value


def views_between(buffer: AnyValue) -> list[Op]:
    """The views that lead to a buffer from its allocation, also into a worker."""
    views: list[Op] = []
    while isinstance((buffer := outermost(buffer)).op, ttg.View):
        assert buffer.op is not None
        views.append(buffer.op)
        buffer = buffer.op.operands[0]
    return views[::-1]


def outermost(value: AnyValue) -> AnyValue:
    """The value itself, or the one that a worker's argument stands for."""
    outer = value.block.op
    if value.op is None and isinstance(outer, ttg.WarpSpecialize) and merged_into(value):
        return outer.captured(value)
    return value


def allocation_of(buffer: AnyValue) -> AnyValue:
    views = views_between(buffer)
    return outermost(views[0].operands[0] if views else buffer)


def aliases_in_workers(value: AnyValue) -> list[AnyValue]:
    """The arguments by which workers know a value."""
    scopes = (op for op in value.uses if isinstance(op, ttg.WarpSpecialize))
    return [r.blocks[0].arguments[op.operands.index(value)] for op in scopes for r in op.workers]


def span_in(block: Block, ops: Iterable[Op], order: dict[Op, int]) -> tuple[Op, Op]:
    """The first and last ops of a block that are, or hold, any of `ops`."""
    holders = [holder for op in ops if (holder := op.ancestor_in(block))]
    return min(holders, key=order.__getitem__), max(holders, key=order.__getitem__)


def text_order(root: Op) -> dict[Op, int]:
    return {op: index for index, op in enumerate(root.walk())}


def values_of(ops: Iterable[Op]) -> list[AnyValue]:
    """The values that these ops define, as results or as their regions' arguments."""
    found = []
    for op in ops:
        found += op.results
        found += [a for region in op.regions for block in region.blocks for a in block.arguments]
    return found


def ops_around(values: Iterable[AnyValue]) -> list[Op]:
    """Those that make or take any of the values."""
    return list(dict.fromkeys(op for value in values for op in (value.op, *value.uses) if op))


def tensors_of(ops: Iterable[Op]) -> list[AnyValue]:
    return list(filter(is_tensor, values_of(ops)))


def in_text_order(ops: Iterable[O]) -> list[O]:
    """Sorts some ops of one function, at the cost of the innermost op that holds them all."""
    listed = list(ops)
    if len(listed) < 2:
        return listed
    holder = next(outer for outer in listed[0].ancestors() if all(map(outer.contains, listed)))
    return sorted(listed, key=text_order(holder).__getitem__)


def is_tensor(value: AnyValue) -> bool:
    return isinstance(value.type, TensorType)


def shape_of(value: AnyValue) -> tuple[int, ...]:
    """That of a tensor or buffer. A scalar has no axes."""
    return value.type.shape if isinstance(value.type, TensorType | BufferType) else ()
