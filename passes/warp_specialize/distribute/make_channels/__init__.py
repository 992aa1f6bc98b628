"""Replaces every dependence between partitions with a channel."""

from __future__ import annotations

from dataclasses import dataclass

from layoutc.analysis.dataflow import in_text_order, span_in, text_order, underlying
from layoutc.analysis.effects import origins_of, uses_async_proxy
from layoutc.analysis.kernel import loops_around
from layoutc.analysis.prefetchable_loads import is_small_operand
from layoutc.analysis.slices import consumers_that_pull, users_through_views
from layoutc.analysis.views import computing_users
from layoutc.dialects import arith, lc, scf, tt, ttg, ttng
from layoutc.dialects.interfaces import buffer_operands
from layoutc.dialects.lc import DEFAULT, channels_of
from layoutc.ir import AnyValue, Block, BufferType, Builder, Effects, Op, TensorType, Value
from layoutc.ir.types import I1
from layoutc.layouts import TensorMemoryScales
from layoutc.rewrite.code_motion import hoist_after
from layoutc.rewrite.dead_code import erase_unused
from layoutc.rewrite.spilling import reload, storable
from layoutc.rewrite.views import replay_view
from layoutc.rewrite.window_branches import close_windows

from ...channel_builder import PartitionBuilder, Wiring, label
from ...kernel import Declined, Kernel
from ...partition_slices import can_decide, partitions_of
from ...step import Step
from ...step_order import Form
from ..async_copies import Copy, SlotFiller
from .access_order import await_workers_loads, limit_prefetching
from .accumulator_ownership import lend_accumulators
from .transfers import Reading, Transfer, find_transfers, only_arm


@dataclass(frozen=True)
class MakeChannels(Step[lc.Scope], name="make-channels"):
    """Turns each value and buffer that crosses between partitions into a ring of slots.

    ```mlir
    %tile = tt.descriptor_load %a[%row, %k] {ttg.partition = array<i32: 1>}
    %buffer = ttg.local_alloc %tile {ttg.partition = array<i32: 1>}
    %next = ttng.warp_group_dot %buffer, ... {ttg.partition = array<i32: 0>}
    ```
    becomes, after an `lc.channel @a depth 3` in front of the scope,
    ```mlir
    %empty = lc.acquire @a                                   // partition 1
    ttng.async_tma_copy_global_to_local %a[%row, %k] %empty, ...
    lc.publish @a copies
    %full = lc.wait @a                                       // partition 0
    %next = ttng.warp_group_dot %full, ...
    lc.release @a now
    ```
    The result, run in order, never blocks; so the partitions, run apart, cannot deadlock.
    """

    takes = Form.PARTITIONED

    def rewrite(self, kernel: Kernel, scope: lc.Scope) -> None:
        _fence_earlier_buffers(scope)
        wiring = Wiring(kernel, scope)
        lend_accumulators(wiring)
        limit_prefetching(wiring)
        _Connector(wiring).run()
        await_workers_loads(wiring)
        if wiring.mma is not None:
            _drain_mmas(wiring, wiring.mma)
        if not channels_of(scope):
            raise Declined(scope, "nothing passes between its partitions")

    def finish(self, kernel: Kernel) -> None:
        close_windows(kernel.function)


def _drain_mmas(wiring: Wiring[lc.Scope], mma: int) -> None:
    """Makes the MMAs asynchronous. Leaving `ttg.warp_specialize` does not wait for them."""
    scope = wiring.scope
    for op in scope.find(ttng.QueuedMma):
        op.is_async |= mma in partitions_of(op)
    channel = wiring.declare("done", 1, [], scope)
    PartitionBuilder(Builder.at_end(scope.body), mma).leave(lc.Publish, channel, "mmas")
    PartitionBuilder(Builder.at_end(scope.body), DEFAULT).enter(lc.Wait, channel)


def _fence_earlier_buffers(scope: lc.Scope) -> None:
    """What threads wrote before the scope must be visible to the MMAs in it."""
    operands = (getattr(op, name) for op in scope.walk() for name in buffer_operands(op))
    buffers = map(underlying, operands)
    if any(isinstance(b.op, ttg.LocalAlloc) and not scope.contains(b) for b in buffers):
        Builder.before(scope).add(ttng.FenceAsyncShared, cluster=False)


