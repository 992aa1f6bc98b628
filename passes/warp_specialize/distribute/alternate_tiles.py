"""Ping-pong over tiles: one consumer's epilogue runs behind the next one's dots.

The loader fills its rings as it would for one consumer, and each slot is read by the one whose tile
it belongs to. The turn goes round with the rings' positions, so no consumer has to know how many
slots another's tile took. Nor can it wait for a slot a lap early: by the time that it has the turn,
all the slots before its own have been waited for.
"""

from __future__ import annotations

from dataclasses import dataclass

from layoutc.dialects import arith, lc, scf, ttg
from layoutc.dialects.lc import COMPUTE
from layoutc.dialects.scope_plan import plan_of
from layoutc.ir import Block, Builder, Op
from layoutc.ir.types import I32
from layoutc.rewrite.carried_values import State, thread
from layoutc.rewrite.spilling import spill_buffer

from ..captures import bring_tensors_in, capture
from ..channel_builder import Wiring
from ..kernel import Declined, Kernel
from ..step import Step
from ..step_order import Form
from ..warp_counts import check_warps, count_scopes
from .consumer_copies import copy_consumer


@dataclass(frozen=True)
class AlternateTiles(Step[ttg.WarpSpecialize], name="alternate-tiles"):
    """Deals a persistent program's tiles out over its consumers, where the plan splits by tiles.

    ```mlir
    default { scf.for %tile ... { lc.wait @a_b ... tt.store ... } {lc.programs} }
    ```
    becomes, in each of the consumers,
    ```mlir
    scf.for %tile ... iter_args(%owner = %c0) {
      scf.if %owner_is_this_one {
        lc.take_over @turn0
        lc.wait @a_b ... tt.store ...
        lc.hand_over @turn1
      }
    } {lc.programs}
    ```
    So far the consumers run one at a time. `hand-over-early` lets them overlap.
    """

    takes = Form.SPLIT
    is_hopper_only = True

    def has_work(self, kernel: Kernel, scope: Op) -> bool:
        return plan_of(scope).split == "tiles"

    def rewrite(self, kernel: Kernel, scope: ttg.WarpSpecialize) -> None:
        if not self.has_work(kernel, scope) or lc.roles_of(scope).count(COMPUTE) > 1:
            return
        count, rings = plan_of(scope).consumers or 1, _rings_read(kernel, scope)
        position = spill_buffer(I32)
        assert position is not None
        wiring = Wiring(kernel, scope)
        turns = [
            wiring.declare(f"turn{index}", 1, [position] * len(rings), scope).channel
            for index in range(count)
        ]
        bring_tensors_in(kernel, scope, [scope.default])
        for _ in turns[1:]:
            copy_consumer(scope)
        for index, region in enumerate(scope.regions[:count]):
            _keep_own_tiles(region.blocks[0], index, turns)
        capture(scope)
        check_warps(kernel, scope)
        kernel.remarks.applied(scope, f"{count} consumers take turns over the program's tiles")


def _loop_over_tiles(partition: Block) -> scf.For | None:
    """The innermost, since a deal in pairs has two."""
    loops = (op for op in reversed(partition.collect([])) if isinstance(op, scf.For))
    return next((loop for loop in loops if lc.PROGRAMS in loop.attributes), None)


def _rings_read(kernel: Kernel, scope: ttg.WarpSpecialize) -> set[str]:
    loop = _loop_over_tiles(scope.default)
    if loop is None:
        raise Declined(scope, "the kernel is not persistent, so a program has only one tile")
    if scope.results or kernel.analyses.get(count_scopes, kernel.function) > 1:
        raise Declined(scope, "the scope does not cover all of the kernel's work")
    if sent := next((op for op in loop.walk() if isinstance(op, lc.Acquire)), None):
        raise Declined(sent, "the loader waits for a value from the consumer")
    return {op.channel for op in loop.find(lc.Wait)}


def _keep_own_tiles(partition: Block, index: int, turns: list[str]) -> None:
    loop, start = _loop_over_tiles(partition), Builder.at_start(partition)
    assert loop is not None
    zero, one, own, count = (arith.constant(start, n) for n in (0, 1, index, len(turns)))
    following = turns[(index + 1) % len(turns)]
    if following == turns[0]:
        start.add(lc.HandOver, channel=following)  # No tile comes before the first.
    work = list(loop.body)[:-1]
    take_over = Builder.at_start(loop.body).add(lc.TakeOver, channel=turns[index])
    hand_over = Builder.at_end(loop.body).add(lc.HandOver, channel=following)

    def guard_tile(_: Op, state: State[str]) -> None:
        builder, owner = Builder.at_end(loop.body), state["owner"]
        is_own = builder.value(arith.CmpI, predicate="eq", lhs=owner, rhs=own)
        inside = Builder.at_end(scf.If.build(builder, is_own).then)
        for op in take_over, *work, hand_over:
            inside.insert(op)
        next_owner = builder.value(arith.AddI, lhs=owner, rhs=one)
        wraps = builder.value(arith.CmpI, predicate="eq", lhs=next_owner, rhs=count)
        sides = {"if_true": zero, "if_false": next_owner}
        state["owner"] = builder.value(arith.Select, name=None, condition=wraps, **sides)

    thread(partition, {"owner": zero}, {hand_over: ["owner"]}, guard_tile)
