"""Declares a scope's channels, and inserts ops on behalf of one partition."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Generic, TypeVar

from layoutc.dialects import lc, ttng
from layoutc.dialects.lc import MMA, channels_of
from layoutc.ir import AnyValue, BufferType, Builder, Effects, Op, Value
from layoutc.rewrite.names import stem_of

from .kernel import Kernel
from .partition_slices import assign

O = TypeVar("O", bound=Op)  # noqa: E741
S = TypeVar("S", bound=Op)


class PartitionBuilder(Builder):
    """Marks what it inserts as one partition's."""

    def __init__(self, place: Builder, partition: int) -> None:
        super().__init__(place.block, place.anchor, place.origin)
        self.partition = partition

    def insert(self, op: O) -> O:
        if op.effects is not Effects.NONE or op.operands:
            assign(op, self.partition)
        return super().insert(op)

    def enter(self, kind: type[lc.Entry], channel: lc.Channel) -> list[Value[BufferType]]:
        entry = self.add(kind, *channel.buffers, channel=channel.channel)
        for buffer in entry.results:
            buffer.name = "slot"
        return entry.results  # type: ignore[return-value]

    def leave(self, kind: type[lc.Exit], channel: lc.Channel, when: str = "now") -> None:
        self.add(kind, channel=channel.channel, when=when)

    def fence(self) -> None:
        self.add(ttng.FenceAsyncShared, cluster=False)


class Wiring(Generic[S]):
    def __init__(self, kernel: Kernel, scope: S) -> None:
        self.kernel, self.scope = kernel, scope
        roles = lc.roles_of(scope)
        self.mma = roles.index(MMA) if MMA in roles else None
        self._names = set(channels_of(scope))

    def declare(
        self, wish: str, depth: int, buffers: Sequence[BufferType], origin: Op
    ) -> lc.Channel:
        name, number = wish, len(self._names)
        while name in self._names:
            name, number = f"{wish}_{number}", number + 1
        self._names.add(name)
        builder = Builder.before(self.scope)
        builder.origin = origin
        channel = builder.add(lc.Channel, channel=name, depth=depth)
        if buffers:
            channel.buffers = [replace(buffer, mutable=True) for buffer in buffers]
        return channel


def label(value: AnyValue, fallback: str) -> str:
    """A name for a channel: the value's own, if it has more than a number."""
    stem = stem_of(value)
    return stem if stem and stem[0].isalpha() else fallback
