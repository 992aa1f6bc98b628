"""Accumulators that both the MMA partition and register code use.

The MMA partition owns such a buffer, and lends it out for each run of accesses by register code.
Where nothing that was lent is needed again, the MMAs need not wait for it: they go on in the next
slot of a ring. Each partition that borrows has a channel of its own, and the owner takes the buffer
back through all of them before it lends it on.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

from layoutc.analysis.accumulator_liveness import is_dead_after
from layoutc.analysis.dataflow import text_order, underlying
from layoutc.analysis.kernel import inherited, loops_around
from layoutc.analysis.prefetchable_loads import movable_ops
from layoutc.analysis.slices import users_through_views
from layoutc.dialects import lc, scf, ttg, ttng
from layoutc.dialects.lc import DEFAULT
from layoutc.heuristics import ACCUMULATOR_SLOTS
from layoutc.ir import AnyValue, Block, BufferType, Builder, Op
from layoutc.layouts import TensorMemory
from layoutc.rewrite.dead_code import erase_unused

from ...channel_builder import PartitionBuilder, Wiring, label
from ...kernel import Declined, before_channels
from ...partition_slices import partitions_of


def lend_accumulators(wiring: Wiring[lc.Scope]) -> None:
    """Synchronizes every mutable buffer that the MMA partition touches."""
    mmas = [op for op in movable_ops(wiring.scope) if wiring.mma in partitions_of(op)]
    operands = (value for op in mmas if isinstance(op, ttng.QueuedMma) for value in op.operands)
    order = text_order(wiring.scope)
    for buffer in dict.fromkeys(map(underlying, operands)):
        if isinstance(buffer.type, BufferType) and buffer.type.mutable:
            _Lender(wiring, buffer, order).run()


@dataclass
class _Run:
    """Ops in a row, of one block, that use the buffer for one partition."""

    partition: int
    ops: list[Op]

    def is_beside(self, other: _Run) -> bool:
        return self.ops[0].block is other.ops[0].block


class _Lender:
    def __init__(self, wiring: Wiring[lc.Scope], buffer: AnyValue, order: dict[Op, int]) -> None:
        scope, self._order = wiring.scope, order
        if not isinstance(buffer.op, ttng.TmemAlloc):
            raise Declined(buffer.op or scope, "an MMA reads a mutable buffer that it does not own")
        self._wiring, self._buffer, self._alloc = wiring, buffer, buffer.op
        users = users_through_views(buffer)
        self._inside = [user for user in users if scope.contains(user)]
        self._outside = [user for user in users if not scope.contains(user)]
        self._sides: dict[Op, set[int]] = {}
        """For each op that is or holds accesses, the partitions that make them."""
        for user in self._inside:
            if user.is_terminator or isinstance(user, scf.Structured):
                raise Declined(user, "an accumulator's buffer is passed through a loop or branch")
            partition, *others = partitions_of(user) or (DEFAULT,)
            if others:
                raise Declined(user, "several partitions make this one access to an accumulator")
            for op in user, *user.ancestors():
                self._sides.setdefault(op, set()).add(partition)

    def run(self) -> None:
        scope = self._wiring.scope
        runs = list(self._runs(scope.body, may_descend=True))
        lent = [run for run in runs if run.partition != self._wiring.mma]
        borrowers = sorted({run.partition for run in lent})
        name = label(self._buffer, "accumulator")
        if len(borrowers) == 1 and self._can_rotate(lent):
            channel = self._wiring.declare(
                name, ACCUMULATOR_SLOTS, [self._alloc.result.type], self._alloc
            )
            self._synchronize(runs, {borrowers[0]: channel})
            for store in self._outside:
                sources = [value.op for value in store.operands]
                store.erase()
                erase_unused(sources)
            erase_unused([self._alloc])
            return
        if scope.contains(self._alloc):
            self._hoist()
        channels = {each: self._wiring.declare(name, 1, [], self._alloc) for each in borrowers}
        self._synchronize(runs, channels)

    def _hoist(self) -> None:
        self._alloc.attributes.pop("ttg.partition", None)
        before_channels(self._wiring.scope).insert(self._alloc)

    def _runs(self, block: Block, may_descend: bool) -> Iterator[_Run]:
        ops = sorted((op for op in self._sides if op.block is block), key=self._order.__getitem__)
        for sides, group in groupby(ops, key=self._sides.__getitem__):
            run = list(group)
            # Lend only when a branch is taken: the epilogue of a flattened loop is in one.
            is_lent = self._wiring.mma not in sides and len(sides) == 1
            guarded = is_lent and may_descend and len(run) == 1 and isinstance(run[0], scf.If)
            if len(sides) == 1 and not guarded:
                yield _Run(min(sides), run)
                continue
            for op in run:
                assert isinstance(op, scf.Structured)
                for inner in op.blocks:
                    yield from self._runs(inner, may_descend=not guarded)

    def _can_rotate(self, lent: list[_Run]) -> bool:
        """Whether each loan ends the life of the buffer's contents, so that a ring can stand in."""
        buffer, scope = self._buffer, self._wiring.scope
        if not isinstance(self._alloc.result.type.encoding, TensorMemory) or self._alloc.source:
            return False
        if any(isinstance(user, ttg.View) for user in buffer.uses):
            return False
        for op in (run.ops[-1] for run in lent):
            if not loops_around(op, scope) or inherited(op, "tt.disallow_acc_multi_buffer"):
                return False
        removable = all(isinstance(op, ttng.TmemStore) and not op.results for op in self._outside)
        ends = [*self._outside, *(run.ops[-1] for run in lent)]
        return removable and all(is_dead_after(op, buffer) for op in ends)

    def _synchronize(self, runs: list[_Run], channels: dict[int, lc.Channel]) -> None:
        mma = self._wiring.mma
        assert mma is not None
        for previous, run in zip([None, *runs], runs, strict=False):
            first, last = run.ops[0], run.ops[-1]
            is_owned = previous and previous.partition == mma
            if previous and is_owned and run.partition != mma and previous.is_beside(run):
                owner, slots = PartitionBuilder(Builder.after(previous.ops[-1]), mma), []
            else:
                owner = PartitionBuilder(Builder.before(first), mma)
                slots = [s for each in channels.values() for s in owner.enter(lc.Acquire, each)]
            if run.partition != mma:
                channel = channels[run.partition]
                owner.leave(lc.Publish, channel, "mmas")
                borrower = PartitionBuilder(Builder.before(first), run.partition)
                slots = borrower.enter(lc.Wait, channel)
                PartitionBuilder(Builder.after(last), run.partition).leave(lc.Release, channel)
            for slot in slots:
                users = [
                    op for holder in run.ops for op in holder.walk() if op in self._buffer.uses
                ]
                self._buffer.replace_uses(slot, users)
