"""Makes two consumers take turns on the tensor core, so that one's dots hide the other's work."""

from __future__ import annotations

from dataclasses import dataclass

from layoutc.analysis.cost_model import is_bound_by_exponentials, waits_for_registers
from layoutc.analysis.dataflow import is_tensor
from layoutc.analysis.effects import accesses_in
from layoutc.analysis.kernel import innermost_loops
from layoutc.dialects import lc, scf, ttg, ttng
from layoutc.dialects.lc import COMPUTE
from layoutc.ir import Builder

from ..channel_builder import Wiring
from ..kernel import Kernel
from ..step import Step
from ..step_order import Form
from .overlap_dots import make_asynchronous, may_be_asynchronous, wait_for_dots
from .overlap_reads import reads_small_operand


@dataclass(frozen=True)
class TakeTurns(Step[ttg.WarpSpecialize], name="take-turns"):
    """Ping-pong: lets a consumer issue a trip's dots only once the other has issued its own.

    The turn is a channel of one empty slot, which the first consumer writes and the second reads:
    ```mlir
    %s = ttng.warp_group_dot ...
    ```
    becomes
    ```mlir
    lc.acquire @turn                  // In the second consumer, lc.wait
    %s = ttng.warp_group_dot ... {isAsync = true}
    lc.publish @turn now              // In the second consumer, lc.release
    ```
    """

    takes = Form.SPLIT
    is_hopper_only = True

    def rewrite(self, kernel: Kernel, scope: ttg.WarpSpecialize) -> None:
        if lc.roles_of(scope).count(COMPUTE) != 2 or scope.find(lc.TakeOver):
            return
        at_once = filter(_issues_dots_at_once, innermost_loops(scope))
        loops = [loop for loop in at_once if _gains_by_turns(kernel, loop)]
        first, second = (
            [loop for loop in loops if loop.ancestor_in(region.blocks[0])]
            for region in scope.regions[:2]
        )
        if first and len(first) == len(second):
            turn = Wiring(kernel, scope).declare("turn", 1, [], scope).channel
            for loop in first:
                _take_turn(loop, turn, lc.Acquire, lc.Publish)
            for loop in second:
                _take_turn(loop, turn, lc.Wait, lc.Release)


def _gains_by_turns(kernel: Kernel, loop: scf.For) -> bool:
    """A turn costs a barrier. That is lost on a product that is only scaled, as it is where the
    exponentials keep a consumer from its next turn anyway."""
    first, *others = loop.find(ttng.WarpGroupDot)
    if others:
        return not is_bound_by_exponentials(loop, kernel.target)
    return is_tensor(first.a) or not any(map(reads_small_operand, loop.find(ttg.LocalLoad)))


def _take_turn(loop: scf.For, turn: str, enter: type[lc.Entry], leave: type[lc.Exit]) -> None:
    dots = loop.find(ttng.WarpGroupDot)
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
