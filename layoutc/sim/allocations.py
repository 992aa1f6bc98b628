"""The bytes that one allocation op gives, and the races on them."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from layoutc.dialects import ttg, ttng
from layoutc.ir import Op
from layoutc.sim.clocks import Access, Event
from layoutc.sim.faults import Actor, Fault, Unwritten
from layoutc.sim.warps import Warps, blamed, first_unordered, lacking_barrier

if TYPE_CHECKING:
    from layoutc.sim.buffers import View


class _Record(NamedTuple):
    event: Event
    is_write: bool
    by_threads: bool
    view: View
    covered: int
    """One bit for each byte."""


class Memory:
    """What one allocation op gives. Each time the op runs it gives the same bytes, undefined.

    Triton hands them out again once the buffer is dead. `offset` is where they lie, if it has said.
    """

    def __init__(self, op: Op, size: int, offset: int | None, warps: Warps | None) -> None:
        self.op, self.offset, self._warps = op, offset, warps
        self.data = np.full(-(-size // 8) * 8, 0xFF, np.uint8)
        self.written = 0
        self.spoiled: dict[int, Unwritten] = {}
        """The unwritten data that was stored here, by the bytes that it covers."""
        self.freed_by: Actor | None = None
        self._records: dict[tuple[object, ...], _Record] = {}
        self._neighbours: list[tuple[Memory, int]] = []
        """Those that have some of the same bytes, each with the distance from its start to ours."""

    def __str__(self) -> str:
        return f"buffer %{self.op.results[0].name or '?'}"

    def find_neighbours(self, others: Iterable[Memory]) -> None:
        for other in others:
            if self.offset is None or other.offset is None or other.op.name != self.op.name:
                continue
            if -len(self.data) < (distance := self.offset - other.offset) < len(other.data):
                self._neighbours.append((other, distance))
                other._neighbours.append((self, -distance))

    def touch(
        self,
        view: View,
        covered: int,
        access: Access,
        is_write: bool,
        is_same: Callable[[], bool] = bool,
    ) -> None:
        """Checks an access against every earlier one that is still the latest of its kind.

        `is_same` says whether a write leaves the bytes as they are.
        """
        if self.freed_by:
            raise Fault(
                "use-after-free", f"{view} is used after it was freed", (self.freed_by, "freed by")
            )
        if covered.bit_length() > len(self.data):
            raise Fault("out-of-bounds", f"{view} reaches past the end of its allocation")
        now, clock = _Record(access.event, is_write, access.by_threads, view, covered), access.clock
        for earlier in self._records.values():
            is_rival = (is_write or earlier.is_write) and earlier.event is not access.event
            if not is_rival or not earlier.covered & covered:
                continue
            if not clock.covers(earlier.event):
                are_stores = earlier.is_write and earlier.by_threads and access.by_threads
                if not (are_stores and is_same()):
                    self._check_order(earlier, now, access, 0)
            if earlier.by_threads and not access.by_threads:
                _check_fence(earlier, now, access)
        for other, distance in self._neighbours:
            for earlier in other._unordered(access, is_write):
                if earlier.covered & _shifted(covered, distance):
                    self._check_order(earlier, now, access, distance)
        part = view.base, view.type, view.origin, view.choice and access.event.actor.op
        self._records[access.event.lane, is_write, part] = now

    def _unordered(self, access: Access, is_write: bool) -> list[_Record]:
        rivals = (record for record in self._records.values() if is_write or record.is_write)
        return [record for record in rivals if not access.clock.covers(record.event)]

    def _check_order(self, earlier: _Record, now: _Record, access: Access, distance: int) -> None:
        event, their_warp, my_warp = earlier.event, None, None
        ops = event.actor.op, now.event.actor.op
        overlap = self._warps and self._warps.overlap(*ops, earlier.view, now.view, distance)
        if overlap:
            elements, theirs, mine = overlap
            if not (found := first_unordered(event, theirs, access, mine)):
                return
            element, their_warp, my_warp = int(elements[found[0]]), *found[1:]
        elif access.clock.knows(event):
            return
        else:
            shared = _shifted(earlier.covered, -distance) & now.covered
            start = (shared & -shared).bit_length() - 1
            element = int(np.abs(now.view.byte_offsets() - start).argmin())
        element = now.view.choice.elements[element] if now.view.choice else element
        index = ", ".join(map(str, np.unravel_index(element, now.view.type.shape)))
        place = f"{now.view}, element [{index}]"
        if earlier.view.memory is not self:
            place += f", which Triton has placed in the bytes of {earlier.view.memory}"
        message = f"nothing orders this {_noun(now)} with another {_noun(earlier)}"
        note = blamed(event, their_warp), f"the {_noun(earlier)} is"
        fault = Fault("race", f"race on {place}: {message}{lacking_barrier(event, access)}", note)
        event.lane.program.on_race(fault, blamed(now.event, my_warp))

    def unfinished(self, access: Access) -> list[Event]:
        """The accesses that may still be going on when this one happens."""
        events = (record.event for record in self._records.values())
        return [event for event in events if not access.clock.knows(event)]

    def free(self, access: Access) -> None:
        for event in self.unfinished(access)[:1]:
            fault = Fault("race", f"race on {self}: it is freed while in use", _use(event))
            event.lane.program.on_race(fault, access.event.actor)
        self.freed_by = access.event.actor


def use_scratch(buffers: Iterable[Memory], scratch: range, access: Access) -> None:
    """An op's own use of shared memory may begin before work in flight is done with a dead buffer."""
    for memory in buffers:
        if memory.offset is None or not isinstance(memory.op, ttg.LocalAlloc):
            continue
        if scratch.start >= memory.offset + len(memory.data) or scratch.stop <= memory.offset:
            continue
        covered = _shifted((1 << len(scratch)) - 1, scratch.start - memory.offset)
        for record in memory._unordered(access, is_write=True):
            event, clock = record.event, access.clock
            is_dot = isinstance(event.actor.op, ttng.WarpGroupDot)
            if record.covered & covered and (is_dot or not clock.knows(event)):
                message = (
                    f"race on {memory}: Triton lends its bytes to this op while they are in use"
                )
                event.lane.program.on_race(Fault("race", message, _use(event)), access.event.actor)


