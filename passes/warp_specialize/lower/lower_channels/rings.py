"""A channel's buffers and barriers, and the counters with which a partition goes round them."""

from __future__ import annotations

from dataclasses import replace

from layoutc.dialects import arith, lc, ttg, ttng
from layoutc.ir import AnyValue, Block, BufferType, Builder, Op, Value
from layoutc.ir.types import I32
from layoutc.rewrite.carried_values import State, thread
from layoutc.rewrite.dead_code import erase_unused
from layoutc.rewrite.spilling import reload, storable

from ...kernel import Declined

_Key = tuple[str, str]
"""A channel, and one of the variables that a partition keeps for it."""


def _slot_of(builder: Builder, array: Value[BufferType], slot: AnyValue) -> Value[BufferType]:
    type_ = replace(array.type, shape=array.type.shape[1:])
    return builder.value(ttg.MemdescIndex, type_, source=array, index=slot, name=array.name)


class Ring:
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


class PartitionLowering:
    """Lowers the channel ops of one partition."""

    def __init__(self, rings: dict[str, Ring], ops: list[lc.ChannelOp], warps: int) -> None:
        self._rings, self._ops, self._warps = rings, ops, warps
        self._read = sorted({op.channel for op in ops if isinstance(op, lc.Wait)})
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
        if isinstance(op, lc.TakeOver):
            keys = [(op.channel, "phase")]
            for name in self._read:
                rotating = ["slot", "oldest"] if name in self._late else ["slot"]
                variables = ["phase", *(rotating if self._rings[name].depth > 1 else [])]
                keys += [(name, variable) for variable in variables]
            return keys
        variables_of: dict[type[Op], list[str]] = {
            lc.Publish: ["write_slot", "write_phase"],
            lc.Wait: ["slot", "phase"],
            lc.Release: ["oldest"] if op.channel in self._late else [],
        }
        variables = variables_of.get(type(op), [])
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
        elif isinstance(op, lc.TakeOver):
            self._take_over(builder, ring, state)
        elif isinstance(op, lc.HandOver):
            self._hand_over(builder, ring, state)
        op.replace_with(*results)
        erase_unused(value.op for value in results if value not in ring.buffers)

    def _take_over(self, builder: Builder, turn: Ring, state: State[_Key]) -> None:
        """A position is twice the slot, plus the phase."""
        slot, phase = (turn.name, "slot"), (turn.name, "phase")
        buffers = self._enter(builder, turn, turn.full, state[slot], state[phase])
        _advance(builder, turn, state, slot, phase)
        one = arith.constant(builder, 1)
        for name, buffer in zip(self._read, buffers, strict=True):
            position = reload(builder, buffer, I32, self._warps)
            state[name, "phase"] = builder.value(arith.AndI, lhs=position, rhs=one)
            if self._rings[name].depth > 1:
                state[name, "slot"] = builder.value(arith.ShRSI, lhs=position, rhs=one)
                if name in self._late:
                    state[name, "oldest"] = state[name, "slot"]

    def _hand_over(self, builder: Builder, turn: Ring, state: State[_Key]) -> None:
        one = arith.constant(builder, 1)
        for name, buffer in zip(self._read, turn.buffers, strict=True):
            doubled = builder.value(arith.ShLI, lhs=state[name, "slot"], rhs=one)
            position = builder.value(arith.OrI, lhs=doubled, rhs=state[name, "phase"])
            tensor = storable(builder, position, buffer.type, self._warps)
            builder.add(ttg.LocalStore, source=tensor, destination=buffer)
        barrier = _slot_of(builder, turn.full, state[turn.name, "write_slot"])
        builder.add(ttng.ArriveBarrier, barrier=barrier, count=1)

    @staticmethod
    def _enter(
        builder: Builder,
        ring: Ring,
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


def _drain(builder: Builder, ring: Ring, next_slot: AnyValue, phase: AnyValue) -> None:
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
    ring: Ring,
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
