"""Keeps a shadow for each set of arrays that overlap, and puts the races on them into words."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from layoutc.sim.clocks import Access
from layoutc.sim.faults import Fault
from layoutc.sim.footprints import Footprint
from layoutc.sim.histories import Kind, Race
from layoutc.sim.numbers import Array
from layoutc.sim.patterns import Pattern
from layoutc.sim.releases import Flags
from layoutc.sim.shadow import Shadow
from layoutc.sim.warps import Warps, blamed, lacking_barrier

if TYPE_CHECKING:
    from layoutc.sim.global_memory import Region


@dataclass(eq=False)
class Aliases:
    """Arrays that overlap, by the host's addresses."""

    start: int
    end: int
    may_be_read: bool = True
    may_be_written: bool = True
    """Reads are remembered only then."""
    may_be_polled: bool = True
    """Releases are remembered only then."""
    shadow: Shadow | None = None
    flags: Flags = field(default_factory=Flags)
    successor: Aliases | None = None

    def merged(self) -> Aliases:
        """Itself, unless an array that came later has made it part of a larger set."""
        return self.successor.merged() if self.successor else self


class RaceFinder:
    def __init__(self) -> None:
        self._sets: list[Aliases] = []
        self._warps: Warps | None = None
        self._has_flags = False

    def add(self, start: int, length: int) -> Aliases:
        """An array that comes during a launch was reached through a table, so it may be anything."""
        end = start + length
        overlapping = [each for each in self._sets if start < each.end and each.start < end]
        if len(overlapping) == 1 and overlapping[0].start <= start and end <= overlapping[0].end:
            return overlapping[0]
        starts, ends = (each.start for each in overlapping), (each.end for each in overlapping)
        whole = Aliases(min([start, *starts]), max([end, *ends]))
        for each in overlapping:
            each.successor = whole
        self._sets = [each for each in self._sets if not each.successor] + [whole]
        return whole

    def begin_launch(
        self,
        warps: Warps | None,
        read: set[Aliases] | None,
        written: set[Aliases] | None,
        polled: set[Aliases] | None,
    ) -> None:
        """All that came before is over. None stands for all arrays."""
        self._warps, self._has_flags = warps, polled is None or bool(polled)
        for each in self._sets:
            each.shadow, each.flags = None, Flags()
            each.may_be_read = read is None or each in read
            each.may_be_written = written is None or each in written
            each.may_be_polled = polled is None or each in polled

    def record(
        self,
        region: Region,
        offset: int,
        pattern: Pattern,
        size: int,
        kind: Kind,
        access: Access,
        change: tuple[Array, Array] | None = None,
    ) -> None:
        """`change` has the bits before and after a store."""
        aliases, op = region.aliases.merged(), access.event.actor.op
        aliases.may_be_written = True
        aliases.shadow = aliases.shadow or Shadow(
            aliases.end - aliases.start, aliases.may_be_read, self._has_flags
        )
        holders = self._warps.in_global_memory(op) if self._warps else None
        shift = region.address - aliases.start
        now = Footprint(access.event, offset + shift, pattern, holders, access.enabled)
        is_store = change is not None and kind is Kind.WRITE
        race = aliases.shadow.record(now, kind, access, size, change if is_store else None)
        if not race and change and is_store and holders is not None and pattern.has_repeats:
            race = _race_within(now, change[1])
        if race:
            element = region.element(race.offset - shift, size)
            _report(f"'{region.name}' in global memory, element {element}", race, kind, access)


def _race_within(store: Footprint, bits: Array) -> Race | None:
    """Two warps that store different values to one place, in one op."""
    warps = store.warps()
    assert warps is not None
    bits = bits.reshape(len(warps), -1)
    order = np.lexsort((bits[:, 0], store.pattern.offsets))
    offsets, values, warps = store.offsets()[order], bits[order, 0], warps[order]
    starts = np.flatnonzero(np.diff(offsets, prepend=offsets[0] - 1))
    ends = np.append(starts[1:], len(offsets))
    present = np.bitwise_or.reduceat(warps, starts)
    clashes = (values[starts] != values[ends - 1]) & (present & present - 1 != 0)
    if not clashes.any():
        return None
    start, end = starts[clashes][0], ends[clashes][0]
    writers = sorted({*zip(warps[start:end].tolist(), values[start:end].tolist(), strict=True)})
    pairs = ((a, b) for a, x in writers for b, y in writers if a != b and x != y)
    theirs, mine = (mask.bit_length() - 1 for mask in next(pairs))
    return Race(store, Kind.WRITE, int(offsets[start]), theirs, mine)


def _report(place: str, race: Race, kind: Kind, access: Access) -> None:
    earlier, event = race.earlier.event, access.event
    if earlier is event:
        message = "two warps write different values to it"
    else:
        article = "an" if race.kind >= Kind.POLL else "a"
        message = f"nothing orders this {kind} with {article} {race.kind}"
        message += lacking_barrier(earlier, access) if race.my_warp is not None else ""
    note = blamed(earlier, race.their_warp), f"the {race.kind} is"
    fault = Fault("race", f"race on {place}: {message}", note)
    event.lane.program.on_race(fault, blamed(event, race.my_warp))
