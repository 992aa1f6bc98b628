"""Races in global memory. Each element has a number, which stands for its *history*.

The elements of a tile mostly share theirs, so an access is checked once for each history that it
meets, and not once for each element.
"""

from __future__ import annotations

import numpy as np

from layoutc.sim.clocks import Access
from layoutc.sim.footprints import Footprint
from layoutc.sim.histories import NONE, History, Kind, Proofs, Race, Visit
from layoutc.sim.numbers import Array

_FEWEST_TO_COLLECT, _ELEMENTS_PER_HISTORY = 256, 4096
_HARMLESS = {Kind.READ, Kind.POLL, Kind.UPDATE}
"""Any number of accesses of one of these kinds go together."""


class Shadow:
    """For the bytes of some arrays that overlap."""

    def __init__(self, size: int, may_be_read: bool) -> None:
        self._size, self._may_be_read = size, may_be_read
        self._proofs: Proofs = {}
        self._grain = 0
        """The bytes of the smallest element that has been accessed."""
        self._numbers = np.zeros(0, np.int32)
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
