"""Makes two consumers take turns on the tensor core, so that one's dots hide the other's work."""

from __future__ import annotations

from dataclasses import dataclass

from layoutc.analysis.effects import accesses_in
from layoutc.analysis.kernel import innermost_loops
from layoutc.analysis.resources.demands import waits_for_registers
from layoutc.dialects import lc, scf, ttng
from layoutc.dialects.lc import COMPUTE
from layoutc.ir import Builder

from ..channel_builder import Wiring
from ..step import HopperStep, Kernel
from .overlap_dots import make_asynchronous, may_be_asynchronous, wait_for_dots


@dataclass(frozen=True)
class TakeTurns(HopperStep, name="take-turns"):
    """Lets a consumer issue a trip's dots only once the other has issued its own.

    The turn is a channel of one empty slot: the first consumer writes it, and the second reads it.
    """

    def rewrite(self, kernel: Kernel) -> None:
        for op in kernel.split_scopes():
            if lc.roles_of(op).count(COMPUTE) != 2:
                continue
            loops = [
                [loop for loop in innermost_loops(op) if loop.ancestor_in(region.blocks[0])]
                for region in op.regions[:2]
            ]
            wanted = [list(filter(_issues_dots_at_once, own)) for own in loops]
            if not wanted[0] or len(wanted[0]) != len(wanted[1]):
                continue
            turn = Wiring(kernel, op).declare("turn", 1, [], op).channel
            for own, (enter, leave) in zip(
                wanted, ((lc.Acquire, lc.Publish), (lc.Wait, lc.Release)), strict=True
            ):
                for dots in (loop.find(ttng.WarpGroupDot) for loop in own):
                    Builder.before(dots[0]).add(enter, channel=turn)
                    passed = Builder.after(dots[-1]).add(leave, channel=turn, when="now")
                    if not dots[-1].is_async:
                        make_asynchronous(dots[-1])
                        result = dots[-1].result
                        wait_for_dots(Builder.after(passed), [result], 0, list(result.uses))


def _issues_dots_at_once(loop: scf.For) -> bool:
    dots = loop.find(ttng.WarpGroupDot)
    if not dots or any(dot.block is not loop.body for dot in dots):
        return False
    body = list(loop.body)
    if any(map(accesses_in, body[body.index(dots[0]) : body.index(dots[-1])])):
        return False  # The one whose turn it is may have to wait there for the other.
    if len(dots) == 1 and may_be_asynchronous(dots[0]):
        return waits_for_registers(loop) and not loop.find(ttng.WarpGroupDotWait)
    return len(loop.find(ttng.WarpGroupDotWait)) == 2 and all(dot.is_async for dot in dots)
