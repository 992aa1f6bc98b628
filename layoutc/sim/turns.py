"""Which program of the grid runs next.

Programs that never look at each other's flags run one after another, since the races between them
show in any order. The others run a few at a time, and give way at their atomics. If those few all
wait, more are started, up to the number that the chip holds at once.
"""

from __future__ import annotations

import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from math import prod
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from layoutc.sim.global_memory import GlobalMemory

if TYPE_CHECKING:
    from layoutc.sim.machine import Machine

Index = tuple[int, int, int]
_AT_ONCE = 8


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
        room, running = min(_AT_ONCE if interleaves else 1, self._resident), 0
        fresh: list[Machine] = []
        paused: list[Machine] = []
        # The stalled ones are visited to and fro, so a chain of waits ends soon in either direction.
        ahead: list[Machine] = []
        behind: list[Machine] = []
        changes_at_turn, has_ended = -1, True
        while True:
            while running < room and (index := self.take()):
                fresh.append(start(index))
                running += 1
            if ready := fresh or paused:
                machine = ready.pop(self._chance.randrange(len(ready)) if len(ready) > 1 else 0)
            elif ahead:
                machine = ahead.pop()
            elif not behind:
                return
            else:
                if not has_ended:
                    room = self._more_room(room, behind, memory.changes == changes_at_turn)
                ahead, behind, has_ended, changes_at_turn = behind, [], False, memory.changes
                continue
            if turn := machine.run():
                (paused if turn is PAUSE else behind).append(machine)
            else:
                running, has_ended = running - 1, True
                yield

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
