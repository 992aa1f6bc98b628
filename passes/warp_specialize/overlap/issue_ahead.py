"""Issues the next trip's first MMA before waiting for register code, as attention needs."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import takewhile

from layoutc.analysis.dataflow import underlying
from layoutc.analysis.kernel import loops_around
from layoutc.dialects import lc, scf, ttg, ttng
from layoutc.dialects.lc import channels_of
from layoutc.ir import Effects, Op
from layoutc.rewrite.expand_schedule import early_part, skew

from ..kernel import Kernel
from ..step import Step
from ..step_order import Form


@dataclass(frozen=True)
class IssueAhead(Step[ttg.WarpSpecialize], name="issue-ahead"):
    """Moves MMAs that need only loaded tiles one trip ahead of those that wait for register code.

    ```mlir
    scf.for %i ... {
      ttng.tc_gen5_mma %q, %k, %scores      // trip i
      %p = lc.wait @p
      ttng.tc_gen5_mma %p, %v, %sum         // trip i
    }
    ```
    becomes, with a prologue and an epilogue,
    ```mlir
    scf.for %i ... {
      ttng.tc_gen5_mma %q, %k, %scores      // trip i + 1
      %p = lc.wait @p
      ttng.tc_gen5_mma %p, %v, %sum         // trip i
    }
    ```
    """

    takes = Form.SPLIT

    def rewrite(self, kernel: Kernel, scope: ttg.WarpSpecialize) -> None:
        ops = (op for region in scope.workers for op in region.blocks[0].collect([]))
        loops = [op for op in ops if isinstance(op, scf.For)]
        for loop in reversed(loops):  # Skewing a loop replaces those inside it.
            if early := _early_mmas(scope, loop):
                message = "the next trip's first MMA is issued before the wait for register code"
                kernel.remarks.applied(loop, message)
                body = [inner for inner in loop.body if not inner.is_terminator]
                skew(loop, early, sorted(body, key=lambda inner: inner not in early))


def filled_ahead(op: ttg.WarpSpecialize, nesting: int) -> set[str]:
    """The channels that a loader fills, if it can always be one trip ahead of a loop; else none.

    That loop has `nesting` others around it. What a reader waits for in its trip i + 1 then depends
    on nobody's trip i, so it cannot deadlock.
    """
    channels = channels_of(op)
    filled: set[str] = set()
    for region in op.workers:
        ops = region.blocks[0].collect([])
        if any(isinstance(inner, lc.Wait | ttng.QueuedMma) for inner in ops):
            continue
        for publish in (inner for inner in ops if isinstance(inner, lc.Publish)):
            if channels[publish.channel].depth < 2 and len(loops_around(publish, op)) > nesting:
                return set()
            filled.add(publish.channel)
    return filled


def _early_mmas(op: ttg.WarpSpecialize, loop: scf.For) -> set[Op] | None:
    body = list(loop.body)
    if not any(isinstance(inner, ttng.QueuedMma) for inner in body):
        return None
    loaded = filled_ahead(op, len(loops_around(loop, op)))
    rings = {name for name, c in channels_of(op).items() if c.depth > 1 and c.buffers}

    def is_independent(inner: Op) -> bool:
        """Whether the op never waits for this trip's register code, and touches only its own slot."""
        if isinstance(inner, lc.ChannelOp):
            return inner.channel in (loaded if isinstance(inner, lc.Wait | lc.Release) else rings)
        if isinstance(inner, ttng.QueuedMma):
            read = (underlying(v) for v, _ in inner.accesses() if v is not inner.accumulator)
            is_settled = all(isinstance(b.op, lc.Wait) or not b.type.mutable for b in read)  # type: ignore[attr-defined]
            return is_settled and isinstance(inner.accumulator.op, lc.Acquire)
        return inner.effects is Effects.NONE or isinstance(inner, ttng.FenceAsyncShared)

    prefix = list(takewhile(is_independent, body))
    while prefix and not isinstance(prefix[-1], lc.Exit):
        prefix.pop()
    rest = [inner for outer in body[len(prefix) :] for inner in outer.walk()]
    published = {inner.channel for inner in prefix if isinstance(inner, lc.Publish)}
    acquired = {inner.channel for inner in prefix if isinstance(inner, lc.Acquire)}
    shared = any(isinstance(inner, lc.ChannelOp) and inner.channel in acquired for inner in rest)
    if not loaded or not published or acquired != published or shared:
        return None
    if not any(isinstance(inner, ttng.QueuedMma) for inner in rest):
        return None
    return early_part(loop, [inner for inner in prefix if inner.effects is not Effects.NONE])
