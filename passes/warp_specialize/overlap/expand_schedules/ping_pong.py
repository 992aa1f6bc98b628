"""Lets a consumer issue a trip's dots only once the other has issued its own.

The turn is a channel of one empty slot, which the first consumer writes and the second reads.
"""

from __future__ import annotations

from typing import NamedTuple

from layoutc.dialects import lc, scf, ttg, ttng
from layoutc.dialects.lc import COMPUTE
from layoutc.ir import Block, Builder

from ...channel_builder import Wiring
from ...kernel import Kernel


class Rhythm(NamedTuple):
    stages: int
    beats: list[tuple[int, int]]
    """The dots and the slots' waits and releases as they are scheduled: which one, and its stage."""


class Turn(NamedTuple):
    channel: str
    enter: type[lc.Entry]
    leave: type[lc.Exit]

    def take(self, block: Block) -> None:
        dots = [op for op in block if isinstance(op, ttng.WarpGroupDot)]
        Builder.before(dots[0]).add(self.enter, channel=self.channel)
        Builder.after(dots[-1]).add(self.leave, channel=self.channel, when="now")


def turns_for(
    kernel: Kernel, scope: ttg.WarpSpecialize, rhythms: dict[scf.For, Rhythm]
) -> dict[scf.For, Turn]:
    """For those of these loops that both consumers have, with the same rhythm.

    Otherwise one could wait for a slot that the other frees only after its turn.
    """
    if not rhythms or lc.roles_of(scope).count(COMPUTE) != 2 or scope.find(lc.TakeOver):
        return {}
    ops = (region.blocks[0].collect([]) for region in scope.regions[:2])
    upper, lower = ([op for op in each if _has_dots(op)] for each in ops)
    pairs = [
        (first, second)
        for first, second in zip(upper, lower, strict=True)
        if isinstance(first, scf.For) and isinstance(second, scf.For)
        if first in rhythms and rhythms[first] == rhythms.get(second)
    ]
    if not pairs:
        return {}
    channel = Wiring(kernel, scope).declare("turn", 1, [], scope).channel
    turns = {first: Turn(channel, lc.Acquire, lc.Publish) for first, _ in pairs}
    return turns | {second: Turn(channel, lc.Wait, lc.Release) for _, second in pairs}


def _has_dots(op: object) -> bool:
    return isinstance(op, scf.For) and any(isinstance(o, ttng.WarpGroupDot) for o in op.body)
