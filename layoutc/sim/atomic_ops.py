"""Atomics: what they compute, and what their order and scope let programs tell each other."""

from __future__ import annotations

from collections.abc import Callable
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from layoutc.dialects import tt
from layoutc.sim.clocks import ALL_WARPS, Access
from layoutc.sim.global_ops import Selection, select, selection_of
from layoutc.sim.histories import Kind
from layoutc.sim.interpreter import handles
from layoutc.sim.machine import Partition, Steps
from layoutc.sim.numbers import Array, bits_of, dtype_of
from layoutc.sim.releases import Flags, Releases, joined
from layoutc.sim.turns import PAUSE, STALL, Spin

_MOST_FLAGS = 32
"""An atomic on more elements is taken to release to, and acquire from, all of its array."""


def _unsigned(function: Callable[..., Array]) -> Callable[..., Array]:
    return lambda old, new: function(bits_of(old), bits_of(new)).view(old.dtype)


UPDATES: dict[str, Callable[..., Array]] = {
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "add": np.add,
    "fadd": np.add,
    "max": np.maximum,
    "min": np.minimum,
    "umax": _unsigned(np.maximum),
    "umin": _unsigned(np.minimum),
    "exch": lambda old, new: new,
}


def _swap(old: Array, expected: Array, new: Array) -> Array:
    return np.where(bits_of(old) == bits_of(expected), new, old)


def update(
    partition: Partition,
    pointers: Array,
    combine: Callable[..., Array],
    access: Access | None,
    *operands: Array,
) -> Array:
    """Applies `combine(old, *operands)` at each pointer, in rounds if some are the same."""
    memory, dtype = partition.machine.memory, operands[0].dtype
    old = memory.load(pointers, dtype, access, kind=Kind.UPDATE)[:, 0]
    if not any(piece.pattern.has_repeats for piece in memory.split(pointers, dtype.itemsize)):
        memory.store(pointers, combine(old, *operands), None)
        return old
    places, first, which = np.unique(pointers, return_index=True, return_inverse=True)
    order, held = np.argsort(which, kind="stable"), old[first]
    rounds = np.arange(len(order)) - np.searchsorted(which[order], which[order])
    by_round = order[np.argsort(rounds, kind="stable")]
    for now in np.split(by_round, np.cumsum(np.bincount(rounds))[:-1]):
        old[now] = held[which[now]]
        held[which[now]] = combine(old[now], *(operand[now] for operand in operands))
    memory.store(places, held, None)
    return old


class Ordering(NamedTuple):
    """The order and the scope of an atomic, in PTX's words, and who runs it."""

    partition: Partition
    order: str
    scope: str

    def kind(self, writes: bool) -> Kind:
        if self.scope == "cta":
            return Kind.NARROW_UPDATE if writes else Kind.NARROW_POLL
        return Kind.UPDATE if writes else Kind.POLL

    def acquire(self, selection: Selection, is_observed: bool) -> None:
        """A program that never looks at a flag cannot know whom it has synchronized with."""
        partition, clock = self.partition, self.partition.clock
        if self.order not in ("acquire", "acq_rel") or not (is_observed or partition.polls):
            return
        for flags, addresses in self._flags(selection):
            for audience in self._audiences():
                clock.overheard = joined(clock.overheard, flags.acquire(audience, addresses))
            clock.hearers |= self._warps(selection)
        if not partition.lane.team or clock.hearers == (1 << partition.warps) - 1:
            clock.share()

    def release(self, selection: Selection) -> None:
        partition = self.partition
        clock = partition.clock if self.order in ("release", "acq_rel") else partition.at_fence
        if clock is None:
            return
        for (flags, addresses), audience in product(self._flags(selection), self._audiences()):
            warps = self._warps(selection)
            chain = flags.release(audience, addresses, clock.heard_by(warps))
            for lane, step in clock.known.items():
                lane.releases = lane.releases or Releases()
                is_own = lane.owner is partition.lane
                if not lane.team or (is_own and warps == (1 << partition.warps) - 1):
                    lane.releases.add(chain, step, step, ALL_WARPS)
                elif is_own:
                    lane.releases.add(chain, clock.met.get(lane, 0), step, lane.teams_of(warps))
                else:
                    lane.releases.add(chain, clock.met.get(lane, 0), step, lane.team_of(0))

    def _audiences(self) -> list[object]:
        """None is the whole GPU, and any scope takes in the program itself."""
        machine = self.partition.machine
        own: list[object] = [machine.identity] * machine.kernel.has_narrow_scopes
        return own if self.scope == "cta" else [None, *own]

    def _warps(self, selection: Selection) -> int:
        warps = self.partition.machine.kernel.warps
        holders = warps.in_global_memory(self.partition.op) if warps else None
        if holders is None:
            return (1 << self.partition.warps) - 1
        return int(np.bitwise_or.reduce(selection.of(holders)) if holders.ndim else holders)

    def _flags(self, selection: Selection) -> list[tuple[Flags, list[int] | None]]:
        """Those that somebody may acquire, each with the addresses in it, unless they are many."""
        machine = self.partition.machine
        if not machine.kernel.polls:
            return []
        found = []
        for region, _, offset, pattern in machine.memory.split(selection.pointers, 1):
            if (aliases := region.aliases.merged()).may_be_polled:
                is_few = len(pattern.distinct) <= _MOST_FLAGS
                addresses = (pattern.distinct + (region.address + offset)).tolist()
                found.append((aliases.flags, addresses if is_few else None))
        return found


