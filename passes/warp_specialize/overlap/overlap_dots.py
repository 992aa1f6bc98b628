"""Keeps Hopper's tensor core busy: a dot is still running when the next trip's is issued."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile

from layoutc.analysis.dataflow import merged_into, passed_on_as, underlying
from layoutc.analysis.slices import forward_slice, reachable
from layoutc.dialects import arith, lc, scf, tt, ttg, ttng
from layoutc.dialects.lc import channels_of
from layoutc.ir import AnyValue, Block, BufferType, Builder, FloatType, Op
from layoutc.ir.types import I1
from layoutc.rewrite.carried_values import State, thread
from layoutc.rewrite.expand_schedule import guard_against_no_trip

from ..kernel import Kernel
from ..step import Step
from ..step_order import Form


@dataclass(frozen=True)
class OverlapDots(Step[ttg.WarpSpecialize], name="overlap-dots"):
    """Makes accumulating wgmma dots asynchronous, and releases their slots one trip late.

    ```mlir
    %next = ttng.warp_group_dot %a, %b, %sum
    lc.release @a_b now
    ```
    becomes
    ```mlir
    %running = ttng.warp_group_dot %a, %b, %sum {isAsync = true}
    %next = ttng.warp_group_dot_wait %running {pendings = 1 : i32}
    lc.release @a_b now if %holding
    ```
    After the loop come a wait for the last dot, and the release of its slot.
    """

    takes = Form.SPLIT
    is_hopper_only = True

    def rewrite(self, kernel: Kernel, scope: ttg.WarpSpecialize) -> None:
        depths = {name: channel.depth for name, channel in channels_of(scope).items()}
        for loop in scope.find(scf.For):
            for index in range(len(loop.carried)):
                _clear_by_flag(loop, index)
            chains = [chain for a in loop.carried if (chain := _Chain.follow(loop, a, depths))]
            # A wait counts dots, so all that it leaves running must be issued together.
            chains = [chain for chain in chains if chain.block is chains[0].block]
            if chains:
                _overlap(loop, chains)


def _clear_by_flag(loop: scf.For, index: int) -> None:
    """A flattened loop zeroes its sum after each tile. The next dot can ignore the old one instead."""
    argument, cleared = loop.carried[index], loop.yielded[index]
    choice, dot = cleared.op, next(iter(argument.uses), None)
    if not isinstance(dot, ttng.WarpGroupDot) or dot.c is not argument or dot.use_c:
        return
    # Triton adds the parts to the old sum whatever the flag says.
    if dot.block is not loop.body or _sums_in_parts(dot):
        return
    uses = sum(argument.uses.values()) + sum(cleared.uses.values())
    is_private = uses == 2 and not loop.results[index].uses
    if (
        not is_private
        or not isinstance(choice, scf.If | arith.Select)
        or choice.condition.type is not I1
    ):
        return
    options = merged_into(cleared) or choice.operands[1:]
    zeros = [arith.is_zero(value) for value in options]
    if sum(zeros) != 1 or choice.contains(kept := options[zeros[0]]):
        return
    builder = Builder.after(choice)
    keeps = builder.value(
        arith.XOrI, lhs=choice.condition, rhs=arith.constant(builder, zeros[0], I1)
    )
    dot.use_c, _ = loop.carry(arith.constant(Builder.before(loop), True, I1), "keeps")
    scf.yield_also(loop.body, keeps)
    cleared.replace_uses(kept)
    if isinstance(choice, scf.If):
        choice.drop_results({choice.results.index(cleared)})
    else:
        choice.erase()


@dataclass
class _Chain:
    """An accumulator that a loop carries, and that within a trip only dots add to."""

    index: int
    dots: list[ttng.WarpGroupDot]
    readers: list[tuple[AnyValue, Block]]
    """Branches that read the sum, such as a flattened loop's epilogue, and must first wait."""

    @property
    def block(self) -> Block:
        assert self.dots[0].block is not None
        return self.dots[0].block

    @classmethod
    def follow(cls, loop: scf.For, argument: AnyValue, depths: dict[str, int]) -> _Chain | None:
        index = loop.carried.index(argument)
        chain, obstacles = cls(index, [], []), []

        def turns_into(value: AnyValue) -> Iterator[AnyValue]:
            for user in value.uses if value is not loop.results[index] else ():
                if (following := chain._step(loop, value, user, depths)) is None:
                    obstacles.append(user)
                yield from following or ()

        seen = reachable([argument], turns_into)
        if obstacles:
            return None
        in_one_block = all(dot.block is chain.dots[0].block for dot in chain.dots)
        is_linear = len({dot.c for dot in chain.dots}) == len(chain.dots)
        if not chain.dots or not is_linear or not in_one_block or loop.yielded[index] not in seen:
            return None
        return None if chain.block is not loop.body and _is_converted_later(argument) else chain

    def _step(
        self, loop: scf.For, value: AnyValue, user: Op, depths: dict[str, int]
    ) -> list[AnyValue] | None:
        """What the sum turns into at this use, or None if the use rules out overlapping."""
        between = list(takewhile(lambda outer: outer is not loop, user.ancestors()))
        if not all(isinstance(outer, scf.If) for outer in between):
            return None
        if user.is_terminator:
            following = passed_on_as(value, user)
            own = [loop.carried[self.index], loop.results[self.index]]
            return following if between or following == own else None
        if (
            isinstance(user, ttng.WarpGroupDot)
            and user.c is value
            and _can_run_on(user, loop, depths)
        ):
            self.dots.append(user)
            return [user.result]
        if user.block is value.block or user.block is None or not between:
            return None
        inside = next(o for o in [user, *between] if o.parent and o.parent.block is value.block)
        if (
            inside.block is None
            or inside.block.op is None
            or inside.block.op.find(ttng.WarpGroupDot)
        ):
            return None
        self.readers.append((value, inside.block))
        return []


