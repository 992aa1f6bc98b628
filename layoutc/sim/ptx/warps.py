"""Instructions among the threads of a warp. Each 32 elements of a register are one warp's."""

from __future__ import annotations

import numpy as np

from layoutc.sim.ptx.kinds import Bits, word
from layoutc.sim.ptx.program import Threads
from layoutc.sim.ptx.table import Form, Reach, instruction
from layoutc.sim.rounding import Array

_PLACES = np.arange(32, dtype=np.uint64)
_REDUCTIONS = {
    "add": np.add,
    "min": np.minimum,
    "max": np.maximum,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}


def _neighbours(values: Array) -> Array:
    """For each thread, a row with the values of its whole warp."""
    return values.reshape(-1, 32).repeat(32, 0)


def _ballot(holds: Array) -> Bits:
    return (_neighbours(holds).astype(np.uint64) << _PLACES).sum(1)


@instruction("activemask", "b32", reach=Reach.WARP)
def _active(form: Form, threads: Threads) -> Bits:
    return _ballot(threads.live)


@instruction("shfl", "b32", modifiers="sync up down bfly idx", results=(1, 2), reach=Reach.WARP)
def _shuffle(
    form: Form, threads: Threads, a: Bits, b: Bits, bounds: Bits, members: Bits
) -> tuple[Bits, Bits]:
    """`bounds` has the last lane of a segment, and above it the bits that tell segments apart."""
    own = np.arange(len(a))
    given, last, segment = (x.view(np.int64) & 31 for x in (b, bounds, bounds >> word(8)))
    lane = own & 31
    limit = lane & segment | last & ~segment
    others = {
        "up": lane - given,
        "down": lane + given,
        "bfly": lane ^ given,
        "idx": lane & segment | given & ~segment,
    }
    other = others[form.choice(others)]
    is_inside = other >= limit if "up" in form else other <= limit
    return a[np.where(is_inside, own - lane + other, own)], is_inside.astype(np.uint64)


@instruction("vote", "pred b32", modifiers="sync all any uni ballot", reach=Reach.WARP)
def _vote(form: Form, threads: Threads, predicate: Bits, members: Bits) -> Bits:
    members = members & _ballot(threads.live)
    votes = members & _ballot(predicate & word(1))
    outcomes = {
        "ballot": votes,
        "all": votes == members,
        "any": votes != 0,
        "uni": (votes == members) | (votes == 0),
    }
    return outcomes[form.choice(outcomes)].astype(np.uint64)


@instruction("redux", "u32 s32 b32", modifiers=f"sync {' '.join(_REDUCTIONS)}", reach=Reach.WARP)
def _reduce(form: Form, threads: Threads, a: Bits, members: Bits) -> Bits:
    name, (lowest, highest) = form.choice(_REDUCTIONS), form.kind.limits
    neutral = {"min": highest, "max": lowest, "and": highest}.get(name, 0)
    takes_part = members[:, None] >> _PLACES & word(1)
    values = np.where(takes_part, _neighbours(form.kind.read(a).view(np.int64)), neutral)
    return form.kind.write(_REDUCTIONS[name].reduce(values, 1))
