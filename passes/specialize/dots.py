"""Keeps Hopper's tensor core busy: a dot is still running when the next trip's is issued."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import takewhile

from layoutc.analysis.dataflow import passed_on_as, underlying
from layoutc.dialects import arith, lc, scf, ttng
from layoutc.ir import AnyValue, Block, BufferType, Builder, FloatType, Op
from layoutc.ir.types import I1

from .stage import Kernel, Stage, channels_of
from .state import State, thread


@dataclass(frozen=True)
class OverlapDots(Stage, name="overlap-dots"):
    """Makes accumulating wgmma dots asynchronous, and releases their slots one trip late."""

    def rewrite(self, kernel: Kernel) -> None:
        for op in kernel.split_scopes():
            depths = {name: channel.depth for name, channel in channels_of(op).items()}
            for loop in op.find(scf.For):
                chains = [chain for a in loop.carried if (chain := _Chain.follow(loop, a, depths))]
                # A wait counts dots, so all that it leaves running must be issued together.
                chains = [chain for chain in chains if chain.block is chains[0].block]
                if chains:
                    _overlap(loop, chains)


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
        chain, seen, pending = cls(index, [], []), {argument, loop.results[index]}, [argument]
        while pending:
            value = pending.pop()
            for user in value.uses:
                following = chain._step(loop, value, user, depths)
                if following is None:
                    return None
                pending += [later for later in following if later not in seen]
                seen.update(following)
        in_one_block = all(dot.block is chain.dots[0].block for dot in chain.dots)
        is_linear = len({dot.c for dot in chain.dots}) == len(chain.dots)
        if not chain.dots or not is_linear or not in_one_block or loop.yielded[index] not in seen:
            return None
        return chain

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


def _can_run_on(dot: ttng.WarpGroupDot, loop: scf.For, depths: dict[str, int]) -> bool:
    """Whether the dot's operands stay untouched for one more trip."""
    element = dot.a.type.element
    in_parts = isinstance(element, FloatType) and element.bits == 8
    if dot.is_async or (in_parts and dot.imprecise_products <= dot.a.type.shape[1]):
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
        dot.is_async = True
    sums = [[op for op in block if op in chain.dots][-1].results[0] for chain in chains]
    users = [user for value in sums for user in value.uses]
    wait = wait_for_dots(Builder.after(last), sums, len(dots), users)
    entries = (underlying(operand).op for dot in dots for operand in (dot.a, dot.b))
    held = {op.channel for op in entries if isinstance(op, lc.Wait) and op.block is block}
    releases = [op for op in block if isinstance(op, lc.Release) and op.channel in held]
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
    for release in releases:
        outside.add(lc.Release, channel=release.channel, when="now", predicate=holding)
