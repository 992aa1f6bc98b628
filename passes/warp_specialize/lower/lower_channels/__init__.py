"""Lowers channels to buffers and mbarriers.

A channel of depth S has S slots, S `full` barriers and S `empty` ones. Each side counts its own
uses i = 0, 1, ..., and takes slot i % S with the parity of i // S. The writer's parity starts at
1, which a fresh barrier lets through, so the first lap needs no priming.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

from layoutc.dialects import arith, lc, ttg, ttng
from layoutc.dialects.lc import channels_of
from layoutc.ir import AnyValue, Block, BufferType, Builder, Op, Value
from layoutc.rewrite.carried_values import State, thread
from layoutc.rewrite.common_subexpressions import eliminate_common_subexpressions
from layoutc.rewrite.dead_code import erase_unused
from layoutc.rewrite.names import forget_numbering

from ... import marks
from ...captures import capture
from ...kernel import Declined, Kernel
from ...step import Step
from ...step_order import Form
from ...warp_counts import lower_register_cap
from .late_conversions import keep_conversions_late
from .summary import explain

_TRITONS_ATTRIBUTES = "partitionNumWarps", "requestedRegisters"
_Key = tuple[str, str]
"""A channel, and one of the variables that a partition keeps for it."""


@dataclass(frozen=True)
class LowerChannels(Step[ttg.WarpSpecialize], name="lower-channels"):
    """Replaces channels with rings of buffers, mbarriers, and slot and phase counters.

    ```mlir
    %a = lc.wait @a
    ...
    lc.release @a now
    ```
    becomes, in a loop that now carries `%slot` and `%phase`,
    ```mlir
    ttng.wait_barrier %a_full[%slot], %phase
    %a = ttg.memdesc_index %a_ring[%slot]
    ...
    ttng.arrive_barrier %a_empty[%slot], 1
    ```
    The plan goes, and what is left is Triton's own IR.
    """

    takes = Form.SPLIT

    def rewrite(self, kernel: Kernel, scope: ttg.WarpSpecialize) -> None:
        explain(kernel, scope)
        blocks = [region.blocks[0] for region in scope.regions]
        uses = [[op for op in b.collect([]) if isinstance(op, lc.ChannelOp)] for b in blocks]
        released = [{op.channel for op in ops if isinstance(op, lc.Release)} for ops in uses]
        before, after = Builder.before(scope), Builder.after(scope)
        rings = {}
        for name, channel in channels_of(scope).items():
            rings[name] = _Ring(channel, sum(name in names for names in released), before, after)
            channel.erase()
        for block, ops in zip(blocks, uses, strict=True):
            _Lowering(rings, ops).run(block)
        capture(scope)
        scope.attributes = {k: v for k, v in scope.attributes.items() if k in _TRITONS_ATTRIBUTES}
        keep_conversions_late(scope)
        marks.keep_invariants_in(scope)
        marks.forget_order(scope)
        lower_register_cap(kernel, scope)
        for block in blocks:
            _gather_constants(block)

    def finish(self, kernel: Kernel) -> None:
        if leftover := kernel.function.find(lc.ChannelOp):
            raise Declined(leftover[0], "this channel belongs to no ttg.warp_specialize")
        forget_numbering(kernel.function)


def _slot_of(builder: Builder, array: Value[BufferType], slot: AnyValue) -> Value[BufferType]:
    type_ = replace(array.type, shape=array.type.shape[1:])
    return builder.value(ttg.MemdescIndex, type_, source=array, index=slot, name=array.name)


class _Ring:
    """A channel's memory, which is set up before the partitions start and freed after they end."""

    def __init__(self, channel: lc.Channel, readers: int, before: Builder, after: Builder) -> None:
        self.name, self.depth = channel.channel, channel.depth
        self._before, self._after = before, after
        before.origin = after.origin = channel
        self.buffers = [self._allocate(type_, "ring", self.depth > 1) for type_ in channel.buffers]
        self.full = self._barriers("full", 1)
        self.empty = self._barriers("empty", readers) if readers else None
        for buffer in *self.buffers, self.full, self.empty:
            if buffer and not buffer.type.in_tensor_memory:
                after.add(ttg.LocalDealloc, buffer=buffer)

    def _allocate(self, type_: BufferType, suffix: str, as_array: bool) -> Value[BufferType]:
        kind = ttng.TmemAlloc if type_.in_tensor_memory else ttg.LocalAlloc
        whole = replace(type_, shape=(self.depth, *type_.shape)) if as_array else type_
        name = (
            f"{self.name}_{suffix}" if self.name.isidentifier() and self.name.isascii() else suffix
        )
        return self._before.value(kind, whole, name=name)

    def _barriers(self, suffix: str, count: int) -> Value[BufferType]:
        array = self._allocate(ttng.BARRIER, suffix, as_array=True)
        for slot in range(self.depth):
            barrier = _slot_of(self._before, array, arith.constant(self._before, slot))
            self._before.add(ttng.InitBarrier, barrier=barrier, count=count)
            self._after.add(ttng.InvalBarrier, barrier=barrier)
        return array


