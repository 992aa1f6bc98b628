"""Happens-before, by vector clocks.

A *lane* is anything whose steps are ordered among themselves: a partition, its MMA queue, its
`wgmma` dots, or the copies that report to one barrier. A clock holds, for each lane, the last step
that is known to be over. Two accesses race if neither's clock knows the other's step, whichever
of them this run happened to do first.
"""

from __future__ import annotations

from typing import NamedTuple

from layoutc.sim.faults import Actor


class Lane:
    def __init__(self, name: str) -> None:
        self.name = name
        self.steps = 0
        self.free_at = 0
        """The logical time at which its last piece of work ends."""

    def advance(self) -> int:
        self.steps += 1
        return self.steps


class Clock:
    __slots__ = ("fenced", "known", "time")

    def __init__(self) -> None:
        self.known: dict[Lane, int] = {}
        self.fenced: dict[Lane, int] = {}
        """The steps that are known through a path with a proxy fence on it."""
        self.time = 0
        """Logical time, for the trace. It plays no part in finding faults."""

    def copy(self) -> Clock:
        twin = Clock()
        twin.known, twin.fenced, twin.time = dict(self.known), dict(self.fenced), self.time
        return twin

    def join(self, other: Clock) -> None:
        for mine, theirs in (self.known, other.known), (self.fenced, other.fenced):
            for lane, step in theirs.items():
                if step > mine.get(lane, 0):
                    mine[lane] = step
        self.time = max(self.time, other.time)

    def learn(self, lane: Lane, step: int) -> None:
        self.known[lane] = max(step, self.known.get(lane, 0))

    def knows(self, event: Event) -> bool:
        return self.known.get(event.lane, 0) >= event.step

    def fence(self) -> None:
        self.fenced = dict(self.known)


class Event(NamedTuple):
    lane: Lane
    step: int
    actor: Actor


class Access(NamedTuple):
    """An event that touches memory, with what was known when it was issued."""

    event: Event
    clock: Clock
    by_threads: bool
    """False for TMA and the tensor core, which reach shared memory through another proxy."""
