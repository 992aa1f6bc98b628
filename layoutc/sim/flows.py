"""What a value turns into, also on its way round a `while` loop."""

from __future__ import annotations

from layoutc.analysis.dataflow import passed_on_as
from layoutc.dialects import scf
from layoutc.ir import AnyValue, Op


def becomes(value: AnyValue, user: Op) -> list[AnyValue]:
    loop = user.parent if user.is_terminator else user
    if not isinstance(loop, scf.While):
        return passed_on_as(value, user) or list(user.results)
    before, after = (region.blocks[0].arguments for region in loop.regions)
    if isinstance(user, scf.Condition):
        pairs = [
            *zip(user.values, after, strict=True),
            *zip(user.values, loop.results, strict=True),
        ]
    else:
        pairs = list(zip(user.operands, before, strict=True))
    return [name for operand, name in pairs if operand is value]


def decides(value: AnyValue, user: Op) -> bool:
    """Whether a loop or a branch goes by the value, and does not just pass it on."""
    if isinstance(user, scf.For):
        return value in (user.lower, user.upper, user.step)
    return isinstance(user, scf.If | scf.Condition) and value is user.condition


def is_structured(op: Op) -> bool:
    """A loop or a branch, or the end of one of its blocks."""
    return isinstance(op.parent if op.is_terminator else op, scf.Structured | scf.While)