def _only_reads(op: tt.Atomic, operands: list[Array], old: Array) -> Array:
    """Adding 0 is the usual way to write an atomic load, and Triton may compile it as one."""
    if isinstance(op, tt.AtomicRmw):
        is_load = op.kind in ("add", "fadd", "or") and op.result.uses and not operands[0].any()
        return np.full(len(old), bool(is_load))
    return bits_of(old) != bits_of(operands[0])


def _narrowed(selection: Selection, chosen: Array) -> Selection:
    if np.count_nonzero(chosen) == len(chosen):
        return selection
    return select(selection.spread(selection.pointers), selection.spread(chosen))


@handles(tt.AtomicRmw, tt.AtomicCas)
def _atomic(partition: Partition, op: tt.AtomicRmw | tt.AtomicCas) -> Steps:
    """Others get their turn before a signal and after a look, so that a missing wait shows."""
    machine, is_observed = partition.machine, bool(op.result.uses)
    if machine.kernel.polls and not is_observed:
        yield PAUSE
    is_swap = isinstance(op, tt.AtomicCas)
    selection = selection_of(partition, op.pointer, getattr(op, "mask", None))
    operands = [selection.of(partition[value]) for value in op.operands[1 : 2 + is_swap]]
    combine = _swap if isinstance(op, tt.AtomicCas) else UPDATES[op.kind]
    changes = machine.memory.changes
    old = update(partition, selection.pointers, combine, None, *operands)
    has_written = machine.memory.changes != changes
    ordering, access = Ordering(partition, op.ordering, op.scope), partition.access()
    ordering.acquire(selection, is_observed)
    reads = _only_reads(op, operands, old)
    for writes, chosen in (False, reads), (True, ~reads):
        if np.count_nonzero(chosen):
            part = _narrowed(selection, chosen)
            machine.memory.load(
                part.pointers, old.dtype, part.made_by(access), 1, ordering.kind(writes)
            )
    ordering.release(_narrowed(selection, ~reads) if is_swap else selection)
    if is_observed:
        partition.note_poll(selection.pointers, old, has_written)
    return [selection.spread(old)]


def load_atomically(
    ordering: Ordering, selection: Selection, dtype: np.dtype[Any], acquires: bool = True
) -> Array:
    partition = ordering.partition
    if acquires:
        ordering.acquire(selection, is_observed=True)
    access, kind = selection.made_by(partition.access()), ordering.kind(writes=False)
    values = partition.machine.memory.load(selection.pointers, dtype, access, 1, kind)[:, 0]
    partition.note_poll(selection.pointers, values)
    return selection.spread(values)


def store_atomically(ordering: Ordering, selection: Selection, values: Array) -> None:
    partition = ordering.partition
    access, kind = selection.made_by(partition.access()), ordering.kind(writes=True)
    partition.machine.memory.store(selection.pointers, selection.of(values), access, kind)
    ordering.release(selection)


@handles(tt.AtomicLoad)
def _load(partition: Partition, op: tt.AtomicLoad) -> list[Array]:
    selection = selection_of(partition, op.pointer, op.mask)
    ordering = Ordering(partition, op.ordering, op.scope)
    return [load_atomically(ordering, selection, dtype_of(op.result.type))]


@handles(tt.AtomicStore)
def _store(partition: Partition, op: tt.AtomicStore) -> Steps:
    if partition.machine.kernel.polls:
        yield PAUSE
    selection = selection_of(partition, op.pointer, op.mask)
    store_atomically(Ordering(partition, op.ordering, op.scope), selection, partition[op.value])
    return []


@handles(tt.AtomicPoll)
def _poll(partition: Partition, op: tt.AtomicPoll) -> Steps:
    """The time runs out once all the others have had a turn, and nothing has changed."""
    ordering, memory = Ordering(partition, op.ordering, op.scope), partition.machine.memory
    pointers, expected = partition[op.pointer], np.asarray(partition[op.expected])
    matched, changes = np.zeros(expected.shape, bool), None
    while True:
        waiting = select(pointers, ~matched)
        seen = waiting.spread(memory.load(waiting.pointers, expected.dtype, None)[:, 0])
        arrived = ~matched & (seen == expected)
        ordering.acquire(select(pointers, arrived), is_observed=True)
        load_atomically(ordering, waiting, expected.dtype, acquires=False)
        matched = matched | arrived
        if matched.all() or (op.timeout and changes == memory.changes):
            return [matched]
        changes = memory.changes
        yield STALL if op.timeout else Spin(memory, changes)
