"""Races in global memory. Each element has a number, which stands for its *history*.

The elements of a tile mostly share theirs, so an access is checked once for each history that it
meets, and not once for each element.
"""

from __future__ import annotations

import numpy as np

from layoutc.sim.clocks import Access
from layoutc.sim.footprints import Footprint
from layoutc.sim.histories import NONE, RIVALS, Accesses, History, Kind, Proofs, Race, Visit
from layoutc.sim.numbers import Array

_FEWEST_TO_COLLECT, _ELEMENTS_PER_HISTORY = 256, 4096
_FEWEST_SCATTERED = 32
_HARMLESS = {Kind.READ, Kind.POLL, Kind.UPDATE}
"""Any number of accesses of one of these kinds go together."""


class Shadow:
    """For the bytes of some arrays that overlap."""

    def __init__(self, size: int, may_be_read: bool, may_be_released: bool) -> None:
        self._size, self._may_be_read, self._may_be_released = size, may_be_read, may_be_released
        self._proofs: Proofs = {}
        self._grain = 0
        """The bytes of the smallest element that has been accessed."""
        self._numbers = np.zeros(0, np.int32)
        self._pooled = np.zeros(0, np.int32)
        """For each element, the number of its pool, or 0."""
        self._pools: list[Accesses] = [None]
        self._histories = {0: History(NONE, NONE)}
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
        self._refine(grain, now.first)
        race = self._race_with_pools(now, kind, access) if len(self._pools) > 1 else None
        is_scattered = len(now.pattern.starts) > _FEWEST_SCATTERED and now.pattern.run == grain
        if kind is Kind.UPDATE and is_scattered and self._may_be_released:
            return self._pool(now, access)
        return self._advance(now, kind, access, grain, change) or race

    def _refine(self, grain: int, first: int) -> None:
        if not self._grain:
            self._grain, self._numbers = grain, np.zeros(-(-self._size // grain), np.int32)
        while (grain | first) % self._grain:
            self._grain, self._numbers = self._grain // 2, self._numbers.repeat(2)
            self._pooled = self._pooled.repeat(2)

    def _pool(self, now: Footprint, access: Access) -> Race | None:
        """Scattered atomics that may all be released would give each element a history of its own.
        So those that meet go into one list, and whoever asks finds out which of them concern it."""
        if len(self._pools) == 1:
            self._pooled = np.zeros(len(self._numbers), np.int32)
        cells, index = now.pattern.within(self._pooled, now.first, self._grain)
        numbers = cells[index]
        if not (largest := int(numbers.max())):
            largest = len(self._pools)
            self._pools.append(None)
        numbers = cells[index] = np.where(numbers, numbers, largest)
        for number in np.unique(numbers).tolist():
            self._pools[number] = now, self._pools[number]
        return self._first_race(now, Kind.UPDATE, access)

    def _first_race(self, now: Footprint, kind: Kind, access: Access) -> Race | None:
        """Leaves the histories as they are."""
        visit = self._visit(now, kind, access, self._numbers)
        for number in np.unique(visit.numbers).tolist():
            visit.check(self._histories[number], number)
        return visit.race

    def _race_with_pools(self, now: Footprint, kind: Kind, access: Access) -> Race | None:
        if Kind.UPDATE not in RIVALS[kind]:
            return None
        visit = self._visit(now, kind, access, self._pooled)
        for number in filter(None, np.unique(visit.numbers).tolist()):
            accesses = tuple(self._pools[number] if each is Kind.UPDATE else None for each in Kind)
            visit.check(History(accesses, NONE), number)
        if kind is Kind.WRITE:
            cells, index = now.pattern.within(self._pooled, now.first, self._grain)
            cells[index] = 0
        return visit.race

    def _visit(self, now: Footprint, kind: Kind, access: Access, table: Array) -> Visit:
        cells, index = now.pattern.within(table, now.first, self._grain)
        return Visit(now, kind, access, cells[index], self._grain, self._proofs)

    def _advance(
        self,
        now: Footprint,
        kind: Kind,
        access: Access,
        grain: int,
        change: tuple[Array, Array] | None,
    ) -> Race | None:
        cells, index = now.pattern.within(self._numbers, now.first, self._grain)
        numbers = cells[index]
        first = numbers.item(0)
        is_uniform = not np.count_nonzero(numbers != first)
        was_written = not is_uniform or self._histories[first].accesses[Kind.WRITE]
        is_same = np.equal(*change) if change and was_written else np.zeros(1, bool)
        # Elements that keep their values by chance would each get a history of their own.
        if (same := np.count_nonzero(is_same)) and (
            same == is_same.size or self._first_race(now, kind, access)
        ):
            is_same = is_same.repeat(grain // self._grain, -1).reshape(numbers.shape)
            numbers, is_uniform = np.where(is_same, ~numbers, numbers), False
        visit = Visit(now, kind, access, numbers, self._grain, self._proofs)
        if not is_uniform:
            distinct, which = np.unique(numbers, return_inverse=True)
            following = [self._next(number, visit) for number in distinct.tolist()]
            cells[index] = np.array(following, np.int32)[which].reshape(numbers.shape)
        elif (number := self._next(first, visit)) != first:
            cells[index] = number
        if len(self._histories) > self._collect_at:
            self._collect()
        return visit.race

    def _next(self, number: int, visit: Visit) -> int:
        """A negative number is the complement of a history whose value the access stores again."""
        old = max(number, ~number)
        history = self._histories[old]
        is_harmless = visit.kind in _HARMLESS or (number < 0 and not self._may_be_read)
        if history.only and history.only[0] is visit.kind and is_harmless:
            # A scatter meets hundreds of these.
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
        self._proofs.clear()
        live = {0, int(numbers[0]), *np.unique(numbers[1:][numbers[1:] != numbers[:-1]]).tolist()}
        self._histories = {number: self._histories[number] for number in live}
        spare = _FEWEST_TO_COLLECT + len(numbers) // _ELEMENTS_PER_HISTORY
        self._collect_at = 2 * len(live) + spare
