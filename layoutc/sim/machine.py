"""One running program: its partitions, the work that they have in flight, and who goes next."""

from __future__ import annotations

import hashlib
import random
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from layoutc.errors import LayoutError
from layoutc.ir import AnyValue, Module, Op, Region
from layoutc.sim.allocations import Memory
from layoutc.sim.barriers import Barrier
from layoutc.sim.clocks import Access, Clock, Event, Lane
from layoutc.sim.faults import Actor, Fault, Unwritten, UnwrittenUse, explain
from layoutc.sim.global_memory import GlobalMemory
from layoutc.sim.record import Report, Timeline
from layoutc.sim.tensor_maps import Tensormap


class Blocker(Protocol):
    """What a partition yields when it cannot go on."""

    def is_over(self) -> bool: ...

    def explain(self, machine: Machine) -> str: ...


Steps = Generator[Blocker | None, None, Sequence[Any]]
"""Running code. It yields wherever others may run, and returns the values that it computed."""


class InFlight(NamedTuple):
    """The result of an asynchronous dot, which only a wait makes readable."""

    value: Any
    event: Event


class Partition:
    """Its warps act as one sequential program, since they meet before each signal that they give."""

    def __init__(self, machine: Machine, name: str, warps: int, code: Region) -> None:
        self.machine, self.name, self.warps = machine, name, warps
        assert code.op is not None
        self.code, self.op = code, code.op
        self.calls: list[Op] = []
        self.values: dict[AnyValue, Any] = {}
        self.clock = Clock()
        self.lane = machine.lane(name)
        self.groups: dict[str, deque[tuple[int, int]]] = {}
        """For each kind of work that is waited for by count: each group's last step and end time."""
        self.steps: Steps | None = None
        self.blocker: Blocker | None = None

    @property
    def actor(self) -> Actor:
        return Actor(self.name, self.op)

    def __getitem__(self, value: AnyValue) -> Any:
        return self.use(self.values[value])

    def use(self, held: Any) -> Any:
        """The contents of a value, for an op that depends on them."""
        if type(held) is Unwritten:
            raise UnwrittenUse(held)
        if type(held) is not InFlight:
            return held
        if not self.clock.knows(held.event):
            message = "race on registers: the result of an asynchronous dot is used before a wait"
            raise Fault("race", message, (held.event.actor, "the dot is"))
        return held.value

    def holds(self, predicate: AnyValue | None) -> bool:
        return predicate is None or bool(self[predicate])

    def event(self) -> Event:
        step = self.clock.known[self.lane] = self.lane.advance()
        return Event(self.lane, step, self.actor)

    def access(self) -> Access:
        """An access by the partition's own threads, over when the op is."""
        return Access(self.event(), self.clock, by_threads=True)

    def global_access(self) -> Access | None:
        """None where nothing could race with it, now or later."""
        return self.access() if self.machine.is_concurrent else None

    def issue(self, lane: Lane, track: str, duration: int, in_order: bool = False) -> Access:
        """Starts asynchronous work. Its step is known to nobody until something waits for it."""
        self.event()
        clock = self.clock.copy()
        start = max(clock.time, lane.free_at) if in_order else clock.time
        if in_order:
            clock.learn(lane, lane.steps)
        clock.time = lane.free_at = max(lane.free_at, start + duration)
        self.trace(f"{self.name}: {track}", start, clock.time)
        self.machine.is_concurrent = True
        return Access(Event(lane, lane.advance(), self.actor), clock, by_threads=False)

    def own_lane(self, kind: str) -> Lane:
        return self.machine.lane(f"{self.name}: {kind}")

    def close_group(self, kind: str) -> None:
        lane = self.own_lane(kind)
        self.groups.setdefault(kind, deque()).append((lane.steps, lane.free_at))

    def wait_for_groups(self, kind: str, pending: int) -> None:
        groups = self.groups.get(kind, deque())
        while len(groups) > pending:
            step, time = groups.popleft()
            self.clock.learn(self.own_lane(kind), step)
            self.clock.time = max(self.clock.time, time)

    def trace(self, track: str, start: int, end: int, name: str = "") -> None:
        if (timeline := self.machine.timeline) and end > start:
            place = self.machine.module.origin(self.op) or self.machine.module.locate(self.op)
            timeline.add(track, name or self.op.name, start, end, source=str(place or ""))