class _Lowering:
    """Lowers the channel ops of one partition."""

    def __init__(self, rings: dict[str, _Ring], ops: list[lc.ChannelOp]) -> None:
        self._rings, self._ops = rings, ops
        for op in ops:
            if op.channel not in rings:
                raise Declined(op, f"the channel '{op.channel}' is not declared")
        self._late = _released_late(ops)
        self._waited: dict[str, tuple[AnyValue, AnyValue]] = {}
        """The slot and phase of each channel's last wait."""

    def run(self, block: Block) -> None:
        start = Builder.at_start(block)
        assigns: dict[Op, list[_Key]] = {op: self._assigned_by(op) for op in self._ops}
        initial = {
            (op.channel, variable): arith.constant(start, variable == "write_phase")
            for op in self._ops
            for variable in ("write_slot", "write_phase", "slot", "phase", "oldest")
        }
        final = thread(block, initial, assigns, self._lower)
        erase_unused(value.op for value in (*initial.values(), *final.values()))

    def _assigned_by(self, op: lc.ChannelOp) -> list[_Key]:
        variables = {
            lc.Publish: ["write_slot", "write_phase"],
            lc.Wait: ["slot", "phase"],
            lc.Release: ["oldest"] if op.channel in self._late else [],
        }.get(type(op), [])
        rotates = self._rings[op.channel].depth > 1
        return [(op.channel, v) for v in variables if rotates or v.endswith("phase")]

    def _lower(self, op: Op, state: State[_Key]) -> None:
        assert isinstance(op, lc.ChannelOp)
        builder, name = Builder.before(op), op.channel
        ring = self._rings[name]
        results: list[AnyValue] = []
        if isinstance(op, lc.Acquire):
            results = self._enter(
                builder, ring, ring.empty, state[name, "write_slot"], state[name, "write_phase"]
            )
        elif isinstance(op, lc.Wait):
            self._waited[name] = state[name, "slot"], state[name, "phase"]
            results = self._enter(builder, ring, ring.full, *self._waited[name])
            _advance(builder, ring, state, (name, "slot"), (name, "phase"))
        elif isinstance(op, lc.Pause):
            slot, phase = self._waited[name]
            builder.add(ttng.WaitBarrier, barrier=_slot_of(builder, ring.full, slot), parity=phase)
        elif isinstance(op, lc.Drain):
            _drain(builder, ring, state[name, "write_slot"], state[name, "write_phase"])
        elif isinstance(op, lc.Landing):
            results = [_slot_of(builder, ring.full, state[name, "write_slot"])]
        elif isinstance(op, lc.Publish):
            _signal(builder, op, ring.full, state[name, "write_slot"])
            _advance(builder, ring, state, (name, "write_slot"), (name, "write_phase"))
        elif isinstance(op, lc.Release):
            assert ring.empty is not None
            late = name in self._late
            _signal(
                builder, op, ring.empty, state[name, "oldest"] if late else self._waited[name][0]
            )
            if late:
                _advance(builder, ring, state, (name, "oldest"), None, op.predicate)
        op.replace_with(*results)
        erase_unused(value.op for value in results if value not in ring.buffers)

    @staticmethod
    def _enter(
        builder: Builder,
        ring: _Ring,
        barriers: Value[BufferType] | None,
        slot: AnyValue,
        phase: AnyValue,
    ) -> list[AnyValue]:
        if barriers is not None:
            builder.add(ttng.WaitBarrier, barrier=_slot_of(builder, barriers, slot), parity=phase)
        return [_slot_of(builder, b, slot) if ring.depth > 1 else b for b in ring.buffers]