def _shifted(bits: int, distance: int) -> int:
    return bits << distance if distance >= 0 else bits >> -distance


def _noun(record: _Record) -> str:
    return "write" if record.is_write else "read"


def _use(event: Event) -> tuple[Actor, str]:
    return event.actor, "the use is"


def _check_fence(earlier: _Record, now: _Record, access: Access) -> None:
    event, clock = earlier.event, access.clock
    if now.view.type.in_tensor_memory or _is_left_to_triton(event.actor, now.event.actor):
        return
    if clock.knows(event) and clock.fenced.get(event.lane, 0) < event.step:
        message = (
            f"missing proxy fence on {now.view}: no fence_async_shared lies between an access by "
            f"threads and this asynchronous {_noun(now)}"
        )
        fault = Fault("missing-fence", message, (event.actor, f"the {_noun(earlier)} is"))
        event.lane.program.on_race(fault, now.event.actor)


def _is_left_to_triton(earlier: Actor, later: Actor) -> bool:
    """The proxy fences that TTGIR does not show, all of them within one partition.

    Triton fences a TMA load on the way to LLVM, and a synchronous MMA that reads a `local_alloc`
    after layoutc has run. It puts none between its own `cp.async` and an MMA.
    """
    if earlier.partition != later.partition:
        return False
    if isinstance(earlier.op, ttg.LocalAlloc) and not getattr(later.op, "is_async", True):
        return True
    return isinstance(later.op, ttng.TmaLoad | ttng.TmaGather) or isinstance(
        earlier.op, ttg.AsyncCopy
    )
