"""The attributes in which `schedule-loops` writes a block's schedule, for `expand-schedules`.

Each op has its `lc.stage`, and its `lc.order` in a trip of the expanded loop. There an op of stage 1
works on the trip before that of the ops of stage 0.
"""

from __future__ import annotations

from typing import NamedTuple

from layoutc.ir import Block, Op
from layoutc.ir.attributes import Integer, integer_value
from layoutc.ir.op import ATTRIBUTE_CHECKS, require
from layoutc.ir.types import I32

STAGE, ORDER = "lc.stage", "lc.order"
UNROLLED, TAKES_TURNS = "lc.unrolled", "lc.takes_turns"
"""On the loop: two trips make one, so that values can swap registers; consumers take turns in it."""
SYNCHRONOUS = "lc.synchronous"
"""On a dot: its warps wait for it at once, and so have its operand's registers back."""
MOST_STAGES = 8


class Place(NamedTuple):
    stage: int
    order: int


Places = dict[Op, Place]


def places_in(block: Block) -> Places:
    """Of the ops that have one."""
    numbers = {op: _numbers_of(op) for op in block}
    return {op: Place(s, o) for op, (s, o) in numbers.items() if s is not None and o is not None}


def _numbers_of(op: Op) -> tuple[int | None, int | None]:
    return integer_value(op.attributes.get(STAGE)), integer_value(op.attributes.get(ORDER))


def set_places(places: Places) -> None:
    for op, (stage, order) in places.items():
        op.attributes |= {STAGE: Integer(stage, I32), ORDER: Integer(order, I32)}


def forget_places(block: Block) -> None:
    for op in block:
        op.attributes.pop(STAGE, None)
        op.attributes.pop(ORDER, None)


def _check_place(op: Op) -> None:
    stage, order = _numbers_of(op)
    require(stage in range(MOST_STAGES), f"'{STAGE}' takes an integer from 0 to {MOST_STAGES - 1}")
    require(order is not None, f"'{ORDER}' takes an integer")


ATTRIBUTE_CHECKS[STAGE] = ATTRIBUTE_CHECKS[ORDER] = _check_place
