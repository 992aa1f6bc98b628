"""mbarriers, with their phases and byte counts.

A wait sees only a phase's parity. It is therefore right only if it cannot run a lap early or two
phases late in *any* schedule, and that is what is checked, from the clocks.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import zip_longest

from layoutc.sim.clocks import Clock, Event, Lane
from layoutc.sim.faults import Actor, Fault


class Barrier:
    """In a cluster it stands for the barriers of all blocks. Only their bytes can differ."""

    def __init__(self, name: str, count: int, created: Event, copies: Lane) -> None:
        self.name, self.count, self.created = name, count, created
        self.pending, self.phase = count, 0
        self.bytes: list[int] = []
        """What each block's still expects."""
        self.copies = copies
        """The lane of the TMA copies that report here."""
        self.in_flight: list[Event] = []
        """Asynchronous work that has yet to signal."""
        self._gathered = Clock()
        self._completed = Clock()
        self._signals: list[list[Event]] = [[], [], []]
        """What made up the phase before the last, the last, and the current one."""
        self._waits: dict[Lane, Event] = {}
        """Those that the last completed phase let through."""

    def lets_through(self, parity: int) -> bool:
        return self.phase & 1 != parity & 1

    def observe(self, event: Event, clock: Clock) -> None:
        """A wait that `lets_through` has passed."""
        if missing := _first_unknown(self._signals[0], clock):
            raise Fault(
                "phase",
                f"early phase on {self.name}: this wait for phase {self.phase - 1} could also run "
                f"before phase {self.phase - 2} completes, and would then pass a lap early",
                (missing.actor, "it is not ordered after"),
            )
        self._waits[event.lane] = event
        clock.join(self._completed)

    def check_in_phase(self, clock: Clock, actor: Actor) -> None:
        """A signal must not be able to count toward the phase before the one that it is meant for."""
        if missing := _first_unknown(self._signals[1], clock):
            raise Fault(
                "phase",
                f"early phase on {self.name}: a signal for phase {self.phase} is not ordered "
                f"after the completion of phase {self.phase - 1}",
                (actor, "the signal is"),
                (missing.actor, "it is not ordered after"),
            )

    def signal(
        self, event: Event, clock: Clock, arrivals: int = 0, bytes_: Sequence[int] = ()
    ) -> None:
        if arrivals > self.pending:
            message = (
                f"{self.name} gets {arrivals} arrival(s) while it waits for only {self.pending}"
            )
            raise Fault("phase", message, (event.actor, "the arrival is"))
        self.pending -= arrivals
        self.bytes = [*map(sum, zip_longest(self.bytes, bytes_, fillvalue=0))]
        self._gathered.join(clock)
        self._gathered.learn(event.lane, event.step)
        self._signals[2].append(event)
        if self.pending == 0 and not any(self.bytes):
            self._complete(event)

    def _complete(self, last: Event) -> None:
        if copy := next((event for event in self.in_flight if event.lane is self.copies), None):
            raise Fault(
                "phase",
                f"early phase on {self.name}: phase {self.phase} completes while a copy that "
                "reports to it is still in flight, so too few bytes were expected",
                (copy.actor, "the copy is"),
            )
        if late := _first_unknown(list(self._waits.values()), self._gathered):
            raise Fault(
                "phase",
                f"missed phase on {self.name}: phase {self.phase} can complete before a wait for "
                f"phase {self.phase - 1} has run, which would then miss its turn",
                (late.actor, "the wait is"),
                (last.actor, "the phase is completed by"),
            )
        self._completed, self._gathered = self._gathered, Clock()
        self._signals = [*self._signals[1:], []]
        self._waits = {}
        self.phase += 1
        self.pending = self.count

    def unfinished(self, clock: Clock) -> list[Event]:
        """The uses of the barrier that may still be going on."""
        uses = [*self._signals[1], *self._signals[2], *self._waits.values(), *self.in_flight]
        return [use for use in uses if not clock.knows(use)]

    def describe(self) -> str:
        missing = [f"{self.pending} of {self.count} arrival(s)"] * (self.pending > 0)
        lacking, surplus = max([0, *self.bytes]), -min([0, *self.bytes])
        missing += [f"{lacking} bytes"] * (lacking > 0)
        extra = f", and has {surplus} bytes more than expected" * (surplus > 0)
        return f"its phase {self.phase} lacks {' and '.join(missing) or 'nothing'}{extra}"


def _first_unknown(events: list[Event], clock: Clock) -> Event | None:
    return next((event for event in events if not clock.knows(event)), None)
