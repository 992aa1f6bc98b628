"""Runs a trip's register work, such as softmax, while the last trip's second dot is in flight."""

from __future__ import annotations

from dataclasses import dataclass

from layoutc.analysis.dataflow import free_values, underlying
from layoutc.analysis.effects import writes_global
from layoutc.analysis.kernel import innermost_loops, loops_around
from layoutc.analysis.resources.registers import (
    CONSUMER_REGISTERS,
    needed_registers,
    operand_registers,
)
from layoutc.analysis.slices import backward_slice, users_through_views
from layoutc.dialects import arith, lc, scf, tt, ttg, ttng
from layoutc.dialects.lc import is_disjoint
from layoutc.dialects.scope_plan import plan_of
from layoutc.ir import AnyValue, Builder, Effects, Op
from layoutc.rewrite.expand_schedule import skew
from layoutc.target import WARP_GROUP

from ..distribute.divide_rows.rendezvous import rendezvous_channels
from ..kernel import Kernel
from ..step import Step
from ..step_order import Form
from .issue_ahead import filled_ahead
from .overlap_dots import make_asynchronous, may_be_asynchronous, wait_for_dots

_CASTS = arith.TruncF | tt.FpToFp | ttg.ConvertLayout


@dataclass(frozen=True)
class OverlapSoftmax(Step[ttg.WarpSpecialize], name="overlap-softmax"):
    """Issues this trip's `q @ k` together with the last one's `p @ v`, and then does softmax.

    ```mlir
    %s = ttng.warp_group_dot %q, %k, %zero
    %p = ... softmax of %s ...
    %next = ttng.warp_group_dot %p, %v, %sum
    ```
    becomes, with a prologue and an epilogue,
    ```mlir
    %s = ttng.warp_group_dot %q, %k, %zero {isAsync = true}
    %next = ttng.warp_group_dot %last_p, %last_v, %sum {isAsync = true}
    ttng.warp_group_dot_wait %s {pendings = 1 : i32}
    %p = ... softmax of %s ...
    ttng.warp_group_dot_wait %next {pendings = 0 : i32}
    ```
    """

    takes = Form.SPLIT
    is_hopper_only = True

    def rewrite(self, kernel: Kernel, scope: ttg.WarpSpecialize) -> None:
        for loop in innermost_loops(scope):
            schedule = _Schedule.make(loop)
            if schedule is None:
                continue
            if reason := _obstacle(kernel, scope, schedule):
                kernel.remarks.missed(
                    loop, f"the register work does not overlap the dots: {reason}"
                )
            else:
                kernel.remarks.applied(loop, "the register work overlaps the last trip's dots")
                schedule.apply()


def _obstacle(kernel: Kernel, scope: ttg.WarpSpecialize, schedule: _Schedule) -> str | None:
    loop = schedule.loop
    channels = {op.channel for op in loop.find(lc.ChannelOp)}
    channels -= kernel.analyses.get(rendezvous_channels, scope)
    if not channels <= kernel.analyses.get(filled_ahead, scope, len(loops_around(loop, scope))):
        return "the loader cannot be a trip ahead"
    if not is_disjoint(scope) and writes_global(loop):
        return "the loop may overwrite a tile that would be waited for a trip late"
    if plan_of(scope).resident_programs != 1:
        return "another program on the multiprocessor fills the gaps"
    needed = needed_registers(loop, kernel.version)
    needed += operand_registers(schedule.second, kernel.version)
    if kernel.warps > 2 * WARP_GROUP:
        return f"{kernel.warps} warps leave each thread too few registers for two trips' work"
    if needed > CONSUMER_REGISTERS:
        return f"it would need {needed} registers a thread"
    return None


def _needed_by(ops: list[ttng.WarpGroupDot], loop: scf.For) -> set[Op]:
    """The ops of this trip from which these take their operands, and themselves."""

    def is_of_trip(value: AnyValue) -> bool:
        return value.op is not None and value.block is loop.body

    needed = backward_slice((op.result for op in ops), is_of_trip)
    return {value.op for value in needed if value.op and is_of_trip(value)}


def _with_fences(ops: set[Op]) -> set[Op]:
    fences = (op.next for op in ops if isinstance(op, lc.Wait))
    return ops | {op for op in fences if isinstance(op, ttng.FenceAsyncShared)}