@dataclass
class Machine:
    module: Module
    memory: GlobalMemory
    program: tuple[int, ...]
    grid: tuple[int, ...]
    random: random.Random
    report: Report
    timeline: Timeline | None
    pending: Iterator[tuple[int, int, int]]

    is_concurrent: bool = False
    partitions: list[Partition] = field(default_factory=list)
    buffers: dict[Op, Memory] = field(default_factory=dict)
    ending_with: dict[Op, list[Memory]] = field(default_factory=dict)
    """The buffers of `wgmma` that nothing frees, by their last users."""
    barriers: dict[tuple[Memory, int], Barrier] = field(default_factory=dict)
    tensormaps: dict[int, Tensormap] = field(default_factory=dict)
    scratch: dict[tuple[Op, ...], int] = field(default_factory=dict)
    """The address that each allocation gives, under the calls that lead to it."""
    scratch_used: int = 0
    _lanes: dict[str, Lane] = field(default_factory=dict)
    _queues: dict[object, deque[Callable[[], None]]] = field(default_factory=dict)
    _eagerness: dict[str, float] = field(default_factory=dict)

    def lane(self, name: str) -> Lane:
        return self._lanes.get(name) or self._lanes.setdefault(name, Lane(name))

    def cancel_launch(self) -> tuple[int, int, int] | None:
        """Takes a program that has not started off the grid. The hardware may decline."""
        return next(self.pending, None) if self.random.random() < 0.75 else None

    def later(self, queue: object, completion: Callable[[], None]) -> None:
        """Schedules a signal. Those of one queue come in order, and all others in any."""
        self._queues.setdefault(queue, deque()).append(completion)

    def flush(self, queue: object) -> None:
        for completion in self._queues.pop(queue, ()):
            completion()

    def fingerprint(self) -> bytes:
        """Changes when any byte of global, shared or tensor memory does."""
        digest = hashlib.sha256()
        for data in *self.memory.contents(), *(buffer.data for buffer in self.buffers.values()):
            digest.update(data.data)
        return digest.digest()

    def warn(self, fault: Fault, actor: Actor) -> None:
        """Keeps the first fault of its kind in the report, and goes on."""
        if all(earlier.kind != fault.kind for earlier in self.report.warnings):
            self.report.warnings.append(explain(self.module, fault, actor, self.program))

    def start(self, partition: Partition, steps: Steps) -> None:
        partition.steps = steps
        self.partitions.append(partition)

    def run(self) -> None:
        actor = None
        try:
            while self.partitions or self._queues:
                actor = None
                chosen = self._choose()
                if isinstance(chosen, Partition):
                    try:
                        self._resume(chosen)
                    finally:
                        actor = chosen.actor
                else:
                    self._complete(chosen)
        except LayoutError as error:
            raise explain(
                self.module, Fault("invalid", error.message), actor, self.program
            ) from None
        except Fault as fault:
            raise explain(self.module, fault, actor, self.program) from None

    def _choose(self) -> object:
        """Each seed favours some partitions heavily, so that rings run both full and dry."""
        ready = [p for p in self.partitions if p.blocker is None or p.blocker.is_over()]
        choices: list[object] = [*ready, *self._queues]
        if not choices:
            raise self._deadlock()
        if len(choices) == 1:
            return choices[0]
        names = [partition.name for partition in ready] + [""] * len(self._queues)
        for name in names:
            if name not in self._eagerness:
                self._eagerness[name] = 10 ** self.random.uniform(0, 2)
        return self.random.choices(choices, [self._eagerness[name] for name in names])[0]

    def _resume(self, partition: Partition) -> None:
        assert partition.steps is not None
        try:
            partition.blocker = next(partition.steps)
        except StopIteration:
            self.partitions.remove(partition)

    def _complete(self, queue: object) -> None:
        completion = self._queues[queue].popleft()
        if not self._queues[queue]:
            del self._queues[queue]
        completion()

    def _deadlock(self) -> Fault:
        notes = [(p.actor, f"{p.blocker.explain(self)}:") for p in self.partitions if p.blocker]
        notes.sort(key=lambda note: note[0].op.name == "ttg.warp_specialize")
        return Fault(
            "deadlock", "deadlock: every partition is blocked, and nothing is in flight", *notes
        )
