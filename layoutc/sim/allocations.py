"""The bytes that one allocation op gives, and the races on them."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from layoutc.dialects import ttg, ttng
from layoutc.ir import Op
from layoutc.sim.clocks import Access, Event
from layoutc.sim.faults import Actor, Fault, Unwritten

if TYPE_CHECKING:
    from layoutc.sim.buffers import View


class _Record(NamedTuple):
    event: Event
    is_write: bool
    by_threads: bool


class Memory:
    """What one allocation op gives. Each time the op runs it gives the same bytes, undefined."""

    def __init__(self, op: Op, size: int) -> None:
        self.op = op
        self.data = np.full(-(-size // 8) * 8, 0xFF, np.uint8)
        self.written = 0
        self.spoiled: dict[int, Unwritten] = {}
        """The unwritten data that was stored here, by the bytes that it covers."""
        self.freed_by: Actor | None = None
        self._records: dict[tuple[object, ...], tuple[int, _Record]] = {}

    def __str__(self) -> str:
        return f"buffer %{self.op.results[0].name or '?'}"

    def touch(self, view: View, covered: int, access: Access, is_write: bool) -> None:
        """Checks an access against every earlier one that is still the latest of its kind."""
        if self.freed_by:
            raise Fault(
                "use-after-free", f"{view} is used after it was freed", (self.freed_by, "freed by")
            )
        if covered.bit_length() > len(self.data):
            raise Fault("out-of-bounds", f"{view} reaches past the end of its allocation")
        for other, record in self._records.values():
            if (
                (is_write or record.is_write)
                and other & covered
                and record.event is not access.event
            ):
                _check_order(view, record, access, is_write)
        key = access.event.lane, is_write, view.base, view.type, view.origin
        self._records[key] = covered, _Record(access.event, is_write, access.by_threads)

    def unfinished(self, access: Access) -> Event | None:
        """An access that may still be going on when this one happens."""
        events = (record.event for _, record in self._records.values())
        return next((event for event in events if not access.clock.knows(event)), None)

    def free(self, access: Access) -> None:
        if event := self.unfinished(access):
            use = event.actor, "the use is"
            raise Fault("race", f"race on {self}: it is freed while in use", use)
        self.freed_by = access.event.actor


def _check_order(view: View, earlier: _Record, access: Access, is_write: bool) -> None:
    event = earlier.event
    other = (event.actor, f"the {'write' if earlier.is_write else 'read'} is")
    mine = "write" if is_write else "read"
    if not access.clock.knows(event):
        theirs = "write" if earlier.is_write else "read"
        raise Fault(
            "race", f"race on {view}: nothing orders this {mine} with another {theirs}", other
        )
    if access.by_threads or not earlier.by_threads or view.type.in_tensor_memory:
        return
    if _is_left_to_triton(event.actor, access.event.actor):
        return
    if access.clock.fenced.get(event.lane, 0) < event.step:
        raise Fault(
            "missing-fence",
            f"missing proxy fence on {view}: no fence_async_shared lies between an access by "
            f"threads and this asynchronous {mine}",
            other,
        )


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
