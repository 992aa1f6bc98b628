"""Shortens a consumer's turn to the span in which it waits for the loader."""

from __future__ import annotations

from dataclasses import dataclass

from layoutc.analysis.kernel import loops_around
from layoutc.dialects import lc, scf, ttg
from layoutc.dialects.lc import channels_of
from layoutc.ir import Block, Builder, Op

from ..kernel import Kernel
from ..step import Step
from ..step_order import Form


@dataclass(frozen=True)
class HandOverEarly(Step[ttg.WarpSpecialize], name="hand-over-early"):
    """Takes the turn just before a tile's first wait, and hands it on just after its last.

    ```mlir
    lc.take_over @turn0
    %row = arith.divsi %tile, ...
    scf.for ... { lc.wait @a_b ... }
    ttng.warp_group_dot_wait ...
    tt.store ...
    lc.hand_over @turn1
    ```
    becomes
    ```mlir
    %row = arith.divsi %tile, ...
    lc.take_over @turn0
    scf.for ... { lc.wait @a_b ... }
    lc.hand_over @turn1
    ttng.warp_group_dot_wait ...
    tt.store ...
    ```
    So the next consumer issues its first dot while this one's last is still running.
    """

    takes = Form.SPLIT
    is_hopper_only = True

    def has_work(self, kernel: Kernel, scope: Op) -> bool:
        return bool(scope.find(lc.TakeOver))

    def rewrite(self, kernel: Kernel, scope: ttg.WarpSpecialize) -> None:
        signals = {name for name, channel in channels_of(scope).items() if not channel.buffers}
        for op in scope.find(lc.HandOver):
            if loops_around(op, scope):
                _hoist([op], signals)
        for take_over in scope.find(lc.TakeOver):
            _sink(take_over)


def _needs_the_turn(op: Op) -> bool:
    return any(isinstance(inner, lc.Wait | lc.Handing) for inner in op.walk())


def _hoist(ops: list[lc.ChannelOp], signals: set[str]) -> None:
    """Moves up a run of ops that ends in the hand-over.

    An epilogue's waits for signals go along. The loader sends those without waiting for more than
    the slots that have been waited for already, and for the release of the last such signal.
    """
    earlier = ops[0].previous
    while earlier is not None:
        if isinstance(earlier, lc.Wait) and earlier.channel in signals:
            ops.insert(0, earlier)
        elif _needs_the_turn(earlier) or _releases_one_of(earlier, ops):
            break
        earlier = earlier.previous
    assert ops[0].block is not None
    if not isinstance(earlier, scf.If):
        first = earlier.next if earlier else ops[0].block.first
        for op in ops:
            assert first is not None
            if op is first:
                first = op.next
            else:
                op.move_before(first)
        return
    for arm in _arms(earlier):
        _hoist([Builder.at_end(arm).insert(op.clone()) for op in ops], signals)
    for op in ops:
        op.erase()


def _releases_one_of(op: Op, waits: list[lc.ChannelOp]) -> bool:
    channels = {wait.channel for wait in waits}
    return any(isinstance(inner, lc.Release) and inner.channel in channels for inner in op.walk())


def _sink(take_over: lc.TakeOver) -> None:
    later = take_over.next
    while later is not None and not later.is_terminator and not _needs_the_turn(later):
        later = later.next
    assert later is not None
    if not isinstance(later, scf.If):
        take_over.move_before(later)
        return
    for arm in _arms(later):
        _sink(Builder.at_start(arm).insert(take_over.clone()))
    take_over.erase()


def _arms(branch: scf.If) -> list[Block]:
    return [branch.then, branch.otherwise()]
