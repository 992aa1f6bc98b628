"""The sums that only dots add to from trip to trip. Such a dot may still run when its trip ends."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import takewhile

from layoutc.analysis.dataflow import passed_on_as, underlying
from layoutc.analysis.slices import forward_slice, reachable
from layoutc.dialects import lc, scf, tt, ttg, ttng
from layoutc.ir import AnyValue, Block, FloatType, Op


@dataclass
class RunningSum:
    index: int
    """Among the values that the loop carries."""
    dots: list[ttng.WarpGroupDot] = field(default_factory=list)
    values: list[AnyValue] = field(default_factory=list)
    """All the names that it has in a trip."""
    readers: list[tuple[AnyValue, Block]] = field(default_factory=list)
    """Arms of branches that read it, such as a flattened loop's epilogue, and must first wait."""


def running_sums(loop: scf.For, block: Block) -> list[RunningSum]:
    """Those whose dots all lie in this block: the loop's body, or an arm of a branch there."""
    found = (_follow(loop, index, block) for index in range(len(loop.carried)))
    return [each for each in found if each is not None]


def sums_in_parts(dot: ttng.WarpGroupDot) -> bool:
    """Triton waits within an 8-bit dot whose products it sums in parts."""
    element = dot.a.type.element
    is_fp8 = isinstance(element, FloatType) and element.bits == 8
    return is_fp8 and dot.imprecise_products <= dot.a.type.shape[1]


def may_be_asynchronous(op: Op) -> bool:
    return isinstance(op, ttng.WarpGroupDot) and not sums_in_parts(op)


def adds_in_place(dot: Op, total: AnyValue) -> bool:
    """Whether a dot can go on with a sum that is yet to be finished. A copy of it would have to wait."""
    if not isinstance(dot, ttng.WarpGroupDot) or dot.c is not total or sums_in_parts(dot):
        return False
    if len(total.uses) == 1:
        return True
    readers = {outer for user in total.uses for outer in (user, *user.ancestors())}
    for holder in dot, *dot.ancestors():
        later = holder.next
        while later is not None:
            if later in readers:
                return False
            later = later.next
        if holder.block is total.block:
            break
    return True


def _follow(loop: scf.For, index: int, block: Block) -> RunningSum | None:
    found, obstacles = RunningSum(index), []

    def turns_into(value: AnyValue) -> Iterator[AnyValue]:
        for user in value.uses if value is not loop.results[index] else ():
            if (following := _step(found, loop, value, user)) is None:
                obstacles.append(user)
            yield from following or ()

    found.values = reachable([loop.carried[index]], turns_into)
    is_linear = len({dot.c for dot in found.dots}) == len(found.dots)
    if obstacles or not found.dots or not is_linear or loop.yielded[index] not in found.values:
        return None
    if any(dot.block is not block for dot in found.dots):
        return None
    return None if block is not loop.body and _is_converted_later(loop.carried[index]) else found


def _step(found: RunningSum, loop: scf.For, value: AnyValue, user: Op) -> list[AnyValue] | None:
    """What the sum turns into at this use, or None if it must be finished by then in every trip."""
    between = list(takewhile(lambda outer: outer is not loop, user.ancestors()))
    if not all(isinstance(outer, scf.If) for outer in between):
        return None
    if user.is_terminator:
        following = passed_on_as(value, user)
        own = [loop.carried[found.index], loop.results[found.index]]
        return following if between or following == own else None
    if isinstance(user, ttng.WarpGroupDot) and adds_in_place(user, value):
        found.dots.append(user)
        return [user.result] if _operands_last(user, loop) else None
    if user.block is value.block or not between:
        return None
    arm = next(o for o in [user, *between] if o.parent and o.parent.block is value.block).block
    if arm is None or arm.op is None or arm.op.find(ttng.WarpGroupDot):
        return None
    found.readers.append((value, arm))
    return []


def _operands_last(dot: ttng.WarpGroupDot, loop: scf.For) -> bool:
    """Whether they stay as they are until the dot's own block frees their slots.

    Where a trip ends under a dot that reads registers which the next one fills, ptxas runs out of
    registers, and makes every dot synchronous.
    """
    makers = (value.op for value in map(underlying, (dot.a, dot.b)) if loop.contains(value))
    return all(isinstance(op, lc.Wait) and op.block is dot.block for op in makers)


def _is_converted_later(value: AnyValue) -> bool:
    """Triton may move such a conversion up into a branch that holds the dot, past our wait."""
    later = forward_slice([value], lambda v: not isinstance(v.op, ttg.ConvertLayout))
    converted = (v for v in later if isinstance(v.op, ttg.ConvertLayout))
    return not all(isinstance(user, tt.DescriptorWrite) for v in converted for user in v.uses)
