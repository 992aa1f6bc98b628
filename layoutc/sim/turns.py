"""Which program of the grid runs next.

Programs that never look at each other's flags run one after another, since the races between them
show in any order. The others run a few at a time, and give way at their atomics. If those few all
wait, more are started, up to the number that the chip holds at once.
"""

from __future__ import annotations

import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from math import prod
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from layoutc.sim.global_memory import GlobalMemory

if TYPE_CHECKING:
    from layoutc.sim.machine import Machine

Index = tuple[int, int, int]
_AT_ONCE = 4


class Turn:
    """What a partition yields to let other programs run."""

    def is_over(self) -> bool:
        return False

    def explain(self, machine: Machine) -> str:
        return "the loop spins on memory that nobody changes"


PAUSE = Turn()
STALL = Turn()
"""It has seen nothing new, so it goes on only when no other program can."""


class Look(NamedTuple):
    """What a poll saw, and where."""

    pointers: bytes
    values: bytes
    dtype: np.dtype[Any]
    has_written: bool

    def is_stale(self, memory: GlobalMemory) -> bool:
        values = memory.load(np.frombuffer(self.pointers, np.int64), self.dtype, None)
        return self.has_written or values.tobytes() != self.values


@dataclass
class Spin(Turn):
    """It would do the same again and again, until global memory changes: at `looks`, if it has any."""

    memory: GlobalMemory
    changes: int
    looks: Sequence[Look] = ()

    def is_over(self) -> bool:
        if self.memory.changes == self.changes:
            return False
        if not self.looks or any(look.is_stale(self.memory) for look in self.looks):
            return True
        self.changes = self.memory.changes
        return False


@dataclass
class _Queues:
    """The programs that have started, by how soon they go on.

    A kernel must not rely on the order of its grid. So two programs are `held` for as long as any other
    can go on: an early one before it begins, and the first one at its first atomic. Stalled programs
    are visited to and fro, so that a chain of waits ends soon in either direction.
    """

    chance: random.Random
    fresh: list[Machine] = field(default_factory=list)
    paused: list[Machine] = field(default_factory=list)
    ahead: list[Machine] = field(default_factory=list)
    behind: list[Machine] = field(default_factory=list)
    held: list[Machine] = field(default_factory=list)
    has_held_first: bool = False

    def push(self, machine: Machine, turn: Turn) -> None:
        if turn is not PAUSE:
            self.behind.append(machine)
        elif any(machine.program) or self.has_held_first:
            self.paused.append(machine)
        else:
            self.held.append(machine)
            self.has_held_first = True

    def pop(self, may_release: bool) -> Machine | None:
        """None at the end of a visit to the stalled ones."""
        if ready := self.fresh or self.paused:
            return ready.pop(self.chance.randrange(len(ready)))
        waiting = self.ahead or (self.held if may_release or not self.behind else None)
        return waiting.pop() if waiting else None


class Grid:
    def __init__(
        self, extents: tuple[int, ...], most: int | None, resident: int, chance: random.Random
    ) -> None:
        self.extents, self.size, self.taken = extents, prod(extents), 0
        self._limit = self.size if most is None else min(most, self.size)
        self._resident, self._chance = resident, chance

    def take(self) -> Index | None:
        """The next program that has not started."""
        if self.taken == self._limit:
            return None
        (width, height, _), number = self.extents, self.taken
        self.taken += 1
        return number % width, number // width % height, number // (width * height)

    def run(
        self, start: Callable[[Index], Machine], memory: GlobalMemory, interleaves: bool
    ) -> Iterator[None]:
        """Yields after each program."""
        if interleaves:
            yield from self._interleave(start, memory, min(_AT_ONCE, self._resident))
        while index := self.take():
            machine = start(index)
            if machine.run():  # It spins on a plain load, which is a race if anybody answers.
                yield from self._interleave(start, memory, 1, machine)
            else:
                yield

    def _interleave(
        self, start: Callable[[Index], Machine], memory: GlobalMemory, room: int, *stalled: Machine
    ) -> Iterator[None]:
        queues = _Queues(self._chance, behind=list(stalled))
        late = (
            self._chance.randrange(1, min(room, self._limit - 1))
            if min(room, self._limit) > 2
            else -1
        )
        running, changes, has_ended = len(stalled), -1, True
        while True:
            while running < room and (index := self.take()):
                (queues.held if self.taken - 1 == late else queues.fresh).append(start(index))
                running += 1
            if machine := queues.pop(may_release=not has_ended):
                if turn := machine.run():
                    queues.push(machine, turn)
                else:
                    running, has_ended = running - 1, True
                    yield
            elif not running:
                return
            else:
                if not has_ended:
                    room = self._more_room(room, queues.behind, memory.changes == changes)
                queues.ahead, queues.behind = queues.behind, []
                has_ended, changes = False, memory.changes

    def _more_room(self, room: int, stalled: list[Machine], is_stuck: bool) -> int:
        """The bound on the work gives way, since they may wait for a program beyond it."""
        may_grow = self.taken < self.size and len(stalled) < self._resident
        if is_stuck and may_grow:
            self._limit = min(self.size, max(self._limit, self.taken + len(stalled)))
        elif not may_grow and all(machine.is_stuck() for machine in stalled):
            why = "every program that is left waits"
            if left := self.size - self.taken:
                why = f"the {len(stalled)} programs that fit on the chip wait, and {left} cannot start"
            raise min(stalled, key=lambda machine: machine.program[::-1]).deadlock(why)
        return min(max(room, 2 * len(stalled)), self._resident)
