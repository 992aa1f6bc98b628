"""The accesses to an element of global memory that a later one may still race with."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from layoutc.sim.clocks import ALL_WARPS, Access, Event
from layoutc.sim.footprints import Footprint
from layoutc.sim.numbers import Array
from layoutc.sim.releases import NOTHING, Heard, joined
from layoutc.sim.warps import first_unordered


class Kind(IntEnum):
    """An atomic or volatile access *polls* or *updates*. It is *narrow* if its scope is one program."""

    WRITE = 0
    READ = 1
    POLL = 2
    UPDATE = 3
    NARROW_POLL = 4
    NARROW_UPDATE = 5

    def __str__(self) -> str:
        noun = "write" if self in _WRITING else "read"
        scope = " of cta scope" * (self >= Kind.NARROW_POLL)
        return f"atomic {noun}{scope}" if self >= Kind.POLL else noun


_WRITING = {Kind.WRITE, Kind.UPDATE, Kind.NARROW_UPDATE}
RIVALS = {
    mine: [
        theirs
        for theirs in Kind
        if _WRITING & {mine, theirs} and not {mine, theirs} <= {Kind.POLL, Kind.UPDATE}
    ]
    for mine in Kind
}
Accesses = tuple[Footprint, "Accesses"] | None
"""A linked list, newest first, since many histories share a long tail."""
_LOOK_BACK = 8
"""How far down a list an access looks for those that it makes needless."""
_LONG_LIST = 8


class History(NamedTuple):
    accesses: tuple[Accesses, ...]
    """By kind. All the writes stored the same value, and all the others came after one of them."""
    before: tuple[Accesses, ...]
    """The accesses before the first of those writes, which saw or stored another value."""
    only: tuple[Kind, Event] | None = None
    """Its access, if it has had just one."""


NONE: tuple[Accesses, ...] = (None,) * len(Kind)


Proofs = dict[int, tuple[Accesses, Heard]]
"""By a long list's `id`: the list, and some releases that tell of all its accesses."""


class Race(NamedTuple):
    earlier: Footprint
    kind: Kind
    offset: int
    their_warp: int | None
    my_warp: int | None


def _each(accesses: Accesses) -> Iterator[Footprint]:
    while accesses:
        footprint, accesses = accesses
        yield footprint


