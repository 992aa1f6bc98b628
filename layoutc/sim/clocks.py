"""Happens-before, by vector clocks.

A *lane* is anything whose steps are ordered among themselves: a partition, its MMA queue, its
`wgmma` dots, or the copies that report to one barrier. A clock holds, for each lane, the last step
that is known to be over. Two accesses race if neither's clock knows the other's step, whichever
of them this run happened to do first.

Some lanes' steps are done by several warps, a part each. A warp knows only its own part to be
over, until the warps *meet* at a barrier. Sets of warps are bit masks.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from layoutc.sim.faults import Actor, Fault
from layoutc.sim.releases import NOTHING, Heard, Releases, joined

if TYPE_CHECKING:
    import numpy as np

ALL_WARPS, FIRST_WARP = -1, 1


def warps_in(warps: int) -> list[int]:
    return [warp for warp in range(warps.bit_length()) if warps >> warp & 1]


@dataclass(eq=False, slots=True)
class Program:
    """What is left of a program once it has run: other programs' accesses are checked against it."""

    index: tuple[int, ...]
    on_race: Callable[[Fault, Actor], None]
    has_ended: bool = False


class Lane:
    __slots__ = ("free_at", "name", "owner", "program", "releases", "steps", "team")

    def __init__(self, name: str, program: Program) -> None:
        self.name, self.program = name, program
        self.steps = 0
        self.free_at = 0
        """The logical time at which its last piece of work ends."""
        self.team = 0
        """How many warps do one part of a step together, or 0 if its steps have no parts."""
        self.owner: Lane | None = None
        """The lane of the partition whose warps those are."""
        self.releases: Releases | None = None

    def advance(self) -> int:
        self.steps += 1
        return self.steps

    def team_of(self, warp: int) -> int:
        return (1 << self.team) - 1 << warp // self.team * self.team

    def teams_of(self, warps: int) -> int:
        return sum({self.team_of(warp) for warp in warps_in(warps)})


class Clock:
    __slots__ = ("fenced", "heard", "hearers", "known", "met", "overheard", "time", "told")

    def __init__(self) -> None:
        self.known: dict[Lane, int] = {}
        self.fenced: dict[Lane, int] = {}
        """The steps that are known through a path with a proxy fence on it."""
        self.met: dict[Lane, int] = {}
        """The steps of which every warp's part is known."""
        self.told: dict[Lane, int] = {}
        """The steps that are known from a signal. The first warp gives it, for its own part."""
        self.heard: Heard = NOTHING
        """The releases in global memory that every warp knows of."""
        self.overheard: Heard = NOTHING
        self.hearers = 0
        """The warps that know of those in `overheard` as well: they ran the acquiring atomics."""
        self.time = 0
        """Logical time, for the trace. It plays no part in finding faults."""

    def copy(self) -> Clock:
        twin = Clock()
        twin.known, twin.fenced, twin.time = dict(self.known), dict(self.fenced), self.time
        twin.met, twin.told = dict(self.met), dict(self.told)
        twin.heard, twin.overheard, twin.hearers = self.heard, self.overheard, self.hearers
        return twin

    def join(self, other: Clock) -> None:
        pairs = (self.known, other.known), (self.fenced, other.fenced), (self.met, other.met)
        for mine, theirs in pairs:
            for lane, step in theirs.items():
                if step > mine.get(lane, 0):
                    mine[lane] = step
        for lane, step in other.known.items():
            if lane.team and step > self.told.get(lane, 0):
                self.told[lane] = step
        self.heard = joined(self.heard, other.heard_by(FIRST_WARP))
        self.time = max(self.time, other.time)

    def learn(self, lane: Lane, step: int) -> None:
        self.known[lane] = max(step, self.known.get(lane, 0))

    def knows(self, event: Event) -> bool:
        """Whether some warp knows, within the program, that its part of the event is over."""
        return self.known.get(event.lane, 0) >= event.step

    def covers(self, event: Event) -> bool:
        """Whether every warp knows that all of the event is over."""
        lane = event.lane
        if (self.met if lane.team else self.known).get(lane, 0) >= event.step:
            return True
        return bool(lane.releases and lane.releases.parts(event.step, self.heard) == ALL_WARPS)

    def parts_known(self, event: Event, partition: Lane | None, warp: int) -> int:
        """The warps whose part of the event one warp of this clock's partition knows to be over."""
        if self.covers(event):
            return ALL_WARPS
        lane, step, _ = event
        parts = lane.releases.parts(step, self.heard_by(1 << warp)) if lane.releases else 0
        if lane.team and self.told.get(lane, 0) >= step:
            parts |= lane.team_of(0)
        if lane.team and lane.owner is partition and self.knows(event):
            parts |= lane.team_of(warp)
        return parts

    def heard_by(self, warps: int) -> Heard:
        return joined(self.heard, self.overheard) if warps & self.hearers else self.heard

    def fence(self) -> None:
        self.fenced = dict(self.known)

    def meet(self, lanes: list[Lane]) -> None:
        """The warps of a partition, which has these lanes, tell each other all that they know."""
        for lane in lanes:
            self.met[lane] = self.known.get(lane, 0)
        self.share()

    def share(self) -> None:
        """What some warps have acquired, all have."""
        if self.hearers:
            self.heard, self.overheard, self.hearers = self.heard_by(ALL_WARPS), NOTHING, 0


class Event(NamedTuple):
    lane: Lane
    step: int
    actor: Actor

    @property
    def is_beyond_reach(self) -> bool:
        """Whether nobody can ever learn that it is over: its program has ended without saying so."""
        releases = self.lane.releases
        return self.lane.program.has_ended and (not releases or releases.last_step < self.step)


class Access(NamedTuple):
    """An event that touches memory, with what was known when it was issued."""

    event: Event
    clock: Clock
    by_threads: bool
    """False for TMA and the tensor core, which reach shared memory through another proxy."""
    partition: Lane | None = None
    """The lane of the partition that has issued it."""
    enabled: np.ndarray[Any, Any] | None = None
    """Which of the op's pointers take part, in a flat array, if not all."""