class _Connector:
    def __init__(self, wiring: Wiring[lc.Scope]) -> None:
        self._wiring = wiring
        self._groups = find_transfers(wiring.kernel, wiring.scope)
        self._order = text_order(wiring.scope)
        riders = (transfer for group in self._groups for transfer in group if transfer.rides)
        self._arms = {rider.source: only_arm(rider) for rider in riders}

    def run(self) -> None:
        """The old ops stay to the end, since the new ones are placed by them."""
        channels = [self._declare(group) for group in self._groups]
        for group, channel in zip(self._groups, channels, strict=True):
            for partition in sorted(group[0].readers):
                self._read(group, channel, partition)
        for group, channel in zip(self._groups, channels, strict=True):
            (self._copy if group[0].is_direct else self._store)(group, channel)
        for transfer in (transfer for group in self._groups for transfer in group):
            for alloc in transfer.allocs:
                _erase_with_views(alloc)
            if transfer.is_direct:
                _forget(transfer.source)

    def _declare(self, group: list[Transfer]) -> lc.Channel:
        first, scope = group[0], self._wiring.scope
        assert first.source.block is not None
        users = [user for t in group for reading in t.readers.values() for user in reading.users]
        nesting = len(loops_around(first.source, scope))
        lasts_a_loop = any(len(loops_around(user, scope)) > nesting for user in users)
        if nesting == 0 or isinstance(first.buffer.encoding, TensorMemoryScales):
            depth = 1  # Triton has no array of scale buffers.
        else:
            depth = (
                scope.stages
                if first.writer != DEFAULT and not lasts_a_loop
                else min(2, scope.stages)
            )
        names = list(map(_name, group))
        name = "_".join(list(dict.fromkeys(names))[:4])
        return self._wiring.declare(name, depth, [t.buffer for t in group], first.source)

    def _read(self, group: list[Transfer], channel: lc.Channel, partition: int) -> None:
        block = group[0].source.block
        assert block is not None
        readings = [transfer.readers[partition] for transfer in group]
        users = [user for reading in readings for user in reading.users]
        first, _ = span_in(block, users, self._order)
        builder = PartitionBuilder(Builder.before(first), partition)
        holders = [user for reading in readings for user in reading.buffer_users]
        generic = any(not uses_async_proxy(user) for user in holders)
        slots = builder.enter(lc.Wait, channel)
        by_threads = (t.readers[partition] for t in group if t.width and not t.by_tma)
        if any(uses_async_proxy(user) for each in by_threads for user in each.buffer_users):
            builder.fence()  # The writer has gone on without waiting for its copies.
        riders = []
        for transfer, reading, slot in zip(group, readings, slots, strict=True):
            for alloc in transfer.allocs:
                _redirect(builder, alloc.results[0], slot, set(reading.buffer_users))
            if transfer.rides:
                riders.append((transfer, reading, slot))
                holders += reading.value_users if self._arms[transfer.source] else []
            elif reading.value_users:
                holders += self._pulling(self._receive(builder, transfer, reading, slot))
                generic = True
        if holders:
            builder = self._after(block, holders, partition)
        for transfer, reading, slot in riders:
            # It takes registers from its first use on, or from the slot's release if that is sooner.
            use, _ = span_in(block, reading.value_users, self._order)
            is_held = self._order[use] <= self._order[span_in(block, holders, self._order)[1]]
            place = PartitionBuilder(Builder.before(use), partition) if is_held else builder
            if arm := self._arms[transfer.source]:
                place = PartitionBuilder(Builder.at_start(arm), partition)
            self._receive(place, transfer, reading, slot)
        if generic and any(transfer.by_tma for transfer in group):
            builder.fence()
        queued = partition == self._wiring.mma and any(map(uses_async_proxy, holders))
        builder.leave(lc.Release, channel, "mmas" if queued else "now")

    def _pulling(self, copy: AnyValue) -> list[Op]:
        pulling = consumers_that_pull(copy) if isinstance(copy.op, ttg.LocalLoad) else []
        return [op for op in pulling if op.ancestor_in(copy.block) in self._order]

    def _after(self, block: Block, ops: list[Op], partition: int) -> PartitionBuilder:
        _, last = span_in(block, ops, self._order)
        return PartitionBuilder(
            Builder.before(last) if last.is_terminator else Builder.after(last), partition
        )

    def _receive(
        self,
        builder: PartitionBuilder,
        transfer: Transfer,
        reading: Reading,
        slot: Value[BufferType],
    ) -> AnyValue:
        """Loads a value into this partition's registers, and makes its users take that copy."""
        value = transfer.value
        assert value is not None
        copy = reload(builder, slot, value.type, self._wiring.kernel.warps)
        copy.name = value.name
        if isinstance(value.type, TensorType) and not is_small_operand(transfer.source):
            self._explain_copy(transfer)
        if transfer.is_direct and sum(bool(r.value_users) for r in transfer.readers.values()) == 1:
            value.replace_uses(copy, reading.value_users)
            return copy
        # Users that several partitions run need one operand that is right for each of them.
        for user in reading.value_users:
            place = Builder.before(user.ancestor_in(builder.block) or user)
            for held in [v for v in dict.fromkeys(user.operands) if _original(v) is value]:
                held.replace_uses(
                    place.value(lc.Either, original=held, copy=copy, name=value.name), [user]
                )
        return copy

    def _explain_copy(self, transfer: Transfer) -> None:
        """An MMA's operand that could not stay in place has had its remark already."""
        assert transfer.value is not None
        if reader := next(iter(computing_users(transfer.value)), None):
            message = f"this tile passes through registers, since '{reader.name}' takes it there"
            self._wiring.kernel.remarks.missed(transfer.source, message)

    def _store(self, group: list[Transfer], channel: lc.Channel) -> None:
        (transfer,) = group
        source = transfer.source
        place = Builder.after(source) if transfer.value else Builder.before(source)
        builder = PartitionBuilder(place, transfer.writer)
        (slot,) = builder.enter(lc.Acquire, channel)
        value = transfer.value or source.operands[0]
        tensor = storable(builder, value, slot.type, self._wiring.kernel.warps)
        if slot.type.in_tensor_memory:
            always = arith.constant(builder, True, I1)
            builder.add(ttng.TmemStore, source=tensor, destination=slot, predicate=always)
        else:
            builder.add(ttg.LocalStore, source=tensor, destination=slot)
            users = (user for reading in transfer.readers.values() for user in reading.buffer_users)
            if any(map(uses_async_proxy, users)):
                builder.fence()
        builder.leave(lc.Publish, channel)

    def _copy(self, group: list[Transfer], channel: lc.Channel) -> None:
        scope, last = self._wiring.scope, group[-1].source
        arms = {
            each.source: arm
            for each in group
            if (arm := self._arms.get(each.source)) and _foresee(scope, arm, each.writer, last)
        }
        builder = PartitionBuilder(Builder.before(last), group[0].writer)
        filler = SlotFiller(self._wiring, builder, channel)
        copies: dict[bool, list[Copy]] = {False: [], True: []}
        for transfer, slot in zip(group, filler.slots, strict=True):
            copies[transfer.by_tma].append(Copy(transfer.source, slot, transfer.width))
        if copies[False]:
            filler.by_threads(copies[False], arms)
        if copies[True]:
            has_windows = any(transfer.has_window for transfer in group)
            (filler.by_windows if has_windows else filler.by_descriptors)(copies[True])
        builder.leave(lc.Publish, channel, "copies" if copies[True] else "now")


