"""Races in global memory. Each element has a number, which stands for its *history*.

A history holds the accesses that a later one may still race with. The elements of a tile mostly
share theirs, so an access is checked once for each history that it meets, not once for each element.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from layoutc.sim.clocks import ALL_WARPS, Access, Event
from layoutc.sim.footprints import Footprint
from layoutc.sim.numbers import Array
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
_RIVALS = {
    mine: [
        theirs
        for theirs in Kind
        if _WRITING & {mine, theirs} and not {mine, theirs} <= {Kind.POLL, Kind.UPDATE}
    ]
    for mine in Kind
}
_Accesses = tuple[Footprint, "_Accesses"] | None
"""A linked list, newest first, since many histories share a long tail."""
_LOOK_BACK = 8
"""How far down a list an access looks for those that it makes needless."""
_FEWEST_TO_COLLECT, _ELEMENTS_PER_HISTORY = 256, 4096


class _History(NamedTuple):
    accesses: tuple[_Accesses, ...]
    """By kind. All the writes stored the same value, and all the others came after one of them."""
    before: tuple[_Accesses, ...]
    """The accesses before the first of those writes, which saw or stored another value."""
    only: tuple[Kind, Event] | None = None
    """Its access, if it has just one, and that is no rival of its own kind."""


_NONE: tuple[_Accesses, ...] = (None,) * len(Kind)


class Race(NamedTuple):
    earlier: Footprint
    kind: Kind
    offset: int
    their_warp: int | None
    my_warp: int | None


def _each(accesses: _Accesses) -> Iterator[Footprint]:
    while accesses:
        footprint, accesses = accesses
        yield footprint


class Shadow:
    """For the bytes of some arrays that overlap."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._grain = 0
        """The bytes of the smallest element that has been accessed."""
        self._numbers = np.zeros(0, np.int32)
        self._histories = {0: _History(_NONE, _NONE)}
        self._count, self._collect_at = 0, _FEWEST_TO_COLLECT

    def record(
        self,
        now: Footprint,
        kind: Kind,
        access: Access,
        grain: int,
        change: tuple[Array, Array] | None = None,
    ) -> Race | None:
        """For a write, `change` has the bits before and after it."""
        if not self._grain:
            self._grain, self._numbers = grain, np.zeros(-(-self._size // grain), np.int32)
        while (grain | now.first) % self._grain:
            self._grain, self._numbers = self._grain // 2, self._numbers.repeat(2)
        cells, index = now.pattern.within(self._numbers, now.first, self._grain)
        numbers = cells[index]
        first = numbers.item(0)
        is_uniform = not np.count_nonzero(numbers != first)
        was_written = not is_uniform or self._histories[first].accesses[Kind.WRITE]
        if change and was_written and np.count_nonzero(is_same := np.equal(*change)):
            is_same = is_same.repeat(grain // self._grain, -1).reshape(numbers.shape)
            numbers, is_uniform = np.where(is_same, ~numbers, numbers), False
        visit = _Visit(now, kind, access, numbers, self._grain)
        if not is_uniform:
            distinct, which = np.unique(numbers, return_inverse=True)
            following = [self._next(number, visit) for number in distinct.tolist()]
            cells[index] = np.array(following, np.int32)[which].reshape(numbers.shape)
        elif (number := self._next(first, visit)) != first:
            cells[index] = number
        if len(self._histories) > self._collect_at:
            self._collect()
        return visit.race

    def _next(self, number: int, visit: _Visit) -> int:
        """A negative number is the complement of a history whose value the access stores again."""
        old = max(number, ~number)
        history = self._histories[old]
        if history.only and history.only[0] is visit.kind:  # A scatter meets hundreds of these.
            if history.only[1].is_beyond_reach:
                return old
            if visit.repeats(history.only[1]):
                visit.alone = visit.alone or self._next(0, visit)
                return visit.alone
        following = visit.follow(history, number)
        if following is history:
            return old
        key = tuple(map(id, (*following.accesses, following.before)))
        if key not in visit.made:
            self._count = visit.made[key] = self._count + 1
            self._histories[self._count] = following
        return visit.made[key]

    def _collect(self) -> None:
        numbers = self._numbers
        live = {0, int(numbers[0]), *np.unique(numbers[1:][numbers[1:] != numbers[:-1]]).tolist()}
        self._histories = {number: self._histories[number] for number in live}
        spare = _FEWEST_TO_COLLECT + len(numbers) // _ELEMENTS_PER_HISTORY
        self._collect_at = 2 * len(live) + spare


class _Visit:
    """One access, on its way through the histories that it meets."""

    def __init__(
        self, now: Footprint, kind: Kind, access: Access, numbers: Array, grain: int
    ) -> None:
        self._grain = grain
        self._now, self.kind, self._access, self._numbers = now, kind, access, numbers
        self._lists: dict[tuple[int, ...], _Accesses] = {}
        self.made: dict[tuple[int, ...], int] = {}
        self.alone = 0
        """The number of the history that has this access and nothing else."""
        self.race: Race | None = None

    def repeats(self, earlier: Event) -> bool:
        """An earlier trip's access is forgotten, though it may have been another warp's."""
        event = self._now.event
        return earlier.lane is event.lane and earlier.actor.op is event.actor.op

    def follow(self, history: _History, number: int) -> _History:
        """Checks the access at the elements that have one number, and gives their next history."""
        accesses, kind = history.accesses, self.kind
        writes = accesses[Kind.WRITE]
        if number < 0 and writes:
            if self._race_with_all(writes, number):
                self._check(history.before, number, _RIVALS[kind])
            self._check(accesses, number, (Kind.UPDATE, Kind.NARROW_UPDATE))
        elif kind in _WRITING:
            self._check(accesses, number, _RIVALS[kind])
            if kind is Kind.WRITE:
                return _History((self._pushed(None), *_NONE[1:]), accesses)
        else:
            self.race = self.race or self._race_with_all(writes, number)
            self._check(accesses, number, _RIVALS[kind][1:])
        longer = self._pushed(accesses[kind])
        if longer is accesses[kind]:
            return history
        only = (kind, self._now.event) if accesses is _NONE and kind not in _RIVALS[kind] else None
        return _History((*accesses[:kind], longer, *accesses[kind + 1 :]), history.before, only)

    def _race_with_all(self, writes: _Accesses, number: int) -> Race | None:
        """They all stored one value, so it is enough to come after any of them."""
        first = None
        for write in _each(writes):
            race = self._race_with(write, Kind.WRITE, number)
            if race is None:
                return None
            first = first or race
        return first

    def _check(self, accesses: tuple[_Accesses, ...], number: int, kinds: Iterable[Kind]) -> None:
        for kind in kinds:
            if accesses[kind] and not self.race:
                races = (self._race_with(each, kind, number) for each in _each(accesses[kind]))
                self.race = next(filter(None, races), None)

    def _race_with(self, earlier: Footprint, kind: Kind, number: int) -> Race | None:
        now, access, event = self._now, self._access, earlier.event
        if event is now.event or access.clock.covers(event):
            return None
        if min(kind, self.kind) >= Kind.POLL and event.lane.program is now.event.lane.program:
            return None
        is_known = access.clock.knows(event)
        if is_known and event.lane.owner is access.partition and earlier.is_retraced_by(now):
            return None
        chosen = np.flatnonzero(self._numbers == number)
        rows, columns = np.divmod(chosen, now.pattern.length // self._grain)
        places = now.offsets()[rows] + columns * self._grain
        theirs, mine = earlier.warps_at(places), now.warps()
        if theirs is None or mine is None:
            releases, heard = event.lane.releases, access.clock.heard_by(ALL_WARPS)
            if is_known or (releases and releases.parts(event.step, heard)):
                return None
            return Race(earlier, kind, int(places[0]), None, None)
        found = first_unordered(event, theirs, access, mine[rows])
        return found and Race(earlier, kind, int(places[found[0]]), *found[1:])

    def _pushed(self, accesses: _Accesses) -> _Accesses:
        """The list with this access on top, and without those that it makes needless.

        Whoever races with an access that this one follows races with this one too. And one access
        that nobody can ever follow is as good as many, unless they are writes: see `_race_with_all`.
        """
        event, clock = self._now.event, self._access.clock
        kept: list[Footprint] = []
        rest, is_write = accesses, self.kind is Kind.WRITE
        while rest and len(kept) < _LOOK_BACK:
            earlier = rest[0].event
            if earlier.is_beyond_reach:
                if not is_write:
                    return accesses if rest is accesses else (rest[0], None)
                rest = rest[0], None
                break
            is_first_write = is_write and rest[1] is None
            if is_first_write or not (self.repeats(earlier) or clock.covers(earlier)):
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