class Visit:
    """One access, on its way through the histories that it meets."""

    def __init__(
        self, now: Footprint, kind: Kind, access: Access, numbers: Array, grain: int, proofs: Proofs
    ) -> None:
        self._grain, self._proofs = grain, proofs
        self._now, self.kind, self._access, self.numbers = now, kind, access, numbers
        self._lists: dict[tuple[int, ...], Accesses] = {}
        self.made: dict[tuple[int, ...], int] = {}
        self.alone = 0
        """The number of the history that has this access and nothing else."""
        self.race: Race | None = None

    def repeats(self, earlier: Event) -> bool:
        """An earlier trip's access is forgotten, though it may have been another warp's."""
        event = self._now.event
        return earlier.lane is event.lane and earlier.actor.op is event.actor.op

    def check(self, history: History, number: int) -> None:
        """At the elements that have one number."""
        accesses, kind = history.accesses, self.kind
        writes = accesses[Kind.WRITE]
        if number < 0 and writes:
            race = self._first_race(history.before, number, RIVALS[kind])
            race = race if race and self._race_with_all(writes, number) else None
            race = race or self._first_race(accesses, number, (Kind.UPDATE, Kind.NARROW_UPDATE))
        elif kind in _WRITING:
            race = self._first_race(accesses, number, RIVALS[kind])
        else:
            race = self._race_with_all(writes, number)
            race = race or self._first_race(accesses, number, RIVALS[kind][1:])
        self.race = self.race or race

    def follow(self, history: History, number: int) -> History:
        """Checks the access, and gives the next history of those elements."""
        self.check(history, number)
        accesses, kind = history.accesses, self.kind
        only = (kind, self._now.event) if accesses is NONE else None
        if kind is Kind.WRITE and not (number < 0 and accesses[Kind.WRITE]):
            return History((self._pushed(None), *NONE[1:]), accesses, only)
        longer = self._pushed(accesses[kind])
        if longer is accesses[kind]:
            return history
        return History((*accesses[:kind], longer, *accesses[kind + 1 :]), history.before, only)

    def _race_with_all(self, writes: Accesses, number: int) -> Race | None:
        """They all stored one value, so it is enough to come after any of them."""
        clock, near = self._access.clock, list[Footprint]()
        for write in _each(writes):
            if clock.covers(write.event):
                return None
            if not near or clock.knows(write.event) or write.event.lane.releases:
                near.append(write)
        near.sort(key=lambda write: not clock.knows(write.event))
        races = (self._race_with(write, Kind.WRITE, number) for write in near)
        first = next(races, None)
        return first if first and all(races) else None

    def _first_race(
        self, accesses: tuple[Accesses, ...], number: int, kinds: Iterable[Kind]
    ) -> Race | None:
        for kind in kinds:
            for earlier in (
                self._unproved(accesses[kind]) if accesses[kind] and not self.race else ()
            ):
                if race := self._race_with(earlier, kind, number):
                    return race
        return None

    def _unproved(self, accesses: Accesses) -> Iterator[Footprint]:
        """Leaves out those that other programs have told of. Many programs may read what many have
        added to, so the releases that prove a long list over are kept for the next one who asks."""
        heard = self._access.clock.heard
        tail, length, needed, rest = accesses, 0, NOTHING, accesses
        while rest:
            if id(rest) in self._proofs and joined(heard, self._proofs[id(rest)][1]) is heard:
                needed, length = joined(needed, self._proofs[id(rest)][1]), length + 1
                break
            earlier, rest = rest
            releases = earlier.event.lane.releases if heard else None
            if proof := releases and releases.proof(earlier.event.step, earlier.all_warps(), heard):
                needed, length = joined(needed, proof), length + 1
            else:
                yield earlier
                tail, length, needed = rest, 0, NOTHING
        if length > _LONG_LIST:
            self._proofs[id(tail)] = tail, needed

    def _race_with(self, earlier: Footprint, kind: Kind, number: int) -> Race | None:
        now, access, event = self._now, self._access, earlier.event
        if event is now.event or access.clock.covers(event):
            return None
        if min(kind, self.kind) >= Kind.POLL and event.lane.program is now.event.lane.program:
            return None
        if event.lane is now.event.lane and not access.by_threads:
            return None  # PTX does not order one partition's TMA stores, but Triton relies on it.
        is_known = access.clock.knows(event)
        if is_known and event.lane.owner is access.partition and earlier.is_retraced_by(now):
            return None
        chosen = np.flatnonzero(self.numbers == number)
        rows, columns = np.divmod(chosen, now.pattern.length // self._grain)
        places = now.offsets()[rows] + columns * self._grain
        is_shared = earlier.has(places)  # A pool's accesses need not reach all its elements.
        rows, places = rows[is_shared], places[is_shared]
        if not len(places):
            return None
        theirs, mine = earlier.warps_at(places), now.warps()
        if theirs is None or mine is None:
            releases, heard = event.lane.releases, access.clock.heard_by(ALL_WARPS)
            if is_known or (releases and releases.parts(event.step, heard)):
                return None
            return Race(earlier, kind, int(places[0]), None, None)
        found = first_unordered(event, theirs, access, mine[rows])
        return found and Race(earlier, kind, int(places[found[0]]), *found[1:])

    def _pushed(self, accesses: Accesses) -> Accesses:
        """The list with this access on top, and without those that it makes needless.

        Whoever races with an access that this one follows races with this one too. And one access
        that nobody can ever follow is as good as many, unless they are writes: see `_race_with_all`.
        """
        event, clock = self._now.event, self._access.clock
        kept: list[Footprint] = []
        rest, is_write = accesses, self.kind is Kind.WRITE
        while rest and len(kept) < _LOOK_BACK:
            earlier = rest[0].event
            if earlier.is_beyond_reach and not is_write:
                return rest if rest is accesses or not rest[1] else (rest[0], None)
            if is_write and earlier.is_beyond_reach:
                is_needless = bool(rest[1] and rest[1][0].event.is_beyond_reach)
            else:
                is_first_write = is_write and not rest[1]
                is_needless = not is_first_write and (
                    self.repeats(earlier) or clock.covers(earlier)
                )
            if not is_needless:
                if earlier.lane.program is not event.lane.program:
                    break
                kept.append(rest[0])
            rest = rest[1]
        key = id(rest), *map(id, kept)
        if key not in self._lists:
            for footprint in *reversed(kept), self._now:
                rest = footprint, rest
            self._lists[key] = rest
        return self._lists[key]