def _released_late(ops: list[lc.ChannelOp]) -> set[str]:
    """The channels on which a release may be for another slot than the last one waited for."""
    late: set[str] = set()
    open_waits: dict[str, Op] = {}
    for op in ops:
        if isinstance(op, lc.Wait):
            if op.channel in open_waits:
                late.add(op.channel)
            open_waits[op.channel] = op
        elif isinstance(op, lc.Release):
            wait = open_waits.pop(op.channel, None)
            if op.predicate or wait is None or wait.block is not op.block:
                late.add(op.channel)
    return late


def _drain(builder: Builder, ring: _Ring, next_slot: AnyValue, phase: AnyValue) -> None:
    """The slots before the writer's next were last filled on this lap, the others on the last."""
    for index in range(ring.depth):
        slot = arith.constant(builder, index)
        is_before = builder.value(arith.CmpI, predicate="slt", lhs=slot, rhs=next_slot)
        flip = builder.value(arith.ExtUI, phase.type, source=is_before)
        parity = builder.value(arith.XOrI, lhs=phase, rhs=flip)
        builder.add(ttng.WaitBarrier, barrier=_slot_of(builder, ring.full, slot), parity=parity)


def _signal(builder: Builder, op: lc.Exit, barriers: Value[BufferType], slot: AnyValue) -> None:
    if op.when == "copies":
        return
    barrier = _slot_of(builder, barriers, slot)
    if op.when == "mmas":
        builder.add(ttng.Commit, barrier=barrier, predicate=op.predicate)
    else:
        builder.add(ttng.ArriveBarrier, barrier=barrier, count=1, predicate=op.predicate)


def _advance(
    builder: Builder,
    ring: _Ring,
    state: State[_Key],
    slot: _Key,
    phase: _Key | None,
    predicate: AnyValue | None = None,
) -> None:
    def select(condition: AnyValue | None, new: AnyValue, old: AnyValue) -> AnyValue:
        return (
            builder.value(arith.Select, condition=condition, if_true=new, if_false=old)
            if condition
            else new
        )

    one, wraps = arith.constant(builder, 1), None
    if ring.depth > 1:
        following = builder.value(arith.AddI, lhs=state[slot], rhs=one)
        wraps = builder.value(
            arith.CmpI, predicate="eq", lhs=following, rhs=arith.constant(builder, ring.depth)
        )
        state[slot] = select(
            predicate, select(wraps, arith.constant(builder, 0), following), state[slot]
        )
    if phase is not None:
        state[phase] = select(
            wraps, builder.value(arith.XOrI, lhs=state[phase], rhs=one), state[phase]
        )


def _gather_constants(block: Block) -> None:
    """Keeps one of each scalar constant, at the top of the partition."""
    constants = list(filter(_is_integer_constant, block.collect([])))
    for op in reversed(constants):
        block.insert(op, block.first)
    eliminate_common_subexpressions(block, _is_integer_constant)
    erase_unused(constants)


def _is_integer_constant(op: Op) -> bool:
    return isinstance(op, arith.Constant) and arith.known_integer(op.result) is not None