def _foresee(scope: lc.Scope, arm: Block, partition: int, place: Op) -> bool:
    """Moves the condition of an arm up in front of `place`, if the partition can work it out."""
    branch, anchor = arm.op, place.previous
    assert isinstance(branch, scf.If)
    if anchor is None or not can_decide(scope, partition, branch):
        return False
    test = branch.condition.op
    if test is None or test.block is not place.block or in_text_order([test, place])[0] is test:
        return True
    return test.effects is Effects.NONE and not test.regions and hoist_after(test, anchor)


def _name(transfer: Transfer) -> str:
    source = transfer.source
    if isinstance(source, tt.Load) and transfer.by_tma:
        return label(origins_of(source.pointer)[0], "tile")
    return (
        label(source.operands[0], "tile") if transfer.by_tma else label(source.results[0], "value")
    )


def _original(value: AnyValue) -> AnyValue:
    while isinstance(value.op, lc.Either):
        value = value.op.original
    return value


def _redirect(builder: Builder, old: AnyValue, new: Value[BufferType], users: set[Op]) -> None:
    """Makes `users` take `new` for `old`, and views of `new` for views of `old`."""
    for user in in_text_order(old.uses):
        if user in users:
            old.replace_uses(new, [user])
        elif isinstance(user, ttg.View) and not users.isdisjoint(users_through_views(user.result)):
            place = builder if len(user.operands) == 1 else Builder.before(user)
            _redirect(place, user.result, replay_view(place, user, new), users)


def _erase_with_views(op: Op) -> None:
    for user in list(op.results[0].uses):
        _erase_with_views(user)
    op.erase()


def _forget(load: Op) -> None:
    """Erases a load that a copy has replaced. No partition takes the original of its copies."""
    for user in list(load.results[0].uses):
        assert isinstance(user, lc.Either)
        user.replace_with(user.copy)
    erase_unused([load])
