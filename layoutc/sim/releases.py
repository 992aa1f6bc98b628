"""What programs tell each other by releasing and acquiring atomics.

A clock with an entry for each program would make a counter cost the square of the grid. So
releases are strung into *chains*, in which each knows all that the one before it knew: those of a
lock or a counter form one chain, whoever makes them. A clock keeps the last release that it has
heard of in each chain, and a lane keeps how far it had come at each release.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Mapping
from functools import reduce
from itertools import count
from types import MappingProxyType
from typing import NamedTuple

MOST_CHAINS = 256
"""A clock that hears of more takes all releases up to some moment as heard. That may hide a race."""

_serials = count(1)


class Chain:
    __slots__ = ("last",)

    def __init__(self) -> None:
        self.last = 0


Heard = Mapping[Chain, int]
"""For each chain, the serial number of a release. Never changed, so that clocks can share it."""

NOTHING: Heard = MappingProxyType({})
_EVERY_CHAIN = Chain()


def joined(mine: Heard, theirs: Heard) -> Heard:
    if len(mine) < len(theirs):
        mine, theirs = theirs, mine
    if mine is theirs or not theirs:
        return mine
    news = {chain: serial for chain, serial in theirs.items() if serial > mine.get(chain, 0)}
    if not news:
        return mine
    both = {**mine, **news}
    if len(both) > MOST_CHAINS:
        moment = max(sorted(both.values())[MOST_CHAINS // 2], both.get(_EVERY_CHAIN, 0))
        both = {_EVERY_CHAIN: moment} | {c: serial for c, serial in both.items() if serial > moment}
    return both


def new_release(heard: Heard) -> tuple[Chain, Heard]:
    """The chain of a release that knows of these, and what whoever acquires it has heard."""
    chain = next((c for c, serial in heard.items() if c.last == serial), None) or Chain()
    chain.last = next(_serials)
    return chain, {**heard, chain: chain.last}


class Progress(NamedTuple):
    """How far a lane was known to have come at a release."""

    serial: int
    whole: int
    """The last step of which every warp's part was known."""
    step: int
    warps: int
    """Those whose parts were known up to `step`."""


class Releases:
    """The releases that tell of one lane."""

    __slots__ = ("_chains", "last_step")

    def __init__(self) -> None:
        self._chains: dict[Chain, list[Progress]] = {}
        self.last_step = 0

    def add(self, chain: Chain, whole: int, step: int, warps: int) -> None:
        progress = Progress(chain.last, whole, step, warps)
        for each in chain, _EVERY_CHAIN:
            earlier = self._chains.setdefault(each, [])
            if not earlier or earlier[-1][1:] != progress[1:]:
                earlier.append(progress)
        self.last_step = max(self.last_step, step)

    def proof(self, step: int, warps: int, heard: Heard) -> Heard | None:
        """One release among those heard of that tells of these warps' parts of a step."""
        for chain in heard if len(heard) < len(self._chains) else self._chains:
            told = self._chains.get(chain, ())
            index = bisect_right(told, heard.get(chain, 0), key=lambda progress: progress.serial)
            for last in told[max(0, index - 1) : index]:
                if last.whole >= step or (last.step >= step and not warps & ~last.warps):
                    return {chain: last.serial}
        return None

    def parts(self, step: int, heard: Heard) -> int:
        """The warps whose part of a step is over, for one who has heard of these: -1 for all."""
        parts = 0
        for chain in heard if len(heard) < len(self._chains) else self._chains:
            told = self._chains.get(chain, ())
            index = bisect_right(told, heard.get(chain, 0), key=lambda progress: progress.serial)
            while index and (progress := told[index - 1]).step >= step:
                if progress.whole >= step:
                    return -1
                parts, index = parts | progress.warps, index - 1
        return parts


class Flags:
    """What an acquiring atomic hears of, at each address of some arrays.

    Every atomic keeps what the ones before it have released there. `scope` is None for the whole
    GPU, and else the program that alone can hear it.
    """

    def __init__(self) -> None:
        self._at: dict[tuple[object, int], Heard] = {}
        self._anywhere: dict[object, Heard] = {}
        self._everywhere: dict[object, Heard] = {}

    def release(self, scope: object, addresses: list[int] | None, heard: Heard) -> Chain:
        """With no `addresses`, they were too many to tell apart."""
        if addresses is None:
            chain, heard = new_release(joined(self._everywhere.get(scope, NOTHING), heard))
            self._everywhere[scope] = heard
        else:
            if len(addresses) == 1:
                heard = joined(self._at.get((scope, addresses[0]), NOTHING), heard)
            chain, heard = new_release(heard)
            for address in addresses:
                self._at[scope, address] = joined(heard, self._at.get((scope, address), NOTHING))
        self._anywhere[scope] = joined(self._anywhere.get(scope, NOTHING), heard)
        return chain

    def acquire(self, scope: object, addresses: list[int] | None) -> Heard:
        if addresses is None:
            return self._anywhere.get(scope, NOTHING)
        told = (self._at.get((scope, address), NOTHING) for address in addresses)
        return reduce(joined, told, self._everywhere.get(scope, NOTHING))
