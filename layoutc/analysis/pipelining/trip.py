"""The dependences among the ops of one partition's trip, as a graph.

An edge from u to v with a `distance` of d says that u of one trip comes before v of the d-th trip
after it. Any order that keeps the edges gives the same results, and cannot deadlock.

For the second claim, recall that the partitions' ops never block when they run in the order of the
program that they came from. A partition that keeps its signals ahead of the ops at which it may block
therefore waits only for what is earlier in that order. Three kinds of signal may fall further behind:

- No one needs a slot back until the ring has gone round, so its release may be that many trips late.
- The MMA partition, whose readers keep their order, acquires a slot that they freed that long ago.
  No signal that it has sent since then can matter.
- The same goes for its wait for a loader that itself waits for nothing but free slots.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator
from functools import cached_property
from itertools import pairwise

import networkx as nx

from layoutc.analysis.dataflow import free_values, underlying
from layoutc.analysis.effects import is_global
from layoutc.analysis.pipelining.rings import Rings
from layoutc.analysis.pipelining.running_sums import (
    RunningSum,
    adds_in_place,
    may_be_asynchronous,
    running_sums,
)
from layoutc.analysis.slices import consumers_that_pull, users_through_views
from layoutc.dialects import lc, scf, ttg, ttng
from layoutc.ir import Access, AnyValue, Block, BufferType, Effects, Op

_MEMORY = "memory"
"""All that is not a ring's slot or a buffer of the trip's own."""
_BLOCKS = lc.Entry | lc.Drain


class Trip:
    """One run of a block: the body of a loop, an arm of a branch in a loop, or any other.

    An edge `awaits` if it leaves a dot that must have finished, and not only been issued.
    """

    def __init__(self, block: Block, rings: Rings, is_unrolled: bool = False) -> None:
        self.block, self.rings, self.is_unrolled = block, rings, is_unrolled
        self.ops = list(block)[:-1]
        self.loop = loop_of(block)
        self.is_body = self.loop is not None and self.loop.body is block
        self.dots = [op for op in self.ops if may_be_asynchronous(op)]
        self.has_queue = any(isinstance(op, ttng.QueuedMma) for op in self.ops)
        self.graph: nx.MultiDiGraph[Op] = nx.MultiDiGraph()
        self.graph.add_nodes_from(self.ops)
        self.slots = self._plain_slots()
        """Each wait for a slot that the trip alone reads and frees, with its release."""
        self._add_values()
        self._add_slots()
        self._add_accesses()
        self._add_signals()

    @cached_property
    def sums(self) -> list[RunningSum]:
        return running_sums(self.loop, self.block) if self.loop and self.dots else []

    @cached_property
    def running(self) -> set[Op]:
        """The dots that need not have finished when the trip ends."""
        return {dot for each in self.sums for dot in each.dots}

    def source_of(self, value: AnyValue) -> tuple[AnyValue, int] | None:
        """The result that a value is, and how many trips ago that was made. None if no op's here."""
        distance = 0
        while value.block is self.block and value.op is None:
            loop = self.loop
            if (
                not self.is_body
                or not loop
                or value is loop.counter
                or distance > len(loop.results)
            ):
                return None
            value, distance = loop.yielded[loop.carried.index(value)], distance + 1
        return (value, distance) if value.block is self.block else None

    def _depend(self, first: Op, second: Op, distance: int = 0, awaits: bool = False) -> None:
        if first is not second or distance:
            awaits = awaits and may_be_asynchronous(first)
            self.graph.add_edge(first, second, distance=distance, awaits=awaits)

    def _made_operand(self, dot: Op) -> Op | None:
        """The op that fills the registers from which a dot reads."""
        is_in_registers = not isinstance(dot.operands[0].type, BufferType)
        source = self.source_of(dot.operands[0]) if is_in_registers else None
        return source[0].op if source else None

    def _add_values(self) -> None:
        unfinished = {value for each in self.sums for value in each.values}
        for op in self.ops:
            for value in free_values(op):
                if source := self.source_of(value):
                    assert source[0].op is not None
                    awaits = value not in unfinished and not adds_in_place(op, value)
                    self._depend(source[0].op, op, source[1], awaits)
        for dot in self.dots:
            assert isinstance(dot, ttng.WarpGroupDot)
            if dot.c.block is self.block and adds_in_place(dot, dot.c):
                for reader in filter(None, (user.ancestor_in(self.block) for user in dot.c.uses)):
                    self._depend(reader, dot)
            if maker := self._made_operand(dot):
                self._depend(dot, maker, 1 + self.is_unrolled, awaits=True)

    def _plain_slots(self) -> dict[lc.Wait, lc.Release]:
        uses = Counter(op.channel for op in (self.loop or self.ops[0]).find(lc.ChannelOp))
        waits: dict[str, lc.Wait] = {}
        slots = {}
        for op in self.ops if self.loop else ():
            if isinstance(op, lc.Wait) and op.results and uses[op.channel] == 2:
                waits |= {op.channel: op} if self.rings.counterparts(self.block, op.channel) else {}
            elif isinstance(op, lc.Release) and op.channel in waits and not op.predicate:
                slots[waits[op.channel]] = op
        return slots

    def _add_slots(self) -> None:
        for wait, release in self.slots.items():
            start, end = fenced(wait), fenced(release)
            for first, second in pairwise([wait, start, end, release]):
                self._depend(first, second)
            readers = [user for slot in wait.results for user in users_through_views(slot)]
            loaded = (op.result for op in readers if isinstance(op, ttg.LocalLoad))
            held = self.ops[: self.ops.index(end)]
            pulling = [op for value in loaded for op in consumers_that_pull(value)]
            pulling = [op for op in pulling if op.ancestor_in(self.block) in held]
            for user in readers + pulling:
                if (holder := user.ancestor_in(self.block)) and not holder.is_terminator:
                    self._depend(start, holder)
                    self._depend(holder, end, awaits=user in readers)
            self._depend(wait, wait, 1)

    def _add_accesses(self) -> None:
        """Going through the trip twice finds the dependences on the trip before, too."""
        own = {each for op in (*self.slots, *self.slots.values()) for each in (op, fenced(op))}
        accesses = {op: dict(self._accesses(op)) for op in self.ops if op not in own}
        # A store may overwrite a tile once that has been waited for. The MMA partition stores
        # nothing, and the others learn of its waits only through the results of its MMAs.
        if not self.rings.is_disjoint and not self.has_queue:
            accesses |= {wait: {_MEMORY: False} for wait in self.slots}
        everything = {place: True for each in accesses.values() for place in each}
        writer: dict[Hashable, tuple[Op, int]] = {}
        readers: dict[Hashable, list[tuple[Op, int]]] = {}
        for trip in range(1 + self.is_body):
            for op in self.ops:
                is_fence = op not in own and op.find(ttng.FenceAsyncShared) == [op]
                for place, writes in (everything if is_fence else accesses.get(op, {})).items():
                    earlier = [writer[place]] if place in writer else []
                    earlier += readers.pop(place, []) if writes else []
                    for other in (other for other, when in earlier if not when):
                        self._depend(other, op, trip, awaits=not is_fence)
                    if writes:
                        writer[place] = op, trip
                    else:
                        readers.setdefault(place, []).append((op, trip))

    def _accesses(self, op: Op) -> list[tuple[Hashable, bool]]:
        """The places that an op touches, and whether it changes them. Writes come last."""
        found = [access for inner in op.walk() for access in self._own_accesses(inner)]
        return sorted(found, key=lambda access: access[1])

    def _own_accesses(self, op: Op) -> Iterator[tuple[Hashable, bool]]:
        if isinstance(op, lc.ChannelOp):
            # A channel with no buffers of its own guards some other memory.
            yield op.channel if self.rings.has_buffers(op.channel) else _MEMORY, True
        elif isinstance(op, ttg.Alloc) and not op.result.type.mutable:
            yield op, True
        elif op.effects is Effects.UNKNOWN:
            yield _MEMORY, True
        for value, access in op.accesses():
            if not is_global(value) and not isinstance(value.type, BufferType):
                continue  # A dot's operand in registers.
            source = None if is_global(value) else underlying(value).op
            if isinstance(source, lc.Entry):
                if source not in self.slots:
                    yield source.channel, bool(access & Access.WRITE)
            elif isinstance(value.type, BufferType) and not value.type.mutable:
                yield source, False
            else:
                yield _MEMORY, bool(access & Access.WRITE)

    def _add_signals(self) -> None:
        late = set(self.slots.values())
        blocking = [op for op in self.ops if any(isinstance(o, _BLOCKS) for o in op.walk())]
        signals = [op for op in self.ops if op.find(lc.Exit) and op not in late]
        for first, second in pairwise(filter({*blocking, *signals}.__contains__, self.ops)):
            self._depend(first, second)
        for release in late:
            self._depend(release, blocking[0], self.rings.depth(release.channel))
        for op in blocking if signals else ():
            self._depend(signals[-1], op, self.rings.lead(op, self.loop) if self.has_queue else 1)


def loop_of(block: Block) -> scf.For | None:
    """The loop that holds it, with nothing but branches between."""
    owner = block.op
    while isinstance(owner, scf.If):
        owner = owner.parent
    return owner if isinstance(owner, scf.For) else None


def fenced(op: Op) -> Op:
    """The fence that goes with a wait or a release, or else the op itself."""
    beside = op.next if isinstance(op, lc.Wait) else op.previous
    return beside if isinstance(beside, ttng.FenceAsyncShared) else op
