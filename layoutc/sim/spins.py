"""`scf.while`, the one op that can wait for another program for ever."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from layoutc.analysis.slices import reachable
from layoutc.dialects import builtin, scf, tt, ttg
from layoutc.ir import AnyValue, Effects, Op
from layoutc.sim.control import run_region
from layoutc.sim.faults import Fault
from layoutc.sim.flows import becomes, decides, is_structured
from layoutc.sim.interpreter import handles
from layoutc.sim.kernel import polled_by
from layoutc.sim.machine import Partition, Steps
from layoutc.sim.ptx import reaches_machine
from layoutc.sim.turns import STALL, Spin

_IDLE_TRIPS_PER_TURN, _IDLE_TRIPS_PER_LOOK = 50, 5_000
_ACCESSES = tt.Atomic | tt.Load | tt.Store | tt.StrongAccess
_HARMLESS = builtin.Barrier | scf.Structured | scf.While | ttg.Barrier


class _Traits(NamedTuple):
    steering: list[int]
    """The carried values that decide what a trip does, unlike a count of the trips."""
    is_simple: bool
    """Whether the loop can change nothing but global memory."""
    polls: list[Op]
    """Its accesses, if they all are polls that run once in each trip."""


@handles(scf.While)
def _while(partition: Partition, op: scf.While) -> Steps:
    """A loop spins if it comes back to the same values and the same memory."""
    carried: Sequence[Any] = [partition.values[value] for value in op.operands]
    memory, (steering, is_simple, polls) = partition.machine.memory, _traits(op)
    idle, memories = 0, set[bytes]()
    while True:
        changes = memory.changes
        goes_on, *passed = yield from run_region(partition, op.regions[0], carried)
        if not partition.use(goes_on):
            return passed
        before, carried = carried, (yield from run_region(partition, op.regions[1], passed))
        partition.op = op
        if not all(np.array_equal(before[index], carried[index]) for index in steering):
            idle, memories = 0, set()
        elif polls:
            yield Spin(memory, -1, [partition.polls[poll] for poll in polls])
        elif is_simple and memory.changes == changes:
            yield Spin(memory, changes)
        elif (idle := idle + 1) % _IDLE_TRIPS_PER_LOOK:
            yield None if idle % _IDLE_TRIPS_PER_TURN else STALL
        elif (fingerprint := partition.machine.fingerprint()) in memories:
            raise Fault(
                "deadlock", "deadlock: the loop spins, and memory comes back to what it was"
            )
        else:
            memories.add(fingerprint)


def _is_a_nap(op: Op) -> bool:
    is_aloof = isinstance(op, tt.InlineAsm) and not reaches_machine(op.text)
    return is_aloof and not any(result.uses for result in op.results)


def _acts_on(value: AnyValue, user: Op) -> bool:
    """When and how long a spin sleeps changes nothing."""
    if isinstance(user, scf.If) and not user.results:
        return not all(op.effects is Effects.NONE or _is_a_nap(op) for op in user.walk()[1:])
    if is_structured(user):
        return decides(value, user)
    return user.effects is not Effects.NONE and not _is_a_nap(user)


@lru_cache(maxsize=64)
def _traits(loop: scf.While) -> _Traits:
    def later(value: AnyValue) -> list[AnyValue]:
        return [name for user in value.uses if loop.contains(user) for name in becomes(value, user)]

    def steers(value: AnyValue) -> bool:
        names = (name for name in reachable([value], later) if name.op is not loop)
        return any(_acts_on(name, user) for name in names for user in name.uses)

    acting = [op for op in loop.walk() if op.effects is not Effects.NONE]
    accesses = [op for op in acting if isinstance(op, _ACCESSES)]
    others = [
        op for op in acting if not isinstance(op, _ACCESSES | _HARMLESS) and not _is_a_nap(op)
    ]
    is_simple = all(isinstance(op, tt.InlineAsm) for op in others)
    only_polls = not others and all(op.parent is loop and polled_by(op) for op in accesses)
    steering = [
        index for index, value in enumerate(loop.regions[0].blocks[0].arguments) if steers(value)
    ]
    return _Traits(steering, is_simple, list(accesses) if only_polls else [])
