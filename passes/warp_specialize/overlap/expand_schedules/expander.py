"""Checks the schedules of one scope, and carries them out."""

from __future__ import annotations

from dataclasses import dataclass

from layoutc.analysis.pipelining.rings import Rings
from layoutc.analysis.pipelining.running_sums import running_sums
from layoutc.analysis.pipelining.trip import Trip, loop_of
from layoutc.dialects import arith, lc, scf, ttg
from layoutc.dialects.loop_schedule import (
    STAGE,
    SYNCHRONOUS,
    TAKES_TURNS,
    UNROLLED,
    Place,
    Places,
    forget_places,
    places_in,
)
from layoutc.ir import Block, Builder, Op
from layoutc.ir.types import I1
from layoutc.rewrite.carried_values import State, thread
from layoutc.rewrite.expand_schedule import expand, guard_against_few_trips, reorder
from layoutc.rewrite.fusion import keep_fused_after
from layoutc.rewrite.unroll import unroll_twice

from ...kernel import Kernel
from ..limits import is_one_burst, why_one_stage
from ..schedule_loops.scheduler import costs_in, gets_a_schedule
from .dot_waits import Need, let_dots_run_on, wait_for_dots
from .ping_pong import Rhythm, Turn, turns_for


@dataclass
class _Scheduled:
    trip: Trip
    loop: scf.For
    places: Places
    is_unrolled: bool
    asks_for_turns: bool

    @property
    def late(self) -> list[Op]:
        """If all that comes a trip late is the release of slots, those releases. They need no prologue."""
        late = [op for op, place in self.places.items() if place.stage]
        releases = self.trip.slots.values()
        is_plain = all(op in releases and self.places[op].stage == 1 for op in late)
        return sorted(late, key=self.places.__getitem__) if is_plain else []

    @property
    def stages(self) -> int:
        return 1 if self.late else 1 + max(place.stage for place in self.places.values())

    @property
    def rhythm(self) -> Rhythm:
        trip, places = self.trip, self.places
        ops = enumerate([*trip.dots, *trip.slots, *trip.slots.values()])
        beats = sorted((places[op].order, index, places[op].stage) for index, op in ops)
        return Rhythm(self.stages, [(index, stage) for _, index, stage in beats])


def expand_all(kernel: Kernel, scope: ttg.WarpSpecialize) -> None:
    """All are checked first, since the rings are known only from the loops as they were."""
    rings = Rings(scope)
    blocks = dict.fromkeys(op.block for op in scope.walk() if STAGE in op.attributes and op.block)
    found = [each for block in blocks if (each := _read(kernel, block, rings))]
    asking = [
        each for each in found if each.asks_for_turns and is_one_burst(each.trip, each.places)
    ]
    turns = turns_for(kernel, scope, {each.loop: each.rhythm for each in asking})
    for each in found:  # Outer blocks first, since expanding a loop adds ops around it.
        _expand(kernel, each, turns.get(each.loop))
    for op in scope.walk():
        for unheeded in SYNCHRONOUS, TAKES_TURNS, UNROLLED:
            op.attributes.pop(unheeded, None)


def _read(kernel: Kernel, block: Block, rings: Rings) -> _Scheduled | None:
    places, loop = places_in(block), loop_of(block)
    forget_places(block)
    is_body = loop is not None and loop.body is block
    is_unrolled, asks_for_turns = (
        bool(loop and is_body and loop.attributes.pop(key, None)) for key in (UNROLLED, TAKES_TURNS)
    )
    reason = "its ops are not those of a loop with MMAs that has yet to be expanded"
    if loop and gets_a_schedule(block):
        found = _Scheduled(
            Trip(block, rings, is_unrolled), loop, places, is_unrolled, asks_for_turns
        )
        if not (reason := _fault_of(found) or ""):
            return found
    kernel.remarks.declined(next(iter(places)), f"did not follow the schedule: {reason}")
    return None


def _fault_of(scheduled: _Scheduled) -> str | None:
    trip, places = scheduled.trip, scheduled.places
    if set(places) != set(trip.ops) or len({p.order for p in places.values()}) < len(places):
        return "each op needs a stage, and an order of its own"
    for first, second, edge in trip.graph.edges(data=True):
        distance = edge["distance"]
        if places[first] >= Place(places[second].stage + distance, places[second].order):
            trips = f" of {distance} trip(s) before" * bool(distance)
            return f"'{second.name}' must come after the '{first.name}'{trips}"
    return why_one_stage(trip) if scheduled.stages > 1 or scheduled.is_unrolled else None


def _expand(kernel: Kernel, scheduled: _Scheduled, turn: Turn | None) -> None:
    trip, places, late = scheduled.trip, scheduled.places, scheduled.late
    synchronous = [dot for dot in trip.dots if dot.attributes.pop(SYNCHRONOUS, None)]
    if scheduled.stages == 1:
        reorder(trip.block, places)
        loop, block, copies = scheduled.loop, trip.block, {op: op for op in trip.ops}
    else:
        loop, copies = expand(scheduled.loop, places)
        block = loop.body
        keep_fused_after(loop)
    followers = {copies[dot]: copies[dot].next or block.terminator for dot in synchronous}
    if turn:
        turn.take(block)
    needs = [
        Need(copies[dot], copies[op], edge["distance"] + places[op].stage - places[dot].stage)
        for dot, op, edge in trip.graph.edges(data=True)
        if edge["awaits"]
    ]
    needs += [Need(dot, follower, 0) for dot, follower in followers.items()]
    running = {copies[dot] for dot in trip.running}
    sums = [each for each in running_sums(loop, block) if running.issuperset(each.dots)]
    held = {
        copies[wait]: None if places[release].stage > places[wait].stage else copies[release]
        for wait, release in trip.slots.items()
    }
    runs_on = let_dots_run_on(block, needs, sums, held, costs_in(kernel, block))
    if runs_on or late or scheduled.is_unrolled:
        # ptxas makes every dot synchronous if the wait after the loop can be reached without a trip.
        guard_against_few_trips(loop)
    after = Builder.after(loop)
    if runs_on:
        wait_for_dots(after, [loop.results[each.index] for each in sums], 0)
    if late:
        _release_late(loop, late, after)
    if scheduled.is_unrolled:
        unroll_twice(loop)


def _release_late(loop: scf.For, releases: list[Op], after: Builder) -> None:
    """Each trip frees the slots of the one before, and the last trip's are freed after the loop."""
    assert loop.block is not None

    def visit(op: Op, state: State[str]) -> None:
        assert isinstance(op, lc.Release)
        op.predicate = state["holding"]
        if op is releases[-1]:
            state["holding"] = arith.constant(Builder.after(op), True, I1)

    nothing = arith.constant(Builder.before(loop), False, I1)
    assigns = {release: ["holding"] for release in releases}
    holding = thread(loop.block, {"holding": nothing}, assigns, visit)["holding"]
    # Dots in a branch may not have run in any trip.
    predicate = None if releases[0].block is loop.body else holding
    for release in releases:
        assert isinstance(release, lc.Release)
        after.add(lc.Release, channel=release.channel, when=release.when, predicate=predicate)
