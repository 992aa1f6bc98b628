"""One running program: its partitions, the work that they have in flight, and who goes next."""

from __future__ import annotations

import hashlib
from collections import deque
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from random import Random
from typing import Any, NamedTuple, Protocol

from layoutc.errors import LayoutError, SimulationError
from layoutc.ir import AnyValue, Op, Region
from layoutc.sim.allocations import Memory
from layoutc.sim.barriers import Barrier
from layoutc.sim.clocks import Access, Clock, Event, Lane, Program
from layoutc.sim.faults import Actor, Fault, Unwritten, UnwrittenUse, explain
from layoutc.sim.global_memory import GlobalMemory
from layoutc.sim.kernel import Kernel
from layoutc.sim.numbers import Array
from layoutc.sim.record import Report, Timeline
from layoutc.sim.tensor_maps import Tensormap
from layoutc.sim.turns import PAUSE, STALL, Grid, Look, Turn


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
    """Its warps run each op together. Its clock says what they know of each other."""

    def __init__(self, machine: Machine, name: str, warps: int, code: Region) -> None:
        self.machine, self.name, self.warps = machine, name, warps
        assert code.op is not None
        self.code, self.op = code, code.op
        self.calls: list[Op] = []
        self.values: dict[AnyValue, Any] = {}
        self.clock = Clock()
        self.lane = machine.lane(name)
        self._own_lanes: list[Lane] = []
        self._divide(self.lane, 1)
        self.groups: dict[str, deque[tuple[int, int]]] = {}
        """For each kind of work that is waited for by count: each group's last step and end time."""
        self.steps: Steps | None = None
        self.blocker: Blocker | None = None
        self.turn: Turn | None = None
        """What it yields once the present op is over."""
        self.polls: dict[Op, Look] = {}
        """What each op that looks at others' flags saw last, and where."""
        self.at_fence: Clock | None = None
        """What it knew at its last memory fence. Any atomic write from then on releases that."""

    @property
    def actor(self) -> Actor:
        return Actor(self.name, self.op, self.machine.program)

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
        return Access(self.event(), self.clock, True, self.lane)

    def meet(self, clock: Clock | None = None) -> None:
        """The warps meet at a barrier, or all give a signal that has `clock`."""
        (clock or self.clock).meet(self._own_lanes)

    def note_poll(self, pointers: Array, values: Array, has_written: bool = False) -> None:
        """After a look at memory that others may change, they get a turn."""
        seen = Look(pointers.tobytes(), values.tobytes(), values.dtype, has_written)
        self.turn = STALL if self.polls.get(self.op) == seen and not has_written else PAUSE
        self.polls[self.op] = seen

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
        return Access(Event(lane, lane.advance(), self.actor), clock, False, self.lane)

    def own_lane(self, kind: str, team: int = 0) -> Lane:
        """With a `team`, a wait for this work covers only the part of so many warps."""
        lane = self.machine.lane(f"{self.name}: {kind}")
        if team and lane not in self._own_lanes:
            self._divide(lane, team)
        return lane

    def _divide(self, lane: Lane, team: int) -> None:
        self._own_lanes.append(lane)
        if self.machine.kernel.tells_warps_apart and team < self.warps:
            lane.team, lane.owner = team, self.lane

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


@dataclass(eq=False)
class Machine:
    kernel: Kernel
    memory: GlobalMemory
    identity: Program
    launch: Grid
    seed: int
    report: Report
    timeline: Timeline | None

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

    def __post_init__(self) -> None:
        self.module, self.program = self.kernel.module, self.identity.index
        self.grid = self.launch.extents

    @cached_property
    def random(self) -> Random:
        return Random(f"{self.seed} {self.program}")

    def lane(self, name: str) -> Lane:
        return self._lanes.get(name) or self._lanes.setdefault(name, Lane(name, self.identity))

    def allocate(self, op: Op, size: int) -> Memory:
        offset = self.kernel.lowering.offsets.get(op)
        memory = Memory(op, size, offset, self.kernel.warps)
        memory.find_neighbours(self.buffers.values())
        self.buffers[op] = memory
        return memory

    def cancel_launch(self) -> tuple[int, int, int] | None:
        """Takes a program that has not started off the grid. The hardware may decline."""
        return self.launch.take() if self.random.random() < 0.75 else None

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
            self.report.warnings.append(explain(self.module, fault, actor))

    def start(self, partition: Partition, steps: Steps) -> None:
        partition.steps = steps
        self.partitions.append(partition)

    def run(self) -> Turn | None:
        """Until the program ends, or all that can go on in it would rather let others run."""
        for partition in self.partitions:
            if partition.blocker in (PAUSE, STALL):
                partition.blocker = None
        chosen = None
        try:
            while self.partitions or self._queues:
                chosen = self._choose()
                if isinstance(chosen, Partition):
                    self._resume(chosen)
                elif chosen is None:
                    return self._turn()
                else:
                    self._complete(chosen)
        except (LayoutError, Fault) as error:
            fault = error if isinstance(error, Fault) else Fault("invalid", error.message)
            actor = chosen.actor if isinstance(chosen, Partition) else None
            raise explain(self.module, fault, actor) from None
        self.identity.has_ended = True
        return None

    def _turn(self) -> Turn:
        turns = [p.blocker for p in self.partitions if isinstance(p.blocker, Turn)]
        if not turns:
            raise self.deadlock("every partition is blocked, and nothing is in flight")
        return PAUSE if PAUSE in turns else STALL

    def is_stuck(self) -> bool:
        blockers = (partition.blocker for partition in self.partitions)
        return not any(b is None or b in (PAUSE, STALL) or b.is_over() for b in blockers)

    def _choose(self) -> object:
        """Each seed favours some partitions heavily, so that rings run both full and dry."""
        ready = [p for p in self.partitions if p.blocker is None or p.blocker.is_over()]
        choices: list[object] = [*ready, *self._queues]
        if not choices:
            return None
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

    def deadlock(self, why: str) -> SimulationError:
        notes = [(p.actor, f"{p.blocker.explain(self)}:") for p in self.partitions if p.blocker]
        notes.sort(key=lambda note: note[0].op.name == "ttg.warp_specialize")
        return explain(self.module, Fault("deadlock", f"deadlock: {why}", *notes), None)
