"""How values pass through structured control flow and through views."""

from __future__ import annotations

from collections.abc import Iterable

from layoutc.dialects import scf, ttg
from layoutc.ir import AnyValue, Block, Op


def merged_into(value: AnyValue) -> list[AnyValue] | None:
    """The values that a loop or branch passes on as `value`; None if it is not such a value."""
    owner = value.owner
    if isinstance(owner, Block):
        outer = owner.op
        if isinstance(outer, ttg.WarpSpecialize) and owner.region in outer.workers:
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


def web_of(values: Iterable[AnyValue], ends_at: type[Op] | tuple[()] = ()) -> list[AnyValue]:
    """These values, and all that loops and branches make of them or merge with them."""
    found = dict.fromkeys(values)
    pending = list(found)
    while pending:
        value = pending.pop()
        if isinstance(value.op, ends_at):
            continue
        following = [later for user in value.uses for later in passed_on_as(value, user)]
        fresh = [other for other in following + (merged_into(value) or []) if other not in found]
        found |= dict.fromkeys(fresh)
        pending += fresh
    return list(found)


def free_values(op: Op) -> list[AnyValue]:
    """The operands of an op, and what the ops inside it use from outside."""
    if not op.regions:
        return list(op.operands)
    used = (value for inner in op.walk() for value in inner.operands)
    return [value for value in dict.fromkeys(used) if not op.contains(value)]


def underlying(buffer: AnyValue) -> AnyValue:
    """The buffer of which this one is a view."""
    while isinstance(buffer.op, ttg.View):
        buffer = buffer.op.source
    return buffer


def users_through_views(buffer: AnyValue) -> list[Op]:
    """The ops, other than views, that take a buffer or any view of it."""
    found: dict[Op, None] = {}
    pending = [buffer]
    while pending:
        for user in pending.pop().uses:
            if isinstance(user, ttg.View):
                pending.append(user.result)
            else:
                found[user] = None
    return list(found)


def span_in(block: Block, ops: Iterable[Op], order: dict[Op, int]) -> tuple[Op, Op]:
    """The first and last ops of a block that are, or hold, any of `ops`."""
    holders = [holder for op in ops if (holder := op.ancestor_in(block))]
    return min(holders, key=order.__getitem__), max(holders, key=order.__getitem__)


def text_order(root: Op) -> dict[Op, int]:
    return {op: index for index, op in enumerate(root.walk())}