@dataclass
class _Schedule:
    loop: scf.For
    first: list[ttng.WarpGroupDot]
    """The dots whose results threads work on."""
    second: list[ttng.WarpGroupDot]
    """The dots that add to a sum that the loop carries."""
    late: set[Op]
    """The second dots, and the taking and freeing of their slots."""
    rescaling: set[Op]

    @classmethod
    def make(cls, loop: scf.For) -> _Schedule | None:
        dots = loop.find(ttng.WarpGroupDot)
        if not all(dot.block is loop.body and may_be_asynchronous(dot) for dot in dots):
            return None
        late: set[Op] = set()
        for argument, yielded in zip(loop.carried, loop.yielded, strict=True):
            if isinstance(yielded.op, ttng.WarpGroupDot) and yielded.op.block is loop.body:
                chain = _chain(argument, yielded)
                if chain is None:
                    return None
                late.update(chain)
        second = [dot for dot in dots if dot in late]
        first = [dot for dot in dots if dot not in late]
        schedule = cls(loop, first, second, set(second), late - {*second})
        if not schedule.first or not schedule.second or not schedule._is_legal():
            return None
        schedule._defer()
        return schedule

    def _is_legal(self) -> bool:
        """The first dots wait for no register work, and no dot reads a buffer made in the trip."""
        for op in _needed_by(self.first, self.loop):
            if op in self.first:
                if any(user in self.first and user.c is not op.result for user in op.result.uses):
                    return False
            elif any(value.op in self.first for value in free_values(op)) or (
                op.effects is not Effects.NONE and not isinstance(op, lc.Wait)
            ):
                return False
        operands = (underlying(v) for dot in self.first + self.second for v in (dot.a, dot.b))
        return not any(isinstance(v.op, ttg.Alloc) and self.loop.contains(v) for v in operands)

    def _defer(self) -> None:
        late = self.late
        for op in reversed(list(self.loop.body)):
            users = [user for result in op.results for user in result.uses]
            if isinstance(op, ttg.View | lc.Wait) and users and late.issuperset(users):
                late.add(op)
        read_late = {
            op.channel
            for op in self.loop.find(lc.Wait)
            if any(not late.isdisjoint(users_through_views(slot)) for slot in op.results)
        }
        late.update(
            op for op in self.loop.body if isinstance(op, lc.Release) and op.channel in read_late
        )
        self.late = _with_fences(late)

    def apply(self) -> None:
        body = [op for op in self.loop.body if not op.is_terminator]
        ahead = _with_fences(_needed_by(self.first, self.loop))
        # What overwrites the second dots' registers comes once they are done.
        closing = (_casts_for(self.second) | self.rescaling) - ahead
        releases = [op for op in body if op in self.late and isinstance(op, lc.Release)]
        rest = [op for op in body if op not in self.late and op not in ahead and op not in closing]
        order = [op for op in body if op in ahead and op not in self.first] + self.first
        order += sorted(
            (op for op in body if op in self.late and op not in releases),
            key=lambda op: not isinstance(op, lc.Wait | ttng.FenceAsyncShared),
        )
        ending = releases + [op for op in body if op in closing]
        skewed = skew(self.loop, set(body) - self.late, order + rest + ending)
        first = [skewed.early[dot] for dot in self.first]
        second = [skewed.late[dot] for dot in self.second]
        copies = skewed.early | skewed.late
        after_all = copies[ending[0]] if ending else skewed.loop.body.terminator
        if releases:
            Builder.before(after_all).add(lc.Pause, channel=releases[0].channel)
        for dots, place, pending in (
            (first, Builder.after(second[-1]), len(second)),
            (second, Builder.before(after_all), 0),
        ):
            sums = [dot.result for dot in dots if not set(dot.result.uses) <= set(dots)]
            users = [user for value in sums for user in value.uses if user not in dots]
            wait_for_dots(place, sums, pending, users)
            for dot in dots:
                make_asynchronous(dot)


def _casts_for(dots: list[ttng.WarpGroupDot]) -> set[Op]:
    found: set[Op] = set()
    for dot in dots:
        value: AnyValue = dot.a
        while isinstance(value.op, _CASTS) and len(value.uses) == 1:
            found.add(value.op)
            value = value.op.source
    return found


def _chain(argument: AnyValue, yielded: AnyValue) -> list[Op] | None:
    """The ops from a carried sum to its next value, if it is only rescaled, and then added to."""
    ops: list[Op] = []
    value = argument
    while sum(value.uses.values()) == 1:
        if value is yielded:
            return ops
        (user,) = value.uses
        adds = isinstance(user, ttng.WarpGroupDot) and user.c is value
        scales = isinstance(user, arith.Binary) and not isinstance(value.op, ttng.WarpGroupDot)
        if not (adds or scales) or user.block is not argument.block:
            break
        ops.append(user)
        value = user.results[0]
    return None