def _sums_in_parts(dot: ttng.WarpGroupDot) -> bool:
    element = dot.a.type.element
    is_fp8 = isinstance(element, FloatType) and element.bits == 8
    return is_fp8 and dot.imprecise_products <= dot.a.type.shape[1]


def may_be_asynchronous(dot: ttng.WarpGroupDot) -> bool:
    """Triton waits within an 8-bit dot whose products it sums in parts."""
    return not dot.is_async and not _sums_in_parts(dot)


def make_asynchronous(dot: ttng.WarpGroupDot) -> None:
    dot.is_async = True
    for alloc in (underlying(operand).op for operand in (dot.a, dot.b)):
        is_own = alloc and any(isinstance(op, ttg.WarpSpecialize) for op in alloc.ancestors())
        is_fenced = alloc and isinstance(alloc.next, ttng.FenceAsyncShared)
        if isinstance(alloc, ttg.LocalAlloc) and is_own and not is_fenced:
            Builder.after(alloc).add(ttng.FenceAsyncShared, cluster=False)


def _is_converted_later(value: AnyValue) -> bool:
    """Triton may move such a conversion up into a branch that holds the dot, past our wait."""
    later = forward_slice([value], lambda v: not isinstance(v.op, ttg.ConvertLayout))
    converted = (v for v in later if isinstance(v.op, ttg.ConvertLayout))
    return not all(isinstance(user, tt.DescriptorWrite) for v in converted for user in v.uses)


def _keeps_the_old_sum(dot: ttng.WarpGroupDot) -> bool:
    """A dot adds in place, so such a sum is first copied, while the last dot may still write it."""
    for holder in dot, *dot.ancestors():
        later = holder.next
        while later is not None:
            if any(user is later or later.contains(user) for user in dot.c.uses):
                return True
            later = later.next
        if holder.block is dot.c.block:
            break
    return False


def _can_run_on(dot: ttng.WarpGroupDot, loop: scf.For, depths: dict[str, int]) -> bool:
    """Whether the dot's operands stay untouched for one more trip."""
    if not may_be_asynchronous(dot) or _keeps_the_old_sum(dot):
        return False
    for buffer in underlying(dot.a), underlying(dot.b):
        if not isinstance(buffer.type, BufferType):
            return False
        if loop.contains(buffer):
            entry = buffer.op
            if (
                not isinstance(entry, lc.Wait)
                or entry.block is not dot.block
                or depths[entry.channel] < 2
            ):
                return False
    return True


def wait_for_dots(builder: Builder, values: list[AnyValue], pending: int, users: list[Op]) -> Op:
    """Inserts a wait, and makes `users` take the values only through it."""
    wait = builder.add(ttng.WarpGroupDotWait, *scf.types_of(values), values=values, pending=pending)
    for old, new in zip(values, wait.results, strict=True):
        old.replace_uses(new, [user for user in users if user in old.uses and user is not wait])
    return wait


def _overlap(loop: scf.For, chains: list[_Chain]) -> None:
    block = chains[0].block
    dots = {dot for chain in chains for dot in chain.dots}
    last = [op for op in block if op in dots][-1]
    for value, branch in dict.fromkeys(reader for chain in chains for reader in chain.readers):
        inside = branch.collect([])
        first = next(op for op in branch if any(inner in value.uses for inner in op.walk()))
        wait_for_dots(Builder.before(first), [value], 0, inside)
    for dot in dots:
        make_asynchronous(dot)
    sums = [[op for op in block if op in chain.dots][-1].results[0] for chain in chains]
    users = [user for value in sums for user in value.uses]
    wait = wait_for_dots(Builder.after(last), sums, len(dots), users)
    entries = (underlying(operand).op for dot in dots for operand in (dot.a, dot.b))
    held = {op.channel for op in entries if isinstance(op, lc.Wait) and op.block is block}
    releases = [op for op in block if isinstance(op, lc.Release) and op.channel in held]
    # ptxas makes every dot synchronous if the wait after the loop can be reached without a trip.
    guard_against_no_trip(loop)
    outside = Builder.after(loop)
    totals = [loop.results[chain.index] for chain in chains]
    wait_for_dots(outside, totals, 0, [user for value in totals for user in value.uses])
    if releases:
        _release_late(loop, releases, wait, outside)


def _release_late(loop: scf.For, releases: list[lc.Release], wait: Op, outside: Builder) -> None:
    """Each trip frees the slots of the one before, and the last trip's are freed after the loop."""
    assert loop.block is not None
    for release in releases:
        release.move_after(wait)
        wait = release

    def visit(op: Op, state: State[str]) -> None:
        assert isinstance(op, lc.Release)
        op.predicate = state["holding"]
        if op is releases[-1]:
            state["holding"] = arith.constant(Builder.after(op), True, I1)

    nothing = arith.constant(Builder.before(loop), False, I1)
    assigns: dict[Op, list[str]] = {release: ["holding"] for release in releases}
    holding = thread(loop.block, {"holding": nothing}, assigns, visit)["holding"]
    # Dots in a branch may not have run in any trip.
    predicate = None if releases[0].block is loop.body else holding
    for release in releases:
        outside.add(lc.Release, channel=release.channel, when="now", predicate=predicate)
